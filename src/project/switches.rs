//! The settings that a user may have given to Make or to `setup.py`, neither of which records them.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use super::{
    flow::{Evaluation, GOAL, Inquiry, Reader, Switch},
    make, setuptools,
};
use crate::{
    base::{place::Place, text},
    source::settings,
};

/// How many of a project's switches are evaluated.
const MAX_SWITCHES: usize = 256;

#[derive(Default)]
pub struct Switches {
    /// Each changes some compile or link, and no two do so alike: `NAME=VALUE`, or a goal of Make.
    pub definitions: Vec<String>,
    /// `NAME=VALUE` with another value, for each macro whose value comes from a variable.
    pub macros: Vec<String>,
}

/// What could be given to the Makefile in `folder` beside `definitions`.
pub fn of_make(folder: &Path, definitions: &[String]) -> Switches {
    let makefile = make::file_in(folder).map(|file| make::Makefile { file, inquiry: Inquiry::default() });
    makefile.map(|makefile| beside(&makefile, definitions)).unwrap_or_default()
}

/// The environment variables that the `setup.py` in `folder` reacts to, beside `definitions`.
pub fn of_setup_script(folder: &Path, definitions: &[String]) -> Switches {
    let script = setuptools::SetupScript::open(&folder.join(setuptools::FILE), Inquiry::default());
    script.map(|script| beside(&script, definitions)).unwrap_or_default()
}

/// The `NAME=VALUE` that the Makefile in `folder` needs in order to compile `source` at all, as `GPU=1`.
pub fn that_compiles(folder: &Path, source: &PathBuf) -> Option<String> {
    let makefile = make::Makefile { file: make::file_in(folder)?, inquiry: Inquiry::default() };
    let compiles = |evaluation: &Evaluation| evaluation.compiles.iter().any(|compile| compile.sources.contains(source));
    let plain = makefile.evaluate(&[]).ok().filter(|plain| !compiles(plain))?;
    let mut variables = plain.switches.iter().filter(|switch| switch.name != GOAL);
    variables
        .find(|&switch| makefile.evaluate(std::slice::from_ref(switch)).is_ok_and(|with| compiles(&with)))
        .map(Switch::typed)
}

fn beside(reader: &dyn Reader, definitions: &[String]) -> Switches {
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
    let unset = plain.switches.iter().filter(|other| set.iter().all(|given| given.name != other.name));
    let definitions = unset.take(MAX_SWITCHES).filter(changes_commands).map(Switch::typed).collect();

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
