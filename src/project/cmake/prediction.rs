//! The debug level that a compile's flags add up to, in each way that the unknowns can turn out.

use std::collections::HashSet;

use super::{
    compile::{Compile, Flags},
    language::{
        files::Origin,
        guard::Guard,
        value::{Hole, Value, shown},
    },
    model::debug_flags,
};
use crate::{
    base::level::DebugLevel,
    nvcc::{CompilerCommand, Dialect, Effect},
    project::conflicts::{Conflicts, Context, SourceScan},
};

/// How many combinations of unknowns are tried for one compile.
const MAX_ALTERNATIVES: usize = 256;

/// A mistake in how flags are written that makes the compile fail.
#[derive(Clone, Debug)]
pub enum Malformed {
    /// The variable or property of this name has `;` before this word.
    List(String, Value),
    /// Several flags are this one word.
    Joined(Value),
}

/// One command that a compile may turn out to be.
#[derive(Clone, Debug)]
pub struct Alternative {
    pub words: Vec<Value>,
    pub command: CompilerCommand,
    pub effect: Effect,
    pub malformed: Option<Malformed>,
    /// Where a word comes from that cannot be evaluated and may be a `-G` which the others lack.
    pub open: Option<Origin>,
}

impl Alternative {
    fn of(compile: &Compile, part: Guard) -> Self {
        let world = part.sample(
            compile.flags.iter().flat_map(|flags| flags.value().guards()).chain(compile.configuration.guards()),
        );
        let (mut words, mut malformed) = (Vec::new(), None);
        for flags in &compile.flags {
            let value = flags.value().given(world);
            match flags {
                Flags::Line(name, _) => {
                    malformed = malformed.or_else(|| Some(Malformed::List(name.clone(), after_semicolon(&value)?)));
                    words.extend(value.items().iter().flat_map(Value::words));
                }
                Flags::Words(_) => words.extend(value.items()),
                Flags::Options(_) => {
                    let mut seen = HashSet::new();
                    for item in value.items().into_iter().filter(|item| seen.insert(item.text().to_owned())) {
                        match item.text().starts_with("SHELL:") {
                            true => words.extend(item.slice("SHELL:".len()..item.text().len()).words()),
                            false => words.push(item),
                        }
                    }
                }
            }
        }
        let command = CompilerCommand::of_flags(compile.dialect, &words.iter().map(Value::text).collect::<Vec<_>>());
        let switches = || {
            command
                .arguments
                .iter()
                .filter(|argument| argument.value.is_empty() || argument.name.is_empty() || argument.name == "-O")
        };
        let joined = switches()
            .map(|argument| &words[argument.index])
            .find(|word| word.text().contains(' ') && debug_flags(word.text()).next().is_some());
        let malformed = malformed.or(joined.cloned().map(Malformed::Joined));
        let mut effect = command.effect();
        if malformed.is_some() {
            effect.device = DebugLevel::None;
        }
        let is_settled = effect.asks_full.is_some() && compile.dialect == Dialect::Nvcc || malformed.is_some();
        let is_open = |word: &&Value| !word.text().contains(['=', '/']);
        let open = switches()
            .map(|argument| &words[argument.index])
            .filter(is_open)
            .find_map(|word| word.hole_origin(Hole::Wild));
        Self { open: open.filter(|_| !is_settled), words, command, effect, malformed }
    }

    pub fn origin(&self, index: usize) -> Option<Origin> {
        self.words.get(index)?.origin()
    }

    /// Whether it has a word that could be any flag.
    pub fn has_wild_words(&self) -> bool {
        self.words.iter().any(|word| word.hole_origin(Hole::Wild).is_some())
    }

    /// Where its `-G` is written.
    pub fn request(&self) -> Option<Origin> {
        self.origin(self.effect.asks_full?)
    }
}

/// The text after the first `;` that the shell would end the command at.
fn after_semicolon(line: &Value) -> Option<Value> {
    let is_quoted = |at: usize| ['"', '\''].iter().any(|&quote| line.text()[..at].matches(quote).count() % 2 == 1);
    let (at, _) =
        line.text().match_indices(';').find(|&(at, _)| !is_quoted(at) && !line.text()[..at].ends_with('\\'))?;
    Some(line.slice(at + 1..line.text().len()))
}

/// Whether some flags can bear on the debug level.
fn matters(text: &str, dialect: Dialect) -> bool {
    const PARTS: [&str; 13] = [
        "-G",
        "-g",
        "debug",
        "line",
        "dopt",
        "lto",
        "ptxas",
        "cicc",
        "-O",
        "Werror",
        "all-warnings",
        "in-ptx",
        "nvlink",
    ];
    let text = text.replace("-gen", "").replace("Xcompiler=-O", "");
    PARTS.iter().any(|part| text.contains(part))
        || text.chars().any(|c| Hole::of(c) == Some(Hole::Wild))
        || dialect == Dialect::Gnu && text.contains("noopt")
}

#[derive(Clone, Debug)]
pub struct Prediction {
    /// Never empty.
    pub alternatives: Vec<Alternative>,
    /// What the level hangs on, if it cannot be told.
    pub unknown: Option<Origin>,
}

impl Prediction {
    pub fn of(compile: &Compile) -> Self {
        let deciding = compile.flags.iter().flat_map(|flags| {
            let is_line = matches!(flags, Flags::Line(..));
            flags.value().guards_where(move |text| matters(text, compile.dialect) || is_line && text.contains(';'))
        });
        let deciding: Vec<_> = deciding
            .map(|guard| guard.given(compile.exists))
            .filter(|guard| guard.unknown_origin().is_some())
            .collect();
        let Some(parts) = compile.exists.split(deciding.iter().copied(), MAX_ALTERNATIVES) else {
            return Self {
                alternatives: vec![Alternative::of(compile, compile.exists)],
                unknown: deciding.iter().find_map(|guard| guard.unknown_origin()),
            };
        };
        let alternatives: Vec<_> = parts.iter().map(|&part| Alternative::of(compile, part)).collect();
        let like_first = parts
            .iter()
            .zip(&alternatives)
            .filter(|(_, alternative)| alternative.effect.device == alternatives[0].effect.device);
        let split_on =
            like_first.fold(Guard::NEVER, |any, (part, _)| any | *part).given(compile.exists).unknown_origin();
        Self { unknown: alternatives.iter().find_map(|alternative| alternative.open).or(split_on), alternatives }
    }

    pub fn level(&self) -> Option<DebugLevel> {
        self.unknown.is_none().then_some(self.alternatives[0].effect.device)
    }

    pub fn is_full(&self) -> bool {
        self.level() == Some(DebugLevel::Full)
    }

    /// The alternative in which most fights `-G`, with that.
    pub fn with_most_conflicts(&self, compile: &Compile, scan: &SourceScan) -> (&Alternative, Conflicts) {
        let link: Vec<_> = compile.link.iter().flat_map(|word| word.text().split(';')).map(shown).collect();
        let link: Vec<_> = link.iter().map(|word| word.trim_start_matches("SHELL:").into()).collect();
        let context = Context { source: &compile.source, is_rdc: compile.is_rdc, link: &link, scan };
        let all = self
            .alternatives
            .iter()
            .rev()
            .map(|alternative| (alternative, Conflicts::of(&alternative.command, &context)));
        let (alternative, mut conflicts) = all.max_by_key(|(_, conflicts)| conflicts.count()).expect("never empty");
        conflicts.remove.iter_mut().for_each(|removal| removal.text = shown(&removal.text));
        conflicts.needs_rdc &= compile.is_object;
        (alternative, conflicts)
    }

    pub fn host_level(&self) -> Option<DebugLevel> {
        let level = self.alternatives[0].effect.host;
        (self.unknown.is_none() && self.alternatives.iter().all(|alternative| alternative.effect.host == level))
            .then_some(level)
    }
}
