//! `check --fix`: the smallest edits of CMake files that give Debug builds `-g -G`.
//!
//! No edit is trusted for how it looks. Each [candidate](candidates) is applied in memory and the
//! project evaluated again, and it is kept only if [`verify`] finds Debug better and all else the same.

mod candidates;
mod edit;
mod verify;
mod write;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::Result;

pub use self::write::Rewrite;
use self::{
    edit::Edit,
    verify::{Judged, State},
};
use crate::project::{
    cmake::{self, compile::Compile, language::files::Files, setup::Setup},
    query::Settings,
};

/// How many times one run looks for the best edit.
const MAX_ROUNDS: usize = 500;
/// With more faulty compiles than this, an edit that worked for one is tried on the rest at once.
const FEW_COMPILES: usize = 4;

type Wanted<'a> = &'a dyn Fn(&Compile) -> bool;

/// The files to rewrite so that the `wanted` sources of the project at `folder` get full debug info.
pub fn plan(folder: &Path, settings: &Settings, wanted: Wanted) -> Result<Vec<Rewrite>> {
    let Some((source, build)) = cmake::project_at(folder)? else { return Ok(Vec::new()) };
    let files = Rc::new(Files::default());
    let setup = Setup::new(&source, build.as_ref(), settings, &files)?;
    let mut state = State::of(&setup, files)?;
    let mut rewrites = BTreeMap::<PathBuf, Rewrite>::new();
    let mut hopeless = HashSet::new();
    let mut record = |edits: &[Edit]| {
        for edit in edits {
            let (file, before) = (edit.file.path.clone(), edit.file.text.clone());
            rewrites.entry(file.clone()).or_insert(Rewrite { file, before, after: String::new() });
        }
        for (file, after) in edit::apply(edits) {
            rewrites.entry(file.into()).and_modify(|rewrite| rewrite.after = after);
        }
    };
    for _ in 0..MAX_ROUNDS {
        // The compile with most conflicts goes first, since the line that serves it often serves the others.
        let faulty = faulty(&state, wanted).filter(|(_, it)| !hopeless.contains(&key(it.compile)));
        let Some((_, first)) = faulty.min_by_key(|(_, it)| Reverse(it.conflicts.count())) else { break };
        let Some((position, edit, next)) = best(&state, &first, wanted) else {
            hopeless.insert(key(first.compile));
            continue;
        };
        record(&[edit]);
        state = next;
        if let Some((edits, next)) = repeated(&state, position, wanted) {
            record(&edits);
            state = next;
        }
    }
    Ok(rewrites.into_values().collect())
}

/// The compiles of one command share their edits.
fn key(compile: &Compile) -> (usize, Option<String>) {
    (compile.declared.order, compile.target.clone())
}

/// Each with its position among all compiles.
fn faulty<'a>(state: &'a State, wanted: Wanted) -> impl Iterator<Item = (usize, Judged<'a>)> {
    state.compiles().enumerate().filter(|(_, it)| it.distance.is_some_and(|it| it > 0) && wanted(it.compile))
}

/// The candidates that change only the project's own files.
fn edits_for(state: &State, faulty: &Judged) -> Vec<Edit> {
    let Setup { source, binary, .. } = &state.debug.setup;
    let mut edits = candidates::for_compile(&state.debug, faulty.compile, faulty.alternative, &faulty.conflicts);
    edits
        .retain(|edit| edit.file.path.starts_with(source) && (binary == source || !edit.file.path.starts_with(binary)));
    edits
}

/// The safe edit that fixes most, and its position. Among equals the first wins, and the smallest come first.
fn best(state: &State, faulty: &Judged, wanted: Wanted) -> Option<(usize, Edit, State)> {
    let tried = edits_for(state, faulty).into_iter().enumerate().filter_map(|(position, edit)| {
        let next = state.after(std::slice::from_ref(&edit))?;
        let gain: usize = next.gains_over(state, wanted)?.iter().sum();
        (gain > 0).then_some((gain, (position, edit, next)))
    });
    let mut tried: Vec<_> = tried.collect();
    tried.sort_by_key(|(gain, _)| Reverse(*gain));
    tried.into_iter().map(|(_, found)| found).find(|(_, _, next)| next.leaves_other_configurations(state))
}

/// Gives many compiles their candidate at `position` in one evaluation, so that the work grows with the project
/// and not with its square. Each edit must help the compile that it was made for, and none may repeat another.
fn repeated(state: &State, position: usize, wanted: Wanted) -> Option<(Vec<Edit>, State)> {
    let (mut owners, mut edits) = (Vec::new(), Vec::<Edit>::new());
    for (index, it) in faulty(state, wanted) {
        let edit = edits_for(state, &it).into_iter().nth(position);
        if let Some(edit) = edit.filter(|edit| !edits.iter().any(|other| other.clashes_with(edit))) {
            owners.push(index);
            edits.push(edit);
        }
    }
    while edits.len() > FEW_COMPILES {
        let is_sound = |next: &State| {
            let asks: Vec<_> = next.compiles().map(|it| it.alternative.command.all("-G").count()).collect();
            let helps = |gains: Vec<usize>| owners.iter().all(|&index| gains[index] > 0 && asks[index] <= 1);
            next.gains_over(state, wanted).is_some_and(helps) && next.leaves_other_configurations(state)
        };
        if let Some(next) = state.after(&edits).filter(is_sound) {
            return Some((edits, next));
        }
        edits.truncate(edits.len() / 2);
        owners.truncate(edits.len());
    }
    None
}
