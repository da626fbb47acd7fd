//! What becomes of one system call: it goes ahead, gets other paths, or is answered from the view.

use std::{
    collections::HashMap,
    env,
    fs::{self, File, Permissions},
    io::{self, Read},
    os::unix::{
        ffi::{OsStrExt, OsStringExt},
        fs::{FileTypeExt, PermissionsExt},
    },
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use rustix::io::Errno;

use super::{
    calls::{Call, Follow, PathArgument},
    listing::{self, Record},
    tracee::{Registers, Tracee},
    view::{Entry, Side, View},
};
use crate::base::paths;

/// How much of a script Linux reads for its `#!` line.
const FIRST_LINE: u64 = 256;
/// Where the services are that look up names, log and lend GPUs. Any other, such as Docker's, could write for the build.
const HARMLESS_SOCKETS: [&str; 9] = [
    "/run/nscd",
    "/var/lib/sss",
    "/run/nslcd",
    "/run/systemd/resolve",
    "/run/systemd/userdb",
    "/run/systemd/journal",
    "/run/avahi-daemon",
    "/run/nvidia-persistenced",
    "/tmp/nvidia-mps",
];

pub enum Value {
    Text(Vec<u8>),
    /// New texts, then pointers to those that the process has.
    List {
        first: Vec<Vec<u8>>,
        rest: Vec<u64>,
    },
}

pub enum Answer {
    /// The kernel makes the call with these new arguments. If it succeeds, these bytes go to this address.
    Proceed {
        arguments: Vec<(usize, Value)>,
        overwrite: Option<(u64, Vec<u8>)>,
    },
    Return(i64),
    /// As `Return`, after the descriptor in the first argument has been moved.
    Seek {
        position: u64,
        result: i64,
    },
}

const UNCHANGED: Answer = Answer::Proceed { arguments: Vec::new(), overwrite: None };

/// The folders that are being listed, as they were when that began.
pub type Listings = HashMap<PathBuf, Vec<Record>>;

pub fn answer(call: Call, tracee: Tracee, registers: Registers, view: &mut View, listings: &mut Listings) -> Answer {
    let answered = Stop { tracee, registers, view }.answer(call, listings);
    answered.unwrap_or_else(|error| Answer::Return(-i64::from(error.raw_os_error().unwrap_or(libc::EIO))))
}

struct Stop<'v, 'a> {
    tracee: Tracee,
    registers: Registers,
    view: &'v mut View<'a>,
}

/// A path of the call, and what it leads to.
struct Named {
    position: usize,
    /// Empty if the call means the descriptor before it.
    text: Vec<u8>,
    entry: Entry,
}

impl Named {
    fn moved_to(&self, place: PathBuf) -> (usize, Value) {
        let mut text = place.into_os_string().into_vec();
        text.extend(self.text.last().filter(|&&last| last == b'/'));
        (self.position, Value::Text(text))
    }

    fn existing(self) -> io::Result<Self> {
        if self.entry.kind.is_some() { Ok(self) } else { Err(Errno::NOENT.into()) }
    }

    fn missing(self) -> io::Result<Self> {
        if self.entry.kind.is_none() { Ok(self) } else { Err(Errno::EXIST.into()) }
    }
}

fn proceed(arguments: impl IntoIterator<Item = (usize, Value)>) -> Answer {
    Answer::Proceed { arguments: arguments.into_iter().collect(), overwrite: None }
}

impl Stop<'_, '_> {
    fn answer(&mut self, call: Call, listings: &mut Listings) -> io::Result<Answer> {
        Ok(match call {
            Call::Read(path) => self.named(path).map(|named| proceed(self.for_reading(&named)))?,
            Call::Stat(path, buffer, offset) => {
                let named = self.named(path)?;
                let overwrite = self.pretended_time(&named).map(|time| (self.argument(buffer) + offset as u64, time));
                Answer::Proceed { arguments: Vec::from_iter(self.for_reading(&named)), overwrite }
            }
            Call::ReadLink(path) => self.read_link(path)?,
            Call::Open(path, flags) => {
                self.open(path, flags.map_or(libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC, |at| self.flags(at)))?
            }
            Call::Create(path) => {
                let named = self.named(path)?.missing()?;
                proceed(self.for_writing(&named, false)?)
            }
            Call::Change(path) => match self.named(path)?.existing()? {
                Named { entry, .. } if entry.side == Side::User && entry.is_folder() => Answer::Return(0),
                named => proceed(self.for_writing(&named, true)?),
            },
            Call::ChangeMode | Call::ChangeAttributes => {
                let entry = self.open_file()?;
                if !self.is_users(&entry)? {
                    return Ok(UNCHANGED);
                }
                if matches!(call, Call::ChangeMode) && entry.kind.is_some_and(|kind| kind.is_file()) {
                    fs::set_permissions(
                        self.view.take(&entry, true)?,
                        Permissions::from_mode(self.argument(1) as u32),
                    )?;
                }
                Answer::Return(0)
            }
            Call::Unlink(path) => self.remove(path, false)?,
            Call::RemoveFolder(path) => self.remove(path, true)?,
            Call::Remove(path, flags) => self.remove(path, self.flags(flags) & libc::AT_REMOVEDIR != 0)?,
            Call::Rename(from, to, flags) => self.rename(from, to, flags.map_or(0, |at| self.flags(at)) as u32)?,
            Call::Link(from, to) => {
                let (from, to) = (self.named(from)?.existing()?, self.named(to)?.missing()?);
                let from = match from.entry.side {
                    _ if from.entry.is_folder() => return Err(Errno::PERM.into()),
                    // A file that was opened with no name.
                    Side::Kernel => None,
                    _ => self.for_writing(&from, true)?,
                };
                proceed(from.into_iter().chain(self.for_writing(&to, false)?))
            }
            Call::Execute(path) => self.execute(path)?,
            Call::List { is_old } => self.list(is_old, listings)?,
            Call::CurrentFolder => {
                let Some(mut path) = self.as_seen(&self.own("cwd"))? else { return Ok(UNCHANGED) };
                path.push(0);
                if path.len() as u64 > self.argument(1) {
                    return Err(Errno::RANGE.into());
                }
                self.give(0, &path)?
            }
            Call::Bind | Call::Connect => self.socket(matches!(call, Call::Connect))?,
        })
    }

    fn argument(&self, at: usize) -> u64 {
        self.registers.argument(at)
    }

    fn flags(&self, at: usize) -> i32 {
        self.argument(at) as i32
    }

    fn own(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.tracee.0).into()
    }

    fn descriptor(&self, at: usize) -> PathBuf {
        match self.flags(at) {
            libc::AT_FDCWD => self.own("cwd"),
            number => self.own(&format!("fd/{number}")),
        }
    }

    fn find(&mut self, path: &Path, follows_last: bool) -> io::Result<Entry> {
        self.view.find(self.tracee.0, path.as_os_str().as_bytes(), follows_last)
    }

    /// What the descriptor in the first argument is open on.
    fn open_file(&mut self) -> io::Result<Entry> {
        let entry = self.find(&self.descriptor(0), true)?;
        if entry.kind.is_some() || entry.side != Side::Kernel { Ok(entry) } else { Err(Errno::BADF.into()) }
    }

    /// Whether that descriptor is on the user's own file. The layer may have replaced that since it was opened.
    fn is_users(&self, entry: &Entry) -> io::Result<bool> {
        Ok(entry.side != Side::Kernel && !fs::read_link(self.descriptor(0))?.starts_with(self.view.layer().workspace()))
    }

    fn named(&mut self, PathArgument { folder, path: position, follow }: PathArgument) -> io::Result<Named> {
        let text = match self.argument(position) {
            0 if folder.is_some() => Vec::new(),
            address => self.tracee.read_path(address)?,
        };
        let follows_last = match follow {
            Follow::Always => true,
            Follow::Never => false,
            Follow::ByDefault(flags) => self.flags(flags) & libc::AT_SYMLINK_NOFOLLOW == 0,
            Follow::OnRequest(flags) => self.flags(flags) & libc::AT_SYMLINK_FOLLOW != 0,
        };
        let start = || folder.map_or_else(|| self.own("cwd"), |at| self.descriptor(at));
        let entry = match text.first() {
            None if folder.is_none_or(|at| self.flags(at) == libc::AT_FDCWD)
                && !matches!(follow, Follow::ByDefault(_)) =>
            {
                return Err(Errno::NOENT.into());
            }
            None => self.find(&start(), true)?,
            Some(b'/') => self.view.find(self.tracee.0, &text, follows_last)?,
            Some(_) => {
                let whole = [fs::read_link(start())?.as_os_str().as_bytes(), b"/", &text].concat();
                self.view.find(self.tracee.0, &whole, follows_last)?
            }
        };
        Ok(Named { position, text, entry })
    }

    fn for_reading(&self, named: &Named) -> Option<(usize, Value)> {
        (named.entry.is_diverted && !named.text.is_empty()).then(|| named.moved_to(self.view.location(&named.entry)))
    }

    /// The path is always replaced: what the old one leads to may change before the kernel follows it.
    fn for_writing(&mut self, named: &Named, with_content: bool) -> io::Result<Option<(usize, Value)>> {
        // A descriptor of a pipe, of a terminal or of a deleted file.
        if named.text.is_empty() && named.entry.side == Side::Kernel {
            return Ok(None);
        }
        Ok(Some(named.moved_to(self.view.take(&named.entry, with_content)?)))
    }

    fn open(&mut self, path: PathArgument, flags: i32) -> io::Result<Answer> {
        let has = |wanted: i32| flags & wanted == wanted;
        let is_exclusive = has(libc::O_CREAT | libc::O_EXCL);
        let follow = if has(libc::O_NOFOLLOW) || is_exclusive { Follow::Never } else { Follow::Always };
        let named = self.named(PathArgument { follow, ..path })?;
        let writes = !has(libc::O_PATH) && (flags & libc::O_ACCMODE != libc::O_RDONLY || has(libc::O_TRUNC));
        let Entry { kind, side, .. } = named.entry;
        Ok(proceed(match kind {
            None if has(libc::O_CREAT) => self.for_writing(&named, false)?,
            None => return Err(Errno::NOENT.into()),
            Some(_) if is_exclusive => return Err(Errno::EXIST.into()),
            Some(_) if has(libc::O_TMPFILE) && side != Side::Ours => Some(named.moved_to(self.view.layer().files())),
            Some(kind) if writes && kind.is_block_device() => return Err(Errno::ACCESS.into()),
            Some(kind) if writes && kind.is_file() && !named.entry.path.starts_with(self.own("")) => {
                self.for_writing(&named, !has(libc::O_TRUNC))?
            }
            Some(_) => self.for_reading(&named),
        }))
    }

    fn remove(&mut self, path: PathArgument, is_folder: bool) -> io::Result<Answer> {
        let named = self.named(path)?.existing()?;
        self.check_replaceable(&named.entry, is_folder)?;
        Ok(proceed(self.for_writing(&named, false)?))
    }

    /// Fails as the kernel would, before the entry is taken into the layer without its content.
    fn check_replaceable(&mut self, entry: &Entry, by_folder: bool) -> io::Result<()> {
        match (entry.is_folder(), by_folder) {
            (true, false) => Err(Errno::ISDIR.into()),
            (false, true) => Err(Errno::NOTDIR.into()),
            (true, true) if !self.view.list(entry)?.is_empty() => Err(Errno::NOTEMPTY.into()),
            _ => Ok(()),
        }
    }

    fn rename(&mut self, from: PathArgument, to: PathArgument, flags: u32) -> io::Result<Answer> {
        let (from, mut to) = (self.named(from)?.existing()?, self.named(to)?);
        let is_exchange = flags & libc::RENAME_EXCHANGE != 0;
        if flags & libc::RENAME_NOREPLACE != 0 {
            to = to.missing()?;
        } else if from.entry.path == to.entry.path {
            return Ok(Answer::Return(0));
        } else if to.entry.kind.is_some() && !is_exchange {
            self.check_replaceable(&to.entry, from.entry.is_folder())?;
        }
        if to.entry.path.starts_with(&from.entry.path) {
            return Err(Errno::INVAL.into());
        }
        Ok(proceed([self.for_writing(&from, true)?, self.for_writing(&to, is_exchange)?].into_iter().flatten()))
    }

    /// The kernel would look for a script's interpreter outside the view, and tell it the script's place in the layer.
    fn execute(&mut self, path: PathArgument) -> io::Result<Answer> {
        let program = self.named(path)?.existing()?;
        let mut head = Vec::new();
        let is_runnable = |data: fs::Metadata| data.is_file() && data.permissions().mode() & 0o111 != 0;
        let place = self.view.location(&program.entry);
        if !program.text.is_empty() && fs::metadata(&place).is_ok_and(is_runnable) {
            File::open(place).and_then(|file| file.take(FIRST_LINE).read_to_end(&mut head)).ok();
        }
        let line =
            head.strip_prefix(b"#!").and_then(|line| line.split(|&byte| byte == b'\n').next()).unwrap_or_default();
        let words = line.trim_ascii_start().splitn(2, |&byte| byte == b' ' || byte == b'\t').map(<[u8]>::trim_ascii);
        let mut first: Vec<_> = words.filter(|word| !word.is_empty()).map(Vec::from).collect();
        let interpreter = first.first().filter(|name| name.starts_with(b"/"));
        let interpreter = interpreter.map(|name| self.view.find(self.tracee.0, name, true)).transpose()?;
        let Some(interpreter) = interpreter.filter(|found| found.is_diverted || program.entry.is_diverted) else {
            return Ok(proceed(self.for_reading(&program)));
        };
        let rest = self.tracee.read_pointers(self.argument(path.path + 1))?.into_iter().skip(1).collect();
        let started = Value::Text(self.view.location(&interpreter).into_os_string().into_vec());
        first.push(program.text);
        Ok(proceed([(path.path, started), (path.path + 1, Value::List { first, rest })]))
    }

    fn read_link(&mut self, path: PathArgument) -> io::Result<Answer> {
        let named = self.named(path)?;
        let is_kernels = named.entry.side == Side::Kernel && named.entry.kind.is_some_and(|kind| kind.is_symlink());
        match is_kernels.then(|| self.as_seen(&named.entry.path)).transpose()?.flatten() {
            Some(target) => {
                self.give(path.path + 1, &target[..target.len().min(self.argument(path.path + 2) as usize)])
            }
            None => Ok(proceed(self.for_reading(&named))),
        }
    }

    /// Where a link of `/proc` leads in the view, if that is in the layer.
    fn as_seen(&self, link: &Path) -> io::Result<Option<Vec<u8>>> {
        let target = fs::read_link(link)?;
        let seen = self.view.layer().path_of(&target);
        Ok((seen != target).then(|| seen.into_os_string().into_vec()))
    }

    /// Fills the buffer in an argument, and returns its length.
    fn give(&self, buffer: usize, bytes: &[u8]) -> io::Result<Answer> {
        self.tracee.write(self.argument(buffer), bytes).map(|()| Answer::Return(bytes.len() as i64))
    }

    fn list(&mut self, is_old: bool, listings: &mut Listings) -> io::Result<Answer> {
        let folder = self.open_file()?;
        if folder.side == Side::Kernel || !folder.is_folder() {
            return Ok(UNCHANGED);
        }
        let details = fs::read_to_string(self.own(&format!("fdinfo/{}", self.flags(0))))?;
        let position = details.split_whitespace().nth(1).and_then(|number| number.parse().ok()).unwrap_or(0);
        if position == 0 || !listings.contains_key(&folder.path) {
            listings.insert(folder.path.clone(), listing::records(self.view.list(&folder)?));
        }
        let (bytes, position) = listing::next(&listings[&folder.path], position, self.flags(2) as usize, is_old)?;
        if bytes.is_empty() {
            listings.remove(&folder.path);
        }
        self.tracee.write(self.argument(1), &bytes)?;
        Ok(Answer::Seek { position, result: bytes.len() as i64 })
    }

    /// The seconds and nanoseconds to report for a touched file.
    fn pretended_time(&self, named: &Named) -> Option<Vec<u8>> {
        let touched = self.view.touched.as_ref()?;
        let age = (touched.age_of)(&named.entry.path)?;
        let (variables, wanted) = (fs::read(self.own("environ")).ok()?, format!("{}=", touched.for_variable));
        variables.split(|&byte| byte == 0).find(|variable| variable.starts_with(wanted.as_bytes()))?;
        let time = (self.view.began - age).duration_since(UNIX_EPOCH).ok()?;
        Some([&time.as_secs().to_ne_bytes()[..], &time.subsec_nanos().to_ne_bytes()].concat())
    }

    fn socket(&mut self, is_client: bool) -> io::Result<Answer> {
        let length = (self.flags(2) as usize).min(size_of::<libc::sockaddr_un>());
        let address = self.tracee.read(self.argument(1), length)?;
        let name = address.strip_prefix(&(libc::AF_UNIX as u16).to_ne_bytes());
        let name = name.and_then(|name| name.split(|&byte| byte == 0).next()).filter(|name| !name.is_empty());
        let Some(name) = name else { return Ok(UNCHANGED) };
        let entry = self.find(&self.own("cwd").join(std::ffi::OsStr::from_bytes(name)), true)?;
        let agent = env::var_os("SSH_AUTH_SOCK").map(paths::real);
        let is_harmless = HARMLESS_SOCKETS.iter().any(|folder| entry.path.starts_with(folder))
            || agent.is_some_and(|agent| agent == entry.path);
        match entry.side {
            Side::Ours if !entry.is_diverted => Ok(UNCHANGED),
            _ if is_client && entry.kind.is_none() => Err(Errno::NOENT.into()),
            _ if is_client && is_harmless => Ok(UNCHANGED),
            _ => Err(Errno::ACCESS.into()),
        }
    }
}
