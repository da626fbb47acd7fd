//! Applying the rules to an assessment, with the build line at fault before its symptoms.

use std::path::PathBuf;

use anyhow::Result;

use super::{Assessment, Program};
use crate::{
    base::{arch::Arch, files, level::DebugLevel, paths},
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
type Compile<'a> = (PathBuf, Option<&'a BuildFolder>, Option<CompilerCommand>);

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
    let mut questions = compiles.iter().map(|(source, build, command)| Question {
        folder: &program.project.folder,
        source,
        program: &holder,
        built,
        build: *build,
        command: command.as_ref(),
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
                for unit in or_noted(blame::source(&question), &mut assessment.facts.unreadable_build) {
                    add_cause(&mut causes, unit, is_about_device, rules)?;
                }
            }
        }
        Reason::Inactive => {
            let asked = assessment.switch.as_ref().zip(questions.next());
            let switch = asked.and_then(|((name, wanted), question)| {
                or_noted(blame::macro_switch(&question, name, *wanted), &mut assessment.facts.unreadable_build)
            });
            if let Some((switch, condition)) = switch.zip(assessment.facts.condition.as_mut()) {
                condition.switches = switch.option.into_iter().chain(switch.definition).collect();
                condition.remedy = Some(switch.remedy);
            }
        }
        _ => {}
    }
    if let Some(other) = &mut assessment.facts.other_copy {
        other.lines = blame::link_lines(program.path(), &holder, &program.project.folder);
    }
    assessment.facts.blamed = causes.has_errors();
    Ok(Explanation { causes, symptoms: rules.judge(&assessment.facts)? })
}

fn compiles<'p>(assessment: &Assessment<'p>, program: &Program<'p>) -> Vec<Compile<'p>> {
    let commands = || assessment.steps.iter().filter_map(|origin| Some((origin, origin.step.command()?)));
    // Device code that no CUDA compile accounts for has come through a wrapper.
    let is_wrapped = assessment.facts.device && !commands().any(|(_, command)| command.compiles_cuda());
    let recorded =
        commands().filter(|(_, command)| is_wrapped || command.compiles_cuda()).flat_map(|(origin, command)| {
            let command = if is_wrapped { command.as_wrapped() } else { command.clone() };
            origin.step.sources().map(move |source| (source, Some(&origin.build.folder), Some(command.clone())))
        });
    let unrecorded = if assessment.includers.is_empty() { &assessment.files } else { &assessment.includers };
    match assessment.steps[..] {
        [] => {
            // A `.cu` file may be compiled only as part of another.
            let included = assessment.files.iter().filter(|file| assessment.facts.curable && files::is_cuda(file));
            let mut outer = includes::includers(&Vec::from_iter(included.cloned()), program.project.source_files());
            outer.retain(|source| layout::is_compiled(source) && !unrecorded.contains(source));
            let mut folders = program.project.builds.iter().map(|build| &build.folder);
            let is_around =
                |folder: &&BuildFolder| folder.cache.is_some() && paths::real(program.path()).starts_with(&folder.path);
            let build = folders.rfind(is_around);
            unrecorded.iter().cloned().chain(outer).map(|source| (source, build, None)).collect()
        }
        _ => recorded.collect(),
    }
}

/// Build files that cannot be read cost the blame, and not the verdict, which rests on the program.
fn or_noted<T: Default>(result: Result<T>, note: &mut Option<String>) -> T {
    result.map_err(|error| *note = Some(format!("{error:#}"))).unwrap_or_default()
}

/// Adds what the rules say about the line's own side, unless another file has the same cause.
pub(super) fn add_cause(causes: &mut Judgement, unit: Unit, is_about_device: bool, rules: &RuleSet) -> Result<()> {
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
