//! From a request to a program that has been seen to stop where it was asked to.

use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};

use super::{
    Request, configure,
    plan::{Plan, Purpose},
    recorded_build::{self, Product, Role},
    request::DebugBuild,
};
use crate::{
    artifact::loader::Environment,
    base::{level::DebugLevel, paths, text},
    facts::breakpoint::{Breakpoint, Reason, Verdict},
    project::{
        mirror::Mirror,
        surroundings::{Origin, Surroundings},
    },
    rules::{Judgement, RuleSet, Severity},
    verdict::{self, Assessment, Program, Target},
};

/// What to launch, and what was learnt on the way.
#[derive(Default)]
pub struct Prepared {
    pub build: DebugBuild,
    /// Each location as it stands in that program. In a dry run, as it stands in the original.
    pub breakpoints: Vec<(Breakpoint, Vec<Target>)>,
    /// Whether every location will stop at the level that was asked for.
    pub is_ready: bool,
    /// The files that hold the breakpoints' code.
    pub artifacts: Vec<PathBuf>,
    /// The project's files whose device code has full debug info.
    pub debuggable: Vec<PathBuf>,
    /// The copy of the sources that the debug info names, if cubreak made one.
    pub mirror: Option<Mirror>,
    pub judgement: Judgement,
}

pub fn prepare(request: &Request, rules: &RuleSet) -> Result<Prepared> {
    let (project, path) = find_program(request)?;
    let original = path.exists().then(|| Program::load(&path, &Environment::default(), &project)).transpose()?;
    let mut before = original.as_ref().map(|program| assess(program, request)).transpose()?.unwrap_or_default();

    let mut build = match rebuild(&project, &path, original.as_ref(), &before, request)? {
        Some(build) => build,
        None => DebugBuild { program: paths::current().join(&path), ..DebugBuild::default() },
    };
    build.facts.original = path;
    build.facts.asserts_silenced = silenced_asserts(&before, request);
    let mut prepared =
        Prepared { judgement: rules.judge(&build.facts)?, mirror: project.mirror.clone(), ..Prepared::default() };

    if build.replaced.is_empty() {
        if let Some(original) = &original {
            prepared.describe(original, &mut before, request, rules)?;
        }
    } else if request.dry_run {
        prepared.is_ready = true;
        prepared.breakpoints =
            before.into_iter().map(|found| (found.facts.clone(), found.expected_targets())).collect();
    } else {
        // The flags are never taken on trust.
        let copy = Program::load(&build.program, &build.environment, &project)?;
        prepared.describe(&copy, &mut assess(&copy, request)?, request, rules)?;
    }
    if request.locations.is_empty() {
        prepared.artifacts = build.replaced.iter().map(|(_, new)| new.clone()).collect();
    }
    Ok(Prepared { build, ..prepared })
}

fn assess<'p>(program: &Program<'p>, request: &Request) -> Result<Vec<Assessment<'p>>> {
    request.locations.iter().map(|location| program.assess(location, request.settings.gpu)).collect()
}

fn suffices(assessment: &Assessment, level: DebugLevel) -> bool {
    assessment.is_ready() || level == DebugLevel::Lines && assessment.facts.verdict == Verdict::StopsWithoutVariables
}

impl Prepared {
    fn describe(
        &mut self,
        program: &Program,
        assessments: &mut [Assessment],
        request: &Request,
        rules: &RuleSet,
    ) -> Result<()> {
        self.is_ready = assessments.iter().all(|found| suffices(found, request.settings.level));
        for assessment in assessments {
            let explanation = verdict::explain(assessment, program, request.settings.gpu, rules)?;
            let (mut judgement, is_enough) = (explanation.causes, suffices(assessment, request.settings.level));
            judgement.merge(explanation.symptoms);
            // Notes are for people who run the debugger themselves.
            judgement
                .findings
                .retain(|finding| finding.level == Severity::Warning || finding.level == Severity::Error && !is_enough);
            self.judgement.merge(judgement);
            self.artifacts.extend(
                assessment
                    .facts
                    .artifact
                    .iter()
                    .map(paths::real)
                    .filter(|file| !self.artifacts.contains(file))
                    .collect::<Vec<_>>(),
            );
            self.breakpoints.push((assessment.facts.clone(), assessment.targets.clone()));
        }
        self.debuggable = program.debuggable_files(request.settings.gpu)?;
        Ok(())
    }
}

/// The program that a request means, which may not be built yet, and the project around it.
fn find_program(request: &Request) -> Result<(Surroundings, PathBuf)> {
    let own_folder = || {
        configure::build(
            &configure::source_folder().context("no CMakeLists.txt was found in or above this folder")?,
            request,
        )
    };
    if request.preset.is_some() || !request.definitions.is_empty() {
        return own_folder();
    }
    let project = Surroundings::of(request.program.as_deref());
    let built = match &request.program {
        Some(path) => path.exists().then(|| path.clone()),
        None => verdict::the_program(&request.locations, &project, request.settings.gpu)?,
    };
    match (built, project.builds.first()) {
        (Some(path), _) => Ok((project, path)),
        (None, Some(build)) => {
            let graph = build.graph().map_err(|error| anyhow::anyhow!("{error:#}"))?;
            let path = configure::choose_products(graph, &project, request)?.0.output().into();
            Ok((project, path))
        }
        (None, None) if configure::source_folder().is_some() => own_folder(),
        (None, None) => match &request.program {
            Some(path) => bail!("{} does not exist", path.display()),
            None => bail!("no program, build folder or CMakeLists.txt was found around this folder"),
        },
    }
}

/// Makes the copy. `None` if none is needed, or none can help.
fn rebuild(
    project: &Surroundings,
    path: &Path,
    original: Option<&Program>,
    before: &[Assessment],
    request: &Request,
) -> Result<Option<DebugBuild>> {
    let settings = request.settings;
    let lacking: Vec<_> =
        before.iter().filter(|found| !suffices(found, settings.level) || settings.register_cap.is_some()).collect();
    let is_curable = |found: &&Assessment| {
        found.is_ready() || found.facts.curable || settings.asserts && found.facts.reason == Reason::AssertDisabled
    };
    let (origin, products) = products(project, path, original, before);
    let Some(Origin { build, graph, .. }) = origin else {
        if lacking.is_empty() || !lacking.iter().all(is_curable) {
            return Ok(None);
        }
        let cause =
            project.unreadable().unwrap_or_else(|| "no build folder around it recorded how it was built".into());
        bail!("cannot make a debug copy of {}: {cause}", paths::shown(path));
    };

    let files: Vec<_> = match original {
        Some(_) => lacking.iter().flat_map(|found| found.files.clone()).collect(),
        None => request.locations.iter().flat_map(|location| project.files_meant_by(location)).collect(),
    };
    let outputs: Vec<_> = products.iter().map(|product| product.step.output()).collect();
    let candidates = graph.steps_behind(outputs.iter().copied()).into_iter();
    let holders = candidates.filter(|step| files.iter().any(|file| graph.reads(step, &project.as_built(file))));
    let holders: HashSet<_> = holders.map(|step| step.output()).collect();
    let plan = Plan::new(graph, &outputs, &holders, request)?;

    // An edit since the build may have given code to a line that had none.
    let is_stale = || {
        Plan::new(graph, &outputs, &HashSet::new(), &Request { all: false, ..request.clone() })
            .is_ok_and(|plan| plan.has(Purpose::OutOfDate))
    };
    if plan.steps.is_empty() || !lacking.iter().all(is_curable) && !is_stale() {
        return Ok(None);
    }
    let mut made = recorded_build::make(build, &plan, &products, path, request)?;
    made.facts.newer_build_file = build.folder.newer_build_file(graph);
    made.sources = made.sources.iter().map(|source| project.as_written(source)).collect();
    Ok(Some(made))
}

/// The files of a launch that one build folder makes, with the first of their steps.
fn products<'p>(
    project: &'p Surroundings,
    path: &Path,
    original: Option<&Program<'p>>,
    before: &[Assessment],
) -> (Option<Origin<'p>>, Vec<Product<'p>>) {
    let made_here = |file: &Path| project.steps().find(|origin| origin.step.output() == paths::real(file));
    let mut found = Vec::new();
    match original {
        Some(program) => {
            for (at, file) in program.files.iter().enumerate() {
                let role = if at == 0 { Role::Program } else { Role::Linked };
                let origin = file.origin.or_else(|| {
                    project
                        .namesake_of(&file.artifact.path)
                        .filter(|_| before.iter().any(|found| found.is_held_by(&file.artifact.path)))
                });
                found.extend(origin.map(|origin| (paths::real(&file.artifact.path), origin, role)));
            }
        }
        None => found.extend(made_here(path).map(|origin| (path.to_owned(), origin, Role::Program))),
    }
    let plugins: BTreeSet<_> = before.iter().flat_map(|found| &found.plugins).collect();
    found
        .extend(plugins.into_iter().filter_map(|plugin| Some((paths::real(plugin), made_here(plugin)?, Role::Opened))));
    let Some(first) = found.first().map(|&(_, origin, _)| origin) else { return (None, Vec::new()) };

    found.retain(|(_, origin, _)| std::ptr::eq(origin.graph, first.graph));
    let mut products: Vec<_> =
        found.into_iter().map(|(file, origin, role)| Product { file, step: origin.step, role }).collect();
    // Libraries that are not built yet, or that only a plugin needs, were not among the loaded files.
    let behind = first.graph.replayable_steps(products.iter().map(|product| product.step.output()).collect::<Vec<_>>());
    let others: Vec<_> = behind
        .into_iter()
        .filter(|step| step.makes_library() && !products.iter().any(|known| known.step.output() == step.output()))
        .collect();
    products.extend(others.into_iter().map(|step| Product { file: step.output().into(), step, role: Role::Linked }));
    (Some(first), products)
}

/// The files of GPU breakpoints that have asserts and are compiled with `NDEBUG`.
fn silenced_asserts(assessments: &[Assessment], request: &Request) -> Vec<PathBuf> {
    let is_silenced = |found: &&Assessment| {
        found.steps.iter().filter_map(|origin| origin.step.command()).any(|command| command.defines("NDEBUG"))
    };
    let files = assessments
        .iter()
        .filter(|found| found.facts.device && !request.settings.asserts)
        .filter(is_silenced)
        .flat_map(|found| &found.files);
    let has_asserts =
        |file: &&PathBuf| text::read(file).is_ok_and(|text| crate::source::Outline::of(&text).mentions("assert", None));
    files.filter(has_asserts).cloned().collect::<BTreeSet<_>>().into_iter().collect()
}
