//! A launcher or scheduler command that does not outlive its owner.

use std::{
    process::{Child, Command, ExitStatus},
    time::Duration,
};

use anyhow::{Context, Result};
use rustix::process::{self, Pid, Signal};
use wait_timeout::ChildExt;

use crate::base::{process::ending_with_us, rank};

/// How long a launcher gets to end its ranks, once it has been told to.
const GRACE: Duration = Duration::from_secs(10);

/// A command that starts ranks, and ends when cubreak does.
pub(super) fn launcher(words: &[String]) -> Result<Command> {
    let (program, arguments) = words.split_first().context("there is no command to start the job")?;
    let mut command = Command::new(program);
    ending_with_us(command.args(arguments));
    for name in rank::variables() {
        command.env_remove(name);
    }
    Ok(command)
}

pub(super) struct Started(Child);

impl Started {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        command.spawn().map(Self).with_context(|| format!("cannot run {}", command.get_program().display()))
    }

    /// `None` while it runs.
    pub fn status(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.0.try_wait()?)
    }

    /// Gives it this long to end by itself, and then ends it.
    pub fn allow(mut self, time: Duration) {
        self.0.wait_timeout(time).ok();
    }

    /// Signals the process group that it leads, since it may be a script around the real launcher.
    fn signal(&self, signal: Signal) {
        let own = Pid::from_child(&self.0);
        process::kill_process_group(own, signal).or_else(|_| process::kill_process(own, signal)).ok();
    }
}

impl Drop for Started {
    fn drop(&mut self) {
        for signal in [Signal::TERM, Signal::KILL] {
            if matches!(self.0.try_wait(), Ok(None)) {
                self.signal(signal);
                self.0.wait_timeout(GRACE).ok();
            }
        }
    }
}
