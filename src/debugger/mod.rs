//! Running a program under gdb or cuda-gdb.
//!
//! A [`LaunchSpec`] says what to run and where to stop, and [`script`] turns it into gdb commands. A `Session`
//! is one debugger on one process, spoken to by an [`MiClient`]. [`run()`] follows the events of the program's
//! session and of its `children`'s, the same way with and without a terminal, and gives what it [`Observed`].

mod breakpoints;
pub mod children;
mod client;
mod console;
pub mod mi;
mod nan;
mod observed;
mod run;
pub mod script;
mod session;
mod spec;
mod stall;
mod start;
mod stop;
mod tracker;
mod typed;
pub mod values;
mod version;

use anyhow::{Result, bail};
pub use breakpoints::locations;
pub use client::MiClient;
pub use nan::quieten_other_ranks;
pub use observed::{Blame, Fault, LaunchError, Observed, Waiting};
pub use run::run;
pub use spec::{Breakpoint, Checker, Children, CompiledIn, Entry, Hook, LaunchSpec, Mode, Processor, Readings, Watch};
pub use start::command;
pub use stop::{Frame, Stop};
pub use tracker::ANCHOR;
pub use typed::{Advice, Rebuild, TypedBreakpoint};
pub use version::Debugger;

/// How the debugger sees the processor that kernels run on.
pub trait Device {
    /// The commands that come before any breakpoint.
    fn settings(&self, _spec: &LaunchSpec) -> Vec<String> {
        Vec::new()
    }

    fn filter(&self, _debugger: &Debugger) -> DeviceFilter {
        DeviceFilter { condition: None, test: "1" }
    }

    /// An expression for one axis, from 0, of `threadIdx` or the like.
    fn built_in(&self, variable: &str, axis: usize) -> String {
        format!("{variable}.{}", ["x", "y", "z"][axis])
    }

    /// Whether a breakpoint that every thread comes to takes long to stop at and leave.
    fn stops_slowly(&self) -> bool {
        false
    }

    /// A function that is called once device code has been loaded, if gdb must then be given conditions again.
    fn load_hook(&self) -> Option<&'static str> {
        None
    }

    /// Reads a `*stopped` record. A fault of the device is the stop's `exception`.
    fn read_stop(&self, mi: &mut MiClient, stopped: &mi::Value) -> Result<Stop>;

    /// Reads the fault that a core file was made for.
    fn read_core(&self, _mi: &mut MiClient) -> Result<Stop> {
        bail!("this back end has no core files")
    }

    /// Says more of an exception in device code.
    fn read_fault(&self, _mi: &mut MiClient, _exception: &str, _spec: &LaunchSpec) -> Result<Fault> {
        Ok(Fault::default())
    }

    /// Where the device's threads are, fewest first, in a program that was interrupted. The first is left in focus.
    fn waiting(&self, _mi: &mut MiClient, _spec: &LaunchSpec) -> Result<Vec<Waiting>> {
        Ok(Vec::new())
    }

    /// The first launch that failed, going by what the debugger printed.
    fn failed_launch(&self, _log: &str) -> Option<LaunchError> {
        None
    }
}

/// gdb expressions that are true only in device code, since a kernel's breakpoint can also bind to host code.
pub struct DeviceFilter {
    /// One for a breakpoint's condition, if this debugger has one.
    pub condition: Option<String>,
    /// One for the commands that run after a stop.
    pub test: &'static str,
}

/// What the user is told while a program runs.
pub enum Notice<'a> {
    /// The verdict on a breakpoint that was typed at the prompt.
    Typed(&'a Advice),
    /// A stop at the prompt that has values or a crash to show.
    Stopped(&'a Stop),
    Waiting(&'a [Waiting]),
    /// The debugger is stuck in the driver. Without a terminal, cubreak frees it.
    Stalled {
        is_freed: bool,
    },
    /// A child process has a debugger of its own, and then the prompt.
    Following {
        pid: u32,
    },
    Switched {
        pid: u32,
    },
    Submitted {
        job: &'a str,
    },
    RankFinished,
    NodeGpu {
        host: &'a str,
        name: &'a str,
        arch: crate::base::arch::Arch,
    },
    Sending {
        files: usize,
        bytes: u64,
        to: &'a str,
    },
}

pub type Notify<'a> = &'a dyn Fn(Notice);
