//! What each back end and transport cannot do. Every such refusal comes from this table, before anything is built.

use anyhow::{Result, bail};

/// Something that a request asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    Batch,
    Readings,
    Timeout,
    Sanitize,
    Dump,
    Attach,
    Core,
    RunTimeKernels,
    /// A script or the like that starts the program.
    Wrapper,
    Rank,
    Job,
    Ssh,
    Editor,
    OnLaunch,
    Cpu,
    NthLaunch,
    Nan,
    Record,
    LinesOnly,
    NoBlocking,
    PythonKernels,
}

use Feature::*;

/// The first cannot be used with any of the others, and the way out.
const REFUSALS: &[(Feature, &[Feature], &str)] = &[
    (Job, &[Attach, Core], "run cubreak on the machine that has the process or the file"),
    (Ssh, &[Attach, Core, Sanitize, Dump, RunTimeKernels, Wrapper, Rank, Job], "run cubreak on that host"),
    (Editor, &[Job, Ssh, Attach, Core, Rank], "the editor starts one program, on this machine"),
    (Editor, &[Wrapper], "name the program that holds the kernels"),
    (Editor, &[Batch, Readings, Timeout, Sanitize, Dump], "the editor runs the debugger itself"),
    (Attach, &[Sanitize, Dump, RunTimeKernels, Rank], "the process is running already"),
    (Core, &[Attach, Sanitize, Dump, RunTimeKernels, Rank], "nothing runs in a core file"),
    (Cpu, &[Attach, Core, Dump], "that is for a program that runs on a GPU"),
    (Cpu, &[Job, Ssh], "it needs no GPU, so run it on this machine"),
    (Cpu, &[OnLaunch], "name the kernel with -b"),
    (LinesOnly, &[NthLaunch, Nan, Record], "code can only be added to a copy with full debug info"),
    (PythonKernels, &[NthLaunch, Nan, Record], "code can only be added to C++ that nvcc or NVRTC compiles"),
    (Attach, &[NthLaunch, Nan, Record], "a running process cannot be given other code"),
    (Nan, &[Sanitize, Dump, Core, Editor], "run each by itself"),
    (Record, &[Ssh], "run cubreak on that host"),
    (Record, &[Editor], "it needs no debugger"),
    (NoBlocking, &[NthLaunch, Record], "launches that overlap cannot be counted"),
];

impl Feature {
    fn name(self) -> &'static str {
        match self {
            Batch => "--batch",
            Readings => "--print, --locals or --backtrace",
            Timeout => "--timeout",
            Sanitize => "--sanitize",
            Dump => "--dump",
            Attach => "--attach",
            Core => "--core",
            RunTimeKernels => "kernels that are compiled at run time",
            Wrapper => "a script that starts the program",
            Rank => "--rank",
            Job => "--slurm, --pbs or --launcher",
            Ssh => "--remote",
            Editor => "--vscode",
            OnLaunch => "--on-launch",
            Cpu => "--cpu",
            NthLaunch => "--nth-launch",
            Nan => "--nan",
            Record => "--record",
            LinesOnly => "--level lines",
            NoBlocking => "--no-blocking",
            PythonKernels => "a kernel that is written in Python",
        }
    }
}

pub fn check(asked: &[Feature]) -> Result<()> {
    for (first, others, way_out) in REFUSALS.iter().filter(|(first, ..)| asked.contains(first)) {
        if let Some(other) = others.iter().find(|other| asked.contains(other)) {
            bail!("{} cannot be used with {}: {way_out}", first.name(), other.name());
        }
    }
    Ok(())
}
