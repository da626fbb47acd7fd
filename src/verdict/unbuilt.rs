//! What the build files alone say about a GPU line, when nothing is built. That is never `stops`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::blame::{Explanation, add_cause};
use crate::{
    base::{arch::Arch, level::DebugLevel, location::Location, text},
    facts::breakpoint::{Breakpoint, Reason, Verdict, debug_command},
    project::{model::Project, query::Settings, survey},
    rules::{Judgement, RuleSet},
    source::{Outline, Side, includes},
};

/// `None` if the location is host code, or no build file is known to compile it.
pub fn from_build_files(
    location: &Location,
    program: Option<&Path>,
    project: &Project,
    gpu: Option<Arch>,
    rules: &RuleSet,
) -> Result<Option<(Breakpoint, Explanation)>> {
    let mut files = project.files_meant_by(location);
    files.retain(|file| !is_on_host(location, file));
    if files.is_empty() {
        return Ok(None);
    }
    files.extend(includes::includers(&files, project.source_files()));
    let mut units = survey::of(&project.root, &Settings { gpu, ..Settings::default() }).unwrap_or_default().units;
    units.retain(|unit| files.contains(&unit.file));
    let Some(first) = units.first() else { return Ok(None) };
    let all_at = |level| units.iter().all(|unit| unit.level == Some(level));
    let needs_program = program.is_none() && first.target.as_ref().is_some_and(|target| target.ends_with(".so"));
    let facts = Breakpoint {
        location: location.to_string(),
        program: program
            .map(PathBuf::from)
            .or(first.target.as_ref().map(PathBuf::from))
            .unwrap_or(project.root.clone()),
        verdict: match (all_at(DebugLevel::None), all_at(DebugLevel::Lines)) {
            (true, _) => Verdict::Misses,
            (_, true) => Verdict::StopsWithoutVariables,
            _ => Verdict::Uncertain,
        },
        reason: Reason::NotBuilt,
        device: true,
        flags_give: first.level.filter(|&level| all_at(level)),
        debug_command: debug_command(&location.to_string(), program)
            + if needs_program { " -- YOUR_PROGRAM" } else { "" },
        ..Breakpoint::default()
    };
    let mut causes = Judgement::default();
    units.into_iter().try_for_each(|unit| add_cause(&mut causes, unit, true, rules))?;
    let symptoms = rules.judge(&facts)?;
    Ok(Some((facts, Explanation { causes, symptoms })))
}

fn is_on_host(location: &Location, file: &Path) -> bool {
    let Location::Line { line, .. } = location else { return false };
    let definitions = Outline::of(&text::read(file).unwrap_or_default()).definitions;
    let mut around = definitions.iter().filter(|found| found.lines().contains(line));
    around.all(|found| found.own_side() == Side::Host && !found.has_macros())
}
