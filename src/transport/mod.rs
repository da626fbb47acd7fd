//! Taking a launch to where the GPU is, with the cluster's own tools.
//!
//! A job takes the whole session to a compute node or an MPI rank, where cubreak serves it from a shared
//! folder. Over ssh the debugger stays here, and only the program goes there.

mod job;
mod ssh;
mod sweeper;

use std::path::{Path, PathBuf};

use anyhow::Result;
use job::Job;
pub use job::{Scheduler, node};
use ssh::Remote;

use crate::{
    backend,
    base::{invocation::Variables, process},
    debugger::{LaunchSpec, Mode, Notify, Observed},
    machine::gpu::{self, Gpu, NoGpu},
};

/// Where the user wants the program to run. With nothing set, that is here.
#[derive(Clone, Default)]
pub struct Destination {
    /// The scheduler, and the user's arguments for it.
    pub scheduler: Option<(Scheduler, Vec<String>)>,
    /// The words that start the ranks.
    pub launcher: Vec<String>,
    pub host: Option<String>,
    /// Files and folders that the program needs on that host.
    pub send: Vec<PathBuf>,
}

impl Destination {
    pub fn is_job(&self) -> bool {
        self.scheduler.is_some() || !self.launcher.is_empty()
    }
}

pub enum Transport {
    Local,
    Job(Job),
    Ssh(Box<Remote>),
}

/// Each file of the user's that a debug copy replaces, with its replacement.
type Replaced<'a> = &'a [(PathBuf, PathBuf)];

impl Transport {
    /// Starts nothing. `folder` and `variables` are those that cubreak was started with.
    pub fn to(destination: &Destination, rank: Option<u32>, folder: &Path, variables: &Variables) -> Result<Self> {
        Ok(match &destination.host {
            Some(host) => Self::Ssh(Remote::new(host, destination.send.clone(), folder, variables)?.into()),
            None if destination.is_job() => {
                let Destination { scheduler, launcher, .. } = destination.clone();
                let is_in_slurm_job = variables.has("SLURM_JOB_ID");
                Self::Job(Job { scheduler, launcher, rank: rank.unwrap_or(0), folder: folder.into(), is_in_slurm_job })
            }
            None => Self::Local,
        })
    }

    /// Fails, before any time goes into a build, if a program that starts the job is missing.
    pub fn check_tools(&self, mode: &Mode) -> Result<()> {
        if let Self::Job(job) = self { job.check_tools(mode) } else { Ok(()) }
    }

    /// The GPU that the program will see. `None` if only running it can tell.
    pub fn gpu(&mut self, dry_run: bool) -> Result<Option<Result<Gpu, NoGpu>>> {
        Ok(match self {
            Self::Local => Some(gpu::current()),
            Self::Job(job) => job.gpu().map(Ok),
            Self::Ssh(_) if dry_run => None,
            Self::Ssh(remote) => Some(remote.gpu()?),
        })
    }

    pub fn run(&mut self, spec: &LaunchSpec, replaced: Replaced, notify: Notify) -> Result<Observed> {
        match self {
            Self::Local => backend::of(spec.processor).run(spec, notify),
            Self::Job(job) => job.run(spec, notify),
            Self::Ssh(remote) => remote.run(spec, replaced, notify),
        }
    }

    /// The lines of shell that [`Self::run`] would start, and the gdb script.
    pub fn dry_run(&self, spec: &LaunchSpec, replaced: Replaced) -> Result<(Vec<String>, Option<String>)> {
        let (mut lines, spec) = match self {
            Self::Local => (Vec::new(), spec.clone()),
            Self::Job(job) => (job.dry_run(&spec.mode)?, spec.clone()),
            Self::Ssh(remote) => remote.dry_run(spec, replaced)?,
        };
        let (command, script) = backend::of(spec.processor).dry_run(&spec)?;
        lines.push(process::shown_with_variables(&command));
        Ok((lines, script))
    }
}
