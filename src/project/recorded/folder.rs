//! Recognising build folders.

use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use super::{Cache, Graph, compile_commands, makefiles, moves::Moves, ninja, step::Reader};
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
        let mut build = Self { path: paths::real(folder), source: source.map(paths::real), cache };
        build.source = build.moved_source().or(build.source);
        Ok(build)
    }

    /// Where the folder was when it was configured, if that is not where it is.
    fn moved_from(&self) -> Option<&Path> {
        let recorded = Path::new(self.cache.as_ref()?.get("CMAKE_CACHEFILE_DIR")?);
        (paths::real(recorded) != self.path).then_some(recorded)
    }

    /// The sources, if they have moved along with the folder, as they do out of a container.
    fn moved_source(&self) -> Option<PathBuf> {
        let recorded = Path::new(self.cache.as_ref()?.get("CMAKE_HOME_DIRECTORY")?);
        let beside = paths::resolve(&self.path, paths::relative(recorded, self.moved_from()?));
        beside.join("CMakeLists.txt").is_file().then_some(beside)
    }

    /// The build folders that `ExternalProject_Add` has made inside this one.
    pub fn nested(&self) -> Vec<Self> {
        const MAX_DEPTH: usize = 6;
        let targets = text::read(&self.path.join("CMakeFiles/TargetDirectories.txt")).unwrap_or_default();
        let is_external =
            |target: &str| target.strip_suffix(".dir").is_some_and(|it| Path::new(&format!("{it}-complete")).exists());
        if !targets.lines().any(is_external) {
            return Vec::new();
        }
        let walk = WalkDir::new(&self.path).min_depth(1).max_depth(MAX_DEPTH).sort_by_file_name().into_iter();
        let folders =
            walk.filter_entry(|entry| entry.file_type().is_dir() && entry.file_name() != "CMakeFiles").flatten();
        folders
            .filter(|folder| folder.path().join(Cache::FILE).is_file())
            .filter_map(|it| Self::open(it.path()).ok())
            .collect()
    }

    /// Whether CMake or Ninja can build in it. Neither can once it has moved, nor in a bare `compile_commands.json`.
    pub fn has_tool(&self) -> bool {
        (self.cache.is_some() || self.path.join(ninja::FILE).is_file()) && self.moved_from().is_none()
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

    /// The recorded steps. In a folder that has moved, they name the files where those are now.
    pub fn graph(&self) -> Result<Graph> {
        let cached = |name| self.cache.as_ref().and_then(|cache| cache.get(name));
        let moves = [
            (cached("CMAKE_CACHEFILE_DIR"), Some(self.path.clone())),
            (cached("CMAKE_HOME_DIRECTORY"), self.moved_source()),
        ];
        let moves = moves.into_iter().filter(|_| self.moved_from().is_some());
        let moves = Moves(moves.filter_map(|(from, to)| Some((from?.into(), to?.to_string_lossy().into()))).collect());
        let edges = if self.path.join(ninja::FILE).is_file() {
            ninja::edges(&self.path)?
        } else if self.cache.is_some() {
            makefiles::edges(&self.path, &moves)?
        } else {
            compile_commands::edges(&self.path)?
        };
        let mut reader = Reader::new(self.cache.as_ref());
        let steps = edges.into_iter().map(|edge| reader.step(moves.edge(edge))).collect();
        Ok(Graph::new(&self.path, steps).after(moves))
    }
}

fn meson_source(folder: &Path) -> Option<PathBuf> {
    let info = text::read(&folder.join("meson-info/meson-info.json")).ok()?;
    Some(serde_json::from_str::<serde_json::Value>(&info).ok()?["directories"]["source"].as_str()?.into())
}
