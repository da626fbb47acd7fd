//! Causes found by following where each `-G` was put while the project ran.

use super::{Diagnoser, Diagnosis, Remedy};
use crate::{
    facts::unit::CauseKind,
    project::cmake::{
        language::{files::Origin, value::Value},
        model::{Event, Holder, Move, Route, Target},
    },
};

const NATIVE: &str = "CMAKE_CUDA_FLAGS";
const FINDCUDA: &str = "CUDA_NVCC_FLAGS";

fn is_for_compiles(property: &str) -> bool {
    matches!(property, "COMPILE_OPTIONS" | "COMPILE_FLAGS" | "DEFINITIONS")
}

impl Diagnoser<'_> {
    /// A `-G` that was meant for this source and did not arrive. Losses come first, then the latest move.
    pub(super) fn lost_on_the_way(&self) -> Option<Diagnosis> {
        let moves = || self.project.model.moves.iter().rev();
        let additions = || moves().filter(|moved| !moved.dropped);
        let dropped = || moves().filter(|moved| moved.dropped).find_map(|moved| self.overwritten(moved));
        self.handed_to_host()
            .or_else(dropped)
            .or_else(|| additions().find_map(|moved| self.misplaced(moved)))
            .or_else(|| additions().find_map(|moved| self.through_helper(moved)))
    }

    /// A `-G` that went to something else, and may never have been meant for this source.
    pub(super) fn given_elsewhere(&self) -> Option<Diagnosis> {
        let mut additions: Vec<_> = self.project.model.moves.iter().rev().filter(|moved| !moved.dropped).collect();
        additions.sort_by_key(|moved| (!self.is_for_a_user(moved), !self.descends_from(moved.event.directory)));
        additions.into_iter().find_map(|moved| self.elsewhere(moved))
    }

    fn is_for_a_user(&self, moved: &Move) -> bool {
        let Holder::Target { name, .. } = &moved.holder else { return false };
        let links = self.project.model.target(name).and_then(|target| target.properties.get("LINK_LIBRARIES"));
        links.zip(self.compile.target.as_ref()).is_some_and(|(links, own)| links.text().contains(own))
    }

    /// The `-G` itself where it is written in the command that moves it, and else that command.
    fn spot(&self, moved: &Move) -> Origin {
        moved.word.filter(|&word| self.project.is_same_command(moved.event.at, word)).unwrap_or(moved.event.at)
    }

    fn at_move(&self, kind: CauseKind, moved: &Move, remedy: impl Into<Remedy>) -> Option<Diagnosis> {
        Some(self.found(kind, self.spot(moved), None, remedy.into()))
    }

    /// Whether `name` is the variable `base`, or its variant for the source's configuration.
    fn is_variant_of(&self, base: &str, name: &str) -> bool {
        let configuration = self.compile.configuration.text().to_uppercase();
        let is_default = configuration.is_empty() && base == FINDCUDA;
        name.strip_prefix(base).is_some_and(|rest| {
            rest.is_empty() || rest.strip_prefix('_') == Some(&configuration) || is_default && rest == "_DEBUG"
        })
    }

    fn reads_variable(&self, name: &str) -> bool {
        match self.compile.route {
            Route::Native => self.is_variant_of(NATIVE, name),
            Route::Findcuda if self.compile.is_object => self.is_variant_of(FINDCUDA, name),
            Route::Findcuda => name == FINDCUDA,
            Route::Wrapper => self.is_variant_of("CMAKE_CXX_FLAGS", name),
            Route::Custom => false,
        }
    }

    fn is_own_target(&self, name: &str) -> bool {
        self.compile.target.as_deref() == Some(name)
    }

    /// The command that copies a folder's state on the way to the source: an `add_subdirectory`, or its own.
    fn copy_from(&self, directory: usize) -> Option<Event> {
        let declared = self.compile.declared;
        self.project.model.descent(declared.directory).chain([declared]).find(|event| event.directory == directory)
    }

    /// The copy that was taken before a folder's variable changed. A native target reads its own folder's last.
    fn missed_by(&self, directory: usize, change: Event) -> Option<Event> {
        let reads_last = self.compile.route == Route::Native && directory == self.compile.declared.directory;
        self.copy_from(directory).filter(|copy| copy.order < change.order && !reads_last)
    }

    fn overwritten(&self, moved: &Move) -> Option<Diagnosis> {
        let is_native = self.compile.route == Route::Native;
        let remedy = match &moved.holder {
            Holder::Variable { name, scope } => {
                let folder = scope.unwrap_or(moved.event.directory);
                let is_used = self.reads_variable(name) && (scope.is_some() || !is_native)
                    || self.is_read_after(name, moved.event);
                let is_on_the_way = self.descends_from(folder) && self.missed_by(folder, moved.event).is_none();
                (is_used && is_on_the_way).then(|| match name.starts_with("CMAKE_") {
                    true => format!("keep the old value, as `string(APPEND {name} \" …\")` does"),
                    false => format!("keep the old value, as `list(APPEND {name} …)` does"),
                })?
            }
            Holder::Target { name, property } if self.is_own_target(name) && is_for_compiles(property) => {
                "add to the options with target_compile_options, which keeps the old ones".into()
            }
            Holder::Source { file, property, .. } if *file == self.compile.source && is_for_compiles(property) => {
                "add to the property with `set_property(SOURCE … APPEND …)`".into()
            }
            Holder::Directory { property }
                if is_for_compiles(property) && self.descends_from(moved.event.directory) =>
            {
                "add to the options with add_compile_options, which keeps the old ones".into()
            }
            _ => return None,
        };
        Some(self.found(CauseKind::Overwritten, moved.event.at, moved.word, remedy.into()))
    }

    fn is_read_after(&self, name: &str, event: Event) -> bool {
        !name.starts_with("CMAKE_")
            && self.project.model.reads.get(name).is_some_and(|reads| reads.iter().any(|read| read.order > event.order))
    }

    fn too_late(&self, moved: &Move, copy: Event) -> Option<Diagnosis> {
        let remedy = format!("move this line above {}", self.project.place(copy.at));
        Some(self.found(CauseKind::TooLate, self.spot(moved), Some(copy.at), remedy.into()))
    }

    /// A `-G` in one of CMake's own variables or properties, near this source but not in effect for it.
    fn misplaced(&self, moved: &Move) -> Option<Diagnosis> {
        let (route, here) = (self.compile.route, moved.event.directory);
        let is_near = self.descends_from(here);
        let instead = |kind| self.at_move(kind, moved, self.add_to_folder());
        let move_it = |kind| self.at_move(kind, moved, self.add_to_folder().after("take -G out of here, and "));
        match &moved.holder {
            Holder::Variable { name, scope } if self.reads_variable(name) => match *scope {
                Some(folder) if self.descends_from(folder) && here != folder && self.descends_from(here) => self
                    .at_move(
                        CauseKind::LostWithScope,
                        moved,
                        format!("set {name} here too: PARENT_SCOPE sets only the parent's"),
                    ),
                Some(folder) if self.descends_from(folder) => {
                    self.too_late(moved, self.missed_by(folder, moved.event)?)
                }
                None if is_near && !self.was_passed_up(moved) => {
                    let remedy = format!("pass it up with `set({name} \"${{{name}}}\" PARENT_SCOPE)`, or use a macro");
                    self.at_move(CauseKind::LostWithScope, moved, remedy)
                }
                _ => None,
            },
            Holder::IgnoredDefault { name } if self.reads_variable(name) => instead(CauseKind::CacheDefaultIgnored),
            Holder::Variable { name, .. } | Holder::IgnoredDefault { name } if is_near => match route {
                Route::Findcuda if name.starts_with(NATIVE) => instead(CauseKind::FindcudaIgnoresNative),
                Route::Native if name.starts_with(FINDCUDA) && !self.serves_findcuda() => {
                    instead(CauseKind::NativeIgnoresFindcuda)
                }
                _ if name.starts_with("CMAKE_") && name.contains("LINK") => move_it(CauseKind::LinkOnly),
                _ if name.starts_with("CMAKE_CXX_FLAGS") || name.starts_with("CMAKE_C_FLAGS") => {
                    move_it(CauseKind::WrongLanguage)
                }
                _ if name.ends_with("_INIT") && name.contains("CUDA") => {
                    let enabled =
                        self.project.model.language.map(|(event, _)| event).or(self.project.model.findcuda)?;
                    if enabled.order < moved.event.order { self.too_late(moved, enabled) } else { None }
                }
                _ => None,
            },
            Holder::Directory { property } if is_near && is_for_compiles(property) => match route {
                Route::Findcuda => instead(CauseKind::FindcudaIgnoresNative),
                Route::Native => match self.copy_from(here).filter(|copy| copy.order < moved.event.order) {
                    Some(copy) => self.too_late(moved, copy),
                    None => self.for_other_language(moved),
                },
                Route::Custom | Route::Wrapper => None,
            },
            Holder::Directory { property } if is_near && property.starts_with("LINK") => move_it(CauseKind::LinkOnly),
            Holder::Target { name, property } if self.is_own_target(name) => match route {
                _ if property.contains("LINK") => move_it(CauseKind::LinkOnly),
                Route::Findcuda => instead(CauseKind::FindcudaIgnoresNative),
                _ if is_for_compiles(property) => self.for_other_language(moved),
                _ => None,
            },
            Holder::Source { file, property, seen_in } if *file == self.compile.source && is_for_compiles(property) => {
                match route {
                    Route::Findcuda => instead(CauseKind::FindcudaIgnoresNative),
                    _ if *seen_in != self.compile.declared.directory => {
                        let target = self.compile.target.as_deref().unwrap_or_default();
                        self.at_move(
                            CauseKind::LostWithScope,
                            moved,
                            format!("add `TARGET_DIRECTORY {target}` to this command, after the target is made"),
                        )
                    }
                    _ => self.for_other_language(moved),
                }
            }
            _ => None,
        }
    }

    /// Whether FindCUDA compiles anything, so that its flags are no leftover.
    fn serves_findcuda(&self) -> bool {
        self.project.compiles.first_of(Route::Findcuda).is_some()
    }

    fn was_passed_up(&self, moved: &Move) -> bool {
        let later = self
            .project
            .model
            .moves
            .iter()
            .filter(|later| later.word == moved.word && later.event.order >= moved.event.order);
        later.into_iter().any(|later| !later.dropped && !matches!(later.holder, Holder::Variable { scope: None, .. }))
    }

    /// A `-G` under a generator expression that names a language, and not CUDA.
    fn for_other_language(&self, moved: &Move) -> Option<Diagnosis> {
        let word = moved.word?;
        let file = self.project.files.get(word);
        let argument =
            file.command_at(word)?.arguments.iter().rfind(|argument| argument.start.offset <= word.offset)?;
        let is_other = argument.raw.contains("COMPILE_LANG")
            && (!argument.raw.contains("CUDA") || argument.raw.contains("$<NOT:$<COMPILE_LANG"));
        is_other.then(|| {
            self.found(CauseKind::WrongLanguage, word, None, "make the condition `$<COMPILE_LANGUAGE:CUDA>`".into())
        })
    }

    /// A `-G` in a variable of the project's own, which is used where or when it does not hold it.
    fn through_helper(&self, moved: &Move) -> Option<Diagnosis> {
        let (Holder::Variable { name, .. } | Holder::IgnoredDefault { name }) = &moved.holder else { return None };
        let went_on = |later: &Move| later.word == moved.word && later.event.order > moved.event.order;
        if name.starts_with("CMAKE_") || name.starts_with(FINDCUDA) || self.project.model.moves.iter().any(went_on) {
            return None;
        }
        let is_write = |read: &Event| {
            self.project
                .files
                .get(read.at)
                .command_at(read.at)
                .and_then(|command| command.arguments.first().cloned())
                .is_some_and(|first| first.raw == *name)
        };
        let mut reads = self.project.model.reads.get(name)?.iter();
        let read = reads.rfind(|read| self.descends_from(read.directory) && !is_write(read))?;
        match moved.holder {
            Holder::IgnoredDefault { .. } => self.at_move(
                CauseKind::CacheDefaultIgnored,
                moved,
                format!("configure with -U{name}, so that this default is taken"),
            ),
            _ if read.order < moved.event.order => self.too_late(moved, *read),
            Holder::Variable { scope, .. } if scope.is_none_or(|folder| !self.descends_from(folder)) => self.at_move(
                CauseKind::LostWithScope,
                moved,
                format!("pass it up with `set({name} \"${{{name}}}\" PARENT_SCOPE)`"),
            ),
            _ => None,
        }
    }

    fn elsewhere(&self, moved: &Move) -> Option<Diagnosis> {
        let is_near = self.descends_from(moved.event.directory);
        let unread =
            |name: &str| Some(self.at_move(CauseKind::UnreadVariable, moved, self.add_to_folder())?.named(name));
        match &moved.holder {
            Holder::Variable { name, .. } if self.reads_variable(name) && !is_near => {
                self.at_move(CauseKind::LostWithScope, moved, self.add_to_folder())
            }
            Holder::Variable { name, .. } if name.starts_with(FINDCUDA) && self.compile.route == Route::Native => {
                self.at_move(CauseKind::NativeIgnoresFindcuda, moved, self.add_to_folder())
            }
            Holder::Variable { name, .. } if name.starts_with(NATIVE) && self.compile.route == Route::Findcuda => {
                self.at_move(CauseKind::FindcudaIgnoresNative, moved, self.add_to_folder())
            }
            Holder::Variable { name, .. } if is_near && !self.was_used(moved) && !self.reads_variable(name) => {
                unread(name)
            }
            Holder::Directory { property } if is_for_compiles(property) && !is_near => {
                self.at_move(CauseKind::LostWithScope, moved, self.add_to_folder())
            }
            Holder::Source { file, property, .. } if is_for_compiles(property) && *file != self.compile.source => {
                self.at_move(CauseKind::WrongSource, moved, self.add_to_target())
            }
            Holder::Source { file, property, .. } if *file == self.compile.source && !is_for_compiles(property) => {
                unread(property)
            }
            Holder::Target { property, .. } if property.contains("LINK") => {
                self.at_move(CauseKind::LinkOnly, moved, self.add_to_target())
            }
            Holder::Target { name, property }
                if property == "INTERFACE_COMPILE_OPTIONS"
                    || is_for_compiles(property) && !self.is_own_target(name) =>
            {
                Some(self.found(CauseKind::WrongTarget, self.spot(moved), self.link_to(name), self.add_to_target()))
            }
            Holder::Target { name, property } if self.is_own_target(name) && !is_for_compiles(property) => {
                unread(property)
            }
            _ => None,
        }
    }

    /// The link that was perhaps expected to carry a target's options to the source.
    fn link_to(&self, holder: &str) -> Option<Origin> {
        let model = &self.project.model;
        let link = |from: &Target, to: &str| {
            let libraries =
                ["LINK_LIBRARIES", "INTERFACE_LINK_LIBRARIES"].into_iter().filter_map(|name| from.properties.get(name));
            let is_it = |library: &Value| model.target(library.text()).is_some_and(|library| library.name == to);
            libraries.flat_map(Value::items).find(is_it)?.origin()
        };
        let downwards = model.target(holder).zip(self.compile.target.as_ref()).and_then(|(from, to)| link(from, to));
        downwards.or_else(|| model.targets.iter().find_map(|from| link(from, holder)))
    }

    /// Whether the `-G` went on from this variable to something else.
    fn was_used(&self, moved: &Move) -> bool {
        self.project
            .model
            .moves
            .iter()
            .any(|later| later.word == moved.word && later.event.order > moved.event.order && !later.dropped)
    }
}
