//! The helper's end of the socket that `capture.c` opens for each compile.

use std::{
    ffi::OsStr,
    io::{self, Read, Write},
    os::{fd::AsFd, unix::ffi::OsStrExt, unix::net::UnixStream},
    path::PathBuf,
};

use anyhow::{Result, anyhow, ensure};

/// What a program gave NVRTC.
pub struct Request {
    /// The source, then the headers.
    pub names: Vec<PathBuf>,
    pub texts: Vec<Vec<u8>>,
    pub options: Vec<String>,
    pub original: Compiled,
}

/// What NVRTC made of it.
#[derive(Default)]
pub struct Compiled {
    pub succeeded: bool,
    pub log: String,
    pub cubin: Vec<u8>,
    pub ptx: String,
}

impl Compiled {
    /// The code that says most. Empty for LTO and OptiX, whose formats are closed.
    pub fn image(&self) -> &[u8] {
        if self.cubin.is_empty() { self.ptx.as_bytes() } else { &self.cubin }
    }
}

pub struct Channel(UnixStream);

impl Channel {
    pub fn open() -> Result<(Self, Request)> {
        let mut own = Self(io::stdin().as_fd().try_clone_to_owned()?.into());
        let names: Vec<_> = own.receive()?.iter().map(|name| OsStr::from_bytes(name).into()).collect();
        let (texts, options, original) = (own.receive()?, own.receive()?, own.receive_result()?);
        ensure!(!names.is_empty() && names.len() == texts.len(), "the program's texts and names do not pair up");
        let options = options.into_iter().map(String::from_utf8).collect::<Result<_, _>>()?;
        Ok((own, Request { names, texts, options, original }))
    }

    /// Has the program's own NVRTC compile a variant, in place of any earlier one.
    pub fn compile(&mut self, texts: &[Vec<u8>], options: &[String]) -> Result<Compiled> {
        self.send(texts)?;
        self.send(options)?;
        self.receive_result()
    }

    /// Gives the program the last variant, with this PTX and cubin. Without this call, it keeps the original.
    pub fn accept(mut self, ptx: &str, cubin: &[u8]) -> Result<()> {
        self.send::<String>(&[])?;
        self.send(&[format!("{ptx}\0").as_bytes(), cubin])
    }

    fn send<T: AsRef<[u8]>>(&mut self, items: &[T]) -> Result<()> {
        self.0.write_all(&(items.len() as u64).to_ne_bytes())?;
        for item in items.iter().map(AsRef::as_ref) {
            self.0.write_all(&(item.len() as u64).to_ne_bytes())?;
            self.0.write_all(item)?;
        }
        Ok(())
    }

    fn number(&mut self) -> Result<u64> {
        let mut bytes = [0; 8];
        self.0.read_exact(&mut bytes)?;
        Ok(u64::from_ne_bytes(bytes))
    }

    fn receive(&mut self) -> Result<Vec<Vec<u8>>> {
        let count = self.number()?;
        let item = |_| {
            let (size, mut bytes) = (self.number()?, Vec::new());
            ensure!((&self.0).take(size).read_to_end(&mut bytes)? as u64 == size, "the program has ended");
            Ok(bytes)
        };
        (0..count).map(item).collect()
    }

    fn receive_result(&mut self) -> Result<Compiled> {
        let [mark, log, cubin, ptx] = self.receive()?.try_into().map_err(|_| anyhow!("a result is incomplete"))?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end_matches('\0').to_owned();
        Ok(Compiled { succeeded: !mark.is_empty(), log: text(&log), cubin, ptx: text(&ptx) })
    }
}
