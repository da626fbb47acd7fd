//! The notice of what a module's kernels have that cannot run, which the runtime shows as it loads the module.

use std::{collections::BTreeSet, fmt::Write};

use super::{
    ir::{Operation, Program, Symbol, Value},
    reach::CallGraph,
};
use crate::base::text;

const MAX_LISTED: usize = 8;

/// Empty if everything is supported. What is listed may never be reached, so it is refused only when it is.
pub fn notice(program: &Program) -> String {
    if program.refusals.is_empty() {
        return String::new();
    }
    let lines = lines_of_calls(program);
    let refusals = program.refusals.iter().filter_map(|refusal| {
        let place = refusal.line.or(lines[refusal.function]?).map(|line| program.lines[line]);
        let file = |file: usize| String::from_utf8_lossy(&program.files.items[file]).into_owned();
        Some((place.map(|line| (file(line.file), line.number)), &refusal.what))
    });
    let refusals: BTreeSet<_> = refusals.collect();
    let mut notice = String::new();
    for (place, what) in refusals.iter().take(MAX_LISTED) {
        let place =
            place.as_ref().map(|(file, line)| format!(" at {}:{line}", file.rsplit('/').next().unwrap_or(file)));
        _ = writeln!(notice, "  {}", text::printable(&format!("{what}{}", place.unwrap_or_default())));
    }
    match refusals.len() {
        0 => return notice,
        count if count > MAX_LISTED => _ = writeln!(notice, "  and {} more", count - MAX_LISTED),
        _ => {}
    }
    format!(
        "cubreak: these are not supported on the CPU, and the run ends at the first that a thread reaches:\n{notice}"
    )
}

/// For each function that a kernel can reach, one of the user's lines that leads to it, if there is any.
fn lines_of_calls(program: &Program) -> Vec<Option<Option<usize>>> {
    let (graph, mut lines) = (CallGraph::of(program), vec![None; program.functions.len()]);
    for kernel in (0..program.functions.len()).filter(|&function| program.functions[function].is_kernel) {
        for function in graph.reachable(kernel).into_iter().rev() {
            let mut line = *lines[function].get_or_insert(None);
            for operation in &program.functions[function].operations {
                match *operation {
                    Operation::Line { index, .. } if program.lines[index].is_users => line = Some(index),
                    Operation::Call { callee: Value::Symbol(Symbol::Function(callee)), .. } => {
                        lines[callee].get_or_insert(line);
                    }
                    _ => {}
                }
            }
        }
    }
    lines
}
