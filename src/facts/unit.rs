//! Facts about one CUDA source file and how its build files compile it.

use std::{collections::BTreeMap, path::PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::{Subject, binary::Expect};
use crate::base::{level::DebugLevel, place::Place};

/// One CUDA source file in one target.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Unit {
    /// The source file.
    pub file: PathBuf,
    /// The build system that compiles it.
    pub system: System,
    /// The file at which its build starts, such as the top `CMakeLists.txt`. Only `check` gives it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build_file: Option<PathBuf>,
    /// The target, crate or rule that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// The configuration or profile that was judged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub configuration: Option<String>,
    /// The line that has it compiled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub declared: Option<Place>,
    /// Its compiler flags, as far as they are known.
    pub flags: Vec<String>,
    /// The debug level of its device code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level: Option<DebugLevel>,
    /// The debug level of its host code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_level: Option<DebugLevel>,
    /// Why its device code has less than full debug info.
    pub cause: Cause,
    /// The line that gives it `-lineinfo`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line_info: Option<Place>,
    /// In a Visual Studio project, the line that leaves the setting for host debug info off.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_debug_off: Option<Place>,
    /// The flag that strips the program or library that it is linked into.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stripped: Option<Place>,
    /// Present when none of its architectures runs on the GPU that was named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wrong_architectures: Option<WrongArchitectures>,
    /// For a FindCUDA source, a target of the same project that has CUDA as a language.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub native_target: Option<Place>,
    /// The project's own options, with their values in the build that was judged.
    pub options: BTreeMap<String, String>,
    /// What `check` asks of its device code.
    pub expected: Expect,
    /// Present when `check` asks for debug info in its host code.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub requires_host_debug: bool,
}

/// An architecture list that leaves out the GPU.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct WrongArchitectures {
    /// The GPU, such as `sm_90`.
    pub gpu: String,
    /// What is built, such as `sm_80` and `compute_100`.
    pub built: Vec<String>,
    /// The line that lists them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Place>,
    /// What to write or pass to add the GPU.
    pub remedy: String,
}

impl Subject for Unit {
    const NAME: &'static str = "unit";
}

/// A way of building CUDA code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum System {
    /// CMake with CUDA as a language.
    #[default]
    Cmake,
    /// CMake's FindCUDA module.
    Findcuda,
    Make,
    Meson,
    Cargo,
    Setuptools,
    CompileCommands,
    /// A Visual Studio project.
    Msbuild,
}

impl System {
    pub fn is_cmake(self) -> bool {
        matches!(self, Self::Cmake | Self::Findcuda)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Cmake | Self::Findcuda => "CMake",
            Self::Make => "Make",
            Self::Meson => "Meson",
            Self::Cargo => "cargo",
            Self::Setuptools => "setup.py",
            Self::CompileCommands => "compile_commands.json",
            Self::Msbuild => "Visual Studio",
        }
    }
}

/// The one reason why a file lacks `-G`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Cause {
    /// The kind of fault.
    pub kind: CauseKind,
    /// The line at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<Place>,
    /// A second line that the fault involves. With no fault, the line that gives `-G`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub with: Option<Place>,
    /// The variable, option, flag or target that the fault is about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// What to write or pass to fix it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

/// A kind of fault in a build file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CauseKind {
    /// Nothing is at fault.
    #[default]
    None,
    /// Something that decides the flags could not be evaluated.
    Unknown,
    /// Nothing asks for `-G`.
    NeverRequested,
    /// `-lineinfo` stands where `-G` is needed.
    LineinfoOnly,
    /// `-G` reaches the link and not the compile.
    LinkOnly,
    /// `-G` is given to the host compiler or another language.
    WrongLanguage,
    /// `-G` is given in another configuration or profile.
    WrongConfiguration,
    /// `-G` waits behind one of the project's own switches.
    BehindOption,
    /// A later assignment drops `-G`.
    Overwritten,
    /// The setting that gives `-G` is set to false.
    SwitchedOff,
    /// The cargo profile has no debug info, and `-G` follows the profile.
    ProfileWithoutDebug,
    /// The toolchain cannot describe variables at all.
    ToolchainLimit,
    /// Another flag quietly undoes `-G`.
    Undone,
    /// The compiler refuses `-G` beside another flag.
    Refused,
    /// `-G` is in flags that only native CUDA targets read, and FindCUDA compiles the file.
    FindcudaIgnoresNative,
    /// `-G` is in flags that only FindCUDA reads, and a native CUDA target compiles the file.
    NativeIgnoresFindcuda,
    /// `-G` is added after the flags were copied for this file.
    TooLate,
    /// `-G` is set in a function or folder whose variables do not reach this file.
    LostWithScope,
    /// `-G` is the default of a cache entry that already exists.
    CacheDefaultIgnored,
    /// `-G` is put in a variable that nothing passes to the compiler.
    UnreadVariable,
    /// `-G` is given to another target.
    WrongTarget,
    /// `-G` is given to another source file.
    WrongSource,
    /// `-G` is on a line that does not run, or under a condition that is false.
    NotReached,
    /// `-G` is only in a comment.
    OnlyInComment,
    /// The project replaces the build type that was asked for.
    ForcedBuildType,
    /// A list is put where a string of flags is due, which leaves `;` in the command.
    ListInString,
    /// Several flags are passed to the compiler as one word.
    JoinedFlags,
    /// The build files ask for `-G`, and the commands in the build folder lack it.
    NotRecorded,
}
