//! What can be said of a run-time kernel's breakpoint without running the program.

use std::path::Path;

use super::{
    breakpoint::{self, JitBreakpoint},
    plan::sole_user_of_nvrtc,
    shim,
};
use crate::{
    base::location::Location,
    facts::breakpoint::{Breakpoint, Reason, Verdict},
    project::model::Project,
    verdict::{Assessment, Program},
};

/// The facts of a location that only a run can place. `judged` is what the program's files say of it,
/// if a program was found and could be read. `None` where those have the last word.
pub fn static_verdict(
    location: &Location,
    named: Option<&Path>,
    judged: Option<(&Program, &Assessment)>,
    project: &Project,
) -> Option<Breakpoint> {
    let is_settled = |found: &Assessment| !found.is_absent() && (found.facts.device || found.is_ready());
    if judged.is_some_and(|(_, found)| is_settled(found)) {
        return None;
    }
    let (is_in_host_file, script) = match location {
        Location::Line { file, .. } => {
            (breakpoint::is_run_time_line(location, project), breakpoint::is_python(file).then(|| file.clone()))
        }
        Location::Function { .. } => {
            JitBreakpoint::of(location, project).map_or((false, None), |found| (found.is_in_host_file, found.script))
        }
    };
    // A near match, or another program that holds it, is the likelier story.
    let is_nowhere = judged.is_none_or(|(_, found)| found.is_absent() && found.facts.details.is_empty());
    let program = match (named, judged) {
        _ if !is_in_host_file && !is_nowhere => return None,
        (Some(named), _) if breakpoint::runs_python(named) && (named.is_file() || is_in_host_file) => named.into(),
        (None, _) if script.is_some() => script.filter(|_| is_in_host_file)?,
        (_, Some((program, _))) => shim::may_use_nvrtc(program).then(|| program.path().into())?,
        (Some(_), None) => return None,
        (None, None) => match sole_user_of_nvrtc(project) {
            Some(user) if is_in_host_file || project.built_files().len() == 1 => user,
            _ => is_in_host_file.then(|| "PROGRAM".into())?,
        },
    };
    Some(Breakpoint {
        location: location.to_string(),
        program,
        verdict: Verdict::Uncertain,
        reason: if is_in_host_file { Reason::CompiledAtRunTime } else { Reason::MayBeCompiledAtRunTime },
        device: true,
        ..Breakpoint::default()
    })
}
