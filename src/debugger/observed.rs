//! What was seen while a program ran.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use serde::{Deserialize, Serialize};

use super::{Frame, Rebuild, Stop};
use crate::base::{
    arch::Arch,
    place::Place,
    threads::{Index, Size, Threads},
};

/// Breakpoints go by their positions in the [`LaunchSpec`](super::LaunchSpec).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Observed {
    /// Those of a batch session.
    pub stops: Vec<Stop>,
    /// The breakpoints that stopped, or that the user stopped waiting for.
    pub settled: BTreeSet<usize>,
    /// Those whose functions were watched for entry, and those that were entered.
    pub probed: BTreeSet<usize>,
    pub entered: BTreeSet<usize>,
    /// Those whose condition the debugger could not use, and its words on the first.
    pub refused: BTreeSet<usize>,
    pub condition_error: Option<String>,
    /// Those that were hit in code without lines.
    pub without_line: BTreeSet<usize>,
    /// The size of the first launch that came to each.
    pub sizes: BTreeMap<usize, Size>,
    /// Whether some kernel stopped at its entry.
    pub saw_launch: bool,
    pub launch_error: Option<LaunchError>,
    pub exit_code: Option<i64>,
    /// A signal or GPU exception that ended the program.
    pub signal: Option<String>,
    pub crash: Option<Stop>,
    /// The first stop at a NaN.
    pub nan: Option<Stop>,
    /// Whether the time ran out or, in a batch, Ctrl-C was pressed.
    pub timed_out: bool,
    pub interrupted: bool,
    pub waiting: Vec<Waiting>,
    /// What the sanitizer found.
    pub blame: Option<Blame>,
    /// The GPU core file that the run left.
    pub core: Option<PathBuf>,
    /// Set if the user typed `rebuild`.
    pub rebuild: Option<Rebuild>,
    /// The GPU of a compute node, which was not known beforehand.
    pub gpu: Option<Arch>,
}

impl Observed {
    /// Whether the run ended at something that the CPU cannot run.
    pub fn was_refused(&self) -> bool {
        self.crash.as_ref().is_some_and(|stop| stop.is_refusal)
    }
}

/// An exception in device code.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fault {
    /// The line of the faulting instruction, which the thread may have run past.
    pub place: Option<Place>,
    /// Whether the thread in focus may not be the one at fault.
    pub blames_warp: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LaunchError {
    /// A `cudaError_t`, or the `CUresult` of the same number.
    pub code: Option<u32>,
    pub name: String,
    /// The driver's own words.
    pub detail: Option<String>,
}

impl LaunchError {
    pub const INVALID_VALUE: u32 = 1;
    pub const OUT_OF_MEMORY: u32 = 2;
    pub const NO_IMAGE: u32 = 209;
    pub const OUT_OF_RESOURCES: u32 = 701;
}

/// The first error that the sanitizer reported.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Blame {
    pub what: String,
    pub place: Option<Place>,
    pub threads: Threads,
}

/// The threads that were on one line when the program was interrupted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Waiting {
    #[serde(flatten)]
    pub frame: Frame,
    pub threads: u64,
    pub device: bool,
    /// Whether they wait at a barrier there.
    pub barrier: bool,
    /// Those of the first of them. `None` on the host.
    pub block: Option<Index>,
    pub thread: Option<Index>,
}

impl Waiting {
    /// One for each line and state: those that hold the others up come first, and then the fewest.
    pub fn grouped(all: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut groups: Vec<Self> = Vec::new();
        for one in all {
            match groups.iter_mut().find(|group| (&group.frame, group.barrier) == (&one.frame, one.barrier)) {
                Some(group) => group.threads += one.threads,
                None => groups.push(one),
            }
        }
        groups.sort_by_key(|group| (group.barrier, group.threads));
        groups
    }
}
