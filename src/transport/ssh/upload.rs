//! Which files a program needs on another host, and where they go there.
//!
//! The host gets one tree that repeats this machine's paths, with each debug copy in the place of its
//! original. So `$ORIGIN`, and paths from the program or the current folder, lead where they did.

use std::{
    collections::BTreeMap,
    fs::File,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::{
    artifact::{
        Artifact,
        loader::{self, Environment},
    },
    base::{paths, workspace},
    debugger::LaunchSpec,
};

pub(super) const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";
/// These must be the host's own, since they belong to its kernel driver.
const DRIVER_LIBRARIES: [&str; 3] = ["libcuda.so", "libnvidia-", "libcudadebugger."];

/// When a file is taken along, the least reason first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    /// A system library: if the host has none of that name.
    IfUnknown,
    /// Unless the host has the same bytes at the same path.
    IfDifferent,
    Always,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Item {
    pub need: Need,
    /// Whether the loader must find it by name.
    pub is_library: bool,
}

pub(super) struct UploadSet {
    /// By their paths here.
    pub items: BTreeMap<PathBuf, Item>,
    /// The folders under which debug copies repeat their originals' paths.
    copy_tops: Vec<PathBuf>,
    /// Where relative paths start.
    folder: PathBuf,
}

impl UploadSet {
    /// `replaced` has each original with its debug copy, and `named` the files and folders that the user asks for.
    pub fn of(spec: &LaunchSpec, replaced: &[(PathBuf, PathBuf)], named: &[PathBuf]) -> Result<Self> {
        let top = |(original, copy): &(PathBuf, PathBuf)| {
            let depth = original.components().count() - 1;
            copy.ancestors().nth(depth).filter(|top| paths::under(top, original) == *copy).map(Path::to_owned)
        };
        let mut uploads = Self {
            items: BTreeMap::new(),
            copy_tops: replaced.iter().filter_map(top).collect(),
            folder: spec.started_in.clone(),
        };
        for binary in replaced.iter().map(|(_, copy)| copy).chain([&spec.program]) {
            uploads.add_binary(binary, &spec.environment);
        }
        let variables = spec.environment.0.iter().filter(|(name, _)| *name != LIBRARY_PATH);
        let entries = variables.flat_map(|(_, list)| list.split(':')).map(Path::new);
        for entry in entries.filter(|entry| is_ours(entry) && entry.exists()) {
            uploads.add_tree(entry)?;
        }
        for path in named {
            uploads.add_tree(&paths::resolve(&spec.started_in, path))?;
        }
        Ok(uploads)
    }

    /// Adds a file that is run as it is.
    pub fn add_file(&mut self, file: &Path) {
        self.add(file, if is_ours(file) { Need::Always } else { Need::IfDifferent }, false);
    }

    fn add_binary(&mut self, binary: &Path, environment: &Environment) {
        self.add_file(binary);
        // A script has no libraries, and in a dry run a copy does not exist yet.
        let Ok(artifact) = Artifact::open(binary) else { return };
        for library in loader::load(&artifact, environment).libraries {
            let need = match library.found_by {
                _ if DRIVER_LIBRARIES.iter().any(|name| paths::name(&library.path).starts_with(name)) => continue,
                loader::SYSTEM_FOLDERS => Need::IfUnknown,
                _ if is_ours(&library.path) => Need::Always,
                _ => Need::IfDifferent,
            };
            self.add(&library.path, need, true);
        }
    }

    fn add_tree(&mut self, top: &Path) -> Result<()> {
        // A link in our own folder leads to a neighbour of the user's, which may be anything.
        for entry in WalkDir::new(top).follow_links(!is_ours(top)) {
            let entry = entry.with_context(|| format!("cannot send {}", paths::shown(top)))?;
            if entry.path().is_file() {
                self.add(entry.path(), Need::Always, false);
            }
        }
        Ok(())
    }

    fn add(&mut self, file: &Path, need: Need, is_library: bool) {
        let item = self.items.entry(paths::resolve(&self.folder, file)).or_insert(Item { need, is_library });
        *item = Item { need: item.need.max(need), is_library: item.is_library || is_library };
    }

    /// Lets each debug copy stand for its original, and whatever else would go to the same place.
    pub fn drop_originals(&mut self) {
        let copies = self.items.keys().filter(|path| self.original_of(path) != **path);
        for original in copies.map(|copy| self.original_of(copy)).collect::<Vec<_>>() {
            self.items.remove(&original);
        }
    }

    /// Where a file goes in the host's tree.
    pub fn place(&self, tree: &Path, path: &Path) -> PathBuf {
        paths::under(tree, &self.original_of(path))
    }

    fn original_of(&self, path: &Path) -> PathBuf {
        let inside = self.copy_tops.iter().find_map(|top| path.strip_prefix(top).ok());
        inside.map_or_else(|| path.into(), |inside| Path::new("/").join(inside))
    }

    /// Writes these files as a tar archive of the tree.
    pub fn pack(&self, files: &[&Path], into: impl Write) -> Result<()> {
        let mut archive = tar::Builder::new(into);
        archive.sparse(false);
        for file in files {
            let added = archive.append_path_with_name(file, self.place(Path::new(""), file));
            added.with_context(|| format!("cannot send {}", paths::shown(file)))?;
        }
        Ok(archive.finish()?)
    }
}

/// Whether a path is in cubreak's folder, even as a link to a file outside it.
pub(super) fn is_ours(path: &Path) -> bool {
    path.is_absolute() && workspace::home().is_ok_and(|home| paths::resolve(&home, path).starts_with(home))
}

/// As `sha256sum` prints it.
pub(super) fn checksum(file: &Path) -> Result<String> {
    let open = || -> Result<String> {
        let (mut reader, mut hash) = (std::io::BufReader::with_capacity(1 << 20, File::open(file)?), Sha256::new());
        while let chunk @ [_, ..] = std::io::BufRead::fill_buf(&mut reader)? {
            let count = chunk.len();
            hash.update(chunk);
            std::io::BufRead::consume(&mut reader, count);
        }
        Ok(hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
    };
    open().with_context(|| format!("cannot read {}", paths::shown(file)))
}
