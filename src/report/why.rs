//! The report of `why`.

use std::path::PathBuf;

use serde::Serialize;

use super::{CheckResult, Report, State, human};
use crate::{
    base::{paths, place::Place, text, verbosity::is_verbose},
    facts::breakpoint::{Breakpoint, Reason, Verdict},
    project::python,
    rules::{Judgement, Severity},
    verdict::Explanation,
};

/// A longer list of flags is shown only with `-v`.
const MAX_FLAGS: usize = 12;

#[derive(Serialize)]
pub struct Answer {
    location: String,
    program: PathBuf,
    verdict: Verdict,
    reason: Reason,
    device: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    lands_on: Option<Place>,
    #[serde(skip_serializing_if = "Option::is_none")]
    artifact: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gpu: Option<String>,
    /// What the line's file was compiled with.
    flags: Vec<String>,
    #[serde(flatten)]
    judgement: Judgement,
    /// How many of the findings, at their front, name a build line at fault.
    #[serde(skip)]
    causes: usize,
}

impl Answer {
    pub fn new(facts: &Breakpoint, explanation: Explanation) -> Self {
        let Explanation { causes: mut judgement, symptoms } = explanation;
        let causes = judgement.findings.iter().filter(|finding| finding.level == Severity::Error).count();
        judgement.merge(symptoms);
        let Breakpoint { location, program, verdict, reason, device, lands_on, artifact, gpu, flags, .. } =
            facts.clone();
        Self { location, program, verdict, reason, device, lands_on, artifact, gpu, flags, judgement, causes }
    }

    fn headline(&self) -> String {
        let library = self.artifact.as_ref().filter(|_| python::runs_python(&self.program));
        let library = library.map(|file| format!(" ({})", paths::shown(file))).unwrap_or_default();
        format!("{} {} in {}{library}", self.location, self.verdict.outcome(), paths::shown(&self.program))
    }
}

impl Report for Answer {
    fn human(&self) -> String {
        let mut findings = self.judgement.findings.clone();
        let mut headline = self.headline();
        let symptom = findings.get(self.causes).filter(|finding| finding.level == Severity::Error).cloned();
        match (symptom, &self.lands_on) {
            // One cause, named once: its symptom is the headline, and lends the cause its advice.
            (Some(symptom), _) if self.causes > 0 => {
                headline += &format!(": {}", symptom.message);
                findings.remove(self.causes);
                findings[self.causes - 1].notes.extend(symptom.notes);
                findings[self.causes - 1].help.extend(symptom.help);
            }
            (_, Some(place)) => headline += &format!(": it stops at {place}"),
            _ if self.verdict == Verdict::Stops => {
                headline += if self.device { ", on the GPU with variables" } else { ", on the host with variables" };
                if !self.flags.is_empty() && (self.flags.len() <= MAX_FLAGS || is_verbose()) {
                    headline += &format!("\ncompiled with {}", text::command_line(&self.flags));
                }
            }
            _ => {}
        }
        let rest = Judgement {
            findings,
            not_checked: self.judgement.not_checked.clone(),
            suppressed: self.judgement.suppressed.clone(),
        };
        format!("{}\n{}", text::printable(&headline), human::judgement(&rest))
    }

    fn judgement(&self) -> &Judgement {
        &self.judgement
    }

    fn outcomes(&self) -> Vec<CheckResult> {
        let state = if self.verdict == Verdict::Stops { State::Passed } else { State::Failed };
        let is_unsaid = state == State::Passed || !self.judgement.has_errors();
        Vec::from_iter(is_unsaid.then(|| CheckResult::new(state, self.headline())))
    }
}
