//! The folder that a debug copy runs from.
//!
//! It repeats the originals' paths, with a link to each of their neighbours. So `$ORIGIN/../lib`,
//! and data looked for beside the program, are found as before. No command writes here.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::{
        ffi::OsStrExt,
        fs::{FileExt, PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use super::{Request, call_frames, linkage, request::DebugBuild, shim};
use crate::{
    artifact::{Artifact, loader::Environment},
    base::{files, paths, threads::Threads, workspace},
    instrument,
    sandbox::Layer,
};

/// How many folders above a file get links too.
const LEVELS_ABOVE: usize = 3;
/// A folder above with more entries than this is no part of a project.
const MAX_NEIGHBOURS: usize = 2000;
const MAX_COPIES: usize = 16;

/// How a program comes to load a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Program,
    Linked,
    Opened,
}

pub struct Placement {
    top: PathBuf,
    workspace: PathBuf,
    aim: Threads,
    /// The request's.
    folder: PathBuf,
}

impl Placement {
    /// The folder for the copy that `identity` describes. The same request gets the same path.
    pub fn new(workspace: &Path, identity: impl IntoIterator<Item = impl AsRef<Path>>, request: &Request) -> Self {
        let parts = identity.into_iter().map(|part| part.as_ref().as_os_str().as_bytes().to_vec());
        let added = format!("{:?}", (&request.instrumentation, request.threads)).into_bytes();
        let top = workspace.join("copies").join(workspace::digest(parts.chain([added])));
        Self { top, workspace: workspace.into(), aim: request.threads, folder: request.folder.clone() }
    }

    /// Where the replacement of a real path goes.
    pub fn path_for(&self, original: &Path) -> PathBuf {
        paths::under(&self.top, original)
    }

    /// Lays out each original's replacement, and says how to launch `program` with them.
    pub fn launching(
        &self,
        program: &Path,
        made: &[(PathBuf, PathBuf)],
        roles: &[Role],
        dry_run: bool,
    ) -> Result<DebugBuild> {
        if !dry_run {
            self.fill(made, None)?;
        }
        let files = |role| {
            Vec::from_iter(made.iter().zip(roles).filter(|(_, own)| **own == role).map(|((file, _), _)| &**file))
        };
        Ok(DebugBuild {
            program: files(Role::Program).first().map_or_else(|| self.folder.join(program), |file| self.path_for(file)),
            environment: self.environment(made, &files(Role::Linked), &files(Role::Opened), dry_run)?,
            replaced: made.iter().map(|(file, _)| (file.clone(), self.path_for(file))).collect(),
            ..DebugBuild::default()
        })
    }

    /// Puts each new file in the place of its original. The layer of the build that made them has further neighbours.
    pub fn fill(&self, replacements: &[(PathBuf, PathBuf)], layer: Option<&Layer>) -> Result<()> {
        let fill = || -> Result<()> {
            for (original, new) in replacements {
                let placed = self.path_for(original);
                workspace::create_private(placed.parent().unwrap_or(&self.top))?;
                let (mut made, unpacked) = (Artifact::open(new)?, tempfile::tempdir_in(&self.top)?);
                if call_frames::unpack(&made, &unpacked.path().join("file"))? {
                    made = Artifact::open(&unpacked.path().join("file"))?;
                }
                let mut changes =
                    if self.aim.is_all() { Vec::new() } else { instrument::aim_at(self.aim, made.bytes()) };
                changes.extend(linkage::to_follow_library_path(&made, replacements));
                changes.extend(call_frames::repairs(&made));
                replace(&placed, |fresh| duplicate(&made.path, fresh, &changes))?;
                if let Some(soname) =
                    made.dynamic.soname.filter(|soname| !placed.ends_with(soname) && !soname.contains('/'))
                {
                    replace(&placed.with_file_name(soname), |fresh| symlink(&placed, fresh))?;
                }
            }
            let levels = replacements
                .iter()
                .flat_map(|(original, _)| original.ancestors().skip(1).take(1 + LEVELS_ABOVE).enumerate());
            for (level, folder) in levels.filter(|(_, folder)| folder.parent().is_some()).collect::<BTreeSet<_>>() {
                self.link_neighbours(folder, level == 0, replacements, layer)?;
            }
            fs::File::open(&self.top)?.set_modified(std::time::SystemTime::now())?;
            Ok(())
        };
        fill().with_context(|| format!("cannot lay out the debug copy in {}", self.top.display()))?;
        self.delete_old_copies();
        Ok(())
    }

    fn link_neighbours(
        &self,
        folder: &Path,
        is_own: bool,
        replacements: &[(PathBuf, PathBuf)],
        layer: Option<&Layer>,
    ) -> Result<()> {
        let mut neighbours: Vec<_> =
            files::entries(folder).take(if is_own { usize::MAX } else { MAX_NEIGHBOURS + 1 }).collect();
        if !is_own && neighbours.len() > MAX_NEIGHBOURS {
            return Ok(());
        }
        neighbours.extend(layer.into_iter().flat_map(|layer| files::entries(&layer.place_of(folder))));
        let path_of = |file: &Path| layer.map_or_else(|| file.into(), |layer| layer.path_of(file));
        for neighbour in neighbours {
            let link = self.path_for(&path_of(&neighbour));
            if link.symlink_metadata().is_err() {
                // `libx.so.1` must lead to the new `libx.so.1.2`.
                let real = path_of(&if neighbour.is_symlink() { paths::real(&neighbour) } else { neighbour.clone() });
                let is_replaced = replacements.iter().any(|(original, _)| *original == real);
                symlink(if is_replaced { self.path_for(&real) } else { neighbour }, link)?;
            }
        }
        Ok(())
    }

    /// What a program needs in order to load the replacements of the libraries that it links, and
    /// of those that it opens itself.
    pub fn environment(
        &self,
        replacements: &[(PathBuf, PathBuf)],
        linked: &[&Path],
        opened: &[&Path],
        dry_run: bool,
    ) -> Result<Environment> {
        let mut environment = Environment::default();
        for folder in linkage::displaced_folders(replacements).iter().rev() {
            environment.prepend("LD_LIBRARY_PATH", folder);
        }
        for folder in linked.iter().chain(opened).filter_map(|library| library.parent()) {
            environment.prepend("LD_LIBRARY_PATH", &self.path_for(folder));
        }
        if !opened.is_empty() {
            let pairs: Vec<_> = opened.iter().map(|library| (library.to_path_buf(), self.path_for(library))).collect();
            shim::redirect(&pairs, &self.workspace, &mut environment, dry_run)?;
        }
        Ok(environment)
    }

    fn delete_old_copies(&self) {
        let mut copies: Vec<_> = files::entries(&self.workspace.join("copies")).collect();
        copies.sort_by_key(|copy| std::cmp::Reverse(paths::modified(copy)));
        for old in copies.iter().skip(MAX_COPIES) {
            fs::remove_dir_all(old).ok();
        }
    }
}

/// A second name for a file, because a link would have the wrong `$ORIGIN`; or a copy, with these changes.
fn duplicate(file: &Path, new: &Path, changes: &[(usize, Vec<u8>)]) -> std::io::Result<()> {
    // Another name for a file of the user's would change that file's count of links.
    if changes.is_empty() && workspace::holds(file) && fs::hard_link(file, new).is_ok() {
        return Ok(());
    }
    fs::copy(file, new)?;
    fs::set_permissions(new, fs::Permissions::from_mode(0o755))?;
    let copy = fs::File::options().write(true).open(new)?;
    changes.iter().try_for_each(|(offset, bytes)| copy.write_all_at(bytes, *offset as u64))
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
