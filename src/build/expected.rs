//! Where the locations will be in a copy that is not made yet.

use super::Request;
use crate::{
    base::{location::Location, place::Place, text},
    facts::breakpoint::{Breakpoint, Verdict},
    project::model::{Project, definitions_of},
    verdict::{Assessment, Target},
};

/// Each location as it will stand in a debug copy.
pub fn breakpoints(before: &[Assessment], project: &Project, request: &Request) -> Vec<(Breakpoint, Vec<Target>)> {
    let expect = |(at, location)| match before.get(at).filter(|found: &&Assessment| !found.is_absent()) {
        Some(found) => (found.facts.clone(), found.expected_targets()),
        None => from_source(location, project),
    };
    request.locations.iter().enumerate().map(expect).collect()
}

/// A location as far as the sources alone can place it.
fn from_source(location: &Location, project: &Project) -> (Breakpoint, Vec<Target>) {
    let mut targets = Vec::new();
    for file in project.files_meant_by(location) {
        let lines = match location {
            Location::Line { line, .. } => vec![*line],
            Location::Function { name, .. } => definitions_of(name, &text::read(&file).unwrap_or_default())
                .iter()
                .map(|found| found.brace_line + 1)
                .collect(),
        };
        let device =
            file.extension().is_none_or(|found| ["c", "cc", "cpp", "cxx", "rs"].iter().all(|host| found != *host));
        targets.extend(lines.into_iter().map(|line| Target { is_traceable: false, ..Target::at(&file, line, device) }));
    }
    let facts = Breakpoint {
        location: location.to_string(),
        verdict: Verdict::Uncertain,
        device: targets.iter().any(|target| target.device),
        at: targets.first().map(|target| Place::line(&target.file, target.line)),
        ..Breakpoint::default()
    };
    (facts, targets)
}
