//! The folder that takes a build's writes, and keeps them from one run to the next.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::Stamps;
use crate::base::{paths, workspace};

/// Marks a layer in which a build has run to its end.
const USED: &str = "used";

#[derive(Clone, Debug)]
pub struct Layer {
    workspace: PathBuf,
    folder: PathBuf,
}

impl Layer {
    /// The layer kept in `folder`, for commands that may write directly to `workspace`, which holds that folder.
    pub fn at(workspace: &Path, folder: &Path) -> Self {
        Self { workspace: paths::real(workspace), folder: paths::real(folder) }
    }

    pub fn workspace(&self) -> &Path {
        &self.workspace
    }

    /// The folder under which each written file lies by its whole path.
    pub fn files(&self) -> PathBuf {
        self.folder.join("files")
    }

    /// Where the build's version of an absolute path is, if it has one.
    pub fn place_of(&self, path: &Path) -> PathBuf {
        paths::under(&self.files(), path)
    }

    /// The path under which a build knows a file of the layer. Any other path is left as it is.
    pub fn path_of(&self, file: &Path) -> PathBuf {
        file.strip_prefix(self.files()).map_or_else(|_| file.into(), |inside| Path::new("/").join(inside))
    }

    pub(super) fn temporary_folder(&self) -> Result<PathBuf> {
        let folder = self.folder.join("tmp");
        workspace::create_private(&folder).map(|()| folder)
    }

    /// Lists each path that builds created, changed or deleted, as the user had it then. It is absent while one runs.
    pub(super) fn record(&self) -> PathBuf {
        self.folder.join("replaced")
    }

    pub(super) fn keep(&self, replaced: &Stamps) -> Result<()> {
        fs::write(self.folder.join(USED), "")?;
        replaced.save(&self.record())
    }

    /// What the layer hides, unless a build was killed in it or the user has changed one of those files since.
    pub(super) fn replaced(&self) -> Option<Stamps> {
        Stamps::load(&self.record()).filter(Stamps::are_current)
    }

    /// Whether the next build will find what the last one wrote.
    pub fn is_intact(&self) -> bool {
        self.replaced().is_some()
    }

    /// Whether an earlier build's writes are still here, in a view that is open now or to be opened.
    pub fn has_files(&self) -> bool {
        self.folder.join(USED).exists()
    }

    pub fn clear(&self) -> Result<()> {
        workspace::remove_tree(&self.folder)
    }
}
