//! Device code outside the fatbin sections: files of their own, and arrays or strings in a program.

use std::{ops::Range, sync::LazyLock};

use anyhow::{Context, Result, ensure};
use memchr::memmem::Finder;

use super::{Image, ImageKind, Module, cubin, fatbin, ptx, unpack::Packing};
use crate::base::arch::Arch;

/// Data is searched in pieces that stay in the processor's cache from one mark to the next.
const PIECE: usize = 16 << 10;

/// Whether this is the start of a bare fatbin, cubin or PTX file.
pub fn starts_file(head: &[u8]) -> bool {
    head.starts_with(&fatbin::SIGNATURE[..4]) || cubin::starts(head) || ptx::architecture_of_file(head).is_some()
}

/// The modules of a file that [`starts_file`] accepts.
pub fn modules_in_file(file: &[u8], passed: &mut dyn FnMut(usize)) -> Result<Vec<Module>> {
    if file.starts_with(&fatbin::SIGNATURE[..4]) {
        return fatbin::modules_in_section(file, 0..file.len(), passed);
    }
    if cubin::starts(file) {
        let (arch, _) = cubin::outline(file).context("the cubin's header is corrupt or cut short")?;
        return Ok(vec![alone(ImageKind::Cubin, arch, 0..file.len())]);
    }
    let arch = ptx::architecture_of_file(file).context("it is not a fatbin, a cubin or PTX")?;
    ensure!(ptx::is_complete(&String::from_utf8_lossy(file)), "the PTX is cut short");
    Ok(vec![alone(ImageKind::Ptx, arch, 0..file.len())])
}

/// The modules that lie among other data in a part of `file`. Bytes that only resemble one are passed over.
/// `passed` is told of each position before which nothing more will be read.
pub fn modules_in_data(file: &[u8], section: Range<usize>, passed: &mut dyn FnMut(usize)) -> Vec<Module> {
    const MARKS: [&[u8]; 3] = [fatbin::SIGNATURE.split_at(4).0, b"\x7fELF", ptx::OPENING];
    static FINDERS: LazyLock<[Finder; 3]> = LazyLock::new(|| MARKS.map(Finder::new));
    let Some(file) = file.get(..section.end) else { return Vec::new() };
    let (mut modules, mut at) = (Vec::new(), section.start);
    while at < file.len() {
        let (from, to) = (at, at + PIECE);
        let piece = |finder: &Finder| &file[from..file.len().min(to + finder.needle().len() - 1)];
        let mut starts: Vec<_> = FINDERS.iter().flat_map(|finder| finder.find_iter(piece(finder))).collect();
        starts.sort_unstable();
        for start in starts.into_iter().map(|start| from + start) {
            // A fatbin holds cubins, and a cubin may hold its PTX: neither is a module of its own.
            if start >= at
                && let Some((module, end)) = module_at(file, start)
            {
                modules.push(module);
                at = end;
            }
        }
        at = at.max(to);
        passed(at);
    }
    modules
}

fn module_at(file: &[u8], start: usize) -> Option<(Module, usize)> {
    match file[start] {
        0x7f => cubin_at(file, start),
        b'.' => ptx_at(file, start),
        _ => fatbin::container(file, start, &mut |_| ()).ok(),
    }
}

fn cubin_at(file: &[u8], start: usize) -> Option<(Module, usize)> {
    let (arch, length) = cubin::outline(&file[start..])?;
    Some((alone(ImageKind::Cubin, arch, start..start + length), start + length))
}

fn ptx_at(file: &[u8], start: usize) -> Option<(Module, usize)> {
    let (arch, length) = ptx::outline(&file[start..])?;
    Some((alone(ImageKind::Ptx, arch, start..start + length), start + length))
}

fn alone(kind: ImageKind, arch: Arch, bytes: Range<usize>) -> Module {
    let image = Image { kind, arch, identifier: String::new(), bytes, packing: Packing::Stored, slice: None };
    Module { images: vec![image], relocatable: false }
}
