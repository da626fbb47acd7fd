//! Giving a copy call frame tables that cuda-gdb can read. [`device::call_frames`] says what is wrong with them.

use std::path::Path;

use anyhow::Result;

use super::swap::LinkedFile;
use crate::{
    artifact::{Artifact, Part},
    device::{self, Image, ImageKind},
};

/// The images that need it. Only a device link makes one.
fn broken(file: &Artifact) -> Vec<(&Part, usize, &Image)> {
    let links = file.parts.iter().filter(|part| part.is_device_link);
    let images = links.flat_map(|part| part.module.images.iter().enumerate().map(move |(at, image)| (part, at, image)));
    let is_broken =
        |part, at| file.image_content(part, at).is_ok_and(|it| !device::call_frames::repairs(&it).is_empty());
    images.filter(|&(part, at, image)| image.kind == ImageKind::Cubin && is_broken(part, at)).collect()
}

pub fn are_broken(file: &Artifact) -> bool {
    !broken(file).is_empty()
}

/// Writes a copy that [`repairs`] can serve, if the file has broken tables that are compressed.
pub fn unpack(file: &Artifact, copy: &Path) -> Result<bool> {
    let mut parts = Vec::from_iter(broken(file).into_iter().filter(|(.., it)| !it.is_stored()).map(|(part, ..)| part));
    parts.dedup_by_key(|part| std::ptr::from_ref(*part));
    let can_replace = |linked: &LinkedFile| parts.first().is_some_and(|part| linked.can_replace(part));
    let Some(linked) = LinkedFile::read(file).filter(can_replace) else { return Ok(false) };
    let unpacked = parts.into_iter().map(|part| Ok((part, device::unpack_fatbin(linked.fatbin_of(part)?)?)));
    linked.write_with(&unpacked.collect::<Result<Vec<_>>>()?, copy).map(|()| true)
}

/// The bytes to write into a copy of the file, each run at its offset.
pub fn repairs(file: &Artifact) -> Vec<(usize, Vec<u8>)> {
    let in_image = |Image { bytes, .. }: &Image| {
        let start = bytes.start;
        device::call_frames::repairs(&file.bytes()[bytes.clone()]).into_iter().map(move |(at, new)| (start + at, new))
    };
    broken(file).into_iter().filter(|(.., image)| image.is_stored()).flat_map(|(.., image)| in_image(image)).collect()
}
