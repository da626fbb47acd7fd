//! The folder that a debug copy runs from.
//!
//! It repeats the originals' paths, with a link to each of their neighbours. So `$ORIGIN/../lib`,
//! and data looked for beside the program, are found as before. No command writes here.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::{ffi::OsStrExt, fs::symlink},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use super::shim;
use crate::{
    artifact::{Artifact, loader::Environment},
    base::{paths, workspace},
};

/// How many folders above a file get links too.
const LEVELS_ABOVE: usize = 3;
/// A folder above with more entries than this is no part of a project.
const MOST_NEIGHBOURS: usize = 2000;
const MOST_COPIES: usize = 16;

pub struct Placement {
    top: PathBuf,
    workspace: PathBuf,
}

impl Placement {
    /// The folder for the copy that `identity` describes. The same request gets the same path.
    pub fn new(workspace: &Path, identity: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let name = workspace::digest(identity.into_iter().map(|part| part.as_ref().as_os_str().as_bytes().to_vec()));
        Self { top: workspace.join("copies").join(name), workspace: workspace.into() }
    }

    /// Where the replacement of a real path goes.
    pub fn path_for(&self, original: &Path) -> PathBuf {
        paths::under(&self.top, original)
    }

    /// Puts each new file in the place of its original.
    pub fn fill(&self, replacements: &[(PathBuf, PathBuf)]) -> Result<()> {
        let fill = || -> Result<()> {
            for (original, new) in replacements {
                let placed = self.path_for(original);
                workspace::create_private(placed.parent().unwrap_or(&self.top))?;
                // A second name for the file, because a link would have the wrong `$ORIGIN`.
                replace(&placed, |fresh| fs::hard_link(new, fresh).or_else(|_| fs::copy(new, fresh).map(drop)))?;
                if let Some(soname) = Artifact::open(new)?
                    .dynamic
                    .soname
                    .filter(|soname| !placed.ends_with(soname) && !soname.contains('/'))
                {
                    replace(&placed.with_file_name(soname), |fresh| symlink(&placed, fresh))?;
                }
            }
            let levels = replacements
                .iter()
                .flat_map(|(original, _)| original.ancestors().skip(1).take(1 + LEVELS_ABOVE).enumerate());
            for (level, folder) in levels.filter(|(_, folder)| folder.parent().is_some()).collect::<BTreeSet<_>>() {
                self.link_neighbours(folder, level == 0, replacements)?;
            }
            fs::File::open(&self.top)?.set_modified(std::time::SystemTime::now())?;
            Ok(())
        };
        fill().with_context(|| format!("cannot lay out the debug copy in {}", self.top.display()))?;
        self.delete_old_copies();
        Ok(())
    }

    fn link_neighbours(&self, folder: &Path, is_own: bool, replacements: &[(PathBuf, PathBuf)]) -> Result<()> {
        let neighbours: Vec<_> =
            fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        for neighbour in neighbours.iter().filter(|_| is_own || neighbours.len() <= MOST_NEIGHBOURS) {
            let link = self.path_for(neighbour);
            if link.symlink_metadata().is_err() {
                // `libx.so.1` must lead to the new `libx.so.1.2`.
                let real = if neighbour.is_symlink() { paths::real(neighbour) } else { neighbour.clone() };
                let is_replaced = replacements.iter().any(|(original, _)| *original == real);
                symlink(if is_replaced { self.path_for(&real) } else { neighbour.clone() }, link)?;
            }
        }
        Ok(())
    }

    /// What a program needs in order to load the replacements of the libraries that it links, and
    /// of those that it opens itself.
    pub fn environment(&self, linked: &[&Path], opened: &[&Path], dry_run: bool) -> Result<Environment> {
        let mut environment = Environment::default();
        for folder in linked.iter().chain(opened).filter_map(|library| library.parent()) {
            environment.prepend("LD_LIBRARY_PATH", &self.path_for(folder));
        }
        if !opened.is_empty() {
            let pairs: Vec<_> = opened.iter().map(|library| (library.to_path_buf(), self.path_for(library))).collect();
            shim::redirect_dlopen(&pairs, &self.workspace, &mut environment, dry_run)?;
        }
        Ok(environment)
    }

    fn delete_old_copies(&self) {
        let mut copies: Vec<_> = fs::read_dir(self.workspace.join("copies"))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .collect();
        copies.sort_by_key(|copy| std::cmp::Reverse(paths::modified(copy)));
        for old in copies.iter().skip(MOST_COPIES) {
            fs::remove_dir_all(old).ok();
        }
    }
}

/// Replaces a file in one step, so that a session that is using it is not disturbed.
fn replace(path: &Path, create: impl FnOnce(&Path) -> std::io::Result<()>) -> Result<()> {
    let fresh = path.with_file_name(".cubreak-new");
    fs::remove_file(&fresh).ok();
    create(&fresh)?;
    fs::rename(&fresh, path)?;
    // Renaming one name of a file over another leaves both.
    fs::remove_file(&fresh).ok();
    Ok(())
}
