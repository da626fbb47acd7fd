//! Device code outside the fatbin sections: files of their own, and arrays or strings in a program.

use std::ops::Range;

use anyhow::{Context, Result};
use memchr::memmem;

use super::{
    cubin, fatbin,
    image::{Image, ImageKind, Module, Packing},
    ptx,
};
use crate::base::arch::Arch;

/// The modules of a bare fatbin, cubin or PTX file. `None` if it is none of these.
pub fn modules_in_file(file: &[u8]) -> Result<Option<Vec<Module>>> {
    if file.starts_with(&fatbin::SIGNATURE[..4]) {
        return fatbin::modules_in_section(file, 0..file.len()).map(Some);
    }
    if cubin::starts(file) {
        let (arch, _) = cubin::outline(file).context("the cubin's header is corrupt or cut short")?;
        return Ok(Some(vec![alone(ImageKind::Cubin, arch, 0..file.len())]));
    }
    Ok(ptx::architecture_of_file(file).map(|arch| vec![alone(ImageKind::Ptx, arch, 0..file.len())]))
}

/// The modules that lie among other data in a part of `file`. Bytes that only resemble one are passed over.
pub fn modules_in_data(file: &[u8], section: Range<usize>) -> Vec<Module> {
    type Reader = fn(&[u8], usize) -> Option<(Module, usize)>;
    let Some(data) = file.get(section.clone()) else { return Vec::new() };
    let readers: [(&[u8], Reader); 3] = [
        (&fatbin::SIGNATURE, |file, start| fatbin::container(file, start).ok()),
        (b"\x7fELF", cubin_at),
        (ptx::OPENING, ptx_at),
    ];
    let candidates = readers.iter().flat_map(|&(mark, read)| memmem::find_iter(data, mark).map(move |at| (at, read)));
    let mut candidates: Vec<_> = candidates.collect();
    candidates.sort_by_key(|&(at, _)| at);

    let (mut modules, mut taken) = (Vec::new(), 0);
    for (start, read) in candidates.into_iter().map(|(at, read)| (section.start + at, read)) {
        // A fatbin holds cubins, and a cubin may hold its PTX: neither is a module of its own.
        if start >= taken
            && let Some((module, end)) = read(&file[..section.end], start)
        {
            modules.push(module);
            taken = end;
        }
    }
    modules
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
    let image = Image { kind, arch, identifier: String::new(), bytes, packing: Packing::Stored };
    Module { images: vec![image], relocatable: false }
}
