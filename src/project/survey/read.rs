//! Reading one project of one build system.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::{
    base::{paths, place::Place},
    facts::unit::Unit,
    project::{
        cmake,
        flow::{self, Inquiry},
        meson, msbuild,
        query::{CmakeCall, Gap, Settings, Survey},
        recorded::{BuildFolder, Cache},
        systems::BuildSystem,
    },
};

/// The sources that a build file compiles itself, and the CMake projects that it starts.
pub fn project(system: BuildSystem, file: &Path, settings: &Settings) -> Result<(Survey, Vec<CmakeCall>)> {
    let survey = match system {
        BuildSystem::Cmake => return Ok((cmake_project(file.parent().unwrap_or(file), settings)?, Vec::new())),
        BuildSystem::Msbuild => msbuild::survey(file, settings)?,
        BuildSystem::Unread(name) => Survey { gaps: vec![unread(name, file)], ..Survey::default() },
        _ => {
            let definitions = if system == BuildSystem::Make { &settings.definitions[..] } else { &[] };
            let inquiry = Inquiry { gpu: settings.gpu, definitions, ..Inquiry::default() };
            let (survey, calls) = flow::survey(&*system.open(file, inquiry)?, &inquiry)?;
            return Ok((survey.read_from(file), calls));
        }
    };
    Ok((survey.read_from(file), Vec::new()))
}

fn unread(system: &str, file: &Path) -> Gap {
    let what =
        format!("cubreak does not read {system} files: check a compile_commands.json of that build, or its binaries");
    Gap { at: Some(Place::file(file)), what }
}

/// A CMake source folder or build folder. A subfolder has its own sources, as the project above builds them.
pub fn cmake_project(folder: &Path, settings: &Settings) -> Result<Survey> {
    let Some((source, build)) = cmake::project_at(folder)? else { return Ok(Survey::default()) };
    let mut survey = cmake::survey(&source, build.as_ref(), settings)?;
    if build.is_none() && source != folder {
        keep_inside(&mut survey, folder);
    }
    Ok(survey.read_from(&source.join(cmake::FILE)))
}

pub fn keep_inside(survey: &mut Survey, folder: &Path) {
    survey.units.retain(|unit| {
        unit.declared.iter().map(|place| &place.file).chain([&unit.file]).any(|file| file.starts_with(folder))
    });
}

/// The project that a folder was configured from, if CMake or Meson did that.
pub fn build_folder(folder: &Path, settings: &Settings) -> Result<Option<Survey>> {
    if folder.join(Cache::FILE).is_file() {
        return cmake_project(folder, settings).map(Some);
    }
    if !folder.join("meson-info").is_dir() {
        return Ok(None);
    }
    ensure_options_apply(settings, &[BuildSystem::Meson], folder)?;
    meson_build_folder(folder, settings).map(Some)
}

/// Where the recorded commands differ from the build files, they win.
fn meson_build_folder(folder: &Path, settings: &Settings) -> Result<Survey> {
    let build = BuildFolder::open(folder)?;
    let Some(file) = build.source.as_ref().map(|source| source.join(meson::FILE)) else { return Ok(Survey::default()) };
    let inquiry = Inquiry { program: Some(folder), gpu: settings.gpu, ..Inquiry::default() };
    let (predicted, mut units) = (BuildSystem::Meson.units(&file, inquiry)?, Vec::<Unit>::new());
    for step in &build.graph()?.steps {
        let Some(command) = step.command().filter(|command| command.compiles_cuda()) else { continue };
        for source in step.sources() {
            let recorded = Inquiry { source: Some(&source), recorded: Some(command), ..inquiry };
            match predicted.iter().find(|unit| unit.file == source && unit.level == Some(command.effect().device)) {
                Some(unit) => units.push(unit.clone()),
                None => units.extend(BuildSystem::Meson.units(&file, recorded)?),
            }
        }
    }
    Ok(Survey { units, ..Survey::default() }.read_from(&file))
}

/// Refuses options that none of these systems would take.
pub fn ensure_options_apply(settings: &Settings, systems: &[BuildSystem], path: &Path) -> Result<()> {
    if systems.contains(&BuildSystem::Cmake) {
        return Ok(());
    }
    let is_for_cmake = settings.trace || settings.preset.is_some();
    if systems.contains(&BuildSystem::Msbuild) {
        ensure!(!is_for_cmake, "--preset and --trace are for CMake, not Visual Studio");
        return Ok(());
    }
    ensure!(
        !is_for_cmake && settings.configuration.is_none(),
        "--preset, --build-type and --trace are for CMake, and {} is no CMake project",
        paths::shown(path)
    );
    ensure!(
        settings.definitions.is_empty() || systems.contains(&BuildSystem::Make),
        "-D is for CMake, Make and Visual Studio, and {} is none of these",
        paths::shown(path)
    );
    Ok(())
}
