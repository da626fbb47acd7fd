//! Messages between machines, through a file that one appends to and the other polls.
//!
//! A job needs a shared file system anyway. Unlike a socket, a file opens no port, needs no route
//! from the node back here, and is private by its folder's mode.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom, Write},
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};

/// A kind and a length.
const HEADER: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Message {
    Data(Vec<u8>),
    /// The far end can take input: it has started, or has passed on the last.
    Ready,
    /// There is no more input or, from the far end, its command has ended.
    End,
    /// The size of the terminal.
    Size {
        rows: u16,
        columns: u16,
    },
}

/// A stream each way, named as the machine that started the job sees them.
pub(super) struct Link {
    pub outward: Stream,
    pub homeward: Stream,
}

/// The file is opened anew for each use, which is when NFS brings two machines' views of it together.
#[derive(Clone)]
pub(super) struct Stream {
    path: PathBuf,
    /// How many bytes have been received.
    offset: u64,
}

impl Stream {
    pub fn new(path: PathBuf) -> Self {
        Self { path, offset: 0 }
    }

    pub fn send(&self, message: &Message) -> Result<()> {
        let sent = File::options().append(true).open(&self.path).and_then(|mut file| file.write_all(&message.framed()));
        sent.with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// The messages that have arrived whole since the last call.
    pub fn receive(&mut self) -> Result<Vec<Message>> {
        let mut bytes = Vec::new();
        let read = File::open(&self.path).and_then(|mut file| {
            file.seek(SeekFrom::Start(self.offset))?;
            file.read_to_end(&mut bytes)
        });
        read.with_context(|| format!("cannot read {}", self.path.display()))?;
        let (mut messages, mut rest) = (Vec::new(), &bytes[..]);
        while let Some((message, after)) = Message::first_in(rest) {
            messages.push(message);
            rest = after;
        }
        self.offset += (bytes.len() - rest.len()) as u64;
        Ok(messages)
    }
}

impl Message {
    fn framed(&self) -> Vec<u8> {
        let (kind, body) = match self {
            Self::Data(bytes) => (b'D', bytes.clone()),
            Self::Ready => (b'R', Vec::new()),
            Self::End => (b'E', Vec::new()),
            Self::Size { rows, columns } => (b'S', [rows.to_le_bytes(), columns.to_le_bytes()].concat()),
        };
        [&[kind][..], &(body.len() as u32).to_le_bytes(), &body].concat()
    }

    fn first_in(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let (&[kind, length @ ..], rest) = bytes.split_first_chunk::<HEADER>()?;
        let (body, rest) = rest.split_at_checked(u32::from_le_bytes(length) as usize)?;
        let message = match (kind, body) {
            (b'D', _) => Self::Data(body.into()),
            (b'R', _) => Self::Ready,
            (b'E', _) => Self::End,
            (b'S', &[a, b, c, d]) => {
                Self::Size { rows: u16::from_le_bytes([a, b]), columns: u16::from_le_bytes([c, d]) }
            }
            _ => return None,
        };
        Some((message, rest))
    }
}

/// How often to poll: quickly while somebody types, and gently on the file server otherwise.
pub(super) struct Pace {
    last_news: Instant,
}

impl Pace {
    pub fn new() -> Self {
        Self { last_news: Instant::now() }
    }

    pub fn pause(&mut self, had_news: bool) -> Duration {
        if had_news {
            self.last_news = Instant::now();
        }
        (self.last_news.elapsed() / 20).clamp(Duration::from_millis(10), Duration::from_millis(250))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_that_arrives_byte_by_byte_is_received_once_and_whole() {
        let sent = [Message::Data(vec![0, 3, 255]), Message::Size { rows: 50, columns: 300 }, Message::End];
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let (mut stream, mut received) = (Stream::new(file.path().into()), Vec::new());
        for byte in sent.iter().flat_map(Message::framed) {
            file.write_all(&[byte]).unwrap();
            received.extend(stream.receive().unwrap());
        }
        assert_eq!(received, sent);
    }
}
