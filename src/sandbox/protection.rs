//! What keeps a build from the user's files on this machine.

use std::{fmt, process::Command};

use anyhow::{Result, ensure};
use serde::Serialize;

use super::{Reads, confine, run_once};
use crate::base::workspace::Scratch;

#[derive(Serialize)]
pub struct Protection {
    /// Whether a write was seen to go to cubreak's own folder in place of its file.
    redirects: bool,
    landlock: bool,
    /// Why it was not, and so why no build is run.
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<String>,
}

impl Protection {
    pub fn here() -> Self {
        let failure = try_write().err().map(|error| format!("{error:#}"));
        Self { redirects: failure.is_none(), landlock: confine::has_landlock(), failure }
    }
}

fn try_write() -> Result<()> {
    let scratch = Scratch::new()?;
    let (workspace, outside) = (scratch.path().join("workspace"), scratch.path().join("outside"));
    std::fs::create_dir(&workspace)?;
    let finished =
        run_once(Command::new("/bin/sh").args(["-c", "echo > \"$0\""]).arg(&outside), &workspace, Reads::Traced)?;
    ensure!(finished.status.success(), "{}", finished.output.trim());
    ensure!(!outside.exists(), "a write was not redirected");
    Ok(())
}

impl fmt::Display for Protection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.failure, self.landlock) {
            (Some(failure), _) => write!(f, "none: {failure}"),
            (None, true) => f.write_str("seccomp and ptrace redirect a build's writes, and Landlock forbids any other"),
            (None, false) => f.write_str("seccomp and ptrace redirect a build's writes (Landlock is not available)"),
        }
    }
}
