//! From a request to a program that has been seen to stop where it was asked to.

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::{Result, bail};

use super::{
    Request,
    driven::Wanted,
    expected,
    memory::Memory,
    on_import,
    prepared::{Prepared, assess, suffices},
    request::DebugBuild,
    route::Routes,
    sites,
    start::Start,
    subject::{self, Subject},
    supervise::NeverCompiled,
};
use crate::{
    artifact::{Artifact, Part},
    base::{location::Location, paths, progress, text},
    project::model::Project,
    rules::RuleSet,
    source::Outline,
    verdict::{Assessment, Program},
};

pub fn prepare(asked: &Request, rules: &RuleSet) -> Result<Prepared> {
    let mut request = asked.clone();
    let start = Start::settle(&mut request)?;
    let remembered_as = request.program.clone().or_else(|| {
        Memory::is_kept_for(&request.folder)
            .then(|| subject::built_program(&request, &request.project()).ok().flatten())?
    });
    let memory = Memory::of(&request.folder, remembered_as.as_deref());
    let subject = &Subject::of(&request, &start, memory.as_ref())?;
    let (project, path) = (&subject.project, subject.program.clone().unwrap_or_default());
    let is_judged = path.exists() && !subject.always_builds;
    let original = is_judged.then(|| Program::load(&path, &start.environment(), project)).transpose()?;
    // An extension's own build makes all its libraries.
    let misses_plugins = request.locations.is_empty() && subject.tool.as_ref().is_none_or(|tool| !tool.keeps_program());
    let searched = original.as_ref().filter(|_| misses_plugins && request.seeks_any_nan());
    if let Some(kernels) = searched.map(Program::kernel_of_each_plugin).filter(|kernels| !kernels.is_empty()) {
        return with_plugins(asked, kernels, rules);
    }
    let mut before = original.as_ref().map(|program| assess(program, &request)).transpose()?.unwrap_or_default();
    sites::require_nvcc(&before, original.as_ref(), project, &request)?;
    request.instrumentation = sites::wanted(&expected::breakpoints(&before, project, &request), &request);
    let is_on_device = !before.is_empty() && before.iter().all(|found| found.facts.device);
    request.settings.debugs_host = request.covers_every_file() || !is_on_device;
    let request = &request;

    let wanted = wanted(subject, original.as_ref(), &before, request);
    let routes = Routes { subject, original: original.as_ref(), before: &before, wanted: &wanted, memory, request };
    let made = match routes.make_copy() {
        Err(error) if subject.compiles_on_import && error.is::<NeverCompiled>() => None,
        Err(error) if would_do_as_it_is(original.is_some(), &before, request) => {
            progress::say(&format!("The program is run as it is: {error:#}"));
            None
        }
        made => made?,
    };
    let mut build = made.unwrap_or_else(|| DebugBuild { program: request.folder.join(&path), ..DebugBuild::default() });
    if subject.compiles_on_import {
        on_import::arrange(&mut build, &project.root, &wanted, request)?;
    }
    start.apply_to(&mut build);
    build.facts.original = path;
    build.facts.asserts_silenced = silenced_asserts(&before, request);
    let mut prepared = Prepared {
        judgement: rules.judge(&build.facts)?,
        hunt: request.instrumentation.hunt.clone(),
        ..Prepared::default()
    };

    if build.facts.compiled_on_import || request.dry_run && !build.replaced.is_empty() {
        // There is no copy to judge, so the breakpoints are taken on trust.
        prepared.breakpoints = expected::breakpoints(&before, project, request);
        prepared.is_ready = prepared.breakpoints.iter().all(|(_, targets)| !targets.is_empty());
        prepared.sites = request.instrumentation.sites.iter().map(|site| (site.clone(), Default::default())).collect();
    } else if !build.replaced.is_empty() {
        // The flags are never taken on trust.
        let by_tool = build
            .written_sources
            .as_ref()
            .map(|_| Project::at(&project.root, Vec::new()).built_as(build.opened.clone()));
        let mut copy = Program::load(&build.program, &build.environment, by_tool.as_ref().unwrap_or(project))?;
        if let Some(runtime) = request.settings.cpu_runtime {
            // It goes by the names of CUDA's own libraries too.
            copy.missing_libraries.retain(|name| !runtime.with_file_name(name).exists());
        }
        let is_new = |name: &&String| original.as_ref().is_some_and(|old| !old.missing_libraries.contains(name));
        if let Some(library) = copy.missing_libraries.iter().find(is_new) {
            bail!("the debug copy would not start: it needs {library}, which the loader cannot find");
        }
        prepared.describe(&copy, &mut assess(&copy, request)?, request, rules)?;
    } else if let Some(original) = &original {
        prepared.describe(original, &mut before, request, rules)?;
    }
    if request.locations.is_empty() {
        prepared.artifacts = build.replaced.iter().map(|(_, new)| new.clone()).collect();
    }
    if !request.dry_run && !build.facts.compiled_on_import {
        let files = prepared.artifacts.iter().chain([&build.program]);
        prepared.sites = sites::present(files, request)?;
    }
    Ok(Prepared { build, ..prepared })
}

/// Plugins are found by the locations in them, so each is given one, on which nothing is to stop.
fn with_plugins(request: &Request, kernels: Vec<Location>, rules: &RuleSet) -> Result<Prepared> {
    let widened = Request { plain_locations: kernels.clone(), locations: kernels, all: true, ..request.clone() };
    Ok(Prepared { breakpoints: Vec::new(), ..prepare(&widened, rules)? })
}

fn wanted(subject: &Subject, original: Option<&Program>, before: &[Assessment], request: &Request) -> Wanted {
    let mut wanted = Wanted { program: subject.program.clone(), ..Wanted::default() };
    for (at, location) in request.locations.iter().enumerate() {
        let judged = before.get(at).map(|found| found.files.clone()).filter(|files| !files.is_empty());
        let mut files = judged.unwrap_or_else(|| subject.project.files_meant_by(location));
        if files.is_empty() {
            // It may be a dependency's, outside the project.
            files.extend(location.file().cloned());
        }
        wanted.is_vague |= files.is_empty();
        wanted.files.extend(files);
    }
    wanted.files.extend(request.fault.iter().map(|fault| fault.file.clone()));
    wanted.plugins = before.iter().flat_map(|found| &found.plugins).map(paths::real).collect();
    let holders = before.iter().filter_map(|found| found.facts.artifact.as_ref());
    let is_built = subject.tool.as_ref().is_none_or(|tool| !tool.keeps_program());
    let own_program =
        subject.program.iter().filter(|it| is_built && paths::real(it).starts_with(&subject.project.root));
    wanted.holders = holders.chain(own_program).map(paths::real).collect();
    wanted.holders.dedup();
    // A kernel that cannot launch may end the program before the breakpoint.
    let lacks_code = |file: &Artifact, part: &Part| {
        let settings = request.settings;
        // nvcc links an empty module into every program, with no PTX.
        let is_empty = || part.module.images.is_empty() || file.code(part, 0).is_ok_and(|it| it.functions.is_empty());
        let has_no_image = |gpu| part.module.image_for(gpu, settings.ptx_policy()).is_none();
        !part.superseded && settings.gpu.is_some_and(has_no_image) && !is_empty()
    };
    let mut own = original.iter().flat_map(|program| &program.files).filter(|file| file.is_own);
    wanted.every_cuda_file = request.settings.cpu_runtime.is_some()
        || own.any(|file| file.artifact.parts.iter().any(|part| lacks_code(&file.artifact, part)));
    wanted
}

/// Whether the program would do as it is, though slowly or with less to tell.
fn would_do_as_it_is(is_built: bool, before: &[Assessment], request: &Request) -> bool {
    let has_all_else =
        request.settings.cpu_runtime.is_none() && before.iter().all(|found| suffices(found, request.settings.level));
    let gains = !request.instrumentation.sites.is_empty() || before.iter().any(|found| found.facts.linked_by_driver);
    // Beside run-time kernels, a search would otherwise pass for whole.
    is_built && has_all_else && gains && !request.settings.asserts && request.instrumentation.hunt.nan.is_none()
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
    let is_silent = |text: String| Outline::of(&text).mentions("assert", None) && !text.contains("undef NDEBUG");
    let has_asserts = |file: &&PathBuf| text::read(file).is_ok_and(is_silent);
    files.filter(has_asserts).cloned().collect::<BTreeSet<_>>().into_iter().collect()
}
