//! The fatbin container: a header, then one entry per image.

use std::ops::Range;

use anyhow::{Context, Result, ensure};

use super::{Image, ImageKind, Module, unpack::Packing};
use crate::base::arch::{Arch, Reach};

/// The magic number, version 1 and a header size of 16.
pub const SIGNATURE: [u8; 8] = [0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0];
const CONTAINER_HEADER: usize = 16;
const ENTRY_HEADER: usize = 64;
/// The kind of entry in which `--concat` compresses several images as one.
const CONCATENATED: u64 = 0x100;

pub const LZ4: u64 = 0x2000;
pub const ZSTD: u64 = 0x8000;
const SUFFIX_A: u64 = 0x10_0000;
const SUFFIX_F: u64 = 0x20_0000;

/// The containers in a part of `file` that holds nothing else but padding. `passed` is told of each position
/// before which nothing more will be read.
pub fn modules_in_section(file: &[u8], section: Range<usize>, passed: &mut dyn FnMut(usize)) -> Result<Vec<Module>> {
    let file = file.get(..section.end).context("a fatbin section is cut short")?;
    let (mut modules, mut at) = (Vec::new(), section.start);
    while let Some(padding) = file.get(at..).and_then(|rest| rest.iter().position(|&byte| byte != 0)) {
        at += padding;
        let (module, end) = container(file, at, passed).with_context(|| format!("the fatbin at byte {at}"))?;
        modules.push(module);
        at = end;
    }
    Ok(modules)
}

/// The container that starts at `start`, and where it ends.
pub fn container(file: &[u8], start: usize, passed: &mut dyn FnMut(usize)) -> Result<(Module, usize)> {
    let header = file.get(start..).and_then(|rest| rest.get(..CONTAINER_HEADER)).context("it is cut short")?;
    ensure!(header.starts_with(&SIGNATURE), "it has no fatbin signature");
    let mut at = start + CONTAINER_HEADER;
    let end =
        at.checked_add(number(header, 8, 8) as usize).filter(|&end| end <= file.len()).context("it is cut short")?;
    let mut module = Module::default();
    while at < end {
        let entry = &file[at..end];
        ensure!(entry.len() >= ENTRY_HEADER, "an entry is cut short");
        let (header_size, payload_size) = (number(entry, 4, 4) as usize, number(entry, 8, 8) as usize);
        let fits = header_size >= ENTRY_HEADER && header_size.saturating_add(payload_size) <= entry.len();
        ensure!(fits, "an entry's size is corrupt");
        let (header, payload) = (&entry[..header_size], at + header_size..at + header_size + payload_size);
        let whole = image(header, payload)?;
        match (number(header, 0, 2) == CONCATENATED).then(|| concatenated(header, &whole)).flatten() {
            Some(images) => module.images.extend(images),
            None => module.images.push(whole),
        }
        at += header_size + payload_size;
        passed(at);
    }
    Ok((module, end))
}

/// The container with its cubins uncompressed, as `--no-compress` writes them.
pub fn unpack_fatbin(fatbin: &[u8]) -> Result<Vec<u8>> {
    let (_, end) = container(fatbin, 0, &mut |_| ())?;
    let set = |header: &mut [u8], at: Range<usize>, value: u64| {
        header[at.clone()].copy_from_slice(&value.to_le_bytes()[..at.len()]);
    };
    let (mut unpacked, mut at) = (fatbin[..CONTAINER_HEADER].to_vec(), CONTAINER_HEADER);
    while at < end {
        let start = at + number(&fatbin[at..], 4, 4) as usize;
        let payload = start..start + number(&fatbin[at..], 8, 8) as usize;
        let mut header = fatbin[at..start].to_vec();
        let image = image(&header, payload.clone())?;
        let mut content = fatbin[payload.clone()].to_vec();
        if image.kind == ImageKind::Cubin {
            content = image.content(fatbin)?;
            content.resize(content.len().next_multiple_of(8), 0);
            let flags = number(&header, 40, 8) & !(LZ4 | ZSTD);
            for (field, value) in [(8..16, content.len() as u64), (16..20, 0), (40..48, flags), (56..64, 0)] {
                set(&mut header, field, value);
            }
        }
        unpacked.extend(header.into_iter().chain(content));
        at = payload.end;
    }
    let size = unpacked.len() - CONTAINER_HEADER;
    set(&mut unpacked, 8..16, size as u64);
    Ok(unpacked)
}

/// The images in a concatenated entry, or `None` if its table is not as nvcc 13.5 writes it: a count, the table's
/// size, and for each image an entry's header with its strings, in which an offset stands for the header's size.
fn concatenated(header: &[u8], whole: &Image) -> Option<Vec<Image>> {
    let table = header.get(number(header, 20, 4) as usize..).filter(|table| table.len() >= 8)?;
    let (mut rest, mut images) = (table.get(8..number(table, 4, 4) as usize)?, Vec::new());
    for _ in 0..number(table, 0, 4) {
        let field = |at: usize| Some(number(rest.get(at..at + 4)?, 0, 4) as usize);
        // A string is named by its offset and length, and is padded after its terminator.
        let string_end =
            |at| Some(if field(at)? == 0 { 0 } else { (field(at)? + field(at + 4)? + 1).next_multiple_of(8) });
        let options_end = if field(20)? == 0 { 0 } else { string_end(field(20)?)? };
        let own = rest.get(..ENTRY_HEADER.max(string_end(32)?).max(options_end))?;
        let slice = field(4)?..field(4)?.checked_add(number(own, 8, 8) as usize)?;
        let image = image(own, 0..0).ok().filter(|image| image.packing == Packing::Stored)?;
        images.push(Image { bytes: whole.bytes.clone(), packing: whole.packing, slice: Some(slice), ..image });
        rest = &rest[own.len()..];
    }
    (rest.is_empty() && !images.is_empty()).then_some(images)
}

/// The image that an entry describes.
fn image(header: &[u8], payload: Range<usize>) -> Result<Image> {
    let kind = match number(header, 0, 2) {
        1 => ImageKind::Ptx,
        2 => ImageKind::Cubin,
        8 => ImageKind::LtoIr,
        0x80 => ImageKind::TileIr,
        _ => ImageKind::Unknown,
    };
    let (flags, size) = (number(header, 40, 8), number(header, 56, 8));
    let reach = match (flags & SUFFIX_A, flags & SUFFIX_F) {
        (0, 0) => Reach::Portable,
        (0, _) => Reach::Family,
        _ => Reach::Exact,
    };
    let (packing, length) = match (flags & LZ4, flags & ZSTD) {
        (0, 0) => (Packing::Stored, payload.len()),
        (0, _) => (Packing::Zstd { size }, number(header, 16, 4) as usize),
        _ => (Packing::Lz4 { size }, number(header, 16, 4) as usize),
    };
    ensure!(length <= payload.len(), "an entry's compressed size is corrupt");
    let identifier =
        header.get(number(header, 32, 4) as usize..).and_then(|rest| rest.get(..number(header, 36, 4) as usize));
    Ok(Image {
        kind,
        arch: Arch { number: number(header, 28, 4) as u32, reach },
        identifier: String::from_utf8_lossy(identifier.unwrap_or_default()).trim_end_matches(['\0', ' ']).into(),
        bytes: payload.start..payload.start + length,
        packing,
        slice: None,
    })
}

/// A little-endian field of a header whose length has been checked.
fn number(header: &[u8], offset: usize, width: usize) -> u64 {
    header[offset..offset + width].iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}
