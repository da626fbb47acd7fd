//! The one cause of a source lacking `-G`.
//!
//! Causes are tried from the most certain to the least: a fault in the flags themselves, a setting
//! that would cure it, a `-G` that went astray, and at last a `-G` that is merely written somewhere.

mod flags;
mod remedy;
mod settings;
mod trail;
mod written;

use std::{cell::OnceCell, path::Path};

pub use self::{flags::fault_in_command, written::Clues};
use super::{CmakeProject, compile::Compile, language::files::Origin, model::Route, prediction::Alternative};
use crate::{
    base::place::Place,
    facts::unit::{Cause, CauseKind},
    nvcc::Dialect,
    project::conflicts::Conflicts,
};

/// A compile that falls short, with one command that it turns out to be.
struct Diagnoser<'a> {
    project: &'a CmakeProject,
    compile: &'a Compile,
    alternative: &'a Alternative,
    conflicts: OnceCell<Conflicts>,
}

/// A cause whose remedy has yet to be completed.
struct Diagnosis {
    cause: Cause,
    remedy: Remedy,
}

impl Diagnosis {
    fn named(mut self, name: impl Into<String>) -> Self {
        self.cause.name = Some(name.into());
        self
    }
}

#[derive(Default)]
struct Remedy {
    text: Option<String>,
    /// Whether it names the flags that must go with `-G`.
    adds_flags: bool,
    /// Whether it helps only a Debug build.
    is_for_debug: bool,
    /// Those of the command that it leads to, if that is not Debug's own.
    conflicts: Option<Conflicts>,
}

impl Remedy {
    fn adding_flags(text: String) -> Self {
        Self { adds_flags: true, is_for_debug: true, ..text.into() }
    }

    fn after(self, start: &str) -> Self {
        Self { text: self.text.as_ref().map(|text| format!("{start}{text}")), ..self }
    }
}

impl From<String> for Remedy {
    fn from(text: String) -> Self {
        Self { text: Some(text), ..Self::default() }
    }
}

impl From<&str> for Remedy {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl CmakeProject {
    pub(super) fn diagnose(&self, compile: &Compile, alternative: &Alternative) -> Cause {
        let diagnoser = Diagnoser::new(self, compile, alternative);
        diagnoser.complete(diagnoser.cause())
    }

    pub(super) fn place(&self, origin: Origin) -> Place {
        self.files.place(origin)
    }

    /// Whether two origins are in one command.
    fn is_same_command(&self, command: Origin, word: Origin) -> bool {
        self.files.get(command).command_at(command).is_some_and(|command| command.contains(word))
    }
}

impl<'a> Diagnoser<'a> {
    fn new(project: &'a CmakeProject, compile: &'a Compile, alternative: &'a Alternative) -> Self {
        Self { project, compile, alternative, conflicts: OnceCell::new() }
    }

    fn cause(&self) -> Diagnosis {
        if self.compile.dialect == Dialect::Gnu {
            return self
                .forced_build_type()
                .or_else(|| self.debug_would_do())
                .unwrap_or_else(|| self.never_requested());
        }
        if matches!(self.compile.route, Route::Custom | Route::Wrapper) {
            let in_settings = || self.debug_would_do().or_else(|| self.behind_switch());
            return self
                .fault_in_flags()
                .or_else(in_settings)
                .or_else(|| self.line_info())
                .unwrap_or_else(|| self.never_requested());
        }
        self.fault_in_flags()
            .or_else(|| self.forced_build_type())
            .or_else(|| self.debug_would_do())
            .or_else(|| self.behind_switch())
            .or_else(|| self.lost_on_the_way())
            .or_else(|| self.cause_in_debug())
            .or_else(|| self.in_other_configuration())
            .or_else(|| self.behind_preset())
            .or_else(|| self.not_reached(true))
            .or_else(|| self.given_elsewhere())
            .or_else(|| self.not_reached(false))
            .or_else(|| self.in_comment())
            .or_else(|| self.blocked())
            .or_else(|| self.line_info())
            .unwrap_or_else(|| self.never_requested())
    }

    fn found(&self, kind: CauseKind, at: Origin, with: Option<Origin>, remedy: Remedy) -> Diagnosis {
        let with = with.map(|origin| self.project.place(origin));
        Diagnosis { cause: Cause { kind, at: Some(self.project.place(at)), with, ..Cause::default() }, remedy }
    }

    /// Whether a file is one of those in the source's own folder or a folder above it.
    fn is_in_reach(&self, file: &Path) -> bool {
        let model = &self.project.model;
        let nearest = (0..model.directories.len()).filter(|&index| file.starts_with(&model.directories[index].source));
        nearest
            .max_by_key(|&index| model.directories[index].source.as_os_str().len())
            .is_none_or(|index| self.descends_from(index))
    }

    fn descends_from(&self, directory: usize) -> bool {
        let own = self.compile.declared.directory;
        own == directory || self.project.model.descent(own).any(|entered| entered.directory == directory)
    }
}
