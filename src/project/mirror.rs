//! A private copy of a source tree. Configuring and building can write into sources, so the
//! project's own scripts only ever run in one of these.

use std::{
    collections::BTreeMap,
    fs::{self, File, Metadata},
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::layout;
use crate::base::{
    paths,
    workspace::{self, Workspace},
};

/// Data files above this size are linked, not copied.
const LARGEST_COPIED: u64 = 4 << 20;
const MOST_FILES: usize = 500_000;

/// The size and time of each original when it was last copied.
type Stamps = BTreeMap<PathBuf, (u64, i64, i64)>;

#[derive(Clone, Debug)]
pub struct Mirror {
    /// The top of the tree that was copied.
    pub original: PathBuf,
    pub copy: PathBuf,
}

impl Mirror {
    /// Brings the copy of the tree around `project` up to date. What a build left in it stays.
    pub fn update(project: &Path, workspace: &Workspace) -> Result<Self> {
        let original = layout::top_of(project);
        let copy = workspace.folder.join("mirror").join(original.file_name().unwrap_or("root".as_ref()));
        let mirror = Self { original, copy };
        let record = workspace.folder.join("mirror.json");
        let before = fs::read(&record).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        let after = mirror.copy_changes(&before)?;
        for gone in before.keys().filter(|file| !after.contains_key(*file)) {
            fs::remove_file(mirror.copy.join(gone)).ok();
        }
        workspace::write_whole(&record, serde_json::to_vec(&after)?)?;
        Ok(mirror)
    }

    /// The copy of a path in the tree. Other paths are their own copy.
    pub fn copy_of(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.original).map_or_else(|_| path.into(), |inside| paths::resolve(&self.copy, inside))
    }

    /// The user's file that a path in the copy stands for, if there is one.
    pub fn original_of(&self, path: &Path) -> Option<PathBuf> {
        Some(paths::resolve(&self.original, path.strip_prefix(&self.copy).ok()?)).filter(|original| original.exists())
    }

    fn copy_changes(&self, before: &Stamps) -> Result<Stamps> {
        let (mut stamps, home) = (Stamps::new(), workspace::home()?);
        let mut walk = WalkDir::new(&self.original).into_iter();
        // What cannot be read cannot be part of the user's own build either.
        while let Some(entry) = walk.by_ref().find_map(Result::ok) {
            let (from, to) = (entry.path(), self.copy_of(entry.path()));
            let (Ok(data), Some(name)) = (from.symlink_metadata(), from.strip_prefix(&self.original)?.to_str()) else {
                continue;
            };
            if data.is_dir() && (entry.depth() == 0 || from != home && !is_foreign(from)) {
                workspace::create_private(&to)?;
                continue;
            }
            if data.is_dir() {
                walk.skip_current_dir();
            }
            let stamp = (data.len(), data.mtime(), data.mtime_nsec());
            if before.get(Path::new(name)) != Some(&stamp) || to.symlink_metadata().is_err() {
                self.place(from, &to, &data).with_context(|| format!("cannot copy {}", paths::shown(from)))?;
            }
            stamps.insert(name.into(), stamp);
            ensure!(stamps.len() <= MOST_FILES, "{} has more than {MOST_FILES} files", self.original.display());
        }
        Ok(stamps)
    }

    fn place(&self, from: &Path, to: &Path, data: &Metadata) -> Result<()> {
        fs::remove_file(to).ok();
        if data.is_symlink() {
            let target = paths::resolve(from.parent().unwrap_or(from), fs::read_link(from)?);
            symlink(self.copy_of(&target), to)?;
        } else if data.is_file() && (data.len() <= LARGEST_COPIED || is_build_product(from, data)) {
            if File::open(from).is_ok() {
                fs::copy(from, to)?;
                fs::set_permissions(to, fs::Permissions::from_mode(data.mode() | 0o600))?;
                File::options().write(true).open(to)?.set_modified(data.modified()?)?;
            }
        } else if data.is_file() || data.is_dir() && is_read_by_builds(from) {
            symlink(from, to)?;
        }
        Ok(())
    }
}

/// Large folders that hold none of the project's sources.
fn is_foreign(folder: &Path) -> bool {
    let is_build_folder = folder.join("CMakeCache.txt").is_file() && !folder.join("CMakeLists.txt").is_file();
    is_build_folder || folder.join("CACHEDIR.TAG").is_file() || is_read_by_builds(folder)
}

fn is_read_by_builds(folder: &Path) -> bool {
    folder.ends_with(".git") || folder.ends_with("node_modules") || folder.join("pyvenv.cfg").is_file()
}

/// A build may update these in place, which through a link would change the user's own.
fn is_build_product(file: &Path, data: &Metadata) -> bool {
    data.mode() & 0o111 != 0
        || file.extension().is_some_and(|extension| ["a", "o", "so"].iter().any(|e| extension == *e))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_are_followed_and_links_stay_inside_the_copy() {
        let (from, to) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let mirror = Mirror { original: from.path().into(), copy: to.path().join("copy") };
        fs::write(from.path().join("k.cu"), "one").unwrap();
        symlink(from.path().join("k.cu"), from.path().join("link.cu")).unwrap();
        let stamps = mirror.copy_changes(&Stamps::new()).unwrap();
        fs::write(mirror.copy.join("link.cu"), "written by a build").unwrap();
        assert_eq!(fs::read_to_string(from.path().join("k.cu")).unwrap(), "one");

        fs::write(from.path().join("k.cu"), "edited").unwrap();
        mirror.copy_changes(&stamps).unwrap();
        assert_eq!(fs::read_to_string(mirror.copy.join("k.cu")).unwrap(), "edited");
    }
}
