//! The kernels that a program compiled as it ran, as a part of the report of `debug`.

use std::path::Path;

use crate::{
    base::{level::DebugLevel, paths, text},
    jit::Captured,
};

/// The list has this many programs, and this many headers of each. JSON has them all.
const MAX_PROGRAMS: usize = 20;
const MAX_HEADERS: usize = 4;

pub fn notice(folder: &Path, covers_all: bool) -> String {
    let which = if covers_all {
        "They all get debug info."
    } else {
        "Those with a breakpoint get debug info; with --all, every one does."
    };
    text::printable(&format!("Kernels that are compiled at run time are saved in {}\n{which}\n", paths::shown(folder)))
}

pub fn human(all: &[Captured]) -> String {
    let mut ranked: Vec<_> = all.iter().collect();
    ranked.sort_by_key(|captured| captured.error.is_none() && captured.level == Some(DebugLevel::None));
    let mut shown: String = ranked.into_iter().take(MAX_PROGRAMS).map(program).collect();
    if let more @ 1.. = all.len().saturating_sub(MAX_PROGRAMS) {
        shown += &format!("  and {more} more, which --format json lists\n");
    }
    if all.is_empty() { shown } else { format!("Compiled at run time:\n{shown}") }
}

fn program(captured: &Captured) -> String {
    let state = match captured.level {
        _ if captured.error.is_some() => "did not compile",
        Some(DebugLevel::Full) => "full debug info",
        Some(DebugLevel::Lines) => "line info only",
        Some(DebugLevel::None) => "no debug info",
        None => "no code that can be read",
    };
    let mut shown = format!("  {} ({state})\n", captured.name.escape_debug());
    if !captured.kernels.is_empty() {
        shown += &format!("    kernels: {}\n", captured.kernels.join(", "));
    }
    shown.extend(captured.source.iter().map(|file| format!("    source: {}\n", paths::shown(file))));
    shown.extend(captured.headers.iter().take(MAX_HEADERS).map(|file| format!("    header: {}\n", paths::shown(file))));
    if let more @ 1.. = captured.headers.len().saturating_sub(MAX_HEADERS) {
        shown += &format!("    and {more} more headers\n");
    }
    shown
}
