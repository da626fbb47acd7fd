//! What the text of the build files suggests: where `-G` is written, and which switches stand near it.

use super::{Diagnoser, Diagnosis};
use crate::{
    facts::unit::CauseKind,
    project::cmake::{
        Change, CmakeProject,
        eval::is_false_constant,
        language::{files::Origin, syntax::Command},
        model::debug_flags,
        presets::Preset,
        setup::BUILD_TYPE,
    },
};

/// How many other ways to configure a project are tried.
const MAX_CHANGES: usize = 48;

#[derive(Default)]
pub struct Clues {
    /// Each `-G` in a command that could pass it on.
    pub in_code: Vec<Origin>,
    in_comments: Vec<Origin>,
    /// The settings that may bring `-G` in, likeliest first.
    pub(super) changes: Vec<Change>,
    /// The names that the project compares its build type with, or has flags for.
    pub(super) configurations: Vec<String>,
    pub(super) presets: Vec<String>,
}

/// The words in some text that could be names.
fn names_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|name| !name.is_empty())
}

impl CmakeProject {
    pub(super) fn clues(&self) -> &Clues {
        self.clues.get_or_init(|| {
            let (in_code, in_comments) = self.mentions(|text| debug_flags(text).collect());
            let mut configurations = Vec::new();
            for command in in_code.iter().flat_map(|&flag| self.commands_around(flag)) {
                for (at, argument) in command.arguments.iter().enumerate() {
                    let compared = command.arguments.get(at + 2).filter(|_| argument.raw.contains(BUILD_TYPE));
                    let named = ["CONFIG:", "_CUDA_FLAGS_", "_NVCC_FLAGS_"]
                        .iter()
                        .find_map(|before| argument.raw.split_once(before));
                    let name = compared.map(|name| name.raw.as_str()).or(named.map(|(_, name)| name));
                    configurations.extend(name.and_then(|name| names_in(name).next()).map(String::from));
                }
            }
            configurations.sort();
            configurations.dedup();
            let changes = self.changes_near(&in_code, &["DEBUG", "DBG", "GDB"]);
            Clues {
                in_code,
                in_comments,
                changes,
                configurations,
                presets: Preset::names(&self.setup.source).unwrap_or_default(),
            }
        })
    }

    pub(super) fn has_flag_anywhere(&self) -> bool {
        !self.model.moves.is_empty() || !self.clues().in_code.is_empty()
    }

    /// Where the files that ran hold what `find` finds: in commands that do more than talk, and in comments.
    pub(in crate::project::cmake) fn mentions(&self, find: impl Fn(&str) -> Vec<usize>) -> (Vec<Origin>, Vec<Origin>) {
        let (mut in_code, mut in_comments, mut seen) = (Vec::new(), Vec::new(), std::collections::HashSet::new());
        for file in self.model.scripts.iter().filter(|&&start| seen.insert(start)).map(|&start| self.files.get(start)) {
            for origin in find(&file.text).into_iter().map(|offset| file.start.plus(offset)) {
                let talks = |command: &Command| {
                    let is_help = command
                        .arguments
                        .iter()
                        .take_while(|argument| argument.start.offset <= origin.offset)
                        .any(|argument| argument.raw == "CACHE");
                    is_help
                        || ["message", "option", "execute_process", "externalproject_add", "add_test"]
                            .contains(&command.name.as_str())
                };
                if file.syntax.comments.iter().any(|comment| comment.contains(&origin.offset)) {
                    in_comments.push(origin);
                } else if file.command_at(origin).is_some_and(|command| !talks(command)) {
                    in_code.push(origin);
                }
            }
        }
        (in_code, in_comments)
    }

    /// The `if` and `elseif` commands that decide whether a spot runs, outermost first.
    pub(in crate::project::cmake) fn conditions_around(&self, origin: Origin) -> Vec<Command> {
        let file = self.files.get(origin);
        let heads = file
            .syntax
            .around(origin.offset)
            .into_iter()
            .flat_map(|(statement, _)| &statement.clauses)
            .map(|clause| &clause.head);
        heads.filter(|head| head.name.ends_with("if") && head.start.offset <= origin.offset).cloned().collect()
    }

    fn commands_around(&self, origin: Origin) -> Vec<Command> {
        let mut commands = self.conditions_around(origin);
        commands.extend(self.files.get(origin).command_at(origin).cloned());
        commands
    }

    /// The changes that may make these spots take effect: of the switches around them, then of those with
    /// one of `hints` in their name, then of every other option.
    pub(in crate::project::cmake) fn changes_near(&self, spots: &[Origin], hints: &[&str]) -> Vec<Change> {
        let (mut near, mut together) = (Vec::new(), Vec::new());
        for &spot in spots {
            let settings: Vec<_> =
                self.commands_around(spot).iter().flat_map(|command| self.settings_in(command)).collect();
            near.extend(settings.iter().rev().cloned());
            let entries = settings
                .into_iter()
                .filter_map(|change| if let Change::Define(entries) = change { Some(entries) } else { None });
            let entries: Vec<_> = entries.flatten().collect();
            together.extend(
                (0..entries.len())
                    .flat_map(|a| (0..a).map(move |b| (a, b)))
                    .map(|(a, b)| Change::Define(vec![entries[a].clone(), entries[b].clone()])),
            );
            together.extend((entries.len() > 2).then_some(Change::Define(entries)));
            if near.len() + together.len() > MAX_CHANGES * MAX_CHANGES {
                break;
            }
        }
        let is_hinted = |name: &str| hints.iter().any(|hint| name.to_uppercase().contains(hint));
        let hinted = self.model.switches.keys().filter(|name| is_hinted(name));
        let others =
            self.model.switches.iter().filter(|(_, switch)| switch.declared && !spots.is_empty()).map(|(name, _)| name);
        let flip = |name: &String| self.flipped(name);
        let mut changes = Vec::new();
        for change in near.into_iter().chain(hinted.filter_map(flip)).chain(together).chain(others.filter_map(flip)) {
            if changes.len() < MAX_CHANGES && !changes.contains(&change) {
                changes.push(change);
            }
        }
        changes
    }

    /// Whether `-D` is a way to set this name. CMake's own variables and those that describe the machine are not.
    pub(in crate::project::cmake) fn is_switch(&self, name: &str) -> bool {
        const OF_MACHINE: [&str; 9] = ["WIN32", "WIN64", "MSVC", "APPLE", "MINGW", "CYGWIN", "ANDROID", "IOS", "XCODE"];
        let is_declared = self.model.switches.get(name).map(|switch| switch.declared);
        let is_reserved = name.starts_with("CMAKE_")
            || name.ends_with("_FOUND")
            || OF_MACHINE.iter().any(|start| name.starts_with(start));
        is_declared.is_some_and(|is_declared| is_declared || !is_reserved) && name != BUILD_TYPE
    }

    /// The change that turns a switch which is on or off the other way.
    fn flipped(&self, name: &str) -> Option<Change> {
        let value = self.model.cache.get(name).map_or("", |entry| entry.value.text());
        let is_on = ["ON", "TRUE", "YES", "1"].contains(&value.to_uppercase().as_str());
        let flipped = if is_on { "OFF" } else { Some("ON").filter(|_| is_false_constant(value))? };
        self.is_switch(name).then(|| Change::Define(vec![(name.into(), flipped.into())]))
    }

    /// The settings that a condition or a generator expression may be waiting for.
    fn settings_in(&self, command: &Command) -> Vec<Change> {
        let mut changes = Vec::new();
        for (at, argument) in command.arguments.iter().enumerate() {
            let compared = command
                .arguments
                .get(at + 1)
                .filter(|operator| operator.raw.ends_with("EQUAL") || operator.raw == "MATCHES");
            let wanted = compared.and(command.arguments.get(at + 2)).and_then(|wanted| names_in(&wanted.raw).next());
            for name in names_in(&argument.raw) {
                let is_declared = |name: &str| self.model.switches.get(name).is_some_and(|switch| switch.declared);
                let is_open = argument.raw.contains(&format!("BOOL:${{{name}}}")) && !is_declared(name);
                changes.extend(match wanted {
                    _ if argument.raw.contains(&format!("ENV{{{name}}}")) => {
                        Some(Change::Export(name.into(), wanted.unwrap_or("1").into()))
                    }
                    Some(value)
                        if self.is_switch(name) || argument.raw.contains('$') && !name.starts_with("CMAKE_") =>
                    {
                        Some(Change::Define(vec![(name.into(), value.into())]))
                    }
                    _ if is_open => Some(Change::Define(vec![(name.into(), "ON".into())])),
                    // A name in an inner condition was never tested, since that condition did not run.
                    None if command.name.ends_with("if") && self.could_be_switch(name) => {
                        Some(Change::Define(vec![(name.into(), "ON".into())]))
                    }
                    _ => self.flipped(name),
                });
            }
        }
        changes
    }

    fn could_be_switch(&self, name: &str) -> bool {
        let is_known = self.model.switches.contains_key(name) || self.model.directories[0].variables.contains_key(name);
        !is_known
            && name.contains('_')
            && !["CMAKE_", "VERSION_", "IN_", "IS_"].iter().any(|start| name.starts_with(start))
            && !name.ends_with("_FOUND")
    }
}

impl Diagnoser<'_> {
    /// A `-G` that did not take effect. With `own`, only one in a command that names the source's target counts.
    pub(super) fn not_reached(&self, own: bool) -> Option<Diagnosis> {
        let project = self.project;
        let applies = |&flag: &Origin| {
            let file = project.files.get(flag);
            let first = file.command_at(flag).and_then(|command| command.arguments.first());
            let names_target = first.is_some_and(|first| {
                Some(&first.raw) == self.compile.target.as_ref()
                    && !file.text[first.start.offset..flag.offset].contains("INTERFACE")
            });
            let was_moved = |holds: fn(&_) -> bool| {
                project.model.moves.iter().any(|moved| moved.word == Some(flag) && holds(&moved.holder))
            };
            let is_dead = !was_moved(|_| true) || !own;
            self.is_in_reach(&file.path)
                && if own { names_target && (is_dead || file.text[..flag.offset].ends_with(':')) } else { is_dead }
        };
        let flag = project.clues().in_code.iter().copied().find(applies)?;
        let reason = project.conditions_around(flag).pop().map(|condition| condition.start);
        Some(self.found(CauseKind::NotReached, flag, reason, self.add_to_folder()))
    }

    pub(super) fn in_comment(&self) -> Option<Diagnosis> {
        let files = &self.project.files;
        let line_before =
            |flag: Origin| files.get(flag).text[..flag.offset].rsplit('\n').next().unwrap_or_default().to_owned();
        let mut flags: Vec<_> = self
            .project
            .clues()
            .in_comments
            .iter()
            .copied()
            .filter(|&flag| self.is_in_reach(&files.get(flag).path))
            .collect();
        // Prose that speaks of -G is no flag that was commented out.
        flags.retain(|&flag| {
            line_before(flag).contains(['(', '"'])
                || line_before(flag)
                    .trim_matches(['#', ' ', '\t'])
                    .split(' ')
                    .all(|word| word.is_empty() || word.starts_with(['-', '$']))
        });
        flags.sort_by_key(|&flag| line_before(flag).split_once('#').is_none_or(|(code, _)| code.trim().is_empty()));
        Some(self.found(CauseKind::OnlyInComment, *flags.first()?, flags.get(1).copied(), self.add_to_folder()))
    }
}
