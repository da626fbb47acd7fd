//! The work of `check`: projects and binaries against a policy and a baseline.
//!
//! Give a [`Gate`] each project and each path of binaries, then [`finish`](Gate::finish) it.

mod baseline;
mod binaries;
mod breakpoints;
mod groups;
mod policy;
mod provenance;
mod search;
mod sources;
mod vendor;

use std::{
    collections::{BTreeSet, HashSet},
    path::{Path, PathBuf},
};

use anyhow::Result;
pub use baseline::Baseline;
pub use policy::{Demands, Override, PathPatterns, Policy, names_function};
use serde::Serialize;
pub use sources::Source;

use self::{
    breakpoints::Candidate,
    provenance::{Builds, Definitions},
};
use crate::{
    artifact::survey::{Origin, Survey},
    base::{arch::Arch, paths, place::Place, text},
    facts::{binary::Counts, requirement::Leftover, unit::Unit},
    project::query::{self, Gap},
    rules::{Finding, Judgement, RuleSet},
};

/// All that was checked, and what came of it.
#[derive(Default, Serialize)]
pub struct Checked {
    #[serde(flatten)]
    pub judgement: Judgement,
    pub sources: Vec<sources::Source>,
    pub binaries: Vec<binaries::Judged>,
    /// Of all the binaries together.
    pub kernels: Counts,
    pub breakpoints: Vec<breakpoints::Tried>,
    /// Those that were found and set aside.
    pub vendor_libraries: Vec<String>,
    pub baseline: Option<BaselineUse>,
    /// The settings that were added in order to turn CUDA on.
    pub switches: BTreeSet<String>,
    /// What could not be checked.
    pub gaps: Vec<Gap>,
    /// Those of the gaps that are files which are corrupt, or could not be opened.
    #[serde(skip)]
    pub unreadable: Vec<Gap>,
}

#[derive(Serialize)]
pub struct BaselineUse {
    pub file: PathBuf,
    /// How many kernels, sources and breakpoints it accepted a finding for.
    pub accepted: usize,
    #[serde(skip)]
    pub is_recording: bool,
    pub written: bool,
}

impl Checked {
    /// Whether everything could be judged.
    pub fn is_complete(&self) -> bool {
        self.gaps.is_empty()
            && self.judgement.not_checked.is_empty()
            && !self.sources.iter().any(sources::Source::is_undecided)
    }
}

pub struct Gate<'a> {
    /// The folder that it is run in.
    folder: &'a Path,
    rules: &'a RuleSet,
    policy: &'a Policy,
    baseline: Option<Baseline>,
    /// The one GPU that binaries are judged for. The machine's own has no say, so that all runners agree.
    gpu: Option<Arch>,
    checked: Checked,
    /// Those about binaries, which come after their causes in the build files.
    findings: Vec<Finding>,
    builds: Builds,
    /// Read only for a policy that goes by source.
    definitions: Option<Definitions>,
    judged: HashSet<(PathBuf, Vec<String>)>,
    judged_sources: HashSet<sources::SourceKey>,
    /// Kept because they own the files that were unpacked for `candidates`.
    surveys: Vec<Survey>,
    candidates: Vec<Candidate>,
    /// The paths that held nothing to judge, each with the words for it.
    empty: Vec<String>,
}

impl<'a> Gate<'a> {
    pub fn new(
        folder: &'a Path,
        rules: &'a RuleSet,
        policy: &'a Policy,
        baseline: Option<Baseline>,
        gpu: Option<Arch>,
    ) -> Self {
        let (checked, findings, builds, definitions, judged, judged_sources, surveys, candidates, empty) =
            Default::default();
        Self {
            folder,
            rules,
            policy,
            baseline,
            gpu,
            checked,
            findings,
            builds,
            definitions,
            judged,
            judged_sources,
            surveys,
            candidates,
            empty,
        }
    }

    /// Judges a folder or a build file, and the binaries in `products`. A folder with no project has every binary judged.
    pub fn add_project(&mut self, path: &Path, project: Result<query::Survey>, products: Option<&Path>) -> Result<()> {
        let shown = paths::shown(path);
        let units = match project {
            Ok(project) if project.units.is_empty() && project.gaps.is_empty() && products == Some(path) => {
                let survey = self.read_binaries(&[path.into()]);
                if !self.add_survey(survey, &[])? {
                    self.empty.push(format!("found no CUDA source that {shown} builds, and no kernel in its binaries"));
                }
                return Ok(());
            }
            Ok(project) => {
                if project.units.is_empty() && project.gaps.is_empty() {
                    self.add_gap(format!("found no CUDA source that {shown} builds"));
                }
                self.judge_sources(&project)?;
                project.units
            }
            Err(fault) => {
                self.add_unreadable(format!("{fault:#}"));
                Vec::new()
            }
        };
        let products = products.map(|folder| self.products_in(folder)).unwrap_or_default();
        if !products.is_empty() {
            let survey = self.read_binaries(&products);
            self.add_survey(survey, &units)?;
        }
        Ok(())
    }

    /// Judges binaries, packages and folders of them. Those with no kernels are passed over, as long as one has some.
    pub fn add_artifacts(&mut self, roots: &[PathBuf]) -> Result<()> {
        let survey = self.read_binaries(roots);
        if !self.add_survey(survey, &[])? {
            let named = if let [root] = roots { paths::shown(root) } else { "the files that were named".into() };
            self.empty.push(format!("found no kernel in {named}; a library that a program loads must be named itself"));
        }
        Ok(())
    }

    fn add_gap(&mut self, what: String) {
        self.checked.gaps.push(Gap { at: None, what });
    }

    fn add_unreadable(&mut self, what: String) {
        self.checked.unreadable.push(Gap { at: None, what: what.clone() });
        self.add_gap(what);
    }

    /// Says whether there was anything to judge or to complain of.
    fn add_survey(&mut self, mut survey: Survey, units: &[Unit]) -> Result<bool> {
        let is_something = !survey.binaries.is_empty() || !survey.unreadable.is_empty();
        for file in &survey.unreadable {
            self.add_unreadable(format!("cannot read {}: {}", name_of(&file.origin), text::one_line(&file.reason)));
        }
        let goes_by_source = self.policy.overrides.iter().any(|entry| entry.sources.is_some());
        let definitions = self.definitions.take().or_else(|| {
            (goes_by_source && !survey.binaries.is_empty()).then(|| Definitions::under(&self.policy.folder))
        });
        for binary in &survey.binaries {
            let origin = &binary.origin;
            if self.judged.insert((paths::real(&origin.file), origin.inside.clone())) {
                self.judge_binary(binary, units, definitions.as_ref())?;
                let file = binary.readable.clone().or_else(|| origin.inside.is_empty().then(|| origin.file.clone()));
                self.candidates.extend(file.map(|file| Candidate { origin: origin.clone(), file }));
            }
        }
        self.definitions = definitions;
        let on_host = survey.without_device_code.drain(..).filter(|origin| origin.inside.is_empty());
        self.candidates.extend(on_host.map(|origin| Candidate { file: origin.file.clone(), origin }));
        self.surveys.push(survey);
        Ok(is_something)
    }

    /// The findings about one item of a file that the baseline does not accept. The rest of the judgement is kept.
    fn news(&mut self, mut judgement: Judgement, origin: &Origin, item: &str) -> Vec<Finding> {
        let mut findings = std::mem::take(&mut judgement.findings);
        self.checked.judgement.merge(judgement);
        if let Some(baseline) = &mut self.baseline {
            let key = baseline.visit(origin);
            findings.retain(|finding| !baseline.accepts(&key, finding, item));
        }
        findings
    }

    /// `folders` are those whose exemptions have all had their chance.
    pub fn finish(mut self, folders: &[PathBuf]) -> Result<Checked> {
        let candidates = std::mem::take(&mut self.candidates);
        self.judge_breakpoints(&candidates)?;
        self.checked.judgement.findings.append(&mut self.findings);
        // A program with no kernels of its own has been checked if a breakpoint was.
        let is_only_program = self.checked.binaries.is_empty() && !self.checked.breakpoints.is_empty();
        let empty = self.empty.drain(..).filter(|_| !is_only_program);
        self.checked.gaps.extend(empty.map(|what| Gap { at: None, what }));

        let mut leftovers: Vec<_> =
            self.policy.idle_overrides().map(|at| Leftover { at: at.clone(), fixed: None }).collect();
        if let Some(baseline) = &self.baseline {
            // One that lacks the findings of an unread file would fail the next run.
            let written = baseline.is_recording && self.checked.is_complete();
            if written {
                baseline.write()?;
            }
            let fixed = Some(baseline.fixed()).filter(|&count| count > 0 && !baseline.is_recording);
            leftovers.extend(fixed.map(|_| Leftover { at: Place::file(&baseline.file), fixed }));
            let (file, accepted) = (paths::shown(&baseline.file).into(), baseline.accepted());
            self.checked.baseline = Some(BaselineUse { file, accepted, is_recording: baseline.is_recording, written });
        }
        for leftover in &leftovers {
            self.checked.judgement.merge(self.rules.judge(leftover)?);
        }
        self.checked.judgement.merge(self.rules.judge_exemptions(folders)?);
        Ok(self.checked)
    }
}

fn on_disk(path: &Path) -> Origin {
    Origin { file: path.into(), inside: Vec::new() }
}

/// What a report calls a binary.
fn name_of(origin: &Origin) -> String {
    text::one_line(&origin.to_string())
}
