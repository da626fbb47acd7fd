//! A session with no terminal: stop, read values, go on or exit.

use std::{collections::HashMap, time::Instant};

use anyhow::{Context, Result};

use super::{
    Entry, Hook, Outcome, Questions, Session, Stop,
    ending::Observed,
    fault::{Fault, INQUIRY},
    mi::Value,
    traps::{self, Trap},
    wire::Wire,
};

/// Signals that a program does not go on from, beside the GPU's exceptions.
const FATAL_SIGNALS: [&str; 6] = ["SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL", "SIGABRT", "SIGINT"];

/// A session that is under way.
struct Batch<'a> {
    wire: Wire,
    session: &'a Session,
    questions: &'a Questions,
    /// By gdb's numbers.
    traps: HashMap<String, &'a Trap>,
    hooks: HashMap<String, &'a Hook>,
    /// For each of the session's breakpoints.
    hits: Vec<usize>,
    stops: Vec<Stop>,
    observed: Observed,
}

pub(super) fn run(session: &Session, questions: &Questions) -> Result<Outcome> {
    let (started, traps) = (Instant::now(), traps::of(session));
    let deadline = questions.timeout.and_then(|timeout| started.checked_add(timeout));
    let mut batch = Batch::prepare(Wire::open(session, deadline)?, session, questions, &traps)?;
    batch.wire.script(&session.entry.commands()?)?;
    match session.entry {
        Entry::Core { .. } => batch.read_core()?,
        Entry::Run => batch.follow("-exec-run", deadline)?,
        Entry::Server { .. } | Entry::Attach { .. } => batch.follow("-exec-continue", deadline)?,
    }
    let refused: Vec<_> = batch.refused_conditions().collect();
    batch.observed.refused.extend(refused);
    let Batch { mut wire, hits, stops, mut observed, .. } = batch;
    observed.log = std::mem::take(&mut wire.log);
    Ok(observed.outcome(session, &traps, stops, (0..hits.len()).filter(|&at| hits[at] == 0)))
}

impl<'a> Batch<'a> {
    /// Gives gdb the settings and breakpoints.
    fn prepare(mut wire: Wire, session: &'a Session, questions: &'a Questions, traps: &'a [Trap]) -> Result<Self> {
        for command in session.settings()? {
            wire.console(&command)?;
        }
        wire.script(&session.setup)?;
        let traps = traps.iter().map(|trap| Ok((wire.set_breakpoint(&trap.command)?, trap))).collect::<Result<_>>()?;
        let hooks = session.hooks.iter().map(|hook| Ok((wire.set_breakpoint(&format!("break {}", hook.place))?, hook)));
        let (hooks, hits) = (hooks.collect::<Result<_>>()?, vec![0; session.breakpoints.len()]);
        Ok(Self { wire, session, questions, traps, hooks, hits, stops: Vec::new(), observed: Observed::default() })
    }

    /// Starts the program, and resumes it for as long as there is more to learn.
    fn follow(&mut self, start: &str, deadline: Option<Instant>) -> Result<()> {
        // An attach that failed has said why only in the log.
        self.wire
            .demand(start)
            .with_context(|| format!("the program did not start after:\n{}", self.wire.last_words()))?;
        while let Some(stopped) = self.wire.event("stopped", deadline)? {
            if !self.goes_on_from(&stopped)? {
                return Ok(());
            }
            self.wire.demand("-exec-continue")?;
        }
        self.observed.timed_out = true;
        Ok(())
    }

    fn goes_on_from(&mut self, stopped: &Value) -> Result<bool> {
        let (reason, signal) = (stopped.text("reason").unwrap_or_default(), stopped.text("signal-name"));
        if reason.starts_with("exited") {
            // gdb gives the code in octal.
            let code = i64::from_str_radix(stopped.text("exit-code").unwrap_or("0"), 8);
            self.observed.exit_code = code.ok().filter(|_| signal.is_none());
            self.observed.signal = signal.map(Into::into);
            return Ok(false);
        }
        let (stop, number) = (Stop::read(stopped), stopped.text("bkptno").unwrap_or_default());
        if let Some(hook) = self.hooks.get(number) {
            self.wire.script(&hook.commands)?;
        }
        match (self.traps.get(number).copied(), signal) {
            (Some(trap), _) if trap.device && !stop.device => {}
            (Some(trap), _) if trap.is_probe => {
                self.observed.entered.extend(&trap.breakpoints);
                trap.measures().try_for_each(|command| self.wire.printed(&command).map(drop))?;
                self.wire.demand(&format!("-break-delete {number}"))?;
            }
            (Some(trap), _) if self.has_failed(trap)? => self.observed.refused.extend(&trap.breakpoints),
            (Some(trap), _) if stop.frame.line.is_none() => {
                self.observed.without_line.extend(&trap.breakpoints);
                // Another function of that name may have lines.
                let place = stopped.text("locno").map_or(number.into(), |place| format!("{number}.{place}"));
                self.wire.console(&format!("disable {place}"))?;
            }
            (Some(trap), _) => return self.hit(trap, stop),
            (None, Some(signal)) if stop.device || FATAL_SIGNALS.contains(&signal) => {
                let meaning = stopped.text("signal-meaning").unwrap_or_default();
                let name = if stop.device { meaning.into() } else { format!("{signal} ({meaning})") };
                self.crash(name, stop)?;
                return Ok(false);
            }
            (None, _) if stop.device && self.session.on_launch => self.launched(stop)?,
            (None, _) => {}
        }
        Ok(true)
    }

    fn has_failed(&mut self, trap: &Trap) -> Result<bool> {
        let Some(result) = &trap.result else { return Ok(false) };
        Ok(self.wire.evaluate(result)?.is_ok_and(|value| value == "-1"))
    }

    /// Says whether any stop is still wanted.
    fn hit(&mut self, trap: &Trap, stop: Stop) -> Result<bool> {
        let (stop, wanted) = (self.questions.answer(&mut self.wire, stop)?, self.questions.hits);
        for &at in &trap.breakpoints {
            if self.hits[at] < wanted {
                self.hits[at] += 1;
                self.stops.push(Stop { location: Some(self.session.breakpoints[at].location.clone()), ..stop.clone() });
            }
        }
        let is_done = |at: &usize| self.hits[*at] == wanted;
        if !self.session.on_launch && (0..self.hits.len()).all(|at| is_done(&at)) {
            return Ok(false);
        }
        for (number, _) in self.traps.extract_if(|_, trap| trap.breakpoints.iter().all(is_done)) {
            self.wire.ask(&format!("-break-delete {number}"))?.ok();
        }
        Ok(true)
    }

    fn launched(&mut self, stop: Stop) -> Result<()> {
        let is_same_kernel = |other: &&Stop| other.location.is_none() && other.frame.function == stop.frame.function;
        if self.stops.iter().filter(is_same_kernel).count() < self.questions.hits {
            self.stops.push(self.questions.answer(&mut self.wire, stop)?);
        }
        Ok(())
    }

    fn crash(&mut self, name: String, stop: Stop) -> Result<()> {
        if stop.device {
            let answers: String = INQUIRY.iter().map(|command| self.wire.printed(command)).collect::<Result<_>>()?;
            self.observed.fault = Some(Fault::named(&name, &answers));
        }
        let stop = Stop { exception: Some(name), ..stop };
        let stop = self.questions.answer_crash(&mut self.wire, stop, self.observed.fault.as_ref(), self.session)?;
        // With breakpoints, `stops` holds only those, so that nobody takes a crash for one.
        self.stops.extend(self.session.breakpoints.is_empty().then(|| stop.clone()));
        self.observed.signal = stop.exception.clone();
        self.observed.crash = Some(stop);
        Ok(())
    }

    /// No event tells of the thread that a core file has in focus.
    fn read_core(&mut self) -> Result<()> {
        let mut index = |name: &str| -> Result<_> {
            let printed = self.wire.printed(&format!(r#"printf "%d,%d,%d", {name}.x, {name}.y, {name}.z"#))?;
            Ok(Some(printed.parse().ok().context("no GPU thread was running when that core file was made")?))
        };
        let stop = Stop { device: true, block: index("blockIdx")?, thread: index("threadIdx")?, ..Stop::default() };
        let name = Fault::read(&self.wire.log).map(|fault| fault.name);
        let assert = || self.wire.log.contains("Assertion failed").then(|| "Warp Assert".into());
        self.crash(name.or_else(assert).unwrap_or("an unnamed exception".into()), stop)
    }

    /// The breakpoints whose condition gdb refused at every place that their line has.
    fn refused_conditions(&self) -> impl Iterator<Item = usize> {
        let places: Vec<_> = self.wire.changes.iter().flat_map(Value::with_descendants).collect();
        let is_refused = move |&(number, trap): &(&String, &&Trap)| {
            let (prefix, line) = (format!("{number}."), trap.line.to_string());
            let own = places.iter().filter(|place| {
                place.text("number").is_some_and(|own| own == number || own.starts_with(&prefix))
                    && place.text("line") == Some(&line)
            });
            let states: Vec<_> = own.filter_map(|place| place.text("enabled")).collect();
            !trap.is_probe && !states.is_empty() && states.iter().all(|state| state.starts_with('N'))
        };
        self.traps.iter().filter(is_refused).flat_map(|(_, trap)| trap.breakpoints.iter().copied())
    }
}
