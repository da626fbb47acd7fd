//! cubreak's own folder, where everything that it writes goes.

use std::{
    env,
    fs::{self, DirBuilder, File, TryLockError},
    io::Write,
    os::unix::{ffi::OsStrExt, fs::DirBuilderExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use super::paths;

/// The file in each workspace that names the project. It is also the lock.
pub const MARKER: &str = "cubreak-project";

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
    let created = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.with_context(|| format!("cannot create {}", folder.display()))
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
        let marker = folder.join(MARKER);
        let lock = File::options().append(true).create(true).open(&marker);
        let lock = lock.with_context(|| format!("cannot write to {}", folder.display()))?;
        // Some cluster file systems have no locks, and one run at a time is right without them.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            eprintln!("Waiting for another cubreak that is building {}", paths::shown(owner));
            lock.lock()?;
        }
        fs::write(&marker, owner.as_os_str().as_bytes())
            .with_context(|| format!("cannot write {}", marker.display()))?;
        Ok(Self { folder, _lock: lock })
    }
}
