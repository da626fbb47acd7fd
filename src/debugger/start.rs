//! Starting the debugger, with a terminal of its own or with none.

use std::{
    fs::File,
    io::{self, IsTerminal},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    path::Path,
    process::Command,
};

use anyhow::{Context, Result};

use super::{
    Entry, LaunchSpec, MiClient,
    console::{self, Console},
    script::SHELL,
};
use crate::base::{
    process,
    terminal::{self, Pty},
};

pub(super) fn debugger(spec: &LaunchSpec) -> Result<MiClient> {
    let second = has_terminal(spec).then(Pty::open).transpose()?;
    let mut command = command(spec, second.as_ref().map_or(Path::new(""), |pty| &pty.path));
    let (channel, pty) = match &second {
        Some(second) => {
            terminal::make_raw(&second.slave, false)?;
            (second.master.try_clone()?, Some(on_terminal(&mut command)?))
        }
        None => (on_socket(&mut command)?, None),
    };
    let child = process::ending_with_us(&mut command).spawn().context("cannot start the debugger")?;
    let console = spec.mode.is_interactive().then(|| Console::new(pty));
    Ok(MiClient::new(child, channel, second.map(|pty| pty.slave), console))
}

/// The debugger's command line. With a terminal, GDB/MI is a second interface, on the pseudo-terminal `channel`.
pub fn command(spec: &LaunchSpec, channel: &Path) -> Command {
    let mut command = Command::new(&spec.debugger.path);
    command.arg("-q").args((!spec.mode.is_interactive()).then_some("-nx")).env("SHELL", SHELL);
    if has_terminal(spec) {
        command.args(["-ex", &format!("new-ui mi3 {}", channel.display())]);
    } else {
        command.arg("--interpreter=mi3");
    }
    match spec.entry {
        Entry::Run | Entry::Server { .. } => command.arg("--args").arg(&spec.program).args(&spec.arguments),
        // As a command, attaching to a process that uses CUDA crashes cuda-gdb under GDB/MI, or never returns.
        Entry::Attach { pid } => command.arg(format!("--pid={pid}")),
        Entry::Child { .. } | Entry::Core { .. } => &mut command,
    };
    command
}

pub(super) fn has_terminal(spec: &LaunchSpec) -> bool {
    spec.mode.is_interactive() && console::has_terminal()
}

/// Gives the debugger a terminal of its own.
fn on_terminal(command: &mut Command) -> Result<File> {
    let pty = Pty::open()?;
    pty.copy_our_settings();
    terminal::resize(&pty.master, terminal::size())?;
    let master = pty.give_to(command)?;
    if !io::stderr().is_terminal() {
        command.stderr(io::stderr());
    }
    Ok(master)
}

/// Gives the debugger a socket for its input and output. Ours wait for the program as descriptors 8 and 9.
fn on_socket(command: &mut Command) -> Result<File> {
    let (ours, theirs) = UnixStream::pair()?;
    let theirs = rustix::io::fcntl_dupfd_cloexec(theirs, 10)?;
    // SAFETY: these are bare system calls, which are safe between fork and exec.
    unsafe {
        command.pre_exec(move || {
            for (from, to) in [(0, 8), (1, 9), (theirs.as_raw_fd(), 0), (0, 1)] {
                libc::dup2(from, to);
            }
            // cuda-gdb crashes if it is ended by a signal, and must leave no core in the user's folder.
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            Ok(())
        })
    };
    Ok(OwnedFd::from(ours).into())
}
