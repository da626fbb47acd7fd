//! What was proved or given about how each program is built, so that it outlasts an edit and is typed once.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::proof::Guess;
use crate::{
    base::{
        files, paths,
        workspace::{self, Workspace},
    },
    project::layout,
};

const FOLDER: &str = "programs";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Memory {
    /// `--build-command`, and the folder that it was given in.
    pub command: Option<(String, PathBuf)>,
    pub guess: Guess,
    /// The sources that the guess was proved on. `None` if the user gave it, for all of them.
    pub proved: Option<BTreeSet<PathBuf>>,
    /// The sources whose device code it was seen to make.
    pub proved_on_device: BTreeSet<PathBuf>,
    /// Whether it gives the user's device code and symbols, but other host code.
    pub host_differs: bool,
    /// When the user had last built the program then. A later build may have had other settings.
    pub built: Option<SystemTime>,
}

fn project_of(here: &Path, program: Option<&Path>) -> PathBuf {
    let folder = program.and_then(Path::parent).filter(|folder| !folder.starts_with(layout::top_of(here)));
    layout::top_of(folder.unwrap_or(here))
}

/// A program that is neither named nor built is known by the folder that asked for it.
fn name_of(here: &Path, program: Option<&Path>) -> String {
    workspace::digest([program.unwrap_or(here).as_os_str().as_encoded_bytes()])
}

impl Memory {
    /// Whether anything is remembered about the project around `here`.
    pub fn is_kept_for(here: &Path) -> bool {
        Workspace::path_for(&project_of(here, None)).is_ok_and(|own| files::entries(&own.join(FOLDER)).next().is_some())
    }

    pub fn of(here: &Path, program: Option<&Path>) -> Option<Self> {
        let program = program.map(paths::real);
        let folder = Workspace::path_for(&project_of(here, program.as_deref())).ok()?.join(FOLDER);
        // It holds a command, so one that another user has put in a shared folder must not be run.
        workspace::is_ours(&folder).then_some(())?;
        serde_json::from_slice(&fs::read(folder.join(name_of(here, program.as_deref()))).ok()?).ok()
    }

    pub fn keep_for(&self, here: &Path, program: Option<&Path>) -> Result<()> {
        let program = program.map(paths::real);
        let workspace = Workspace::open(&project_of(here, program.as_deref()))?;
        workspace::write_whole(
            &workspace.folder.join(FOLDER).join(name_of(here, program.as_deref())),
            serde_json::to_vec(self)?,
        )
    }
}
