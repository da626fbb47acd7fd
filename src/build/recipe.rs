//! What is done to a compiler command for a debug copy, whichever build system it came from.

use std::{env, path::Path, process::Command};

use anyhow::Result;

use super::{Architectures, Settings, intercept::INTERCEPTOR, jobs::Results};
use crate::{
    artifact::{Artifact, loader::Environment},
    base::{
        arch::{Arch, Reach},
        level::DebugLevel,
        paths, process, workspace,
    },
    device::PtxPolicy,
    nvcc::{Code, CompilerCommand, Dialect, Narrowing},
};

const OLDEST_IN_EVERY_TOOLKIT: Arch = Arch::new(75);
/// Under `-G`, each inlined call is compiled anew and has stack slots of its own. In template libraries that makes a
/// kernel too slow to compile, and its stack too large to launch.
const NO_FORCED_INLINING: &str =
    "#ifdef __CUDA_ARCH__\n#undef __forceinline__\n#define __forceinline__ __inline__\n#endif\n";

impl Settings {
    /// Rewrites a command. `debug` says whether its sources are among those that get debug info,
    /// `last_output` is what it made before, and `scratch` a folder of ours for a header.
    pub fn apply(&self, command: &mut CompilerCommand, debug: bool, last_output: &Path, scratch: &Path) -> Result<()> {
        command.keep_symbols();
        if let Some(runtime) = self.cpu_runtime {
            runtime.apply(command);
        }
        if debug {
            command.make_debuggable(self.level, self.debugs_host);
        }
        let is_full = debug && self.level == DebugLevel::Full && command.compiles_cuda();
        if is_full && command.dialect == Dialect::Nvcc && self.cures.avoids_inlining && self.cpu_runtime.is_none() {
            command.insert(&["-include", &header(&scratch.join("no-forced-inlining.h"), NO_FORCED_INLINING)?]);
        }
        if self.asserts {
            command.enable_asserts();
        }
        if let Some(most) = self.register_cap.filter(|_| debug && command.compiles_cuda()) {
            command.cap_registers(most);
        }
        let links_device_code = command.dialect == Dialect::Nvcc && command.sources().next().is_none();
        if let Some(gpu) = self.gpu.filter(|_| command.compiles_cuda() || links_device_code) {
            match self.architectures {
                Architectures::One => narrow(command, gpu, self, last_output, scratch)?,
                kept => widen(command, gpu, kept == Architectures::AllWithPtx),
            }
        }
        Ok(())
    }

    /// The flags that a file with debug info gains, for progress lines.
    pub fn flags(self, is_cuda: bool) -> &'static str {
        match self.level {
            _ if !is_cuda => "-g -O0",
            DebugLevel::Full => "-g -G",
            _ => "-g -lineinfo",
        }
    }
}

/// The path of a header of ours with this text, for `-include`. nvcc puts the toolkit's own headers before it.
fn header(file: &Path, text: &str) -> Result<String> {
    if !file.exists() {
        workspace::write_whole(file, text)?;
    }
    Ok(file.to_string_lossy().into())
}

/// A header that sets `__CUDA_ARCH_LIST__`.
pub fn architecture_header(list: &str, scratch: &Path) -> Result<String> {
    let text = format!("#undef __CUDA_ARCH_LIST__\n#define __CUDA_ARCH_LIST__ {list}\n");
    header(&scratch.join(format!("architectures-{}.h", list.replace(',', "-"))), &text)
}

/// Adds code for the GPU if the command has none. What a toolkit chooses by itself always has PTX.
fn widen(command: &mut CompilerCommand, gpu: Arch, needs_ptx: bool) {
    let Some(mut targets) = command.targets() else { return };
    targets.retain(|target| target.runs_on(gpu));
    if !targets.iter().any(|target| !needs_ptx || matches!(target.code, Code::Ptx(_))) {
        let source = command.narrowing(gpu, None).source;
        command.add_target(Narrowing { source, code: if needs_ptx { Code::Ptx(source) } else { Code::Machine(gpu) } });
    }
}

fn narrow(
    command: &mut CompilerCommand,
    gpu: Arch,
    settings: &Settings,
    last_output: &Path,
    scratch: &Path,
) -> Result<()> {
    let built = command.targets().is_none().then(|| loaded_architecture(last_output, gpu)).flatten();
    let mut narrowing = command.narrowing(gpu, built);
    // A Makefile's own list may be one that the toolkit has dropped, and that its user overrides.
    let is_dropped = narrowing.source < OLDEST_IN_EVERY_TOOLKIT && !knows(command, narrowing.source, scratch);
    if is_dropped {
        command.remove(&["-gencode", "-arch", "-code"]);
        narrowing = command.narrowing(gpu, loaded_architecture(last_output, gpu));
    }
    if settings.cpu_runtime.is_some() || !narrowing.source.code_runs_on(gpu) && !knows(command, gpu, scratch) {
        narrowing.code = Code::Ptx(narrowing.source);
    }
    if settings.cures.large_shared {
        narrowing.code = Code::Machine(Arch { reach: Reach::Exact, ..gpu });
    }
    // Thrust and CUB put the list in their symbols' names, so the other objects expect it unchanged.
    let list = || command.architecture_list().or_else(|| toolkits_list(command, scratch));
    if let Some(list) = command.compiles_cuda().then(list).flatten() {
        command.insert(&["-include", &architecture_header(&list, scratch)?]);
    }
    command.narrow(narrowing);
    Ok(())
}

/// What the project's nvcc says to these options. It is the project's code, so it runs only in the sandbox.
fn ask(command: &CompilerCommand, options: &[&str], scratch: &Path) -> Option<String> {
    let mut question = command.with_host_compiler_only();
    question.push(options);
    // A stand-in for the compiler is inside already.
    if env::var_os(INTERCEPTOR).is_some() {
        let done = process::capture(Command::new(&question.program).args(&question.words()[1..]), None).ok()?;
        return done.status.success().then_some(done.output);
    }
    Results::in_workspace(scratch).answer(&question, paths::current(), &Environment::default()).ok()
}

/// The value of `__CUDA_ARCH_LIST__` where the toolkit chooses several architectures.
fn toolkits_list(command: &CompilerCommand, scratch: &Path) -> Option<String> {
    let choice = command.value("-arch").filter(|choice| ["all", "all-major", "native"].contains(choice))?;
    let steps = ask(command, &["--dryrun", "-c", "-arch", choice, "empty.cu"], scratch)?;
    let list = steps.split_whitespace().find_map(|word| word.strip_prefix("-D__CUDA_ARCH_LIST__="))?;
    list.contains(',').then(|| list.into())
}

fn loaded_architecture(file: &Path, gpu: Arch) -> Option<Arch> {
    let artifact = Artifact::open(file).ok()?;
    let mut modules = artifact.parts.iter().map(|part| &part.module);
    modules.find_map(|module| Some(module.images[module.image_for(gpu, PtxPolicy::Fallback)?].arch))
}

/// Whether the toolkit can make machine code for the GPU. An older one can only leave PTX to the driver.
fn knows(command: &CompilerCommand, gpu: Arch, scratch: &Path) -> bool {
    let listed = (command.dialect == Dialect::Nvcc).then(|| ask(command, &["--list-gpu-code"], scratch)).flatten();
    listed.is_none_or(|listed| listed.lines().any(|name| name.parse() == Ok(Arch::new(gpu.number))))
}
