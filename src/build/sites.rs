//! Which lines of a debug copy are to be instrumented, and which of them were.

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::{Result, ensure};

use super::Request;
use crate::{
    artifact::Artifact,
    base::{level::DebugLevel, paths, workspace},
    facts::breakpoint::Breakpoint,
    instrument::{self, Kind, Site},
    verdict::Target,
};

pub fn wanted(breakpoints: &[(Breakpoint, Vec<Target>)], request: &Request) -> Vec<Site> {
    let targets = breakpoints.iter().flat_map(|(_, targets)| targets);
    let guarded = targets.filter(|target| target.device && target.symbols.is_empty() && request.needs_guards());
    let guards = guarded.map(|target| Site { file: target.file.clone(), line: target.line, kind: Kind::Guard });
    let serialized = request
        .fault
        .iter()
        .filter_map(|at| Some(Site { file: at.file.clone(), line: at.line?, kind: Kind::SerializeLanes }));
    guards.chain(serialized).filter(|_| request.settings.level == DebugLevel::Full).collect()
}

/// The sites whose tags are in these files, each on the line that it came to.
pub fn present<'a>(files: impl Iterator<Item = &'a PathBuf>, request: &Request) -> Result<Vec<Site>> {
    let mut found = BTreeSet::new();
    for file in files.filter(|file| workspace::holds(file)) {
        for tag in instrument::tags(Artifact::open(file)?.bytes()) {
            ensure!(
                tag.aim.is_all() || tag.aim == request.threads,
                "{} is a debug copy that stops only in {}; name your own program instead",
                paths::shown(file),
                tag.aim
            );
            found.insert((tag.site, tag.line));
        }
    }
    Ok(found
        .into_iter()
        .filter_map(|(site, line)| Some(Site { line, ..request.instrumentation.sites.get(site)?.clone() }))
        .collect())
}
