//! The breakpoints that must keep stopping.

use std::{collections::HashSet, path::PathBuf};

use anyhow::Result;
use serde::Serialize;

use super::{Gate, baseline, name_of, on_disk};
use crate::{
    artifact::{Kind, loader::Environment, survey::Origin},
    base::{location::Location, paths, place::Place, text},
    facts::{
        binary::Expect,
        breakpoint::{Reason, Verdict},
        requirement::Requirement,
        unit::Cause,
    },
    project::{layout, model::Project},
    rules::Severity,
    verdict::{self, Assessment, Program},
};

/// The verdict on a required breakpoint in one binary.
#[derive(Serialize)]
pub struct Tried {
    pub location: String,
    pub binary: String,
    pub verdict: Verdict,
    pub met: bool,
}

/// A binary that may hold a breakpoint, and the file in which it can be read.
pub struct Candidate {
    pub origin: Origin,
    pub file: PathBuf,
}

impl Gate<'_> {
    /// Judges each required breakpoint in the binaries that hold its code.
    pub(super) fn judge_breakpoints(&mut self, candidates: &[Candidate]) -> Result<()> {
        let mut required: Vec<(&Location, Vec<&Candidate>)> = Vec::new();
        for candidate in candidates {
            for location in self.policy.of(&candidate.origin).breakpoints() {
                match required.iter_mut().find(|(known, _)| *known == location) {
                    Some((_, covered)) => covered.push(candidate),
                    None => required.push((location, vec![candidate])),
                }
            }
        }
        for (location, covered) in required {
            if let Err(fault) = self.judge_breakpoint(location, &covered) {
                self.add_gap(format!("the breakpoint {}: {fault:#}", as_shown(location)));
            }
        }
        Ok(())
    }

    fn judge_breakpoint(&mut self, location: &Location, covered: &[&Candidate]) -> Result<()> {
        // Each is judged with what it loads, and not with the project's other files, which have their own turn.
        let project = Project::of(self.folder, Some(&covered[0].file)).built_as(Vec::new());
        let mut answers = Vec::new();
        for candidate in covered {
            let program = Program::load(&candidate.file, &Environment::default(), &project)?;
            answers.push((*candidate, program.assess(location, self.gpu)?, program));
        }
        let rank = |(_, assessment, program): &(&Candidate, Assessment, Program)| {
            (assessment.is_absent(), matches!(program.files[0].artifact.kind, Kind::Object | Kind::Archive))
        };
        // Objects and archives count only if nothing linked holds the line, and its absence is said once.
        let best = answers.iter().map(rank).min().unwrap_or_default();
        answers.retain(|answer| rank(answer) == best);
        answers.truncate(if best.0 { 1 } else { answers.len() });
        let mut holders = HashSet::new();
        for (candidate, assessment, program) in answers {
            let holder = assessment.facts.artifact.clone().unwrap_or_else(|| candidate.file.clone());
            if holders.insert(paths::real(&holder)) {
                let origin = if holder == candidate.file { candidate.origin.clone() } else { on_disk(&holder) };
                self.judge_answer(location, &origin, assessment, &program)?;
            }
        }
        Ok(())
    }

    fn judge_answer(
        &mut self,
        location: &Location,
        origin: &Origin,
        mut assessment: Assessment,
        program: &Program,
    ) -> Result<()> {
        let verdict = assessment.facts.verdict;
        let needs_variables = self.policy.of(origin).expect() == Expect::Full;
        let met = assessment.is_ready() || verdict == Verdict::StopsWithoutVariables && !needs_variables;
        let mut facts = Requirement {
            location: as_shown(location).to_string(),
            file: origin.file.clone(),
            binary: name_of(origin),
            verdict,
            outcome: verdict.outcome().into(),
            met,
            at: assessment.facts.at.clone().unwrap_or_else(|| Place::file(&origin.file)),
            ..Requirement::default()
        };
        let lacks_info =
            matches!(assessment.facts.reason, Reason::NoDebugInfo | Reason::LinesOnly | Reason::OptimizedAway);
        let identity = baseline::lasting_name(origin, self.folder);
        let known = self.findings.iter_mut().find(|finding| {
            finding.level == Severity::Error
                && finding.identity.as_ref() == Some(&identity)
                && finding.rule.starts_with("kernels-")
        });
        self.checked.breakpoints.push(Tried {
            location: facts.location.clone(),
            binary: facts.binary.clone(),
            verdict,
            met,
        });
        match known.filter(|_| !met && lacks_info && assessment.facts.device) {
            Some(cause) => {
                cause.notes.push(format!("the required breakpoint {} {}", facts.location, facts.outcome));
                return Ok(());
            }
            None if !met => self.explain(&mut facts, &mut assessment, program)?,
            None => {}
        }
        let judgement = self.rules.judge(&facts)?;
        let mut findings = self.news(judgement, origin, &facts.location);
        findings.iter_mut().for_each(|finding| finding.identity = Some(format!("{identity}\n{}", facts.location)));
        self.findings.extend(findings);
        Ok(())
    }

    /// Takes the words that `why` would use.
    fn explain(&self, facts: &mut Requirement, assessment: &mut Assessment, program: &Program) -> Result<()> {
        let explanation = verdict::explain(assessment, program, self.gpu, self.rules)?;
        let [cause, symptom] =
            [explanation.causes, explanation.symptoms].map(|judgement| judgement.findings.into_iter().next());
        let remedy =
            cause.iter().chain(&symptom).find_map(|finding| finding.help.first()).map(|help| text::one_line(help));
        facts.cause = Cause { at: cause.and_then(|finding| finding.location), remedy, ..Cause::default() };
        facts.obstacle = symptom.map(|finding| text::one_line(&finding.message));
        Ok(())
    }

    /// Lets breakpoints be sought in what these projects have built.
    pub fn find_programs(&mut self, folders: &[PathBuf]) {
        if folders.is_empty() {
            return;
        }
        let builds: Vec<_> = folders.iter().flat_map(|folder| layout::build_folders(folder)).collect();
        let built = if builds.is_empty() { Vec::new() } else { Project::with(self.folder, builds).built_files() };
        let known: HashSet<_> = self.candidates.iter().map(|candidate| paths::real(&candidate.file)).collect();
        let others = built.into_iter().filter(|file| !known.contains(&paths::real(file)));
        self.candidates.extend(others.map(|file| Candidate { origin: on_disk(&file), file }));
        if self.candidates.is_empty() {
            self.add_gap("found no built program to look for the breakpoints in; build one, and name it".into());
        }
    }
}

/// A location from `cubreak.toml` has an absolute path, which would differ from checkout to checkout.
fn as_shown(location: &Location) -> Location {
    location.file().map_or_else(|| location.clone(), |file| location.in_file(paths::shown(file).into()))
}
