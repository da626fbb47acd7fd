//! A session on a compute node, or on one rank of an MPI program.
//!
//! `plan` says which commands start it. They lead to cubreak itself on every rank (`node`), which reads
//! its task from a `shared` folder, while `front` waits here for its report. A terminal that the tools
//! cannot bring there is brought by `relay`, over a `stream` each way.

mod front;
pub mod node;
mod plan;
mod relay;
mod shared;
mod slurm;
mod started;
mod stream;

use std::{
    io::{self, IsTerminal},
    path::Path,
};

use anyhow::{Context, Result, anyhow};
pub use plan::{Job, Scheduler};
use plan::{JobPlan, Route, Setting};
use shared::{Shared, Task};

use crate::{
    base::{paths, process, text, workspace},
    debugger::{LaunchSpec, Mode, Notice, Notify, Observed},
    machine::gpu::{self, Gpu},
};

impl Job {
    pub(super) fn check_tools(&self, mode: &Mode) -> Result<()> {
        let plan = self.plan(mode, &Shared::at(Path::new("")))?;
        for tool in plan.command.first().map(String::as_str).into_iter().chain(plan.canceller()) {
            which::which(tool).ok().with_context(|| format!("{tool} is not on PATH, so the job cannot be started"))?;
        }
        Ok(())
    }

    /// This machine's GPU, if the ranks are taken to have the like. A login node's says nothing of theirs.
    pub(super) fn gpu(&self) -> Option<Gpu> {
        let allocates = self.launcher.first().is_some_and(|tool| paths::name(Path::new(tool)) == "srun");
        (self.scheduler.is_none() && !allocates).then(gpu::current)?.ok()
    }

    pub(super) fn run(&self, spec: &LaunchSpec, notify: Notify) -> Result<Observed> {
        let folder = workspace::Scratch::new()?;
        let shared = Shared::at(folder.path());
        let plan = self.plan(&spec.mode, &shared)?;
        let task = Task {
            version: shared::VERSION.into(),
            spec: spec.clone(),
            rank: self.rank,
            is_relayed: spec.mode.is_interactive() && plan.route != Route::Terminal,
            folder: self.folder.clone(),
            in_job: plan.in_job.clone(),
        };
        shared.fill(&task, plan.script.as_deref())?;
        let report = front::supervise(&plan, &shared, spec, notify)?;
        let mut observed = report.observed.map_err(|error| anyhow!("on {}: {error}", report.host))?;
        if let Some((name, arch)) = report.gpu.filter(|_| self.gpu().is_none()) {
            notify(Notice::NodeGpu { host: &report.host, name: &name, arch });
            observed.gpu = Some(arch);
        }
        Ok(observed)
    }

    pub(super) fn dry_run(&self, mode: &Mode) -> Result<Vec<String>> {
        let plan = self.plan(mode, &Shared::at(&workspace::home()?.join("session")))?;
        let mut lines = vec![text::command_line(&plan.command)];
        if !plan.in_job.is_empty() {
            lines.extend(["# The job runs:".into(), text::command_line(&plan.in_job)]);
        }
        lines.push(format!("# Rank {} runs this, and any other runs the program alone:", self.rank));
        Ok(lines)
    }

    fn plan(&self, mode: &Mode, shared: &Shared) -> Result<JobPlan> {
        let setting = Setting {
            cubreak: process::own_program()?,
            is_interactive: mode.is_interactive(),
            has_terminal: io::stdin().is_terminal() && io::stdout().is_terminal(),
        };
        JobPlan::of(self, &setting, shared)
    }
}
