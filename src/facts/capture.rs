//! Facts about the kernels that a program compiled as it ran.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::Subject;
use crate::base::level::DebugLevel;

/// Something amiss with a breakpoint in a kernel that is compiled at run time, or with such a compile.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Capture {
    /// What is amiss.
    pub trouble: Trouble,
    /// The breakpoint as it was typed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// The name of the run-time program.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Its saved source.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<PathBuf>,
    /// The debug info that its code has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level: Option<DebugLevel>,
    /// NVRTC's first error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub complaint: Option<String>,
    /// The kernels that were compiled, or for a line the files.
    pub compiled: Vec<String>,
    /// Those of them that may have been meant.
    pub near: Vec<String>,
    /// Whether NVRTC was given the breakpoint's text, and made no code of it.
    pub in_text: bool,
    /// Whether the breakpoint is a line of the user's, which had to be found again in what was compiled.
    pub in_host_file: bool,
    /// The next line that has code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_line: Option<u32>,
    /// The exit code of the program that ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i64>,
}

impl Subject for Capture {
    const NAME: &'static str = "capture";
}

/// What is amiss.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Trouble {
    /// Neither NVRTC nor Triton was seen to compile anything.
    #[default]
    NothingCompiled,
    /// Kernels were compiled, and none holds the breakpoint.
    NotCompiled,
    /// The program's own compile failed.
    CompileFailed,
    /// The kernel was compiled only in a process that the debugger does not follow.
    InChildProcess,
    /// The program never gave the driver the code that holds the breakpoint.
    NotLoaded,
    /// A line of the user's own file has no code.
    LineWithoutCode,
    /// A line of a saved text has no code, so the debugger stops on a later one.
    Moved,
    /// NVRTC refused the debug info that was asked for.
    LessDebugInfo,
}
