//! What one run can teach that is worth another.

use crate::{
    base::location::Location,
    cluster::Site,
    device::Function,
    launch::Outcome,
    rebuild::{Prepared, Request},
};

/// Builds for a compute node's GPU if the program turned out to have no code for it, and says so.
pub fn for_the_gpu_that_was_met(outcome: &Outcome, site: &Site, request: &mut Request) -> Option<String> {
    let arch = site.arch_to_rebuild_for(outcome).filter(|_| request.settings.gpu.is_none())?;
    request.settings.gpu = Some(arch);
    Some(format!("The program has no code for that GPU. Rebuilding for {arch}."))
}

/// Caps registers if a launch failed for want of them, and says so.
pub fn with_fewer_registers(outcome: &Outcome, prepared: &Prepared, request: &mut Request) -> Option<String> {
    let cap = Function::registers_for_block(Function::MAX_THREADS);
    let can_be_capped = prepared.build.facts.register_cap.or(request.settings.register_cap).is_none_or(|old| old > cap);
    (outcome.ran_out_of_registers() && outcome.stops.is_empty() && can_be_capped).then(|| {
        request.settings.register_cap = Some(cap);
        format!(
            "The launch failed with cudaErrorLaunchOutOfResources. Rebuilding with at most {cap} registers a thread."
        )
    })
}

/// Has threads take turns on the line of a memory fault, and says so.
pub fn with_turns(outcome: &Outcome, request: &mut Request) -> Option<String> {
    let place = outcome.retry_at.as_ref()?;
    request.fault = Some(place.clone());
    Some(format!(
        "A bad access at {place} stopped a whole warp. Running again, one thread at a time on that line, \
         to stop in the thread that made it (--once prevents this)."
    ))
}

/// Puts a breakpoint on the line and thread that the sanitizer blames, and says so.
pub fn at_the_blame(outcome: &Outcome, request: &mut Request) -> Option<String> {
    let blame = outcome.blame.as_ref()?;
    let place = blame.place.as_ref()?;
    request.locations = vec![Location::Line { file: place.file.clone(), line: place.line? }];
    (request.threads, request.all) = (blame.threads, true);
    Some(format!("Running again, to stop at {place} in {}.", blame.threads))
}
