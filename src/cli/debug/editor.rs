//! `cubreak debug --vscode`.

use std::env;

use anyhow::Result;

use super::{Context, Status};
use crate::{
    build::Prepared,
    editor::Setup,
    launch::Session,
    report::{self, editor::Configured},
};

#[derive(clap::Args)]
#[group(id = "editor", multiple = false, conflicts_with_all = ["site", "batch", "attach", "core", "sanitize", "dump"])]
pub struct EditorOptions {
    /// Add the session to VS Code's launch.json, with its rebuild as a task, and launch nothing
    #[arg(long)]
    vscode: bool,
    /// What that task runs: rebuild, and leave the editor's files alone
    #[arg(long, hide = true)]
    vscode_task: bool,
}

impl EditorOptions {
    pub fn is_asked(&self) -> bool {
        self.vscode || self.vscode_task
    }

    /// `command` is the program and its arguments, as they were typed.
    pub fn configure(
        &self,
        prepared: &Prepared,
        session: &Session,
        command: &[String],
        dry_run: bool,
        context: &Context,
    ) -> Result<Status> {
        let setup = Setup::of(session, &task_arguments(command))?;
        let report = if dry_run {
            Configured::rehearsed(prepared, &setup)
        } else if self.vscode_task {
            setup.write_script()?;
            Configured::refreshed(prepared, &setup)
        } else {
            setup.write_script()?;
            setup.write_settings()?;
            Configured::written(prepared, &setup)
        };
        report::print(&report, context.format)?;
        Ok(Status::Fine)
    }
}

/// The arguments that cubreak was given, but for the program's own and those that are about this one run.
fn task_arguments(command: &[String]) -> Vec<String> {
    let mut words: Vec<_> = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    words.truncate(words.len().saturating_sub(command.len().saturating_sub(1)));
    let (mut kept, mut words) = (Vec::new(), words.into_iter());
    while let Some(word) = words.next() {
        match word.as_str() {
            "--vscode" => kept.push("--vscode-task".into()),
            "--format" => drop(words.next()),
            _ if word == "--dry-run" || word.starts_with("--format=") => {}
            _ => kept.push(word),
        }
    }
    kept
}
