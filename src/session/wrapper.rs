//! A command that has no kernels and only starts the program: a script, a shell, `make`, `mpirun`.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use crate::{
    artifact::{Artifact, Kind},
    base::{paths, text},
    jit,
    project::layout,
};

const STARTERS: [&str; 20] = [
    "sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "fish", "env", "nice", "nohup", "numactl", "taskset", "time",
    "timeout", "make", "ctest", "mpirun", "mpiexec", "uv",
];

pub struct Wrapper {
    /// With its arguments.
    pub words: Vec<String>,
    /// The folder that it is run in.
    folder: PathBuf,
}

impl Wrapper {
    pub fn of(named: &Path, arguments: &[String], folder: &Path) -> Option<Self> {
        let file = find(named, folder)?;
        let is_script = first_line(&file).is_some_and(|line| line.starts_with("#!")) && !is_python(&file);
        let is_starter = STARTERS.contains(&&*paths::name(named)) && !is_in_project(&file, folder);
        let words = [file.to_string_lossy().into()].into_iter().chain(arguments.to_vec());
        (is_script || is_starter).then(|| Self { words: words.collect(), folder: folder.into() })
    }

    /// The program that it starts, as far as its words and its scripts show. `None` leaves that to the breakpoints.
    pub fn program(&self) -> Option<PathBuf> {
        let scripts = self.words.iter().filter_map(|word| script_text(word.as_ref()));
        let text = self.words.iter().cloned().chain(scripts).collect::<Vec<_>>().join("\n");
        let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        let words = lines.flat_map(|line| line.split(|c: char| c.is_whitespace() || "\"'`;&|()<>=".contains(c)));
        let words: BTreeSet<_> = words.chain(self.words.iter().map(String::as_str)).collect();
        let files: Vec<_> = words.into_iter().filter_map(|word| find(word.as_ref(), &self.folder)).collect();

        let is_program = |file: &&PathBuf| {
            let is_executable = || Artifact::open(file).is_ok_and(|artifact| artifact.kind == Kind::Executable);
            is_in_project(file, &self.folder) && !is_python(file) && is_executable()
        };
        let programs: BTreeSet<_> = files.iter().filter(is_program).map(paths::real).collect();
        match programs.len() {
            // The interpreter, if it is named, and otherwise a script that leads to one.
            0 => files.into_iter().filter(|file| is_python(file)).min_by_key(|file| script_text(file).is_some()),
            1 => programs.into_iter().next(),
            _ => None,
        }
    }
}

/// The file that a word names, here or on `PATH`.
fn find(word: &Path, folder: &Path) -> Option<PathBuf> {
    if word.is_file() { Some(paths::resolve(folder, word)) } else { which::which(word).ok() }
}

fn is_in_project(file: &Path, folder: &Path) -> bool {
    let root = layout::root_of(folder);
    root.parent().is_some() && paths::real(file).starts_with(root)
}

/// The text of a small file that is no binary.
fn script_text(file: &Path) -> Option<String> {
    let is_small = file.metadata().is_ok_and(|data| data.is_file() && data.len() < 1 << 20);
    is_small.then(|| text::read(file).ok())?.filter(|text| !text.starts_with("\x7fELF"))
}

fn first_line(file: &Path) -> Option<String> {
    Some(script_text(file)?.lines().next()?.into())
}

fn is_python(file: &Path) -> bool {
    let names_python = |line: String| line.split_whitespace().any(|word| jit::runs_python(word.as_ref()));
    jit::runs_python(file) || first_line(file).filter(|line| line.starts_with("#!")).is_some_and(names_python)
}
