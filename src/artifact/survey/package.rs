//! Taking the binaries out of wheels, conda packages, tarballs and compressed files.

use std::{
    fs::File,
    io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::scratch::Scratch;
use crate::{
    artifact::format::{self, Codec, Format, Package},
    base::paths,
};

/// A package, with those inside it, may expand to this many times its size and `FREE_BYTES` more.
const MAX_EXPANSION: u64 = 200;
const FREE_BYTES: u64 = 256 << 20;
/// What a member counts as at least, so that their number is limited too.
const MEMBER_BYTES: u64 = 512;
/// Four times what `xz -9` needs.
const MAX_XZ_KIB: u32 = 256 << 10;
const BUFFER: usize = 256 << 10;

/// A member that may hold device code or debug info.
pub struct Member {
    pub name: String,
    pub file: PathBuf,
}

/// How many bytes have come out of a package, and how many may.
pub struct Expansion {
    most: u64,
    spent: AtomicU64,
}

impl Expansion {
    pub fn for_package(size: u64) -> Self {
        Self { most: size.saturating_mul(MAX_EXPANSION).saturating_add(FREE_BYTES), spent: AtomicU64::new(0) }
    }

    pub fn ensure_within_limit(&self) -> Result<()> {
        let is_within = self.spent.load(Relaxed) <= self.most;
        ensure!(is_within, "it expands to more than {MAX_EXPANSION} times its size, which is the limit");
        Ok(())
    }

    fn spend(&self, bytes: u64) -> io::Result<()> {
        self.spent.fetch_add(bytes, Relaxed);
        self.ensure_within_limit().map_err(io::Error::other)
    }
}

/// Unpacks the members of `file`, which is called `name`, that a survey reads.
pub fn unpack(
    file: &File,
    package: Package,
    name: &str,
    scratch: &Scratch,
    expansion: &Expansion,
) -> Result<Vec<Member>> {
    let (unpacker, start) = (Unpacker { scratch, expansion }, Cursor { file, position: 0 });
    let members = match package {
        Package::Zip => unpacker.zip(start),
        Package::Tar => unpacker.tar(unpacker.metered(BufReader::with_capacity(BUFFER, start))),
        Package::Compressed(codec) => unpacker.compressed(codec, start, name),
    };
    expansion.ensure_within_limit()?;
    members
}

struct Unpacker<'a> {
    scratch: &'a Scratch,
    expansion: &'a Expansion,
}

impl<'a> Unpacker<'a> {
    fn zip(&self, start: Cursor) -> Result<Vec<Member>> {
        let archive = zip::ZipArchive::new(start).context("the zip file is corrupt or cut short")?;
        let member = |archive: &mut zip::ZipArchive<Cursor>, index| {
            let name = archive.name_for_index(index).context("a member is missing")??.into_owned();
            let mut read = || {
                let member = archive.by_index(index)?;
                if member.is_file() { self.member(&name, self.metered(member)) } else { Ok(None) }
            };
            read().with_context(|| format!("its member {name}"))
        };
        let indices = (0..archive.len()).into_par_iter().with_max_len(1);
        let members: Vec<_> = indices.map_with(archive, member).collect();
        members.into_iter().filter_map(Result::transpose).collect()
    }

    fn tar(&self, stream: Metered<impl Read>) -> Result<Vec<Member>> {
        const FAULT: &str = "the tarball is corrupt or cut short";
        let (mut archive, mut members) = (tar::Archive::new(stream), Vec::new());
        for entry in archive.entries()? {
            let entry = entry.context(FAULT)?;
            let name = String::from_utf8_lossy(&entry.path_bytes()).trim_start_matches("./").to_owned();
            let kind = entry.header().entry_type();
            if kind.is_file() || kind.is_contiguous() || kind.is_gnu_sparse() {
                // The holes of a sparse member do not come out of the stream.
                self.expansion.spend(if kind.is_gnu_sparse() { entry.size().min(self.expansion.most) } else { 0 })?;
                members.extend(self.member(&name, entry).with_context(|| format!("its member {name}"))?);
            }
        }
        // A whole tarball closes with blocks of zeros, and the checksum of its compression comes after them.
        let mut rest = archive.into_inner();
        ensure!(!rest.has_ended, "the tarball is cut short");
        io::copy(&mut rest, &mut io::sink()).context(FAULT)?;
        Ok(members)
    }

    fn compressed(&self, codec: Codec, start: Cursor, name: &str) -> Result<Vec<Member>> {
        let packed = BufReader::with_capacity(BUFFER, start);
        let mut plain: Box<dyn Read> = match codec {
            Codec::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(packed)),
            Codec::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(packed)),
            Codec::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(packed, true, MAX_XZ_KIB)),
            Codec::Zstd => Box::new(zstd::Decoder::with_buffer(packed)?),
        };
        let head = format::head(&mut plain).context("its compressed data is corrupt or cut short")?;
        let whole = self.metered(BufReader::with_capacity(BUFFER, head.as_slice().chain(plain)));
        if Format::of(&head) == Some(Format::Package(Package::Tar)) {
            return self.tar(whole);
        }
        Ok(Vec::from_iter(self.member(name.rsplit_once('.').map_or(name, |(stem, _)| stem), whole)?))
    }

    fn member(&self, name: &str, mut content: impl Read) -> Result<Option<Member>> {
        const FAULT: &str = "it is corrupt or cut short";
        self.expansion.spend(MEMBER_BYTES)?;
        let head = format::head(&mut content).context(FAULT)?;
        // A thin archive names files outside the package.
        let is_wanted = Format::of(&head).is_some() && !head.starts_with(&object::archive::THIN_MAGIC);
        if !is_wanted && !format::is_damaged_artifact(&paths::name(Path::new(name)), &head) {
            return Ok(None);
        }
        let (path, file) = self.scratch.create(name)?;
        let mut copy = BufWriter::with_capacity(BUFFER, file);
        let copied = io::copy(&mut head.as_slice().chain(content), &mut copy).and_then(|_| copy.flush());
        copied.map_err(|error| match error.raw_os_error() {
            Some(_) => anyhow::Error::from(error).context(format!("cannot unpack it to {}", path.display())),
            None => anyhow::Error::from(error).context(FAULT),
        })?;
        Ok(Some(Member { name: name.into(), file: path }))
    }

    fn metered<R: Read>(&self, reader: R) -> Metered<'a, R> {
        Metered { reader, expansion: self.expansion, has_ended: false }
    }
}

/// A stream whose bytes count towards an expansion.
struct Metered<'a, R> {
    reader: R,
    expansion: &'a Expansion,
    has_ended: bool,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        self.has_ended |= length == 0 && !buffer.is_empty();
        self.expansion.spend(length as u64)?;
        Ok(length)
    }
}

/// A place in a file that each thread can move on its own.
#[derive(Clone)]
struct Cursor<'a> {
    file: &'a File,
    position: u64,
}

impl Read for Cursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.file.read_at(buffer, self.position)?;
        self.position += length as u64;
        Ok(length)
    }
}

impl Seek for Cursor<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
            SeekFrom::End(step) => self.file.metadata()?.len().checked_add_signed(step),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
