//! Choosing the reader for a project that CMake does not build.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::Result;

pub use super::flow::Inquiry;
use super::{
    cargo, compile_commands,
    flow::{self, Reader},
    make, meson,
    recorded::BuildFolder,
    setuptools,
};
use crate::{
    base::{arch::Arch, files, paths, place::Place},
    facts::unit::Unit,
};

/// How far above a source or a program its build file is sought.
const MAX_FOLDERS_UP: usize = 8;

/// A build file, of the kinds in the order that they are trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Cargo,
    Meson,
    Setuptools,
    Make,
    CompileCommands,
}

impl Kind {
    const ALL: [Self; 5] = [Self::Cargo, Self::Meson, Self::Setuptools, Self::Make, Self::CompileCommands];

    fn file_in(self, folder: &Path) -> Option<PathBuf> {
        let name = match self {
            Self::Make => return make::file_in(folder),
            Self::Cargo => cargo::MANIFEST,
            Self::Meson => meson::FILE,
            Self::Setuptools => setuptools::FILE,
            Self::CompileCommands => super::recorded::COMPILE_COMMANDS,
        };
        // A `meson.build` below another is a part of that one's project.
        let is_part = self == Self::Meson && folder.parent().is_some_and(|parent| parent.join(name).is_file());
        Some(folder.join(name)).filter(|file| file.is_file() && !is_part)
    }

    fn open<'a>(self, file: &Path, inquiry: Inquiry<'a>) -> Result<Box<dyn Reader + 'a>> {
        Ok(match self {
            Self::Cargo => Box::new(cargo::Workspace::open(file, inquiry)?),
            Self::Meson => Box::new(meson::MesonProject::open(file, inquiry)?),
            Self::Setuptools => Box::new(setuptools::SetupScript::open(file, inquiry)?),
            Self::Make => Box::new(make::Makefile { file: file.into(), inquiry }),
            Self::CompileCommands => Box::new(compile_commands::Database(paths::real(file))),
        })
    }

    fn units(self, file: &Path, inquiry: Inquiry) -> Result<Vec<Unit>> {
        flow::units(&*self.open(file, inquiry)?, &inquiry)
    }
}

pub fn has_build_file(folder: &Path) -> bool {
    Kind::ALL.into_iter().any(|kind| kind.file_in(folder).is_some())
}

/// Every CUDA source that the build files under `root` compile, and the faults that kept some from being read.
pub fn survey(root: &Path, gpu: Option<Arch>) -> (Vec<Unit>, Vec<anyhow::Error>) {
    let everything: Vec<_> = files::under(&paths::real(root)).collect();
    let sources: Vec<_> = everything.iter().filter(|file| files::is_cuda(file)).collect();
    let folders: HashSet<_> = everything.iter().filter_map(|file| file.parent()).collect();
    let in_folder = |folder| Kind::ALL.into_iter().filter_map(move |kind| Some((kind, kind.file_in(folder)?)));
    let mut found: Vec<_> = folders.into_iter().flat_map(in_folder).collect();
    found.sort_by_key(|(kind, file)| (*kind == Kind::CompileCommands, file.components().count(), *kind, file.clone()));
    let (mut units, mut faults, mut covered) = (Vec::new(), Vec::new(), HashSet::new());
    if root.join("meson-info").is_dir() {
        match meson_build_folder(root, gpu) {
            Ok(configured) => units = configured,
            Err(fault) => faults.push(fault),
        }
        covered.extend(units.iter().map(|unit: &Unit| unit.file.clone()));
    }
    for (kind, file) in found {
        let inside: Vec<_> =
            sources.iter().filter(|source| file.parent().is_some_and(|folder| source.starts_with(folder))).collect();
        // An outer build file knows what it hands down to an inner one.
        if !inside.is_empty() && inside.iter().all(|source| covered.contains(&paths::real(source))) {
            continue;
        }
        match kind.units(&file, Inquiry { gpu, ..Inquiry::default() }) {
            Ok(mut more) => {
                more.retain(|unit| !covered.contains(&unit.file));
                covered.extend(more.iter().map(|unit| unit.file.clone()));
                units.extend(more);
            }
            // With no CUDA source under it, it is likely the build file of a manual or a tool.
            Err(_) if inside.is_empty() && kind != Kind::CompileCommands => {}
            Err(fault) => faults.push(fault),
        }
    }
    (units, faults)
}

/// Meson's sources as a build folder configures them. Where its commands say otherwise, they win.
fn meson_build_folder(folder: &Path, gpu: Option<Arch>) -> Result<Vec<Unit>> {
    let build = BuildFolder::open(folder)?;
    let Some(file) = build.source.as_ref().map(|source| source.join(meson::FILE)) else { return Ok(Vec::new()) };
    let inquiry = Inquiry { program: Some(folder), gpu, ..Inquiry::default() };
    let (predicted, mut units) = (Kind::Meson.units(&file, inquiry)?, Vec::new());
    for step in &build.graph()?.steps {
        let Some(command) = step.command().filter(|command| command.compiles_cuda()) else { continue };
        for source in step.sources() {
            match predicted.iter().find(|unit| unit.file == source && unit.level == Some(command.effect().device)) {
                Some(unit) => units.push(unit.clone()),
                None => units.extend(
                    Kind::Meson.units(&file, Inquiry { source: Some(&source), recorded: Some(command), ..inquiry })?,
                ),
            }
        }
    }
    Ok(units)
}

fn workspaces_around<'a>(file: &Path, inquiry: Inquiry<'a>) -> impl Iterator<Item = cargo::Workspace<'a>> + use<'a> {
    let manifests = build_files_around(&[file], None).into_iter().filter(|(kind, _)| *kind == Kind::Cargo);
    manifests.filter_map(move |(_, manifest)| cargo::Workspace::open(&manifest, inquiry).ok())
}

/// How a cargo build script configures the CMake project in `folder`, if one does.
pub fn cmake_call(folder: &Path) -> Option<cargo::CmakeCall> {
    let calls = workspaces_around(folder, Inquiry::default()).filter_map(|workspace| workspace.cmake_calls().ok());
    calls.flatten().find(|call| call.source == folder)
}

/// The CMake build folder in which a cargo build script had `source` compiled for `program`.
pub fn cmake_build_folder(source: &Path, program: &Path) -> Option<BuildFolder> {
    let inquiry = Inquiry { source: Some(source), program: Some(program), ..Inquiry::default() };
    let folders = workspaces_around(source, inquiry).flat_map(|workspace| workspace.cmake_build_folders());
    let compiles_it = |build: &BuildFolder| {
        build
            .graph()
            .is_ok_and(|graph| graph.steps.iter().any(|step| step.sources().any(|compiled| compiled == source)))
    };
    folders.filter_map(|folder| BuildFolder::open(&folder).ok()).find(compiles_it)
}

/// The build files that may have made something from these files, the likeliest first.
fn build_files_around(files: &[&Path], program: Option<&Path>) -> Vec<(Kind, PathBuf)> {
    let mut found = Vec::new();
    for start in files.iter().map(paths::real).chain([paths::current().join("here")]) {
        for folder in start.ancestors().skip(1).take(MAX_FOLDERS_UP) {
            found.extend(Kind::ALL.into_iter().filter_map(|kind| Some((kind, kind.file_in(folder)?))));
            if folder.join(".git").exists() {
                break;
            }
        }
    }
    let program = program.map(paths::real).unwrap_or_default();
    let is_unlikely = |kind| match kind {
        Kind::Meson => !program.ancestors().any(|folder| folder.join("meson-info").is_dir()),
        Kind::Setuptools => program.extension().is_none_or(|extension| extension != "so"),
        Kind::CompileCommands => true,
        Kind::Cargo | Kind::Make => false,
    };
    // The outer Makefile first, for what it exports; of other kinds the nearest.
    let depth = |kind, file: &PathBuf| file.components().count() as isize * if kind == Kind::Make { 1 } else { -1 };
    found.sort_by_key(|(kind, file)| (is_unlikely(*kind), *kind, depth(*kind, file), file.clone()));
    found.dedup();
    found
}

/// The compiles of one source, from the first build file around it that has any.
pub fn blame(inquiry: Inquiry) -> Result<Vec<Unit>> {
    let files: Vec<_> = inquiry.source.into_iter().chain(inquiry.program).collect();
    let mut fault = None;
    for (kind, file) in build_files_around(&files, inquiry.program) {
        // The database is the recorded command, and keeps the places that a replacement would lose.
        let recorded = inquiry.recorded.filter(|_| kind != Kind::CompileCommands);
        match kind.units(&file, Inquiry { recorded, ..inquiry }) {
            Ok(units) if !units.is_empty() => return Ok(units),
            outcome => fault = fault.or(outcome.err()),
        }
    }
    fault.map_or(Ok(Vec::new()), Err)
}

/// The build lines that make `program` load the library file `loaded`; none if they cannot be told.
pub fn link_lines(program: &Path, loaded: &Path) -> Vec<Place> {
    let inquiry = Inquiry { program: Some(program), ..Inquiry::default() };
    let lines = |(kind, file): (Kind, PathBuf)| {
        let evaluation = kind.open(&file, inquiry).and_then(|reader| reader.evaluate(&[])).ok()?;
        Some(flow::link_lines(&evaluation, program, loaded)).filter(|lines| !lines.is_empty())
    };
    build_files_around(&[program], Some(program)).into_iter().find_map(lines).unwrap_or_default()
}

/// The `NAME=VALUE` that the Makefile in `folder` needs in order to compile `source` at all, as `GPU=1`.
pub fn make_variable_that_compiles(folder: &Path, source: &Path) -> Option<String> {
    let makefile = make::Makefile { file: make::file_in(folder)?, inquiry: Inquiry::default() };
    let compiles = |evaluation: &flow::Evaluation| {
        evaluation.compiles.iter().any(|compile| compile.sources.iter().any(|own| own == source))
    };
    let plain = makefile.evaluate(&[]).ok().filter(|plain| !compiles(plain))?;
    let mut variables = plain.switches.iter().filter(|switch| !switch.name.contains(' '));
    let needed =
        variables.find(|&switch| makefile.evaluate(std::slice::from_ref(switch)).is_ok_and(|with| compiles(&with)))?;
    Some(format!("{}={}", needed.name, needed.value))
}

#[cfg(test)]
pub mod testing {
    use std::fs;

    use tempfile::TempDir;

    use super::*;

    /// A project of these files. `k.cu` is always there.
    pub fn project(files: &[(&str, &str)]) -> TempDir {
        let folder = tempfile::Builder::new().prefix("project").tempdir().unwrap();
        for (name, text) in files.iter().chain(&[("k.cu", "")]) {
            let file = folder.path().join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        }
        folder
    }

    /// Each source's name, kind of fault and line at fault, and each error.
    pub fn diagnosis(files: &[(&str, &str)]) -> String {
        let folder = project(files);
        let (units, faults) = survey(folder.path(), None);
        let line = |unit: &Unit| {
            let at = unit.cause.at.as_ref().map(|at| format!(" {at}")).unwrap_or_default();
            format!("{} {:?}{at}", paths::name(&unit.file), unit.cause.kind)
        };
        let lines: Vec<_> = units.iter().map(line).chain(faults.iter().map(|fault| format!("{fault:#}"))).collect();
        lines.join("; ").replace(&format!("{}/", paths::real(folder.path()).display()), "")
    }

    /// Holds each text against its diagnosis, as it is and as a Windows editor would save it.
    pub fn expect(cases: &[(&str, &str)], diagnose: impl Fn(&str) -> String) {
        let mut wrong = Vec::new();
        for (text, expected) in cases {
            for text in [(*text).to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
                let found = diagnose(&text);
                if found != *expected {
                    wrong.push(format!("{text}\n  gave: {found}\n  want: {expected}"));
                    break;
                }
            }
        }
        assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
    }
}
