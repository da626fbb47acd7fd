//! Joining our input and output to a command on another machine, with a terminal if we have one.

use std::{
    fs::File,
    io::{self, IsTerminal, Read, Write},
    os::{
        fd::OwnedFd,
        unix::{net::UnixStream, process::CommandExt},
    },
    process::Command,
    thread,
    time::Duration,
};

use anyhow::Result;

use super::{
    started::Started,
    stream::{Link, Message, Pace, Stream},
};
use crate::base::{
    process,
    terminal::{self, Pty, RawMode},
};

const CHUNK: usize = 64 << 10;

/// What of ours a far command is joined to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Joined {
    /// Standard input and output, as a terminal if they are one.
    Console,
    /// Standard input and error.
    Batch,
    /// Standard output alone.
    Output,
}

/// Our end of a link.
pub(super) struct Near {
    link: Link,
    joined: Joined,
    /// Whether there may be more input.
    has_input: bool,
    /// Input is read only when the far end has taken the last, so an endless one cannot fill the disk.
    may_send: bool,
    /// The size that the far end was last told, if we have a terminal.
    size: Option<Message>,
    raw_mode: Option<RawMode>,
    pub has_ended: bool,
}

impl Near {
    /// Call it before the far end starts: that learns from the first message whether to make a terminal.
    pub fn open(link: Link, joined: Joined) -> Result<Self> {
        let is_terminal = io::stdin().is_terminal();
        let has_input = joined == Joined::Console || joined == Joined::Batch && !is_terminal;
        let size = (is_terminal && has_input).then(terminal_size);
        if let Some(first) = size.as_ref().or((!has_input).then_some(&Message::End)) {
            link.outward.send(first)?;
        }
        Ok(Self { link, joined, has_input, may_send: false, size, raw_mode: None, has_ended: false })
    }

    /// Whether [`Self::exchange`] would pass on input that arrived.
    pub fn wants_input(&self) -> bool {
        self.has_input && self.may_send && !self.has_ended
    }

    /// Passes on whatever is waiting at either end, and says whether there was any.
    pub fn exchange(&mut self) -> Result<bool> {
        let messages = self.link.homeward.receive()?;
        for message in &messages {
            match message {
                Message::Data(bytes) if self.joined == Joined::Batch => io::stderr().write_all(bytes)?,
                Message::Data(bytes) => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush())?,
                Message::Ready => {
                    self.may_send = true;
                    // Until now, Ctrl-C gave up the job. The other ranks print here too, with plain newlines.
                    if self.size.is_some() && self.raw_mode.is_none() {
                        self.raw_mode = Some(RawMode::enter(true)?);
                    }
                }
                Message::End => self.has_ended = true,
                Message::Size { .. } => {}
            }
        }
        if let Some(told) = &mut self.size
            && *told != terminal_size()
        {
            *told = terminal_size();
            self.link.outward.send(told)?;
        }
        match if self.wants_input() { terminal::read_ready(io::stdin(), CHUNK) } else { Some(Vec::new()) } {
            Some(bytes) if bytes.is_empty() => return Ok(!messages.is_empty()),
            bytes => {
                (self.has_input, self.may_send) = (bytes.is_some(), false);
                self.link.outward.send(&bytes.map_or(Message::End, Message::Data))?;
            }
        }
        Ok(true)
    }
}

fn terminal_size() -> Message {
    let [rows, columns] = terminal::size();
    Message::Size { rows, columns }
}

/// Runs a command as the far end of a link, until it ends or the link's folder is deleted.
pub(super) fn serve(mut command: Command, link: Link) -> Result<()> {
    let first = link.outward.clone().receive()?.into_iter().next();
    let mut ours = if let Some(Message::Size { rows, columns }) = first {
        let pty = Pty::open()?;
        terminal::resize(&pty.master, [rows, columns])?;
        pty.give_to(&mut command)?
    } else {
        let (ours, theirs) = UnixStream::pair()?;
        let theirs = OwnedFd::from(theirs);
        command.stdin(theirs.try_clone()?).stdout(theirs.try_clone()?).stderr(theirs).process_group(0);
        File::from(OwnedFd::from(ours))
    };
    let mut started = Started::spawn(process::ending_with_us(&mut command))?;
    drop(command);

    link.homeward.send(&Message::Ready)?;
    let (input, outward, homeward) = (ours.try_clone()?, link.outward, link.homeward.clone());
    // A thread of its own, because a command that reads nothing blocks it.
    let feeder = thread::spawn(move || feed(input, outward, &homeward));
    let mut bytes = vec![0; CHUNK];
    while !feeder.is_finished() {
        let has_ended = started.status()?.is_some();
        if terminal::is_readable(&[&ours], Duration::from_millis(if has_ended { 0 } else { 100 })) {
            match ours.read(&mut bytes) {
                Ok(count @ 1..) => link.homeward.send(&Message::Data(bytes[..count].into()))?,
                _ => break,
            }
        } else if has_ended {
            break;
        }
    }
    started.allow(Duration::from_secs(1));
    link.homeward.send(&Message::End)
}

/// Passes input on, and returns only if the link is lost.
fn feed(mut input: File, mut outward: Stream, homeward: &Stream) -> Result<()> {
    let mut pace = Pace::new();
    loop {
        let messages = outward.receive()?;
        for message in &messages {
            match *message {
                Message::Data(ref bytes) if input.write_all(bytes).is_ok() => homeward.send(&Message::Ready)?,
                Message::Size { rows, columns } => terminal::resize(&input, [rows, columns])?,
                // A terminal has no such thing, and needs none: ours has no end but a hang-up.
                Message::End => drop(rustix::net::shutdown(&input, rustix::net::Shutdown::Write)),
                _ => {}
            }
        }
        thread::sleep(pace.pause(!messages.is_empty()));
    }
}
