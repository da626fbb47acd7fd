//! `build`: a debug copy and its verdicts, with no launch.

use anyhow::{Result, bail};

use super::Resolved;
use crate::{
    backend,
    build::{Prepared, Request},
    debugger::Processor,
    jit,
    machine::gpu,
    rules::RuleSet,
};

pub fn build(request: Request, processor: Processor, rules: &RuleSet) -> Result<Prepared> {
    let Resolved { mut build, project, .. } = Resolved::of(request, &[]);
    if let Some(location) = build.locations.iter().find(|location| jit::is_run_time_line(location, &project)) {
        bail!("{location} is compiled as the program runs, so there is nothing to build; `cubreak debug` stops there");
    }
    let backend = backend::of(processor);
    backend.adapt(&mut build)?;
    build.settings.gpu = build.settings.gpu.or_else(|| gpu::current().ok().map(|gpu| gpu.arch));
    backend.prepare(&build, rules)
}
