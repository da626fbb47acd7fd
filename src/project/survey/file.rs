//! A build file that was named: its own system is judged, whatever lies beside it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::read;
use crate::{
    base::{files, paths},
    project::{
        cmake,
        flow::Inquiry,
        make, meson, msbuild,
        query::{CmakeCall, Gap, Settings, Survey},
        setuptools::{self, Backend},
        systems::{BuildSystem, folders_above},
    },
};

pub fn survey(file: &Path, settings: &Settings) -> Result<Survey> {
    let system = BuildSystem::of(file).with_context(|| format!("{} is no build file", paths::shown(file)))?;
    let folder = file.parent().unwrap_or(file);
    if is_generated(system, file)
        && let Some(survey) = folders_above(file).find_map(|above| read::build_folder(above, settings).transpose())
    {
        return survey;
    }
    let (mut survey, mut calls) = (Survey::default(), Vec::new());
    let backend = if paths::name(file) == setuptools::PYPROJECT { Backend::of(file)? } else { Backend::Setuptools };
    match backend {
        Backend::Cmake(call) => calls.push(call),
        Backend::Other => {}
        Backend::Setuptools => {
            for start in starting_files(system, file) {
                let (more, more_calls) = read::project(system, &start, settings)?;
                survey.extend(more);
                calls.extend(more_calls);
            }
        }
    }
    // The Makefile or `meson.build` of a subfolder answers for that folder.
    let is_of_folder = paths::name(file) == meson::FILE || make::file_in(folder).as_deref() == Some(file);
    if is_of_folder && survey.units.iter().any(|unit| unit.build_file.as_deref() != Some(file)) {
        read::keep_inside(&mut survey, folder);
    }
    let taker = if calls.is_empty() { system } else { BuildSystem::Cmake };
    read::ensure_options_apply(settings, &[taker], file)?;
    for call in one_per_project(calls) {
        survey.extend(read::cmake_project(&call.source, &call.settings(settings))?);
    }
    if survey.units.is_empty() && survey.gaps.is_empty() {
        survey.gaps.extend(other_system_beside(system, file));
    }
    Ok(survey)
}

/// Whether it is what a build folder is made of, if it lies in one.
fn is_generated(system: BuildSystem, file: &Path) -> bool {
    let is_beside = |name| file.with_file_name(name).exists();
    match system {
        BuildSystem::Make => make::is_from_cmake(file),
        BuildSystem::Cmake => paths::name(file) != cmake::FILE && is_beside("CMakeCache.txt"),
        BuildSystem::CompileCommands | BuildSystem::Unread("Ninja") => {
            is_beside("CMakeCache.txt") || is_beside("meson-info")
        }
        _ => false,
    }
}

/// The files at which a system starts, in order to read this one.
fn starting_files(system: BuildSystem, file: &Path) -> Vec<PathBuf> {
    let mut above = folders_above(file).filter_map(|folder| system.file_in(folder));
    match system {
        BuildSystem::Cmake | BuildSystem::Cargo | BuildSystem::Meson => Vec::from_iter(above.next()),
        BuildSystem::Python => Vec::from_iter(file.parent().and_then(|folder| system.file_in(folder))),
        BuildSystem::Make => {
            // An outer Makefile knows what it hands down to this one.
            let reads_it = |outer: &PathBuf| {
                let evaluation = system.open(outer, Inquiry::default()).and_then(|reader| reader.evaluate(&[]));
                evaluation.is_ok_and(|it| it.files.iter().any(|read| paths::real(read) == paths::real(file)))
            };
            vec![above.filter(|outer| outer != file).filter(reads_it).last().unwrap_or(file.into())]
        }
        BuildSystem::Msbuild if !msbuild::is_project(file) => {
            let has_project = |folder: &&Path| files::entries(folder).any(|entry| msbuild::is_project(&entry));
            let top = folders_above(file).find(has_project).or(file.parent());
            top.into_iter().flat_map(msbuild::projects_under).collect()
        }
        BuildSystem::Msbuild | BuildSystem::CompileCommands | BuildSystem::Unread(_) => vec![file.into()],
    }
}

/// Where a build file configures a project in several ways, the one for debugging, or else the first.
fn one_per_project(mut calls: Vec<CmakeCall>) -> Vec<CmakeCall> {
    calls.sort_by_key(|call| (call.source.clone(), !call.is_debug()));
    calls.dedup_by(|later, first| later.source == first.source);
    calls
}

/// A file that compiles nothing may start another system, with settings that cannot be read.
fn other_system_beside(system: BuildSystem, file: &Path) -> Option<Gap> {
    let others = [BuildSystem::Cmake, BuildSystem::Meson, BuildSystem::Cargo, BuildSystem::Python, BuildSystem::Make];
    let other = others.into_iter().filter(|other| *other != system).find_map(|other| other.file_in(file.parent()?))?;
    let (file, other) = (paths::shown(file), paths::shown(&other));
    let what = format!("found no CUDA source that {file} builds; if it hands the work to {other}, check that");
    Some(Gap { at: None, what })
}
