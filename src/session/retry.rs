//! Whether another build or run would do better. Nothing here has any effect.

use super::{DebugRequest, Outcome};
use crate::{
    base::{arch::Arch, level::DebugLevel, location::Location, place::Place, threads::Threads},
    build::{Prepared, Request},
    debugger::{Entry, LaunchError, Rebuild, TypedBreakpoint},
    device::Function,
};

/// The request, with what earlier runs have taught.
#[derive(Clone)]
pub struct Attempt {
    pub build: Request,
    /// The breakpoints from a prompt that are among the build's locations, after the user's first ones.
    pub added: Vec<TypedBreakpoint>,
    /// Those that need nothing of the build.
    pub restored: Vec<TypedBreakpoint>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The user typed `rebuild`.
    Rebuild,
    /// The program has no code for the GPU that it met on a compute node.
    NoCodeFor(Arch),
    /// A launch had too few registers, and would have enough with this many a thread.
    Registers(u32),
    /// A launch failed, and a kernel with full debug info needs this many bytes of stack a thread.
    Stack(u32),
    /// A bad access on this line stopped a whole warp.
    WarpFault(Place),
    /// The sanitizer blames these threads on this line.
    Blamed((Place, Threads)),
}

pub struct Retry {
    pub reason: Reason,
    pub(super) next: Attempt,
}

impl Attempt {
    pub(super) fn first(request: &DebugRequest, gpu: Option<Arch>) -> Self {
        let mut build = request.build.clone();
        build.settings.gpu = build.settings.gpu.or(gpu);
        build.all |= request.on_launch;
        Self { build, added: Vec::new(), restored: Vec::new() }
    }

    /// Whether this is a run to a crash whose thread a second run could find.
    pub(super) fn may_isolate_fault(&self, request: &DebugRequest) -> bool {
        // cuda-gdbserver's word on the kind of a fault cannot be trusted.
        let is_trusted = request.destination.host.is_none();
        self.build.locations.is_empty() && self.build.fault.is_none() && !request.on_launch && is_trusted
    }

    fn keep(&mut self, Rebuild { typed, removed }: &Rebuild) {
        self.build.locations.retain(|location| !removed.contains(&location.to_string()));
        self.added.retain(|typed| typed.copy_for.as_ref().is_some_and(|location| !removed.contains(location)));
        self.restored.clear();
        for typed in typed {
            let location = typed.copy_for.as_ref().and_then(|location| location.parse().ok());
            match location.filter(|location| typed.is_enabled && !self.build.locations.contains(location)) {
                Some(location) => {
                    self.build.plain_locations.push(location.clone());
                    self.build.locations.push(location);
                    self.added.push(typed.clone());
                }
                None => self.restored.push(typed.clone()),
            }
        }
    }
}

impl Retry {
    /// The option that would have made it the first run. `None` where the user has asked for both.
    pub(super) fn option(&self) -> Option<String> {
        match &self.reason {
            Reason::NoCodeFor(arch) => Some(format!("--arch={arch}")),
            Reason::Registers(cap) => Some(format!("--max-registers={cap}")),
            Reason::Stack(_) => Some("--level=lines".into()),
            Reason::WarpFault(place) => Some(format!("--fault-at={place}")),
            Reason::Rebuild | Reason::Blamed(_) => None,
        }
    }
}

pub fn decide(request: &DebugRequest, attempt: &Attempt, prepared: &Prepared, outcome: &Outcome) -> Option<Retry> {
    let (observed, settings, mut next) = (&outcome.observed, attempt.build.settings, attempt.clone());
    let failure = observed.launch_error.as_ref().filter(|_| outcome.is_faulty).and_then(|error| error.code);
    let cap = Function::registers_for_block(Function::MAX_THREADS);
    let can_be_capped = prepared.build.facts.register_cap.or(settings.register_cap).is_none_or(|old| old > cap);
    let warp_fault = observed.crash.as_ref().filter(|stop| stop.inexact).and_then(|stop| stop.place());
    let blamed = observed.blame.as_ref().and_then(|blame| Some((blame.place.clone()?, blame.threads)));

    let reason = if request.entry != Entry::Run {
        return None;
    } else if let Some(rebuild) = &observed.rebuild {
        next.keep(rebuild);
        next.build.fault = warp_fault.or(next.build.fault);
        Reason::Rebuild
    } else if let (Some(LaunchError::NO_IMAGE), None, Some(arch)) = (failure, settings.gpu, observed.gpu) {
        next.build.settings.gpu = Some(arch);
        Reason::NoCodeFor(arch)
    } else if failure == Some(LaunchError::OUT_OF_RESOURCES) && observed.stops.is_empty() && can_be_capped {
        next.build.settings.register_cap = Some(cap);
        Reason::Registers(cap)
    } else if let Some(bytes) = outcome.largest_stack.filter(|&bytes| is_too_large(bytes, failure)) {
        next.build.settings.level = DebugLevel::Lines;
        Reason::Stack(bytes)
    } else if let Some(place) = warp_fault.filter(|_| attempt.may_isolate_fault(request) && !outcome.had_captures) {
        next.build.fault = Some(place.clone());
        Reason::WarpFault(place)
    } else {
        let (place, threads) = blamed.filter(|_| request.dump.is_none())?;
        next.build.locations = vec![Location::Line { file: place.file.clone(), line: place.line? }];
        (next.build.threads, next.build.all) = (threads, true);
        Reason::Blamed((place, threads))
    };
    Some(Retry { reason, next })
}

/// The driver reserves a stack for every thread that the GPU can hold, and refuses one near 512 KiB outright.
fn is_too_large(stack: u32, failure: Option<u32>) -> bool {
    match failure {
        Some(LaunchError::OUT_OF_MEMORY) => stack >= 8 << 10,
        Some(LaunchError::INVALID_VALUE) => stack >= 500 << 10,
        _ => false,
    }
}
