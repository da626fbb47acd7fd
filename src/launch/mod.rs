//! Running a program under cuda-gdb until it stops.
//!
//! A [`Session`] says what to run and where to stop. [`interactive`] hands the user an ordinary
//! cuda-gdb; [`batch`] drives one through GDB/MI and reads values; [`unattended`] runs it with no debugger.

mod batch;
mod debugger;
mod ending;
mod fault;
pub mod interactive;
pub mod mi;
pub mod pools;
mod questions;
mod sanitizer;
pub mod scratch;
mod session;
mod stop;
mod traps;
pub mod trial;
mod unattended;
mod wire;

use std::time::Duration;

use anyhow::Result;
pub use debugger::Debugger;
pub use ending::Outcome;
pub use fault::check_core;
pub use questions::Questions;
pub use sanitizer::Checker;
use serde::{Deserialize, Serialize};
pub use session::{Breakpoint, Entry, Hook, Session};
pub use stop::Stop;
pub use unattended::Watch;

/// What is done with a session.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Mode {
    Interactive,
    Batch(Questions),
    Unattended(Watch),
}

impl Mode {
    pub fn needs_terminal(&self) -> bool {
        matches!(self, Self::Interactive)
    }

    pub fn timeout(&self) -> Option<Duration> {
        match self {
            Self::Interactive => None,
            Self::Batch(questions) => questions.timeout,
            Self::Unattended(watch) => watch.timeout,
        }
    }
}

/// What [`run`] would start.
pub struct Rehearsal {
    /// A line of shell.
    pub command: String,
    /// The gdb script that it names.
    pub script: Option<String>,
}

pub fn rehearse(session: &Session, mode: &Mode) -> Result<Rehearsal> {
    let (command, script) = match mode {
        Mode::Unattended(watch) => (watch.command(session, "report.xml".as_ref()), None),
        _ => (interactive::command(session, interactive::SCRIPT.as_ref()), Some(interactive::script(session, None)?)),
    };
    Ok(Rehearsal { command: crate::base::process::shown(&command), script })
}

/// Runs a session on this machine.
pub fn run(session: &Session, mode: &Mode) -> Result<Outcome> {
    match mode {
        Mode::Interactive => interactive::run(session),
        Mode::Batch(questions) => batch::run(session, questions),
        Mode::Unattended(watch) => unattended::run(session, watch),
    }
}
