//! Choosing the compiles of a project to judge, each with the command that its build folder recorded.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::{Context, Result};

use super::{
    Change, CmakeProject,
    compile::Compile,
    language::{
        files::{Files, Origin},
        value::{Value, shown},
    },
    setup::{CONFIGURATIONS, Setup},
    traced,
};
use crate::{
    base::paths,
    facts::unit::Unit,
    nvcc::CompilerCommand,
    project::{
        query::{Gap, Question, Settings, Survey},
        recorded::{BuildFolder, Graph},
    },
};

/// Every CUDA source of the project at `source`, as `build` or else `settings` configure it.
pub fn survey(source: &Path, build: Option<&BuildFolder>, settings: &Settings) -> Result<Survey> {
    let files = Rc::new(Files::default());
    let setup = Setup::new(source, build, settings, &files)?;
    let is_as_recorded = settings.definitions.is_empty()
        && settings.preset.is_none()
        && (settings.configuration.is_none() || setup.is_multi_config());
    let (project, recorded) = if settings.trace {
        let (project, graph) = traced::configure(setup, files, build)?;
        let recorded = recorded_compiles(&graph, &project.setup);
        (project, Some(recorded))
    } else {
        let graph = build.filter(|_| is_as_recorded).map(BuildFolder::graph).transpose()?;
        let recorded = graph.map(|graph| recorded_compiles(&graph, &setup));
        (CmakeProject::evaluate(setup, files)?, recorded)
    };
    let options = project.options();
    let with_options = |unit| Unit { options: options.clone(), ..unit };
    Ok(match recorded {
        Some(recorded) => {
            let units = recorded.iter().map(|(file, command)| project.recorded_unit(file, command, settings.gpu));
            Survey { units: units.map(with_options).collect(), gaps: Vec::new() }
        }
        None => {
            let units = project.compiles.all.iter().map(|compile| project.unit(compile, None, settings.gpu));
            Survey { units: units.map(with_options).collect(), gaps: project.gaps() }
        }
    })
}

/// The compiles of one source in a build folder.
pub fn source(question: &Question) -> Result<Vec<Unit>> {
    let project = project_for(question)?;
    let units = match question.command {
        Some(command) => vec![project.recorded_unit(question.source, command, question.gpu)],
        None => project.compiles_of(question.source).map(|compile| project.unit(compile, None, question.gpu)).collect(),
    };
    Ok(units.into_iter().map(|unit| Unit { options: project.options(), ..unit }).collect())
}

pub(super) fn project_for(question: &Question) -> Result<CmakeProject> {
    let build = question.build.context("there is no build folder")?;
    let source = build.source.as_ref().context("the build folder does not name its sources")?;
    let files = Rc::new(Files::default());
    let mut setup = Setup::new(source, Some(build), &Settings::default(), &files)?;
    if let Some(name) = question.command.and_then(|command| configuration_of(command, &setup)) {
        setup.configuration = name;
    }
    CmakeProject::evaluate(setup, files)
}

/// The configuration that a command of a multi-config build belongs to, which is a folder in its object's path.
fn configuration_of(command: &CompilerCommand, setup: &Setup) -> Option<String> {
    let object = Path::new(command.value("-o")?);
    let names = setup.cached("CMAKE_CONFIGURATION_TYPES").split(';').chain(CONFIGURATIONS);
    names.filter(|_| setup.is_multi_config()).find(|&name| object.iter().any(|part| part == name)).map(String::from)
}

fn recorded_compiles(graph: &Graph, setup: &Setup) -> Vec<(PathBuf, CompilerCommand)> {
    let is_judged = |command: &CompilerCommand| {
        configuration_of(command, setup).is_none_or(|name| name.eq_ignore_ascii_case(&setup.configuration))
    };
    let steps = graph.steps.iter().filter_map(|step| {
        Some((step, step.command().filter(|command| command.compiles_cuda() && is_judged(command))?))
    });
    steps.flat_map(|(step, command)| step.sources().map(|source| (source, command.clone()))).collect()
}

impl CmakeProject {
    fn compiles_of(&self, file: &Path) -> impl Iterator<Item = &Compile> {
        let is_file = move |compile: &&Compile| compile.source == file || paths::real(&compile.source) == file;
        self.compiles.named_as(file).filter(is_file)
    }

    /// The compile that a recorded command carries out. Its object lies in a folder named after the target.
    pub(super) fn compile_for(&self, file: &Path, command: Option<&CompilerCommand>) -> Option<&Compile> {
        let object = Path::new(command.and_then(|command| command.value("-o")).unwrap_or_default());
        let is_own = |compile: &&Compile| {
            compile.target.as_ref().is_some_and(|target| object.iter().any(|part| *part == *format!("{target}.dir")))
        };
        self.compiles_of(file)
            .find(is_own)
            .or_else(|| self.compiles_of(file).min_by_key(|compile| compile.target.is_some()))
    }

    fn options(&self) -> BTreeMap<String, String> {
        let names =
            self.model.switches.iter().filter(|(name, switch)| switch.declared || self.setup.cache.contains_key(*name));
        // An option that is declared under an unknown condition has its value wherever it exists.
        let known = |value: Value| value.given(value.exists()).known().map(String::from);
        names.filter_map(|(name, _)| Some((name.clone(), known(self.model.variable(0, name))?))).collect()
    }

    /// What keeps the list of sources from being whole.
    fn gaps(&self) -> Vec<Gap> {
        let gap = |at: Origin, what: String| Gap { at: Some(self.place(at)), what };
        let mut gaps: Vec<_> = self.compiles.gaps.iter().map(|(at, what)| gap(*at, what.clone())).collect();
        if let Some((at, message)) = self.model.refusal() {
            gaps.push(gap(
                at,
                format!("CMake would stop here: {}", shown(&message.split_whitespace().collect::<Vec<_>>().join(" "))),
            ));
        } else if self.compiles.all.is_empty() {
            let builds_cuda =
                |change: &Change| self.variant(change).is_some_and(|variant| !variant.compiles.all.is_empty());
            if let Some(Change::Define(entries)) =
                self.changes_near(&[], &["CUDA", "GPU"]).into_iter().find(builds_cuda)
            {
                let (name, value) = &entries[0];
                gaps.extend(self.model.switches.get(name).map(|switch| {
                    gap(switch.at, format!("CUDA is built only with -D{name}={value}; pass that to `check`"))
                }));
            }
        }
        gaps.dedup();
        gaps
    }
}
