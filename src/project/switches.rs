//! The settings that a user may have given to Make or to `setup.py`, neither of which records them.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::Regex;

use super::{
    flow::{Evaluation, GOAL, Inquiry, Reader, Switch, work},
    make, setuptools,
};
use crate::{
    base::{place::Place, text},
    source::settings,
};

/// How many of a project's switches are evaluated.
const MAX_SWITCHES: usize = 256;
/// How many characters Make may expand in those evaluations.
const MAX_WORK: usize = 50_000_000;

#[derive(Default)]
pub struct Switches {
    /// Each changes some compile or link, and no two do so alike: `NAME=VALUE`, or a goal of Make.
    pub definitions: Vec<String>,
    /// `NAME=VALUE` with another value, for each macro whose value comes from a variable.
    pub macros: Vec<String>,
}

/// What could be given to the Makefile in `folder` beside `definitions`, the likeliest for this program's name first.
pub fn of_make(folder: &Path, definitions: &[String], program: &str) -> Switches {
    let makefile = make::file_in(folder).map(|file| make::Makefile { file, inquiry: Inquiry::default() });
    makefile.map(|makefile| beside(&makefile, definitions, program)).unwrap_or_default()
}

/// The environment variables that the `setup.py` in `folder` reacts to, beside `definitions`.
pub fn of_setup_script(folder: &Path, definitions: &[String]) -> Switches {
    let script = setuptools::SetupScript::open(&folder.join(setuptools::FILE), Inquiry::default());
    script.map(|script| beside(&script, definitions, "")).unwrap_or_default()
}

/// The `NAME=VALUE` that the Makefile in `folder` needs in order to compile `source` as CUDA, or without one any source.
pub fn that_compiles(folder: &Path, source: Option<&PathBuf>) -> Option<String> {
    let makefile = make::Makefile { file: make::file_in(folder)?, inquiry: Inquiry::default() };
    let compiles = |evaluation: &Evaluation| {
        evaluation.compiles.iter().any(|compile| source.is_none_or(|source| compile.sources.contains(source)))
    };
    let plain = makefile.evaluate(&[]).ok().filter(|plain| !compiles(plain))?;
    let mut variables = distinct(plain.switches.iter().filter(|switch| switch.name != GOAL));
    variables.sort_by_key(|switch| !switch.names_cuda());
    let is_enough = |switch: &&Switch| makefile.evaluate(std::slice::from_ref(switch)).is_ok_and(|it| compiles(&it));
    affordable(variables).find(is_enough).map(Switch::typed)
}

/// As many of the first as can be evaluated in a few seconds.
fn affordable(switches: Vec<&Switch>) -> impl Iterator<Item = &Switch> {
    let limit = work::done() + MAX_WORK;
    switches.into_iter().take(MAX_SWITCHES).take_while(move |_| work::done() < limit)
}

/// A build file may test one variable for one value many times.
fn distinct<'a>(switches: impl Iterator<Item = &'a Switch>) -> Vec<&'a Switch> {
    let mut seen = HashSet::new();
    switches.filter(|switch| seen.insert(switch.typed())).collect()
}

/// Whether a part of the program's name spells the switch, as `solver2d.MPI.ex` does `DIM=2` and `USE_MPI=TRUE`.
fn shows_in(program: &str, switch: &Switch) -> bool {
    static PART: LazyLock<Regex> = LazyLock::new(|| text::pattern("[A-Za-z]+|[0-9]+"));
    let is_on = ["1", "true", "yes", "on"].contains(&&*switch.value.to_lowercase());
    let word = if is_on { switch.name.rsplit('_').next().unwrap_or_default() } else { &switch.value };
    PART.find_iter(program).any(|part| part.as_str().eq_ignore_ascii_case(word))
}

fn beside(reader: &dyn Reader, definitions: &[String], program: &str) -> Switches {
    let switch = |definition: &String| {
        let (name, value) = definition.split_once('=').unwrap_or((GOAL, definition));
        Switch::option(name, value, Place::line("", 1), String::new())
    };
    let set: Vec<_> = definitions.iter().map(switch).collect();
    let Ok(plain) = reader.evaluate(&set) else { return Switches::default() };
    let (own, mut seen) = (commands(&plain), HashSet::new());
    let changes_commands = |other: &&Switch| {
        let with = reader.evaluate(&[&set[..], std::slice::from_ref(other)].concat()).ok().map(|with| commands(&with));
        // A goal such as `clean` or `test` runs no command that the others do not.
        with.is_some_and(|with| with.iter().any(|command| !own.contains(command)) && seen.insert(with))
    };
    let mut unset = distinct(plain.switches.iter().filter(|other| set.iter().all(|given| given.name != other.name)));
    unset.sort_by_key(|switch| !shows_in(program, switch));
    let definitions = affordable(unset).filter(changes_commands).map(Switch::typed).collect();

    let texts: String = plain.files.iter().filter_map(|file| text::read(file).ok()).collect();
    let flags = plain.compiles.iter().flat_map(|compile| &compile.flags).filter(|flag| flag.unknown.is_none());
    let valued = flags.filter_map(|flag| flag.text.strip_prefix("-D")?.split_once('='));
    let variable = valued.filter(|(name, _)| texts.contains(&format!("-D{name}=$")));
    let macros = variable.filter_map(|(name, value)| Some(format!("{name}={}", settings::other_value(value)?)));
    let mut seen = HashSet::new();
    Switches { definitions, macros: macros.filter(|setting| seen.insert(setting.clone())).collect() }
}

fn commands(evaluation: &Evaluation) -> Vec<Vec<String>> {
    let flags =
        evaluation.compiles.iter().map(|compile| &compile.flags).chain(evaluation.links.iter().map(|link| &link.flags));
    flags.map(|flags| flags.iter().map(|flag| flag.text.clone()).collect()).collect()
}
