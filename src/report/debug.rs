//! The report of `debug`.

use std::path::Path;

use serde::Serialize;

use super::{Report, captured, human, record, stops};
use crate::{
    base::{paths, text},
    build::Prepared,
    debugger::{Entry, LaunchSpec, Stop, Waiting},
    jit::Captured,
    record::Recorded,
    rules::Judgement,
    session::{Conclusion, Ending},
};

#[derive(Serialize)]
pub struct Debugged<'a> {
    program: &'a Path,
    stops: &'a [Stop],
    /// Where the threads were when the time ran out.
    #[serde(skip_serializing_if = "Option::is_none")]
    waiting: Option<&'a [Waiting]>,
    /// What `--record` wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    record: Option<&'a Recorded>,
    /// What was compiled at run time, if that was watched.
    #[serde(skip_serializing_if = "Option::is_none")]
    captured: Option<&'a [Captured]>,
    /// The program's own, if it ran to its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    exit_code: Option<i64>,
    /// The GPU core file that the run left.
    #[serde(skip_serializing_if = "Option::is_none")]
    core: Option<&'a Path>,
    /// In a dry run: the commands that would build the copy, then those that would launch it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    commands: Vec<&'a String>,
    /// In a dry run: the gdb script.
    #[serde(skip_serializing_if = "Option::is_none")]
    script: Option<&'a str>,
    #[serde(flatten)]
    judgement: &'a Judgement,
    #[serde(skip)]
    summary: String,
    /// Whether the list of run-time kernels is the answer, or helps to explain a miss.
    #[serde(skip)]
    lists_captured: bool,
}

impl<'a> Debugged<'a> {
    pub fn of(Conclusion { prepared, spec, ending }: &'a Conclusion) -> Self {
        let mut report = Self {
            program: &prepared.build.program,
            stops: &[],
            waiting: None,
            record: None,
            captured: None,
            exit_code: None,
            core: None,
            commands: Vec::new(),
            script: None,
            judgement: &prepared.judgement,
            summary: String::new(),
            lists_captured: false,
        };
        match ending {
            Ending::Configured => {}
            Ending::Refused => report.summary = refusal(prepared, spec),
            Ending::DryRun { commands, script } => {
                (report.commands, report.script) =
                    (prepared.build.commands.iter().chain(commands).collect(), script.as_deref());
            }
            Ending::Ran { outcome, captured } => {
                let observed = &outcome.observed;
                (report.stops, report.captured) = (&observed.stops, captured.as_deref());
                (report.exit_code, report.core) = (observed.exit_code, observed.core.as_deref());
                report.record = outcome.recorded.as_ref();
                report.waiting = observed.timed_out.then_some(&observed.waiting);
                report.lists_captured = observed.nan.is_none() && outcome.is_faulty
                    || spec.breakpoints.is_empty() && spec.nan_search.is_none();
                let is_uneventful = !outcome.is_faulty && spec.breakpoints.is_empty() && observed.stops.is_empty();
                if outcome.is_from_first_run {
                    report.summary = "The faulting thread could not be isolated, so this is the first run.\n".into();
                } else if let Some(code) = observed.exit_code.filter(|_| is_uneventful && spec.nan_search.is_some()) {
                    report.summary = format!(
                        "The program exited with code {code}, and no NaN appeared in the code that was checked.\n"
                    );
                } else if let Some(code) = observed.exit_code.filter(|_| is_uneventful && captured.is_none()) {
                    report.summary = format!("The program exited with code {code}, and no fault was seen.\n");
                }
            }
        }
        report
    }
}

fn refusal(prepared: &Prepared, spec: &LaunchSpec) -> String {
    let breakpoints = || prepared.breakpoints.iter().map(|(facts, _)| facts);
    let verdicts: String =
        breakpoints().map(|facts| format!("{} {}\n", facts.location, facts.verdict.outcome())).collect();
    let Entry::Attach { pid } = spec.entry else {
        return verdicts + "No rebuild can help, so nothing was launched.\n";
    };
    let program = paths::shown(&spec.program);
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
        shown.extend(
            self.script.map(|script| format!("\n# The debugger is then given this script, over GDB/MI\n{script}")),
        );
        shown += &stops::human(self.stops);
        shown.extend(self.record.map(record::human));
        shown.extend(self.waiting.map(stops::waiting));
        shown.extend(self.captured.map(|all| captured::human(all, self.lists_captured)));
        text::printable(&shown) + &human::judgement(self.judgement)
    }

    fn judgement(&self) -> &Judgement {
        self.judgement
    }
}
