//! Finding the program when none is named.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::Program;
use crate::{
    artifact::{Artifact, Kind, loader::Environment},
    base::{arch::Arch, location::Location, paths},
    project::{model::Project, python},
};

/// How many programs an error lists.
const MAX_LISTED: usize = 10;

/// The project's programs that hold every location, or if none does, its shared libraries that do.
/// With no locations, those that hold device code.
pub fn programs_holding(locations: &[Location], project: &Project, gpu: Option<Arch>) -> Vec<PathBuf> {
    let built = project.built_files();
    let of_kind =
        |kind| built.iter().filter(move |file| Artifact::open(file).is_ok_and(|artifact| artifact.kind == kind));
    let holding = |kind, with_plugins: bool| -> Vec<PathBuf> {
        let holds = |file: &&PathBuf| {
            let Ok(program) = Program::load(file, &Environment::default(), project) else { return false };
            let assess = |location| {
                if with_plugins { program.assess(location, gpu) } else { program.assess_loaded(location, gpu) }
            };
            let has_device_code = || program.files.iter().any(|file| file.is_own && !file.artifact.parts.is_empty());
            locations.iter().all(|location| assess(location).is_ok_and(|found| !found.is_absent()))
                && (!locations.is_empty() || has_device_code())
        };
        of_kind(kind).filter(|file| with_plugins || may_hold(file, locations, project)).filter(holds).cloned().collect()
    };
    let programs = holding(Kind::Executable, false);
    if !programs.is_empty() {
        return programs;
    }
    let libraries = holding(Kind::SharedLibrary, false);
    let has_nothing_to_open = libraries.is_empty() && project.device_files().is_empty();
    let openers = if has_nothing_to_open { Vec::new() } else { holding(Kind::Executable, true) };
    if openers.is_empty() { libraries } else { openers }
}

/// Rules a program out by its build folder alone, which is much quicker than reading it.
fn may_hold(program: &Path, locations: &[Location], project: &Project) -> bool {
    let Some(origin) = project.steps().find(|origin| origin.step.output() == program) else { return true };
    let steps = origin.graph.steps_behind([program]);
    let files = locations.iter().filter_map(Location::file).filter(|file| file.is_file()).map(paths::real);
    files.into_iter().all(|file| steps.iter().any(|step| origin.graph.reads(step, &file)))
}

/// The one program to judge. Where none holds the locations, the project's only program is
/// taken, so that the verdict can say why not. `None` if the project has built no program.
pub fn the_program(locations: &[Location], project: &Project, gpu: Option<Arch>) -> Result<Option<PathBuf>> {
    let wanted = locations.iter().map(Location::to_string).collect::<Vec<_>>().join(" and ");
    let wanted = if wanted.is_empty() { "device code" } else { &wanted };
    let listed = |programs: &[PathBuf]| {
        let named = programs.iter().take(MAX_LISTED).map(|program| format!("\n  {}", paths::shown(program)));
        let more = (programs.len() > MAX_LISTED).then(|| format!("\n  and {} more", programs.len() - MAX_LISTED));
        named.chain(more).collect::<String>()
    };
    match &programs_holding(locations, project, gpu)[..] {
        [] => {}
        [program] => return Ok(Some(program.clone())),
        several => bail!("several programs hold {wanted}; name one of them:{}", listed(several)),
    }
    match &programs_holding(&[], project, gpu)[..] {
        [] => Ok(None),
        [program] => Ok(Some(program.clone())),
        several => bail!("no program that is built holds {wanted}; name one of these to learn why:{}", listed(several)),
    }
}

/// The library that holds a location, of those that a Python program would load. Without one, of those installed.
pub fn python_library(
    location: &Location,
    python: Option<&Path>,
    project: &Project,
    gpu: Option<Arch>,
) -> Option<PathBuf> {
    python::libraries(project, python).into_iter().find(|library| {
        let program = Program::load(library, &Environment::default(), project);
        program.and_then(|program| program.assess_loaded(location, gpu)).is_ok_and(|found| !found.is_absent())
    })
}

/// Whether every location is known to be host code of a program that is already built.
pub fn all_on_host(locations: &[Location], program: Option<&Path>, project: &Project) -> bool {
    let path = program.map(PathBuf::from).or_else(|| the_program(locations, project, None).ok().flatten());
    let Some(program) = path.and_then(|path| Program::load(&path, &Environment::default(), project).ok()) else {
        return false;
    };
    !locations.is_empty()
        && locations.iter().all(|location| program.assess(location, None).is_ok_and(|found| !found.facts.device))
}
