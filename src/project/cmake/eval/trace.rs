//! Builds the model from CMake's own trace of a run, in which every condition and variable is settled.

use std::{
    collections::HashSet,
    iter::Peekable,
    path::{Path, PathBuf},
};

use anyhow::Result;
use serde::Deserialize;

use super::{Arguments, Evaluator, FILE, scope::Scope};
use crate::project::cmake::{
    language::{
        files::{Files, Origin},
        syntax::{Argument, Quoting},
        value::Value,
    },
    model::{Model, debug_flags},
    setup::Setup,
};

/// One command that ran, as `--trace-expand --trace-format=json-v1` gives it.
#[derive(Debug, Deserialize)]
pub struct Traced {
    pub file: PathBuf,
    pub line: u32,
    pub cmd: String,
    /// Expanded, but not yet split into lists.
    pub args: Vec<String>,
    /// How many calls deep it ran.
    pub global_frame: usize,
}

struct Replay<'a, I: Iterator<Item = Traced>> {
    evaluator: Evaluator<'a>,
    commands: Peekable<I>,
    functions: HashSet<String>,
    /// The folder of CMake's own modules.
    modules: &'a Path,
}

pub fn replay(setup: &Setup, files: &Files, trace: Vec<Traced>, modules: &Path) -> Result<Model> {
    let top = files.script(&setup.source.join(FILE))?;
    let mut evaluator = Evaluator::new(setup, files, top.start);
    evaluator.is_replaying = true;
    let mut replay = Replay { evaluator, commands: trace.into_iter().peekable(), functions: HashSet::new(), modules };
    let entered = replay.evaluator.enter_directory(&setup.source, &setup.binary);
    replay.evaluator.describe_platform();
    replay.run_deeper_than(0)?;
    replay.evaluator.leave_directory(entered);
    Ok(replay.evaluator.model)
}

impl<I: Iterator<Item = Traced>> Replay<'_, I> {
    fn run_deeper_than(&mut self, depth: usize) -> Result<()> {
        let mut blocks = Vec::new();
        while let Some(traced) = self.commands.next_if(|traced| traced.global_frame > depth) {
            let (name, depth) = (traced.cmd.to_ascii_lowercase(), traced.global_frame);
            // What CMake's modules do to flags is modelled already. They matter here for the folders that they add.
            if traced.file.starts_with(self.modules) && name != "add_subdirectory" {
                continue;
            }
            let arguments = self.arguments(&traced)?;
            let (evaluator, arguments) = (&mut self.evaluator, Arguments(&arguments));
            let (event, scopes) = (evaluator.event, evaluator.scopes.len());
            match name.as_str() {
                "add_subdirectory" => {
                    let binary = evaluator.binary_folder_for(arguments);
                    let source = evaluator.path(&arguments.value(0)).unwrap_or_default();
                    let entered = evaluator.enter_directory(&source, &binary);
                    self.run_deeper_than(depth)?;
                    self.evaluator.leave_directory(entered);
                }
                "function" => drop(self.functions.insert(arguments.word(0).to_ascii_lowercase())),
                "block" => {
                    evaluator.scopes.push(Scope::local(evaluator.guard));
                    blocks.push(arguments.0.to_vec());
                }
                "endblock" => blocks.pop().into_iter().for_each(|opening| evaluator.close_block(Arguments(&opening))),
                "return" => evaluator.propagate(arguments),
                "if" | "elseif" | "else" | "foreach" | "while" | "macro" | "break" | "continue" | "include_guard" => {}
                "cmake_language" | "fetchcontent_makeavailable" => self.run_deeper_than(depth)?,
                "include" | "find_package" | "project" | "enable_language" => {
                    self.run_deeper_than(depth)?;
                    self.evaluator.event = event;
                    self.evaluator.call_built_in(&name, arguments.0)?;
                }
                _ if evaluator.findcuda_command(&name, arguments) => {
                    while self.commands.next_if(|inner| inner.global_frame > depth).is_some() {}
                }
                _ if self.commands.peek().is_some_and(|next| next.global_frame > depth) => {
                    evaluator.scopes.extend(self.functions.contains(&name).then(|| Scope::local(evaluator.guard)));
                    self.run_deeper_than(depth)?;
                    self.evaluator.scopes.truncate(scopes);
                }
                _ => evaluator.call_built_in(&name, arguments.0)?,
            }
        }
        blocks.iter().for_each(|opening| self.evaluator.close_block(Arguments(opening)));
        Ok(())
    }

    /// The arguments of a command, with their origins and quoting taken from its file.
    fn arguments(&mut self, traced: &Traced) -> Result<Vec<Value>> {
        let evaluator = &mut self.evaluator;
        let file = Some(&traced.file)
            .filter(|file| !file.starts_with(self.modules))
            .and_then(|file| evaluator.files.script(file).ok());
        let command = file.as_ref().and_then(|file| {
            let line = file.line(traced.line);
            file.command_at(line.plus(file.text[line.offset..].find('(')?))
        });
        if let Some(file) = file.as_ref().filter(|file| !evaluator.model.scripts.contains(&file.start)) {
            evaluator.model.scripts.push(file.start);
        }
        evaluator.model.steps += 1;
        evaluator.event.order = evaluator.model.steps;
        evaluator.event.at = command.map_or(evaluator.event.at, |command| command.start);
        let written = command.map(|command| &command.arguments).filter(|written| written.len() == traced.args.len());
        let mut values = Vec::new();
        for (at, text) in traced.args.iter().enumerate() {
            let written = written.map(|written| &written[at]);
            let value = match written.and_then(|written| evaluator.expand(written).ok()) {
                Some(ours) if ours.known() == Some(text) => ours,
                ours => located(text, written, ours, evaluator.event.at),
            };
            match written.map(|written| written.quoting) {
                Some(Quoting::Quoted | Quoting::Bracket) => values.push(value),
                _ => values.extend(value.items()),
            }
        }
        Ok(values)
    }
}

/// Text that could not be worked out from the files. It counts as written at its argument, but for a `-G` that can be found.
fn located(text: &str, written: Option<&Argument>, ours: Option<Value>, command: Origin) -> Value {
    let whole = Value::derived(text, Some(written.map_or(command, |written| written.start)));
    let origin = ours.and_then(|ours| ours.slice(debug_flags(ours.text()).next()?..ours.text().len()).origin());
    match debug_flags(text).next().zip(origin) {
        Some((at, origin)) => Value::join([&whole.slice(0..at), &Value::derived(&text[at..], Some(origin))], ""),
        None => whole,
    }
}
