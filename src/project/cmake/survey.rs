//! Choosing the compiles of a project to judge, each with the command that its build folder recorded.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::{Context, Result};

use super::{
    CmakeProject,
    compile::Compile,
    external,
    language::{
        files::{Files, Origin},
        value::{Value, shown},
    },
    model::Model,
    setup::{CONFIGURATIONS, Setup},
    traced,
};
use crate::{
    base::{paths, text},
    facts::unit::Unit,
    nvcc::{CompilerCommand, Dialect, is_nvcc_wrapper},
    project::{
        query::{CmakeCall, Gap, Question, Settings, Survey},
        recorded::{BuildFolder, Graph},
    },
};

/// How deeply superbuilds may nest.
const MAX_NESTING: usize = 3;

/// Every CUDA source of the project at `source`, as `build` or else `settings` configure it.
pub fn survey(source: &Path, build: Option<&BuildFolder>, settings: &Settings) -> Result<Survey> {
    survey_inside(source, build, settings, 0)
}

fn survey_inside(source: &Path, build: Option<&BuildFolder>, settings: &Settings, depth: usize) -> Result<Survey> {
    let files = Rc::new(Files::default());
    let mut setup = Setup::new(source, build, settings, &files)?;
    let is_as_recorded = settings.definitions.is_empty()
        && settings.preset.is_none()
        && (settings.configuration.is_none() || setup.is_multi_config());
    let mut survey = Survey::default();
    let (project, recorded) = if settings.trace {
        let (project, graph) = traced::configure(setup, files, build)?;
        let recorded = recorded_compiles(&graph, &project.setup);
        (project, Some(recorded))
    } else if let Some(build) = build.filter(|_| is_as_recorded) {
        let recorded = recorded_compiles(&build.graph()?, &setup);
        setup.compiles_cxx_as_cuda = recorded.iter().any(|(_, command)| is_wrapped(command));
        // Build files that cannot be read cost only the line at fault.
        let project = CmakeProject::evaluate(setup.clone(), files.clone());
        (project.unwrap_or_else(|_| CmakeProject::of(setup, files, Model::default())), Some(recorded))
    } else {
        let (project, switch) = CmakeProject::with_cuda(setup, files)?;
        survey.switches.extend(switch.map(|(name, value)| format!("-D{name}={value}")));
        (project, None)
    };
    survey.units = match &recorded {
        Some(recorded) => {
            recorded.iter().map(|(file, command)| project.recorded_unit(file, command, settings.gpu)).collect()
        }
        None => project.compiles.all.iter().map(|compile| project.unit(compile, None, settings.gpu)).collect(),
    };
    let options = project.options();
    survey.units.iter_mut().for_each(|unit| unit.options = options.clone());
    if recorded.is_none() {
        survey.gaps = project.gaps();
    }
    let inner_builds = build.filter(|_| is_as_recorded).map(BuildFolder::nested).unwrap_or_default();
    let is_followed = |(_, call): &&(_, CmakeCall)| depth < MAX_NESTING && call.source != source;
    for external @ (_, call) in project.model.external.iter().filter(is_followed) {
        let build = inner_builds.iter().find(|inner| inner.source.as_ref() == Some(&call.source));
        let plain = Settings { gpu: settings.gpu, is_for_release: settings.is_for_release, ..Settings::default() };
        let settings = if build.is_some() { plain } else { call.settings(&plain) };
        let mut inner = survey_inside(&call.source, build, &settings, depth + 1)?;
        // With a switch that the call does not pass, it would be another build.
        if inner.switches.is_empty() && !inner.units.is_empty() {
            inner.units.iter_mut().for_each(|unit| project.blame_call(external, unit));
            survey.extend(inner);
        }
    }
    Ok(survey)
}

/// The compiles of one source in a build folder.
pub fn source(question: &Question) -> Result<Vec<Unit>> {
    let project = project_for(question)?;
    let mut units: Vec<_> = match question.command {
        Some(command) => vec![project.recorded_unit(question.source, command, question.gpu)],
        None => project.compiles_of(question.source).map(|compile| project.unit(compile, None, question.gpu)).collect(),
    };
    units.iter_mut().for_each(|unit| unit.options = project.options());
    question.build.and_then(|build| external::blame_superbuild(build, &mut units));
    Ok(units)
}

/// Whether nvcc compiles a source that CMake takes for C++.
fn is_wrapped(command: &CompilerCommand) -> bool {
    command.dialect == Dialect::Nvcc && !command.has("-x") && !command.sources().any(|source| source.ends_with(".cu"))
}

pub(super) fn project_for(question: &Question) -> Result<CmakeProject> {
    let build = question.build.context("there is no build folder")?;
    let source = build.source.as_ref().context("the build folder does not name its sources")?;
    let files = Rc::new(Files::default());
    let mut setup = Setup::new(source, Some(build), &Settings::default(), &files)?;
    if let Some(name) = question.command.and_then(|command| configuration_of(command, &setup)) {
        setup.configuration = name;
    }
    setup.compiles_cxx_as_cuda = question.command.is_some_and(is_wrapped);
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
    let wrapper = Some(setup.cached("CMAKE_CXX_COMPILER")).filter(|compiler| is_nvcc_wrapper(Path::new(compiler)));
    let for_cuda = |command: &CompilerCommand| match command.compiles_cuda() {
        true => Some(command.clone()),
        false => (wrapper == Some(&command.program)).then(|| command.as_wrapped()),
    };
    let steps =
        graph.steps.iter().filter_map(|step| Some((step, for_cuda(step.command().filter(|it| is_judged(it))?)?)));
    steps.flat_map(|(step, command)| step.sources().map(move |source| (source, command.clone()))).collect()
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
        if let Some(refusal) = self.model.refusal().filter(|it| it.is_proved && !self.is_set_by_caller(it.at)) {
            let message = shown(&refusal.message.split_whitespace().collect::<Vec<_>>().join(" "));
            gaps.push(gap(refusal.at, format!("CMake would stop here: {message}")));
        }
        if self.compiles.all.is_empty() {
            let (mentions, _) = self.mentions(|text| {
                let words = ["nvcc_wrapper", "kokkos_launch_compiler", "find_package(Kokkos", "Kokkos::kokkos"];
                words.iter().filter_map(|word| text.find(word)).collect()
            });
            let what = "C++ sources become CUDA through Kokkos's wrapper, which only a build folder shows: check that";
            gaps.extend(mentions.first().map(|&at| gap(at, what.into())));
        }
        let mut seen = HashSet::new();
        gaps.retain(|gap| seen.insert(gap.to_string()));
        gaps
    }

    /// Whether a condition around a command tests a variable that the project's `setup.py` passes to CMake.
    fn is_set_by_caller(&self, command: Origin) -> bool {
        let script = text::read(&self.setup.source.join("setup.py")).unwrap_or_default();
        let conditions = self.conditions_around(command);
        conditions.iter().flat_map(|it| &it.arguments).any(|name| script.contains(&format!("-D{}=", name.raw)))
    }
}
