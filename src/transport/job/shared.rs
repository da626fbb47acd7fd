//! The folder that a job shares with the machine that started it, and what is said through it.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::stream::{Link, Message, Stream};
use crate::{
    base::arch::Arch,
    debugger::{LaunchSpec, Observed},
};

/// The hidden subcommand that starts cubreak's part on a node.
pub const SUBCOMMAND: &str = "on-node";
/// How long the other ranks get to finish after the debugger has. They may be waiting for its rank.
pub(super) const LINGER: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Role {
    /// The first process of a submitted job, which starts the ranks.
    Head,
    /// Any rank. All but the chosen one become the program.
    Rank,
    /// The chosen rank, on the terminal that was relayed to it.
    Debugger,
}

/// Both ends are one program, unless it was upgraded while the job waited.
pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What the ranks are to do. Users' text travels here, and so through no shell.
#[derive(Serialize, Deserialize)]
pub(super) struct Task {
    pub version: String,
    pub spec: LaunchSpec,
    /// The rank that runs under the debugger.
    pub rank: u32,
    /// Whether its terminal comes through [`Shared::debugger`].
    pub is_relayed: bool,
    /// The folder that cubreak was started in.
    pub folder: PathBuf,
    /// What a submitted job runs.
    pub in_job: Vec<String>,
}

/// How it went.
#[derive(Serialize, Deserialize)]
pub(super) struct Report {
    pub host: String,
    /// The name and architecture of the rank's GPU.
    pub gpu: Option<(String, Arch)>,
    pub observed: Result<Observed, String>,
}

impl Report {
    /// Whether the rank's program came to a good end, so that the other ranks can too.
    pub fn is_finished(&self) -> bool {
        self.observed.as_ref().is_ok_and(|observed| observed.exit_code == Some(0))
    }
}

pub(super) struct Shared {
    pub folder: PathBuf,
}

impl Shared {
    const STREAMS: [&str; 5] = ["report", "to-debugger", "from-debugger", "to-job", "from-job"];

    pub fn at(folder: &Path) -> Self {
        Self { folder: folder.into() }
    }

    /// The words that start cubreak in a role, for this folder.
    pub fn command(&self, cubreak: &Path, role: Role) -> Vec<String> {
        let role = role.to_possible_value().map(|role| role.get_name().to_owned()).unwrap_or_default();
        vec![cubreak.to_string_lossy().into(), SUBCOMMAND.into(), role, self.folder.to_string_lossy().into()]
    }

    pub fn script(&self) -> PathBuf {
        self.folder.join("job.sh")
    }

    /// What the scheduler and the job script printed.
    pub fn log(&self) -> PathBuf {
        self.folder.join("log")
    }

    /// What the submitting command printed: the job's id.
    pub fn receipt(&self) -> PathBuf {
        self.folder.join("receipt")
    }

    /// Every file is made beforehand, because NFS remembers for a while that one was missing.
    pub fn fill(&self, task: &Task, script: Option<&str>) -> Result<()> {
        let fill = || -> Result<()> {
            fs::write(self.folder.join("task.json"), serde_json::to_vec(task)?)?;
            if let Some(script) = script {
                fs::write(self.script(), script)?;
            }
            for file in Self::STREAMS.map(|name| self.folder.join(name)).into_iter().chain([self.log()]) {
                File::create(file)?;
            }
            Ok(())
        };
        fill().with_context(|| format!("cannot write to {}", self.folder.display()))
    }

    pub fn task(&self) -> Result<Task> {
        let stored = fs::read(self.folder.join("task.json")).with_context(|| {
            format!("cannot read {}: set CUBREAK_DIR to a folder that every node sees", self.folder.display())
        })?;
        let task: Task = serde_json::from_slice(&stored).context("another version of cubreak started this job")?;
        ensure!(task.version == VERSION, "cubreak {} started this job, and this is {VERSION}", task.version);
        Ok(task)
    }

    /// Whether this process is the first to take the debugger's part.
    pub fn claim(&self) -> bool {
        File::create_new(self.folder.join("claim")).is_ok()
    }

    pub fn send_report(&self, report: &Report) -> Result<()> {
        self.stream("report").send(&Message::Data(serde_json::to_vec(report)?))
    }

    /// The first report, once there is one.
    pub fn report(&self) -> Result<Option<Report>> {
        match self.stream("report").receive()?.first() {
            Some(Message::Data(report)) => Ok(serde_json::from_slice(report).context("the job's report is damaged")?),
            _ => Ok(None),
        }
    }

    /// The terminal of the debugger.
    pub fn debugger(&self) -> Link {
        Link { outward: self.stream("to-debugger"), homeward: self.stream("from-debugger") }
    }

    /// The input and output of a submitted job.
    pub fn job(&self) -> Link {
        Link { outward: self.stream("to-job"), homeward: self.stream("from-job") }
    }

    fn stream(&self, name: &str) -> Stream {
        Stream::new(self.folder.join(name))
    }
}
