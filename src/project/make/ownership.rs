//! Telling a program's own compiles from those that its neighbours make of the same sources.

use std::{collections::HashSet, path::Path};

use crate::{
    base::{paths, text},
    project::flow::{Evaluation, Link, UNKNOWN},
};

/// Drops the compiles that are known to be for another program.
pub fn keep_own(evaluation: &mut Evaluation, program: &Path) {
    let program = paths::real(program);
    let makes_it = |link: &&Link| link.output.as_ref().is_some_and(|name| paths::same_library(name.as_ref(), &program));
    let own = evaluation.links.iter().filter(makes_it).filter(|link| program.starts_with(&link.folder));
    if let Some(folder) = own.map(|link| &link.folder).max_by_key(|folder| folder.components().count()) {
        let inside = evaluation.compiles.iter().filter(|compile| compile.folder.as_ref() == Some(folder));
        let sources: HashSet<_> = inside.flat_map(|compile| compile.sources.clone()).collect();
        for other in evaluation.compiles.iter_mut().filter(|compile| compile.folder.as_ref() != Some(folder)) {
            other.sources.retain(|source| !sources.contains(source));
        }
    } else if !may_contribute(evaluation, &paths::name(&program)) {
        evaluation.compiles.clear();
    }
}

/// Whether the Makefiles may make the program under another name or in another place, or make a part of it.
fn may_contribute(evaluation: &Evaluation, name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).trim_start_matches("lib");
    let may_be_it = |link: &Link| link.output.as_ref().is_none_or(|made| made.contains(UNKNOWN) || made == name);
    let names_it = |text: String| {
        text.split(|c: char| !c.is_alphanumeric() && !"_-+".contains(c))
            .any(|word| word.trim_start_matches("lib") == stem)
    };
    evaluation.has_archive
        || evaluation.links.is_empty()
        || evaluation.links.iter().any(may_be_it)
        || evaluation.files.iter().any(|file| text::read(file).is_ok_and(names_it))
}
