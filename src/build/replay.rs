//! Running a plan: the recorded commands, rewritten, with every output in our own folder.

use std::{
    cell::Cell,
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::Result;
use rayon::prelude::*;

use super::{
    Settings,
    cures::{Curable, Cures},
    instrumentation,
    jobs::{DEPENDENCY_FILE, HERE, Job, Results},
    plan::{Purpose, ReplayPlan},
    shim,
};
use crate::{
    artifact::loader::Environment,
    base::{paths, progress::Progress},
    instrument::Instrumentation,
    nvcc::CompilerCommand,
    project::recorded::{Action, Step},
};

pub struct Replay<'a> {
    pub plan: &'a ReplayPlan<'a>,
    pub settings: Settings,
    pub instrumentation: &'a Instrumentation,
    pub workspace: &'a Path,
    /// Where the replaced shared libraries will be.
    pub library_folders: Vec<PathBuf>,
    pub dry_run: bool,
}

#[derive(Default)]
pub struct Replayed {
    /// The new file for each recorded output.
    pub products: HashMap<PathBuf, PathBuf>,
    pub commands: Vec<String>,
    /// Sources on which `-G` failed.
    pub lines_only: Vec<PathBuf>,
}

impl Replay<'_> {
    pub fn run(&self) -> Result<Replayed> {
        let progress = Progress::new(self.plan.steps.len());
        let mut replayed = Replayed::default();
        if !self.instrumentation.sites.is_empty() {
            // Compiled here once, before the steps that would each find it missing.
            shim::intercept_compilers(self.workspace, &mut Environment::default(), self.dry_run)?;
        }
        // Compiles need nothing that is replayed and run side by side; the rest go in order.
        let (compiles, rest): (Vec<_>, Vec<_>) =
            self.plan.steps.iter().partition(|(step, _)| step.compiles() && !step.links());
        for batch in [&compiles[..]].into_iter().chain(rest.chunks(1)) {
            let done =
                batch.par_iter().map(|&&(step, purpose)| self.step(step, purpose, &replayed.products, &progress));
            for done in done.collect::<Result<Vec<_>>>()? {
                replayed.products.extend(done.products);
                replayed.commands.extend(done.commands);
                replayed.lines_only.extend(done.lines_only);
            }
        }
        Ok(replayed)
    }

    fn step(
        &self,
        step: &Step,
        purpose: Purpose,
        made: &HashMap<PathBuf, PathBuf>,
        progress: &Progress,
    ) -> Result<Replayed> {
        let results = Results::in_workspace(self.workspace);
        let is_counted = Cell::new(false);
        let attempt = |settings| {
            let (job, mut commands) = (self.job(step, purpose, settings, made)?, Vec::new());
            if self.dry_run {
                return Ok((results.product_of(&job), results.commands_of(&job)));
            }
            let starting = || {
                commands = results.commands_of(&job);
                if !is_counted.replace(true) {
                    progress.step(Some(&self.describe(step, purpose)));
                }
            };
            Ok((results.obtain(&job, starting, |_| Ok(()))?, commands))
        };
        let ((product, commands), settings) =
            match step.command().filter(|_| purpose == Purpose::Debug && step.compiles_cuda()) {
                Some(command) => {
                    let compile = Curable { command, folder: &step.folder, results: &results };
                    compile.with_cures(self.settings, |line| progress.say(line), attempt)?
                }
                None => (attempt(self.settings)?, self.settings),
            };
        if !is_counted.get() {
            progress.step(None);
        }
        let lines_only = step.sources().filter(|_| settings.level != self.settings.level).collect();
        Ok(Replayed { products: [(step.output().into(), product)].into(), commands, lines_only })
    }

    fn job(&self, step: &Step, purpose: Purpose, settings: Settings, made: &HashMap<PathBuf, PathBuf>) -> Result<Job> {
        let product = paths::name(step.output());
        let output = Path::new(HERE).join(&product);
        let replacement = |word: &str| {
            let file = paths::real(step.folder.join(word));
            let new = if file == step.output() { Some(&output) } else { made.get(&file) };
            new.map(|new| new.to_string_lossy().into_owned())
        };
        let mut inputs: Vec<_> =
            step.inputs.iter().map(|input| made.get(&paths::real(input)).unwrap_or(input).clone()).collect();
        let mut environment = Environment::default();
        let calls = match &step.action {
            Action::Compiler(recorded) => {
                let mut command = recorded.clone();
                command.absorb_environment();
                settings.apply(&mut command, purpose == Purpose::Debug, step.output(), self.workspace)?;
                self.instrument(step, purpose, settings.cures, &mut command, &mut environment)?;
                command.write_only(&output);
                command.replace_inputs(replacement);
                self.lead_to_new_libraries(&mut command, step, made);
                if step.compiles() && !step.links() && step.sources().count() == 1 {
                    command.push(&["-MD", "-MF", &format!("{HERE}/{DEPENDENCY_FILE}")]);
                } else {
                    inputs.extend(self.plan.graph.headers(step));
                }
                vec![command.words()]
            }
            Action::Archiver(calls) => calls
                .iter()
                .map(|call| call.iter().map(|word| replacement(word).unwrap_or_else(|| word.clone())).collect())
                .collect(),
            Action::Alias | Action::Custom => Vec::new(),
        };
        Ok(Job { folder: step.folder.clone(), calls, environment, product, inputs, ..Job::default() })
    }

    fn instrument(
        &self,
        step: &Step,
        purpose: Purpose,
        cures: Cures,
        command: &mut CompilerCommand,
        environment: &mut Environment,
    ) -> Result<()> {
        if self.instrumentation.sites.is_empty() && !cures.edit_ptx() {
            return Ok(());
        }
        let has_sites =
            purpose == Purpose::Debug && command.compiles_cuda() && self.plan.holders.contains(step.output());
        instrumentation::leave_readable(command, has_sites);
        if has_sites || cures.edit_ptx() {
            instrumentation::request(self.instrumentation, cures, environment)?;
            shim::intercept_compilers(self.workspace, environment, self.dry_run)?;
        }
        Ok(())
    }

    /// Makes `-l` find the libraries that were rebuilt, and the loader too.
    fn lead_to_new_libraries(&self, command: &mut CompilerCommand, step: &Step, made: &HashMap<PathBuf, PathBuf>) {
        let libraries = step.inputs.iter().filter_map(|input| made.get(&paths::real(input)));
        let libraries: Vec<_> =
            libraries.filter(|library| library.extension().is_none_or(|extension| extension != "o")).collect();
        // Those that were named by their paths are replaced already.
        let searched = command.linker_inputs();
        let is_searched = |library: &&&PathBuf| {
            searched.iter().any(|file| file != **library && file.file_name() == library.file_name())
        };
        let folders: Vec<_> = libraries.iter().filter(is_searched).filter_map(|library| library.parent()).collect();
        folders.iter().for_each(|folder| command.insert(&[&format!("-L{}", folder.display())]));
        if step.links() && libraries.iter().any(|library| paths::name(library).contains(".so")) {
            // Where the new library lies now, the linker cannot find what that needs in turn.
            command.push(&["-Xlinker", "--allow-shlib-undefined"]);
            for folder in &self.library_folders {
                command.insert(&["-Xlinker", &format!("-rpath={}", folder.display())]);
            }
        }
    }

    fn describe(&self, step: &Step, purpose: Purpose) -> String {
        match purpose {
            _ if matches!(step.action, Action::Archiver(_)) => format!("Archiving {}", paths::name(step.output())),
            _ if !step.compiles() => format!("Linking {}", paths::name(step.output())),
            Purpose::Debug => format!("Compiling {} with {}", sources(step), self.settings.flags(step.compiles_cuda())),
            Purpose::OutOfDate => format!("Compiling {}, which is out of date", sources(step)),
            _ => format!("Compiling {} to match", sources(step)),
        }
    }
}

fn sources(step: &Step) -> String {
    step.sources().map(|source| paths::shown(&source)).collect::<Vec<_>>().join(", ")
}
