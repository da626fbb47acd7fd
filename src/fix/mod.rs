//! `check --fix`: the smallest edits of CMake files that give Debug builds `-g -G`.
//!
//! No edit is trusted for how it looks. Each [candidate](candidates) is applied in memory and the
//! project evaluated again, and it is kept only if [`verify`] finds Debug better and all else the same.

mod candidates;
mod verify;
mod write;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::Result;

pub use self::write::Rewrite;
use self::{candidates::Edit, verify::State};
use crate::project::{
    cmake::{self, compile::Compile, language::files::Files, setup::Setup},
    query::Settings,
};

/// How many edits one run makes.
const MAX_EDITS: usize = 500;

/// The files to rewrite so that the `wanted` sources of the project at `folder` get full debug info.
pub fn plan(folder: &Path, settings: &Settings, wanted: &dyn Fn(&Compile) -> bool) -> Result<Vec<Rewrite>> {
    let Some((source, build)) = cmake::project_at(folder)? else { return Ok(Vec::new()) };
    let files = Rc::new(Files::default());
    let setup = Setup::new(&source, build.as_ref(), settings, &files)?;
    let mut state = State::of(&setup, files)?;
    let mut rewrites = BTreeMap::<PathBuf, Rewrite>::new();
    let mut hopeless = Vec::new();
    for _ in 0..MAX_EDITS {
        let is_open = |compile: &Compile| {
            wanted(compile) && !hopeless.contains(&(compile.declared.order, compile.target.clone()))
        };
        let Some((compile, prediction)) = state.faulty().find(|(compile, _)| is_open(compile)) else { break };
        let edits = candidates::for_compile(&state.debug, compile, &prediction.outcomes[0]);
        let Some((edit, next)) = best(&state, edits, wanted) else {
            hopeless.push((compile.declared.order, compile.target.clone()));
            continue;
        };
        let before = edit.file.text.clone();
        let rewrite = Rewrite { file: edit.file.path.clone(), before, after: String::new() };
        rewrites.entry(rewrite.file.clone()).or_insert(rewrite).after = edit.applied();
        state = next;
    }
    Ok(rewrites.into_values().collect())
}

/// The safe edit that mends most. Among equals the first wins, and the smallest come first.
fn best(state: &State, edits: Vec<Edit>, wanted: &dyn Fn(&Compile) -> bool) -> Option<(Edit, State)> {
    let setup = &state.debug.setup;
    let is_own = |edit: &Edit| {
        edit.file.path.starts_with(&setup.source)
            && (setup.binary == setup.source || !edit.file.path.starts_with(&setup.binary))
    };
    let tried = edits.into_iter().filter(is_own).filter_map(|edit| {
        let files = state.debug.files.with_script(&edit.file.path, edit.applied()).ok()?;
        let next = State::of(setup, files.into()).ok()?;
        Some((next.gain_over(state, wanted)?, edit, next))
    });
    let mut tried: Vec<_> = tried.collect();
    tried.sort_by_key(|(gain, ..)| std::cmp::Reverse(*gain));
    tried.into_iter().map(|(_, edit, next)| (edit, next)).find(|(_, next)| next.leaves_other_configurations(state))
}
