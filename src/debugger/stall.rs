//! Noticing that cuda-gdb is stuck.
//!
//! Where several debuggers share a GPU, the driver now and then never reports the end of a warp's single step, which
//! also begins a `continue` from a breakpoint. cuda-gdb then sleeps with the program held, until it is interrupted.

use std::{
    fs,
    time::{Duration, Instant},
};

const LIMIT: Duration = Duration::from_secs(5);

/// Since when a debugger has slept, and how often it had gone to sleep by then.
#[derive(Default)]
pub(super) struct Stall(Option<(Instant, String)>);

impl Stall {
    /// Whether the debugger has held its program for another [`LIMIT`] without waking. `program` is `None` unless it
    /// should be running.
    pub fn has_lasted(&mut self, debugger: u32, program: Option<u32>) -> bool {
        let is_held = program.and_then(|pid| status(pid, "State:")).is_some_and(|state| state.starts_with('t'));
        let is_asleep = is_held && status(debugger, "State:").is_some_and(|state| state.starts_with('S'));
        let sleeps = is_asleep.then(|| status(debugger, "voluntary_ctxt_switches:")).flatten();
        match &self.0 {
            Some((since, before)) if Some(before) == sleeps.as_ref() => {
                since.elapsed() > LIMIT && self.0.take().is_some()
            }
            _ => {
                self.0 = sleeps.map(|sleeps| (Instant::now(), sleeps));
                false
            }
        }
    }
}

/// A field of a process's main thread.
fn status(pid: u32, field: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| Some(line.strip_prefix(field)?.trim().into()))
}
