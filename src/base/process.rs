//! Running other programs.

use std::{
    env, fs,
    io::{Read, Seek},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process};
use wait_timeout::ChildExt;

use super::{files, text};

/// What a finished program left behind.
pub struct Finished {
    pub status: ExitStatus,
    /// Its standard output and error, in the order that it wrote them.
    pub output: String,
}

/// A program on `PATH`. A relative entry, such as `.` or an empty one, is passed over: a checkout could fill it.
pub fn find(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH")?;
    let folders = env::split_paths(&path).filter(|folder| folder.is_absolute() || folder.starts_with("~"));
    which::which_in(name, env::join_paths(folders).ok(), "/").ok()
}

/// A program on `PATH`, to be started in the root folder. In a checkout, its files could choose what else is run:
/// as cargo's configuration, or through a relative entry of `PATH` or `LD_LIBRARY_PATH`.
pub fn outside_checkout(name: &str) -> Option<Command> {
    let mut command = Command::new(find(name)?);
    command.current_dir("/");
    Some(command)
}

/// cubreak's own executable, for the processes that are to start it again.
pub fn own_program() -> Result<PathBuf> {
    env::current_exe().context("cannot tell where cubreak itself is")
}

/// Runs `command` to its end with no input. Past `limit` it is killed, which is an error.
pub fn capture(command: &mut Command, limit: Option<Duration>) -> Result<Finished> {
    capture_from(Stdio::null(), command, limit)
}

/// As [`capture`], with this input.
pub fn capture_from(input: Stdio, command: &mut Command, limit: Option<Duration>) -> Result<Finished> {
    let name = command.get_program().to_string_lossy().into_owned();
    let log = Log::in_folder(&tempfile::env::temp_dir())?;
    log.attach(command.stdin(input))?;
    let mut child = command.spawn().with_context(|| format!("cannot run {name}"))?;
    let status = match limit {
        None => child.wait()?,
        Some(limit) => match child.wait_timeout(limit)? {
            Some(status) => status,
            None => {
                // No wait after the kill: a process stuck in the GPU driver never ends.
                kill_tree(child.id());
                bail!("{name} gave no answer in {} s", limit.as_secs());
            }
        },
    };
    log.finish(status)
}

/// Takes a program's output. A file, not a pipe: a grandchild that outlives the program cannot keep us waiting.
pub struct Log(fs::File);

impl Log {
    pub fn in_folder(folder: &Path) -> Result<Self> {
        let file = tempfile::tempfile_in(folder).with_context(|| format!("cannot write to {}", folder.display()))?;
        // A script may open it again, as `/dev/stderr`.
        rustix::fs::fcntl_setfl(&file, rustix::fs::OFlags::APPEND)?;
        Ok(Self(file))
    }

    pub fn attach(&self, command: &mut Command) -> Result<()> {
        command.stdout(self.0.try_clone()?).stderr(self.0.try_clone()?);
        Ok(())
    }

    pub fn finish(mut self, status: ExitStatus) -> Result<Finished> {
        let mut bytes = Vec::new();
        self.0.rewind()?;
        self.0.read_to_end(&mut bytes)?;
        Ok(Finished { status, output: String::from_utf8_lossy(&bytes).into_owned() })
    }
}

/// Has the program told to end when cubreak does, however that happens, so that no GPU stays held.
pub fn ending_with_us(command: &mut Command) -> &mut Command {
    // SAFETY: `prctl` is safe to call between fork and exec.
    unsafe {
        command.pre_exec(|| {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM);
            Ok(())
        })
    }
}

/// Does to a program what Ctrl-C would.
pub fn interrupt(child: &Child) {
    kill_process(Pid::from_child(child), Signal::INT).ok();
}

/// Sends a signal that ends a program's waiting, and has no other effect.
pub fn wake(child: &Child) {
    kill_process(Pid::from_child(child), Signal::CHILD).ok();
}

/// Kills a program and all that it has started, where they cannot be given a process group of their own.
pub fn kill_tree(pid: u32) {
    // Parents go first, or a script would carry on with its next command.
    for pid in [pid].into_iter().chain(descendants(pid)).filter_map(|pid| Pid::from_raw(pid as i32)) {
        kill_process(pid, Signal::KILL).ok();
    }
}

/// The processes below one, each before its own children.
pub fn descendants(pid: u32) -> Vec<u32> {
    let threads = files::entries(format!("/proc/{pid}/task").as_ref());
    let children: String = threads.filter_map(|thread| fs::read_to_string(thread.join("children")).ok()).collect();
    let children = children.split_whitespace().filter_map(|child| child.parse().ok());
    children.flat_map(|child| [child].into_iter().chain(descendants(child))).collect()
}

/// A command as a line of shell.
pub fn shown(command: &Command) -> String {
    text::command_line([command.get_program()].into_iter().chain(command.get_args()).map(|word| word.to_string_lossy()))
}

/// As [`shown`], with the folder and the variables that it sets.
pub fn shown_with_variables(command: &Command) -> String {
    let folder = command.get_current_dir().map(|folder| format!("cd {} && ", text::quoted_path(folder)));
    let variables = command.get_envs().filter_map(|(name, value)| {
        Some(format!("{}={} ", name.to_string_lossy(), text::quoted(&value?.to_string_lossy())))
    });
    folder.into_iter().chain(variables).chain([shown(command)]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrapper_that_runs_out_of_time_leaves_nothing_behind() {
        let (mut ours, theirs) = std::io::pipe().unwrap();
        let mut wrapper = Command::new("sh");
        wrapper.args(["-c", "(sleep 30; echo late >&0); :"]);
        assert!(capture_from(theirs.into(), &mut wrapper, Some(Duration::from_secs(3))).is_err());
        drop(wrapper);
        assert_eq!(ours.read(&mut [0]).unwrap(), 0);
    }
}
