//! The `break` commands of a session, with their conditions.

use super::{Session, debugger::KERNELS_RUNNING};
use crate::{
    base::threads::{Index, Size, Threads},
    verdict::Target,
};

/// The first gdb that keeps a condition which some of a breakpoint's places cannot evaluate.
const FORCES_CONDITIONS: u32 = 11;
/// What comes before a launch's size, in the log.
const LAUNCHED: &str = "cubreak: the launch size for breakpoint ";

/// One `break` command.
pub(super) struct Trap {
    pub command: String,
    /// The positions in [`Session::breakpoints`] of those that it serves.
    pub breakpoints: Vec<usize>,
    pub line: u32,
    pub device: bool,
    /// Whether it only notes that the function was entered, which says why a line was not reached.
    pub is_probe: bool,
    /// The variable that is left at -1 when the condition cannot be evaluated, on which gdb stops.
    pub result: Option<String>,
    /// Whether it is a probe that logs the size of the launch.
    is_measuring: bool,
}

impl Trap {
    /// The commands that log the size of the launch.
    pub fn measures(&self) -> impl Iterator<Item = String> {
        let sizes = "gridDim.x, gridDim.y, gridDim.z, blockDim.x, blockDim.y, blockDim.z";
        let measured = self.breakpoints.iter().filter(|_| self.is_measuring);
        measured.map(move |at| format!(r#"printf "{LAUNCHED}{} is (%d,%d,%d) (%d,%d,%d)\n", {sizes}"#, at + 1))
    }
}

/// The user's breakpoints, then the probes.
pub(super) fn of(session: &Session) -> Vec<Trap> {
    let threads = |target: &Target| if target.device { session.threads } else { Threads::default() };
    let breaks = session.targets().flat_map(|(at, target)| {
        // gdb ends a command at a line break.
        let own = session.condition.iter().map(|condition| format!("({})", condition.replace(char::is_control, " ")));
        let tests: Vec<_> = comparisons(threads(target), ["blockIdx", "threadIdx"], "==").chain(own).collect();
        target.specifications().into_iter().map(move |place| {
            let Some(result) = session.condition.as_ref().map(|_| format!("$cubreak_met_{}", target.line)) else {
                return trap(session, &place, &tests, at, target);
            };
            let noted = noting_failure(&tests.join(" && "), &result, target);
            Trap { result: Some(result), ..trap(session, &place, &[noted], at, target) }
        })
    });
    let probes = session.targets().flat_map(|(at, target)| {
        let is_users = |line| session.targets().any(|(_, other)| other.file == target.file && other.line == line);
        let is_aimed = !threads(target).is_all();
        let (places, tests) = match target.entry_line.filter(|&line| !is_users(line)) {
            Some(line) => (vec![target.at_line(line)], Vec::new()),
            // On the user's own line, it must never stop together with the user's breakpoint.
            None if is_aimed => {
                let too_small: Vec<_> = comparisons(session.threads, ["gridDim", "blockDim"], "<=").collect();
                (target.specifications(), vec![format!("({})", too_small.join(" || "))])
            }
            None => Default::default(),
        };
        let probe = move |place: String| Trap {
            is_probe: true,
            is_measuring: is_aimed,
            ..trap(session, &place, &tests, at, target)
        };
        places.into_iter().map(probe)
    });
    merged(breaks.chain(probes))
}

/// A condition that leaves `result` at -1 if it cannot be evaluated. gdb reads it in the language of the line.
fn noting_failure(condition: &str, result: &str, target: &Target) -> String {
    match target.file.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        // An assignment has no value there.
        "rs" => format!("({result} = -1) || ({result} = {condition}) || {result}"),
        "f" | "f90" | "f95" | "f03" | "f08" => format!("({result} = -1) .and. ({result} = .not. .not. {condition})"),
        _ => format!("({result} = -1) && ({result} = !!({condition}))"),
    }
}

/// One trap for each command, since gdb names only the first of several that stop together.
fn merged(traps: impl Iterator<Item = Trap>) -> Vec<Trap> {
    let mut distinct: Vec<Trap> = Vec::new();
    for trap in traps {
        let is_same = |other: &&mut Trap| {
            (&other.command, other.device, other.is_probe) == (&trap.command, trap.device, trap.is_probe)
        };
        match distinct.iter_mut().find(is_same) {
            Some(other) => {
                other.breakpoints.extend(trap.breakpoints);
                other.breakpoints.dedup();
            }
            None => distinct.push(trap),
        }
    }
    distinct
}

/// The size that a breakpoint's probe logged.
pub(super) fn measured(log: &str, breakpoint: usize) -> Option<Size> {
    let sizes = log.split_once(&format!("{LAUNCHED}{} is ", breakpoint + 1))?.1.lines().next()?;
    let (grid, block) = sizes.split_once(' ')?;
    Some(Size { grid: grid.parse().ok()?, block: block.parse().ok()? })
}

/// The condition is part of the command, because `condition` disables a pending breakpoint.
fn trap(session: &Session, place: &str, tests: &[String], breakpoint: usize, target: &Target) -> Trap {
    // A GPU breakpoint also binds to host code. `threadIdx` would tell the two apart, but only until CUDA starts.
    let on_gpu = (target.device && session.debugger.counts_kernels).then(|| format!("{KERNELS_RUNNING} > 0"));
    let is_forced = target.device && !tests.is_empty() && session.debugger.gdb_version >= FORCES_CONDITIONS;
    let tests: Vec<_> = on_gpu.iter().chain(tests).map(String::as_str).collect();
    let mut command = format!("break {place}");
    if !tests.is_empty() {
        command += &format!("{} if {}", if is_forced { " -force-condition" } else { "" }, tests.join(" && "));
    }
    Trap {
        command,
        breakpoints: vec![breakpoint],
        line: target.line,
        device: target.device,
        is_probe: false,
        result: None,
        is_measuring: false,
    }
}

/// Each axis of two of CUDA's variables, against the block's number and the thread's.
fn comparisons(threads: Threads, names: [&'static str; 2], operator: &'static str) -> impl Iterator<Item = String> {
    names.into_iter().zip([threads.block, threads.thread]).flat_map(move |(name, index)| {
        let axes = index.into_iter().flat_map(|Index(numbers)| ["x", "y", "z"].into_iter().zip(numbers));
        axes.map(move |(axis, number)| format!("{name}.{axis} {operator} {number}"))
    })
}
