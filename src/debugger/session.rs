//! One debugger on one process: preparing it, and turning its records into events.

use std::{
    fs,
    process::ExitStatus,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};

use super::{
    Advice, Device, Entry, LaunchSpec, MiClient, Observed, TypedBreakpoint,
    breakpoints::{self, GdbBreakpoint},
    children::Reaper,
    mi::{Record, Value},
    script::{self, LAST_OWN, PAGINATION},
    stall::Stall,
    start::{self, has_terminal},
    tracker::Tracker,
};
use crate::base::{text, verbosity::is_verbose, workspace::Scratch};

/// How long the debugger gets to kill the program and free the GPU.
const GRACE: Duration = Duration::from_secs(10);

pub(super) enum Event {
    /// The program has stopped, and no command list has resumed it. With the numbers of our breakpoints that were hit.
    Stopped(Value, Vec<u32>),
    Exited {
        code: Option<i64>,
        signal: Option<String>,
    },
    /// The user has set the breakpoint of this number.
    Typed(u32),
    /// A command that had started the program has failed after all.
    Failed(String),
}

pub(super) struct Session {
    pub mi: MiClient,
    pub entry: Entry,
    /// The process, once it has started.
    pub pid: Option<u32>,
    pub has_exited: bool,
    has_children: bool,
    reaper: Option<Reaper>,
    pub breakpoints: Tracker,
    /// The latest stop, until it is known to be a real one.
    stop: Option<(Value, Vec<u32>)>,
    /// The number of the command whose answer will show that.
    barrier: Option<u64>,
    stall: Stall,
    /// How long the debugger gets to exit.
    pub grace: Duration,
    folder: Scratch,
}

fn is_exit(stopped: &Value) -> bool {
    stopped.text("reason").is_some_and(|reason| reason.starts_with("exited"))
}

impl Session {
    /// Starts the debugger.
    pub fn start(spec: &LaunchSpec) -> Result<Self> {
        let folder = Scratch::new()?;
        Ok(Self {
            mi: start::debugger(spec)?,
            entry: spec.entry.clone(),
            pid: None,
            has_exited: false,
            has_children: spec.children.is_some(),
            reaper: None,
            breakpoints: Tracker::default(),
            stop: None,
            barrier: None,
            stall: Stall::default(),
            grace: GRACE,
            folder,
        })
    }

    /// Runs the script, and learns the numbers of its breakpoints.
    pub fn prepare(&mut self, spec: &LaunchSpec, device: &dyn Device, deadline: Option<Instant>) -> Result<()> {
        self.mi.deadline = deadline;
        self.mi.needs_waking = matches!(spec.entry, Entry::Attach { .. } | Entry::Child { .. });
        if let Entry::Child { pid } = spec.entry {
            self.attach_to_child(pid)?;
        }
        let command = self.sourcing(&script::of(spec, device)?)?;
        if let Err(refusal) = self.mi.execute(&command)? {
            bail!("the debugger gave up: {refusal}");
        }
        self.breakpoints.last_own = Some(self.number(LAST_OWN)?.unwrap_or_default());
        for (at, breakpoint) in breakpoints::of(spec, device).into_iter().enumerate() {
            let number = self.number(&script::number_variable(at))?.context("the debugger lost a breakpoint")?;
            self.breakpoints.own.insert(number, breakpoint);
        }
        if !has_terminal(spec) && spec.entry == Entry::Run {
            // A batch's standard output is for the report.
            let output = if spec.mode.is_interactive() { 9 } else { 2 };
            self.mi.printed(&format!("set args {} <&8 >&{output} 8<&- 9>&-", text::command_line(&spec.arguments)))?;
        }
        self.mi.needs_waking = false;
        self.mi.forget_stops();
        // The breakpoints that were restored have had their verdicts.
        while self.next_event()?.is_some() {}
        if let Some(console) = &mut self.mi.console {
            if !is_verbose() {
                console.keep_complaints(!matches!(spec.entry, Entry::Child { .. }));
            }
            // A child's is shown when it gets the prompt.
            if !matches!(spec.entry, Entry::Child { .. }) {
                console.show();
            }
        }
        Ok(())
    }

    /// The libraries are hidden meanwhile. If cuda-gdb saw the driver, it would call into it as for a CUDA that is
    /// running. This way it meets the driver as in a program that it has started.
    fn attach_to_child(&mut self, pid: u32) -> Result<()> {
        let program = fs::read_link(format!("/proc/{pid}/exe"))?;
        self.mi.demand(&format!("-file-exec-and-symbols {}", text::c_string(&program.to_string_lossy())))?;
        self.mi.demand(&format!("-gdb-set sysroot {}", self.folder.path().join("nothing").display()))?;
        self.mi.attach(pid).with_context(|| format!("cannot attach to the child process {pid}"))
    }

    /// The command that runs lines of script, which unlike single commands can hold `if`, `commands` and `define`.
    fn sourcing(&self, script: &str) -> Result<String> {
        let file = self.folder.path().join("script.gdb");
        fs::write(&file, script)?;
        Ok(format!("source {}", file.display()))
    }

    fn number(&mut self, variable: &str) -> Result<Option<u32>> {
        Ok(self.mi.evaluate(variable)?.ok().and_then(|value| value.parse().ok()))
    }

    /// Runs the program, or lets it go on.
    pub fn resume(&mut self) -> Result<()> {
        let verb = if self.entry == Entry::Run && self.pid.is_none() { "run" } else { "continue" };
        self.mi.forget_stops();
        match &mut self.mi.console {
            // Only a command at its own prompt has gdb give the program the terminal.
            Some(console) if console.pty.is_some() => console.press(format!("{verb}\n").as_bytes()),
            // An attach that failed has said why only in the log.
            _ => {
                self.mi.demand(&format!("-exec-{verb}")).with_context(|| self.mi.last_words())?;
                self.raise_barrier()
            }
        }
    }

    /// Whether a debugger with no terminal is ready for a command, with nothing more to tell.
    pub fn is_idle(&self) -> bool {
        self.barrier.is_none() && !self.mi.has_records()
    }

    /// Whether its process has exited, and the event is yet to come.
    pub fn is_exiting(&self) -> bool {
        self.stop.as_ref().is_some_and(|(stopped, _)| is_exit(stopped))
    }

    pub fn is_stalled(&mut self) -> bool {
        let is_here = !matches!(self.entry, Entry::Server { .. });
        self.stall.has_lasted(self.mi.child.id(), self.pid.filter(|_| is_here && self.mi.is_running))
    }

    /// Runs a command that the user gave on standard input.
    pub fn run_command(&mut self, lines: &[String]) -> Result<()> {
        let command = match lines {
            [line] => line.clone(),
            _ => self.sourcing(&(lines.join("\n") + "\n"))?,
        };
        self.mi.execute(&command)?.ok();
        self.raise_barrier()
    }

    /// gdb reads no command while the program runs, or before a breakpoint's command list, which may resume it, is over.
    fn raise_barrier(&mut self) -> Result<()> {
        if self.barrier.is_none() {
            self.barrier = Some(self.mi.send("-gdb-show confirm")?);
        }
        Ok(())
    }

    /// Gives the user their pager back.
    pub fn restore_pagination(&mut self) -> Result<()> {
        if self.number(PAGINATION)? == Some(1) {
            self.mi.printed("set pagination on")?;
            self.mi.printed(&format!("set {PAGINATION} = 0"))?;
        }
        Ok(())
    }

    /// Deletes those of our breakpoints that `is_spent` picks.
    pub fn delete(&mut self, is_spent: impl Fn(&GdbBreakpoint) -> bool) -> Result<()> {
        let spent: Vec<_> =
            self.breakpoints.own.iter().filter(|(_, own)| is_spent(own)).map(|(&number, _)| number).collect();
        for number in spent {
            self.breakpoints.own.remove(&number);
            self.mi.ask(&format!("-break-delete {number}"))?.ok();
        }
        Ok(())
    }

    /// The next event among what has been received.
    pub fn next_event(&mut self) -> Result<Option<Event>> {
        while let Some((token, record)) = self.mi.next_record() {
            let event = match record {
                Record::Event { class, results } => self.note(&class, results)?,
                Record::Answer { .. } if token.is_some() && token == self.barrier => {
                    self.barrier = None;
                    self.stop.take().map(|(stopped, hit)| self.settle(stopped, hit))
                }
                Record::Answer { class, results } if class == "error" && self.stop.is_none() => {
                    self.mi.is_running = false;
                    Some(Event::Failed(results.text("msg").unwrap_or_default().into()))
                }
                _ => None,
            };
            if event.is_some() {
                return Ok(event);
            }
        }
        Ok(None)
    }

    fn note(&mut self, class: &str, results: Value) -> Result<Option<Event>> {
        match class {
            "running" => self.stop = None,
            "stopped" => {
                let hit = self.breakpoints.take_hits(&results);
                self.stop = Some((results, hit));
                self.raise_barrier()?;
            }
            "thread-group-started" => {
                (self.pid, self.has_exited) = (results.text("pid").and_then(|pid| pid.parse().ok()), false);
                self.reaper = self.pid.filter(|_| self.has_children).map(Reaper::of).transpose()?;
            }
            "thread-group-exited" => {
                self.reaper = None;
                // The stop that gives the exit code follows, unless the program was killed or gdb is quitting.
                self.raise_barrier().ok();
            }
            "breakpoint-deleted" => {
                self.breakpoints.note_deletion(results.text("id").and_then(|id| id.parse().ok()).unwrap_or_default());
            }
            "breakpoint-created" | "breakpoint-modified" => {
                let typed = results.get("bkpt").and_then(|breakpoint| self.breakpoints.note(breakpoint));
                return Ok(typed.map(Event::Typed));
            }
            _ => {}
        }
        Ok(None)
    }

    fn settle(&mut self, stopped: Value, hit: Vec<u32>) -> Event {
        if !is_exit(&stopped) {
            return Event::Stopped(stopped, hit);
        }
        self.has_exited = true;
        let signal = stopped.text("signal-name").map(String::from);
        // gdb gives the code in octal.
        let code = i64::from_str_radix(stopped.text("exit-code").unwrap_or("0"), 8);
        Event::Exited { code: code.ok().filter(|_| signal.is_none()), signal }
    }

    /// Judges a breakpoint that the user has just set.
    pub fn judge(&mut self, number: u32, spec: &LaunchSpec) -> Result<Option<Advice>> {
        let Some(typed) = self.breakpoints.typed.get_mut(&number) else { return Ok(None) };
        if typed.is_pending && typed.condition.is_none() {
            // gdb reads the condition only when it finds the code, and until then GDB/MI does not show it.
            let listed = self.mi.printed(&format!("info breakpoints {number}"))?;
            typed.condition = listed.lines().find_map(|line| Some(line.split_once(" if ")?.1.trim().into()));
        }
        Ok(typed.judge(spec))
    }

    /// Drops a stop that cubreak itself has brought about.
    pub fn forget_stop(&mut self) {
        self.stop = None;
        self.mi.forget_stops();
    }

    /// The breakpoints that the user has set, and the positions of those that they have deleted or disabled.
    pub fn user_changes(&mut self) -> (Vec<TypedBreakpoint>, Vec<usize>) {
        while let Some((_, record)) = self.mi.next_record() {
            if let Record::Event { class, results } = record {
                self.note(&class, results).ok();
            }
        }
        (self.breakpoints.typed.values().cloned().collect(), self.breakpoints.removed())
    }

    /// Ends the debugger, and adds what it saw. Gives its exit status, unless it had to be killed.
    pub fn finish(mut self, device: &dyn Device, observed: &mut Observed) -> Option<ExitStatus> {
        // An attached child would be let go.
        let kill = matches!(self.entry, Entry::Child { .. }).then_some("-interpreter-exec console kill");
        let status = self.mi.close(kill, self.grace);
        // cubreak itself disables a breakpoint that stops where there is no line, which leaves it unreached.
        let (_, mut removed) = self.user_changes();
        removed.retain(|position| self.mi.console.is_some() && !observed.without_line.contains(position));
        observed.settled.extend(removed);
        self.breakpoints.report(observed);
        breakpoints::read_log(&self.mi.log, observed);
        observed.launch_error = observed.launch_error.take().or_else(|| device.failed_launch(&self.mi.log));
        status
    }
}
