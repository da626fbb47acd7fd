//! Which commands start a job. Nothing is run.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::{
    shared::{Role, Shared},
    slurm,
};
use crate::base::{paths, text};

pub struct Job {
    /// The scheduler, and the user's arguments for it.
    pub scheduler: Option<(Scheduler, Vec<String>)>,
    /// The words that start the ranks. Empty if there are none.
    pub launcher: Vec<String>,
    pub rank: u32,
    /// The folder that cubreak was started in.
    pub folder: PathBuf,
    pub is_in_slurm_job: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheduler {
    Slurm,
    Pbs,
}

/// What the commands depend on, beside the user's flags.
pub(super) struct Setting {
    pub cubreak: PathBuf,
    pub is_interactive: bool,
    pub has_terminal: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Route {
    /// The command brings our terminal to the node.
    Terminal,
    /// The command starts the ranks, and carries their input and output.
    Launched,
    /// The command submits a job script, prints the job's id, and waits for its end.
    Submitted(Scheduler),
}

pub(super) struct JobPlan {
    pub route: Route,
    /// What runs here.
    pub command: Vec<String>,
    /// What a submitted job runs.
    pub in_job: Vec<String>,
    /// The job script, which leads to `in_job`.
    pub script: Option<String>,
}

impl JobPlan {
    pub fn of(job: &Job, setting: &Setting, shared: &Shared) -> Result<Self> {
        let cubreak = |role| shared.command(&setting.cubreak, role);
        let rank = cubreak(Role::Rank);
        let started = |route, command| Ok(Self { route, command, in_job: Vec::new(), script: None });
        let Some((scheduler, arguments)) = &job.scheduler else {
            return started(Route::Launched, [job.launcher.clone(), rank].concat());
        };
        // The user's arguments come after ours, so that theirs win.
        let call = |before: &[&str], own: &[String], after: &[String]| {
            before.iter().map(|word| word.to_string()).chain([own, after].concat()).collect()
        };
        let mut launcher = job.launcher.clone();
        let is_alone = job.launcher.is_empty();
        let gets_terminal = is_alone && job.rank == 0 && setting.is_interactive && setting.has_terminal;
        let is_step = job.is_in_slurm_job || arguments.iter().any(|word| word.starts_with("--jobid"));
        let script = [word(&shared.script())];
        let command = match scheduler {
            Scheduler::Slurm if gets_terminal => {
                return started(Route::Terminal, call(&["srun", "--job-name=cubreak", "--pty"], arguments, &rank));
            }
            Scheduler::Slurm if is_alone && (setting.is_interactive || is_step) => {
                return started(Route::Launched, call(&["srun", "--job-name=cubreak"], arguments, &rank));
            }
            Scheduler::Pbs if gets_terminal => {
                let executable = [vec!["--".into()], rank].concat();
                return started(Route::Terminal, call(&["qsub", "-I", "-V", "-N", "cubreak"], arguments, &executable));
            }
            Scheduler::Slurm => {
                let split = slurm::split(arguments);
                launcher.extend(is_alone.then(|| "srun".into()));
                if paths::name(launcher[0].as_ref()) == "srun" {
                    launcher.splice(1..1, split.srun);
                } else if let Some(option) = split.srun_only {
                    bail!("{option} is an option of srun, and {} starts these ranks: leave it out", launcher[0]);
                }
                let output = format!("--output={}", word(&shared.log()).replace('%', "%%"));
                call(
                    &["sbatch", "--parsable", "--wait", "--no-requeue", "--job-name=cubreak", &output],
                    &split.sbatch,
                    &script,
                )
            }
            // PBS would deliver its output file only after the job, when the folder is gone.
            Scheduler::Pbs => call(
                &["qsub", "-W", "block=true", "-V", "-r", "n", "-N", "cubreak", "-j", "oe", "-o", "/dev/null"],
                arguments,
                &script,
            ),
        };
        let (head, log) = (text::command_line(cubreak(Role::Head)), text::quoted(&word(&shared.log())));
        Ok(Self {
            route: Route::Submitted(*scheduler),
            command,
            in_job: [launcher, rank].concat(),
            script: Some(format!("#!/bin/sh\nexec {head} >> {log} 2>&1\n")),
        })
    }

    /// The program that cancels the job, where ending `command` would not.
    pub fn canceller(&self) -> Option<&'static str> {
        match self.route {
            Route::Submitted(Scheduler::Slurm) => Some("scancel"),
            Route::Submitted(Scheduler::Pbs) => Some("qdel"),
            Route::Terminal | Route::Launched => None,
        }
    }
}

fn word(path: &Path) -> String {
    path.to_string_lossy().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The command and what its job runs, in a terminal.
    fn planned(scheduler: Scheduler, launcher: &str, rank: u32, is_interactive: bool, is_in_slurm_job: bool) -> String {
        let job = Job {
            scheduler: Some((scheduler, vec!["ARGS".into()])),
            launcher: shlex::split(launcher).unwrap(),
            rank,
            folder: "/".into(),
            is_in_slurm_job,
        };
        let setting = Setting { cubreak: "cubreak".into(), is_interactive, has_terminal: true };
        let plan = JobPlan::of(&job, &setting, &Shared::at(Path::new("/5%"))).unwrap();
        [plan.command, vec![":".into()], plan.in_job].concat().join(" ")
    }

    #[test]
    fn each_kind_of_session_takes_its_own_route() {
        use Scheduler::{Pbs, Slurm};
        let plans = [
            planned(Slurm, "", 0, true, false),
            planned(Slurm, "", 1, true, false),
            planned(Slurm, "", 0, false, false),
            planned(Slurm, "", 0, false, true),
            planned(Slurm, "mpirun", 0, true, false),
            planned(Pbs, "", 0, true, false),
            planned(Pbs, "mpirun", 1, false, false),
        ];
        insta::assert_snapshot!(plans.join("\n"), @r"
        srun --job-name=cubreak --pty ARGS cubreak on-node rank /5% :
        srun --job-name=cubreak ARGS cubreak on-node rank /5% :
        sbatch --parsable --wait --no-requeue --job-name=cubreak --output=/5%%/log ARGS /5%/job.sh : srun cubreak on-node rank /5%
        srun --job-name=cubreak ARGS cubreak on-node rank /5% :
        sbatch --parsable --wait --no-requeue --job-name=cubreak --output=/5%%/log ARGS /5%/job.sh : mpirun cubreak on-node rank /5%
        qsub -I -V -N cubreak ARGS -- cubreak on-node rank /5% :
        qsub -W block=true -V -r n -N cubreak -j oe -o /dev/null ARGS /5%/job.sh : mpirun cubreak on-node rank /5%
        ");
    }
}
