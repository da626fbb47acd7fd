//! A real GPU, under cuda-gdb or compute-sanitizer.

mod fault;
mod hang;
mod launch_error;
mod sanitizer;
pub mod trial;
mod unattended;

use std::{path::Path, process::Command};

use anyhow::Result;
pub use fault::check_core;

use super::Backend;
use crate::{
    base::workspace,
    build::{self, Prepared, Request},
    debugger::{
        self, Checker, Debugger, Device, DeviceFilter, Fault, LaunchError, LaunchSpec, MiClient, Mode, Notify,
        Observed, Stop, Waiting, Watch, mi::Value,
    },
    interpose,
    machine::tools,
    rules::RuleSet,
    verdict::Target,
};

const BLOCKING: &str = "set cuda launch_blocking on";

/// A framework's memory pool is one allocation to compute-sanitizer, which so cannot see an overrun inside it.
const NO_POOLS: [(&str, &str); 3] = [
    ("PYTORCH_NO_CUDA_MEMORY_CACHING", "1"),
    ("XLA_PYTHON_CLIENT_ALLOCATOR", "cuda_async"),
    ("TF_GPU_ALLOCATOR", "cuda_malloc"),
];

pub struct Gpu;

impl Backend for Gpu {
    fn needs_gpu(&self) -> bool {
        true
    }

    fn find_debugger(&self) -> Result<Debugger> {
        Debugger::examine(&tools::cuda_gdb(tools::nvcc().ok().as_deref())?)
    }

    fn prepare(&self, request: &Request, rules: &RuleSet) -> Result<Prepared> {
        build::prepare(request, rules)
    }

    fn watch(&self, sanitize: Option<Checker>, core: Option<&Path>) -> Result<Option<Watch>> {
        let sanitizer = sanitize.map(|checker| anyhow::Ok((tools::compute_sanitizer()?, checker))).transpose()?;
        Ok((sanitizer.is_some() || core.is_some()).then(|| Watch { sanitizer, core: core.map(Into::into) }))
    }

    fn arrange(&self, spec: &mut LaunchSpec, request: &Request) -> Result<()> {
        if spec.sanitizes {
            spec.environment.0.extend(NO_POOLS.map(|(name, value)| (name.into(), value.into())));
            interpose::hook_python("CUBREAK_NO_POOLS", "1", &mut spec.environment, request.dry_run)?;
        }
        // The driver would keep what it compiles from debug PTX in the user's cache.
        let cache = workspace::home()?.join("driver-cache");
        spec.environment.0.insert(DRIVER_CACHE.into(), cache.to_string_lossy().into());
        Ok(())
    }

    fn run(&self, spec: &LaunchSpec, notify: Notify) -> Result<Observed> {
        match &spec.mode {
            Mode::Unattended(watch) => unattended::run(spec, watch),
            _ => debugger::run(spec, self, notify),
        }
    }

    fn dry_run(&self, spec: &LaunchSpec) -> Result<(Command, Option<String>)> {
        match &spec.mode {
            Mode::Unattended(watch) => Ok((unattended::command(spec, watch, "report.xml".as_ref()), None)),
            _ => super::dry_run_debugger(spec, self),
        }
    }
}

/// The variable that moves the driver's cache of compiled PTX.
pub const DRIVER_CACHE: &str = "CUDA_CACHE_PATH";

impl Device for Gpu {
    fn settings(&self, spec: &LaunchSpec) -> Vec<String> {
        let blocking = (spec.blocking && spec.is_for_device()).then_some(BLOCKING);
        let on_launch = spec.on_launch.then_some("set cuda break_on_launch application");
        blocking.into_iter().chain(on_launch).map(Into::into).collect()
    }

    /// `threadIdx` would tell the two sides apart, but only until CUDA starts.
    fn filter(&self, debugger: &Debugger) -> DeviceFilter {
        // `$R0` is a register on the GPU, and an unset variable on the host.
        DeviceFilter { condition: debugger.kernel_condition(), test: "!$_isvoid($R0)" }
    }

    /// With every warp of an H100 on it, that is a second.
    fn stops_slowly(&self) -> bool {
        true
    }

    fn read_stop(&self, _: &mut MiClient, stopped: &Value) -> Result<Stop> {
        let Some(focus) = stopped.get("CudaFocus") else { return Ok(Stop::read(stopped)) };
        let [block, thread] = ["blockIdx", "threadIdx"].map(|name| focus.text(name)?.parse().ok());
        let is_exception = stopped.text("signal-name").is_some_and(|signal| signal != "SIGINT");
        let exception = is_exception.then(|| stopped.text("signal-meaning").unwrap_or_default().into());
        Ok(Stop { device: true, block, thread, exception, ..Stop::read(stopped) })
    }

    fn read_core(&self, mi: &mut MiClient) -> Result<Stop> {
        fault::read_core(mi)
    }

    fn read_fault(&self, mi: &mut MiClient, exception: &str, spec: &LaunchSpec) -> Result<Fault> {
        fault::read(mi, exception, spec)
    }

    fn waiting(&self, mi: &mut MiClient, spec: &LaunchSpec) -> Result<Vec<Waiting>> {
        hang::waiting(mi, spec)
    }

    fn failed_launch(&self, log: &str) -> Option<LaunchError> {
        launch_error::first_in(log)
    }
}

/// What to type at a plain cuda-gdb to stop at a target.
pub fn plain_commands(target: &Target) -> String {
    let breaks: String = debugger::locations(target).iter().map(|place| format!("\nbreak {place}")).collect();
    format!("set breakpoint pending on\n{BLOCKING}{breaks}")
}
