//! Our own terminal, and new ones for other programs.

use std::{
    fs::File,
    io,
    os::{fd::AsFd, unix::process::CommandExt},
    path::PathBuf,
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result};
use rustix::{
    event::{self, PollFd, PollFlags},
    fs::{Mode, OFlags},
    pty::{self, OpenptFlags},
    termios::{self, OptionalActions, Termios, Winsize},
};

/// A pseudo-terminal.
pub struct Pty {
    pub master: File,
    pub slave: File,
    /// The slave's.
    pub path: PathBuf,
}

impl Pty {
    pub fn open() -> Result<Self> {
        let open = || -> Result<Self> {
            let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
            pty::grantpt(&master).and_then(|()| pty::unlockpt(&master))?;
            let path = PathBuf::from(pty::ptsname(&master, Vec::new())?.into_string()?);
            let slave = rustix::fs::open(&path, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;
            Ok(Self { master: master.into(), slave: slave.into(), path })
        };
        open().context("cannot make a terminal")
    }

    /// Gives it the settings of our terminal, such as its erase key, unless that is raw by now.
    pub fn copy_our_settings(&self) {
        let ours = termios::tcgetattr(io::stdin()).ok();
        if let Some(ours) = ours.filter(|ours| ours.local_modes.contains(termios::LocalModes::ICANON)) {
            termios::tcsetattr(&self.slave, OptionalActions::Now, &ours).ok();
        }
    }

    /// Makes it the command's standard streams and controlling terminal, and gives the master.
    pub fn give_to(self, command: &mut Command) -> Result<File> {
        command.stdin(self.slave.try_clone()?).stdout(self.slave.try_clone()?).stderr(self.slave);
        // SAFETY: both are bare system calls, which are safe between fork and exec.
        unsafe {
            command.pre_exec(|| {
                rustix::process::setsid()?;
                Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
            })
        };
        Ok(self.master)
    }
}

/// Has a terminal pass every byte unchanged, and gives the settings that it had.
pub fn make_raw(terminal: impl AsFd, keeps_output_modes: bool) -> Result<Termios> {
    let cooked = termios::tcgetattr(&terminal)?;
    let mut raw = cooked.clone();
    raw.make_raw();
    if keeps_output_modes {
        raw.output_modes = cooked.output_modes;
    }
    termios::tcsetattr(terminal, OptionalActions::Now, &raw)?;
    Ok(cooked)
}

/// While it lives, our terminal is raw, so that Ctrl-C is a key like any other.
pub struct RawMode(Termios);

impl RawMode {
    /// With `keeps_output_modes`, a newline still returns the carriage.
    pub fn enter(keeps_output_modes: bool) -> Result<Self> {
        make_raw(io::stdin(), keeps_output_modes).map(Self)
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.0).ok();
    }
}

/// The rows and columns of our terminal.
pub fn size() -> [u16; 2] {
    termios::tcgetwinsize(io::stdin()).map_or([24, 80], |size| [size.ws_row, size.ws_col])
}

pub fn resize(terminal: &File, [ws_row, ws_col]: [u16; 2]) -> Result<()> {
    Ok(termios::tcsetwinsize(terminal, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 })?)
}

/// Waits, for at most `limit`, until a read of one of the sources would not.
pub fn is_readable(sources: &[impl AsFd], limit: Duration) -> bool {
    let mut polled: Vec<_> = sources.iter().map(|source| PollFd::new(source, PollFlags::IN)).collect();
    event::poll(&mut polled, Some(&limit.try_into().unwrap_or_default())).is_ok_and(|ready| ready > 0)
}

/// What can be read without waiting, up to `limit` bytes. `None` at the end. `Stdin`'s buffer would hide input from `poll`.
pub fn read_ready(source: impl AsFd, limit: usize) -> Option<Vec<u8>> {
    if !is_readable(&[&source], Duration::ZERO) {
        return Some(Vec::new());
    }
    let mut bytes = vec![0; limit];
    let count = rustix::io::read(source, &mut bytes).ok().filter(|&count| count > 0)?;
    bytes.truncate(count);
    Some(bytes)
}
