//! Paths as code hosts want them: from the top of the repository, whichever folder cubreak runs in.

use std::{
    env,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use crate::base::paths;

static TOP: LazyLock<PathBuf> = LazyLock::new(|| {
    // A submodule's `.git` is a file, and its sources go by their paths in the repository around it.
    let checkout = paths::current().ancestors().find(|folder| folder.join(".git").is_dir());
    // A checkout that was downloaded as an archive has no `.git`.
    let workspaces = ["GITHUB_WORKSPACE", "CI_PROJECT_DIR"].into_iter().filter_map(env::var_os).map(paths::real);
    let mut tops = checkout.map(PathBuf::from).into_iter().chain(workspaces);
    tops.find(|top| paths::current().starts_with(top)).unwrap_or_else(|| paths::current().into())
});

pub fn top() -> &'static Path {
    &TOP
}

/// A file of a report, relative to the top if it lies inside.
pub fn path(file: &Path) -> PathBuf {
    let whole = paths::resolve(paths::current(), file);
    whole.strip_prefix(top()).map_or(whole.clone(), PathBuf::from)
}
