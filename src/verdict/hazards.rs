//! What could still defeat a line that has code, and what else is worth saying about it.

use std::{fs, os::unix::fs::MetadataExt};

use super::{
    absence,
    evidence::{Evidence, Sighting},
    line::Ruling,
    target::Target,
};
use crate::{
    artifact::symbol,
    base::{level::DebugLevel, paths, place::Place},
    device::Function,
    facts::breakpoint::{Breakpoint, Condition, Crowded, HostBinding, Reason},
    source::{LineKind, Side},
};

/// How a source file stands to the build.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    Same,
    /// Saved since, perhaps unchanged.
    Touched,
    Changed,
}

pub fn freshness(evidence: &Evidence, ruling: &Ruling) -> Freshness {
    let Ok(now) = fs::metadata(evidence.file()) else { return Freshness::Same };
    let stamps: Vec<_> = evidence.records.iter().filter_map(|(_, record)| record.stamp).collect();
    if stamps.iter().any(|&(_, size)| size != now.len()) {
        return Freshness::Changed;
    }
    let is_newer = match (stamps.first(), &ruling.artifact) {
        (Some(&(seconds, _)), _) => i64::try_from(seconds) != Ok(now.mtime()),
        (None, Some(artifact)) => paths::modified(evidence.file()) > paths::modified(artifact),
        (None, None) => false,
    };
    let lines = evidence.device_lines().into_iter().chain(evidence.host_lines());
    // nvcc gives its own host code to line 1, whatever stands there.
    let mut misplaced = lines.filter(|&line| {
        line > 1
            && evidence.outline().is_some_and(|outline| outline.kind(line).is_none_or(|kind| kind == LineKind::Empty))
    });
    let has_lines = !evidence.records.is_empty() || !evidence.host.is_empty();
    match is_newer && has_lines {
        // With no size to compare, a file that is newer cannot be told from one that was edited.
        true if stamps.is_empty() || misplaced.next().is_some() => Freshness::Changed,
        true => Freshness::Touched,
        false => Freshness::Same,
    }
}

/// Fills in the facts that do not decide the verdict.
pub fn describe(facts: &mut Breakpoint, evidence: &Evidence, ruling: &Ruling, target: Option<&Target>) {
    facts.function = evidence.definition.map(|definition| {
        let name = definition.name_in_macro().unwrap_or(&definition.name);
        match evidence.side {
            _ if definition.is_lambda
                || ruling.reason == Reason::Signature && definition.is_in_body(evidence.line()) =>
            {
                format!("a lambda in `{name}`")
            }
            Side::Kernel => format!("kernel `{name}`"),
            _ => format!("function `{name}`"),
        }
    });
    facts.function.get_or_insert_with(|| paths::shown(evidence.file()));
    facts.namesakes = evidence.namesakes.clone();
    facts.optimized = !ruling.device
        && evidence.host.iter().any(|(_, record)| record.optimized && record.lines.contains(&evidence.line()));

    let commands = evidence.source.steps.iter().filter_map(|origin| origin.step.command());
    let level = |command: &&crate::nvcc::CompilerCommand| {
        if ruling.device { command.effect().device } else { command.effect().host }
    };
    if let Some(command) = commands.filter(|command| !ruling.device || command.compiles_cuda()).min_by_key(level) {
        (facts.flags, facts.flags_give) = (command.telling_flags(), Some(level(&command)));
    }
    if ruling.reason == Reason::Inactive {
        let lines = if ruling.device { evidence.device_lines() } else { evidence.host_lines() };
        facts.condition = absence::inactive_branch(evidence, &lines).map(|branch| Condition {
            at: Place::line(evidence.file(), branch.lines.start),
            text: branch.directive.clone(),
            switches: Vec::new(),
            remedy: branch
                .switch
                .as_ref()
                .map(|(name, set)| format!("compile {} -D{name}", if *set { "with" } else { "without" })),
        });
    }
    if ruling.device {
        let bound = evidence.host_lines().range(evidence.line()..).next().copied();
        facts.host_binding = bound.map(|line| HostBinding { line, stub: evidence.is_stub(line) });
        let stops_in = |sighting: &&Sighting| ruling.stops_on.is_some_and(|line| sighting.lines.contains(&line));
        let holders = || evidence.running().filter(stops_in).filter(|it| it.function.level == DebugLevel::Full);
        facts.broken_frames = holders().any(|it| it.image.code.has_broken_frames);
        facts.linked_by_driver = holders().any(|it| it.image.is_linked_by_driver);
        facts.crowded = ruling.stops_on.and_then(|line| crowded(evidence, line));
    }
    if let Some(target) = target.filter(|target| target.device) {
        facts.recorded_as = (target.recorded.contains('\\') && !target.file.to_string_lossy().is_ascii())
            .then(|| target.plain_ending().into());
    }
}

/// The most limited kernel that holds the line or, for a device function, shares its image.
fn crowded(evidence: &Evidence, line: u32) -> Option<Crowded> {
    let holders = evidence.running().filter(|sighting| sighting.lines.contains(&line));
    let kernels = holders.flat_map(|sighting| match sighting.function.is_kernel {
        true => vec![sighting.function],
        false => sighting.image.code.functions.iter().filter(|function| function.is_kernel).collect(),
    });
    let limited = kernels
        .filter_map(|kernel| Some((kernel.largest_block().filter(|&block| block < kernel.intended_block())?, kernel)));
    let (largest_block, kernel) = limited.min_by_key(|&(block, _)| block)?;
    let limit = Function::registers_for_block(kernel.intended_block());
    Some(Crowded { kernel: symbol::readable(&kernel.symbol), registers: kernel.registers?, largest_block, limit })
}
