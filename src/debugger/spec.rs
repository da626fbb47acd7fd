//! What to run and where to stop.

use std::{
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{Debugger, TypedBreakpoint};
use crate::{
    artifact::loader::Environment,
    base::{arch::Arch, place::Place, threads::Threads},
    instrument::Problem,
    verdict::Target,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LaunchSpec {
    pub processor: Processor,
    pub mode: Mode,
    pub entry: Entry,
    pub debugger: Debugger,
    /// What is started.
    pub program: PathBuf,
    /// The file that holds the breakpoints, if `program` only leads to it.
    pub wrapped: Option<PathBuf>,
    pub arguments: Vec<String>,
    pub environment: Environment,
    /// Variables of ours that the program must not inherit.
    pub unset: Vec<String>,
    /// Where the program runs, if not here.
    pub folder: Option<PathBuf>,
    /// The folder that cubreak was started in.
    pub started_in: PathBuf,
    pub gpu: Option<Arch>,
    pub breakpoints: Vec<Breakpoint>,
    /// Set if the copy traps at a NaN. It holds the locations that narrow the search, where no breakpoint is set.
    pub nan_search: Option<Vec<Breakpoint>>,
    /// Breakpoints from an earlier prompt, to be set as they were typed.
    pub restored: Vec<TypedBreakpoint>,
    pub readings: Readings,
    pub timeout: Option<Duration>,
    /// Folders that the debug info names, each with the folder of the user's that it stands for.
    pub source_folders: Vec<(PathBuf, PathBuf)>,
    /// The folder under which generated sources lie by their whole paths.
    pub generated_sources: Option<PathBuf>,
    /// Whether each launch waits for its kernel, so that the program cannot exit first.
    pub blocking: bool,
    /// More lines of gdb script, run before any breakpoint is set.
    pub setup: Vec<String>,
    pub hooks: Vec<Hook>,
    /// Whether to stop at the entry of every kernel too.
    pub on_launch: bool,
    /// Whether this run, or the one before it, is under the sanitizer.
    pub sanitizes: bool,
    /// Whether kernels that are compiled at run time are captured.
    pub captures: bool,
    /// Set if the program's child processes are debugged too.
    pub children: Option<Children>,
    /// The project's files with full device debug info. A crash is shown in the innermost frame of one.
    pub own_files: Vec<PathBuf>,
    /// The line on which a warp's threads access memory one at a time.
    pub serialized: Option<Place>,
    /// Whether a fault that is only known to the warp ends a session at the prompt, for a second run.
    pub ends_on_warp_fault: bool,
}

/// What kernels run on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Processor {
    #[default]
    Gpu,
    Cpu,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Mode {
    /// The user gets the debugger's prompt.
    #[default]
    Interactive,
    /// Stop this often at each breakpoint, and at the entry of each kernel, then exit.
    Batch { hits: usize },
    /// No debugger.
    Unattended(Watch),
}

impl Mode {
    pub fn is_interactive(&self) -> bool {
        matches!(self, Self::Interactive)
    }
}

/// What watches a run that has no debugger.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Watch {
    /// compute-sanitizer's path, and its tool.
    pub sanitizer: Option<(PathBuf, Checker)>,
    /// Where to keep a GPU core file.
    pub core: Option<PathBuf>,
}

/// One of compute-sanitizer's tools.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, clap::ValueEnum)]
pub enum Checker {
    /// Accesses that are out of bounds or misaligned
    Memcheck,
    /// Races on shared memory
    Racecheck,
    /// Reads of global memory that was never written
    Initcheck,
    /// Misused barriers
    Synccheck,
}

/// How the debugger comes by its process.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Entry {
    #[default]
    Run,
    /// This command leads to a gdbserver that holds the program before its first instruction. Its messages go to `log`.
    Server { command: Vec<String>, log: PathBuf },
    /// A process that is running already, and goes on after the session.
    Attach { pid: u32 },
    /// A process of the program's, which waits for us and has not started CUDA.
    Child { pid: u32 },
    /// A GPU core file, in which nothing can run.
    Core { file: PathBuf },
}

/// One location that the user asked for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Breakpoint {
    /// As it was typed.
    pub location: String,
    /// The function that holds it, for messages.
    pub function: String,
    pub targets: Vec<Target>,
    /// The threads that it is for, in device code.
    pub threads: Threads,
    /// An expression that must hold. The debugger tests it, unless it is compiled in.
    pub condition: Option<String>,
    /// The user's own commands for it.
    pub commands: Vec<String>,
    /// Whether the request's hunt is for it, as it is not for one that was typed at the prompt.
    pub is_hunted: bool,
    /// Whether its line gets a guard when the program compiles it.
    pub is_guarded_later: bool,
    /// What the device code does for it.
    pub compiled_in: Option<CompiledIn>,
    pub not_compiled_because: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct CompiledIn {
    pub has_condition: bool,
    pub nth_launch: Option<u32>,
    /// The expressions whose values it keeps for the debugger, and the compiler's word on those that it does not.
    pub values: Vec<String>,
    pub rejected_values: Vec<Problem>,
}

impl Breakpoint {
    pub fn has_compiled_condition(&self) -> bool {
        self.compiled_in.as_ref().is_some_and(|compiled| compiled.has_condition)
    }

    /// Its launch, block and thread in words, if any is chosen.
    pub fn chosen_threads(&self) -> Option<String> {
        let launch = self.compiled_in.as_ref().and_then(|compiled| compiled.nth_launch).map(|n| format!("launch {n}"));
        let threads = Some(self.threads).filter(|threads| self.is_on_device() && !threads.is_all());
        launch.into_iter().chain(threads.map(|threads| threads.to_string())).reduce(|a, b| format!("{a}, {b}"))
    }

    pub fn is_on_device(&self) -> bool {
        self.targets.iter().any(|target| target.device)
    }
}

/// A silent breakpoint whose commands run, after which the program goes on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hook {
    pub function: String,
    /// Lines of a gdb script. None may resume the program.
    pub commands: Vec<String>,
}

/// What to read at each stop.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Readings {
    pub expressions: Vec<String>,
    pub locals: bool,
    pub backtrace: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Children {
    /// The only one to debug.
    pub rank: Option<u32>,
}

impl LaunchSpec {
    pub fn targets(&self) -> impl Iterator<Item = &Target> {
        self.breakpoints.iter().flat_map(|breakpoint| &breakpoint.targets)
    }

    /// Whether anything but host code is to stop.
    pub fn is_for_device(&self) -> bool {
        self.on_launch
            || self.nan_search.is_some()
            || self.breakpoints.is_empty()
            || self.breakpoints.iter().any(Breakpoint::is_on_device)
    }

    /// The file that holds the breakpoints, or loads what does.
    pub fn subject(&self) -> &Path {
        self.wrapped.as_ref().unwrap_or(&self.program)
    }

    /// Whether a source is the user's. Where the project is not known, any outside the system and installed packages is.
    pub fn is_own(&self, file: &Path) -> bool {
        const INSTALLED: [&str; 4] = ["-linux/include/", "/site-packages/", "/dist-packages/", "/warp/native/"];
        let is_foreign = || file.starts_with("/usr") || INSTALLED.iter().any(|it| file.to_string_lossy().contains(it));
        if self.own_files.is_empty() { !is_foreign() } else { self.own_files.iter().any(|own| own == file) }
    }

    /// Gives a command the program's arguments, variables and folder, for a run with no debugger.
    pub fn apply_to<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        for name in &self.unset {
            command.env_remove(name);
        }
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        command.args(&self.arguments).envs(&self.environment.0)
    }
}
