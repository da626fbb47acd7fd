//! The verdict on one line, for one GPU.

use std::{collections::BTreeSet, path::PathBuf};

use super::{
    absence,
    binding::{self, Binding},
    blind,
    evidence::{Evidence, Sighting},
    lambdas,
    program::Standing,
};
use crate::{
    artifact::symbol,
    base::{level::DebugLevel, paths, place::Place},
    facts::breakpoint::{Reason, Verdict},
    project::layout,
    source::Side,
};

/// What the evidence comes to.
#[derive(Clone, Debug, Default)]
pub struct Ruling {
    pub verdict: Verdict,
    pub reason: Reason,
    pub device: bool,
    /// The line to give the debugger, if there is one that stops.
    pub stops_on: Option<u32>,
    /// Where the stop is, with the verdict `Moves`.
    pub lands_on: Option<Place>,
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

    /// The verdict on a line that the debugger does not stop on.
    fn bound_to(self, binding: Option<Binding>) -> Self {
        let verdict = if binding.is_some() { Verdict::Moves } else { Verdict::Misses };
        let (stops_on, lands_on) = binding.map(|binding| (binding.line, binding.stop)).unzip();
        Self { verdict, stops_on, lands_on, ..self }
    }

    fn in_doubt(self, reason: Reason, details: Vec<String>) -> Self {
        Self { verdict: Verdict::Uncertain, reason, details, ..self }
    }
}

pub fn judge(evidence: &Evidence) -> Ruling {
    let device = runs_on_device(evidence);
    let lines = if device { evidence.device_lines() } else { evidence.host_lines() };
    let with_code = |line| if device { on_device(evidence, line) } else { on_host(evidence, line) };
    let (asked, first_statement) = (evidence.line(), first_statement(evidence, &lines));
    let (by_name, binding) = (evidence.source.spot.function.is_some(), binding::of(evidence, device));
    let ruling = match binding {
        _ if by_name && lines.contains(&first_statement.unwrap_or(asked)) => {
            with_code(first_statement.unwrap_or(asked))
        }
        Some(Binding { ref stop, .. }) if *stop == Place::line(evidence.file(), asked) => with_code(asked),
        // The line has code, but in a prologue.
        Some(Binding { line, ref stop }) if line == asked => {
            let body = stop.line.filter(|line| stop.file == evidence.file() && lines.contains(line));
            before_body(with_code(body.or(first_statement).unwrap_or(asked)), binding)
        }
        _ => match first_statement {
            Some(line) => before_body(with_code(line), binding),
            None => without_code(evidence, device, binding),
        },
    };
    let is_unconfirmed = evidence.source.spot.function.as_ref().is_some_and(|function| function.is_unconfirmed);
    if is_unconfirmed
        && ruling.stops_on.is_some()
        && matches!(ruling.reason, Reason::None | Reason::Signature | Reason::LinesOnly)
    {
        return Ruling { device, ..ruling.in_doubt(Reason::InstanceUnknown, Vec::new()) };
    }
    Ruling { device, ..ruling }
}

/// The verdict on a line of a signature or a prologue, from that on the code behind it.
fn before_body(body: Ruling, binding: Option<Binding>) -> Ruling {
    match body.verdict {
        Verdict::Stops => {
            // `debug` stops at the first statement even where only the host stub has the line.
            let stops_on = body.stops_on;
            Ruling { reason: Reason::Signature, stops_on, ..body.bound_to(binding) }
        }
        Verdict::StopsWithoutVariables => Ruling { reason: Reason::OptimizedAway, ..body.bound_to(binding) },
        _ => body,
    }
}

fn runs_on_device(evidence: &Evidence) -> bool {
    let (line, function) = (evidence.line(), &evidence.source.spot.function);
    let in_host_code = evidence.host_lines().contains(&line);
    if function.as_ref().is_some_and(|function| !function.is_on_device) && evidence.side == Side::Host && in_host_code {
        return false;
    }
    // Code that is built for another GPU is still GPU code.
    let copies = || evidence.sightings.iter().filter(|copy| copy.runs() || copy.image.standing == Standing::Unloadable);
    if copies().any(|copy| copy.lines.contains(&line) || copy.lines.is_empty()) {
        return true;
    }
    let within = evidence.definition.is_some_and(|definition| copies().any(|copy| copy.touches(definition)));
    let is_optimized_lambda = || {
        let lambda = evidence.definition.filter(|found| found.is_lambda);
        lambda.is_some_and(|lambda| lambdas::users(lambda, evidence.images).any(|user| user.level < DebugLevel::Full))
    };
    match evidence.side {
        Side::Kernel | Side::Device => true,
        Side::Both if within && evidence.definition.is_some_and(|found| !found.is_in_body(line)) => true,
        Side::Both if is_optimized_lambda() => true,
        // A line that only the host has is the host's half of an `#ifdef __CUDA_ARCH__`.
        Side::Both | Side::Unknown if within => !in_host_code,
        Side::Both => !in_host_code || blind::may_hide_on_device(evidence),
        Side::Unknown => !in_host_code && blind::may_hide_on_device(evidence),
        Side::Host => false,
    }
}

/// For a line of a function's signature, the first line of its body that has code.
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
    let mut hidden: Vec<_> = blind::callers(evidence).iter().map(|source| paths::shown(source)).collect();
    // Each source that includes a lambda has a copy of its own, inlined in a kernel that names its type.
    let shared_lambda = evidence.definition.filter(|found| found.is_lambda && !layout::is_compiled(evidence.file()));
    let users = shared_lambda
        .into_iter()
        .filter(|found| !found.is_called_unnamed())
        .flat_map(|found| lambdas::users(found, evidence.images));
    let without_lines = users.filter(|user| user.level == DebugLevel::None).take(usize::from(hidden.is_empty()));
    hidden.extend(without_lines.map(|user| format!("`{}`", symbol::readable(&user.symbol))));
    if hidden.is_empty() && copies.iter().all(|copy| copy.function.level == copies[0].function.level) {
        return ruling;
    }
    let described: BTreeSet<_> = copies.iter().map(|copy| describe(copy)).collect();
    let hidden = hidden.iter().map(|holder| format!("the one inlined in {holder} has no debug info"));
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

fn without_code(evidence: &Evidence, device: bool, binding: Option<Binding>) -> Ruling {
    let ruling = absence::explain(evidence, device);
    let is_missing =
        matches!(ruling.reason, Reason::NoDebugInfo | Reason::NoImage | Reason::NotInProgram | Reason::NotLinked);
    ruling.bound_to(binding.filter(|_| !is_missing))
}
