//! The lines that make a program load one copy of a library and not another.

use std::path::Path;

use super::{Evaluation, Flag, Link};
use crate::base::{paths, place::Place};

/// The flags that send `program` to the library file `loaded`, run-time paths first, then the link itself.
pub fn link_lines(evaluation: &Evaluation, program: &Path, loaded: &Path) -> Vec<Place> {
    let is_program = |link: &&Link| link.output.as_ref().is_none_or(|name| *name == paths::name(program));
    let (program, folder) = (paths::real(program), paths::real(loaded.parent().unwrap_or(loaded)));
    let origin = program.parent().unwrap_or(&program).to_string_lossy();
    let (mut flags, mut links) = (Vec::new(), Vec::new());
    for link in evaluation.links.iter().filter(is_program) {
        let leads_there = |flag: &&Flag| {
            let text = flag.text.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin);
            let items = text.split([',', ':', '=']).map(|item| item.strip_prefix("-L").unwrap_or(item));
            let mut named = items.filter(|item| !item.is_empty()).map(|item| paths::real(link.folder.join(item)));
            named.any(|path| path == folder || path == paths::real(loaded))
        };
        flags.extend(link.flags.iter().filter(leads_there));
        links.extend(link.output.is_some().then_some(&link.at));
    }
    flags.sort_by_key(|flag| flag.text.starts_with("-L"));
    let mut lines: Vec<Place> = Vec::new();
    for place in flags.iter().flat_map(|flag| flag.at.iter().chain(&flag.value_at)).chain(links) {
        if !lines.iter().any(|known| (&known.file, known.line) == (&place.file, place.line)) {
            lines.push(place.clone());
        }
    }
    lines
}
