//! Code that is added to the PTX of a debug copy, so that the debugger finds one thread among millions.
//!
//! A *guard* lets only one warp come to the instruction that a line's breakpoint binds to. *Serialized lanes*
//! access memory one at a time, so that a fault stops the thread that made it.

mod guard;
mod ptx;
mod serialize_lanes;
mod tag;

use std::path::PathBuf;

pub use ptx::instrument;
use serde::{Deserialize, Serialize};
pub use tag::{aim_at, tags};

use crate::base::threads::Threads;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Guard,
    SerializeLanes,
}

/// A line that gets code added.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    pub file: PathBuf,
    pub line: u32,
    pub kind: Kind,
}

/// What a compile is asked to add.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instrumentation {
    pub sites: Vec<Site>,
    /// Whom the guards let through until [`aim_at`] says otherwise.
    pub aim: Threads,
}
