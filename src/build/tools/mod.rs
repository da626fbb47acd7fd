//! The build tools that cubreak runs itself, one file each. To add one, implement [`Tool`] and have
//! `subject.rs` choose it.

mod cargo;
mod cargo_origin;
mod generated;
mod lone_file;
mod make;
mod python;
mod script;
mod site;

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
pub use cargo::Cargo;
pub use generated::Generated;
pub use lone_file::LoneFile;
pub use make::Make;
pub use python::{Extension, Interpreter};
pub use script::Script;
pub use site::{BuildOutputs, BuildSite};

use super::{driven::Wanted, intercept::Compile, proof::Guess};
use crate::{
    project::{layout, switches::Switches},
    sandbox::{Reads, View},
};

pub trait Tool {
    /// The name of its folder in the project's workspace.
    fn name(&self) -> String;

    /// The user's folder that it builds.
    fn folder(&self) -> &Path;

    /// The ways to build, the likeliest first, each as commands to run in order.
    fn ways(&self, site: &BuildSite, guess: &Guess) -> Result<Vec<Vec<Command>>>;

    /// Whether some of those ways are for other build files than the first.
    fn has_other_folders(&self) -> bool {
        false
    }

    /// Whether the user's settings are on record, so that nothing is guessed.
    fn is_recorded(&self) -> bool {
        false
    }

    /// Whether it knows best what is out of date and survives interruption, so that it always runs
    /// and its folder is never cleared.
    fn tracks_changes(&self) -> bool {
        false
    }

    /// Whether it gets to its CUDA compiles when every compile and link before them makes an empty file.
    fn can_list_compiles(&self) -> bool {
        true
    }

    fn first_guess(&self, _wanted: &Wanted) -> Guess {
        Guess::default()
    }

    /// What else the user may have set.
    fn switches(&self, _wanted: &Wanted, _guess: &Guess) -> Switches {
        Switches::default()
    }

    /// The line of shell that the user gave for it, and the folder to run that in.
    fn command_line(&self) -> Option<(String, PathBuf)> {
        None
    }

    /// The user's files that it makes, and that hold the breakpoints.
    fn originals(&self, wanted: &Wanted) -> Vec<PathBuf> {
        wanted.holders.iter().filter(|file| file.is_file()).cloned().collect()
    }

    /// The sources and headers that it may compile.
    fn sources(&self) -> Vec<PathBuf> {
        layout::source_files(&layout::top_of(self.folder()))
    }

    /// The files whose change may change any object's flags without the tool noticing.
    fn build_files(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The files after whose change the user's own build would make the program again.
    fn inputs(&self, _site: &BuildSite, _guess: &Guess, sources: &[PathBuf]) -> Result<Vec<PathBuf>> {
        Ok([sources, &self.build_files()].concat())
    }

    fn reads(&self) -> Reads {
        Reads::Traced
    }

    /// Whether it builds only libraries, for a program that is launched as it is.
    fn keeps_program(&self) -> bool {
        false
    }

    /// Edits what the build will see.
    fn adapt(&self, _view: &mut View) -> Result<()> {
        Ok(())
    }

    /// Makes an earlier compile happen again, where touching its source does not.
    fn forget(&self, _compile: &Compile) {}

    /// What a build made, given what its last command printed.
    fn outputs(&self, site: &BuildSite, _output: &str) -> Result<BuildOutputs> {
        site.outputs(site.made_in_layer())
    }

    /// The name of a compiler in it that can give lines and no variables.
    fn limited_toolchain(&self) -> Option<String> {
        None
    }
}

/// A program on `PATH`, to run in `folder`.
pub fn command(program: &str, folder: &Path) -> Result<Command> {
    which::which(program).ok().with_context(|| format!("{program} is not on PATH, and this project needs it"))?;
    let mut command = Command::new(program);
    command.current_dir(folder);
    Ok(command)
}

pub fn parallel_jobs() -> String {
    std::thread::available_parallelism().map_or(1, usize::from).to_string()
}
