//! Following a program from its start to the end of the session, with or without a prompt.

mod hang;
mod stops;

use std::{
    io,
    os::fd::AsFd,
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::{
    Device, Entry, Frame, LaunchSpec, Notice, Notify, Observed, Rebuild,
    children::Listener,
    client::Silence,
    console::{self, Console},
    session::{Event, Session},
    typed::REBUILD_STATUS,
};
use crate::base::{
    process,
    signals::Caught,
    terminal::{self, RawMode},
};

const CTRL_C: u8 = 3;
const TICK: Duration = Duration::from_millis(100);
/// How long a debugger gets to exit once the time is up.
const TO_EXIT: Duration = Duration::from_secs(2);

/// What to do after an event.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Next {
    Resume,
    /// Leave the program as it is, for the user.
    Prompt,
    Wait,
    End,
}

struct Run<'a> {
    spec: LaunchSpec,
    device: &'a dyn Device,
    notify: Notify<'a>,
    /// The program's own, and then its children's.
    sessions: Vec<Session>,
    listener: Option<Listener>,
    /// The session whose prompt the user has been given.
    focus: Option<usize>,
    has_prompted: bool,
    raw_mode: Option<RawMode>,
    deadline: Option<Instant>,
    /// For each breakpoint.
    hits: Vec<usize>,
    /// The user's last command on standard input, and the frame of the last stop.
    command: Vec<String>,
    frame: Frame,
    /// The process whose debugger has been interrupted because it was stuck, until it stops.
    freed: Option<u32>,
    observed: Observed,
}

/// Runs a program under the debugger, on this machine.
pub fn run(spec: &LaunchSpec, device: &dyn Device, notify: Notify) -> Result<Observed> {
    let mut spec = spec.clone();
    let listener = spec.children.clone().map(|children| Listener::open(&children, &mut spec)).transpose()?;
    let mut run = Run {
        deadline: spec.timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
        hits: vec![0; spec.breakpoints.len()],
        sessions: vec![Session::start(&spec)?],
        spec,
        device,
        notify,
        listener,
        focus: None,
        has_prompted: false,
        raw_mode: None,
        command: Vec::new(),
        frame: Frame::default(),
        freed: None,
        observed: Observed::default(),
    };
    let result = run.follow();
    run.finish(result)
}

impl Run<'_> {
    fn follow(&mut self) -> Result<()> {
        self.sessions[0].prepare(&self.spec, self.device, self.deadline)?;
        let ctrl_c = Caught::new(SIGINT)?;
        if self.spec.mode.is_interactive() && console::has_terminal() {
            self.raw_mode = Some(RawMode::enter(false)?);
        }
        // The terminal must not be left raw.
        let kill = self.raw_mode.as_ref().map(|_| Caught::new(SIGTERM)).transpose()?;
        let mut next = match self.spec.entry {
            Entry::Core { .. } => {
                let stop = self.device.read_core(&mut self.sessions[0].mi)?;
                self.crash(0, stop)?
            }
            _ => Next::Resume,
        };
        next = self.act(0, next)?;
        while next != Next::End {
            self.wait();
            ensure!(!kill.as_ref().is_some_and(Caught::has_arrived), "cubreak was told to end");
            self.observed.interrupted = ctrl_c.has_arrived() && !self.spec.mode.is_interactive();
            next = if self.observed.interrupted || self.deadline.is_some_and(|deadline| deadline < Instant::now()) {
                self.observed.timed_out = true;
                self.explain_hang()?
            } else {
                self.step()?
            };
        }
        Ok(())
    }

    /// Waits until there may be something to do.
    fn wait(&self) {
        let stdin = io::stdin();
        let mut sources: Vec<_> = self.sessions.iter().flat_map(|session| session.mi.sources()).collect();
        sources.extend(self.listener.iter().map(|listener| listener.socket.as_fd()));
        sources.extend((self.raw_mode.is_some() || self.awaits_command()).then(|| stdin.as_fd()));
        if !self.sessions.iter().any(|session| session.mi.has_records()) {
            terminal::is_readable(&sources, TICK);
        }
    }

    fn awaits_command(&self) -> bool {
        self.raw_mode.is_none() && self.focus.is_some_and(|at| self.sessions[at].is_idle())
    }

    /// Handles one event, or else a new child or the user's input.
    fn step(&mut self) -> Result<Next> {
        for at in (0..self.sessions.len()).rev() {
            self.sessions[at].mi.receive(Duration::ZERO)?;
            if let Some(event) = self.sessions[at].next_event()? {
                let next = self.on_event(at, event)?;
                return self.act(at, next);
            }
            if self.sessions[at].is_stalled() {
                self.free(at)?;
            }
        }
        if let Some(child) = self.listener.as_mut().and_then(Listener::accept) {
            self.tell(Notice::Following { pid: child.pid })?;
            let spec = LaunchSpec { entry: Entry::Child { pid: child.pid }, ..self.spec.clone() };
            self.sessions.push(Session::start(&spec)?);
            let at = self.sessions.len() - 1;
            let prepared = self.sessions[at].prepare(&spec, self.device, self.deadline);
            if prepared.is_err() && !child.is_waiting() {
                // Its parent has ended it.
                self.sessions.remove(at).finish(self.device, &mut Observed::default());
                return Ok(Next::Wait);
            }
            prepared?;
            self.delete_spent(at)?;
            return self.act(at, Next::Resume);
        }
        self.pass_input()
    }

    fn pass_input(&mut self) -> Result<Next> {
        let at = self.focus.unwrap_or(0);
        if at > 0 && self.sessions[at].is_exiting() {
            // The keys are for whoever has the prompt next.
        } else if self.raw_mode.is_some() {
            let Some(keys) = terminal::read_ready(io::stdin(), 1024) else { return Ok(Next::End) };
            let is_running = self.sessions[at].mi.is_running;
            // The terminal would send it to every process of the program.
            if is_running && keys.contains(&CTRL_C) && self.sessions.len() > 1 {
                return self.explain_hang();
            }
            // A child shares the program's terminal.
            let reader = &mut self.sessions[if is_running { 0 } else { at }];
            reader.mi.console.iter_mut().try_for_each(|console| console.press(&keys))?;
        } else if self.awaits_command() && terminal::is_readable(&[io::stdin()], Duration::ZERO) {
            let Some(lines) = console::read_command() else { return Ok(Next::End) };
            self.sessions[at].run_command(&lines)?;
            self.command = lines;
        }
        Ok(Next::Wait)
    }

    fn act(&mut self, at: usize, next: Next) -> Result<Next> {
        match next {
            Next::Resume => self.sessions[at].resume()?,
            Next::Prompt => self.give_prompt(at)?,
            Next::Wait | Next::End => {}
        }
        Ok(next)
    }

    fn give_prompt(&mut self, at: usize) -> Result<()> {
        let is_new = self.focus.replace(at) != Some(at);
        (self.has_prompted, self.deadline) = (true, None);
        self.sessions.iter_mut().for_each(|session| session.mi.deadline = None);
        if is_new && let Entry::Child { pid } = self.sessions[at].entry {
            self.tell(Notice::Switched { pid })?;
            self.sessions[at].mi.console.iter_mut().for_each(Console::show);
        }
        self.sessions[at].restore_pagination()
    }

    fn on_event(&mut self, at: usize, event: Event) -> Result<Next> {
        match event {
            Event::Stopped(stopped, hit) => self.on_stop(at, &stopped, hit),
            Event::Exited { code, signal } => Ok(self.on_exit(at, code, signal)),
            Event::Typed(number) => {
                if let Some(advice) = self.sessions[at].judge(number, &self.spec)? {
                    self.tell(Notice::Typed(&advice))?;
                }
                Ok(Next::Wait)
            }
            Event::Failed(_) if self.has_prompted => Ok(Next::Wait),
            Event::Failed(why) => bail!("the debugger gave up: {why}"),
        }
    }

    fn on_exit(&mut self, at: usize, code: Option<i64>, signal: Option<String>) -> Next {
        if at > 0 {
            self.sessions.remove(at).finish(self.device, &mut self.observed);
            self.focus = self.focus.filter(|&focus| focus != at).map(|focus| focus - usize::from(focus > at));
        } else {
            let observed = &mut self.observed;
            (observed.exit_code, observed.signal, observed.timed_out) =
                (code, observed.signal.take().or(signal), false);
        }
        match self.sessions.iter().all(|session| session.has_exited) {
            true if self.has_prompted => {
                self.focus = Some(0);
                Next::Wait
            }
            true => Next::End,
            false => Next::Wait,
        }
    }

    fn tell(&mut self, notice: Notice) -> Result<()> {
        let notify = self.notify;
        self.above_prompt(|| notify(notice))
    }

    fn above_prompt(&mut self, print: impl FnOnce()) -> Result<()> {
        let mi = &mut self.sessions[self.focus.unwrap_or(0)].mi;
        mi.receive(Duration::ZERO)?;
        let was_raw = self.raw_mode.take().is_some();
        match &mut mi.console {
            Some(console) => console.above_prompt(print),
            None => print(),
        }
        self.raw_mode = was_raw.then(|| RawMode::enter(false)).transpose()?;
        Ok(())
    }

    /// Ends every debugger, and whatever the program has started.
    fn finish(mut self, result: Result<()>) -> Result<Observed> {
        let silence = result.as_ref().err().and_then(|error| error.downcast_ref::<Silence>());
        let has_quit = self.spec.mode.is_interactive() && matches!(silence, Some(Silence::Gone(_)));
        let is_late = matches!(silence, Some(Silence::Late));
        self.observed.timed_out |= is_late;
        let pids = self.sessions.iter().filter(|session| !session.has_exited).filter_map(|session| session.pid);
        let started: Vec<_> = pids.filter(|_| self.listener.is_some()).flat_map(process::descendants).collect();

        let (has_started, mut has_crashed) = (self.sessions[0].pid.is_some(), false);
        for mut session in std::mem::take(&mut self.sessions) {
            // Killing the debugger of a process that is not ours would leave breakpoints in it.
            if self.observed.timed_out && !matches!(session.entry, Entry::Attach { .. }) {
                session.grace = TO_EXIT;
            }
            let (typed, removed) = session.user_changes();
            let removed = removed.into_iter().map(|at| self.spec.breakpoints[at].location.clone()).collect();
            let status = session.finish(self.device, &mut self.observed);
            has_crashed |= status.is_some_and(|status| status.code().is_none());
            if status.and_then(|status| status.code()) == Some(REBUILD_STATUS) {
                self.observed.rebuild = Some(Rebuild { typed, removed });
            }
        }
        started.into_iter().for_each(process::kill_tree);
        if !is_late && (!has_quit || has_crashed || !has_started && !self.has_prompted) {
            result?;
        }
        let observed = &mut self.observed;
        if self.has_prompted && observed.exit_code.is_none() && observed.signal.is_none() && !observed.timed_out {
            // The user left before the program's end.
            observed.settled.extend(0..self.hits.len());
            observed.saw_launch = true;
        }
        Ok(self.observed)
    }
}
