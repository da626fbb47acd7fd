//! Kernels on the CPU, under gdb, with no GPU or driver.
//!
//! The debug copy has `-G` PTX in every CUDA file, and is linked to the library in `runtime/` in place of CUDA's.
//! As the program starts, that library has cubreak [`translate()`] each module: `ptx` parses it, `link` and `lower`
//! make an `ir::Program` with the arithmetic of `forms`, and `emit` writes code to which `dwarf` adds nvcc's own
//! debug info. `stops` reads what the runtime leaves for the debugger.

mod compiler;
mod dwarf;
mod emit;
mod forms;
mod imports;
mod ir;
mod link;
mod lower;
mod ptx;
mod reach;
mod refusals;
mod runtime;
mod stops;
mod toolkit;
mod translate;

use std::{path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use runtime::Runtime;
pub use translate::{TRANSLATE, translate};

use super::{Backend, gpu::Gpu};
use crate::{
    artifact::loader::Environment,
    base::{arch::Arch, level::DebugLevel, paths, process},
    build::{self, Architectures, Prepared, Request},
    debugger::{self, Debugger, LaunchSpec, Mode, Notify, Observed},
    machine::tools,
    rules::RuleSet,
};

/// The GPU that is imitated unless `--arch` names another. Its results are the ones that the tests hold.
const DEFAULT_GPU: Arch = Arch::new(90);
const CACHE: &str = "CUBREAK_CPU_CACHE";

pub struct Cpu;

impl Backend for Cpu {
    fn needs_gpu(&self) -> bool {
        false
    }

    fn find_debugger(&self) -> Result<Debugger> {
        let cuda_gdb = || tools::cuda_gdb(tools::nvcc().ok().as_deref()).context("gdb is not on PATH");
        let is_named = std::env::var_os("CUBREAK_CUDA_GDB").is_some_and(|named| !named.is_empty());
        Debugger::examine(&process::find("gdb").filter(|_| !is_named).map_or_else(cuda_gdb, Ok)?)
    }

    fn adapt(&self, request: &mut Request) -> Result<()> {
        ensure!(request.settings.level == DebugLevel::Full, "--cpu runs the -G build: leave out --level");
        ensure!(request.fault.is_none(), "--cpu always stops in the thread that faults: leave out --fault-at");
        let runtime = Runtime::for_toolkit(&toolkit::headers(&request.project())?)?;
        if !request.dry_run {
            runtime.build()?;
        }
        request.settings.gpu.get_or_insert(DEFAULT_GPU);
        request.settings.architectures = Architectures::One;
        request.settings.cpu_runtime = Some(runtime.library().into());
        Ok(())
    }

    fn prepare(&self, request: &Request, rules: &RuleSet) -> Result<Prepared> {
        let library = request.settings.cpu_runtime.context("the request is not for the CPU")?;
        if let Some(program) = &request.program {
            imports::refuse_libraries(program, &request.folder)?;
        }
        let mut prepared = build::prepare(request, rules)?;
        let build = &mut prepared.build;
        if !request.dry_run && prepared.is_ready {
            imports::examine(build, &library, &request.folder)?;
        }
        add_runtime(&library, request.settings.gpu, &mut build.environment)?;
        Ok(prepared)
    }

    fn arrange(&self, spec: &mut LaunchSpec, request: &Request) -> Result<()> {
        if let Some(library) = request.settings.cpu_runtime.filter(|_| !spec.environment.0.contains_key(CACHE)) {
            add_runtime(&library, spec.gpu, &mut spec.environment)?;
        }
        // The runtime keeps other threads away from these lines far more quickly than gdb's condition can.
        let targets = spec.targets().filter(|target| target.device);
        let lines = targets.flat_map(|target| [Some(target.line), target.entry_line].map(|line| (target, line)));
        let lines = lines.filter_map(|(target, line)| Some(format!("/{}:{}/", paths::name(&target.file), line?)));
        let (block, thread) = (request.threads.block, request.threads.thread);
        let variables = [
            ("CUBREAK_CPU_LINES", Some(lines.collect()).filter(|_| !request.threads.is_all())),
            ("CUBREAK_CPU_BLOCK", block.map(|index| index.to_string())),
            ("CUBREAK_CPU_THREAD", thread.map(|index| index.to_string())),
        ];
        spec.environment.0.extend(variables.into_iter().filter_map(|(name, value)| Some((name.into(), value?))));
        Ok(())
    }

    fn run(&self, spec: &LaunchSpec, notify: Notify) -> Result<Observed> {
        match spec.mode {
            // A run with no debugger only starts the program.
            Mode::Unattended(_) => Gpu.run(spec, notify),
            _ => debugger::run(spec, self, notify),
        }
    }

    fn dry_run(&self, spec: &LaunchSpec) -> Result<(Command, Option<String>)> {
        match spec.mode {
            Mode::Unattended(_) => Gpu.dry_run(spec),
            _ => super::dry_run_debugger(spec, self),
        }
    }
}

/// Has a program use the runtime, whichever of CUDA's libraries it asks for.
fn add_runtime(library: &Path, gpu: Option<Arch>, environment: &mut Environment) -> Result<()> {
    let folder = library.parent().context("the runtime has no folder")?;
    environment.prepend("LD_LIBRARY_PATH", folder);
    // By name, since the path may have a space. It goes last, so that our other libraries can pass calls on to it.
    let earlier = environment.get("LD_PRELOAD");
    let preloaded = earlier.into_iter().chain([runtime::LIBRARY.into()]).collect::<Vec<_>>().join(":");
    // AddressSanitizer refuses to start behind any preloaded library.
    environment.prepend("ASAN_OPTIONS", "verify_asan_link_order=0".as_ref());
    let variables = [
        ("LD_PRELOAD", preloaded),
        (CACHE, runtime::cache_in(folder)?.to_string_lossy().into()),
        ("CUBREAK_CPU_TRANSLATOR", process::own_program()?.to_string_lossy().into()),
        ("CUBREAK_CPU_ARCH", gpu.unwrap_or(DEFAULT_GPU).number.to_string()),
    ];
    environment.0.extend(variables.map(|(name, value)| (name.into(), value)));
    Ok(())
}
