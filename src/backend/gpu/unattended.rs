//! A run with no debugger: under compute-sanitizer, with GPU core files switched on, or for `--record`.

use std::{
    fs, io,
    os::unix::process::ExitStatusExt,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use signal_hook::consts::SIGINT;
use wait_timeout::ChildExt;

use super::sanitizer;
use crate::{
    base::{paths, process, signals::Caught, text, workspace::Scratch},
    debugger::{LaunchSpec, Observed, Watch},
};

const TICK: Duration = Duration::from_millis(100);

/// The program writes to our standard error. The sanitizer writes to `report`.
pub(super) fn command(spec: &LaunchSpec, watch: &Watch, report: &Path) -> Command {
    let program = spec.started_in.join(&spec.program);
    let mut command = Command::new(watch.sanitizer.as_ref().map_or(&program, |(path, _)| path));
    if let Some((_, checker)) = watch.sanitizer {
        command.args(sanitizer::arguments(checker, report, watch.core.as_deref())).arg(&program);
    } else if let Some(core) = &watch.core {
        command.env("CUDA_ENABLE_COREDUMP_ON_EXCEPTION", "1").env("CUDA_COREDUMP_FILE", core);
    }
    // A program that does not wait for its kernel would exit before the fault.
    command.envs(spec.blocking.then_some(("CUDA_LAUNCH_BLOCKING", "1")));
    spec.apply_to(&mut command).stdout(io::stderr());
    command
}

pub(super) fn run(spec: &LaunchSpec, watch: &Watch) -> Result<Observed> {
    let folder = Scratch::new()?;
    let report = folder.path().join("report.xml");
    let older_core = watch.core.as_deref().and_then(paths::modified);
    let mut command = command(spec, watch, &report);
    let name = command.get_program().display().to_string();
    let mut child = process::ending_with_us(&mut command).spawn().with_context(|| format!("cannot run {name}"))?;
    // With nothing to watch it, the run is for a record, which keeps its rows so far.
    let ctrl_c = (watch.sanitizer.is_none() && watch.core.is_none()).then(|| Caught::new(SIGINT)).transpose()?;
    let is_interrupted = || ctrl_c.as_ref().is_some_and(Caught::has_arrived);
    let (start, mut status) = (Instant::now(), None);
    while status.is_none() && !is_interrupted() && spec.timeout.is_none_or(|limit| start.elapsed() < limit) {
        status = child.wait_timeout(TICK)?;
    }
    if status.is_none() {
        process::kill_tree(child.id());
        child.wait()?;
    }
    let status = status.filter(|_| !is_interrupted());

    let is_new =
        |core: &PathBuf| paths::modified(core) != older_core && fs::metadata(core).is_ok_and(|data| data.len() > 0);
    let core = watch.core.clone().filter(is_new);
    let mut blame = None;
    if watch.sanitizer.is_some() {
        ensure!(report.exists() || status.is_none(), "compute-sanitizer checked nothing; its own words are above");
        blame = sanitizer::first_error(&text::read(&report).unwrap_or_default(), &spec.own_files)?;
    }
    let signal = status.and_then(|status| status.signal()).filter(|_| core.is_none());
    Ok(Observed {
        exit_code: status.and_then(|status| status.code()).map(i64::from),
        signal: signal.map(|signal| format!("signal {signal}")),
        timed_out: status.is_none(),
        interrupted: is_interrupted(),
        blame,
        core,
        ..Observed::default()
    })
}
