//! What a run's compiles say about its breakpoints.

use std::path::{Path, PathBuf};

use super::{breakpoint::JitBreakpoint, record::CapturedCode};
use crate::{
    artifact::symbol,
    base::{paths, text},
    facts::capture::{Capture, Trouble},
};

/// Why a breakpoint was not reached, if the reason lies in what was compiled.
pub fn miss(sought: &JitBreakpoint, all: &[CapturedCode], follows_children: bool) -> Option<Capture> {
    let about = |trouble, found: Option<&CapturedCode>| Capture {
        trouble,
        location: Some(sought.location.clone()),
        name: found.map(|found| found.record.captured.name.clone()),
        source: found.and_then(|found| found.record.captured.source.clone()),
        complaint: found.and_then(|found| found.record.captured.error.as_deref()).map(first_error),
        ..Capture::default()
    };
    let is_held = |found: &&CapturedCode| found.record.holds.contains(&sought.location);
    let has_code = |found: &&CapturedCode| found.code.as_ref().map_or(is_held(found), |code| sought.is_in(code));
    let (failed, compiled): (Vec<_>, Vec<_>) = all.iter().partition(|found| found.record.captured.error.is_some());
    let holding: Vec<_> = compiled.iter().copied().filter(has_code).collect();
    let next_line = sought.next_line_in(holding.iter().flat_map(|found| &found.code));
    if next_line.is_some() && sought.last_line.is_some() {
        return Some(Capture { next_line, ..about(Trouble::LineWithoutCode, None) });
    }
    if !holding.is_empty() {
        let is_unseen = !follows_children && holding.iter().all(|found| !found.record.is_traced);
        let is_unloaded = |marks: &[PathBuf]| !marks.is_empty() && !marks.iter().any(|mark| mark.exists());
        let is_unloaded = holding.iter().all(|found| is_unloaded(&found.record.at_load));
        let trouble = is_unseen.then_some(Trouble::InChildProcess).or(is_unloaded.then_some(Trouble::NotLoaded));
        return trouble.map(|trouble| about(trouble, holding.first().copied()));
    }
    if let Some(found) = failed.iter().copied().find(is_held).or(failed.last().copied()) {
        return Some(about(Trouble::CompileFailed, Some(found)));
    }
    // Numba leaves no trace of what it compiled.
    let is_numbas = |file: &Path| text::read(file).is_ok_and(|text| text.contains("numba"));
    if sought.may_be_python && sought.targets.iter().any(|target| is_numbas(&target.file)) {
        return None;
    }
    if all.is_empty() {
        return Some(about(Trouble::NothingCompiled, None));
    }
    let names = names(sought, &compiled);
    let typed = sought.function().map_or_else(|| paths::name(&sought.targets[0].file), String::from);
    let near = text::near_matches(&typed, names.iter().map(String::as_str).filter(|name| *name != typed));
    Some(Capture {
        near: near.into_iter().map(String::from).collect(),
        in_text: compiled.iter().any(is_held),
        in_host_file: sought.is_line && !sought.patterns.is_empty(),
        compiled: names,
        ..about(Trouble::NotCompiled, None)
    })
}

/// The kernels or the files that were compiled, whichever kind was sought.
fn names(sought: &JitBreakpoint, compiled: &[&CapturedCode]) -> Vec<String> {
    let of = |found: &&CapturedCode| -> Vec<String> {
        let captured = &found.record.captured;
        match sought.function() {
            Some(_) => captured.kernels.iter().map(|kernel| symbol::plain(kernel)).collect(),
            None => captured.source.iter().chain(&captured.headers).map(|file| paths::name(file)).collect(),
        }
    };
    let mut names: Vec<_> = compiled.iter().flat_map(of).collect();
    names.sort();
    names.dedup();
    names
}

/// What is amiss whether or not the breakpoints were reached.
pub fn warnings(sought: &[JitBreakpoint], all: &[CapturedCode]) -> Vec<Capture> {
    let lessened = all.iter().filter_map(|CapturedCode { record, .. }| {
        Some(Capture {
            trouble: Trouble::LessDebugInfo,
            name: Some(record.captured.name.clone()),
            source: record.captured.source.clone(),
            level: record.captured.level,
            complaint: Some(first_error(record.complaint.as_ref()?)),
            ..Capture::default()
        })
    });
    let moved = sought.iter().filter(|sought| sought.is_line && sought.last_line.is_none()).filter_map(|sought| {
        Some(Capture {
            trouble: Trouble::Moved,
            location: Some(sought.location.clone()),
            next_line: Some(sought.next_line_in(all.iter().flat_map(|found| &found.code))?),
            ..Capture::default()
        })
    });
    lessened.chain(moved).collect()
}

fn first_error(log: &str) -> String {
    let is_error = |line: &&str| line.contains("error") || line.contains("fatal");
    log.lines().find(is_error).or(log.lines().next()).unwrap_or_default().trim().into()
}
