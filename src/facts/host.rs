//! Facts about this machine's ability to debug a kernel.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::Subject;

/// This machine. A part is absent when its probe did not end in time.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Host {
    /// The CUDA compiler.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nvcc: Option<Tool>,
    /// cuda-gdb.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub debugger: Option<Tool>,
    /// What cuda-gdb said when it started and could not run a trivial host program.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tracing_failure: Option<String>,
    /// The NVIDIA driver and its GPUs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub driver: Option<Driver>,
    /// The driver's debugger back end, `libcudadebugger.so.1`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub back_end: Option<BackEnd>,
    /// The operating system and what runs on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub system: Option<System>,
    /// The folder for temporary files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temporary: Option<Temporary>,
    /// The probes that did not end in time.
    pub unanswered: Vec<String>,
    /// The outcome of `doctor --try`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trial: Option<Trial>,
}

impl Subject for Host {
    const NAME: &'static str = "host";
}

/// One of NVIDIA's programs.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Tool {
    /// Where it is. Absent if it was not found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
    /// Why it cannot be used: where it was sought, or what it said on starting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// The CUDA release that it belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<Release>,
}

/// A release of CUDA.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Release {
    /// Such as `12.9`.
    pub name: String,
    /// Such as 12.
    pub major: u32,
    /// A hundred times the major version plus the minor, such as 1209.
    pub number: u32,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Driver {
    /// Whether a program would find a GPU.
    pub state: DriverState,
    /// Why it would not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// Such as `580.65.06`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// The newest CUDA release that it supports.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<Release>,
    /// The GPU that a program would use; every GPU, where that cannot be told.
    pub gpus: Vec<Gpu>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum DriverState {
    #[default]
    Ready,
    Missing,
    Broken,
    NoDevice,
    Hidden,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Gpu {
    /// Such as `NVIDIA H100`.
    pub name: String,
    /// Its compute capability, such as 90.
    pub capability: u32,
    /// Whether it drives a display.
    pub display: bool,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct BackEnd {
    /// Where the loader would find it. Absent if it would not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<PathBuf>,
    /// Whether `CUDBG_USE_LEGACY_DEBUGGER` asks for the older back end.
    pub legacy: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct System {
    /// The kind of container that this is in, such as `Docker`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    /// Whether this is the Windows Subsystem for Linux.
    pub wsl: bool,
    /// Yama's `ptrace_scope`; 0 where there is no Yama.
    pub ptrace_scope: u32,
    /// Whether this process has `CAP_SYS_PTRACE`.
    pub may_trace_any: bool,
    /// Whether the Multi-Process Service is running.
    pub mps: bool,
    /// The cluster's scheduler, `Slurm`, `PBS` or `LSF`, if its commands are here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheduler: Option<String>,
    /// Whether this is inside one of its jobs.
    pub in_job: bool,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Temporary {
    /// `TMPDIR`, or `/tmp`.
    pub folder: PathBuf,
    /// Why cuda-gdb could not keep its files there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Trial {
    /// Why the debugger did not stop in the kernel and read its variable. Absent if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}
