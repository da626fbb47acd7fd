//! What one run can teach that is worth another.

use std::{
    env,
    io::{self, IsTerminal},
};

use crate::{
    base::{location::Location, text},
    build::{Prepared, Request},
    cluster::Site,
    device::Function,
    launch::Outcome,
};

/// A second run that would do better.
pub struct Rerun {
    pub why: String,
    /// The options that would have made it the first. Empty where the user has asked for both runs.
    pub options: Vec<String>,
}

/// Asks, if there is a terminal to ask on.
pub fn is_confirmed(why: &str) -> bool {
    if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
        return false;
    }
    anstream::eprint!("{}\nRun the program again? [y/N] ", text::printable(why));
    io::stdin().lines().next().is_some_and(|line| line.is_ok_and(|line| line.trim().starts_with(['y', 'Y'])))
}

/// The command that cubreak was started with, with these options added.
pub fn command(options: &[String]) -> String {
    let mut words: Vec<String> = env::args_os().map(|word| word.to_string_lossy().into()).collect();
    let after = words.iter().position(|word| word == "debug").map_or(words.len(), |at| at + 1);
    words.splice(after..after, options.to_vec());
    text::command_line(words)
}

/// Builds for a compute node's GPU if the program turned out to have no code for it, and says so.
pub fn for_the_gpu_that_was_met(outcome: &Outcome, site: &Site, request: &mut Request) -> Option<Rerun> {
    let arch = site.arch_to_rebuild_for(outcome).filter(|_| request.settings.gpu.is_none())?;
    request.settings.gpu = Some(arch);
    Some(Rerun {
        why: format!("The program has no code for that GPU, and can be rebuilt for {arch}."),
        options: vec![format!("--arch={arch}")],
    })
}

/// Caps registers if a launch failed for want of them, and says so.
pub fn with_fewer_registers(outcome: &Outcome, prepared: &Prepared, request: &mut Request) -> Option<Rerun> {
    let cap = Function::registers_for_block(Function::MAX_THREADS);
    let can_be_capped = prepared.build.facts.register_cap.or(request.settings.register_cap).is_none_or(|old| old > cap);
    (outcome.ran_out_of_registers() && outcome.stops.is_empty() && can_be_capped).then(|| {
        request.settings.register_cap = Some(cap);
        let why = format!("The launch had too few registers. The copy can be rebuilt with at most {cap} a thread.");
        Rerun { why, options: vec![format!("--max-registers={cap}")] }
    })
}

/// Has threads take turns on the line of a memory fault, and says so.
pub fn with_turns(outcome: &Outcome, request: &mut Request) -> Option<Rerun> {
    let place = outcome.retry_at.as_ref()?;
    request.fault = Some(place.clone());
    let why =
        format!("A bad access at {place} stopped a whole warp. A second run can isolate the thread that made it.");
    Some(Rerun { why, options: vec![format!("--fault-at={place}")] })
}

/// Puts a breakpoint on the line and thread that the sanitizer blames, and says so.
pub fn at_the_blame(outcome: &Outcome, request: &mut Request) -> Option<Rerun> {
    let blame = outcome.blame.as_ref()?;
    let place = blame.place.as_ref()?;
    request.locations = vec![Location::Line { file: place.file.clone(), line: place.line? }];
    (request.threads, request.all) = (blame.threads, true);
    Some(Rerun { why: format!("compute-sanitizer blames {} at {place}.", blame.threads), options: Vec::new() })
}
