//! The kernels that a program compiled as it ran, as a part of the report of `debug`.

use crate::{
    base::{level::DebugLevel, paths, verbosity::is_verbose},
    jit::Captured,
};

/// The list has this many programs. `-v` and JSON have them all, with their headers.
const MAX_PROGRAMS: usize = 10;

pub fn human(all: &[Captured], is_wanted: bool) -> String {
    if all.is_empty() || !is_wanted && !is_verbose() {
        return String::new();
    }
    let limit = if is_verbose() { all.len() } else { MAX_PROGRAMS };
    let mut ranked: Vec<_> = all.iter().collect();
    ranked.sort_by_key(|captured| captured.error.is_none() && captured.level == Some(DebugLevel::None));
    let mut shown: String = ranked.into_iter().take(limit).map(program).collect();
    if let more @ 1.. = all.len().saturating_sub(limit) {
        shown += &format!("  and {more} more, which -v lists\n");
    }
    format!("Compiled at run time:\n{shown}")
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
    let headers = captured.headers.iter().filter(|_| is_verbose());
    shown.extend(headers.map(|file| format!("    header: {}\n", paths::shown(file))));
    shown
}
