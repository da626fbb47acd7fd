//! What to do when nothing moves: the program hangs, or the debugger is stuck.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Next, Run};
use crate::{
    base::process,
    debugger::{Notice, values},
};

const STEPS: [&str; 12] = ["n", "next", "s", "step", "ni", "nexti", "si", "stepi", "u", "until", "advance", "finish"];
/// Once the time is up, how long a busy debugger gets to stop the program, and then to say where it is.
const TO_STOP: Duration = Duration::from_secs(2);
const TO_LOOK: Duration = Duration::from_secs(8);

impl Run<'_> {
    /// Interrupts the program, and finds the process that has something to show.
    pub(super) fn explain_hang(&mut self) -> Result<Next> {
        let is_interactive = self.spec.mode.is_interactive();
        let deadline = (!is_interactive).then(|| Instant::now() + TO_STOP + TO_LOOK);
        let candidates: Vec<_> = self.focus.map_or_else(|| (0..self.sessions.len()).rev().collect(), |at| vec![at]);
        for &at in &candidates {
            let session = &mut self.sessions[at];
            session.mi.deadline = deadline;
            if session.has_exited || !session.mi.interrupt(if is_interactive { TO_LOOK } else { TO_STOP })? {
                continue;
            }
            session.forget_stop();
            self.read_waiting(at)?;
            if !self.observed.waiting.is_empty() || Some(&at) == candidates.last() {
                return self.prompt_after_hang(at);
            }
            self.sessions[at].resume()?;
        }
        self.deadline = None;
        Ok(if is_interactive { Next::Wait } else { Next::End })
    }

    pub(super) fn show_waiting(&mut self, at: usize) -> Result<Next> {
        self.read_waiting(at)?;
        self.prompt_after_hang(at)
    }

    fn read_waiting(&mut self, at: usize) -> Result<()> {
        self.observed.waiting = self.sessions[at].mi.quietly(|mi| {
            let on_device = self.device.waiting(mi, &self.spec)?;
            if on_device.is_empty() { values::waiting_on_host(mi, &self.spec) } else { Ok(on_device) }
        })?;
        Ok(())
    }

    fn prompt_after_hang(&mut self, at: usize) -> Result<Next> {
        if !self.spec.mode.is_interactive() {
            return Ok(Next::End);
        }
        self.give_prompt(at)?;
        let waiting = std::mem::take(&mut self.observed.waiting);
        self.tell(Notice::Waiting(&waiting))?;
        Ok(Next::Wait)
    }

    /// At a terminal the debugger's commands are not seen, so the user is left to repeat theirs.
    pub(super) fn free(&mut self, at: usize) -> Result<()> {
        let (is_freed, pid) = (self.raw_mode.is_none(), self.sessions[at].pid);
        if is_freed {
            process::interrupt(&self.sessions[at].mi.child);
        }
        if std::mem::replace(&mut self.freed, pid) == pid { Ok(()) } else { self.tell(Notice::Stalled { is_freed }) }
    }

    /// Takes up what the debugger was doing when it got stuck. `has_moved` is whether that has left its line.
    pub(super) fn go_on(&mut self, at: usize, has_moved: bool) -> Result<Next> {
        let verb = self.command.first().and_then(|line| line.split_whitespace().next()).unwrap_or_default();
        if self.focus != Some(at) || !STEPS.contains(&verb) {
            return Ok(Next::Resume);
        }
        if has_moved { Ok(Next::Prompt) } else { self.sessions[at].run_command(&self.command).map(|()| Next::Wait) }
    }
}
