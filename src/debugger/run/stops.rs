//! What to do at a stop: one of our breakpoints, a launch, a NaN or a crash.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Next, Run};
use crate::debugger::{Fault, Mode, Notice, Stop, console, mi::Value, nan, values};

/// Signals that a program does not go on from, beside the device's exceptions.
const FATAL_SIGNALS: [&str; 5] = ["SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL", "SIGABRT"];

impl Run<'_> {
    pub(super) fn on_stop(&mut self, at: usize, stopped: &Value, mut hit: Vec<u32>) -> Result<Next> {
        let (is_interactive, session) = (self.spec.mode.is_interactive(), &mut self.sessions[at]);
        if self.focus.is_some_and(|focus| focus != at) {
            // Another process has the prompt, and may be waiting for this one.
            session.delete(|_| true)?;
            return Ok(Next::Resume);
        }
        let mut stop = self.device.read_stop(&mut session.mi, stopped)?;
        let signal = stopped.text("signal-name");
        if let Some(signal) = signal.filter(|signal| stop.exception.is_none() && FATAL_SIGNALS.contains(signal)) {
            stop.exception = Some(format!("{signal} ({})", stopped.text("signal-meaning").unwrap_or_default()));
        }
        let has_moved = std::mem::replace(&mut self.frame, stop.frame.clone()) != stop.frame;
        let was_stuck = signal == Some("SIGINT") && self.freed.take_if(|pid| Some(*pid) == session.pid).is_some();
        if stop.device && signal == Some("SIGTRAP") && self.spec.nan_search.is_some() {
            stop.nan = session.mi.quietly(nan::read)?;
        }
        let (tracker, is_ours) = (&session.breakpoints, !hit.is_empty());
        for stray in hit.extract_if(.., |&mut number| tracker.is_stray(number, stopped)) {
            session.mi.ask(&tracker.disabling_here(stray, stopped))?.ok();
        }
        let mut own = hit.iter().filter_map(|number| tracker.own.get(number));
        match own.next() {
            _ if stop.nan.is_some() => self.found_nan(at, Stop { exception: None, ..stop }),
            _ if stop.exception.is_some() => self.crash(at, stop),
            Some(first) if first.is_probe || first.device && !stop.device => Ok(Next::Resume),
            Some(first) if stop.frame.line.is_none() => {
                self.observed.without_line.extend(&first.serves);
                // Another function of that name may have lines.
                session.mi.ask(&tracker.disabling_here(hit[0], stopped))?.ok();
                Ok(Next::Resume)
            }
            Some(first) => {
                // Two lines may begin at one instruction, as an inlined call and its callee do.
                let together = own.filter(|other| other.device == first.device).chain([first]);
                let serves: BTreeSet<_> = together.flat_map(|own| own.serves.iter().copied()).collect();
                self.hit(at, &Vec::from_iter(serves), stop)
            }
            None if is_ours => Ok(Next::Resume),
            None if was_stuck && self.raw_mode.is_none() => self.go_on(at, has_moved),
            None if signal == Some("SIGINT") => {
                self.observed.timed_out |= !is_interactive;
                self.observed.interrupted = !is_interactive;
                self.show_waiting(at)
            }
            None if stop.device && self.spec.on_launch && signal.is_none() => self.launched(at, stop),
            // A signal that only a child gets is no reason to hand it the prompt.
            None if is_interactive && (at == 0 || self.focus.is_some() || signal.is_none()) => Ok(Next::Prompt),
            None => Ok(Next::Resume),
        }
    }

    fn hit(&mut self, at: usize, serves: &[usize], stop: Stop) -> Result<Next> {
        let compiled = serves.iter().find_map(|&own| self.spec.breakpoints[own].compiled_in.as_ref());
        let stop = values::read(&mut self.sessions[at].mi, &self.spec.readings, compiled, stop)?;
        self.observed.settled.extend(serves);
        let Mode::Batch { hits: wanted } = self.spec.mode else {
            self.delete_spent(at)?;
            return self.show_stop(at, &stop);
        };
        for &position in serves {
            if self.hits[position] < wanted {
                self.hits[position] += 1;
                let location = Some(self.spec.breakpoints[position].location.clone());
                self.observed.stops.push(Stop { location, ..stop.clone() });
            }
        }
        if !self.spec.on_launch && self.hits.iter().all(|&hits| hits == wanted) {
            return Ok(Next::End);
        }
        self.delete_spent(at)?;
        Ok(Next::Resume)
    }

    /// Deletes the probes of breakpoints that have stopped, and a batch's breakpoints that have stopped often enough.
    pub(super) fn delete_spent(&mut self, at: usize) -> Result<()> {
        let is_done = |position: &usize| matches!(self.spec.mode, Mode::Batch { hits } if self.hits[*position] == hits);
        let has_stopped = |position: &usize| self.observed.settled.contains(position);
        self.sessions[at].delete(|own| own.serves.iter().all(|at| is_done(at) || own.is_probe && has_stopped(at)))
    }

    fn launched(&mut self, at: usize, stop: Stop) -> Result<Next> {
        self.observed.saw_launch = true;
        let Mode::Batch { hits } = self.spec.mode else { return Ok(Next::Prompt) };
        let is_same_kernel = |other: &&Stop| other.location.is_none() && other.frame.function == stop.frame.function;
        if self.observed.stops.iter().filter(is_same_kernel).count() < hits {
            self.observed.stops.push(values::read(&mut self.sessions[at].mi, &self.spec.readings, None, stop)?);
        }
        Ok(Next::Resume)
    }

    fn found_nan(&mut self, at: usize, stop: Stop) -> Result<Next> {
        let stop = self.sessions[at].mi.quietly(|mi| values::read_crash(mi, &self.spec, stop, Fault::default()))?;
        self.observed.nan.get_or_insert_with(|| stop.clone());
        if self.spec.mode.is_interactive() {
            return self.show_stop(at, &stop);
        }
        self.observed.stops.push(stop);
        Ok(Next::End)
    }

    pub(super) fn crash(&mut self, at: usize, stop: Stop) -> Result<Next> {
        let (mi, exception) = (&mut self.sessions[at].mi, stop.exception.clone().unwrap_or_default());
        let fault = if stop.device { self.device.read_fault(mi, &exception, &self.spec)? } else { Fault::default() };
        let stop = mi.quietly(|mi| values::read_crash(mi, &self.spec, stop, fault))?;
        (self.observed.signal, self.observed.crash) = (Some(exception), Some(stop.clone()));
        if !self.spec.mode.is_interactive() {
            // With breakpoints, `stops` holds only those, so that nobody takes a crash for one.
            self.observed.stops.extend(self.spec.breakpoints.is_empty().then_some(stop));
            return Ok(Next::End);
        }
        if stop.inexact && self.spec.ends_on_warp_fault { Ok(Next::End) } else { self.show_stop(at, &stop) }
    }

    /// Gives the user the prompt, after the source of their first stop and whatever was read.
    fn show_stop(&mut self, at: usize, stop: &Stop) -> Result<Next> {
        let is_first = self.focus != Some(at);
        self.give_prompt(at)?;
        let is_trap = stop.exception.is_some() || stop.nan.is_some();
        if is_first || is_trap {
            let place = stop.frame.file.as_ref().zip(stop.frame.line).filter(|_| is_trap);
            let place = place.map(|(file, line)| format!("'{}':{line}", file.display())).unwrap_or_default();
            let source = self.sessions[at].mi.printed(&format!("with pagination off -- list {place}"))?;
            self.above_prompt(|| console::emit(source.as_bytes()))?;
        }
        if is_trap || self.spec.readings != Default::default() {
            self.tell(Notice::Stopped(stop))?;
        }
        Ok(Next::Wait)
    }
}
