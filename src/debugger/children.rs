//! The processes that a program starts.
//!
//! cuda-gdb can debug CUDA in one process only, and loses it when any other of its processes exits. So each child
//! that could come to a breakpoint gets a debugger of its own. A preloaded library holds it until that is ready.

use std::{
    collections::HashMap,
    io::Read,
    os::{
        linux::net::SocketAddrExt,
        unix::{
            net::{SocketAddr, UnixListener, UnixStream},
            process::CommandExt,
        },
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, SystemTime},
};

use anyhow::Result;

use super::{Children, LaunchSpec};
use crate::{
    base::{paths, rank::Rank, workspace},
    interpose::Library,
};

/// The library's function that a child calls as it goes on.
pub(super) const RELEASED: &str = "cubreak_released";

/// What the children of a launch are to do.
pub struct ChildSettings<'a> {
    pub rank: Option<u32>,
    pub is_python: bool,
    /// The files that hold host code to stop in.
    pub host_files: &'a [PathBuf],
    /// The user's program, if whatever starts it is to get the debug copy instead.
    pub replaced: Option<&'a Path>,
}

impl ChildSettings<'_> {
    /// `folder` keeps the compiled library.
    pub fn arrange(&self, spec: &mut LaunchSpec, folder: &Path, dry_run: bool) -> Result<()> {
        let (definitions, source) = ("#define ON_LOOKUP", include_str!("children.c"));
        let library =
            Library { name: "children", driver_functions: &["cuInit"], definitions, source, flags: &["-pthread"] };
        library.preload(folder, &mut spec.environment, dry_run)?;
        let mut variables = Vec::new();
        variables.extend(spec.is_for_device().then(|| ("CUBREAK_WAIT_FOR_DEVICE", "1".to_owned())));
        variables.extend((self.is_python && spec.is_for_device()).then(|| ("CUBREAK_LOAD_DRIVER", "1".to_owned())));
        let names: String =
            self.host_files.iter().map(|file| format!("{}/", paths::name(&paths::real(file)))).collect();
        variables.extend((!names.is_empty()).then(|| ("CUBREAK_WAIT_FOR_FILES", format!("/{names}"))));
        if let Some(original) = self.replaced {
            variables.push(("CUBREAK_ORIGINAL", paths::real(original).to_string_lossy().into()));
            variables.push(("CUBREAK_COPY", spec.subject().to_string_lossy().into()));
        }
        spec.environment.0.extend(variables.into_iter().map(|(name, value)| (name.into(), value)));
        spec.children = Some(Children { rank: self.rank });
        Ok(())
    }
}

/// Kills a process, and the group that it leads, if cubreak itself is killed. A debugger would only let a child go.
pub(super) struct Reaper(Child);

impl Reaper {
    pub fn of(pid: u32) -> Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &format!("read -r _; kill -s KILL -- -{pid} {pid}")]).process_group(0);
        Ok(Self(shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?))
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

/// Where children announce themselves.
pub(super) struct Listener {
    pub socket: UnixListener,
    rank: Option<u32>,
    /// How many have come that no launcher has numbered.
    unnumbered: u32,
}

/// A child that waits until this is dropped.
pub(super) struct Held {
    pub pid: u32,
    channel: UnixStream,
}

impl Held {
    pub fn is_waiting(&self) -> bool {
        rustix::net::send(&self.channel, &[], rustix::net::SendFlags::NOSIGNAL).is_ok()
    }
}

impl Listener {
    /// Tells the program where it is.
    pub fn open(children: &Children, spec: &mut LaunchSpec) -> Result<Self> {
        // Abstract, because the path of a socket must be short. Each side checks the other's user.
        let name = format!("cubreak-{}", workspace::digest([format!("{:?}", (SystemTime::now(), std::process::id()))]));
        let socket = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        socket.set_nonblocking(true)?;
        spec.environment.0.insert("CUBREAK_CHILDREN".into(), name);
        Ok(Self { socket, rank: children.rank, unnumbered: 0 })
    }

    /// The next child that is to be debugged, if one has come. Any other is let go.
    pub fn accept(&mut self) -> Option<Held> {
        let (mut channel, _) = self.socket.accept().ok()?;
        let peer = rustix::net::sockopt::socket_peercred(&channel).ok()?;
        (peer.uid == rustix::process::geteuid()).then_some(())?;
        let (pid, mut bytes) = (peer.pid.as_raw_nonzero().get() as u32, Vec::new());
        channel.set_read_timeout(Some(Duration::from_secs(5))).and_then(|()| channel.read_to_end(&mut bytes)).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let variables: HashMap<_, _> = text.split('\0').filter_map(|entry| entry.split_once('=')).collect();
        let rank = Rank::of(pid, |name| variables.get(name).map(|&value| value.into())).map(|rank| rank.own);
        self.unnumbered += u32::from(rank.is_none());
        let own = rank.unwrap_or_else(|| self.unnumbered - 1);
        self.rank.is_none_or(|wanted| wanted == own).then_some(Held { pid, channel })
    }
}
