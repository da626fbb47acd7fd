//! Reading a stopped program.

use anyhow::Result;

use super::{CompiledIn, Fault, Frame, LaunchSpec, MiClient, Readings, Stop, Waiting};
use crate::{base::place::Place, instrument::source, verdict::Target};

/// Adds what is asked for to a stop.
pub(super) fn read(
    mi: &mut MiClient,
    readings: &Readings,
    compiled: Option<&CompiledIn>,
    mut stop: Stop,
) -> Result<Stop> {
    for expression in &readings.expressions {
        let printed = value(mi, expression, compiled.filter(|_| stop.device))?;
        stop.values.insert(expression.clone(), printed.unwrap_or_else(|refusal| format!("<{refusal}>")));
    }
    if readings.locals {
        // Innermost first, so that a name means what it does on the line.
        for variable in mi.listed("-stack-list-variables --all-values", "variables")? {
            let field = |name| variable.text(name).unwrap_or_default().to_owned();
            if !field("name").starts_with(source::VARIABLE_PREFIX) {
                stop.locals.entry(field("name")).or_insert_with(|| field("value"));
            }
        }
    }
    if readings.backtrace {
        stop.backtrace = frames(mi, "")?;
    }
    Ok(stop)
}

/// The value that the line's own code has kept, or else the debugger's.
fn value(mi: &mut MiClient, expression: &String, compiled: Option<&CompiledIn>) -> Result<Result<String, String>> {
    let Some(CompiledIn { values, rejected_values, .. }) = compiled else { return mi.evaluate(expression) };
    let rejected = rejected_values.iter().find(|problem| problem.expression.as_ref() == Some(expression));
    if let Some(at) = values.iter().position(|own| own == expression).filter(|_| rejected.is_none())
        && let Ok(misreading) = mi.evaluate(&source::misreading_for_debugger(at))?
    {
        // The user may have chosen another radix.
        return match misreading.trim_start_matches(['0', 'x']) {
            "" => mi.evaluate(&source::value_for_debugger(at)),
            _ => Ok(Err("the debugger cannot find this value on the stack; --record can take it".into())),
        };
    }
    Ok(mi.evaluate(expression)?.map_err(|refusal| rejected.map_or(refusal, |problem| problem.message.clone())))
}

/// Reads in the innermost frame of the user's, on the line that faulted. A batch that asks nothing gets the locals.
pub(super) fn read_crash(mi: &mut MiClient, spec: &LaunchSpec, mut stop: Stop, fault: Fault) -> Result<Stop> {
    let (level, frame) = own_frame(&frames(mi, "")?, spec).unwrap_or((0, stop.frame));
    (stop.frame, stop.inexact) = (frame, fault.blames_warp);
    if let Some(place) = fault.place.filter(|place| level == 0 || spec.is_own(&place.file)) {
        (stop.frame.file, stop.frame.line) = (Some(place.file), place.line);
    }
    mi.ask(&format!("-stack-select-frame {level}"))?.ok();
    let locals = spec.readings.locals || spec.readings.expressions.is_empty() && !spec.mode.is_interactive();
    let is_here = |target: &Target| stop.nan.is_some() && stop.place() == Some(Place::line(&target.file, target.line));
    let searched = spec.nan_search.iter().flatten().find(|own| own.targets.iter().any(is_here));
    let compiled = searched.and_then(|own| own.compiled_in.as_ref());
    read(mi, &Readings { locals, ..spec.readings.clone() }, compiled, stop)
}

/// The call stack of the thread in focus, or of the one that these options choose.
pub fn frames(mi: &mut MiClient, options: &str) -> Result<Vec<Frame>> {
    Ok(mi.listed(&format!("-stack-list-frames {options}"), "stack")?.iter().map(Frame::read).collect())
}

/// The innermost frame in the user's code, or else the innermost with a line, and its level.
pub fn own_frame(frames: &[Frame], spec: &LaunchSpec) -> Option<(usize, Frame)> {
    let has = |frame: &Frame, holds: &dyn Fn(&std::path::Path) -> bool| frame.file.as_deref().is_some_and(holds);
    let own = frames.iter().position(|frame| has(frame, &|file| spec.is_own(file) && file.exists()));
    let readable = || frames.iter().position(|frame| has(frame, &|file| file.exists()));
    let level = own.or_else(readable).or_else(|| frames.iter().position(|frame| frame.line.is_some()));
    frames.get(level.unwrap_or_default()).map(|frame| (level.unwrap_or_default(), frame.clone()))
}

/// Where the host's threads are, as far as they are in code whose source is at hand.
pub(super) fn waiting_on_host(mi: &mut MiClient, spec: &LaunchSpec) -> Result<Vec<Waiting>> {
    let mut all = Vec::new();
    for thread in mi.listed("-thread-info", "threads")? {
        let frames = frames(mi, &format!("--thread {}", thread.text("id").unwrap_or("1")))?;
        let own = own_frame(&frames, spec).filter(|(_, frame)| frame.file.as_ref().is_some_and(|file| file.exists()));
        all.extend(own.map(|(_, frame)| Waiting { frame, threads: 1, ..Waiting::default() }));
    }
    if let Some((level, _)) = own_frame(&frames(mi, "")?, spec) {
        mi.ask(&format!("-stack-select-frame {level}"))?.ok();
    }
    Ok(Waiting::grouped(all))
}
