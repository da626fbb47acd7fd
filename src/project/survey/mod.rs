//! Every CUDA source of a build file or a folder, as each build system there compiles it.

mod file;
mod folder;
mod read;

use std::path::Path;

use anyhow::Result;

use super::query::{Settings, Survey};

/// Judges one build file's system, or every system in a folder. `path` is absolute.
pub fn of(path: &Path, settings: &Settings) -> Result<Survey> {
    if path.is_dir() { folder::survey(path, settings) } else { file::survey(path, settings) }
}
