//! One debugger on one process: starting it, and turning its records into events.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{self, File},
    io::{self, IsTerminal},
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    path::Path,
    process::{Command, ExitStatus},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};

use super::{
    Advice, Device, Entry, LaunchSpec, MiClient, Observed, TypedBreakpoint,
    breakpoints::{self, GdbBreakpoint},
    children::Reaper,
    console::{self, Console},
    mi::{Record, Value},
    script::{self, LAST_OWN, PAGINATION, SHELL},
    stall::Stall,
};
use crate::base::{
    process,
    terminal::{self, Pty},
    text,
    verbosity::is_verbose,
    workspace::Scratch,
};

/// How long the debugger gets to kill the program and free the GPU.
const GRACE: Duration = Duration::from_secs(10);

pub(super) enum Event {
    /// The program has stopped, and no command list has resumed it. With the numbers of our breakpoints that were hit.
    Stopped(Value, BTreeSet<u32>),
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
    /// Our breakpoints, by gdb's numbers.
    pub own: BTreeMap<u32, GdbBreakpoint>,
    /// Higher numbers are the user's.
    last_own: u32,
    pub typed: BTreeMap<u32, TypedBreakpoint>,
    /// Ours that are deleted or disabled.
    off: BTreeSet<u32>,
    /// For each of ours, whether gdb has taken its condition at some place on its line.
    is_accepted: BTreeMap<u32, bool>,
    /// Ours whose line has been in loaded code.
    loaded: BTreeSet<u32>,
    /// How often each of ours has been hit, and those hit since the last stop. A stop itself names only one.
    times: BTreeMap<u32, u64>,
    hit: BTreeSet<u32>,
    /// The latest stop, until it is known to be a real one.
    stop: Option<(Value, BTreeSet<u32>)>,
    /// The number of the command whose answer will show that.
    barrier: Option<u64>,
    stall: Stall,
    /// How long the debugger gets to exit.
    pub grace: Duration,
    folder: Scratch,
}

/// The debugger's command line. With a terminal, GDB/MI is a second interface, on the pseudo-terminal `channel`.
pub fn command(spec: &LaunchSpec, channel: &Path) -> Command {
    let mut command = Command::new(&spec.debugger.path);
    command.arg("-q").args((!spec.mode.is_interactive()).then_some("-nx")).env("SHELL", SHELL);
    if has_terminal(spec) {
        command.args(["-ex", &format!("new-ui mi3 {}", channel.display())]);
    } else {
        command.arg("--interpreter=mi3");
    }
    match spec.entry {
        Entry::Run | Entry::Server { .. } => command.arg("--args").arg(&spec.program).args(&spec.arguments),
        // As a command, attaching to a process that uses CUDA crashes cuda-gdb under GDB/MI, or never returns.
        Entry::Attach { pid } => command.arg(format!("--pid={pid}")),
        Entry::Child { .. } | Entry::Core { .. } => &mut command,
    };
    command
}

fn is_exit(stopped: &Value) -> bool {
    stopped.text("reason").is_some_and(|reason| reason.starts_with("exited"))
}

fn has_terminal(spec: &LaunchSpec) -> bool {
    spec.mode.is_interactive() && console::has_terminal()
}

/// Gives the debugger a terminal of its own.
fn on_terminal(command: &mut Command) -> Result<File> {
    let pty = Pty::open()?;
    pty.copy_our_settings();
    terminal::resize(&pty.master, terminal::size())?;
    let master = pty.give_to(command)?;
    if !io::stderr().is_terminal() {
        command.stderr(io::stderr());
    }
    Ok(master)
}

/// Gives the debugger a socket for its input and output. Ours wait for the program as descriptors 8 and 9.
fn on_socket(command: &mut Command) -> Result<File> {
    let (ours, theirs) = UnixStream::pair()?;
    let theirs = rustix::io::fcntl_dupfd_cloexec(theirs, 10)?;
    // SAFETY: these are bare system calls, which are safe between fork and exec.
    unsafe {
        command.pre_exec(move || {
            for (from, to) in [(0, 8), (1, 9), (theirs.as_raw_fd(), 0), (0, 1)] {
                libc::dup2(from, to);
            }
            // cuda-gdb crashes if it is ended by a signal, and must leave no core in the user's folder.
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            Ok(())
        })
    };
    Ok(OwnedFd::from(ours).into())
}

impl Session {
    /// Starts the debugger.
    pub fn start(spec: &LaunchSpec) -> Result<Self> {
        let folder = Scratch::new()?;
        let second = has_terminal(spec).then(Pty::open).transpose()?;
        let mut command = command(spec, second.as_ref().map_or(Path::new(""), |pty| &pty.path));
        let (channel, pty) = match &second {
            Some(second) => {
                terminal::make_raw(&second.slave, false)?;
                (second.master.try_clone()?, Some(on_terminal(&mut command)?))
            }
            None => (on_socket(&mut command)?, None),
        };
        let child = process::ending_with_us(&mut command).spawn().context("cannot start the debugger")?;
        let console = spec.mode.is_interactive().then(|| Console::new(pty));
        let (own, typed, off, is_accepted, loaded, times, hit) = Default::default();
        Ok(Self {
            mi: MiClient::new(child, channel, second.map(|pty| pty.slave), console),
            entry: spec.entry.clone(),
            pid: None,
            has_exited: false,
            has_children: spec.children.is_some(),
            reaper: None,
            own,
            last_own: u32::MAX,
            typed,
            off,
            is_accepted,
            loaded,
            times,
            hit,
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
        self.last_own = self.number(LAST_OWN)?.unwrap_or_default();
        for (at, breakpoint) in breakpoints::of(spec, device).into_iter().enumerate() {
            let number = self.number(&script::number_variable(at))?.context("the debugger lost a breakpoint")?;
            self.own.insert(number, breakpoint);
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
        let spent: Vec<_> = self.own.iter().filter(|(_, own)| is_spent(own)).map(|(&number, _)| number).collect();
        for number in spent {
            self.own.remove(&number);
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
                self.stop = Some((results, std::mem::take(&mut self.hit)));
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
                let number = results.text("id").and_then(|id| id.parse().ok()).unwrap_or_default();
                self.typed.remove(&number);
                self.off.insert(number);
            }
            "breakpoint-created" | "breakpoint-modified" => {
                let typed = results.get("bkpt").and_then(|breakpoint| self.note_breakpoint(breakpoint));
                return Ok(typed.map(Event::Typed));
            }
            _ => {}
        }
        Ok(None)
    }

    /// Gives the number of a breakpoint of the user's, if it is new.
    fn note_breakpoint(&mut self, breakpoint: &Value) -> Option<u32> {
        let number = breakpoint.text("number")?.parse().ok()?;
        if number > self.last_own {
            let typed = TypedBreakpoint::read(breakpoint, self.typed.get(&number))?;
            return self.typed.insert(number, typed).is_none().then_some(number);
        }
        let own = self.own.get(&number).filter(|own| !own.is_probe)?;
        match breakpoint.text("enabled") {
            Some("n") => self.off.insert(number),
            _ => self.off.remove(&number),
        };
        let times = breakpoint.text("times").and_then(|times| times.parse().ok()).unwrap_or_default();
        self.hit.extend((times > self.times.insert(number, times).unwrap_or_default()).then_some(number));
        let line = own.line.to_string();
        for place in breakpoint.with_descendants().iter().filter(|place| place.text("line") == Some(&line)) {
            *self.is_accepted.entry(number).or_default() |= !place.text("enabled").unwrap_or_default().starts_with('N');
            // Until a kernel is loaded, cuda-gdb gives offsets in it.
            let address = place.text("addr").and_then(|text| u64::from_str_radix(text.strip_prefix("0x")?, 16).ok());
            self.loaded.extend(address.filter(|&address| address > u32::MAX.into()).map(|_| number));
        }
        None
    }

    fn settle(&mut self, stopped: Value, hit: BTreeSet<u32>) -> Event {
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
        let Some(typed) = self.typed.get_mut(&number) else { return Ok(None) };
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
        let off = self.own.iter().filter(|(number, own)| !own.is_probe && self.off.contains(number));
        (self.typed.values().cloned().collect(), off.flat_map(|(_, own)| own.serves.iter().copied()).collect())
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
        for (number, own) in &self.own {
            if own.is_probe {
                observed.probed.extend(&own.serves);
                observed.entered.extend(own.serves.iter().filter(|_| self.off.contains(number)));
            } else if self.is_accepted.get(number) == Some(&false) {
                observed.refused.extend(&own.serves);
            } else if own.replaces_probe && !self.loaded.contains(number) {
                observed.probed.extend(&own.serves);
            }
        }
        breakpoints::read_log(&self.mi.log, observed);
        observed.launch_error = observed.launch_error.take().or_else(|| device.failed_launch(&self.mi.log));
        status
    }
}
