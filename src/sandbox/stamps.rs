//! What files were like at some moment, so that a later change can be seen.

use std::{
    collections::HashMap,
    ffi::{OsStr, OsString},
    fs::{self, Metadata},
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

use anyhow::Result;

use crate::base::workspace;

/// The size and modification time of a file. `None` if there is no such file.
pub type Stamp = Option<(u64, i128)>;

pub fn stamp_of(data: &Metadata) -> Stamp {
    Some((data.len(), i128::from(data.mtime()) * 1_000_000_000 + i128::from(data.mtime_nsec())))
}

fn stamp_now(file: &Path) -> Stamp {
    stamp_of(&fs::symlink_metadata(file).ok()?)
}

/// Paths, each with a [`Stamp`]. Links are not followed.
#[derive(Clone, Debug, Default)]
pub struct Stamps(pub(super) HashMap<OsString, Stamp>);

impl Stamps {
    /// Adds these files as they are now, unless they are here already.
    pub fn add(&mut self, files: impl IntoIterator<Item = PathBuf>) {
        for file in files {
            self.0.entry(file.into()).or_insert_with_key(|file| stamp_now(file.as_ref()));
        }
    }

    /// Adds these files as they are now, in any case.
    pub fn renew(&mut self, files: impl IntoIterator<Item = PathBuf>) {
        self.0.extend(files.into_iter().map(|file| (file.clone().into(), stamp_now(&file))));
    }

    /// Adds those of `later` that are not here.
    pub fn extend(&mut self, later: Self) {
        for (file, stamp) in later.0 {
            self.0.entry(file).or_insert(stamp);
        }
    }

    /// Adds those of `older` that are not here, as they are now.
    pub fn carry_over(&mut self, older: Self) {
        self.add(older.0.into_keys().map(PathBuf::from));
    }

    /// The files that existed.
    pub fn existing(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().filter(|(_, stamp)| stamp.is_some()).map(|(file, _)| file.as_ref())
    }

    /// The files that have been edited, created or deleted since.
    pub fn changed(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().filter(|(file, then)| **then != stamp_now(file.as_ref())).map(|(file, _)| file.as_ref())
    }

    pub fn are_current(&self) -> bool {
        self.changed().next().is_none()
    }

    /// Not as JSON, because a path need not be UTF-8.
    pub fn save(&self, file: &Path) -> Result<()> {
        let mut bytes = Vec::new();
        for (path, stamp) in &self.0 {
            let stamp = stamp.map(|(size, time)| format!("{size} {time}")).unwrap_or_default();
            bytes.extend([stamp.as_bytes(), b":", path.as_bytes(), b"\0"].concat());
        }
        workspace::write_whole(file, bytes)
    }

    pub fn load(file: &Path) -> Option<Self> {
        let entry = |entry: &[u8]| {
            let (stamp, path) = entry.split_at(memchr::memchr(b':', entry)?);
            let stamp = match str::from_utf8(stamp).ok()?.split_once(' ') {
                Some((size, time)) => Some((size.parse().ok()?, time.parse().ok()?)),
                None => None,
            };
            Some((OsStr::from_bytes(&path[1..]).to_owned(), stamp))
        };
        let bytes = fs::read(file).ok()?;
        bytes.split(|&byte| byte == 0).filter(|entry| !entry.is_empty()).map(entry).collect::<Option<_>>().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_saved_stamp_shows_an_edit_and_a_new_file_whatever_their_names() {
        let folder = tempfile::tempdir().unwrap();
        let [old, new, record] =
            [&b"a: \xfc"[..], b"new", b"record"].map(|name| folder.path().join(OsStr::from_bytes(name)));
        fs::write(&old, "one").unwrap();
        let mut stamps = Stamps::default();
        stamps.add([old.clone(), new.clone()]);
        stamps.save(&record).unwrap();
        assert!(Stamps::load(&record).unwrap().are_current());
        [&old, &new].iter().for_each(|file| fs::write(file, "longer").unwrap());
        assert_eq!(Stamps::load(&record).unwrap().changed().count(), 2);
    }
}
