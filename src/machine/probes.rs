//! Examining this machine. The probes run side by side, and none can stop or hold up the rest.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
    sync::mpsc::{self, Receiver},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use regex::Regex;

use super::{
    driver,
    gpu::{self, NoGpu},
    system::{self, SystemProbe},
    tools,
};
use crate::{
    base::{process, release::CudaRelease},
    facts::host::{BackEnd, Driver, DriverState, Gpu, Host, Release, Tool},
};

/// For one program.
const PROGRAM_LIMIT: Duration = Duration::from_secs(10);
/// For a whole probe, which may run two programs or wait on a dead network file system.
const PROBE_LIMIT: Duration = Duration::from_secs(25);
const BACK_END: &str = "libcudadebugger.so.1";

/// A probe under way. One that hangs is left behind.
struct Probe<T>(Receiver<T>, Instant);

impl<T: Send + 'static> Probe<T> {
    fn start(limit: Duration, work: impl FnOnce() -> T + Send + 'static) -> Self {
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send(work()).ok());
        Self(receiver, Instant::now() + limit)
    }

    fn answer(self, name: &str, unanswered: &mut Vec<String>) -> Option<T> {
        let answer = self.0.recv_timeout(self.1.saturating_duration_since(Instant::now())).ok();
        unanswered.extend(answer.is_none().then(|| name.into()));
        answer
    }
}

pub fn examine() -> Host {
    let mut unanswered = Vec::new();
    let temporary =
        Probe::start(PROGRAM_LIMIT, || system::temporary(&env::temp_dir())).answer("TMPDIR", &mut unanswered);
    if temporary.as_ref().is_none_or(|temporary| temporary.failure.is_some()) {
        // The other probes need temporary files too, and must not all fail for this one reason.
        tempfile::env::override_temp_dir(Path::new("/tmp")).ok();
    }
    let nvcc = Probe::start(PROBE_LIMIT, || tool(tools::nvcc(), r"release (\d+\.\d+)"));
    let debugger = Probe::start(PROBE_LIMIT, debugger);
    let driver = Probe::start(PROBE_LIMIT, driver);
    let back_end = Probe::start(PROBE_LIMIT, back_end);
    let system = Probe::start(PROBE_LIMIT, || SystemProbe::own().system());
    let nvcc = nvcc.answer("nvcc", &mut unanswered);
    let (debugger, tracing_failure) = debugger.answer("cuda-gdb", &mut unanswered).unzip();
    Host {
        nvcc,
        debugger,
        tracing_failure: tracing_failure.flatten(),
        driver: driver.answer("the driver", &mut unanswered),
        back_end: back_end.answer(BACK_END, &mut unanswered),
        system: system.answer("the system", &mut unanswered),
        temporary,
        unanswered,
        trial: None,
    }
}

/// What a program prints, if it succeeds.
fn output_of(program: &Path, arguments: &[&str]) -> Result<String> {
    let mut command = Command::new(program);
    command.args(arguments).env("TMPDIR", tempfile::env::temp_dir());
    let finished = process::capture(&mut command, Some(PROGRAM_LIMIT))?;
    ensure!(finished.status.success(), "{}", last_words(&finished.output).unwrap_or(finished.status.to_string()));
    Ok(finished.output)
}

/// The end of a program's output, where it says what went wrong.
pub(super) fn last_words(output: &str) -> Option<String> {
    let lines: Vec<_> = output.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    (!lines.is_empty()).then(|| lines[lines.len().saturating_sub(4)..].join("\n"))
}

fn release_in(output: &str, pattern: &str) -> Option<Release> {
    CudaRelease::parse(&Regex::new(pattern).ok()?.captures(output)?[1]).map(release_fact)
}

fn release_fact(release @ CudaRelease(major, minor): CudaRelease) -> Release {
    Release { name: release.to_string(), major, number: major.saturating_mul(100).saturating_add(minor) }
}

fn tool(found: Result<PathBuf>, release_pattern: &str) -> Tool {
    let path = found.as_ref().ok().cloned();
    match found.and_then(|program| output_of(&program, &["--version"])) {
        Ok(output) => Tool { path, failure: None, release: release_in(&output, release_pattern) },
        Err(error) => Tool { path, failure: Some(format!("{error:#}")), release: None },
    }
}

/// cuda-gdb, and why it cannot run a program. Trying that tests ptrace under every policy at once.
fn debugger() -> (Tool, Option<String>) {
    let found = tools::cuda_gdb(tools::nvcc().ok().as_deref());
    // Older releases have the number on a line of its own.
    let debugger = tool(found, r"(?:cuda-gdb|CUDA Debugger)\s+(\d+\.\d+)");
    let trace = |program: &Path| {
        let output = output_of(program, &["-nx", "-batch", "-ex", "run", "--args", "/bin/sh", "-c", "exit"])?;
        output.contains("exited normally").then_some(()).with_context(|| last_words(&output).unwrap_or_default())
    };
    let failure =
        debugger.path.as_deref().filter(|_| debugger.failure.is_none()).and_then(|program| trace(program).err());
    (debugger, failure.map(|error| format!("{error:#}")))
}

fn driver() -> Driver {
    let installed = gpu::installed();
    let usable = installed.clone().and_then(|all| match gpu::chosen(&all) {
        Err(NoGpu::Mixed(_)) => Ok(all),
        chosen => chosen.map(|gpu| vec![gpu]),
    });
    let describe =
        |gpu: &gpu::Gpu| Gpu { name: gpu.name.clone(), capability: gpu.arch.number, display: gpu.drives_display };
    Driver {
        state: match usable {
            Ok(_) | Err(NoGpu::Mixed(_)) => DriverState::Ready,
            Err(NoGpu::NoDriver) => DriverState::Missing,
            Err(NoGpu::NoDevice) => DriverState::NoDevice,
            Err(NoGpu::Broken(_)) => DriverState::Broken,
            Err(NoGpu::Hidden(_)) => DriverState::Hidden,
        },
        failure: usable.as_ref().err().map(NoGpu::to_string),
        version: installed.iter().flatten().next().map(|gpu| gpu.driver.clone()).filter(|version| !version.is_empty()),
        release: installed.as_ref().ok().and_then(|_| driver::newest_release()).map(release_fact),
        gpus: usable.iter().flatten().map(describe).collect(),
    }
}

/// Sought as `dlopen` would seek it: `LD_LIBRARY_PATH`, the loader's cache, the system's folders.
fn back_end() -> BackEnd {
    let named: Vec<_> = env::split_paths(&env::var_os("LD_LIBRARY_PATH").unwrap_or_default()).collect();
    let multiarch = format!("/usr/lib/{}-linux-gnu", env::consts::ARCH);
    let system = ["/usr/lib64", "/usr/lib", &multiarch, "/usr/lib/wsl/lib"].map(PathBuf::from);
    let first_in = |folders: &[PathBuf]| folders.iter().map(|folder| folder.join(BACK_END)).find(|file| file.is_file());
    let cached = || {
        let listing = output_of(Path::new("/sbin/ldconfig"), &["-p"]).ok()?;
        let mut files = listing.lines().filter_map(|line| line.split_once(" => ")).map(|(_, file)| PathBuf::from(file));
        files.find(|file| file.ends_with(BACK_END) && file.is_file())
    };
    BackEnd {
        path: first_in(&named).or_else(cached).or_else(|| first_in(&system)),
        legacy: env::var("CUDBG_USE_LEGACY_DEBUGGER").is_ok_and(|value| value == "1"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_probe_that_hangs_is_named_and_left_behind() {
        let (mut unanswered, (_never, wait)) = (Vec::new(), mpsc::channel::<()>());
        let stuck = Probe::start(Duration::from_millis(20), move || wait.recv());
        let sound = Probe::start(PROBE_LIMIT, || 7);
        assert_eq!((stuck.answer("stuck", &mut unanswered), sound.answer("sound", &mut unanswered)), (None, Some(7)));
        assert_eq!(unanswered, ["stuck"]);
    }
}
