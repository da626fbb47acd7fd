//! The report of `debug --vscode`.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use super::{Report, human};
use crate::{
    base::{paths, text},
    build::Prepared,
    editor::Setup,
    rules::Judgement,
};

#[derive(Serialize)]
pub struct Configured<'a> {
    program: &'a Path,
    configuration: &'a Value,
    task: &'a Value,
    script: &'a str,
    /// The editor's files that hold the two. Empty if they were left alone.
    files: Vec<PathBuf>,
    /// In a dry run: the commands that would build the copy.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    commands: &'a [String],
    #[serde(flatten)]
    judgement: &'a Judgement,
    #[serde(skip)]
    summary: String,
}

impl<'a> Configured<'a> {
    /// The editor's own task has brought the copy up to date.
    pub fn refreshed(prepared: &'a Prepared, setup: &'a Setup) -> Self {
        Self {
            program: &prepared.build.program,
            configuration: &setup.configuration,
            task: &setup.task,
            script: &setup.script,
            files: Vec::new(),
            commands: &[],
            judgement: &prepared.judgement,
            summary: format!("\"{}\" is ready to start.\n", setup.name),
        }
    }

    pub fn written(prepared: &'a Prepared, setup: &'a Setup) -> Self {
        let [launch, tasks] = setup.files().map(|file| paths::shown(&file));
        let summary = format!(
            "\"{}\" is in {launch}, and its rebuild in {tasks}.\n\
             Start it from VS Code's Run and Debug view. It needs {}.\n",
            setup.name, setup.extension
        );
        Self { files: setup.files().into(), summary, ..Self::refreshed(prepared, setup) }
    }

    pub fn dry_run(prepared: &'a Prepared, setup: &'a Setup) -> Self {
        let [launch, tasks] = setup.files().map(|file| paths::shown(&file));
        let mut summary: String = prepared.build.commands.iter().map(|command| format!("{command}\n")).collect();
        summary += &format!("\n# For {launch}\n{:#}\n\n# For {tasks}\n{:#}\n", setup.configuration, setup.task);
        summary += &format!("\n# The gdb script\n{}", setup.script);
        Self { commands: &prepared.build.commands, summary, ..Self::refreshed(prepared, setup) }
    }
}

impl Report for Configured<'_> {
    fn human(&self) -> String {
        text::printable(&self.summary) + &human::judgement(self.judgement)
    }

    fn judgement(&self) -> &Judgement {
        self.judgement
    }
}
