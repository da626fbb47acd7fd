//! Breakpoints that the user types at the prompt. gdb accepts one in any file, whether or not it can stop there.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::{Entry, LaunchSpec, Processor, mi::Value};
use crate::{
    base::{location::Location, text},
    facts::breakpoint::{Reason, Verdict},
    project::model::Project,
    verdict::Program,
};

/// The exit code with which `rebuild` leaves gdb.
pub(super) const REBUILD_STATUS: i32 = 97;

pub(super) fn can_rebuild(spec: &LaunchSpec) -> bool {
    !matches!(spec.entry, Entry::Attach { .. } | Entry::Core { .. })
}

/// Defines `rebuild`, and what `quit` does.
pub(super) fn rebuild_command(entry: &Entry) -> String {
    // Quitting would only detach from a child, which then goes on.
    let is_child = matches!(entry, Entry::Child { .. });
    let hook = if is_child { "define hook-quit\n  set confirm off\n  if $_thread\n    kill\n  end\nend\n" } else { "" };
    format!(
        "{hook}define rebuild\n  dont-repeat\n  set confirm off\n  quit {REBUILD_STATUS}\nend\ndocument rebuild\n\
         Have cubreak rebuild the debug copy for all breakpoints, and run the program again.\nend"
    )
}

/// The breakpoints as they stood when the user typed `rebuild`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rebuild {
    pub typed: Vec<TypedBreakpoint>,
    /// The locations of those of ours that were deleted or disabled.
    pub removed: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TypedBreakpoint {
    /// As gdb repeats it.
    pub place: String,
    pub condition: Option<String>,
    pub commands: Vec<String>,
    pub is_temporary: bool,
    pub is_enabled: bool,
    /// Whether gdb knows no code for it yet.
    pub is_pending: bool,
    /// Its location, if a debug copy has to be made for it.
    pub copy_for: Option<String>,
}

/// What cubreak has to say of one.
pub struct Advice {
    pub location: String,
    pub verdict: Verdict,
    pub reason: Reason,
    pub device: bool,
    pub processor: Processor,
    /// Whether `rebuild` would make it stop with variables.
    pub needs_rebuild: bool,
}

impl TypedBreakpoint {
    /// `None` for a watchpoint or the like, which means nothing in another run.
    pub(super) fn read(record: &Value, known: Option<&Self>) -> Option<Self> {
        let lines = record.get("script").into_iter().flat_map(Value::items);
        let is_pending = record.get("pending").is_some();
        let unread = || known.filter(|_| is_pending)?.condition.as_deref();
        Some(Self {
            place: record.text("original-location").filter(|_| record.text("type") == Some("breakpoint"))?.into(),
            condition: record.text("cond").or_else(unread).map(Into::into),
            commands: lines.filter_map(Value::as_text).map(Into::into).collect(),
            is_temporary: record.text("disp") == Some("del"),
            is_enabled: record.text("enabled") != Some("n"),
            is_pending,
            copy_for: known.and_then(|known| known.copy_for.clone()),
        })
    }

    /// The lines that set it again.
    pub(super) fn commands(&self) -> String {
        let mut lines = format!("{} {}", if self.is_temporary { "tbreak" } else { "break" }, self.place);
        lines.extend(self.condition.iter().map(|condition| format!(" if {condition}")));
        lines.extend((!self.commands.is_empty()).then(|| format!("\ncommands\n{}\nend", self.commands.join("\n"))));
        lines + if self.is_enabled { "" } else { "\ndisable $bpnum" }
    }

    /// `None` for an address.
    fn location(&self) -> Option<Location> {
        static EXPLICIT: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"^-source (.+) -(?:line|function) (.+)$"));
        let place = EXPLICIT.replace(&self.place, "$1:$2").replace("-qualified ", "").replace("-function ", "");
        (!place.starts_with(['*', '-'])).then(|| place.replace(['\'', '"'], "").parse().ok())?
    }

    /// Judges it against the program that runs, and notes whether it needs a copy. `None` if gdb knows better.
    pub(super) fn judge(&mut self, spec: &LaunchSpec) -> Option<Advice> {
        let (location, project) = (self.location()?, Project::of(&spec.started_in, Some(spec.subject())));
        let program = Program::load(spec.subject(), &spec.environment, &project).ok()?;
        let found = program.assess(&location, spec.gpu).ok()?;
        // It may be compiled at run time, or be in an extension that an interpreter loads.
        let is_unknown = found.is_absent() && (spec.captures || spec.children.is_some());
        let is_in_library = location.file().is_none() && !self.is_pending;
        if found.is_absent() && is_in_library {
            return None;
        }
        let facts = &found.facts;
        let needs_rebuild = can_rebuild(spec) && (is_unknown || facts.curable && !found.is_ready());
        // One that stops now must be in the next copy too.
        self.copy_for = (needs_rebuild
            || found.is_ready() && found.files.iter().all(|file| file.starts_with(&project.root)))
        .then(|| location.to_string());
        let verdict = match facts.verdict {
            _ if is_unknown => Verdict::Uncertain,
            _ if found.is_ready() => Verdict::Stops,
            verdict => verdict,
        };
        Some(Advice {
            location: location.to_string(),
            verdict,
            reason: facts.reason,
            device: facts.device,
            processor: spec.processor,
            needs_rebuild,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gdbs_spellings_of_a_place_are_read() {
        let read = |place: &str| {
            TypedBreakpoint { place: place.into(), ..TypedBreakpoint::default() }.location().map(|at| at.to_string())
        };
        for place in ["a b.cu:5", "'a b.cu':5", "-source 'a b.cu' -line 5"] {
            assert_eq!(read(place).as_deref(), Some("a b.cu:5"));
        }
        assert_eq!([read("-qualified -function step"), read("*0x1000")], [Some("step".into()), None]);
    }
}
