//! cubreak's own folder, where everything that it writes goes.

use std::{
    collections::HashSet,
    env,
    ffi::OsStr,
    fs::{self, DirBuilder, File, Permissions, TryLockError},
    io::Write,
    os::unix::{
        ffi::OsStrExt,
        fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    },
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::{files, paths};

/// The file in each workspace that names the project. It is also the lock.
pub const MARKER: &str = "cubreak-project";
const SCRATCH_PREFIX: &str = "session-";
/// What the marker of a [`Scratch`] names in place of a project.
const SCRATCH_OWNER: &str = "scripts and logs of one run";
const PRIVATE: u32 = 0o700;

/// `$CUBREAK_DIR`, or a folder in the user's cache. It need not exist yet.
pub fn home() -> Result<PathBuf> {
    let chosen = env::var_os("CUBREAK_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let folder = chosen.or_else(|| Some(dirs::cache_dir()?.join("cubreak")));
    Ok(paths::real(folder.context("there is no home folder: set CUBREAK_DIR to a folder that cubreak may write to")?))
}

/// Whether a file is in cubreak's own folder.
pub fn holds(file: &Path) -> bool {
    home().is_ok_and(|home| paths::real(file).starts_with(home))
}

/// A short name that differs whenever `parts` do.
pub fn digest<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> String {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update(part);
        hash.update([0]);
    }
    hash.finalize()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Replaces a file so that no reader ever sees half of it.
pub fn write_whole(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let write = || -> Result<()> {
        let folder = path.parent().context("it has no folder")?;
        create_private(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(content.as_ref())?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Creates a folder, and those above it, for this user alone.
pub fn create_private(folder: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(PRIVATE).create(folder);
    created.with_context(|| format!("cannot create {}", folder.display()))
}

/// Deletes a folder of ours, if it is there. Links are not followed.
pub fn remove_tree(folder: &Path) -> Result<()> {
    if fs::remove_dir_all(folder).is_ok() || folder.symlink_metadata().is_err() {
        return Ok(());
    }
    // A build may leave folders that it made read-only.
    fn unlock(folder: &Path) {
        if folder.symlink_metadata().is_ok_and(|data| data.is_dir()) {
            fs::set_permissions(folder, Permissions::from_mode(PRIVATE)).ok();
            files::entries(folder).for_each(|inside| unlock(&inside));
        }
    }
    unlock(folder);
    fs::remove_dir_all(folder).with_context(|| format!("cannot delete {}", folder.display()))
}

/// A folder in our own, for this user alone. It is deleted when it is dropped, or by `clean` if cubreak was killed.
pub struct Scratch {
    // Closed first: a network file system cannot delete an open file.
    _lock: File,
    folder: TempDir,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        let home = home()?;
        create_private(&home)?;
        let create = || -> Result<Self> {
            let private = Permissions::from_mode(PRIVATE);
            let folder = tempfile::Builder::new().prefix(SCRATCH_PREFIX).permissions(private).tempdir_in(&home)?;
            let mut lock = File::create(folder.path().join(MARKER))?;
            lock.try_lock().ok();
            lock.write_all(SCRATCH_OWNER.as_bytes())?;
            Ok(Self { _lock: lock, folder })
        };
        create().with_context(|| format!("cannot write to {}", home.display()))
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

/// Whether a folder is there and is this user's.
pub fn is_ours(folder: &Path) -> bool {
    owned_by_us(folder).unwrap_or(false)
}

fn owned_by_us(folder: &Path) -> std::io::Result<bool> {
    // A network file system may give our files an owner that is not our user id.
    let us = tempfile::tempfile_in(folder)?.metadata()?.uid();
    Ok(folder.metadata()?.uid() == us && folder.symlink_metadata()?.uid() == us)
}

/// Makes sure that nobody else has prepared a folder, whose name is easy to foresee in a shared `CUBREAK_DIR`.
fn claim(folder: &Path) -> Result<()> {
    let shown = folder.display();
    let is_ours = owned_by_us(folder).with_context(|| format!("cannot write to {shown}"))?;
    ensure!(is_ours, "{shown} belongs to another user: set CUBREAK_DIR to a folder of your own");
    // One that has no permissions, such as a Windows drive, refuses this.
    fs::set_permissions(folder, Permissions::from_mode(PRIVATE)).ok();
    Ok(())
}

/// The folder for one project. Other runs wait until it is dropped.
pub struct Workspace {
    pub folder: PathBuf,
    _lock: File,
}

impl Workspace {
    /// Where the workspace of the project, or build folder, at `owner` is.
    pub fn path_for(owner: &Path) -> Result<PathBuf> {
        let name: String = paths::name(owner).chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').collect();
        Ok(home()?.join(format!("{name}-{}", digest([owner.as_os_str().as_bytes()]))))
    }

    pub fn open(owner: &Path) -> Result<Self> {
        let folder = Self::path_for(owner)?;
        create_private(&folder)?;
        claim(&folder)?;
        let marker = folder.join(MARKER);
        let lock = File::options().append(true).create(true).open(&marker);
        let lock = lock.with_context(|| format!("cannot write to {}", folder.display()))?;
        // Some cluster file systems have no locks, and one run at a time is right without them.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            super::progress::say(&format!("Waiting for another cubreak that is building {}", paths::shown(owner)));
            lock.lock()?;
        }
        fs::write(&marker, owner.as_os_str().as_bytes())
            .with_context(|| format!("cannot write {}", marker.display()))?;
        Ok(Self { folder, _lock: lock })
    }
}

/// A workspace as `clean` sees it.
#[derive(Serialize)]
pub struct Kept {
    pub project: String,
    pub folder: PathBuf,
    pub bytes: u64,
    #[serde(rename = "deleted")]
    pub is_deleted: bool,
    #[serde(rename = "in_use")]
    pub is_busy: bool,
}

/// Every workspace. `CUBREAK_DIR` may hold other things, so only a folder with the name that its
/// marker leads to is one.
pub fn all() -> Result<Vec<Kept>> {
    let kept = |folder: PathBuf| {
        let project = PathBuf::from(OsStr::from_bytes(&fs::read(folder.join(MARKER)).ok()?));
        let mut seen = HashSet::new();
        let files =
            WalkDir::new(&folder).into_iter().flatten().filter_map(|entry| entry.path().symlink_metadata().ok());
        let bytes = files.filter(|data| data.is_file() && seen.insert(data.ino())).map(|data| data.len()).sum();
        let is_scratch = project == Path::new(SCRATCH_OWNER) && paths::name(&folder).starts_with(SCRATCH_PREFIX);
        let is_ours =
            !folder.is_symlink() && (is_scratch || Workspace::path_for(&project).is_ok_and(|own| own == folder));
        is_ours.then(|| Kept {
            project: project.display().to_string(),
            folder,
            bytes,
            is_deleted: false,
            is_busy: false,
        })
    };
    let mut all: Vec<_> = files::entries(&home()?).filter_map(kept).collect();
    all.sort_by(|a, b| a.project.cmp(&b.project));
    Ok(all)
}

impl Kept {
    /// Deletes it unless a build is using it. Links in it are not followed.
    pub fn delete(&mut self) -> Result<()> {
        let marker = self.folder.join(MARKER);
        let lock = File::options().append(true).open(&marker)?;
        self.is_busy = matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
        if !self.is_busy {
            // The marker goes last, so that an interrupted run can be finished.
            let inside = fs::read_dir(&self.folder)?.flatten().map(|entry| entry.path()).filter(|path| *path != marker);
            for path in inside.chain([self.folder.clone()]).collect::<Vec<_>>() {
                fs::remove_file(&path).or_else(|_| remove_tree(&path))?;
            }
            self.is_deleted = true;
        }
        Ok(())
    }
}
