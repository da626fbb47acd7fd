//! What a launch may leave to the code that was compiled in. Only the copy's own tags are believed.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::{DebugRequest, Outcome};
use crate::{
    base::{location::Location, paths, workspace::Workspace},
    build::Prepared,
    debugger::{self, Breakpoint, CompiledIn, LaunchSpec},
    facts::launch::{Launch, Miss},
    instrument::{Hunt, Problem, Report, nan::Found, rows, source::expression},
    interpose::LaunchFiles,
    jit,
    record::{self, Recording},
};

const NO_CODE: &str = "no code could be added there, which needs nvcc or NVRTC, full debug info and a way to rebuild";

/// Refuses expressions and files that cannot serve, before anything is built.
pub(super) fn validate(request: &DebugRequest) -> Result<()> {
    let (hunt, is_recorded) = (&request.build.instrumentation.hunt, request.record.is_some());
    let is_fortran = request.build.locations.iter().filter_map(Location::file).any(|file| paths::is_fortran(file));
    for text in hunt.condition.iter().chain(hunt.values.iter().filter(|_| is_recorded)) {
        if expression::is_for_gdb(text) {
            ensure!(!is_recorded, "--record runs no debugger, and only gdb understands `{text}`");
        } else {
            expression::validate(text, is_fortran).with_context(|| format!("cannot use `{text}`"))?;
        }
    }
    if let Some(file) = &request.record {
        ensure!(hunt.values.len() <= rows::MAX_VALUES, "--record takes at most {} expressions", rows::MAX_VALUES);
        record::check_destination(file)?;
    }
    Ok(())
}

/// Marks the breakpoints that the GPU serves. Gives those whose condition does not compile, and fails where no
/// debugger could take over.
pub(super) fn apply(
    hunt: &Hunt,
    prepared: &Prepared,
    capture: Option<&jit::Run>,
    spec: &mut LaunchSpec,
) -> Result<Vec<Launch>> {
    let (mut refused, program) = (Vec::new(), spec.subject().to_owned());
    for (at, breakpoint) in spec.breakpoints.iter_mut().enumerate().filter(|(_, breakpoint)| breakpoint.is_hunted) {
        let is_built = at < prepared.breakpoints.len();
        if let Some(option) = hunt.option_without_fallback() {
            let location = &breakpoint.location;
            ensure!(breakpoint.is_on_device(), "{option} is for GPU code, and {location} is on the host");
        }
        let (own, outcome) = match capture.filter(|_| !is_built) {
            Some(run) => {
                (run.hunt(), if run.is_instrumented(&breakpoint.location) { Ok(Vec::new()) } else { Err(None) })
            }
            None => (&prepared.hunt, verify(breakpoint, prepared)),
        };
        match outcome {
            Ok(rejected_values) => {
                let (has_condition, values) = (own.condition.is_some(), own.values.clone());
                breakpoint.compiled_in =
                    Some(CompiledIn { has_condition, nth_launch: own.nth_launch, values, rejected_values });
            }
            Err(problem) => refused.extend(fall_back(hunt, breakpoint, problem)?),
        }
    }
    if hunt.nan.is_some() {
        let is_checked = capture.is_some() || prepared.sites.iter().any(|(site, _)| site.kind.is_nan());
        ensure!(
            is_checked,
            "--nan has no arithmetic to check in {}: {NO_CODE}\nif the program loads its kernels from elsewhere, name one with -b",
            paths::shown(&program)
        );
        let (searched, typed) = std::mem::take(&mut spec.breakpoints).into_iter().partition(|own| own.is_hunted);
        (spec.nan_search, spec.breakpoints) = (Some(searched), typed);
    }
    Ok(refused.into_iter().map(|miss| Launch { program: program.clone(), ..miss }).collect())
}

/// The values that were left out, if every copy of the breakpoint's line has its code, or else why one has not.
fn verify(breakpoint: &Breakpoint, prepared: &Prepared) -> Result<Vec<Problem>, Option<Problem>> {
    let mut rejected = Vec::new();
    for target in breakpoint.targets.iter().filter(|target| target.device) {
        let own = prepared.sites.iter().filter(|(site, _)| site.file == target.file && site.kind.is_hunt());
        let own = own.filter(|(site, _)| site.line == target.line && target.symbols.is_empty() || site.kind.is_nan());
        let reports: Vec<&Report> = own.map(|(_, report)| report).collect();
        let failures = reports.iter().filter_map(|report| report.failure.clone());
        match failures.min_by_key(|failure| failure.gdb_may_cope) {
            None if !reports.is_empty() => rejected.extend(reports.iter().flat_map(|own| own.rejected_values.clone())),
            failure => return Err(failure),
        }
    }
    Ok(rejected)
}

/// Leaves a breakpoint to the debugger, if that can serve it.
fn fall_back(hunt: &Hunt, breakpoint: &mut Breakpoint, problem: Option<Problem>) -> Result<Option<Launch>> {
    let (location, why) = (&breakpoint.location, problem.as_ref().map_or(NO_CODE, |problem| &problem.message));
    let expression = problem.as_ref().and_then(|problem| problem.expression.as_ref());
    let is_wrong = problem.as_ref().is_some_and(|problem| !problem.gdb_may_cope);
    if expression.is_some() && expression == hunt.condition.as_ref() && is_wrong {
        let (location, condition) = (Some(location.clone()), expression.cloned());
        let miss = Launch { miss: Miss::ConditionRefused, device: true, location, condition, ..Launch::default() };
        return Ok(Some(Launch { detail: Some(why.into()), ..miss }));
    }
    match (hunt.option_without_fallback(), expression) {
        (Some(_), Some(expression)) => bail!("`{expression}` does not compile at {location}: {why}"),
        (Some(option), None) => bail!("{option} cannot be used at {location}: {why}"),
        (None, _) => breakpoint.not_compiled_because = problem.map(|problem| problem.message),
    }
    Ok(None)
}

/// The same, once run-time kernels have been compiled. Nothing can take over then.
pub(super) fn review(capture: &jit::Run, prepared: &Prepared, spec: &LaunchSpec, outcome: &mut Outcome) -> Result<()> {
    if let Some(option) =
        capture.hunt().option_without_fallback().filter(|_| prepared.sites.is_empty() && !outcome.is_faulty)
    {
        ensure!(
            capture.has_instrumented(),
            "{option} saw no kernel that nvcc or NVRTC compiled, so nothing was checked"
        );
    }
    for (location, problem) in capture.failures() {
        let hunt = capture.hunt();
        match problem.expression {
            Some(condition) if Some(&condition) == hunt.condition.as_ref() => {
                outcome.misses.retain(|miss| miss.location.as_ref() != Some(&location));
                let (program, location, detail) = (spec.subject().into(), Some(location), Some(problem.message));
                let miss = Launch {
                    program,
                    miss: Miss::ConditionRefused,
                    device: true,
                    location,
                    detail,
                    ..Launch::default()
                };
                outcome.misses.push(Launch { condition: Some(condition), ..miss });
                outcome.is_faulty = true;
            }
            Some(expression) if hunt.max_rows.is_some() => {
                bail!("`{expression}` does not compile at {location}: {}", problem.message)
            }
            _ if hunt.condition.is_none() && hunt.option_without_fallback().is_none() => {}
            _ => bail!(
                "nothing could be compiled in at {location}: {}\nA condition with a `$` in it is left to the debugger.",
                problem.message
            ),
        }
    }
    Ok(())
}

/// What processes with no debugger leave of a hunt.
pub(super) enum Collection {
    Rows(Recording, PathBuf),
    /// A file for each rank that has met a NaN.
    Nans(LaunchFiles),
}

impl Collection {
    pub fn start(request: &DebugRequest, spec: &mut LaunchSpec) -> Result<Option<Self>> {
        let (hunt, dry_run) = (&request.build.instrumentation.hunt, request.build.dry_run);
        let workspace = || Workspace::open(&request.build.folder);
        if let Some(file) = &request.record {
            ensure!(
                spec.hooks.is_empty(),
                "--record cannot capture the kernels of a program that links NVRTC statically"
            );
            let recording =
                Recording::arrange(hunt, request.rank, &workspace()?.folder, &mut spec.environment, dry_run)?;
            Ok(Some(Self::Rows(recording, file.clone())))
        } else if hunt.nan.is_some() && (request.rank.is_some() || request.destination.is_job()) {
            Ok(Some(Self::Nans(debugger::quieten_other_ranks(&workspace()?.folder, &mut spec.environment, dry_run)?)))
        } else {
            Ok(None)
        }
    }

    pub fn finish(self, spec: &LaunchSpec, outcome: &mut Outcome) -> Result<()> {
        match self {
            Self::Rows(recording, file) => finish_recording(&recording, &file, spec, outcome)?,
            Self::Nans(files) => outcome.misses.extend(nan_in_other_rank(&files, spec, outcome)),
        }
        outcome.is_faulty |= !outcome.misses.is_empty();
        Ok(())
    }
}

/// The rank that met one first, unless the debugged rank has made its own.
fn nan_in_other_rank(files: &LaunchFiles, spec: &LaunchSpec, outcome: &Outcome) -> Option<Launch> {
    let own = outcome.observed.nan.as_ref().and_then(|stop| stop.nan.as_ref());
    let (rank, _) = files.list().into_iter().min_by_key(|(_, file)| paths::modified(file))?;
    let miss = Launch { program: spec.subject().into(), miss: Miss::NanInOtherRank, device: true, ..Launch::default() };
    own.is_none_or(Found::is_from_outside).then_some(Launch { rank, ..miss })
}

/// A record with no row is a miss, as a breakpoint with no stop is.
fn finish_recording(recording: &Recording, file: &Path, spec: &LaunchSpec, outcome: &mut Outcome) -> Result<()> {
    let lines: Vec<_> = spec.breakpoints.iter().map(|breakpoint| breakpoint.location.clone()).collect();
    let recorded = recording.write(file, &lines)?;
    let ending = Launch {
        program: spec.subject().into(),
        device: true,
        exit_code: outcome.observed.exit_code,
        ..Launch::default()
    };
    if recorded.launch_failed {
        let signal = Some("a GPU exception, and that launch's rows are lost".into());
        outcome.misses = vec![Launch { miss: Miss::Crashed, signal, ..ending }];
    } else if recorded.rows + recorded.dropped == 0 && outcome.misses.is_empty() {
        let missed = spec.breakpoints.iter().map(|breakpoint| {
            let (threads, condition) = (breakpoint.chosen_threads(), breakpoint.condition.clone());
            let miss = if threads.is_some() || condition.is_some() { Miss::NoMatch } else { Miss::NotReached };
            let (location, function) = (Some(breakpoint.location.clone()), Some(breakpoint.function.clone()));
            Launch { miss, location, function, threads, condition, ..ending.clone() }
        });
        outcome.misses = missed.collect();
    }
    outcome.recorded = Some(recorded);
    Ok(())
}
