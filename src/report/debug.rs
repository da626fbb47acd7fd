//! The report of `debug`.

use std::{collections::BTreeSet, path::Path};

use serde::Serialize;

use super::{Report, human};
use crate::{
    base::{paths, text},
    build::Prepared,
    facts::breakpoint::Verdict,
    instrument::Kind,
    jit::Captured,
    launch::{Entry, Mode, Outcome, Rehearsal, Session, Stop},
    rules::Judgement,
    verdict::Target,
};

/// The launch notice names this many files.
const MAX_NAMED: usize = 8;

#[derive(Serialize)]
pub struct Debugged<'a> {
    program: &'a Path,
    stops: &'a [Stop],
    /// What was compiled at run time, if that was watched.
    #[serde(skip_serializing_if = "Option::is_none")]
    captured: Option<Vec<Captured>>,
    /// The program's own, if it ran to its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    exit_code: Option<i64>,
    /// The GPU core file that the run left.
    #[serde(skip_serializing_if = "Option::is_none")]
    core: Option<&'a Path>,
    /// In a dry run: the commands that would build the copy, then the one that would launch it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    commands: Vec<String>,
    /// In a dry run: the gdb script.
    #[serde(skip_serializing_if = "Option::is_none")]
    script: Option<String>,
    #[serde(flatten)]
    judgement: &'a Judgement,
    #[serde(skip)]
    summary: String,
}

impl<'a> Debugged<'a> {
    fn of(prepared: &'a Prepared) -> Self {
        let (program, judgement) = (&prepared.build.program, &prepared.judgement);
        let (commands, summary) = Default::default();
        Self {
            program,
            stops: &[],
            exit_code: None,
            core: None,
            captured: None,
            commands,
            script: None,
            judgement,
            summary,
        }
    }

    pub fn launched(prepared: &'a Prepared, outcome: &'a Outcome) -> Self {
        let core = outcome.misses.iter().find_map(|miss| miss.core.as_deref());
        let is_uneventful = outcome.stops.is_empty() && outcome.misses.is_empty();
        let ending = outcome.exit_code.filter(|_| is_uneventful);
        let summary = ending.map(|code| format!("The program exited with code {code}, and no fault was seen.\n"));
        let (stops, exit_code, summary) = (&outcome.stops, outcome.exit_code, summary.unwrap_or_default());
        Self { stops, exit_code, core, summary, ..Self::of(prepared) }
    }

    pub fn with_captured(self, captured: Option<Vec<Captured>>) -> Self {
        Self { summary: if captured.is_some() { String::new() } else { self.summary }, captured, ..self }
    }

    /// A dry run if there is a rehearsal, and otherwise a launch that could not have stopped.
    pub fn unlaunched(prepared: &'a Prepared, session: &Session, rehearsal: Option<Rehearsal>) -> Self {
        let Some(Rehearsal { command, script }) = rehearsal else {
            return Self { summary: refusal(prepared, session), ..Self::of(prepared) };
        };
        let commands = prepared.build.commands.iter().cloned().chain([command]).collect();
        Self { commands, script, ..Self::of(prepared) }
    }
}

fn refusal(prepared: &Prepared, session: &Session) -> String {
    let breakpoints = || prepared.breakpoints.iter().map(|(facts, _)| facts);
    let verdicts: String =
        breakpoints().map(|facts| format!("{} {}\n", facts.location, facts.verdict.outcome())).collect();
    let Entry::Attach { pid } = session.entry else {
        return verdicts + "No rebuild can help, so nothing was launched.\n";
    };
    let program = paths::shown(&session.program);
    let arguments = text::command_line(breakpoints().flat_map(|facts| ["-b", &facts.location]).chain([&*program]));
    format!(
        "{verdicts}Process {pid} cannot be given other code, so it was left alone. `cubreak build {arguments}` makes a \
         debug copy and prints the variables to start the program with; attach after that.\n"
    )
}

impl Report for Debugged<'_> {
    fn human(&self) -> String {
        let mut shown = self.summary.clone();
        shown.extend(self.commands.iter().map(|command| format!("{command}\n")));
        shown.extend(self.script.iter().map(|script| format!("\n# start.gdb\n{script}")));
        shown.extend(self.captured.as_deref().map(super::captured::human));
        shown += &super::stops::human(self.stops);
        text::printable(&shown) + &human::judgement(self.judgement)
    }

    fn judgement(&self) -> &Judgement {
        self.judgement
    }
}

/// What is said before a launch. A `break` in any other file would be accepted and never stop.
pub fn notice(prepared: &Prepared, mode: &Mode) -> String {
    // A program that was built elsewhere is matched to the project only in the files of the breakpoints.
    let stopping = prepared.breakpoints.iter().filter(|(facts, _)| facts.device && facts.verdict == Verdict::Stops);
    let matched = stopping.flat_map(|(_, targets)| targets).map(|target| &target.file);
    let debuggable: BTreeSet<_> = prepared.debuggable.iter().chain(matched).collect();
    let mut files: Vec<_> = debuggable.iter().take(MAX_NAMED).map(|file| paths::shown(file)).collect();
    if let more @ 1.. = debuggable.len().saturating_sub(MAX_NAMED) {
        files.push(format!("and {more} more"));
    }
    let files = if files.is_empty() { "no file".into() } else { files.join(", ") };
    let notice = format!(
        "GPU breakpoints stop with variables in: {files}\n\
         For another file, run cubreak again with one more -b FILE:LINE, or with --all.\n"
    );
    // A batch session's findings go in its report.
    let findings = if mode.needs_terminal() { human::judgement(&prepared.judgement) } else { String::new() };
    text::printable(if matches!(mode, Mode::Unattended(_)) { "" } else { &notice }) + &findings
}

/// Says of each breakpoint that is for some threads only whether the GPU or the debugger picks them.
pub fn pace(prepared: &Prepared, session: &Session) -> String {
    // A breakpoint on a function's name binds before any guard.
    let is_guarded = |target: &Target| {
        target.symbols.is_empty()
            && prepared
                .sites
                .iter()
                .any(|site| site.kind == Kind::Guard && site.file == target.file && site.line == target.line)
    };
    let on_gpu = session.breakpoints.iter().filter(|breakpoint| breakpoint.targets.iter().any(|target| target.device));
    let said = on_gpu.filter_map(|breakpoint| {
        let (location, threads) = (&breakpoint.location, session.threads);
        match () {
            _ if threads.is_all() => session.condition.as_ref().map(|_| {
                format!(
                    "cuda-gdb tests --if in every warp at {location}, which is slow on a large grid without --block.\n"
                )
            }),
            _ if breakpoint.targets.iter().filter(|target| target.device).all(is_guarded) => {
                Some(format!("{location} is guarded: in this copy it can stop only in {threads}.\n"))
            }
            _ => Some(format!(
                "No guard could be compiled in at {location}, so cuda-gdb's own condition picks {threads}. \
                 That is slow: it visits every warp on the way.\n"
            )),
        }
    });
    text::printable(&said.collect::<String>())
}
