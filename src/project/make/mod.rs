//! Makefiles, followed as GNU Make would follow them, with nothing run.
//!
//! `$(shell …)` is unknown, but for questions about the platform.
//! Both sides of a condition that depends on it are read, and what they assign is marked as uncertain.

mod expand;
mod functions;
mod lines;
mod ownership;
mod plan;
mod reader;
mod recipe;
mod shell;
mod spanned;
mod variables;

use std::{
    collections::HashMap,
    env,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};
use spanned::{Origins, Text, UnknownId};
use variables::{Rank, Variable};

use super::flow::{Evaluation, GOAL, Inquiry, Reader, Switch, work};
use crate::{
    base::{files::WildcardMeter, paths, text},
    facts::unit::System,
};

/// In the order that Make looks for them.
const FILE_NAMES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

/// How deep variables, includes, prerequisites and recursive makes may nest, all counted together.
const MAX_DEPTH: usize = 150;
/// How many characters may be expanded in all.
const MAX_WORK: usize = 20_000_000;

/// The Makefile of a folder, unless CMake wrote it.
pub fn file_in(folder: &Path) -> Option<PathBuf> {
    let found = FILE_NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file());
    found.filter(|file| !is_from_cmake(file))
}

pub fn is_from_cmake(makefile: &Path) -> bool {
    text::read(makefile).is_ok_and(|text| text.starts_with("# CMAKE generated file"))
}

pub struct Makefile<'a> {
    pub file: PathBuf,
    pub inquiry: Inquiry<'a>,
}

impl Reader for Makefile<'_> {
    fn system(&self) -> System {
        System::Make
    }

    fn evaluate(&self, switches: &[Switch]) -> Result<Evaluation> {
        let mut shared = Shared::default();
        let mut make = Make::new(&mut shared, self.file.parent().unwrap_or(&self.file), HashMap::new());
        let goals = Vec::from_iter(Switch::value_of(switches, GOAL).map(String::from));
        let given = self.inquiry.definitions.iter().map(|(name, value)| (name, value));
        for (name, value) in given.chain(switches.iter().filter(|it| it.name != GOAL).map(|it| (&it.name, &it.value))) {
            make.variables.insert(name.clone(), Variable::new(spanned::plain(value), Rank::CommandLine));
        }
        make.start(&self.file, &goals)?;
        make.plan(&goals, &self.inquiry)?;

        shared.evaluation.files.extend(shared.origins.files);
        self.inquiry.program.iter().for_each(|program| ownership::keep_own(&mut shared.evaluation, program));
        Ok(shared.evaluation)
    }

    fn rebuild_advice(&self) -> &'static str {
        "run `make -B`, since Make does not rebuild when flags change"
    }
}

/// What a make shares with those that it starts.
#[derive(Default)]
struct Shared {
    origins: Origins,
    evaluation: Evaluation,
    /// The Makefiles and goals of the recursive makes under way.
    running: Vec<(PathBuf, Vec<String>)>,
    depth: usize,
    work: usize,
    wildcards: WildcardMeter,
}

/// One run of make, in one folder.
struct Make<'a> {
    shared: &'a mut Shared,
    folder: PathBuf,
    variables: HashMap<String, Variable>,
    exports_all: bool,
    rules: plan::Rules,
    /// The unknown condition that the line being read is under.
    unknown: Option<UnknownId>,
    /// An included file that is not there, and might set anything.
    missing_include: Option<UnknownId>,
}

impl<'a> Make<'a> {
    fn new(shared: &'a mut Shared, folder: &Path, variables: HashMap<String, Variable>) -> Self {
        let (folder, rules) = (folder.into(), plan::Rules::default());
        Self { shared, folder, variables, exports_all: false, rules, unknown: None, missing_include: None }
    }

    /// Sets what Make and the environment set, then reads the Makefile.
    fn start(&mut self, file: &Path, goals: &[String]) -> Result<()> {
        const BUILT_IN: [(&str, &str); 5] =
            [("MAKE", "make"), ("CC", "cc"), ("CXX", "g++"), ("AR", "ar"), ("RM", "rm")];
        let inherited =
            env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        let inherited = inherited.map(|(name, value)| (name, value, Rank::Environment));
        for (name, value, rank) in
            inherited.chain(BUILT_IN.map(|(name, value)| (name.into(), value.into(), Rank::Default)))
        {
            self.variables.entry(name).or_insert_with(|| Variable::new(spanned::plain(&value), rank));
        }
        let folder = self.folder.to_string_lossy().into_owned();
        for (name, value) in
            [("CURDIR", &*folder), ("PWD", &folder), ("MAKECMDGOALS", &goals.join(" ")), ("MAKEFILE_LIST", "")]
        {
            self.variables.insert(name.into(), Variable::new(spanned::plain(value), Rank::File));
        }
        self.include(&file.strip_prefix(&self.folder).unwrap_or(file).to_string_lossy())
    }

    /// Does something that may come back to itself, within the limits. `text` is blamed past them.
    fn nested<T>(&mut self, text: &[spanned::SpannedChar], work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let place = || self.shared.origins.line(text);
        ensure!(self.shared.depth < MAX_DEPTH, "{}: this refers to itself, or nests over {MAX_DEPTH} deep", place());
        self.spend(text, 1)?;
        self.shared.depth += 1;
        let result = work(self);
        self.shared.depth -= 1;
        result
    }

    fn spend(&mut self, text: &[spanned::SpannedChar], characters: usize) -> Result<()> {
        self.shared.work = self.shared.work.saturating_add(characters);
        work::add(characters.min(MAX_WORK));
        let place = || self.shared.origins.line(text);
        ensure!(self.shared.work <= MAX_WORK, "{}: the Makefile expands to over {MAX_WORK} characters", place());
        self.shared.wildcards.excess().map_or(Ok(()), |excess| bail!("{}: {excess}", place()))
    }

    fn path(&self, name: &str) -> PathBuf {
        paths::resolve(&self.folder, name)
    }

    fn unknown(&mut self, text: &[spanned::SpannedChar]) -> Text {
        self.shared.origins.unknown(text)
    }
}

#[cfg(test)]
mod tests;
