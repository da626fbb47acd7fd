//! What a run means: for each breakpoint that did not stop, why not.

use super::Reason;
use crate::{
    base::threads::Threads,
    debugger::{LaunchSpec, Mode, Observed, Processor},
    facts::launch::{Launch, Miss},
    record::Recorded,
};

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub observed: Observed,
    /// One for each breakpoint that was not reached, or else one for whatever went wrong.
    pub misses: Vec<Launch>,
    /// Whether there were any, before run-time kernels gave some a better explanation.
    pub is_faulty: bool,
    /// Whether a second run was to isolate a faulting thread, and could not.
    pub is_from_first_run: bool,
    pub recorded: Option<Recorded>,
    pub(super) had_captures: bool,
    /// After a failed launch: the most bytes of stack that a kernel with full debug info needs.
    pub(super) largest_stack: Option<u32>,
}

impl Outcome {
    pub fn of(observed: Observed, spec: &LaunchSpec) -> Self {
        let (crash, blame, error) = (observed.crash.as_ref(), observed.blame.as_ref(), observed.launch_error.as_ref());
        // A call that is refused in code with no lines stops in the C library, which is not where to look.
        let place = crash.and_then(|stop| stop.place().filter(|place| !stop.is_refusal || place.file.exists()));
        let ending = Launch {
            program: spec.subject().into(),
            exit_code: observed.exit_code,
            signal: observed.signal.clone(),
            crashed_at: place.or(blame.and_then(|blame| blame.place.clone())),
            blames_warp: crash.is_some_and(|stop| stop.inexact),
            on_cpu: spec.processor == Processor::Cpu,
            blocking: spec.blocking,
            interrupted: observed.interrupted,
            error: error.map(|error| error.name.clone()),
            detail: blame.map(|blame| blame.what.clone()).or(error.and_then(|error| error.detail.clone())),
            core: observed.core.clone(),
            ..Launch::default()
        };
        let is_debugged = !matches!(spec.mode, Mode::Unattended(_));
        let missed = (0..spec.breakpoints.len()).filter(|at| is_debugged && !observed.settled.contains(at));
        let mut misses: Vec<_> = missed.map(|at| explain(at, &observed, spec, &ending)).collect();

        let is_open_ended = spec.breakpoints.is_empty() || !is_debugged;
        let general = match () {
            _ if !misses.is_empty() => None,
            _ if blame.is_some() => Some(Miss::Sanitizer),
            _ if observed.core.is_some() => Some(Miss::Dumped),
            _ if observed.timed_out => {
                (is_open_ended && !(spec.on_launch && observed.saw_launch)).then_some(Miss::TimedOut)
            }
            _ if observed.was_refused() => Some(Miss::Unsupported),
            _ if observed.signal.is_some() => Some(Miss::Crashed),
            _ if !is_open_ended => None,
            _ if error.is_some() => Some(Miss::LaunchFailed),
            _ => (spec.on_launch && !observed.saw_launch).then_some(Miss::NoLaunch),
        };
        let exact = crash.filter(|stop| !stop.inexact).map(|stop| Threads { block: stop.block, thread: stop.thread });
        let threads = exact.or(blame.map(|blame| blame.threads)).filter(|threads| !threads.is_all());
        let threads = threads.map(|threads| threads.to_string());
        misses.extend(observed.nan.iter().filter_map(|stop| {
            let (found, threads) = (stop.nan.as_ref()?, Threads { block: stop.block, thread: stop.thread });
            let (detail, threads, from_outside) =
                (Some(found.to_string()), Some(threads.to_string()), found.is_from_outside());
            Some(Launch {
                miss: Miss::Nan,
                device: true,
                detail,
                threads,
                from_outside,
                crashed_at: stop.place(),
                ..ending.clone()
            })
        }));
        misses.extend(general.map(|miss| Launch { miss, device: true, threads, ..ending }));
        Self { is_faulty: !misses.is_empty(), misses, observed, had_captures: spec.captures, ..Self::default() }
    }

    pub(super) fn has_crashed(&self) -> bool {
        self.observed.crash.is_some()
    }

    /// What to report of a second run that followed up the first.
    pub(super) fn after(mut self, reason: &Reason, first: Self, mode: &Mode) -> Self {
        let has_ended = !mode.is_interactive() || self.observed.exit_code.is_some();
        match reason {
            Reason::WarpFault(_) if !self.is_faulty && has_ended => return Self { is_from_first_run: true, ..first },
            // At a prompt, they were shown before the second run.
            Reason::Blamed(_) if !mode.is_interactive() => drop(self.misses.splice(0..0, first.misses)),
            _ => {}
        }
        Self { is_faulty: true, ..self }
    }
}

fn explain(at: usize, observed: &Observed, spec: &LaunchSpec, ending: &Launch) -> Launch {
    let breakpoint = &spec.breakpoints[at];
    let (targets, device) = (&breakpoint.targets, breakpoint.is_on_device());
    let is_probed = observed.probed.contains(&at) && targets.iter().all(|target| target.entry_line.is_some());
    let is_first_statement = targets.iter().all(|target| target.entry_line.is_none() && target.is_traceable);
    let threads = breakpoint.chosen_threads();
    let is_narrowed = threads.is_some() || breakpoint.condition.is_some();
    let (size, was_entered) = (observed.sizes.get(&at), observed.entered.contains(&at));
    let miss = match () {
        _ if observed.refused.contains(&at) => Miss::ConditionRefused,
        _ if observed.without_line.contains(&at) => Miss::NoLine,
        _ if size.is_some_and(|&size| !breakpoint.threads.fit(size)) => Miss::OutsideGrid,
        _ if observed.timed_out => Miss::TimedOut,
        _ if observed.was_refused() => Miss::Unsupported,
        _ if ending.signal.is_some() => Miss::Crashed,
        _ if was_entered && is_narrowed => Miss::NoMatch,
        _ if was_entered => Miss::LineNotReached,
        _ if device && ending.error.is_some() => Miss::LaunchFailed,
        _ if is_probed => Miss::NeverRan,
        _ if is_narrowed => Miss::NoMatch,
        _ if is_first_statement => Miss::NeverRan,
        _ => Miss::NotReached,
    };
    Launch {
        miss,
        device,
        location: Some(breakpoint.location.clone()),
        function: Some(breakpoint.function.clone()),
        threads,
        condition: breakpoint.condition.clone(),
        grid_size: size.map(|size| size.grid.to_string()),
        block_size: size.map(|size| size.block.to_string()),
        detail: if miss == Miss::ConditionRefused { &observed.condition_error } else { &ending.detail }.clone(),
        ..ending.clone()
    }
}
