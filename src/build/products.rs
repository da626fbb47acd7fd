//! Which links of a build folder a request means.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::Request;
use crate::{
    base::paths,
    project::{
        model::Project,
        recorded::{Graph, Step},
    },
};

/// The link of the program that a request means, and those of other libraries that hold its files.
/// Nothing need be built yet.
pub fn choose<'g>(graph: &'g Graph, project: &Project, request: &Request) -> Result<(&'g Step, Vec<&'g Step>)> {
    let holders: Vec<Vec<PathBuf>> =
        request.locations.iter().map(|location| project.files_meant_by(location)).collect();
    let holds = |link: &Step, files: &[PathBuf]| {
        graph.steps_behind([link.output()]).iter().any(|step| files.iter().any(|file| graph.reads(step, file)))
    };
    let uses_cuda = |link: &Step| graph.steps_behind([link.output()]).iter().any(|step| step.compiles_cuda());
    let (mut libraries, mut programs): (Vec<_>, Vec<_>) =
        graph.steps.iter().filter(|step| step.links()).partition(|step| step.makes_library());
    libraries.retain(|library| holders.iter().any(|files| holds(library, files)));

    if let Some(wanted) = &request.program {
        let known = programs.iter().map(|step| paths::name(step.output())).collect::<Vec<_>>().join(", ");
        programs.retain(|step| step.output().file_name() == wanted.file_name());
        let exact = programs.iter().find(|step| step.output() == paths::real(wanted)).or(programs.first());
        let program = exact.with_context(|| {
            format!(
                "{} does not exist, and the project makes no program of that name; it makes {known}",
                wanted.display()
            )
        })?;
        return Ok((program, libraries));
    }
    let holding: Vec<_> = programs
        .iter()
        .copied()
        .filter(|link| uses_cuda(link) && holders.iter().all(|files| holds(link, files)))
        .collect();
    match (&holding[..], &programs[..], &libraries[..]) {
        ([program], ..) | ([], [program], _) | ([], [], [program]) => Ok((program, libraries.clone())),
        ([], [], _) => bail!("the project makes no program"),
        ([], several, _) | (several, ..) => {
            let names: String = several.iter().map(|step| format!("\n  {}", paths::name(step.output()))).collect();
            bail!("the project makes several programs; name one of them:{names}")
        }
    }
}
