//! Which lines of a debug copy are to be instrumented, and which of them were.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::Request;
use crate::{
    artifact::Artifact,
    base::{level::DebugLevel, location::Location, paths, place::Place, text, workspace},
    facts::breakpoint::Breakpoint,
    instrument::{self, Instrumentation, Kind, Report, Site},
    nvcc::Dialect,
    project::model::{Origin, Project},
    source::{LambdaForm, Outline},
    verdict::{Assessment, Program, Target},
};

/// What to add for the breakpoints, which are in the order of the request's locations.
pub fn wanted(breakpoints: &[(Breakpoint, Vec<Target>)], request: &Request) -> Instrumentation {
    let on_device =
        breakpoints.iter().zip(request.locations.iter().enumerate()).flat_map(|((_, targets), location)| {
            targets.iter().filter(|target| target.device).map(move |target| (location, target))
        });
    let sources = || on_device.clone().filter_map(|(_, target)| text::read(&target.file).ok()).collect();
    let hunt = request.instrumentation.hunt.for_compiler(request.threads, sources);
    let site = |((at, location), target): ((usize, &Location), &Target)| {
        let is_hunted = !hunt.is_empty() && !request.plain_locations.contains(location);
        let kind = if is_hunted { hunt.kind(at, matches!(location, Location::Line { .. })) } else { Kind::Guard };
        let needs_guard = || is_hunted || request.needs_guards() || starts_body(target);
        // The other instances of a template share the line.
        let is_wanted = kind.is_nan() || target.symbols.is_empty() && needs_guard();
        is_wanted.then(|| Site { file: target.file.clone(), line: target.line, kind })
    };
    let mut sites: Vec<_> = on_device.clone().filter_map(site).collect();
    sites.dedup();
    if request.seeks_any_nan() {
        sites.push(Site { file: PathBuf::new(), line: 0, kind: Kind::NanAnywhere });
    }
    let serialized = |at: &Place| Some(Site { file: at.file.clone(), line: at.line?, kind: Kind::SerializeLanes });
    sites.extend(request.fault.as_ref().and_then(serialized));
    sites.retain(|_| request.settings.level == DebugLevel::Full);
    Instrumentation { sites, hunt, ..Instrumentation::default() }
}

/// Whether a lambda or a device function begins on the line with a statement. Without a guard, the debugger would stop
/// there before the arguments are in place.
fn starts_body(target: &Target) -> bool {
    let outline = Outline::of(&text::read(&target.file).unwrap_or_default());
    let lambdas = outline.lambdas.iter().filter(|lambda| lambda.form != LambdaForm::Call);
    let mut bodies = lambdas.map(|lambda| &lambda.definition).chain(&outline.definitions);
    let code = outline.code(target.line);
    let has_statement = code.split_once('{').is_some_and(|(_, rest)| rest.contains(';'));
    has_statement && !code.contains("__global__") && bodies.any(|body| body.brace_line == target.line)
}

/// Refuses, before any build, a hunt that only instrumentation can serve where clang compiles any of the code to search.
pub fn require_nvcc(
    assessments: &[Assessment],
    program: Option<&Program>,
    project: &Project,
    request: &Request,
) -> Result<()> {
    let Some(option) = request.instrumentation.hunt.option_without_fallback() else { return Ok(()) };
    let steps: Vec<Origin> = match program {
        _ if !request.locations.is_empty() => assessments.iter().flat_map(|found| found.steps.clone()).collect(),
        Some(program) => program.files.iter().flat_map(|file| file.compile_steps()).collect(),
        None => project.steps().collect(),
    };
    let is_by_clang = |origin: &&Origin| {
        origin.step.command().is_some_and(|command| command.compiles_cuda() && command.dialect != Dialect::Nvcc)
    };
    if let Some(source) = steps.iter().filter(is_by_clang).find_map(|origin| origin.step.sources().next()) {
        bail!(
            "{option} adds code between nvcc's steps, and {} is compiled by clang: build it with nvcc, or give -b a \
             location that it does not hold",
            paths::shown(&source)
        );
    }
    Ok(())
}

pub fn has_another_hunt(file: &Path, request: &Request) -> bool {
    let tags = Artifact::open(file).map(|built| instrument::tags(built.bytes())).unwrap_or_default();
    tags.iter().any(|(_, report)| !report.hunt.is_empty() && report.hunt != request.instrumentation.hunt)
}

/// The sites whose tags are in these files, each on the line that it came to, with its report in each module.
pub fn present<'a>(files: impl Iterator<Item = &'a PathBuf>, request: &Request) -> Result<Vec<(Site, Report)>> {
    let (mut found, wanted) = (Vec::new(), &request.instrumentation);
    for file in files.filter(|file| workspace::holds(file)) {
        let shown = paths::shown(file);
        for (tag, report) in instrument::tags(Artifact::open(file)?.bytes()) {
            ensure!(
                tag.aim.is_all() || tag.aim == request.threads,
                "{shown} is a debug copy that stops only in {}; name your own program instead",
                tag.aim
            );
            ensure!(
                report.hunt.is_empty() || report.hunt == wanted.hunt,
                "{shown} is a debug copy with another hunt compiled in; name your own program instead"
            );
            let site = wanted.sites.get(tag.site).map(|site| match report.hunt.is_empty() && site.kind.is_hunt() {
                true => Site { line: tag.line, kind: Kind::Guard, ..site.clone() },
                false => Site { line: tag.line, ..site.clone() },
            });
            found.extend(site.map(|site| (site, report)).filter(|own| !found.contains(own)));
        }
    }
    Ok(found)
}
