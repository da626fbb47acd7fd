//! The build tools that cubreak runs itself, one file each. To add one, implement [`Tool`] and have
//! `subject.rs` choose it.

mod cargo;
mod cargo_origin;
mod generator;
mod make;
mod python;
mod script;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
pub use cargo::Cargo;
pub use generator::Generator;
pub use make::Make;
pub use python::{Extension, Interpreter};
pub use script::Script;
use serde::{Deserialize, Serialize};

use super::{Request, driven::Wanted, intercept::Compile};
use crate::{
    artifact::{Artifact, Kind},
    base::paths,
    project::{layout, mirror::Mirror, model::Project},
    verdict,
};

pub trait Tool {
    /// The name of its folder in the project's workspace.
    fn name(&self) -> &'static str;

    /// The user's folder that it builds.
    fn folder(&self) -> &Path;

    /// What it reads outside the project's checkout.
    fn reach(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Whether a change to this file may change any object's flags without the tool noticing.
    fn is_build_file(&self, file: &Path) -> bool {
        layout::is_makefile(file)
    }

    /// Whether it knows best what is out of date and survives interruption, so that it always runs
    /// and its folder is never cleared.
    fn tracks_changes(&self) -> bool {
        false
    }

    /// Whether it builds only libraries, for a program that is launched as it is.
    fn keeps_program(&self) -> bool {
        false
    }

    /// Edits the mirror before a build.
    fn adapt(&self, _site: &Site) -> Result<()> {
        Ok(())
    }

    /// The ways to build, the likeliest first, each as commands to run in order.
    fn ways(&self, site: &Site) -> Result<Vec<Vec<Command>>>;

    /// Makes an earlier compile happen again, where touching its source does not.
    fn forget(&self, _compile: &Compile) {}

    /// What a build made, given what its last command printed.
    fn harvest(&self, site: &Site, _output: &str) -> Result<Harvest> {
        site.harvest(site.made_in_mirror())
    }

    /// The name of a compiler in it that can give lines and no variables.
    fn limited_toolchain(&self) -> Option<String> {
        None
    }
}

/// Where a tool runs, and what for.
pub struct Site<'a> {
    pub folder: PathBuf,
    pub mirror: Mirror,
    /// For what the tool builds outside the sources.
    pub out: PathBuf,
    pub wanted: &'a Wanted,
    pub request: &'a Request,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Harvest {
    /// Each file of the user's, which need not exist, with what the build made in its place.
    pub files: Vec<(PathBuf, PathBuf)>,
    /// The user's file to launch, where the request did not settle it.
    pub program: Option<PathBuf>,
    /// Libraries that the program opens itself, beyond those already known.
    pub opened: Vec<PathBuf>,
    /// Variables that the launch needs, each with a folder for the front of its list.
    pub search_paths: Vec<(String, PathBuf)>,
    pub variables: BTreeMap<String, String>,
    pub folder: Option<PathBuf>,
}

impl Site<'_> {
    /// A program on `PATH`, to run in the mirror's copy of `folder`.
    fn command(&self, program: &str, folder: &Path) -> Result<Command> {
        which::which(program).ok().with_context(|| format!("{program} is not on PATH, and this project needs it"))?;
        let mut command = Command::new(program);
        command.current_dir(self.mirror.copy_of(folder));
        Ok(command)
    }

    /// Text with the long paths of this site shortened.
    pub fn abridged(&self, text: &str) -> String {
        text.replace(&*self.mirror.copy.to_string_lossy(), ".").replace(&*self.folder.to_string_lossy(), "…")
    }

    /// The programs and libraries in the mirror that are not copies of the user's.
    fn made_in_mirror(&self) -> Vec<(PathBuf, PathBuf)> {
        let stamp = |file: &Path| fs::metadata(file).ok().map(|data| (data.len(), data.modified().ok()));
        let mut made = made_in(&self.mirror.copy, &self.mirror.original);
        made.retain(|(original, new)| stamp(original) != stamp(new));
        made
    }

    /// Settles the program, and takes a holder that the build does not make for a copy of its namesake.
    fn harvest(&self, mut files: Vec<(PathBuf, PathBuf)>) -> Result<Harvest> {
        for holder in self.wanted.holders.iter().chain(&self.wanted.program).map(paths::real) {
            let namesake = files.iter().find(|(original, _)| original.file_name() == holder.file_name()).cloned();
            if let Some((_, new)) = namesake.filter(|_| files.iter().all(|(original, _)| *original != holder)) {
                files.push((holder, new));
            }
        }
        let is_made = |program: &PathBuf| files.iter().any(|(original, _)| *original == paths::real(program));
        let program = match &self.wanted.program {
            Some(program) if !files.is_empty() && program.exists() || is_made(program) => program.clone(),
            Some(program) => anyhow::bail!("the build did not make {}", paths::shown(program)),
            None => {
                let made = files.iter().map(|(_, new)| new.clone()).collect();
                let project = Project::mirrored(&self.mirror.original, self.mirror.clone(), Vec::new()).built_as(made);
                let found = verdict::the_program(&self.request.locations, &project, self.request.settings.gpu);
                let found = found.map_err(|error| anyhow::anyhow!(self.abridged(&format!("{error:#}"))))?;
                let found = files.iter().find(|(_, new)| Some(new) == found.as_ref());
                found.context("the build made no program with device code")?.0.clone()
            }
        };
        Ok(Harvest { files, program: Some(program), ..Harvest::default() })
    }
}

/// The programs and shared libraries under a folder of ours, each after its place under the user's.
fn made_in(ours: &Path, theirs: &Path) -> Vec<(PathBuf, PathBuf)> {
    let is_loadable = |file: &PathBuf| Artifact::open(file).is_ok_and(|made| made.kind != Kind::Archive);
    let made = layout::built_files(ours).into_iter().filter(is_loadable);
    made.filter_map(|new| Some((paths::real(theirs.join(new.strip_prefix(ours).ok()?)), new))).collect()
}

pub fn parallel_jobs() -> String {
    std::thread::available_parallelism().map_or(1, usize::from).to_string()
}
