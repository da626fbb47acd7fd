//! Code that runs around each launch in a process with no debugger, and the files in which it leaves what it finds.

use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;

use super::Library;
use crate::{
    artifact::loader::Environment,
    base::{files, paths, rank},
};

const LAUNCHERS: [&str; 9] = [
    "cuLaunchKernel",
    "cuLaunchKernel_ptsz",
    "cuLaunchKernelEx",
    "cuLaunchKernelEx_ptsz",
    "cuLaunchCooperativeKernel",
    "cuLaunchCooperativeKernel_ptsz",
    "cuGraphLaunch",
    "cuGraphLaunch_ptsz",
    "cuGraphAddKernelNode_v2",
];

pub struct LaunchHooks<'a> {
    pub name: &'a str,
    /// The variable that a module must have.
    pub variable: &'a str,
    /// C that defines the functions that `launches.c` only declares.
    pub source: &'a str,
}

/// A folder with a file for each process that has written one. It goes when this does.
pub struct LaunchFiles(pub TempDir);

impl LaunchHooks<'_> {
    /// Has the program that gets `environment` run them, and write to a new folder of the workspace.
    pub fn install(&self, workspace: &Path, environment: &mut Environment, dry_run: bool) -> Result<LaunchFiles> {
        // A launcher that the program starts numbers its ranks, rather than one that has started cubreak.
        let mut ranks: Vec<_> = rank::variables().collect();
        ranks.sort_by_key(|name| environment.get(name).is_some());
        let definitions =
            &format!("#define VARIABLE \"{}\"\n#define RANK_VARIABLES \"{}\"", self.variable, ranks.join("\", \""));
        let source = &[include_str!("launches.c"), self.source].concat();
        Library { name: self.name, driver_functions: &LAUNCHERS, definitions, source, flags: &[] }.preload(
            workspace,
            environment,
            dry_run,
        )?;
        let folder = tempfile::Builder::new().prefix(&format!("{}-", self.name)).tempdir_in(workspace)?;
        environment.0.insert("CUBREAK_LAUNCH_FILES".into(), folder.path().to_string_lossy().into());
        Ok(LaunchFiles(folder))
    }
}

impl LaunchFiles {
    /// Each with its process's rank, in that order. A file is named `host-1234`, or `rank 2 host-1234`.
    pub fn list(&self) -> Vec<(Option<u32>, PathBuf)> {
        let rank_of = |file: &Path| paths::name(file).strip_prefix("rank ")?.split(' ').next()?.parse().ok();
        let mut all: Vec<_> = files::entries(self.0.path()).map(|file| (rank_of(&file), file)).collect();
        all.sort();
        all
    }
}
