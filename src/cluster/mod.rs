//! Running a session where the GPU is, with the cluster's own tools.
//!
//! A [`Job`] takes the whole session to a compute node or an MPI rank, where cubreak serves it from
//! a shared folder. A [`Remote`] keeps the debugger here, and takes only the program there.

mod job;
mod remote;
mod sweeper;

use anyhow::Result;
pub use job::{Job, Scheduler, node};
pub use remote::Remote;

use crate::{
    base::arch::Arch,
    build::Prepared,
    launch::{self, Mode, Outcome, Session},
    machine::gpu::{self, Gpu, NoGpu},
};

/// Where a session runs.
pub enum Site {
    Here,
    Job(Job),
    Remote(Box<Remote>),
}

impl Site {
    /// The GPU that the program will see. `None` if only running it can tell.
    pub fn gpu(&mut self, dry_run: bool) -> Result<Option<Result<Gpu, NoGpu>>> {
        Ok(match self {
            Self::Here => Some(gpu::current()),
            Self::Job(job) => job.gpu().map(Ok),
            Self::Remote(_) if dry_run => None,
            Self::Remote(remote) => Some(remote.gpu()?),
        })
    }

    pub fn run(&mut self, prepared: &Prepared, session: &Session, mode: &Mode) -> Result<Outcome> {
        match self {
            Self::Here => launch::run(session, mode),
            Self::Job(job) => job.run(session, mode),
            Self::Remote(remote) => remote.run(session, mode, &prepared.build.replaced),
        }
    }

    /// For a dry run: the lines of shell that come before the debugger's, and the session as the debugger gets it.
    pub fn rehearse(&self, prepared: &Prepared, session: &Session, mode: &Mode) -> Result<(Vec<String>, Session)> {
        match self {
            Self::Here => Ok((Vec::new(), session.clone())),
            Self::Job(job) => Ok((job.rehearse(mode)?, session.clone())),
            Self::Remote(remote) => remote.rehearse(session, &prepared.build.replaced),
        }
    }

    /// The architecture of a GPU that was not known until the program met it, and had no code for it.
    pub fn arch_to_rebuild_for(&self, outcome: &Outcome) -> Option<Arch> {
        let mut errors = outcome.misses.iter().filter_map(|miss| miss.error.as_deref());
        match self {
            Self::Job(job) if errors.any(|error| error.starts_with("cudaErrorNoKernelImage")) => job.learnt_arch,
            _ => None,
        }
    }

    /// Whether probing this machine says anything about the one that the program ran on.
    pub fn is_here(&self) -> bool {
        matches!(self, Self::Here)
    }
}
