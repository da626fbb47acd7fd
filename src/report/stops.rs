//! Stops and waiting threads, for people.

use std::collections::BTreeSet;

use crate::{
    artifact::symbol::abridged,
    base::{place::Place, text},
    debugger::{Stop, Waiting},
};

/// A table of values if there are several stops, and a paragraph for each that has more to show.
pub fn human(stops: &[Stop]) -> String {
    if stops.len() < 2 {
        return stops.iter().map(|stop| paragraph(stop, true)).collect();
    }
    let has_more = |stop: &&Stop| !stop.locals.is_empty() || !stop.backtrace.is_empty() || stop.exception.is_some();
    let more = stops.iter().zip(1..).filter(|(stop, _)| has_more(stop));
    table(stops) + &more.map(|(stop, number)| format!("\n{number}. {}", paragraph(stop, false))).collect::<String>()
}

fn table(stops: &[Stop]) -> String {
    let expressions: BTreeSet<_> = stops.iter().flat_map(|stop| stop.values.keys()).collect();
    let headings =
        ["stop", "at", "in", "block", "thread"].into_iter().chain(expressions.iter().map(|name| name.as_str()));
    let rows = stops.iter().zip(1..).map(|(stop, number): (_, usize)| {
        let [block, thread] =
            [stop.block, stop.thread].map(|index| index.map_or("host".into(), |index| index.to_string()));
        let values = expressions.iter().map(|name| stop.values.get(*name).cloned().unwrap_or_default());
        let cells = [number.to_string(), place(stop.place()), abridged(&stop.frame.function), block, thread];
        cells.into_iter().chain(values).collect()
    });
    let rows: Vec<Vec<String>> = [headings.map(String::from).collect()].into_iter().chain(rows).collect();
    super::table::aligned(rows.iter().map(|row| row.iter().map(|cell| text::one_line(cell)).collect()).collect())
}

pub fn paragraph(stop: &Stop, with_values: bool) -> String {
    let side = match (stop.block, stop.thread) {
        (Some(block), Some(thread)) if stop.inexact => {
            format!("on the GPU in block {block}, in the warp of thread {thread}")
        }
        (Some(block), Some(thread)) if stop.is_on_cpu => format!("on the CPU in block {block}, thread {thread}"),
        (Some(block), Some(thread)) => format!("on the GPU in block {block}, thread {thread}"),
        _ => "on the host".into(),
    };
    let event = stop.exception.as_deref().unwrap_or("Stopped");
    format!(
        "{event} at {} in {}, {side}\n{}",
        place(stop.place()),
        abridged(&stop.frame.function),
        values(stop, with_values)
    )
}

/// What was read at a stop, one to a line.
pub fn values(stop: &Stop, with_values: bool) -> String {
    let mut shown = String::new();
    let locals = stop.locals.iter().filter(|(name, _)| !stop.values.contains_key(*name));
    let values = stop.values.iter().filter(|_| with_values);
    shown.extend(values.chain(locals).map(|(name, value)| format!("  {name} = {value}\n")));
    let frames = stop.backtrace.iter().enumerate();
    shown.extend(
        frames.map(|(depth, frame)| format!("  #{depth} {} at {}\n", abridged(&frame.function), place(frame.place()))),
    );
    shown
}

/// A line for each place, as far as a screen can hold them.
pub fn waiting(all: &[Waiting]) -> String {
    const MAX_LINES: usize = 12;
    let line = |group: &Waiting| {
        let (count, is_one) = (group.threads, group.threads == 1);
        let noun = if group.device { "thread" } else { "host thread" };
        let verb = match (group.barrier, is_one) {
            (true, true) => "waits at the barrier on",
            (true, false) => "wait at the barrier on",
            (false, true) => "is at",
            (false, false) => "are at",
        };
        let first = group
            .block
            .zip(group.thread)
            .map(|(block, thread)| format!("{} block {block}, thread {thread}", if is_one { ":" } else { ", from" }));
        let (threads, frame) = (text::counted(count as usize, noun), &group.frame);
        format!(
            "{threads} {verb} {} in {}{}\n",
            place(frame.place()),
            abridged(&frame.function),
            first.unwrap_or_default()
        )
    };
    let rest: u64 = all.iter().skip(MAX_LINES).map(|group| group.threads).sum();
    let rest = (rest > 0).then(|| format!("{} on other lines\n", text::counted(rest as usize, "thread")));
    all.iter().take(MAX_LINES).map(line).chain(rest).collect()
}

fn place(place: Option<Place>) -> String {
    place.map_or("an unknown line".into(), |place| place.to_string())
}
