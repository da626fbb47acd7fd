//! Making a copy load the replaced libraries where its link tied it to the user's own.
//!
//! `LD_LIBRARY_PATH` leads a launch to the replacements. The loader ignores it in favour of an RPATH,
//! and for a library that is named by its path, so those entries are changed in the copy.

use std::path::{Path, PathBuf};

use object::{
    Endianness, Object, ObjectSection, elf,
    read::elf::{Dyn, ElfFile64},
};

use crate::{
    artifact::{Artifact, Dynamic},
    base::paths,
};

pub fn ignores_library_path(dynamic: &Dynamic) -> bool {
    dynamic.rpath.is_some() && dynamic.runpath.is_none() || dynamic.needed.iter().any(|name| name.contains('/'))
}

/// The folders of a file's RPATH, if one of them has an original that is replaced.
fn rpath_to_originals(dynamic: &Dynamic, replacements: &[(PathBuf, PathBuf)]) -> Option<Vec<PathBuf>> {
    let folders: Vec<_> =
        dynamic.rpath.as_ref().filter(|_| dynamic.runpath.is_none())?.split(':').map(PathBuf::from).collect();
    let has_original = |folder: &PathBuf| {
        let is_library_there =
            |original: &Path| original.parent() == Some(&paths::real(folder)) && paths::name(original).contains(".so");
        replacements.iter().any(|(original, _)| is_library_there(original))
    };
    folders.iter().any(has_original).then_some(folders)
}

/// The folders that a changed RPATH gave to indirect libraries, and that `LD_LIBRARY_PATH` must now give.
pub fn displaced_folders(replacements: &[(PathBuf, PathBuf)]) -> Vec<PathBuf> {
    let files = replacements.iter().filter_map(|(_, new)| Artifact::open(new).ok());
    let folders = files.filter_map(|file| rpath_to_originals(&file.dynamic, replacements)).flatten();
    folders.filter(|folder| folder.is_absolute()).collect()
}

/// The bytes to change in a copy of `file`, each with its offset.
pub fn to_follow_library_path(file: &Artifact, replacements: &[(PathBuf, PathBuf)]) -> Vec<(usize, Vec<u8>)> {
    let changes = || {
        let elf = ElfFile64::<Endianness>::parse(file.bytes()).ok()?;
        let (endian, sections) = (elf.endian(), elf.elf_section_table());
        let (entries, link) = sections.dynamic(endian, file.bytes()).ok()??;
        let strings = sections.strings(endian, file.bytes(), link).ok()?;
        let start = elf.section_by_name(".dynamic")?.file_range()?.0 as usize;
        let change = |(at, entry): (usize, &elf::Dyn64<Endianness>)| {
            let offset = start + at * size_of_val(entry);
            if entry.d_tag(endian) == elf::DT_RPATH {
                let runpath = 29_u64.to_ne_bytes().to_vec();
                return rpath_to_originals(&file.dynamic, replacements).map(|_| (offset, runpath));
            }
            let name =
                str::from_utf8(entry.string(endian, strings).ok().filter(|_| entry.d_tag(endian) == elf::DT_NEEDED)?)
                    .ok()?;
            let skipped =
                name.rfind('/').filter(|_| replacements.iter().any(|(original, _)| *original == paths::real(name)))?;
            // The file's name is the end of the same string.
            Some((offset + 8, (entry.d_val(endian) + skipped as u64 + 1).to_ne_bytes().to_vec()))
        };
        Some(entries.iter().enumerate().filter_map(change).collect())
    };
    ignores_library_path(&file.dynamic).then(changes).flatten().unwrap_or_default()
}
