//! Why a program ended without stopping.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{
    Session, Stop,
    fault::Fault,
    sanitizer::Blame,
    traps::{self, Trap},
};
use crate::{
    base::{place::Place, threads::Threads},
    facts::launch::{Launch, Miss},
};

/// How a session went.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    pub stops: Vec<Stop>,
    /// One for each breakpoint that was not reached, and one for a crash.
    pub misses: Vec<Launch>,
    /// The program's, if it ran to its end.
    pub exit_code: Option<i64>,
    /// The line of a memory fault, if a run with turns on it is to find the thread.
    pub retry_at: Option<Place>,
    /// What the sanitizer found.
    pub blame: Option<Blame>,
}

impl Outcome {
    /// Whether a launch failed because its block needed too many registers.
    pub fn ran_out_of_registers(&self) -> bool {
        self.misses.iter().filter_map(|miss| miss.error.as_deref()).any(|error| error.starts_with(OUT_OF_RESOURCES))
    }
}

const OUT_OF_RESOURCES: &str = "cudaErrorLaunchOutOfResources";

/// What was seen while a program ran.
#[derive(Default)]
pub(super) struct Observed {
    /// What the debugger printed.
    pub log: String,
    /// The breakpoints whose functions were entered.
    pub entered: BTreeSet<usize>,
    /// The breakpoints whose condition the debugger could not use.
    pub refused: BTreeSet<usize>,
    pub exit_code: Option<i64>,
    /// A signal or GPU exception that ended it.
    pub signal: Option<String>,
    pub crash: Option<Stop>,
    pub fault: Option<Fault>,
    pub timed_out: bool,
    /// The breakpoints that were hit in code without lines.
    pub without_line: BTreeSet<usize>,
}

impl Observed {
    /// Explains the breakpoints at the positions that were `missed`.
    pub fn outcome(
        &self,
        session: &Session,
        traps: &[Trap],
        stops: Vec<Stop>,
        missed: impl Iterator<Item = usize>,
    ) -> Outcome {
        let fault = &self.fault;
        let (error, detail) = failed_launch(&self.log).unzip();
        let ending = Launch {
            program: session.program.clone(),
            exit_code: self.exit_code,
            signal: self.signal.clone().or(fault.as_ref().map(|fault| fault.name.clone())),
            crashed_at: self.crash.as_ref().and_then(Stop::place).or(fault.as_ref().and_then(Fault::place).cloned()),
            blames_warp: fault.as_ref().is_some_and(|fault| fault.blames_warp(session)),
            blocking: session.blocking,
            error,
            detail: detail.flatten(),
            ..Launch::default()
        };
        let is_retried = session.retries_fault && ending.blames_warp;
        let retry_at = fault.as_ref().and_then(Fault::place).filter(|_| is_retried).cloned();
        let mut misses: Vec<_> = missed.map(|at| self.explain(at, session, traps, &ending)).collect();
        // With no breakpoint asked for, a crash is still worth a word.
        let unasked = match () {
            _ if !session.breakpoints.is_empty() => None,
            _ if self.timed_out => (!session.on_launch || stops.is_empty()).then_some(Miss::TimedOut),
            _ if ending.signal.is_some() => Some(Miss::Crashed),
            _ if ending.error.is_some() => Some(Miss::LaunchFailed),
            _ => (session.on_launch && stops.is_empty()).then_some(Miss::NoLaunch),
        };
        let threads = self.crash.as_ref().map(|stop| Threads { block: stop.block, thread: stop.thread });
        let threads =
            threads.filter(|threads| !threads.is_all() && !ending.blames_warp).map(|threads| threads.to_string());
        misses.extend(unasked.map(|miss| Launch { miss, device: true, threads, ..ending }));
        Outcome { stops, misses, retry_at, exit_code: self.exit_code, blame: None }
    }

    fn explain(&self, at: usize, session: &Session, traps: &[Trap], ending: &Launch) -> Launch {
        let breakpoint = &session.breakpoints[at];
        let is_probed = traps.iter().any(|trap| trap.is_probe && trap.breakpoints.contains(&at))
            && breakpoint.targets.iter().all(|target| target.entry_line.is_some());
        let is_first_statement =
            breakpoint.targets.iter().all(|target| target.entry_line.is_none() && target.is_traceable);
        let device = breakpoint.targets.iter().any(|target| target.device);
        let threads = Some(session.threads).filter(|threads| device && !threads.is_all());
        let is_narrowed = threads.is_some() || session.condition.is_some();
        let size = traps::measured(&self.log, at);
        let miss = match () {
            _ if self.refused.contains(&at) => Miss::ConditionRefused,
            _ if self.without_line.contains(&at) => Miss::NoLine,
            _ if size.is_some_and(|size| !session.threads.fit(size)) => Miss::OutsideGrid,
            _ if self.timed_out => Miss::TimedOut,
            _ if ending.signal.is_some() => Miss::Crashed,
            _ if self.entered.contains(&at) && is_narrowed => Miss::NoMatch,
            _ if self.entered.contains(&at) => Miss::LineNotReached,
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
            threads: threads.map(|threads| threads.to_string()),
            condition: session.condition.clone(),
            grid_size: size.map(|size| size.grid.to_string()),
            block_size: size.map(|size| size.block.to_string()),
            detail: if miss == Miss::ConditionRefused { condition_error(&self.log) } else { ending.detail.clone() },
            ..ending.clone()
        }
    }
}

/// What gdb said, on the line after its announcement, of the first condition that it could not evaluate.
fn condition_error(log: &str) -> Option<String> {
    log.lines().skip_while(|line| !line.contains("Error in testing")).nth(1).map(Into::into)
}

/// The error of the first launch that failed, and the driver's own words on it. Other calls are
/// passed over, because frameworks make some that fail harmlessly.
fn failed_launch(log: &str) -> Option<(String, Option<String>)> {
    let lines: Vec<_> = log.lines().collect();
    lines.iter().enumerate().find_map(|(at, line)| {
        let (call, result) = line.split_once("API error detected: ")?.1.split_once(" returned ")?;
        let is_launch = call.contains("Launch") || result.contains("209") || result.contains("0xd1");
        let said = lines[at.saturating_sub(3)..at]
            .iter()
            .filter_map(|line| Some(line.split_once("Driver error detected: ")?.1));
        is_launch
            .then(|| (error_name(result), said.rev().find(|words| !words.starts_with("Returning")).map(String::from)))
    })
}

/// An older cuda-gdb gives only a number, and the driver's calls have names of their own.
fn error_name(result: &str) -> String {
    const KNOWN: [(u32, &str); 5] = [
        (1, "cudaErrorInvalidValue (invalid argument)"),
        (9, "cudaErrorInvalidConfiguration (invalid configuration argument)"),
        (98, "cudaErrorInvalidDeviceFunction (invalid device function)"),
        (209, "cudaErrorNoKernelImageForDevice (no kernel image is available for execution on the device)"),
        (701, "cudaErrorLaunchOutOfResources (too many resources requested for launch)"),
    ];
    let digits = |after: &str| result.split_once(after)?.1.split(')').next();
    let number =
        digits("CUresult=").and_then(|n| n.parse().ok()).or_else(|| u32::from_str_radix(digits("(0x")?, 16).ok());
    KNOWN.iter().find(|(known, _)| Some(*known) == number).map_or(result, |(_, name)| name).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_launches_count_as_failed_launches() {
        let harmless = "warning: Cuda Driver API error detected: cuCtxGetDevice returned CUDA_ERROR_INVALID_CONTEXT(CUresult=201): x\n";
        let too_large = "warning: Cuda Driver error detected: One or more of block dimensions exceeds maximum\n\
            warning: Cuda Driver error detected: Returning 1 (CUDA_ERROR_INVALID_VALUE) from cuLaunchKernel\n\
            warning: Cuda Runtime API error detected: cudaLaunchKernel returned cudaErrorInvalidValue(CUresult=1): invalid argument\n";
        assert_eq!(failed_launch(harmless), None);
        let (error, detail) = failed_launch(&format!("{harmless}{too_large}")).unwrap();
        assert!(error.starts_with("cudaErrorInvalidValue") && detail.unwrap().starts_with("One or more"));
        let older = failed_launch("warning: Cuda API error detected: cudaLaunchKernel returned (0x2bd)").unwrap();
        assert!(older.0.starts_with(OUT_OF_RESOURCES));
    }
}
