//! Judging how build files compile each source, with the sources that share a cause under one finding.

use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use anyhow::Result;
use serde::Serialize;

use super::{Gate, on_disk};
use crate::{
    base::{level::DebugLevel, paths, place::Place, text},
    facts::{
        binary::Expect,
        unit::{Cause, CauseKind, System, Unit},
    },
    project::{
        query::{BUILD_TYPE, Gap, Settings, Survey},
        recorded::BuildFolder,
        survey,
    },
    rules::{Finding, Judgement, Related},
};

/// How many of a finding's other files are named, and how many other lines with its fault are shown.
const MAX_NAMED: usize = 3;
const MAX_SHOWN: usize = 2;

/// One CUDA source in one target.
#[derive(Serialize)]
pub struct Source {
    pub file: PathBuf,
    pub system: System,
    pub build_file: Option<PathBuf>,
    pub target: Option<String>,
    pub configuration: Option<String>,
    /// Null when it cannot be told.
    pub level: Option<DebugLevel>,
    pub expected: Expect,
    /// The rules that fired for it.
    pub rules: Vec<String>,
}

impl Source {
    pub fn is_undecided(&self) -> bool {
        self.level.is_none() && self.expected != Expect::Any
    }
}

/// What tells one compile from another: its build file, source, target and flags.
pub(super) type SourceKey = (Option<PathBuf>, PathBuf, Option<String>, Vec<String>);

/// A finding, and the other files and lines that have the same fault and the same cure.
struct Group {
    finding: Finding,
    /// Whether it points at the line that has the file compiled, which differs from target to target.
    is_per_target: bool,
    files: Vec<PathBuf>,
    lines: Vec<Place>,
}

impl Group {
    fn takes(&self, finding: &Finding, is_per_target: bool) -> bool {
        let is_same_place = self.finding.location == finding.location || self.is_per_target && is_per_target;
        self.finding.rule == finding.rule && self.finding.help == finding.help && is_same_place
    }

    fn add(&mut self, finding: Finding, file: &Path) {
        self.files.push(file.into());
        let is_new = |place: &Place| !self.lines.contains(place) && self.finding.location.as_ref() != Some(place);
        self.lines.extend(finding.location.filter(|place| self.lines.len() < MAX_SHOWN && is_new(place)));
    }

    fn into_finding(mut self) -> Finding {
        let mut seen = HashSet::new();
        let others: Vec<_> =
            self.files.iter().filter(|file| seen.insert(*file)).skip(1).map(|file| paths::shown(file)).collect();
        let more = if others.len() > MAX_NAMED { ", … (--format json lists them all)" } else { "" };
        if !others.is_empty() {
            let named = others[..others.len().min(MAX_NAMED)].join(", ");
            let count = text::counted(others.len(), "more file");
            self.finding.notes.push(format!("the same goes for {count}: {named}{more}"));
        }
        let lines = self.lines.into_iter();
        self.finding.related.extend(lines.map(|place| Related { place, message: "and here".into() }));
        self.finding
    }
}

impl Gate<'_> {
    /// How a folder or a build file compiles each source, with what the policy expects of it.
    pub fn read_project(&self, path: &Path, settings: &Settings) -> Result<Survey> {
        let within = self.policy.within(&on_disk(path));
        let whole = self.policy.applicable(&within, |_| false);
        let settings = Settings { is_for_release: whole.expect() == Expect::Optimized, ..settings.clone() };
        let mut survey = survey::of(path, &settings)?;
        let demands_on = |unit: &Unit| {
            let names_it = |patterns: &super::PathPatterns| patterns.matches(&unit.file);
            self.policy
                .applicable(&within, |entry| entry.kernels.is_none() && entry.sources.as_ref().is_some_and(names_it))
        };
        let gpus: BTreeSet<_> =
            survey.units.iter().flat_map(|unit| demands_on(unit).architectures()).copied().collect();
        for gpu in gpus {
            let for_gpu = survey::of(path, &Settings { gpu: Some(gpu), ..settings.clone() })?;
            for (unit, other) in survey.units.iter_mut().zip(for_gpu.units) {
                if unit.wrong_architectures.is_none() && demands_on(unit).architectures().contains(&gpu) {
                    unit.wrong_architectures = other.wrong_architectures;
                }
            }
        }
        for unit in &mut survey.units {
            let demands = demands_on(unit);
            unit.requires_host_debug = demands.host_debug();
            hold_to(demands.expect(), unit);
            if unit.expected == Expect::Optimized && is_debug_by_default(unit, path, &settings) {
                let remedy =
                    Some("only its debug configuration can be read here; check what the release builds".into());
                (unit.level, unit.cause) = (None, Cause { kind: CauseKind::Unknown, remedy, ..Cause::default() });
            }
        }
        Ok(survey)
    }

    pub(super) fn judge_sources(&mut self, survey: &Survey) -> Result<()> {
        let shown = |place: &Place| Place { file: paths::shown(&place.file).into(), ..*place };
        let gaps = survey.gaps.iter().map(|gap| Gap { at: gap.at.as_ref().map(shown), what: gap.what.clone() });
        // Several paths may name one project.
        let gaps: Vec<_> = gaps.filter(|gap| !self.checked.gaps.contains(gap)).collect();
        self.checked.gaps.extend(gaps);
        self.checked.switches.extend(survey.switches.iter().cloned());
        let key = |unit: &Unit| (unit.build_file.clone(), unit.file.clone(), unit.target.clone(), unit.flags.clone());
        let units: Vec<_> = survey.units.iter().filter(|unit| !self.judged_sources.contains(&key(unit))).collect();
        self.judged_sources.extend(survey.units.iter().map(key));
        let mut groups: Vec<Group> = Vec::new();
        for unit in units {
            let judgement = self.rules.judge(unit)?;
            let findings = self.news(judgement, &on_disk(&unit.file), unit.target.as_deref().unwrap_or_default());
            self.checked.sources.push(Source {
                file: paths::shown(&unit.file).into(),
                system: unit.system,
                build_file: unit.build_file.as_ref().map(|file| paths::shown(file).into()),
                target: unit.target.clone(),
                configuration: unit.configuration.clone(),
                level: unit.level,
                expected: unit.expected,
                rules: findings.iter().map(|finding| finding.rule.clone()).collect(),
            });
            for finding in findings {
                let is_per_target = finding.location == unit.declared.as_ref().map(shown);
                match groups.iter_mut().find(|group| group.takes(&finding, is_per_target)) {
                    Some(group) => group.add(finding, &unit.file),
                    None => {
                        groups.push(Group { finding, is_per_target, files: vec![unit.file.clone()], lines: Vec::new() })
                    }
                }
            }
        }
        let findings = groups.into_iter().map(Group::into_finding).collect();
        self.checked.judgement.merge(Judgement { findings, ..Judgement::default() });
        Ok(())
    }
}

fn chooses_configuration(settings: &Settings) -> bool {
    settings.preset.is_some()
        || settings.configuration.is_some()
        || settings.definitions.iter().any(|(name, _)| name == BUILD_TYPE)
}

/// Whether a debug configuration was judged only because the reader knows no other, as cargo's does not.
fn is_debug_by_default(unit: &Unit, path: &Path, settings: &Settings) -> bool {
    let is_debug = |name: &String| ["debug", "dev"].contains(&&*name.to_lowercase());
    let is_chosen = chooses_configuration(settings) && (unit.system.is_cmake() || unit.system == System::Msbuild);
    let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
    unit.configuration.as_ref().is_some_and(is_debug) && !is_chosen && !BuildFolder::is_at(folder)
}

/// Where `-G` is not expected, its absence has no cause and the host's debug info matters only if it is required.
fn hold_to(expected: Expect, unit: &mut Unit) {
    unit.expected = expected;
    if expected == Expect::Full {
        return;
    }
    unit.native_target = None;
    if !unit.requires_host_debug {
        (unit.host_level, unit.host_debug_off, unit.stripped) = (None, None, None);
    }
    let is_settled = match (expected, unit.level) {
        (Expect::Any, _) => true,
        (_, None) => false,
        (Expect::Lines, Some(DebugLevel::None)) => unit.cause.kind == CauseKind::NeverRequested,
        (_, Some(_)) => true,
    };
    if is_settled {
        unit.cause = Cause { with: unit.cause.with.take(), ..Cause::default() };
    }
}
