//! What is asked of a debug build, and what comes of it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{cpu_runtime::CpuRuntime, cures::Cures};
use crate::{
    artifact::loader::Environment,
    base::{arch::Arch, invocation::Variables, level::DebugLevel, location::Location, place::Place, threads::Threads},
    device::PtxPolicy,
    facts::copy::DebugCopy,
    instrument::Instrumentation,
    machine::gpu,
    project::model::Project,
};

#[derive(Clone, Default)]
pub struct Request {
    /// The folder and the environment that it was made in.
    pub folder: PathBuf,
    pub variables: Variables,
    pub locations: Vec<Location>,
    /// Those of them that the hunt is not for.
    pub plain_locations: Vec<Location>,
    pub program: Option<PathBuf>,
    /// Whether every file gets debug info, not only those of the locations.
    pub all: bool,
    pub settings: Settings,
    /// The threads that GPU breakpoints are for. Their lines get guards.
    pub threads: Threads,
    /// A line whose memory accesses are made by one thread at a time.
    pub fault: Option<Place>,
    /// Its hunt is the user's. `prepare` adds the sites, and leaves out what the debugger does as well.
    pub instrumentation: Instrumentation,
    /// CMake's `--preset`, for a project that cubreak configures itself.
    pub preset: Option<String>,
    /// `NAME=VALUE`: CMake's cache entries, Meson's options or Make's variables.
    pub definitions: Vec<String>,
    pub selection: Selection,
    /// A line of shell that builds the program.
    pub build_command: Option<String>,
    /// Whether to list the commands and run none.
    pub dry_run: bool,
}

/// What cargo's flags choose. `test` may also name a CTest test.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    pub package: Option<String>,
    pub bin: Option<String>,
    pub example: Option<String>,
    pub test: Option<String>,
    pub profile: Option<String>,
    pub features: Vec<String>,
    pub all_features: bool,
    pub no_default_features: bool,
}

impl Selection {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn feature_flags(&self) -> Vec<String> {
        let switches = [(self.all_features, "--all-features"), (self.no_default_features, "--no-default-features")];
        let switches = switches.into_iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag.into());
        self.features.iter().map(|feature| format!("--features={feature}")).chain(switches).collect()
    }
}

/// How the files that are rebuilt are compiled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    /// `None` keeps every architecture.
    pub gpu: Option<Arch>,
    pub architectures: Architectures,
    pub level: DebugLevel,
    /// Whether `NDEBUG` is removed.
    pub asserts: bool,
    pub register_cap: Option<u32>,
    /// Whether host code loses its optimisation, as a host breakpoint needs.
    pub debugs_host: bool,
    pub cures: Cures,
    /// Set if the copy is to run on the CPU.
    pub cpu_runtime: Option<CpuRuntime>,
}

/// Which device code a rebuilt file keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Architectures {
    /// Machine code for the one GPU, which is the quickest to make.
    #[default]
    One,
    /// All that it had, since the program sees unlike GPUs.
    All,
    /// Those and PTX, since the driver has been told to load nothing else.
    AllWithPtx,
}

impl Architectures {
    /// What a program started from here needs. `is_here` says whether it will see this machine's GPUs.
    pub fn needed(is_here: bool, variables: &Variables) -> Self {
        match PtxPolicy::from_environment(|name| variables.get(name).map(String::from)) {
            PtxPolicy::Forced => Self::AllWithPtx,
            _ if is_here && gpu::visible_archs().len() > 1 => Self::All,
            _ => Self::One,
        }
    }
}

impl Settings {
    /// The GPUs to make code for, where no build says.
    pub fn gpus(&self) -> Vec<Arch> {
        let others = (self.architectures != Architectures::One).then(gpu::visible_archs).unwrap_or_default();
        self.gpu.into_iter().chain(others.into_iter().filter(|&other| Some(other) != self.gpu)).collect()
    }

    pub fn ptx_policy(&self) -> PtxPolicy {
        if self.architectures == Architectures::AllWithPtx { PtxPolicy::Forced } else { PtxPolicy::Fallback }
    }
}

impl Request {
    pub fn project(&self) -> Project {
        Project::of(&self.folder, self.program.as_deref())
    }

    /// Whether it gives the project's own build any setting or target.
    pub fn has_build_options(&self) -> bool {
        !self.definitions.is_empty() || self.preset.is_some() || !self.selection.is_empty()
    }

    /// Whether code must keep other threads from the breakpoints. On the CPU, the runtime does.
    pub fn needs_guards(&self) -> bool {
        !self.threads.is_all() && self.settings.cpu_runtime.is_none()
    }

    pub fn covers_every_file(&self) -> bool {
        self.all || self.locations.is_empty()
    }

    pub fn seeks_any_nan(&self) -> bool {
        self.instrumentation.hunt.nan.is_some() && self.locations.iter().all(|it| self.plain_locations.contains(it))
    }

    /// Whether files with no breakpoint get code too, to look for a NaN or to count launches.
    pub fn instruments_every_file(&self) -> bool {
        self.seeks_any_nan() || self.all && self.instrumentation.hunt.nth_launch.is_some()
    }
}

/// A program to launch in place of the user's, not yet judged.
#[derive(Debug, Default)]
pub struct DebugBuild {
    pub program: PathBuf,
    pub environment: Environment,
    /// Variables that the program must not inherit.
    pub unset: Vec<String>,
    /// What goes before the user's own arguments.
    pub arguments: Vec<String>,
    /// The folder to launch in, if not the current one.
    pub folder: Option<PathBuf>,
    /// Each file of the user's that it replaces, with its replacement.
    pub replaced: Vec<(PathBuf, PathBuf)>,
    /// Those of them that the program opens itself, where the project's folders would not show that.
    pub opened: Vec<PathBuf>,
    /// The folder under which the sources that the build generated lie by their whole paths.
    pub written_sources: Option<PathBuf>,
    /// The sources that were given debug info.
    pub sources: Vec<PathBuf>,
    /// What was run or, in a dry run, would be, as lines of shell.
    pub commands: Vec<String>,
    pub facts: DebugCopy,
}
