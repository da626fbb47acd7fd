//! Proving that this machine can stop in a kernel, by doing it.

use std::{fs, path::Path, process::Command, time::Duration};

use anyhow::{Context, Result, bail, ensure};

use super::Gpu;
use crate::{
    base::{process, workspace},
    debugger::{self, Breakpoint, Debugger, LaunchSpec, Mode, Observed, Readings},
    facts::host::Host,
    verdict::Target,
};

const SOURCE: &str = include_str!("trial.cu");
/// The line of the source that is marked, and what its variable holds there.
const MARK: &str = "// the breakpoint";
const VARIABLE: (&str, &str) = ("answer", "42");
/// For the compile, and again for the run.
const LIMIT: Duration = Duration::from_secs(60);

/// Compiles a tiny kernel for the host's GPUs, stops in it and reads a variable. The error says what went otherwise.
pub fn stop_in_kernel(host: &Host, nvcc: &Path, debugger: &Path) -> Result<()> {
    let folder = workspace::Scratch::new()?;
    let (source, program) = (folder.path().join("trial.cu"), folder.path().join("trial"));
    fs::write(&source, SOURCE)?;
    compile(host, nvcc, &source, &program)?;

    let line = SOURCE.lines().zip(1..).find(|(text, _)| text.ends_with(MARK)).context("the kernel has no mark")?.1;
    let target = Target::at(&source, line, true);
    let spec = LaunchSpec {
        mode: Mode::Batch { hits: 1 },
        debugger: Debugger::examine(debugger)?,
        program,
        breakpoints: vec![Breakpoint { targets: vec![target], ..Breakpoint::default() }],
        readings: Readings { expressions: vec![VARIABLE.0.into()], ..Readings::default() },
        timeout: Some(LIMIT),
        blocking: true,
        ..LaunchSpec::default()
    };
    judge(&debugger::run(&spec, &Gpu, &|_| ())?)
}

fn compile(host: &Host, nvcc: &Path, source: &Path, program: &Path) -> Result<()> {
    let gpus = host.driver.iter().flat_map(|driver| &driver.gpus);
    let mut command = Command::new(nvcc);
    command.args(gpus.map(|gpu| format!("-gencode=arch=compute_{0},code=sm_{0}", gpu.capability)));
    command.args(["-g", "-G", "-o"]).arg(program).arg(source);
    let finished =
        process::capture(command.env_remove("NVCC_APPEND_FLAGS").env_remove("NVCC_PREPEND_FLAGS"), Some(LIMIT))?;
    ensure!(finished.status.success(), "nvcc could not compile it: {}", finished.output.trim());
    Ok(())
}

fn judge(observed: &Observed) -> Result<()> {
    let (name, expected) = VARIABLE;
    if let Some(stop) = observed.stops.iter().find(|stop| stop.device) {
        let read = stop.values.get(name).map_or("nothing", String::as_str);
        ensure!(read == expected, "it stopped, but read {read} for a variable that holds {expected}");
        return Ok(());
    }
    let error = observed.launch_error.as_ref().map(|error| &error.name).or(observed.signal.as_ref());
    match (observed.timed_out, error, observed.exit_code) {
        (true, ..) => bail!("nothing happened in {} s", LIMIT.as_secs()),
        (_, Some(error), _) => bail!("the program failed with {error}"),
        (_, _, Some(0)) => bail!("the kernel ran, and the debugger did not see it"),
        _ => bail!("the kernel could not be launched"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::debugger::Stop;

    #[test]
    fn only_the_right_value_on_the_gpu_is_proof() {
        let stopped = |device, value: &str| {
            let stop = Stop { device, values: [("answer".into(), value.into())].into(), ..Stop::default() };
            judge(&Observed { stops: vec![stop], ..Observed::default() }).is_ok()
        };
        assert_eq!([stopped(true, "42"), stopped(true, "<optimized out>"), stopped(false, "42")], [true, false, false]);
    }
}
