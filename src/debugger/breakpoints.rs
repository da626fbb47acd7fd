//! The `break` commands of a launch, with their conditions and command lists.

use super::{Breakpoint, Device, DeviceFilter, LaunchSpec, Observed};
use crate::{
    artifact::symbol,
    base::{
        paths,
        threads::{Index, Size, Threads},
    },
    verdict::Target,
};

/// The first gdb that keeps a condition which some of a breakpoint's places cannot evaluate.
const FORCES_CONDITIONS: u32 = 11;
/// What the command lists print, before a breakpoint's position from 1.
const LAUNCHED: &str = "cubreak: the launch size for breakpoint ";
const FAILED: &str = "cubreak: going on, since a failed condition is no match for breakpoint ";

/// One `break` command.
pub(super) struct GdbBreakpoint {
    command: String,
    /// The positions in [`LaunchSpec::breakpoints`] of those that it serves.
    pub serves: Vec<usize>,
    pub line: u32,
    /// Where that line's function ends.
    pub last_line: Option<u32>,
    pub device: bool,
    /// Whether it only notes that the function was entered, which says why a line was not reached. It deletes itself.
    pub is_probe: bool,
    /// Whether it goes without a probe, so that only code that was never loaded is known not to have run.
    pub replaces_probe: bool,
    /// Whether it is a probe that prints the size of the launch.
    is_measuring: bool,
    /// What tells a true stop from one in host code, where the condition does not.
    test: Option<&'static str>,
    /// The variable that is left at -1 when the condition cannot be evaluated, on which gdb stops.
    result: Option<String>,
    user_commands: Vec<String>,
}

impl GdbBreakpoint {
    /// The command that has gdb read the user's condition again, for a breakpoint in device code that has one.
    pub fn renewal(&self, variable: &str) -> Option<String> {
        let (_, condition) = self.command.split_once(" -force-condition if ")?;
        (self.device && self.result.is_some()).then(|| format!("condition -force {variable} {condition}"))
    }

    /// The lines that set it, and put its number in a variable. A probe needs that.
    pub fn commands(&self, variable: Option<&str>) -> Vec<String> {
        let for_each = |line: &dyn Fn(usize) -> String| self.serves.iter().map(|at| line(at + 1)).collect::<Vec<_>>();
        let mut list: Vec<_> = self.is_probe.then(|| "silent".to_owned()).into_iter().collect();
        list.extend(self.test.map(|test| format!("if !({test})\n    continue\n  end")));
        if let Some(result) = &self.result {
            let said = for_each(&|number| format!("    echo {FAILED}{number}\\n\n")).concat();
            list.push(format!("if {result} == -1\n    set {result} = 0\n{said}    continue\n  end"));
        }
        if self.is_measuring {
            let sizes = "gridDim.x, gridDim.y, gridDim.z, blockDim.x, blockDim.y, blockDim.z";
            list.extend(for_each(&|number| {
                format!(r#"printf "{LAUNCHED}{number} is (%d,%d,%d) (%d,%d,%d)\n", {sizes}"#)
            }));
        }
        list.extend(variable.filter(|_| self.is_probe).map(|variable| format!("delete {variable}\n  continue")));
        list.extend(self.user_commands.iter().cloned());

        let mut lines = vec![self.command.clone()];
        lines.extend(variable.map(|variable| format!("set {variable} = $bpnum")));
        lines.extend((!list.is_empty()).then(|| format!("commands\n  {}\nend", list.join("\n  "))));
        lines
    }
}

/// Adds what the command lists, and gdb itself, printed of the breakpoints.
pub(super) fn read_log(log: &str, observed: &mut Observed) {
    let position = |number: &str| number.parse::<usize>().ok()?.checked_sub(1);
    let after = |mark: &'static str| log.lines().filter_map(move |line| Some(line.split_once(mark)?.1));
    observed.refused.extend(after(FAILED).filter_map(position));
    observed.sizes.extend(after(LAUNCHED).filter_map(|line| {
        let [number, _, grid, block] = line.split(' ').collect::<Vec<_>>().try_into().ok()?;
        Some((position(number)?, Size { grid: grid.parse().ok()?, block: block.parse().ok()? }))
    }));
    let is_announcement =
        |line: &str| line.contains("Error in testing") || line.contains("failed to validate condition");
    let error = log.lines().skip_while(|line| !is_announcement(line)).nth(1).map(str::trim);
    observed.condition_error = observed.condition_error.take().or(error.map(Into::into));
}

/// The user's breakpoints, then the probes.
pub(super) fn of(spec: &LaunchSpec, device: &dyn Device) -> Vec<GdbBreakpoint> {
    let filter = device.filter(&spec.debugger);
    let sites = spec.breakpoints.iter().enumerate().flat_map(|(at, breakpoint)| {
        let filter = &filter;
        breakpoint.targets.iter().map(move |target| Maker { spec, device, filter, at, breakpoint, target })
    });
    let sites: Vec<_> = sites.collect();
    let mut distinct: Vec<GdbBreakpoint> = Vec::new();
    // gdb names only the first of several that stop together.
    for new in sites.iter().flat_map(Maker::stops).chain(sites.iter().flat_map(Maker::probes)) {
        let is_same = |old: &&mut GdbBreakpoint| {
            (&old.command, old.device, old.is_probe) == (&new.command, new.device, new.is_probe)
        };
        match distinct.iter_mut().find(is_same) {
            Some(old) => {
                old.serves.extend(new.serves);
                old.serves.dedup();
            }
            None => distinct.push(new),
        }
    }
    distinct
}

/// Makes the commands for one target of a breakpoint.
struct Maker<'a> {
    spec: &'a LaunchSpec,
    device: &'a dyn Device,
    filter: &'a DeviceFilter,
    at: usize,
    breakpoint: &'a Breakpoint,
    target: &'a Target,
}

impl Maker<'_> {
    fn threads(&self) -> Threads {
        if self.target.device { self.breakpoint.threads } else { Threads::default() }
    }

    /// Each axis of two of CUDA's variables, against the block's number and the thread's.
    fn comparisons(&self, names: [&'static str; 2], operator: &'static str) -> impl Iterator<Item = String> {
        let Threads { block, thread } = self.threads();
        names.into_iter().zip([block, thread]).flat_map(move |(name, index)| {
            let axes = index.into_iter().flat_map(|Index(numbers)| numbers.into_iter().enumerate());
            axes.map(move |(axis, number)| format!("{} {operator} {number}", self.device.built_in(name, axis)))
        })
    }

    fn stops(&self) -> Vec<GdbBreakpoint> {
        let mut tests: Vec<_> = self.comparisons(["blockIdx", "threadIdx"], "==").collect();
        let is_compiled = self.target.device && self.breakpoint.has_compiled_condition();
        let result = self.breakpoint.condition.as_ref().filter(|_| !is_compiled).map(|condition| {
            let result = format!("$cubreak_met_{}", self.target.line);
            // gdb ends a command at a line break.
            tests.push(format!("({})", condition.replace(char::is_control, " ")));
            tests = vec![noting_failure(&tests.join(" && "), &result, self.target)];
            result
        });
        let stop = |place: String| GdbBreakpoint {
            result: result.clone(),
            replaces_probe: self.skips_probe() && self.breakpoint.targets.len() == 1,
            user_commands: self.breakpoint.commands.clone(),
            ..self.at(&place, &tests)
        };
        locations(self.target).into_iter().map(stop).collect()
    }

    /// A probe would take longer than the GPU's whole search.
    fn skips_probe(&self) -> bool {
        let is_hunt = self.target.device && self.breakpoint.has_compiled_condition() && self.threads().is_all();
        is_hunt && self.device.stops_slowly()
    }

    fn probes(&self) -> Vec<GdbBreakpoint> {
        let (target, is_measuring) = (self.target, !self.threads().is_all());
        let is_users = |line| self.spec.targets().any(|other| other.file == target.file && other.line == line);
        let (places, tests) = match target.entry_line.filter(|&line| !is_users(line)) {
            _ if self.skips_probe() => Default::default(),
            Some(line) => (vec![at_line(target, line)], Vec::new()),
            // On the user's own line, it must never stop together with the user's breakpoint.
            None if is_measuring => {
                let too_small: Vec<_> = self.comparisons(["gridDim", "blockDim"], "<=").collect();
                (locations(target), vec![format!("({})", too_small.join(" || "))])
            }
            None => Default::default(),
        };
        let test = target.device.then_some(self.filter.test);
        places
            .iter()
            .map(|place| GdbBreakpoint { is_probe: true, is_measuring, test, ..self.at(place, &tests) })
            .collect()
    }

    /// The condition is part of the command, because `condition` disables a pending breakpoint.
    fn at(&self, place: &str, tests: &[String]) -> GdbBreakpoint {
        let (device, filter) = (self.target.device, self.filter);
        let is_forced = !tests.is_empty() && self.spec.debugger.gdb_version >= FORCES_CONDITIONS;
        let tests: Vec<_> = filter.condition.iter().filter(|_| device).chain(tests).map(String::as_str).collect();
        let mut command = format!("break {place}");
        if !tests.is_empty() {
            command += &format!("{} if {}", if is_forced { " -force-condition" } else { "" }, tests.join(" && "));
        }
        GdbBreakpoint {
            command,
            serves: vec![self.at],
            line: self.target.line,
            last_line: self.target.last_line.filter(|_| self.target.symbols.is_empty()),
            device,
            is_probe: false,
            replaces_probe: false,
            is_measuring: false,
            test: (device && filter.condition.is_none()).then_some(filter.test),
            result: None,
            user_commands: Vec::new(),
        }
    }
}

/// A condition that leaves `result` at -1 if it cannot be evaluated. gdb reads it in the language of the line.
fn noting_failure(condition: &str, result: &str, target: &Target) -> String {
    if target.file.extension().is_some_and(|extension| extension == "rs") {
        // An assignment has no value there.
        format!("({result} = -1) || ({result} = {condition}) || {result}")
    } else if paths::is_fortran(&target.file) {
        format!("({result} = -1) .and. ({result} = .not. .not. {condition})")
    } else {
        format!("({result} = -1) && ({result} = !!({condition}))")
    }
}

/// What follows `break`, once for each breakpoint that the target needs.
pub fn locations(target: &Target) -> Vec<String> {
    if target.symbols.is_empty() {
        return vec![at_line(target, target.line)];
    }
    // gdb demangles a symbol, and would then match it in every namespace.
    let exactly = |name| if symbol::is_mangled(name) { "-qualified " } else { "" };
    target.symbols.iter().map(|name| format!("{}-function {}", exactly(name), quoted(name))).collect()
}

fn at_line(target: &Target, line: u32) -> String {
    format!("-source {} -line {line}", quoted(&shared_ending(target).unwrap_or(target.plain_ending().into())))
}

/// The end that a moved file's two paths share. Under `substitute-path`, gdb knows a source that
/// was compiled by a relative name under either path, depending on which files exist.
fn shared_ending(target: &Target) -> Option<String> {
    let (_, real) = substitution(target)?;
    let pairs = target.plain_ending().rsplit('/').zip(real.rsplit('/'));
    let mut shared: Vec<_> = pairs.take_while(|(a, b)| a == b && !a.is_empty()).map(|(part, _)| part).collect();
    shared.reverse();
    (shared.len() > 1).then(|| shared.join("/"))
}

/// The recorded path and the real one, where gdb could not find the source by itself.
pub(super) fn substitution(target: &Target) -> Option<(String, String)> {
    let is_found = paths::real(&target.recorded) == target.file;
    (!is_found && target.file.is_file()).then(|| (target.recorded.clone(), target.file.to_string_lossy().into()))
}

/// A name in gdb's quotes. Whatever would end the command early is left unmatchable, not run.
fn quoted(name: &str) -> String {
    let quote = if name.contains('\'') { '"' } else { '\'' };
    format!("{quote}{}{quote}", name.replace(|c: char| c.is_control() || c == quote, "?"))
}
