//! What kernels run on: how to build for it, how to debug it, and what it can do.

pub mod cpu;
pub mod gpu;
pub mod support;

use std::{path::Path, process::Command};

use anyhow::Result;

use crate::{
    build::{Prepared, Request},
    debugger::{self, Checker, Debugger, Device, LaunchSpec, Notify, Observed, Processor, Watch},
    rules::RuleSet,
};

pub trait Backend: Device + Sync {
    /// Whether a breakpoint in device code needs a GPU where the program runs.
    fn needs_gpu(&self) -> bool;

    fn find_debugger(&self) -> Result<Debugger>;

    /// Fits a request to this back end, before anything else is made of it.
    fn adapt(&self, _request: &mut Request) -> Result<()> {
        Ok(())
    }

    /// Makes the debug copy, and judges the breakpoints in it.
    fn prepare(&self, request: &Request, rules: &RuleSet) -> Result<Prepared>;

    /// What watches a first run in place of the debugger, if these options call for that.
    fn watch(&self, _sanitize: Option<Checker>, _core: Option<&Path>) -> Result<Option<Watch>> {
        Ok(None)
    }

    /// Adds whatever else a launch needs.
    fn arrange(&self, _spec: &mut LaunchSpec, _request: &Request) -> Result<()> {
        Ok(())
    }

    /// Runs the program on this machine.
    fn run(&self, spec: &LaunchSpec, notify: Notify) -> Result<Observed>;

    /// What [`Backend::run`] would start, and its gdb script, with temporary files under plain names.
    fn dry_run(&self, spec: &LaunchSpec) -> Result<(Command, Option<String>)>;
}

pub fn of(processor: Processor) -> &'static dyn Backend {
    match processor {
        Processor::Gpu => &gpu::Gpu,
        Processor::Cpu => &cpu::Cpu,
    }
}

/// [`Backend::dry_run`] for a run under the debugger.
fn dry_run_debugger(spec: &LaunchSpec, device: &dyn Device) -> Result<(Command, Option<String>)> {
    Ok((debugger::command(spec, "PTY".as_ref()), Some(debugger::script::of(spec, device)?)))
}
