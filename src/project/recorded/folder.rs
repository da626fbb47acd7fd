//! Recognising build folders.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{Cache, Graph, compile_commands, makefiles, ninja, step::Reader};
use crate::base::{paths, text};

/// A folder in which a build system recorded its commands.
#[derive(Clone, Debug)]
pub struct BuildFolder {
    pub path: PathBuf,
    /// The top of the project's sources, where the folder says.
    pub source: Option<PathBuf>,
    /// Present if CMake made the folder.
    pub cache: Option<Cache>,
}

impl BuildFolder {
    pub fn is_at(folder: &Path) -> bool {
        [Cache::FILE, ninja::FILE, compile_commands::FILE].iter().any(|name| {
            // Editors link compile_commands.json into the sources, which makes those no build folder.
            folder.join(name).symlink_metadata().is_ok_and(|data| data.is_file())
        })
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let cache = folder.join(Cache::FILE).is_file().then(|| Cache::read(folder)).transpose()?;
        let source = match &cache {
            Some(cache) => cache.get("CMAKE_HOME_DIRECTORY").map(PathBuf::from),
            None => meson_source(folder),
        };
        Ok(Self { path: paths::real(folder), source: source.map(paths::real), cache })
    }

    /// Whether CMake or Ninja can build in it. A bare `compile_commands.json` has no such tool.
    pub fn has_tool(&self) -> bool {
        self.cache.is_some() || self.path.join(ninja::FILE).is_file()
    }

    /// The build folder that holds `file`, if any.
    pub fn around(file: &Path) -> Result<Option<Self>> {
        paths::real(file).ancestors().find(|folder| Self::is_at(folder)).map(Self::open).transpose()
    }

    /// A build file that was edited after the commands were generated from it.
    pub fn newer_build_file(&self, graph: &Graph) -> Option<PathBuf> {
        let (generated, inputs) = match graph.producer(&self.path.join(ninja::FILE)) {
            Some(step) => (step.output().to_owned(), step.inputs.clone()),
            None => makefiles::generated_from(&self.path)?,
        };
        let generated = paths::modified(&generated)?;
        inputs.into_iter().find(|file| !file.starts_with(&self.path) && paths::modified(file) > Some(generated))
    }

    pub fn graph(&self) -> Result<Graph> {
        let recorded_at = self.cache.as_ref().and_then(|cache| cache.get("CMAKE_CACHEFILE_DIR"));
        ensure!(
            recorded_at.is_none_or(|recorded| paths::real(recorded) == self.path),
            "{} was configured as {} and has moved, so its commands name other files; configure it again",
            paths::shown(&self.path),
            recorded_at.unwrap_or_default()
        );
        let mut reader = Reader::new(self.cache.as_ref());
        let edges = if self.path.join(ninja::FILE).is_file() {
            ninja::edges(&self.path)?
        } else if self.cache.is_some() {
            makefiles::edges(&self.path)?
        } else {
            compile_commands::edges(&self.path)?
        };
        Ok(Graph::new(&self.path, edges.into_iter().map(|edge| reader.step(edge)).collect()))
    }
}

fn meson_source(folder: &Path) -> Option<PathBuf> {
    let info = text::read(&folder.join("meson-info/meson-info.json")).ok()?;
    Some(serde_json::from_str::<serde_json::Value>(&info).ok()?["directories"]["source"].as_str()?.into())
}
