//! A running debugger, spoken to in GDB/MI.

use std::{
    collections::VecDeque,
    fmt,
    fs::File,
    io::Write,
    os::fd::{AsFd, BorrowedFd},
    process::{Child, ExitStatus},
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow, bail, ensure};
use wait_timeout::ChildExt;

use super::{
    console::Console,
    mi::{self, Record, Value},
};
use crate::base::{process, terminal, text};

/// Only this much of what the debugger prints is kept.
const MAX_LOG: usize = 16 << 20;
const TICK: Duration = Duration::from_millis(250);
/// Longer than cuda-gdb waits for CUDA after an attach.
const ATTACH_SILENCE: Duration = Duration::from_secs(6);

/// Why a command got no answer.
#[derive(Debug)]
pub enum Silence {
    /// The deadline passed.
    Late,
    /// The debugger has exited, after these words.
    Gone(String),
}

impl fmt::Display for Silence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Late => f.write_str("the debugger did not answer in time"),
            Self::Gone(words) => write!(f, "the debugger ended unexpectedly after:\n{words}"),
        }
    }
}

impl std::error::Error for Silence {}

pub struct MiClient {
    pub(super) child: Child,
    channel: File,
    /// The far end of a channel that is a terminal, which reads as ended until somebody has that open.
    _far_end: Option<File>,
    /// Bytes of a line that has no end yet.
    unread: Vec<u8>,
    /// The number of the latest command.
    token: u64,
    /// Events, and the answers that nobody has taken, each with its command's number.
    records: VecDeque<(Option<u64>, Record)>,
    /// Collects what a command prints, in place of the console.
    captured: Option<String>,
    pub(super) console: Option<Console>,
    /// When to stop waiting for the answer to a command.
    pub(super) deadline: Option<Instant>,
    pub(super) is_running: bool,
    /// After attaching, cuda-gdb 13 waits for CUDA in a process without it, and looks at its clock only when woken.
    pub(super) needs_waking: bool,
    /// What the debugger printed.
    pub log: String,
}

fn is_stop(record: &Record) -> bool {
    matches!(record, Record::Event { class, .. } if class == "stopped")
}

impl MiClient {
    pub(super) fn new(child: Child, channel: File, _far_end: Option<File>, console: Option<Console>) -> Self {
        let (unread, records, log) = Default::default();
        Self {
            child,
            channel,
            _far_end,
            unread,
            token: 0,
            records,
            captured: None,
            console,
            deadline: None,
            is_running: false,
            needs_waking: false,
            log,
        }
    }

    /// Sends an MI command, and gives the number that its answer will have.
    pub(super) fn send(&mut self, command: &str) -> Result<u64> {
        self.token += 1;
        self.channel.write_all(format!("{}{command}\n", self.token).as_bytes()).map_err(|_| self.gone())?;
        Ok(self.token)
    }

    /// Runs an MI command. The inner error is gdb's refusal of it.
    pub fn ask(&mut self, command: &str) -> Result<Result<Value, String>> {
        let token = self.send(command)?;
        self.answer(token)
    }

    fn answer(&mut self, token: u64) -> Result<Result<Value, String>> {
        loop {
            let answer = self.records.iter().position(|(own, _)| *own == Some(token));
            if let Some((_, Record::Answer { class, results })) = answer.and_then(|at| self.records.remove(at)) {
                return Ok(if class == "error" {
                    Err(results.text("msg").unwrap_or_default().into())
                } else {
                    Ok(results)
                });
            }
            if !self.receive_in_time()? && self.needs_waking {
                process::wake(&self.child);
            }
        }
    }

    fn receive_in_time(&mut self) -> Result<bool> {
        ensure!(self.deadline.is_none_or(|deadline| deadline > Instant::now()), Silence::Late);
        self.receive(TICK)
    }

    /// Attaches to a process that has not started CUDA. cuda-gdb 13.1 would wait five seconds for that, unless interrupted.
    pub(super) fn attach(&mut self, pid: u32) -> Result<()> {
        // With no number: cuda-gdb goes on using that after it has freed it.
        writeln!(self.channel, "-target-attach {pid}").map_err(|_| self.gone())?;
        let (mut is_interrupted, mut last_news, mut question) = (false, Instant::now(), None);
        loop {
            let has_stopped = self.records.iter().any(|(_, record)| is_stop(record));
            let answer = self.records.iter().find_map(|(_, record)| match record {
                Record::Answer { class, results } => Some((class, results)),
                _ => None,
            });
            match answer {
                Some((class, results)) if class == "error" => bail!("{}", results.text("msg").unwrap_or_default()),
                Some(_) if has_stopped => return Ok(()),
                _ => {}
            }
            if question.is_some() && self.records.iter().any(|(token, _)| *token == question) {
                return Ok(());
            }
            if self.receive_in_time()? {
                last_news = Instant::now();
            } else if has_stopped && !std::mem::replace(&mut is_interrupted, true) {
                process::interrupt(&self.child);
            } else if question.is_none() && last_news.elapsed() > ATTACH_SILENCE {
                // Now and then the end of an attach goes unreported. A later command is answered only after it.
                question = Some(self.send("-gdb-show confirm")?);
            }
        }
    }

    /// Lets the program run until it next stops, which no event then tells of.
    pub fn continue_to_stop(&mut self) -> Result<()> {
        self.forget_stops();
        self.demand("-exec-continue")?;
        while !self.records.iter().any(|(_, record)| is_stop(record)) {
            self.receive_in_time()?;
        }
        self.forget_stops();
        Ok(())
    }

    /// Keeps the user's prompt from telling of the frames and threads that `look` selects.
    pub(super) fn quietly<T>(&mut self, look: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.printed("set suppress-cli-notifications on")?;
        let seen = look(self)?;
        self.printed("set suppress-cli-notifications off")?;
        Ok(seen)
    }

    /// Runs an MI command that must succeed.
    pub fn demand(&mut self, command: &str) -> Result<Value> {
        self.ask(command)?.map_err(|refusal| anyhow!("the debugger refused `{command}`: {refusal}"))
    }

    /// Runs an ordinary gdb command, whose output goes to the console.
    pub fn execute(&mut self, command: &str) -> Result<Result<Value, String>> {
        self.ask(&format!("-interpreter-exec console {}", text::c_string(command)))
    }

    /// What an ordinary gdb command prints. Nothing, if it is refused.
    pub fn printed(&mut self, command: &str) -> Result<String> {
        self.captured = Some(String::new());
        let answer = self.execute(command);
        let printed = self.captured.take().unwrap_or_default();
        Ok(if answer?.is_ok() { printed } else { String::new() })
    }

    /// An expression's value as gdb prints it, or its refusal.
    pub fn evaluate(&mut self, expression: &str) -> Result<Result<String, String>> {
        let answer = self.ask(&format!("-data-evaluate-expression {}", text::c_string(expression)))?;
        Ok(answer.map(|answer| answer.text("value").unwrap_or_default().into()))
    }

    /// The items of a list in a command's answer. None, if it is refused.
    pub fn listed(&mut self, command: &str, key: &str) -> Result<Vec<Value>> {
        Ok(self.ask(command)?.iter().filter_map(|answer| answer.get(key)).flat_map(Value::items).cloned().collect())
    }

    /// The oldest record that has been received and not taken.
    pub(super) fn next_record(&mut self) -> Option<(Option<u64>, Record)> {
        self.records.pop_front()
    }

    pub(super) fn has_records(&self) -> bool {
        !self.records.is_empty()
    }

    /// Drops the news of stops, which attaching and calls into the program also bring.
    pub(super) fn forget_stops(&mut self) {
        self.records.retain(|(_, record)| !is_stop(record));
    }

    /// What to wait on for news.
    pub(super) fn sources(&self) -> Vec<BorrowedFd<'_>> {
        let pty = self.console.iter().flat_map(|console| &console.pty);
        pty.chain([&self.channel]).map(AsFd::as_fd).collect()
    }

    /// Takes in what arrives within `limit`, and says whether anything did.
    pub(super) fn receive(&mut self, limit: Duration) -> Result<bool> {
        let has_news = terminal::is_readable(&self.sources(), limit);
        // Asked first, so that whatever was sent before the end is still received.
        let has_exited = self.child.try_wait()?.is_some();
        let bytes = terminal::read_ready(&self.channel, 1 << 20);
        let shown = self.console.as_mut().map(Console::pump).unwrap_or_default();
        self.add_to_log(&String::from_utf8_lossy(&shown));
        match bytes {
            Some(bytes) if !bytes.is_empty() || !has_exited => self.unread.extend(bytes),
            _ if shown.is_empty() || has_exited && shown.len() < 1024 => return Err(self.gone().into()),
            _ => {}
        }
        let whole = self.unread.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        let lines: Vec<_> = self.unread.drain(..whole).collect();
        String::from_utf8_lossy(&lines).lines().for_each(|line| self.take_in(line));
        Ok(has_news)
    }

    fn take_in(&mut self, line: &str) {
        match mi::parse(line) {
            Some(Record::Printed(text)) if self.captured.is_some() => {
                self.captured.get_or_insert_default().push_str(&text)
            }
            Some(Record::Printed(text)) => {
                // A debugger with a terminal prints there what is for the user.
                if let Some(console) = self.console.as_mut().filter(|console| console.pty.is_none()) {
                    console.write(text.as_bytes());
                }
                self.add_to_log(&text);
            }
            Some(record) => {
                let (Record::Answer { class, .. } | Record::Event { class, .. }) = &record else { return };
                match class.as_str() {
                    "running" => self.is_running = true,
                    "stopped" | "thread-group-exited" => self.is_running = false,
                    _ => {}
                }
                self.records.push_back((line.split_once('^').and_then(|(token, _)| token.parse().ok()), record));
            }
            None => {}
        }
    }

    fn add_to_log(&mut self, text: &str) {
        if self.log.len() < MAX_LOG {
            self.log += text;
        }
    }

    fn gone(&self) -> Silence {
        Silence::Gone(self.last_words())
    }

    pub fn last_words(&self) -> String {
        let lines: Vec<_> = self.log.lines().collect();
        lines[lines.len().saturating_sub(8)..].join("\n")
    }

    /// Does what Ctrl-C would, and says whether the program has stopped within `limit`.
    pub(super) fn interrupt(&mut self, limit: Duration) -> Result<bool> {
        let start = Instant::now();
        // Ctrl-C may be on its way already. And while cuda-gdb tests conditions, it can lose one.
        let mut next_try = TICK;
        while self.is_running && start.elapsed() < limit {
            if start.elapsed() >= next_try {
                process::interrupt(&self.child);
                next_try += Duration::from_secs(1);
            }
            self.receive(TICK / 5)?;
        }
        Ok(!self.is_running)
    }

    /// Leaves nothing holding the GPU. cuda-gdb is asked to exit and is heard out, because it crashes when it is
    /// ended by a signal or loses its reader. Past `limit` it is killed, with what it started.
    pub(super) fn close(&mut self, last_command: Option<&str>, limit: Duration) -> Option<ExitStatus> {
        let start = Instant::now();
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            self.console.iter_mut().for_each(Console::hide);
            self.interrupt(limit).ok();
            for command in last_command.into_iter().chain(["-gdb-exit"]) {
                self.send(command).ok();
            }
            while start.elapsed() < limit && self.receive(TICK).is_ok() {}
        }
        let status = self.child.wait_timeout(limit.saturating_sub(start.elapsed()).max(TICK)).ok().flatten();
        if status.is_none() {
            process::kill_tree(self.child.id());
        }
        status
    }
}
