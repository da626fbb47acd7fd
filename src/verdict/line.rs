//! The verdict on one line, for one GPU.

use std::{collections::BTreeSet, path::PathBuf};

use super::{
    absence, blind,
    evidence::{Evidence, Sighting},
    program::Standing,
};
use crate::{
    artifact::symbol,
    base::{level::DebugLevel, paths},
    facts::breakpoint::{Reason, Verdict},
    source::Side,
};

/// What the evidence comes to.
#[derive(Clone, Debug, Default)]
pub struct Ruling {
    pub verdict: Verdict,
    pub reason: Reason,
    pub device: bool,
    /// The line on which the debugger stops, if it does.
    pub stops_on: Option<u32>,
    pub artifact: Option<PathBuf>,
    pub details: Vec<String>,
}

impl Ruling {
    pub fn misses(reason: Reason) -> Self {
        Self { reason, ..Self::default() }
    }

    fn at_level(level: DebugLevel, line: u32) -> Self {
        let (verdict, reason) = match level {
            DebugLevel::Full => (Verdict::Stops, Reason::None),
            DebugLevel::Lines => (Verdict::StopsWithoutVariables, Reason::LinesOnly),
            DebugLevel::None => return Self::misses(Reason::NoDebugInfo),
        };
        Self { verdict, reason, stops_on: Some(line), ..Self::default() }
    }

    fn in_doubt(self, reason: Reason, details: Vec<String>) -> Self {
        Self { verdict: Verdict::Uncertain, reason, details, ..self }
    }
}

pub fn judge(evidence: &Evidence) -> Ruling {
    let device = runs_on_device(evidence);
    let lines = if device { evidence.device_lines() } else { evidence.host_lines() };
    let (asked, first_statement) = (evidence.line(), first_statement(evidence, &lines));
    let line = first_statement.unwrap_or(asked);
    let mut ruling = match (lines.contains(&line), device) {
        (true, true) => on_device(evidence, line),
        (true, false) => on_host(evidence, line),
        (false, _) => without_code(evidence, device),
    };
    if first_statement.is_some() && !evidence.source.spot.by_name && ruling.verdict == Verdict::Stops {
        (ruling.verdict, ruling.reason) = (Verdict::Moves, Reason::Heading);
    }
    ruling.device = device;
    ruling
}

fn runs_on_device(evidence: &Evidence) -> bool {
    let line = evidence.line();
    if evidence.running().any(|sighting| sighting.lines.contains(&line) || sighting.lines.is_empty()) {
        return true;
    }
    let in_host_code = evidence.host_lines().contains(&line);
    let within =
        evidence.definition.is_some_and(|definition| evidence.running().any(|sighting| sighting.touches(definition)));
    match evidence.side {
        Side::Kernel | Side::Device => true,
        // A line that only the host has is the host's half of an `#ifdef __CUDA_ARCH__`.
        Side::Both | Side::Unknown if within => !in_host_code,
        Side::Both => !in_host_code || blind::may_hide_on_device(evidence),
        Side::Unknown => !in_host_code && blind::may_hide_on_device(evidence),
        Side::Host => false,
    }
}

/// For a line of a function's heading, the first line of its body that has code.
fn first_statement(evidence: &Evidence, lines: &BTreeSet<u32>) -> Option<u32> {
    let definition = evidence.definition.filter(|definition| evidence.line() <= definition.brace_line)?;
    let body_starts_later = evidence.outline()?.code(definition.brace_line).ends_with('{');
    let start = definition.brace_line + u32::from(body_starts_later);
    lines.range(start..).next().copied().filter(|&line| line <= definition.last_line && line != evidence.line())
}

fn on_device(evidence: &Evidence, line: u32) -> Ruling {
    let exact: Vec<_> = evidence.running().filter(|sighting| sighting.lines.contains(&line)).collect();
    let best = exact.iter().max_by_key(|sighting| sighting.function.level);
    let ruling = Ruling {
        artifact: best.map(|sighting| sighting.image.file.artifact.path.clone()),
        ..Ruling::at_level(best.map_or(DebugLevel::None, |sighting| sighting.function.level), line)
    };
    // At full level a copy without the line is an instantiation that leaves it out. Below, it may have lost it.
    let is_lesser_copy = |other: &&Sighting| match other.function.level {
        DebugLevel::Full => false,
        DebugLevel::Lines => {
            ruling.verdict == Verdict::Stops && evidence.definition.is_some_and(|found| other.touches(found))
        }
        DebugLevel::None => evidence.is_compiled_repeatedly() && exact.iter().any(|own| is_copy(evidence, own, other)),
    };
    let copies: Vec<_> = exact.iter().copied().chain(evidence.running().filter(is_lesser_copy)).collect();
    let hidden = blind::callers(evidence);
    if hidden.is_empty() && copies.iter().all(|copy| copy.function.level == copies[0].function.level) {
        return ruling;
    }
    let described: BTreeSet<_> = copies.iter().map(|copy| describe(copy)).collect();
    let hidden = hidden.iter().map(|source| format!("the one inlined in {} has no debug info", paths::shown(source)));
    ruling.in_doubt(Reason::CopiesDiffer, described.into_iter().chain(hidden).collect())
}

fn is_copy(evidence: &Evidence, own: &Sighting, other: &Sighting) -> bool {
    let [own, other] = [own, other].map(|sighting| &sighting.function.symbol);
    let name = |symbol: &str| symbol::plain(&symbol::readable(symbol));
    let is_template = evidence.definition.is_some_and(|definition| definition.is_template);
    symbol::signature(own) == symbol::signature(other) || is_template && name(own) == name(other)
}

fn describe(copy: &Sighting) -> String {
    let level = match copy.function.level {
        DebugLevel::Full => "full debug info",
        DebugLevel::Lines => "line info only",
        DebugLevel::None => "no debug info",
    };
    format!(
        "`{}` in {} has {level}",
        symbol::readable(&copy.function.symbol),
        paths::shown(&copy.image.file.artifact.path)
    )
}

fn on_host(evidence: &Evidence, line: u32) -> Ruling {
    let exact = evidence.host.iter().filter(|(_, record)| record.lines.contains(&line));
    let Some((file, record)) = exact.min_by_key(|(_, record)| record.level) else {
        return Ruling::misses(Reason::NoDebugInfo);
    };
    let ruling = Ruling { artifact: Some(file.artifact.path.clone()), ..Ruling::at_level(record.level, line) };
    if evidence.side == Side::Unknown && blind::may_hide_on_device(evidence) {
        return ruling.in_doubt(Reason::SideUnknown, Vec::new());
    }
    ruling
}

fn without_code(evidence: &Evidence, device: bool) -> Ruling {
    let mut ruling = absence::explain(evidence, device);
    let has_no_code_of_its_own =
        !matches!(ruling.reason, Reason::NoDebugInfo | Reason::NoImage | Reason::NotInProgram | Reason::NotLinked);
    if has_no_code_of_its_own {
        ruling.stops_on = landing(evidence, device);
        ruling.verdict = if ruling.stops_on.is_some() { Verdict::Moves } else { Verdict::Misses };
    }
    ruling
}

/// Where gdb moves a breakpoint: to the first line from there on that has code anywhere, on the
/// host or the GPU. `None` if that code never runs, or runs on the other side.
fn landing(evidence: &Evidence, device: bool) -> Option<u32> {
    let loaded = evidence.sightings.iter().filter(|sighting| sighting.image.standing == Standing::Chosen);
    let (on_device, on_host) = (loaded.flat_map(|sighting| &sighting.lines).copied(), evidence.host_lines());
    let all = on_device.chain(evidence.dead_lines.iter().copied()).chain(on_host.iter().copied());
    let next = all.filter(|&line| line >= evidence.line()).min()?;
    if !device {
        return (on_host.contains(&next) && !evidence.is_stub(next))
            .then(|| past_host_prologue(evidence, next, &on_host));
    }
    let sighting = evidence.running().find(|sighting| sighting.lines.contains(&next))?;
    Some(sighting.prologue.filter(|&(opening, _)| opening == next).map_or(next, |(_, entry)| entry))
}

fn past_host_prologue(evidence: &Evidence, line: u32, lines: &BTreeSet<u32>) -> u32 {
    let opening =
        evidence.outline().and_then(|outline| outline.definition_at(line)).filter(|found| line <= found.brace_line);
    let is_optimized = evidence.host.iter().any(|(_, record)| record.optimized);
    let body = opening
        .filter(|_| !is_optimized)
        .and_then(|found| lines.range(line + 1..).next().filter(|&&next| next <= found.last_line));
    body.copied().unwrap_or(line)
}
