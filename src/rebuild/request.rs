//! What is asked of a debug build, and what comes of it.

use std::path::PathBuf;

use crate::{
    artifact::loader::Environment,
    base::{arch::Arch, level::DebugLevel, location::Location},
    facts::copy::DebugCopy,
};

#[derive(Clone, Debug)]
pub struct Request {
    pub locations: Vec<Location>,
    pub program: Option<PathBuf>,
    /// Whether every file gets debug info, not only those of the locations.
    pub all: bool,
    pub settings: Settings,
    /// CMake's `--preset` and `-D`, for a project that cubreak configures itself.
    pub preset: Option<String>,
    pub definitions: Vec<String>,
    /// Whether to list the commands and run none.
    pub dry_run: bool,
}

/// How the files that are rebuilt are compiled.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// `None` keeps every architecture.
    pub gpu: Option<Arch>,
    pub level: DebugLevel,
    /// Whether `NDEBUG` is removed.
    pub asserts: bool,
    pub register_cap: Option<u32>,
}

impl Request {
    pub fn covers_every_file(&self) -> bool {
        self.all || self.locations.is_empty()
    }
}

/// A program to launch in place of the user's, not yet judged.
#[derive(Debug, Default)]
pub struct DebugBuild {
    pub program: PathBuf,
    pub environment: Environment,
    /// What goes before the user's own arguments.
    pub arguments: Vec<String>,
    /// The folder to launch in, if not the current one.
    pub folder: Option<PathBuf>,
    /// Each file of the user's that it replaces, with its replacement.
    pub replaced: Vec<(PathBuf, PathBuf)>,
    /// The sources that were given debug info.
    pub sources: Vec<PathBuf>,
    /// What was run or, in a dry run, would be, as lines of shell.
    pub commands: Vec<String>,
    pub facts: DebugCopy,
}
