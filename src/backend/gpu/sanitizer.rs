//! compute-sanitizer: its command line, and the first error of its report.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use roxmltree::{Document, Node};

use crate::{
    base::{
        paths,
        place::Place,
        threads::{Index, Threads},
    },
    debugger::{Blame, Checker},
};

/// The arguments that come before the program.
pub(super) fn arguments(checker: Checker, report: &Path, core: Option<&Path>) -> Vec<OsString> {
    let tool = format!("{checker:?}").to_lowercase();
    // Frameworks make calls that fail harmlessly.
    let mut words = vec!["--tool", &tool, "--report-api-errors", "no"];
    words.extend(["--print-limit", "1", "--show-backtrace", "device", "--xml"]);
    if let Checker::Memcheck = checker {
        // Allocations lie back to back, so an overrun of one would be a valid access to the next.
        words.extend(["--padding", "256"]);
    }
    if let Checker::Racecheck = checker {
        // Only this form names the threads.
        words.extend(["--racecheck-report", "hazard"]);
    }
    let mut words: Vec<OsString> = words.into_iter().map(Into::into).collect();
    words.extend(["--save".into(), report.to_string_lossy().replace('%', "%%").into()]);
    if let Some(core) = core {
        words.extend(["--generate-coredump", "--coredump-behavior", "exit", "--coredump-name"].map(Into::into));
        words.push(core.into());
    }
    words
}

/// The first error of a report. Of the lines in its call stack, one of `own_files` is preferred.
pub(super) fn first_error(report: &str, own_files: &[PathBuf]) -> Result<Option<Blame>> {
    // A run that was killed leaves the report without its end.
    let Some(record) = report.find("<record").zip(report.find("</record>")) else { return Ok(None) };
    let record = report.get(record.0..record.1 + "</record>".len()).unwrap_or_default();
    let document = Document::parse(record).context("cannot read compute-sanitizer's report")?;
    let record = document.root_element();

    let index = |name| {
        let node = record.descendants().find(|node| node.has_tag_name(name))?;
        let axis = |axis| text_of(node, axis)?.parse().ok();
        Some(Index([axis("x")?, axis("y")?, axis("z")?]))
    };
    let on_gpu = record.descendants().filter(|node| !node.ancestors().any(|above| above.has_tag_name("hostStack")));
    let places: Vec<_> = on_gpu
        .filter_map(|node| Some(Place::line(paths::real(text_of(node, "path")?), text_of(node, "line")?.parse().ok()?)))
        .collect();
    let place = places.iter().find(|place| own_files.contains(&place.file)).or(places.first()).cloned();
    let what = record.descendants().find_map(|node| text_of(node, "text")).unwrap_or("an error");
    Ok(Some(Blame {
        what: what.into(),
        place,
        threads: Threads { block: index("blockIdx"), thread: index("threadIdx") },
    }))
}

fn text_of<'a>(node: Node<'a, '_>, child: &str) -> Option<&'a str> {
    node.children().find(|node| node.has_tag_name(child))?.text().map(str::trim)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn real_reports_are_read_even_when_cut_short() {
        let read = |report: &str| {
            let blame = first_error(report, &[]).unwrap()?;
            Some(format!("{} at {} in {}", blame.what, blame.place?, blame.threads))
        };
        let overrun = include_str!("../../../testdata/crashes/memcheck.xml");
        let expected = "Invalid __global__ write of size 4 bytes is out of bounds at /tmp/threads/faults.cu:17 \
                        in block (2,0,0), thread (77,0,0)";
        assert_eq!(read(overrun).unwrap(), expected);
        assert_eq!(read(overrun.trim_end().trim_end_matches("</ComputeSanitizerOutput>")).unwrap(), expected);
        let race = "Potential WAW hazard detected at /tmp/threads/faults.cu:39 in block (2,0,0), thread (0,0,0)";
        assert_eq!(read(include_str!("../../../testdata/crashes/racecheck.xml")).unwrap(), race);
        assert_eq!(read("<?xml version=\"1.0\"?>\n<ComputeSanitizerOutput/>"), None);
    }
}
