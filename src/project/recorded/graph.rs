//! The steps of a build and how they feed each other.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    sync::OnceLock,
};

use super::{
    Action, Step,
    headers::{self, NinjaDeps},
    moves::Moves,
    ninja, ninja_log,
};
use crate::{
    base::{files, paths},
    source::includes,
};

/// Every step that a build folder recorded.
#[derive(Debug, Default)]
pub struct Graph {
    pub folder: PathBuf,
    pub steps: Vec<Step>,
    producers: HashMap<PathBuf, usize>,
    moves: Moves,
    ninja_deps: OnceLock<NinjaDeps>,
    made_otherwise: OnceLock<HashSet<PathBuf>>,
}

impl Graph {
    pub fn new(folder: &Path, mut steps: Vec<Step>) -> Self {
        steps.retain(|step| !step.outputs.is_empty());
        let mut producers = HashMap::new();
        // A file's real recipe wins over a rule that only mentions it.
        for aliases in [true, false] {
            for (at, step) in steps.iter().enumerate().filter(|(_, step)| (step.action == Action::Alias) == aliases) {
                producers.extend(step.outputs.iter().map(|output| (output.clone(), at)));
            }
        }
        for step in &mut steps {
            let named = step.command().map(|command| command.linker_inputs()).unwrap_or_default();
            let named = Vec::from_iter(named.iter().map(|file| paths::resolve(&step.folder, file)));
            let named = named.into_iter().filter(|file| producers.contains_key(file));
            let known: HashSet<_> = step.inputs.iter().chain(&step.outputs).cloned().collect();
            step.inputs.extend(named.filter(|file| !known.contains(file)));
        }
        Self { folder: folder.into(), steps, producers, ..Self::default() }
    }

    pub(super) fn after(self, moves: Moves) -> Self {
        Self { moves, ..self }
    }

    /// The step that makes `file`.
    pub fn producer(&self, file: &Path) -> Option<&Step> {
        self.producers.get(file).map(|&at| &self.steps[at])
    }

    /// The steps whose code ends up inside what `link` makes, itself last. Shared libraries stay outside.
    pub fn steps_inside<'a>(&'a self, link: &'a Step) -> Vec<&'a Step> {
        self.walk([link.output()], |step| std::ptr::eq(step, link) || !step.links())
    }

    /// As [`Self::steps_behind`], but going no further than the project's own commands, which are left out.
    pub fn replayable_steps<'a>(&self, products: impl IntoIterator<Item = &'a Path>) -> Vec<&Step> {
        self.walk(products, |step| step.action != Action::Custom)
    }

    /// The steps that `products` are made by, directly or not, each after all that it needs.
    pub fn steps_behind<'a>(&self, products: impl IntoIterator<Item = &'a Path>) -> Vec<&Step> {
        self.walk(products, |_| true)
    }

    fn walk<'a>(&self, products: impl IntoIterator<Item = &'a Path>, enters: impl Fn(&Step) -> bool) -> Vec<&Step> {
        let (mut ordered, mut seen) = (Vec::new(), HashSet::new());
        let mut pending: Vec<_> =
            products.into_iter().filter_map(|file| self.producers.get(file)).map(|&at| (at, false)).collect();
        while let Some((at, inputs_done)) = pending.pop() {
            if inputs_done {
                ordered.push(&self.steps[at]);
            } else if enters(&self.steps[at]) && seen.insert(at) {
                pending.push((at, true));
                let inputs = self.steps[at].inputs.iter().rev().filter_map(|input| self.producers.get(input));
                pending.extend(inputs.map(|&input| (input, false)));
            }
        }
        ordered
    }

    /// The headers that a compile step read when it last ran. For one that left no record,
    /// those that its `#include` lines name.
    pub fn headers(&self, step: &Step) -> Vec<PathBuf> {
        let Some(command) = step.command().filter(|_| step.compiles()) else { return Vec::new() };
        let from_ninja = || self.ninja_deps.get_or_init(|| NinjaDeps::read(&self.folder)).of(step.output());
        let recorded = headers::beside_object(step).or_else(from_ninja);
        recorded.map(|all| all.iter().map(|header| self.moves.path(header)).collect()).unwrap_or_else(|| {
            let folders = command.include_folders(&step.folder);
            step.sources().flat_map(|source| includes::reachable(&source, &folders)).collect()
        })
    }

    /// Whether configuring has changed a step's command since Ninja last ran it.
    pub fn was_made_otherwise(&self, step: &Step) -> bool {
        self.moves.0.is_empty()
            && paths::modified(&self.folder.join(ninja::FILE)) > paths::modified(step.output())
            && self.made_otherwise.get_or_init(|| ninja_log::made_otherwise(&self.folder)).contains(step.output())
    }

    /// Whether `file` is compiled to device code that no link takes, such as PTX to be embedded as an array.
    pub fn embeds(&self, file: &Path) -> bool {
        let reaches =
            |source: &PathBuf| source == file || includes::reachable(source, &[]).iter().any(|header| header == file);
        self.steps.iter().any(|step| match &step.action {
            Action::Compiler(command) => command.makes_bare_device_code() && self.reads(step, file),
            Action::Custom => step.inputs.iter().any(|input| files::is_cuda(input) && reaches(input)),
            _ => false,
        })
    }

    /// Whether the step compiles `file`, a real path, as its source or as a header.
    pub fn reads(&self, step: &Step, file: &Path) -> bool {
        let is_file = |header: &PathBuf| header.file_name() == file.file_name() && paths::real(header) == file;
        step.sources().any(|source| source == file) || self.headers(step).iter().any(is_file)
    }
}
