//! The file system as a sandboxed command sees it: the user's files, under those of a [`Layer`].

use std::{
    collections::{HashMap, HashSet},
    ffi::{OsStr, OsString},
    fs::{self, File, FileType, Metadata, Permissions},
    io,
    os::unix::{
        ffi::OsStrExt,
        fs::{DirEntryExt, MetadataExt, PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use rustix::io::Errno;

use super::{Layer, Stamps, stamps::stamp_of};
use crate::base::workspace;

/// As many as Linux follows in one path.
const MAX_LINKS: u32 = 40;

/// Where a path's file really is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// At that path, and not to be changed.
    User,
    Layer,
    /// At that path, in the workspace.
    Ours,
    /// In `/proc`, `/sys` or `/dev`, which change by themselves and cannot be copied.
    Kernel,
}

/// A path with its links followed.
#[derive(Clone, Debug)]
pub struct Entry {
    pub path: PathBuf,
    pub side: Side,
    /// `None` if nothing has this name.
    pub kind: Option<FileType>,
    /// Whether the layer had a part in finding it, so that the kernel would not find the same.
    pub is_diverted: bool,
    /// Whether only folders and links of the user's led to it.
    is_stable: bool,
}

impl Entry {
    pub fn is_folder(&self) -> bool {
        self.kind.is_some_and(|kind| kind.is_dir())
    }
}

/// A name in a folder.
pub struct Listed {
    pub name: OsString,
    pub inode: u64,
    pub kind: FileType,
    /// Its place in the user's own folder, if it is the user's.
    pub rank: Option<usize>,
}

type AgeOf = dyn Fn(&Path) -> Option<Duration> + Send;

/// Files that a build tool is to take for just edited, so that it makes anew whatever depends on them.
pub struct Touched {
    /// How long before the build began a file is to seem edited, if at all.
    pub age_of: Box<AgeOf>,
    /// Processes without this environment variable see the true times, as a compiler that records them must.
    pub for_variable: &'static str,
}

pub struct View<'a> {
    layer: &'a Layer,
    files: PathBuf,
    /// The user's files are out of sight at and below these paths.
    replaced: Stamps,
    /// The user's files as they were when first looked for.
    looked_up: HashMap<OsString, Option<Metadata>>,
    listed: HashSet<OsString>,
    /// Stable folders, by the text that named them.
    folders: HashMap<Vec<u8>, Entry>,
    root: Entry,
    pub touched: Option<Touched>,
    pub(super) began: SystemTime,
}

impl<'a> View<'a> {
    /// Starts with an empty layer unless that is intact.
    pub fn open(layer: &'a Layer) -> anyhow::Result<Self> {
        let replaced = match layer.replaced() {
            Some(replaced) => fs::remove_file(layer.record()).map(|()| replaced)?,
            None => layer.clear().map(|()| Stamps::default())?,
        };
        workspace::create_private(&layer.files())?;
        let kind = Some(fs::metadata("/")?.file_type());
        Ok(Self {
            layer,
            files: layer.files(),
            replaced,
            looked_up: HashMap::new(),
            listed: HashSet::new(),
            folders: HashMap::new(),
            root: Entry { path: "/".into(), side: Side::User, kind, is_diverted: false, is_stable: true },
            touched: None,
            began: SystemTime::now(),
        })
    }

    /// Keeps the layer for the next view, and gives all that the commands looked for among the user's files.
    pub fn close(self) -> anyhow::Result<Stamps> {
        self.layer.keep(&self.replaced)?;
        // A folder is an input only if it was listed: its time changes with any file in it.
        let is_input = |path: &OsString, data: &Metadata| !data.is_dir() || self.listed.contains(path);
        let inputs = self.looked_up.iter().filter(|(path, data)| data.as_ref().is_none_or(|data| is_input(path, data)));
        Ok(Stamps(inputs.map(|(path, data)| (path.clone(), data.as_ref().and_then(stamp_of))).collect()))
    }

    pub fn layer(&self) -> &'a Layer {
        self.layer
    }

    /// The path under which the kernel knows an entry.
    pub(super) fn location(&self, entry: &Entry) -> PathBuf {
        if entry.side == Side::Layer { self.layer.place_of(&entry.path) } else { entry.path.clone() }
    }

    /// Follows an absolute path as the kernel would for the thread `pid`. Its last part need not exist.
    pub(super) fn find(&mut self, pid: i32, path: &[u8], follows_last: bool) -> io::Result<Entry> {
        self.walk(pid, path, follows_last, &mut 0)
    }

    fn walk(&mut self, pid: i32, path: &[u8], follows_last: bool, links: &mut u32) -> io::Result<Entry> {
        let Some(end) = path.iter().rposition(|&byte| byte != b'/') else { return Ok(self.root.clone()) };
        let start = memchr::memrchr(b'/', &path[..end]).map_or(0, |slash| slash + 1);
        let folder = self.folder(pid, &path[..start], links)?;
        let through = |found: Entry, from: &Entry| Entry {
            is_diverted: found.is_diverted || from.is_diverted,
            is_stable: found.is_stable && from.is_stable,
            ..found
        };
        let entry = match &path[start..=end] {
            b"." => return Ok(folder),
            b".." => {
                let above = folder.path.parent().unwrap_or(&folder.path).as_os_str().as_bytes();
                return Ok(through(self.folder(pid, above, links)?, &folder));
            }
            name => self.child(&folder, OsStr::from_bytes(name))?,
        };
        let has_slash = end + 1 < path.len();
        if !(follows_last || has_slash) || !entry.kind.is_some_and(|kind| kind.is_symlink()) {
            return Ok(entry);
        }
        *links += 1;
        if *links > MAX_LINKS {
            return Err(Errno::LOOP.into());
        }
        let target = match entry.path.as_os_str().as_bytes() {
            b"/proc/self" | b"/proc/thread-self" => pid.to_string().into(),
            _ => fs::read_link(self.location(&entry))?,
        };
        // A descriptor of a pipe or of a deleted file leads to nothing that has a name.
        let is_descriptor = entry.side == Side::Kernel && folder.path.components().count() > 2;
        if is_descriptor && fs::symlink_metadata(folder.path.join(&target)).is_err() {
            return Ok(entry);
        }
        Ok(through(self.walk(pid, folder.path.join(target).as_os_str().as_bytes(), true, links)?, &entry))
    }

    fn folder(&mut self, pid: i32, path: &[u8], links: &mut u32) -> io::Result<Entry> {
        if let Some(known) = self.folders.get(path) {
            return Ok(known.clone());
        }
        let found = self.walk(pid, path, true, links)?;
        if !found.is_folder() {
            return Err(if found.kind.is_some() { Errno::NOTDIR } else { Errno::NOENT }.into());
        }
        if found.is_stable {
            self.folders.insert(path.into(), found.clone());
        }
        Ok(found)
    }

    fn child(&mut self, folder: &Entry, name: &OsStr) -> io::Result<Entry> {
        let path = folder.path.join(name);
        // A process whose folder is in the layer has that real path, which leads back into the view.
        if path.as_os_str() == self.files.as_os_str() {
            return Ok(Entry { is_diverted: true, is_stable: false, ..self.root.clone() });
        }
        let side = match (folder.side, path.as_os_str().as_bytes()) {
            _ if path.as_os_str() == self.layer.workspace().as_os_str() => Side::Ours,
            (_, b"/proc" | b"/sys" | b"/dev") => Side::Kernel,
            (_, b"/dev/shm") => Side::User,
            (Side::User, _) if self.replaced.0.contains_key(path.as_os_str()) => Side::Layer,
            (side, _) => side,
        };
        let is_stable = folder.is_stable && side == Side::User;
        let mut entry =
            Entry { path, side, kind: None, is_diverted: folder.is_diverted || side == Side::Layer, is_stable };
        let known = (side == Side::User).then(|| self.looked_up.get(entry.path.as_os_str())).flatten();
        entry.kind = match known {
            Some(data) => data.as_ref().map(Metadata::file_type),
            None => {
                let data = match fs::symlink_metadata(self.location(&entry)) {
                    Err(error) if error.kind() == io::ErrorKind::NotFound => None,
                    data => Some(data?),
                };
                if side == Side::User {
                    self.looked_up.insert(entry.path.clone().into(), data.clone());
                }
                data.map(|data| data.file_type())
            }
        };
        Ok(entry)
    }

    /// What is in a folder. The workspace is left out, or a walk of all files would find them again in it, for ever.
    pub(super) fn list(&mut self, folder: &Entry) -> io::Result<Vec<Listed>> {
        let read = |place: &Path, is_users: bool| -> io::Result<Vec<Listed>> {
            let listed = |(rank, entry): (usize, fs::DirEntry)| {
                let rank = is_users.then_some(rank);
                Some(Listed { name: entry.file_name(), inode: entry.ino(), kind: entry.file_type().ok()?, rank })
            };
            Ok(fs::read_dir(place)?.flatten().enumerate().filter_map(listed).collect())
        };
        let mut listing = read(&self.location(folder), folder.side == Side::User)?;
        if folder.side == Side::User {
            self.listed.insert(folder.path.clone().into());
            listing.extend(read(&self.layer.place_of(&folder.path), false).unwrap_or_default());
            listing.retain(|Listed { name, rank, .. }| {
                let path = folder.path.join(name);
                self.replaced.0.contains_key(path.as_os_str()) == rank.is_none() && path != self.layer.workspace()
            });
        }
        Ok(listing)
    }

    /// Moves an entry into the layer, where anything may be done to it, and gives its place there.
    /// The view stays the same, except that a file loses its content if that is not wanted.
    pub(super) fn take(&mut self, entry: &Entry, with_content: bool) -> io::Result<PathBuf> {
        match entry.side {
            Side::User => {}
            Side::Kernel => return Err(Errno::ACCESS.into()),
            Side::Layer | Side::Ours => return Ok(self.location(entry)),
        }
        if self.layer.workspace().starts_with(&entry.path) {
            return Err(Errno::BUSY.into());
        }
        let place = self.layer.place_of(&entry.path);
        fs::create_dir_all(place.parent().unwrap_or(&place))?;
        let data = self.looked_up.get(entry.path.as_os_str()).cloned().flatten();
        match &data {
            Some(data) if data.is_dir() => {
                fs::create_dir_all(&place)?;
                for Listed { name, .. } in self.list(entry)? {
                    let inside = self.child(entry, &name)?;
                    self.take(&inside, true)?;
                }
            }
            Some(data) if data.is_symlink() => symlink(fs::read_link(&entry.path)?, &place)?,
            Some(data) => {
                let mut copy = File::create(&place)?;
                if with_content && data.is_file() {
                    io::copy(&mut File::open(&entry.path)?, &mut copy)?;
                }
                // A project that its user keeps read-only must still build.
                copy.set_permissions(Permissions::from_mode(data.mode() & 0o777 | 0o600))?;
                copy.set_modified(data.modified()?)?;
            }
            None => {}
        }
        if entry.kind.is_some_and(|kind| !kind.is_file()) {
            self.folders.clear();
        }
        self.replaced.0.insert(entry.path.clone().into(), data.as_ref().and_then(stamp_of));
        Ok(place)
    }

    /// Deletes a file of the user's from the view.
    pub fn hide(&mut self, file: &Path) -> io::Result<()> {
        let entry = self.find(0, file.as_os_str().as_bytes(), true)?;
        if entry.kind.is_some() { fs::remove_file(self.take(&entry, false)?) } else { Ok(()) }
    }

    /// The content that a command would read under a path.
    pub fn read(&mut self, file: &Path) -> io::Result<Vec<u8>> {
        let entry = self.find(0, file.as_os_str().as_bytes(), true)?;
        fs::read(self.location(&entry))
    }

    /// Gives a file other content, in the view alone.
    pub fn write(&mut self, file: &Path, content: &[u8]) -> io::Result<()> {
        let entry = self.find(0, file.as_os_str().as_bytes(), true)?;
        fs::write(self.take(&entry, false)?, content)
    }
}
