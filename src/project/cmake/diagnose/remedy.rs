//! Advice that several causes share, and what must go with any advice for the Debug build to compile.

use super::{Diagnoser, Diagnosis, Remedy};
use crate::{
    facts::unit::Cause,
    project::{
        cmake::{Change, compile::Compile, debug_lines, model::Route, prediction::Prediction},
        conflicts::Conflicts,
    },
};

impl Diagnoser<'_> {
    pub(super) fn build_debug(&self) -> &'static str {
        match self.project.setup.is_multi_config() {
            true => "build with --config Debug",
            false => "configure with -DCMAKE_BUILD_TYPE=Debug",
        }
    }

    /// What fights `-G` in the source's command after a change.
    pub(super) fn conflicts_after(&self, change: &Change) -> Option<Conflicts> {
        let variant = self.project.variant(change)?;
        Some(self.conflicts_in(variant.counterpart(self.compile)?))
    }

    /// The most that any of a compile's possible commands has.
    pub(super) fn conflicts_in(&self, compile: &Compile) -> Conflicts {
        Prediction::of(compile).with_most_conflicts(compile, self.project.scan()).1
    }

    fn conflicts_in_debug(&self) -> &Conflicts {
        self.conflicts.get_or_init(|| {
            let in_debug = || self.conflicts_after(&Change::configuration("Debug"));
            let other = (!self.project.setup.is_debug()).then(in_debug).flatten();
            other.unwrap_or_else(|| self.conflicts_in(self.compile))
        })
    }

    /// The cause, with its remedy in full.
    pub(super) fn complete(&self, diagnosis: Diagnosis) -> Cause {
        let Diagnosis { cause, remedy } = diagnosis;
        let mut conflicts = remedy.conflicts.unwrap_or_else(|| self.conflicts_in_debug().clone());
        if remedy.adds_flags {
            (conflicts.add, conflicts.add_to_link) = Default::default();
        }
        let rdc = match (self.compile.route, &self.compile.target) {
            (Route::Native, Some(target)) => format!("add `{}`", debug_lines::separable(Route::Native, target)),
            (Route::Findcuda, _) => format!("add `{}` before it", debug_lines::separable(Route::Findcuda, "")),
            _ => "compile and link with -rdc=true".into(),
        };
        let in_debug = (remedy.is_for_debug && !self.project.setup.is_debug()).then(|| self.build_debug().to_owned());
        let first = remedy.text.into_iter().chain(in_debug).reduce(|text, more| format!("{text}, and {more}"));
        Cause { remedy: Some(conflicts.advice(first, &rdc)), ..cause }
    }

    fn flags(&self) -> Vec<String> {
        [&["-G".to_owned()], &self.conflicts_in_debug().add[..]].concat()
    }

    /// How to give `-G` to the source in Debug, by way of its folder.
    pub(super) fn add_to_folder(&self) -> Remedy {
        let (project, declared) = (self.project, self.compile.declared);
        let flags = [self.flags(), Vec::from_iter(self.conflicts_in_debug().add_to_link.clone())].concat();
        let (variable, line) = debug_lines::for_folder(self.compile, &flags);
        Remedy::adding_flags(match self.compile.route {
            Route::Native => {
                let enabled = project.model.language.map(|(event, _)| event);
                match enabled.filter(|event| self.descends_from(event.directory) && event.order < declared.order) {
                    Some(event) => format!("add `{line}` after {}", project.place(event.at)),
                    None => return self.add_to_target(),
                }
            }
            Route::Findcuda => {
                // One line serves all of a project's targets, which then share one finding.
                let has_others = project.model.wrapped.iter().any(|other| other.declared.at != declared.at);
                let first = project.model.findcuda.filter(|found| has_others && self.descends_from(found.directory));
                let mut writes = project.model.writes.iter().filter(|(name, _)| name == variable);
                match first.filter(|found| writes.all(|(_, event)| event.at == found.at)) {
                    Some(found) => format!("add `{line}` after {}", project.place(found.at)),
                    None => format!("add `{line}` before {}", project.place(declared.at)),
                }
            }
            Route::Wrapper => format!("add `{line}` before {}", project.place(declared.at)),
            Route::Custom => {
                format!("add `{}` to the command, with COMMAND_EXPAND_LISTS", debug_lines::each_in_debug(&flags))
            }
        })
    }

    /// How to give `-G` to the source in Debug, whatever the variables hold.
    pub(super) fn add_to_target(&self) -> Remedy {
        match (self.compile.route, &self.compile.target) {
            (Route::Native, Some(target)) => {
                let lines =
                    debug_lines::for_target(target, &self.flags(), self.conflicts_in_debug().add_to_link.as_ref());
                Remedy::adding_flags(format!("add `{}`", lines.join("` and `")))
            }
            (Route::Native, None) => "add -G to the target's CUDA compile options".into(),
            _ => self.add_to_folder(),
        }
    }
}
