//! Causes that show in the source's own flags.

use super::{Diagnoser, Diagnosis, Remedy};
use crate::{
    facts::unit::{Cause, CauseKind},
    nvcc::{CompilerCommand, Dialect, Obstacle, ObstacleKind},
    project::cmake::{
        language::value::shown,
        model::{Route, debug_flags},
        prediction::Malformed,
    },
    project::conflicts::Conflicts,
};

/// An obstacle's kind of cause and its flag as written.
fn described(command: &CompilerCommand, obstacle: &Obstacle) -> (CauseKind, String) {
    let argument = command.arguments.iter().find(|argument| argument.index == obstacle.index);
    let flag = shown(&argument.map(|argument| argument.words.join(" ")).unwrap_or_default());
    (if obstacle.kind.is_fatal() { CauseKind::Refused } else { CauseKind::Undone }, flag)
}

/// The cause that a command shows by itself, with no place.
pub fn fault_in_command(command: &CompilerCommand) -> Cause {
    let effect = command.effect();
    let (kind, name, first) = match (effect.asks_full.and(effect.obstacles.first()), effect.asks_lines) {
        (Some(obstacle), _) => {
            let (kind, flag) = described(command, obstacle);
            (kind, Some(flag), None)
        }
        (None, Some(_)) => (CauseKind::LineinfoOnly, None, Some("use -G in place of -lineinfo in Debug builds")),
        (None, None) => (CauseKind::NeverRequested, None, Some("add -G to its CUDA flags in Debug builds")),
    };
    let remedy = Conflicts::in_flags(command).advice(first.map(String::from), "");
    Cause { kind, name, remedy: Some(remedy).filter(|text| !text.is_empty()), ..Cause::default() }
}

impl Diagnoser<'_> {
    pub(super) fn fault_in_flags(&self) -> Option<Diagnosis> {
        let (declared, mut with) = (self.compile.declared.at, None);
        let (kind, name, at, remedy) = match &self.alternative.malformed {
            Some(Malformed::List(name, after)) => {
                let remedy = match name.starts_with("CMAKE_") {
                    true => format!("write one string, as in `string(APPEND {name} \" -g -G\")`"),
                    false => "write the flags as one string with spaces in it".into(),
                };
                // The words may be written far from the command that puts them in the variable.
                let mut writes = self.project.model.writes.iter().rev().filter(|(written, _)| written == name);
                let is_own = |word| writes.clone().any(|(_, event)| self.project.is_same_command(event.at, word));
                let own = after.origin().filter(|&word| is_own(word));
                let at = own.or_else(|| {
                    writes.find(|(_, event)| self.descends_from(event.directory)).map(|(_, event)| event.at)
                });
                with = after.origin().filter(|_| own.is_none());
                (CauseKind::ListInString, name.clone(), at.or(after.origin()), remedy)
            }
            Some(Malformed::Joined(word)) => {
                let remedy = format!("make each flag an item of its own: `{}`", shown(&word.text().replace(' ', ";")));
                (CauseKind::JoinedFlags, shown(word.text()), word.origin(), remedy)
            }
            None => return self.alternative.effect.asks_full.and_then(|_| self.blocked()),
        };
        Some(self.found(kind, at.unwrap_or(declared), with, remedy.into()).named(name))
    }

    /// A flag that defeats `-G`, or one that would make the compile fail if `-G` were added.
    pub(super) fn blocked(&self) -> Option<Diagnosis> {
        let effect = &self.alternative.effect;
        let counts = |obstacle: &&Obstacle| {
            effect.asks_full.is_some() || obstacle.kind.is_fatal() && obstacle.kind != ObstacleKind::LineinfoAsError
        };
        let obstacle = effect.obstacles.iter().find(counts)?;
        let (kind, flag) = described(&self.alternative.command, obstacle);
        let remedy = match effect.asks_full {
            // The flag is among the conflicts, which complete every remedy.
            Some(_) => Remedy { conflicts: Some(self.conflicts_in(self.compile)), ..Remedy::default() },
            None => self.add_to_folder(),
        };
        let at = self.alternative.origin(obstacle.index).unwrap_or(self.compile.declared.at);
        Some(self.found(kind, at, self.alternative.request(), remedy).named(flag))
    }

    /// A `-G` that is in the command, but as the value of an option for the host compiler.
    pub(super) fn handed_to_host(&self) -> Option<Diagnosis> {
        let lists = self.alternative.command.arguments.iter().filter(|argument| argument.name.starts_with("-X"));
        let words = lists.flat_map(|list| &self.alternative.words[list.index..list.index + list.words.len()]);
        let at =
            words.filter_map(|word| word.slice(debug_flags(word.text()).next()?..word.text().len()).origin()).next()?;
        Some(self.found(CauseKind::WrongLanguage, at, None, self.add_to_folder().after("take -G out of here, and ")))
    }

    pub(super) fn line_info(&self) -> Option<Diagnosis> {
        let at = self.alternative.origin(self.alternative.effect.asks_lines?).unwrap_or(self.compile.declared.at);
        Some(self.found(CauseKind::LineinfoOnly, at, None, self.add_to_folder()))
    }

    pub(super) fn never_requested(&self) -> Diagnosis {
        let is_debug_flag = |text: &str| ["-g", "--debug", "-O0"].iter().any(|flag| text.ends_with(flag));
        let variable = if self.compile.route == Route::Findcuda { "CUDA_NVCC_FLAGS" } else { "CMAKE_CUDA_FLAGS" };
        let mut written =
            self.alternative.words.iter().filter(|word| is_debug_flag(word.text())).filter_map(|word| word.origin());
        let in_script = |origin: &_| self.project.files.get(*origin).command_at(*origin).is_some();
        let writes = self.project.model.writes.iter().rev();
        let mut writes =
            writes.filter(|(name, event)| name.starts_with(variable) && self.descends_from(event.directory));
        let last_write = writes.next().filter(|_| self.compile.route != Route::Custom).map(|(_, event)| event.at);
        let with = written.rfind(in_script).or(last_write);
        let remedy = match self.compile.dialect {
            Dialect::Nvcc => self.add_to_folder(),
            Dialect::Gnu => "clang has no -G: give it -g with -O0, or with --cuda-noopt-device-debug".into(),
        };
        self.found(CauseKind::NeverRequested, self.compile.declared.at, with, remedy)
    }
}
