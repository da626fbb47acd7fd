//! Applying the rules to an assessment, with the build line at fault before its symptoms.

use std::path::PathBuf;

use anyhow::Result;

use super::{Assessment, Program};
use crate::{
    base::{arch::Arch, files, level::DebugLevel, text},
    facts::{breakpoint::Reason, unit::Unit},
    nvcc::CompilerCommand,
    project::{blame, layout, query::Question, recorded::BuildFolder},
    rules::{Judgement, RuleSet, Severity},
    source::includes,
};

/// A header may have hundreds of includers with one fault, so only this many are asked about.
const MAX_COMPILES: usize = 3;

/// What the rules say about an assessment.
pub struct Explanation {
    /// About the build files.
    pub causes: Judgement,
    /// About the program.
    pub symptoms: Judgement,
}

/// A compile that reads the line: its source, and its build folder and command if they are recorded.
type Compile<'a> = (PathBuf, Option<&'a BuildFolder>, Option<&'a CompilerCommand>);

pub fn explain(
    assessment: &mut Assessment,
    program: &Program,
    gpu: Option<Arch>,
    rules: &RuleSet,
) -> Result<Explanation> {
    let mut causes = Judgement::default();
    let (reason, is_device) = (assessment.facts.reason, assessment.facts.device);
    let holder = assessment.facts.artifact.clone().unwrap_or_else(|| program.path().into());
    let built = match reason {
        Reason::NoDebugInfo if is_device => Some(DebugLevel::None),
        Reason::LinesOnly | Reason::OptimizedAway if is_device => Some(DebugLevel::Lines),
        _ => None,
    };
    let gpu = gpu.filter(|_| reason == Reason::NoImage);
    let compiles = compiles(assessment, program);
    let mut questions = compiles.iter().map(|&(ref source, build, command)| Question {
        source,
        program: &holder,
        built,
        build,
        command,
        gpu,
    });
    match reason {
        Reason::NoDebugInfo
        | Reason::LinesOnly
        | Reason::OptimizedAway
        | Reason::CopiesDiffer
        | Reason::NoImage
        | Reason::SideUnknown => {
            let is_about_device = is_device || matches!(reason, Reason::NoImage | Reason::SideUnknown);
            let falls_short = |command: &CompilerCommand| {
                !is_about_device || gpu.is_some() || command.effect().device != DebugLevel::Full
            };
            for question in questions.filter(|question| question.command.is_none_or(falls_short)).take(MAX_COMPILES) {
                for unit in or_said(blame::source(&question)) {
                    add_cause(&mut causes, unit, is_about_device, rules)?;
                }
            }
        }
        Reason::Inactive => {
            let asked = assessment.switch.as_ref().zip(questions.next());
            let switch =
                asked.and_then(|((name, wanted), question)| or_said(blame::macro_switch(&question, name, *wanted)));
            if let Some((switch, condition)) = switch.zip(assessment.facts.condition.as_mut()) {
                condition.switches = switch.option.into_iter().chain(switch.definition).collect();
                condition.remedy = Some(switch.remedy);
            }
        }
        _ => {}
    }
    if let Some(other) = &mut assessment.facts.other_copy {
        other.lines = blame::link_lines(program.path(), &holder);
    }
    assessment.facts.blamed = causes.has_errors();
    Ok(Explanation { causes, symptoms: rules.judge(&assessment.facts)? })
}

fn compiles<'p>(assessment: &Assessment<'p>, program: &Program) -> Vec<Compile<'p>> {
    let recorded =
        assessment.steps.iter().filter(|origin| origin.step.command().is_some_and(CompilerCommand::compiles_cuda));
    let recorded = recorded.flat_map(|origin| {
        origin.step.sources().map(|source| (source, Some(&origin.build.folder), origin.step.command()))
    });
    let unrecorded = if assessment.includers.is_empty() { &assessment.files } else { &assessment.includers };
    match assessment.steps[..] {
        [] => {
            // A `.cu` file may be compiled only as part of another.
            let included = assessment.files.iter().filter(|file| assessment.facts.curable && files::is_cuda(file));
            let mut outer = includes::includers(&Vec::from_iter(included.cloned()), program.project.source_files());
            outer.retain(|source| layout::is_compiled(source) && !unrecorded.contains(source));
            unrecorded.iter().cloned().chain(outer).map(|source| (source, None, None)).collect()
        }
        _ => recorded.collect(),
    }
}

/// Build files that cannot be read cost the blame, and not the verdict, which rests on the program.
fn or_said<T: Default>(result: Result<T>) -> T {
    result.unwrap_or_else(|error| {
        eprintln!("warning: the build line at fault is not known: {}", text::printable(&format!("{error:#}")));
        T::default()
    })
}

/// Adds what the rules say about the line's own side, unless another file has the same cause.
fn add_cause(causes: &mut Judgement, unit: Unit, is_about_device: bool, rules: &RuleSet) -> Result<()> {
    let unit = match is_about_device {
        true => Unit {
            stripped: None,
            host_level: unit.host_level.filter(|&level| level == DebugLevel::Full),
            native_target: None,
            ..unit
        },
        false => Unit { native_target: None, ..unit },
    };
    let mut judgement = rules.judge(&unit)?;
    judgement.findings.retain(|finding| {
        let is_known = causes.findings.iter().any(|known| known.rule == finding.rule && known.help == finding.help);
        // The errors about a source are all about its device code.
        !is_known && (is_about_device || finding.level == Severity::Warning)
    });
    causes.merge(judgement);
    Ok(())
}
