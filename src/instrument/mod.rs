//! Code that is added to a debug copy, so that the debugger finds one thread among millions. No I/O.
//!
//! Two steps add it. [`source::compile`] puts the user's expressions into the device side's source as *probes*, and
//! [`instrument`] edits the PTX:
//!
//! - A *guard* lets only the wanted threads come to the instruction that a line's breakpoint binds to.
//! - *Serialized lanes* access memory one at a time, so that a fault stops the thread that made it.
//! - `filter` counts launches, `rows` holds what `--record` takes, and [`nan`] checks arithmetic.
//!
//! Each site leaves a *tag* in the binary, which says what was really compiled in.

mod filter;
mod frames;
mod guard;
mod marker;
mod module;
pub mod nan;
mod ptx;
pub mod rows;
mod serialize_lanes;
pub mod source;
mod tag;

use std::path::PathBuf;

pub use frames::align_frames;
pub use ptx::{attach_reports, instrument};
use serde::{Deserialize, Serialize};
use source::expression;
pub use tag::{Tag, aim_at, tags};

use crate::base::threads::Threads;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// For a block or a thread only.
    Guard,
    SerializeLanes,
    /// A guard that also follows the hunt.
    Stop,
    /// With the position of its location among the launch's, which each row gets.
    Record(usize),
    NanOnLine,
    /// In the functions that have the line.
    NanInFunction,
    /// Such a site has no file or line.
    NanAnywhere,
}

impl Kind {
    /// Whether the hunt's expressions are compiled into the line.
    fn takes_probe(self) -> bool {
        matches!(self, Self::Stop | Self::Record(_) | Self::NanOnLine)
    }

    pub fn is_guard(self) -> bool {
        matches!(self, Self::Guard | Self::Stop)
    }

    pub fn is_hunt(self) -> bool {
        !matches!(self, Self::Guard | Self::SerializeLanes)
    }

    pub fn is_nan(self) -> bool {
        matches!(self, Self::NanOnLine | Self::NanInFunction | Self::NanAnywhere)
    }
}

/// A line that gets code added.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Site {
    pub file: PathBuf,
    pub line: u32,
    pub kind: Kind,
}

/// What the sites look for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hunt {
    /// C++ that must hold.
    pub condition: Option<String>,
    /// C++ to evaluate where it does.
    pub values: Vec<String>,
    /// The only threads that evaluate expressions, or stop at a NaN.
    pub threads: Threads,
    /// Counted from 1, for each kernel.
    pub nth_launch: Option<u32>,
    /// The most rows to keep, if the values are recorded.
    pub max_rows: Option<u64>,
    pub nan: Option<nan::Sought>,
}

impl Hunt {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn counts_launches(&self) -> bool {
        self.nth_launch.is_some() || self.max_rows.is_some()
    }

    /// The option, if any, whose work no debugger can do.
    pub fn option_without_fallback(&self) -> Option<&'static str> {
        let all = [
            ("--nan", self.nan.is_some()),
            ("--record", self.max_rows.is_some()),
            ("--nth-launch", self.nth_launch.is_some()),
        ];
        all.into_iter().find_map(|(option, is_given)| is_given.then_some(option))
    }

    /// What is left of the user's hunt once the debugger has taken what it can do as well, or alone.
    /// `sources` gives the text of the files that it is in.
    pub fn for_compiler(&self, threads: Threads, sources: impl FnOnce() -> String) -> Self {
        let mut hunt = self.clone();
        if self.condition.as_deref().is_some_and(expression::is_for_gdb) {
            // The values would be evaluated in threads that the condition rules out.
            (hunt.condition, hunt.values) = (None, Vec::new());
        }
        if self.max_rows.is_none() && !hunt.values.is_empty() {
            let sources = sources();
            hunt.values.retain(|value| expression::needs_compiler(value, &sources));
        }
        if hunt.is_empty() { hunt } else { Self { threads, ..hunt } }
    }

    /// That of the site of the location at a position. `is_line` tells a line from a function's name.
    pub fn kind(&self, position: usize, is_line: bool) -> Kind {
        match (self.nan, self.max_rows) {
            (Some(_), _) if is_line => Kind::NanOnLine,
            (Some(_), _) => Kind::NanInFunction,
            (None, Some(_)) => Kind::Record(position),
            (None, None) => Kind::Stop,
        }
    }
}

/// What a compile is asked to add.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instrumentation {
    pub sites: Vec<Site>,
    /// Whom the guards let through until [`aim_at`] says otherwise.
    pub aim: Threads,
    pub hunt: Hunt,
    /// Whether the compile comes after the breakpoints are set. The debugger then cannot take over a condition that
    /// fails to compile, so its guard lets no thread through.
    pub is_deferred: bool,
}

impl Instrumentation {
    pub fn edits_source(&self) -> bool {
        let hunt = &self.hunt;
        let has_expressions = hunt.condition.is_some() || !hunt.values.is_empty() || hunt.max_rows.is_some();
        has_expressions && self.sites.iter().any(|site| site.kind.takes_probe())
    }

    /// Without what only the PTX depends on, so that another launch or thread needs no new compile of the source.
    pub fn for_source(&self) -> Self {
        let Hunt { condition, values, max_rows, .. } = self.hunt.clone();
        let hunt = Hunt { condition, values, max_rows: max_rows.map(|_| 0), ..Hunt::default() };
        Self { sites: self.sites.clone(), hunt, ..Self::default() }
    }
}

/// What became of the hunt at one site of one module.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// Empty at a site that takes no part in it.
    pub hunt: Hunt,
    /// The line that has the probe, if one was compiled in.
    pub probed_line: Option<u32>,
    /// Why none was.
    pub failure: Option<Problem>,
    /// The values that the probe is without.
    pub rejected_values: Vec<Problem>,
    /// Whether launches are to be counted, and no kernel of this module can reach the site.
    pub lacks_kernel: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    /// `None` if the fault is the line's.
    pub expression: Option<String>,
    pub message: String,
    /// Whether gdb may evaluate the expression all the same.
    pub gdb_may_cope: bool,
}
