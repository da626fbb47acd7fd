//! The debugger's own prompt.
//!
//! On a terminal it gets a pseudo-terminal, which is passed through byte for byte. That lets cubreak write between
//! the debugger's lines, and hand the keyboard to the debugger of a child process.

use std::{
    fs::File,
    io::{self, IsTerminal, Write},
};

use anyhow::Result;

use crate::base::terminal;

/// Of a debugger that is not shown, this much of the latest output is kept.
const MAX_HIDDEN: usize = 2048;
const CHUNK: usize = 64 << 10;

/// Whether there is a terminal to pass through. Otherwise commands are read line by line.
pub fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

pub struct Console {
    /// The master of the debugger's terminal, if it has one.
    pub pty: Option<File>,
    /// What it has printed so far, until it is shown.
    hidden: Option<Vec<u8>>,
    /// The last line, which has no end yet: the prompt, if there is one.
    open_line: Vec<u8>,
}

impl Console {
    /// It starts hidden.
    pub fn new(pty: Option<File>) -> Self {
        Self { pty, hidden: Some(Vec::new()), open_line: Vec::new() }
    }

    /// Passes on what the terminal has for us, and gives it.
    pub fn pump(&mut self) -> Vec<u8> {
        let Some(pty) = &self.pty else { return Vec::new() };
        terminal::resize(pty, terminal::size()).ok();
        let bytes = terminal::read_ready(pty, CHUNK).unwrap_or_default();
        self.write(&bytes);
        bytes
    }

    pub fn write(&mut self, bytes: &[u8]) {
        if let Some(hidden) = &mut self.hidden {
            hidden.extend(bytes);
            let excess = hidden.len().saturating_sub(MAX_HIDDEN);
            let line = hidden[excess..].iter().position(|&byte| byte == b'\n').filter(|_| excess > 0);
            hidden.drain(..line.map_or(excess, |end| excess + end + 1));
            return;
        }
        if let Some(end) = bytes.iter().rposition(|&byte| byte == b'\n') {
            self.open_line = bytes[end + 1..].into();
        } else if self.open_line.len() < MAX_HIDDEN {
            self.open_line.extend(bytes);
        }
        emit(bytes);
    }

    /// Takes the prompt off the screen, and shows nothing more.
    pub fn hide(&mut self) {
        self.erase_prompt();
        (self.hidden, self.open_line) = (Some(Vec::new()), Vec::new());
    }

    /// Of what a hidden debugger has printed so far, keeps its prompt and, if they are to be shown, its complaints.
    pub fn keep_complaints(&mut self, is_shown: bool) {
        if let Some(hidden) = &mut self.hidden {
            let text = String::from_utf8_lossy(hidden).into_owned();
            let is_kept =
                |line: &&str| !line.ends_with('\n') || is_shown && (line.contains("warning") || line.contains("Error"));
            *hidden = text.split_inclusive('\n').filter(is_kept).collect::<String>().into();
        }
    }

    pub fn show(&mut self) {
        let hidden = self.hidden.take().unwrap_or_default();
        self.write(&hidden);
    }

    pub fn press(&mut self, keys: &[u8]) -> Result<()> {
        Ok(self.pty.iter_mut().try_for_each(|pty| pty.write_all(keys))?)
    }

    /// Takes the prompt away while something else is printed.
    pub fn above_prompt(&mut self, print: impl FnOnce()) {
        self.erase_prompt();
        print();
        emit(&self.open_line);
    }

    fn erase_prompt(&mut self) {
        if self.pty.is_none() {
            self.open_line.clear();
        } else if !self.open_line.is_empty() {
            emit(format!("\r{}\r", " ".repeat(self.open_line.len().min(terminal::size()[1].into()))).as_bytes());
        }
    }
}

/// Nobody may be reading any more, which is no reason to end the session.
pub fn emit(bytes: &[u8]) {
    io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()).ok();
}

/// The next command on standard input, with its block if it opens one. `None` at the end.
pub fn read_command() -> Option<Vec<String>> {
    let (mut lines, mut depth) = (Vec::new(), 0);
    loop {
        let line = read_line()?;
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["commands" | "define" | "document" | "if" | "while", ..] | ["python"] => depth += 1,
            ["end"] => depth -= 1,
            _ => {}
        }
        lines.push(line);
        if depth <= 0 {
            return Some(lines);
        }
    }
}

/// Byte by byte, because the rest may be the program's.
fn read_line() -> Option<String> {
    let (mut line, mut byte) = (Vec::new(), [0]);
    while rustix::io::read(io::stdin(), &mut byte) == Ok(1) {
        line.push(byte[0]);
        if byte == [b'\n'] {
            break;
        }
    }
    (!line.is_empty()).then(|| String::from_utf8_lossy(&line).trim().into())
}
