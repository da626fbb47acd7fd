//! The build lines behind a program that has been built: which one loses `-G`, and which picks a library.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{
    cargo, cmake,
    flow::{self, Inquiry},
    query::{MacroSwitch, Question},
    recorded::BuildFolder,
    systems::{BuildSystem, folders_above},
};
use crate::{
    base::{paths, place::Place},
    facts::unit::Unit,
};

/// The ways in which one source is compiled.
pub fn source(question: &Question) -> Result<Vec<Unit>> {
    if question.is_about_cmake() {
        let units = cmake::source(question)?;
        if !units.is_empty() {
            return Ok(units);
        }
    }
    let &Question { source, program, folder, built, command, gpu, .. } = question;
    let units = from_build_files(Inquiry {
        source: Some(source),
        program: Some(program),
        folder: Some(folder),
        built,
        recorded: command,
        gpu,
        definitions: &[],
    })?;
    match units.is_empty().then(|| cmake_build_folder(source, program)).flatten() {
        Some(build) => cmake::source(&Question { build: Some(&build), ..*question }),
        None => Ok(units),
    }
}

/// What would make a macro defined for a source or, without `wanted`, undefined.
pub fn macro_switch(question: &Question, name: &str, wanted: bool) -> Result<Option<MacroSwitch>> {
    if question.is_about_cmake() { cmake::macro_switch(question, name, wanted) } else { Ok(None) }
}

/// The CMake build folder in which a cargo build script had `source` compiled for `program`.
fn cmake_build_folder(source: &Path, program: &Path) -> Option<BuildFolder> {
    let inquiry = Inquiry { source: Some(source), program: Some(program), ..Inquiry::default() };
    let manifests = folders_above(source).filter_map(|folder| BuildSystem::Cargo.file_in(folder));
    let workspaces = manifests.filter_map(|manifest| cargo::Workspace::open(&manifest, inquiry).ok());
    let folders = workspaces.flat_map(|workspace| workspace.cmake_build_folders());
    let compiles_it = |build: &BuildFolder| {
        build
            .graph()
            .is_ok_and(|graph| graph.steps.iter().any(|step| step.sources().any(|compiled| compiled == source)))
    };
    folders.filter_map(|folder| BuildFolder::open(&folder).ok()).find(compiles_it)
}

/// The build files that may have made something from these files, the likeliest first.
fn build_files_around(files: &[&Path], Inquiry { program, folder, .. }: Inquiry) -> Vec<(BuildSystem, PathBuf)> {
    let mut found = Vec::new();
    for start in files.iter().map(paths::real).chain(folder.map(|folder| folder.join("here"))) {
        for folder in folders_above(&start) {
            found.extend(
                BuildSystem::WITH_READER.into_iter().filter_map(|system| Some((system, system.file_in(folder)?))),
            );
        }
    }
    let program = program.map(paths::real).unwrap_or_default();
    // `setup.py` makes only extension modules.
    let is_module = program.as_os_str().is_empty() || program.extension().is_some_and(|extension| extension == "so");
    found.retain(|(system, _)| is_module || *system != BuildSystem::Python);
    let is_unlikely = |system| match system {
        BuildSystem::Meson => !program.ancestors().any(|folder| folder.join("meson-info").is_dir()),

        BuildSystem::CompileCommands => true,
        _ => false,
    };
    // The outer Makefile first, for what it exports; of other kinds the nearest.
    let depth =
        |system, file: &PathBuf| file.components().count() as isize * if system == BuildSystem::Make { 1 } else { -1 };
    // Of two projects that share a source, the program's own comes first.
    let is_elsewhere = |file: &PathBuf| !file.parent().is_some_and(|folder| program.starts_with(folder));
    found.sort_by_key(|(system, file)| {
        (is_unlikely(*system), is_elsewhere(file), *system, depth(*system, file), file.clone())
    });
    found.dedup();
    found
}

/// The compiles of one source, from the first build file around it that has any.
pub(super) fn from_build_files(inquiry: Inquiry) -> Result<Vec<Unit>> {
    let files: Vec<_> = inquiry.source.into_iter().chain(inquiry.program).collect();
    let mut fault = None;
    for (system, file) in build_files_around(&files, inquiry) {
        // The database is the recorded command, and keeps the places that a replacement would lose.
        let recorded = inquiry.recorded.filter(|_| system != BuildSystem::CompileCommands);
        match system.units(&file, Inquiry { recorded, ..inquiry }) {
            Ok(units) if !units.is_empty() => return Ok(units),
            outcome => fault = fault.or(outcome.err()),
        }
    }
    fault.map_or(Ok(Vec::new()), Err)
}

/// The build lines that make `program` load the library file `loaded`; none if they cannot be told.
pub fn link_lines(program: &Path, loaded: &Path, folder: &Path) -> Vec<Place> {
    let inquiry = Inquiry { program: Some(program), folder: Some(folder), ..Inquiry::default() };
    let lines = |(system, file): (BuildSystem, PathBuf)| {
        let evaluation = system.open(&file, inquiry).and_then(|reader| reader.evaluate(&[])).ok()?;
        Some(flow::link_lines(&evaluation, program, loaded)).filter(|lines| !lines.is_empty())
    };
    build_files_around(&[program], inquiry).into_iter().find_map(lines).unwrap_or_default()
}
