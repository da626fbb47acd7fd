//! `cubreak doctor`: can this machine debug a kernel?

use anyhow::Result;
use serde::Serialize;

use super::{Context, Status};
use crate::{
    backend::gpu::trial,
    base::{paths, text},
    facts::host::{DriverState, Host, Tool, Trial},
    machine,
    report::{self, CheckResult, Report, State, human},
    rules::Judgement,
    sandbox::Protection,
};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cubreak doctor\n  cubreak doctor --try")]
pub struct Args {
    /// Prove it: compile a tiny kernel, stop in it on the GPU and read a variable
    #[arg(long = "try")]
    tries: bool,
}

#[derive(Serialize)]
struct Examination {
    host: Host,
    sandbox: Protection,
    /// Whether a trial was asked for and could not be made.
    #[serde(skip)]
    is_untried: bool,
    #[serde(flatten)]
    judgement: Judgement,
}

/// `None` if a tool or the GPU is missing, which the other findings say.
fn try_kernel(host: &Host) -> Option<Trial> {
    let usable = |tool: &Option<Tool>| tool.as_ref().filter(|tool| tool.failure.is_none())?.path.clone();
    let (nvcc, debugger) = (usable(&host.nvcc)?, usable(&host.debugger)?);
    host.driver.as_ref().filter(|driver| driver.state == DriverState::Ready)?;
    eprintln!("Compiling a test kernel and running it under cuda-gdb");
    Some(Trial { failure: trial::stop_in_kernel(host, &nvcc, &debugger).err().map(|error| format!("{error:#}")) })
}

pub fn run(args: &Args, context: &Context) -> Result<Status> {
    let mut host = machine::examine();
    host.trial = args.tries.then(|| try_kernel(&host)).flatten();
    let is_untried = args.tries && host.trial.is_none();
    let examination =
        Examination { judgement: context.rules.judge(&host)?, host, sandbox: Protection::here(), is_untried };
    report::print(&examination, context.format)?;
    Ok(examination.status())
}

impl Examination {
    fn status(&self) -> Status {
        match self.judgement.has_errors() {
            true => Status::Faulty,
            false if self.is_untried => Status::Unable,
            false if self.host.unanswered.is_empty() && self.judgement.not_checked.is_empty() => Status::Fine,
            false => Status::Unable,
        }
    }

    fn rows(&self) -> [(&str, Option<String>); 7] {
        let Host { nvcc, debugger, driver, back_end, temporary, .. } = &self.host;
        let or_none = |text: Option<String>| text.unwrap_or("none".into());
        let tool = |tool: &Tool| {
            let release = tool.release.as_ref().map(|release| format!("{}, ", release.name)).unwrap_or_default();
            or_none(tool.path.as_ref().map(|path| release + &paths::shown(path)))
        };
        let version = driver.as_ref().map(|driver| {
            let release = driver.release.as_ref().map(|release| format!(", for CUDA {}", release.name));
            or_none(driver.version.clone().map(|version| version + &release.unwrap_or_default()))
        });
        let gpus = driver.as_ref().map(|driver| {
            let named = driver.gpus.iter().map(|gpu| format!("{} (sm_{})", gpu.name, gpu.capability));
            or_none(named.reduce(|earlier, next| format!("{earlier}, {next}")))
        });
        [
            ("nvcc", nvcc.as_ref().map(tool)),
            ("cuda-gdb", debugger.as_ref().map(tool)),
            ("driver", version),
            ("GPU", gpus),
            ("back end", back_end.as_ref().map(|library| or_none(library.path.as_deref().map(paths::shown)))),
            ("TMPDIR", temporary.as_ref().map(|temporary| temporary.folder.display().to_string())),
            ("sandbox", Some(self.sandbox.to_string())),
        ]
    }
}

impl Report for Examination {
    fn human(&self) -> String {
        let row =
            |(name, value): (&str, Option<String>)| format!("{name:9} {}\n", value.as_deref().unwrap_or("no answer"));
        let table: String = self.rows().into_iter().map(row).collect();
        let conclusion = match (self.status(), &self.host.trial) {
            (Status::Faulty, _) => "This machine cannot debug a kernel.",
            (Status::Unable, _) if self.is_untried => "The test kernel could not be tried.",
            (Status::Unable, _) => "Not everything could be checked.",
            (Status::Fine, Some(trial)) if trial.failure.is_none() => {
                "cuda-gdb stopped in a test kernel and read its variable."
            }
            (Status::Fine, _) => "No probe found an obstacle. `cubreak doctor --try` proves it on the GPU.",
        };
        format!("{}{}\n{conclusion}\n", text::printable(&table), human::judgement(&self.judgement))
    }

    fn judgement(&self) -> &Judgement {
        &self.judgement
    }

    fn outcomes(&self) -> Vec<CheckResult> {
        let is_unable = self.status() == Status::Unable;
        Vec::from_iter(is_unable.then(|| CheckResult::new(State::NotChecked, "not everything could be checked")))
    }
}
