//! The report of `check`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::Serialize;

use super::{CheckResult, Report, State, human};
use crate::{
    base::{level::DebugLevel, paths, text},
    gate::{Checked, Source},
    rules::{Finding, Judgement},
};

/// How many binaries are shown with one fault, and how many vendor libraries are named.
const MAX_SHOWN: usize = 10;
const MAX_NAMED: usize = 3;

#[derive(Serialize)]
pub struct CheckReport {
    #[serde(flatten)]
    pub checked: Checked,
    pub edits: Vec<Edit>,
}

/// A change that `--fix` made, or that `--diff` shows.
#[derive(Serialize)]
pub struct Edit {
    file: PathBuf,
    diff: String,
    applied: bool,
}

impl Edit {
    pub fn new(file: &Path, diff: String, applied: bool) -> Self {
        Self { file: paths::shown(file).into(), diff, applied }
    }
}

impl Report for CheckReport {
    fn human(&self) -> String {
        let diffs: String = self.edits.iter().map(|edit| edit.diff.as_str()).collect();
        // Tabs and line ends stay as they are, so that a diff can be piped to `patch`.
        let is_layout = |c| c == '\t' || c == '\r';
        let printable = |piece: &str| {
            text::printable(piece.trim_end_matches(is_layout)) + &piece[piece.trim_end_matches(is_layout).len()..]
        };
        let mut shown: String = diffs.split_inclusive(is_layout).map(printable).collect();
        if self.edits.iter().any(|edit| !edit.applied) {
            return shown;
        }
        shown += &self.findings();
        // The command prints those as errors.
        let gaps: Vec<_> = self.checked.gaps.iter().filter(|gap| !self.checked.unreadable.contains(gap)).collect();
        for gap in gaps.iter().take(MAX_SHOWN) {
            shown += &text::printable(&format!("\nnot checked: {gap}\n"));
        }
        if gaps.len() > MAX_SHOWN {
            shown += &format!("\nnot checked: {} more (--format json lists them all)\n", gaps.len() - MAX_SHOWN);
        }
        let totals = [self.switches(), self.binaries(), self.breakpoints(), self.vendor_libraries(), self.baseline()];
        let totals: String =
            self.sources().iter().chain(totals.iter().flatten()).map(|line| text::one_line(line) + "\n").collect();
        if !totals.is_empty() {
            shown += &format!("\n{totals}");
        }
        shown.trim_start_matches('\n').into()
    }

    fn judgement(&self) -> &Judgement {
        &self.checked.judgement
    }

    fn outcomes(&self) -> Vec<CheckResult> {
        let Checked { sources, binaries, breakpoints, gaps, .. } = &self.checked;
        let gaps =
            gaps.iter().map(|gap| CheckResult { at: gap.at.clone(), ..CheckResult::new(State::NotChecked, &gap.what) });
        let sources = sources.iter().filter_map(|source| {
            let target = source.target.as_ref().map(|target| format!(" in {target}")).unwrap_or_default();
            let is_mixed = sources.first().map(|it| it.system.name()) != Some(source.system.name());
            let system = if is_mixed { format!(" ({})", source.system.name()) } else { String::new() };
            let name = format!("{}{target}{system}", source.file.display());
            match source.is_undecided() {
                true => Some(CheckResult::new(State::NotChecked, format!("the debug level of {name} is not known"))),
                false => source.rules.is_empty().then(|| CheckResult::new(State::Passed, name)),
            }
        });
        let binaries = binaries.iter().filter(|binary| binary.rules.is_empty()).map(|binary| binary.name.clone());
        let met = breakpoints.iter().filter(|tried| tried.met);
        let met = met.map(|tried| format!("{} {} in {}", tried.location, tried.verdict.outcome(), tried.binary));
        gaps.chain(sources).chain(binaries.chain(met).map(|name| CheckResult::new(State::Passed, name))).collect()
    }
}

impl CheckReport {
    /// A folder may hold thousands of binaries with one fault.
    fn findings(&self) -> String {
        let (all, mut counts) = (&self.checked.judgement, BTreeMap::<_, usize>::new());
        let is_shown = |finding: &&Finding| {
            finding.identity.is_none()
                || *counts.entry(finding.rule.clone()).and_modify(|seen| *seen += 1).or_default() < MAX_SHOWN
        };
        let findings = all.findings.iter().filter(is_shown).cloned().collect();
        let (not_checked, suppressed) = (all.not_checked.clone(), all.suppressed.clone());
        let mut shown = human::judgement(&Judgement { findings, not_checked, suppressed });
        for (rule, last) in counts.into_iter().filter(|(_, last)| *last >= MAX_SHOWN) {
            let more = text::counted(last + 1 - MAX_SHOWN, "more finding");
            shown += &format!("\n{more} of {rule} (--format json lists them all)\n");
        }
        shown
    }

    /// A line for each build system. With several, each is named.
    fn sources(&self) -> Vec<String> {
        let mut groups: Vec<(&str, Vec<&Source>)> = Vec::new();
        for source in &self.checked.sources {
            match groups.iter_mut().find(|(system, _)| *system == source.system.name()) {
                Some((_, group)) => group.push(source),
                None => groups.push((source.system.name(), vec![source])),
            }
        }
        let line = |(system, sources): &(&str, Vec<&Source>)| {
            let name = match shared(sources, |source| &source.build_file) {
                _ if groups.len() == 1 => String::new(),
                Some(file) => format!("{}: ", file.display()),
                None => format!("{system}: "),
            };
            let configuration = shared(sources, |source| &source.configuration).map(|name| format!(" in {name}"));
            let counts = by_level(|level| sources.iter().filter(|source| source.level == level).count());
            let count = text::counted(sources.len(), "CUDA source");
            format!("{name}{count}{}: {counts}", configuration.unwrap_or_default())
        };
        groups.iter().map(line).collect()
    }

    fn switches(&self) -> Option<String> {
        let all = &self.checked.switches;
        (!all.is_empty()).then(|| format!("CUDA is off by default, and was judged with {}", text::command_line(all)))
    }

    fn binaries(&self) -> Option<String> {
        let Checked { binaries, kernels, .. } = &self.checked;
        let (copies, files) = (text::counted(kernels.total(), "kernel copy"), text::counted(binaries.len(), "binary"));
        let count =
            |level| kernels.by_level().iter().find(|(own, _)| Some(*own) == level).map_or(0, |(_, count)| *count);
        (kernels.total() > 0).then(|| format!("{copies} in {files}: {}", by_level(count)))
    }

    fn breakpoints(&self) -> Option<String> {
        let tried = &self.checked.breakpoints;
        let met = tried.iter().filter(|tried| tried.met).count();
        (!tried.is_empty()).then(|| format!("{}: {met} met", text::counted(tried.len(), "required breakpoint")))
    }

    fn vendor_libraries(&self) -> Option<String> {
        let all = &self.checked.vendor_libraries;
        let named: Vec<_> = all.iter().take(MAX_NAMED).map(|name| paths::name(Path::new(name))).collect();
        let (count, more) =
            (text::counted(all.len(), "vendor library"), if all.len() > MAX_NAMED { ", …" } else { "" });
        (!all.is_empty()).then(|| format!("{count} set aside: {}{more}", named.join(", ")))
    }

    fn baseline(&self) -> Option<String> {
        let baseline = self.checked.baseline.as_ref()?;
        let (file, entries) = (baseline.file.display(), text::counted(baseline.accepted, "entry"));
        Some(match (baseline.is_recording, baseline.written) {
            (_, true) => format!("wrote {entries} to {file}"),
            (true, _) => format!("{file} was not written, because not everything was checked"),
            _ => format!("{entries} of {file} applied"),
        })
    }
}

/// The value that all the sources have.
fn shared<'a, T: PartialEq>(sources: &[&'a Source], of: fn(&Source) -> &Option<T>) -> Option<&'a T> {
    let first = of(sources.first()?);
    first.as_ref().filter(|_| sources.iter().all(|source| of(source) == first))
}

/// The counts that are not zero, in words. `None` is the level that is not known.
fn by_level(count: impl Fn(Option<DebugLevel>) -> usize) -> String {
    let kinds = [
        (Some(DebugLevel::Full), "with full debug info"),
        (Some(DebugLevel::Lines), "with line info only"),
        (Some(DebugLevel::None), "with no device debug info"),
        (None, "unknown"),
    ];
    let counts = kinds.iter().map(|(level, words)| (count(*level), words)).filter(|(count, _)| *count > 0);
    counts.map(|(count, words)| format!("{count} {words}")).collect::<Vec<_>>().join(", ")
}
