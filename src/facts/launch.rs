//! Facts about a run under the debugger that did not stop where it should have.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Subject;
use crate::base::place::Place;

/// One breakpoint that a run did not reach, or what went wrong in a run without breakpoints.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Launch {
    /// The program that ran.
    pub program: PathBuf,
    /// What happened instead of the stop.
    pub miss: Miss,
    /// Whether the stop was to be on the GPU.
    pub device: bool,
    /// Whether kernels ran on the CPU.
    pub on_cpu: bool,
    /// Whether launches were made to wait for their kernels.
    pub blocking: bool,
    /// Whether it was Ctrl-C that cut the run short.
    pub interrupted: bool,
    /// The breakpoint as it was typed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// The function that holds it, such as "kernel `step`".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    /// The error of the first kernel launch that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The driver's own words on that error, the sanitizer's on its finding, the debugger's or the compiler's on
    /// a condition, or how a NaN appeared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The program's exit code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i64>,
    /// The signal or GPU exception that ended it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<String>,
    /// The line that caused that, or that the sanitizer blames.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crashed_at: Option<Place>,
    /// The threads that were asked for or are blamed, such as "block (2,0,0), thread (5,0,0)".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threads: Option<String>,
    /// Whether the GPU blamed a whole warp for a memory fault, and stopped it past the faulting instruction.
    pub blames_warp: bool,
    /// Whether the NaN that was found came from memory or an argument, and not from arithmetic.
    pub from_outside: bool,
    /// The rank without a debugger that met a NaN.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<u32>,
    /// The expression of `--if`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub condition: Option<String>,
    /// The number of blocks in the first launch that was seen, as "(x,y,z)".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub grid_size: Option<String>,
    /// The number of threads in each of them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block_size: Option<String>,
    /// The GPU core file that the run left.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub core: Option<PathBuf>,
    /// The command of a second run that would do better, which was not made unasked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rerun: Option<String>,
}

impl Subject for Launch {
    const NAME: &'static str = "launch";
}

/// What happened instead of a stop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Miss {
    /// A kernel launch failed, and the function never ran.
    LaunchFailed,
    /// The function never ran.
    NeverRan,
    /// The function ran, and no thread came to the line.
    LineNotReached,
    /// The line was not reached, and whether its function ran is not known.
    #[default]
    NotReached,
    /// The program crashed first.
    Crashed,
    /// The program first came to something that the CPU cannot run.
    Unsupported,
    /// The time ran out first.
    TimedOut,
    /// The launch had no such block or thread as was asked for.
    OutsideGrid,
    /// No thread that came to the line was the one asked for and met the condition.
    NoMatch,
    /// The condition does not compile on the line, or the debugger could not evaluate it there.
    ConditionRefused,
    /// The function ran, in code that has no debug info.
    NoLine,
    /// No kernel was launched.
    NoLaunch,
    /// A GPU exception ended a run without a debugger, and left a core file.
    Dumped,
    /// compute-sanitizer found an error.
    Sanitizer,
    /// `--nan` found a NaN or an infinity.
    Nan,
    /// It found one in a rank that had no debugger.
    NanInOtherRank,
}
