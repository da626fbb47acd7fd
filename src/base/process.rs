//! Running other programs.

use std::{
    io::{Read, Seek},
    process::{Command, ExitStatus, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use wait_timeout::ChildExt;

/// What a finished program left behind.
pub struct Finished {
    pub status: ExitStatus,
    /// Its standard output and error, in the order that it wrote them.
    pub output: String,
}

/// Runs `command` to its end with no input. Past `limit` it is killed, which is an error.
pub fn capture(command: &mut Command, limit: Option<Duration>) -> Result<Finished> {
    let name = command.get_program().to_string_lossy().into_owned();
    // A file, not a pipe: a grandchild that outlives the program cannot keep us waiting.
    let mut log = tempfile::tempfile().context("cannot create a temporary file")?;
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
    let mut child = command.spawn().with_context(|| format!("cannot run {name}"))?;
    let status = match limit {
        None => child.wait()?,
        Some(limit) => match child.wait_timeout(limit)? {
            Some(status) => status,
            None => {
                // No wait after the kill: a process stuck in the GPU driver never ends.
                child.kill()?;
                bail!("{name} gave no answer in {} s", limit.as_secs());
            }
        },
    };
    let mut bytes = Vec::new();
    log.rewind()?;
    log.read_to_end(&mut bytes)?;
    Ok(Finished { status, output: String::from_utf8_lossy(&bytes).into_owned() })
}
