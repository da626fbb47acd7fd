//! Judging one binary, with one finding for each of its faults.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::Result;
use serde::Serialize;

use super::{
    Gate, baseline,
    groups::{Contents, Instance},
    name_of,
    provenance::{Compile, Definitions},
    vendor,
};
use crate::{
    artifact::{Kind, survey},
    base::{level::DebugLevel, paths, place::Place},
    facts::{
        binary::{Binary, Counts, Expect, HostSide, Kernels, Standing},
        unit::Unit,
    },
    rules::Finding,
};

/// A binary that was judged.
#[derive(Serialize)]
pub struct Judged {
    /// The file, or the package that holds it.
    pub file: PathBuf,
    /// Its name in that package, after the names of any packages between.
    inside: Vec<String>,
    #[serde(skip)]
    pub name: String,
    kind: Kind,
    architectures: Vec<String>,
    pub kernels: Counts,
    /// Null unless host debug info is required.
    host: Option<HostSide>,
    /// The rules that fired for it.
    pub rules: Vec<String>,
}

impl Gate<'_> {
    /// `units` are the sources of the project in whose folder the binary was found, if it was.
    pub(super) fn judge_binary(
        &mut self,
        binary: &survey::Binary,
        units: &[Unit],
        definitions: Option<&Definitions>,
    ) -> Result<()> {
        let (origin, contents) = (&binary.origin, Contents::new(binary, self.folder, self.gpu, definitions));
        let host = binary.host.as_ref().filter(|_| self.policy.of(origin).host_debug());
        let facts = Binary {
            file: origin.file.clone(),
            name: name_of(origin),
            architectures: contents.architectures(),
            kernels: contents.counts(),
            host: host.map(|host| HostSide { level: host.level, missing: host.missing.clone() }),
        };
        if contents.has_unlinked_code() && units.is_empty() {
            self.add_gap(format!("{} holds input for device LTO, which cannot be read until it is linked", facts.name));
        }
        if let Some(kind) = contents.unreadable_code() {
            self.add_gap(format!("{} holds {}, which cannot be read", facts.name, kind.description()));
        }
        if contents.has_device_runtime() {
            self.checked.vendor_libraries.push(format!("{}!{}", facts.name, vendor::DEVICE_RUNTIME));
        }
        let mut findings = self.judge_kernels(&contents, facts.kernels, units)?;
        let judgement = self.rules.judge(&facts)?;
        findings.extend(self.news(judgement, origin, ""));

        let identity = baseline::lasting_name(origin, self.folder);
        findings.iter_mut().for_each(|finding| finding.identity = Some(identity.clone()));
        let rules = findings.iter().map(|finding| finding.rule.clone()).collect();
        self.findings.extend(findings);
        let Binary { file, name, architectures, kernels, host } = facts;
        kernels.by_level().into_iter().for_each(|(level, copies)| self.checked.kernels.add(level, copies));
        let (file, inside, kind) = (paths::shown(&file).into(), origin.inside.clone(), binary.kind);
        self.checked.binaries.push(Judged { file, inside, name, kind, architectures, kernels, host, rules });
        Ok(())
    }

    fn judge_kernels<'b>(&mut self, contents: &Contents<'b>, counts: Counts, units: &[Unit]) -> Result<Vec<Finding>> {
        let origin = &contents.binary.origin;
        let key = self.baseline.as_mut().map(|baseline| baseline.visit(origin)).unwrap_or_default();
        let groups = contents.groups(self.policy);
        let is_short = groups.keys().any(|(standing, _)| falls_short(standing).is_some());
        let compiles =
            if is_short && origin.inside.is_empty() { self.builds.compiles_in(&origin.file) } else { Vec::new() };
        // A binary that has none of what its recorded commands give is stale. Any other may hold a vendor's kernels.
        let is_stale = !compiles.is_empty() && counts.full == 0;
        let incidental = !units.is_empty() && !self.policy.is_stated() && !is_stale;
        let describe = |standing: &Standing, instances: &[Instance<'b>]| Kernels {
            incidental,
            ..contents.describe(standing, instances, counts.total())
        };

        let mut faults = BTreeMap::<_, Vec<Instance>>::new();
        for ((standing, _), instances) in &groups {
            if is_explained(standing, units, &compiles, incidental) {
                continue;
            }
            let mut facts = describe(standing, instances);
            // A comment on one kernel's line must not silence its neighbours.
            facts.at.line = None;
            let mut judgement = self.rules.judge(&facts)?;
            for finding in std::mem::take(&mut judgement.findings) {
                let mut baseline = self.baseline.as_mut().filter(|baseline| baseline.concerns(&key, &finding));
                let is_new = |instance: &&Instance| {
                    let item = || baseline_item(contents.name(instance.kernel), standing);
                    baseline.as_mut().is_none_or(|baseline| !baseline.accepts(&key, &finding, &item()))
                };
                faults.entry((finding.rule.clone(), standing)).or_default().extend(instances.iter().filter(is_new));
            }
            self.checked.judgement.merge(judgement);
        }
        let restate = |((rule, standing), instances): ((String, &Standing), Vec<Instance<'b>>)| {
            let mut facts = describe(standing, &instances);
            blame(&mut facts, &compiles, self.folder);
            self.rules.restate(&rule, &facts)
        };
        faults.into_iter().filter(|(_, instances)| !instances.is_empty()).map(restate).collect()
    }
}

/// What is expected of kernels that do not meet it.
fn falls_short(standing: &Standing) -> Option<Expect> {
    standing.expected.filter(|expected| standing.level.is_some_and(|level| !expected.is_met_by(level)))
}

/// Whether the project's build files have been judged for the same fault, which is then only its symptom.
fn is_explained(standing: &Standing, units: &[Unit], compiles: &[Compile], incidental: bool) -> bool {
    let Some(expected) = falls_short(standing) else {
        return !standing.missing_gpus.is_empty() && units.iter().any(|unit| unit.wrong_architectures.is_some());
    };
    let mut short = units.iter().filter(|unit| unit.level.is_none_or(|level| !expected.is_met_by(level)));
    match compiles {
        [] => incidental && short.next().is_some(),
        _ => short.any(|unit| compiles.iter().any(|compile| compile.source == unit.file)),
    }
}

/// Accepting that a kernel lacks one GPU does not accept that it lacks another.
fn baseline_item(name: &str, standing: &Standing) -> String {
    match [&standing.missing_gpus[..], &standing.ptx_gpus[..]].concat()[..] {
        [] => name.into(),
        ref gpus => format!("{name} on {}", gpus.join(", ")),
    }
}

/// Adds the sources that were compiled at the kernels' level, and the build line behind the first of them.
fn blame(facts: &mut Kernels, compiles: &[Compile], folder: &Path) {
    let Some(expected) = falls_short(&facts.standing) else { return };
    let suspects: Vec<_> = compiles.iter().filter(|compile| Some(compile.level) == facts.standing.level).collect();
    let Some(first) = suspects.first() else {
        let stale = "build again: the recorded commands do not give this, unless it comes from a prebuilt library";
        facts.remedy = (!compiles.is_empty()).then(|| stale.into());
        return;
    };
    if facts.sources.is_empty() {
        facts.sources = suspects.iter().map(|compile| compile.source.clone()).collect();
        facts.at = Place::file(&first.source);
    }
    // A cause says why -G is lacking, which is no fault where lines will do.
    let Some(cause) = (expected != Expect::Lines).then(|| first.cause(&paths::real(&facts.file), folder)).flatten()
    else {
        return;
    };
    let (line, remedy) = if first.level == DebugLevel::Full { (cause.with, None) } else { (cause.at, cause.remedy) };
    facts.remedy = remedy;
    if let Some(line) = line {
        (facts.at, facts.blamed) = (line, Some(first.source.clone()));
    }
}
