//! Decompressing an image, whole or only as far as it is read.

use std::cell::RefCell;

use anyhow::{Context, Result, anyhow, ensure};
use zstd::zstd_safe::{self, DCtx, InBuffer, OutBuffer, ResetDirective};

use super::Image;

/// The most that one image may expand to. The largest seen in NVIDIA's libraries is 134 MB.
const MAX_DECODED_BYTES: u64 = 2 << 30;
/// LZ4 cannot compress better than this, so a larger claim is corrupt.
const BEST_LZ4_RATIO: u64 = 255;
/// An image may expand to this many times its packed size, and `FREE_BYTES` more. Code reaches about 30
/// times, and a large array that is mostly zeros a few thousand.
const MAX_EXPANSION: u64 = 1000;
const FREE_BYTES: u64 = 256 << 20;
/// As the two above, for all the images of a file. NVIDIA's libraries reach about 10 times.
const MAX_FILE_EXPANSION: u64 = 200;
const FREE_FILE_BYTES: u64 = 4 << 30;
/// zstd decodes this much at once.
const ZSTD_BLOCK: usize = 128 << 10;
/// A thread keeps a buffer up to this size for its next image, which saves faulting in fresh pages.
const KEPT_BYTES: usize = 32 << 20;
/// The least that is decoded when more is asked for.
const STEP: usize = 12_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    Stored,
    Lz4 { size: u64 },
    Zstd { size: u64 },
}

#[derive(Default)]
struct Workbench {
    zstd: DCtx<'static>,
    /// Only ever lengthened, so that it is zeroed once.
    buffer: Vec<u8>,
}

thread_local! {
    static WORKBENCH: RefCell<Workbench> = RefCell::default();
}

/// An image that is being decompressed.
pub struct Unpacker<'a> {
    packed: &'a [u8],
    packing: Packing,
    bench: &'a mut Workbench,
    size: usize,
    consumed: usize,
    decoded: usize,
}

/// Lets `read` decompress as much of an image as it needs.
pub fn with<T>(packed: &[u8], packing: Packing, read: impl FnOnce(&mut Unpacker) -> Result<T>) -> Result<T> {
    let size = checked_size(packed, packing)?;
    WORKBENCH.with_borrow_mut(|bench| {
        bench.zstd.reset(ResetDirective::SessionOnly).map_err(zstd_fault)?;
        let result = read(&mut Unpacker { packed, packing, bench, size, consumed: 0, decoded: 0 });
        if bench.buffer.len() > KEPT_BYTES {
            bench.buffer = Vec::new();
        }
        result
    })
}

/// Refuses a file whose images would take too long to decode, though each is within its own limits.
pub fn ensure_modest<'a>(images: impl Iterator<Item = &'a Image>) -> Result<()> {
    let (mut packed, mut decoded, mut previous) = (0, 0, 0..0);
    for image in images.filter(|image| image.kind.is_readable()) {
        // Concatenated images share their bytes, and each expands them all.
        if std::mem::replace(&mut previous, image.bytes.clone()) != image.bytes {
            packed += image.bytes.len() as u64;
        }
        decoded += image.decoded_size().min(MAX_DECODED_BYTES);
    }
    let is_modest = decoded <= FREE_FILE_BYTES + packed * MAX_FILE_EXPANSION;
    ensure!(is_modest, "its images expand to more than {MAX_FILE_EXPANSION} times their size, which is the limit");
    Ok(())
}

fn checked_size(packed: &[u8], packing: Packing) -> Result<usize> {
    let (Packing::Lz4 { size } | Packing::Zstd { size }) = packing else { return Ok(packed.len()) };
    let length = packed.len() as u64;
    ensure!(size <= MAX_DECODED_BYTES, "it expands to more than {} GiB, which is the limit", MAX_DECODED_BYTES >> 30);
    if let Packing::Lz4 { .. } = packing {
        ensure!(size / BEST_LZ4_RATIO <= length, "its stated size is corrupt");
    } else {
        // This follows the chain of block headers, so it notices most damage in blocks that are never decoded.
        zstd_safe::find_frame_compressed_size(packed).map_err(zstd_fault)?;
        let stated = zstd_safe::get_frame_content_size(packed).ok().flatten();
        ensure!(stated.is_none_or(|stated| stated == size), "its stated size is corrupt");
    }
    let is_modest = size <= FREE_BYTES + length * MAX_EXPANSION;
    ensure!(is_modest, "it expands to more than {MAX_EXPANSION} times its size, which is the limit");
    Ok(usize::try_from(size)?)
}

fn zstd_fault(code: usize) -> anyhow::Error {
    anyhow!("its zstd data is corrupt: {}", zstd_safe::get_error_name(code))
}

impl Unpacker<'_> {
    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether [`Self::start`] costs less than [`Self::whole`].
    pub fn can_stop_early(&self) -> bool {
        match self.packing {
            Packing::Stored => false,
            Packing::Lz4 { .. } => true,
            Packing::Zstd { .. } => self.size > ZSTD_BLOCK,
        }
    }

    pub fn whole(&mut self) -> Result<&[u8]> {
        let Workbench { zstd, buffer } = &mut *self.bench;
        let length = match self.packing {
            Packing::Stored => return Ok(self.packed),
            _ if self.decoded == self.size => self.size,
            Packing::Lz4 { .. } => lz4_flex::block::decompress_into(self.packed, fresh_room(buffer, self.size)?)
                .context("its LZ4 data is corrupt")?,
            Packing::Zstd { .. } => zstd.decompress(fresh_room(buffer, self.size)?, self.packed).map_err(zstd_fault)?,
        };
        ensure!(length == self.size, "it is shorter than its stated size");
        self.decoded = length;
        Ok(&buffer[..length])
    }

    /// At least the first `length` bytes. `None` if there are fewer, or they are corrupt.
    pub fn start(&mut self, length: usize) -> Option<&[u8]> {
        if length > self.size {
            return None;
        }
        let goal = length.max(self.decoded + STEP).min(self.size);
        match self.packing {
            Packing::Stored => return Some(self.packed),
            _ if length <= self.decoded => {}
            Packing::Lz4 { .. } => self.continue_lz4(goal)?,
            Packing::Zstd { .. } => self.continue_zstd(goal)?,
        }
        Some(&self.bench.buffer[..self.decoded])
    }

    fn continue_zstd(&mut self, goal: usize) -> Option<()> {
        let mut input = InBuffer { src: self.packed, pos: self.consumed };
        let mut output = OutBuffer::around_pos(room(&mut self.bench.buffer, goal)?, self.decoded);
        self.bench.zstd.decompress_stream(&mut output, &mut input).ok()?;
        (self.consumed, self.decoded) = (input.pos, output.pos());
        (self.decoded == goal).then_some(())
    }

    /// `lz4_flex` cannot stop early. A block is a series of a token, literal bytes, and a copy of earlier output.
    fn continue_lz4(&mut self, goal: usize) -> Option<()> {
        let (mut rest, mut end) = (&self.packed[self.consumed..], self.decoded);
        while end < goal {
            let token = *rest.split_off_first()?;
            let length = lz4_length(token >> 4, &mut rest)?;
            let literals = rest.split_off(..length).filter(|_| end + length <= self.size)?;
            room(&mut self.bench.buffer, end + length)?[end..].copy_from_slice(literals);
            end += length;
            if rest.is_empty() {
                continue;
            }
            let distance = usize::from(u16::from_le_bytes(rest.split_off(..2)?.try_into().ok()?));
            let from = end.checked_sub(distance).filter(|_| distance > 0)?;
            let copy_end = Some(end + 4 + lz4_length(token & 15, &mut rest)?).filter(|&end| end <= self.size)?;
            let output = room(&mut self.bench.buffer, copy_end)?;
            // A copy that overlaps its source repeats it.
            while end < copy_end {
                let length = (copy_end - end).min(end - from);
                output.copy_within(from..from + length, end);
                end += length;
            }
        }
        (self.consumed, self.decoded) = (self.packed.len() - rest.len(), end);
        Some(())
    }
}

fn lz4_length(start: u8, rest: &mut &[u8]) -> Option<usize> {
    let (mut length, mut continues) = (usize::from(start), start == 15);
    while continues {
        let more = *rest.split_off_first()?;
        length += usize::from(more);
        continues = more == 255;
    }
    Some(length)
}

/// The first `length` bytes of a buffer, which is lengthened if need be. `None` if memory is short.
fn room(buffer: &mut Vec<u8>, length: usize) -> Option<&mut [u8]> {
    if buffer.len() < length {
        buffer.try_reserve(length - buffer.len()).ok()?;
        buffer.resize(length, 0);
    }
    Some(&mut buffer[..length])
}

fn fresh_room(buffer: &mut Vec<u8>, length: usize) -> Result<&mut [u8]> {
    room(buffer, length).with_context(|| format!("there is not enough memory for its {} MiB", length >> 20))
}
