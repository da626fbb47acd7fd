//! Runs a project's commands so that they see the user's files at their own paths and can change none.
//!
//! A seccomp filter stops every system call that names a file, and a tracer sends those that would
//! write to a [`Layer`] in cubreak's own folder. That holds for any language and any path, and needs
//! no privilege, no user namespace and no recent kernel. Where there is Landlock, it forbids
//! such writes as well.

mod calls;
mod confine;
mod layer;
mod listing;
mod protection;
mod redirect;
mod stamps;
mod tracee;
mod tracer;
mod view;

use std::{
    io::Write,
    path::Path,
    process::{Command, Stdio},
    thread,
};

use anyhow::{Context, Result, anyhow};
pub use confine::{SUBCOMMAND, start};
pub use layer::Layer;
pub use protection::Protection;
pub use stamps::Stamps;
pub use view::{Touched, View};

use crate::base::process::{self, Finished, Log};

/// Following a long path recurses once for each of its parts.
const TRACER_STACK: usize = 32 << 20;

/// What a command's reads see.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reads {
    /// What was written to the layer. Each costs a stop, and is noted as an input.
    Traced,
    /// The user's files alone, at full speed. That serves a compiler whose output goes to the workspace.
    Direct,
}

/// Runs a command whose stray writes nothing will need, and discards them.
pub fn run_once(command: &Command, workspace: &Path, reads: Reads) -> Result<Finished> {
    let folder = tempfile::Builder::new().prefix(".layer").tempdir_in(workspace)?;
    let layer = Layer::at(workspace, folder.path());
    let finished = run(command, &mut View::open(&layer)?, reads);
    layer.clear().and(finished)
}

/// Runs `command` to its end in the view, with no input. Whatever it leaves running is killed, also if cubreak is.
pub fn run(command: &Command, view: &mut View, reads: Reads) -> Result<Finished> {
    let temporary = view.layer().temporary_folder()?;
    let log = Log::in_folder(&temporary)?;
    let mut starter = Command::new(process::own_program()?);
    starter.arg(SUBCOMMAND).args([view.layer().workspace(), command.get_current_dir().unwrap_or(".".as_ref())]);
    starter.arg(command.get_program()).args(command.get_args());
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => starter.env(name, value),
            None => starter.env_remove(name),
        };
    }
    starter.envs(["TMPDIR", "TMP", "TEMP"].map(|name| (name, &temporary)));
    // A tool that the build made with AddressSanitizer could not trace itself for the leak check.
    starter.env("LSAN_OPTIONS", "detect_leaks=0");
    log.attach(starter.stdin(Stdio::piped()))?;

    // The kernel kills what is still traced when this thread ends.
    let trace = || -> Result<_> {
        let mut child = starter.spawn().context("cannot start cubreak again")?;
        let mut go = child.stdin.take().context("it has no input")?;
        if let Err(error) = tracer::attach(child.id()) {
            drop(go);
            child.wait()?;
            return Err(anyhow!(
                "cubreak cannot protect your files from a build here, so it runs none: ptrace is denied ({error})\n\
                 allow ptrace of child processes, as a debugger needs too: kernel.yama.ptrace_scope 0 or 1, or \
                 `docker run --cap-add SYS_PTRACE`; on a cluster, try a compute node"
            ));
        }
        go.write_all(&[reads as u8])?;
        drop(go);
        tracer::follow(child.id(), view).context("cannot follow the build")
    };
    let status = thread::scope(|scope| {
        let tracer = thread::Builder::new().stack_size(TRACER_STACK).spawn_scoped(scope, trace)?;
        tracer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })?;
    log.finish(status)
}
