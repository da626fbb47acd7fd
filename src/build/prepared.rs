//! A program that is ready to launch, with what the verdict says of each location in it.

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::Result;

use super::{Request, request::DebugBuild};
use crate::{
    base::{level::DebugLevel, paths},
    facts::breakpoint::{Breakpoint, Verdict},
    instrument::{Hunt, Report, Site, source::PRELUDE_FILE},
    rules::{Judgement, RuleSet, Severity},
    verdict::{self, Assessment, Program, Target},
};

/// What to launch, and what was learnt on the way.
#[derive(Default)]
pub struct Prepared {
    pub build: DebugBuild,
    /// Each location as it stands in that program. In a dry run, as it stands in the original.
    pub breakpoints: Vec<(Breakpoint, Vec<Target>)>,
    /// Whether every location will stop at the level that was asked for.
    pub is_ready: bool,
    /// The files that hold the breakpoints' code.
    pub artifacts: Vec<PathBuf>,
    /// The project's files whose device code has full debug info.
    pub debuggable: Vec<PathBuf>,
    /// The lines that were seen to have the code which was added for them, once for each way that it turned out.
    pub sites: Vec<(Site, Report)>,
    /// What they were to be given.
    pub hunt: Hunt,
    pub judgement: Judgement,
}

impl Prepared {
    pub(super) fn describe(
        &mut self,
        program: &Program,
        assessments: &mut [Assessment],
        request: &Request,
        rules: &RuleSet,
    ) -> Result<()> {
        self.is_ready = assessments.iter().all(|found| suffices(found, request.settings.level));
        for assessment in &mut *assessments {
            let explanation = verdict::explain(assessment, program, request.settings.gpu, rules)?;
            let (mut judgement, is_enough) = (explanation.causes, suffices(assessment, request.settings.level));
            judgement.merge(explanation.symptoms);
            // Notes are for people who run the debugger themselves.
            judgement
                .findings
                .retain(|finding| finding.level == Severity::Warning || finding.level == Severity::Error && !is_enough);
            self.judgement.merge(judgement);
            self.artifacts.extend(
                assessment
                    .facts
                    .artifact
                    .iter()
                    .map(paths::real)
                    .filter(|file| !self.artifacts.contains(file))
                    .collect::<Vec<_>>(),
            );
            self.breakpoints.push((assessment.facts.clone(), assessment.targets.clone()));
        }
        self.debuggable = program.debuggable_files(request.settings.gpu)?;
        for plugin in assessments.iter().flat_map(|found| &found.plugins).collect::<BTreeSet<_>>() {
            let plugin = Program::load(plugin, &program.environment, program.project)?;
            self.debuggable.extend(plugin.debuggable_files(request.settings.gpu)?);
        }
        self.debuggable.retain(|file| !file.ends_with(PRELUDE_FILE));
        self.debuggable.sort();
        self.debuggable.dedup();
        Ok(())
    }
}

pub fn assess<'p>(program: &Program<'p>, request: &Request) -> Result<Vec<Assessment<'p>>> {
    let assess = |location| {
        let mut found = program.assess(location, request.settings.gpu)?;
        // The CPU runtime links the code itself.
        found.facts.linked_by_driver &= request.settings.cpu_runtime.is_none();
        Ok(found)
    };
    request.locations.iter().map(assess).collect()
}

pub fn suffices(assessment: &Assessment, level: DebugLevel) -> bool {
    assessment.is_ready() || level == DebugLevel::Lines && assessment.facts.verdict == Verdict::StopsWithoutVariables
}
