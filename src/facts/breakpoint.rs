//! Facts about one breakpoint in one program.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::Subject;
use crate::base::{level::DebugLevel, paths, place::Place, text};

/// A location, judged in a program and the libraries that it loads.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Breakpoint {
    /// The location as it was typed.
    pub location: String,
    /// The program.
    pub program: PathBuf,
    /// What the debugger would do.
    pub verdict: Verdict,
    /// What stands in the way.
    pub reason: Reason,
    /// Whether the line runs on the GPU.
    pub device: bool,
    /// Whether a debug build could make it stop.
    pub curable: bool,
    /// Whether another finding names the build line at fault.
    pub blamed: bool,
    /// The source line that the location means.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Place>,
    /// The function that holds it, such as "kernel `step`".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// The executable or library that holds its code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub artifact: Option<PathBuf>,
    /// The line on which the debugger stops instead.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lands_on: Option<Place>,
    /// The `cubreak debug` command that stops there.
    pub debug_command: String,
    /// For a function's signature, the line on which `cubreak debug` stops.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_statement: Option<Place>,
    /// The host code on which plain cuda-gdb first puts a GPU breakpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_binding: Option<HostBinding>,
    /// The flags that its file was compiled with, where a build folder recorded them.
    pub flags: Vec<String>,
    /// The debug level that those flags give to the line's side.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flags_give: Option<DebugLevel>,
    /// The GPU that was judged, such as `sm_90`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpu: Option<String>,
    /// What the reason is about: the architectures built, the copies that differ, the files that
    /// hold the line instead, or the names that may have been meant.
    pub details: Vec<String>,
    /// The conditional that leaves the line out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub condition: Option<Condition>,
    /// Other source files of the same name in the program.
    pub namesakes: Vec<PathBuf>,
    /// A kernel of the line whose registers limit its block size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crowded: Option<Crowded>,
    /// Whether the call frame table of the line's code is corrupt, so that variables on the stack are misread.
    pub broken_frames: bool,
    /// Whether the device link has no code for the GPU, so that the driver links the line's code, with the same risk.
    pub linked_by_driver: bool,
    /// This machine's driver, if it is too old for the line's code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub driver: Option<OldDriver>,
    /// The mangled name that nvcc recorded for a path outside ASCII.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recorded_as: Option<String>,
    /// Whether the source is newer than the build, with no sign that its lines moved.
    pub touched: bool,
    /// Whether the line is in host code that was optimised.
    pub optimized: bool,
    /// Whether the code is in a library that the program would have to open itself.
    pub plugin: bool,
    /// Another copy of the library that holds the line, which the loader passes over.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_copy: Option<OtherCopy>,
    /// Libraries that the program needs and the loader would not find.
    pub missing_libraries: Vec<String>,
    /// Why the program's build folder could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unreadable_build: Option<String>,
    /// The commands that stop there in plain cuda-gdb, one a line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gdb_commands: Option<String>,
}

impl Subject for Breakpoint {
    const NAME: &'static str = "breakpoint";
}

/// What the debugger would do, when launched by `cubreak debug` with no rebuild.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// The line has code with full debug info in the image that the GPU would load.
    Stops,
    /// It has line info only.
    StopsWithoutVariables,
    /// It has no code, and the debugger stops on a later line.
    Moves,
    /// It depends on something that the files do not show.
    Uncertain,
    /// The debugger will not stop there.
    #[default]
    Misses,
}

impl Verdict {
    /// The words that follow a location in a sentence.
    pub fn outcome(self) -> &'static str {
        match self {
            Self::Stops => "stops",
            Self::StopsWithoutVariables => "stops without variables",
            Self::Moves => "moves",
            Self::Uncertain => "may or may not stop",
            Self::Misses => "will not stop",
        }
    }
}

impl Breakpoint {
    /// Makes the facts of a library those of the script or interpreter that loads it.
    pub fn run_by(&mut self, program: &Path) {
        self.debug_command = debug_command(&self.location, Some(program));
        self.plugin = true;
        self.artifact.get_or_insert(std::mem::replace(&mut self.program, program.into()));
    }
}

/// The command that stops at a location in `program`, or else in the project's program that holds it.
pub fn debug_command(location: &str, program: Option<&Path>) -> String {
    let program = program.map(paths::shown);
    text::command_line(["cubreak", "debug", "-b", location].into_iter().chain(program.as_deref()))
}

/// What stands between a line and a stop with variables.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Reason {
    /// Nothing.
    #[default]
    None,
    /// Its code was compiled without debug info.
    NoDebugInfo,
    /// Its code has line info only.
    LinesOnly,
    /// The optimiser left no code for the line.
    OptimizedAway,
    /// The line is blank, a comment or a preprocessor line.
    NotCode,
    /// The line is past the end of its file.
    PastEnd,
    /// The line is a declaration, a brace, or part of a statement on another line.
    NoInstructions,
    /// The line is a function's signature, for which `cubreak debug` stops at its first statement.
    #[serde(rename = "heading")]
    Signature,
    /// The line is an `assert` that `NDEBUG` removed.
    AssertDisabled,
    /// A preprocessor conditional leaves the line out.
    Inactive,
    /// The line is in a template that is never instantiated.
    NotInstantiated,
    /// The line is in a function that nothing calls.
    NeverCalled,
    /// The line is in an archive member that the linker left out.
    NotLinked,
    /// The file is no part of the program.
    NotInProgram,
    /// Nothing that holds it is built, so the answer rests on the build files.
    NotBuilt,
    /// There is no such file.
    UnknownFile,
    /// There is no such function.
    UnknownFunction,
    /// The code is built for other GPUs only.
    NoImage,
    /// The code is from a newer CUDA release than the driver.
    DriverTooOld,
    /// The code may be in an image of a kind that cannot be read.
    UnreadableImage,
    /// No symbol shows whether the code is of the instance or overload that was named.
    InstanceUnknown,
    /// The program has several copies of the code, which differ.
    CopiesDiffer,
    /// The answer differs from one GPU to another, and none was named.
    ArchitecturesDiffer,
    /// The source was edited after the build.
    SourceChanged,
    /// The line has host code, and may also run on the GPU without debug info.
    SideUnknown,
    /// The line is in a kernel's text or a Python function, which is compiled as the program runs.
    CompiledAtRunTime,
    /// The location is in no file of a program that can compile kernels as it runs.
    MayBeCompiledAtRunTime,
}

/// Where a breakpoint sits until the GPU's code is loaded.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct HostBinding {
    /// The line that cuda-gdb reports.
    pub line: u32,
    /// Whether that is the host's stand-in for device code, and not code that runs.
    pub stub: bool,
}

/// A preprocessor conditional.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Condition {
    /// Its directive.
    pub at: Place,
    /// The directive's text.
    pub text: String,
    /// The build line that would define the macro, and the option behind it.
    pub switches: Vec<Place>,
    /// What to change so that the line is compiled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

/// A kernel with too many registers for the largest block.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Crowded {
    /// The kernel.
    pub kernel: String,
    /// The registers of each thread.
    pub registers: u32,
    /// The most threads that a block can have.
    pub largest_block: u32,
    /// The register limit with which any block launches.
    pub limit: u32,
}

/// A driver that is older than the code that it is given.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct OldDriver {
    /// Its version, such as `580.65.06`.
    pub version: String,
    /// The CUDA release that it would have to support.
    pub needs: String,
    /// Whether the code is PTX, and not machine code.
    pub ptx: bool,
    /// Whether the driver is sure to refuse the code.
    pub certain: bool,
    /// The library of a forward-compatibility package, which the program would load in place of the driver's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compat: Option<PathBuf>,
}

/// A library of the same name as one that is loaded.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct OtherCopy {
    /// The copy that is passed over.
    pub file: PathBuf,
    /// What leads the loader to the other one, such as `RPATH`.
    pub loaded_by: String,
    /// The build lines that make it so.
    pub lines: Vec<Place>,
}
