//! Putting other fatbins into a copy of a linked file.
//!
//! The runtime finds each module through a wrapper in `.nvFatBinSegment`. The new fatbins are appended as a segment,
//! and their wrappers pointed at them, so no host code moves. The section `.nv_fatbin`, which tools read, moves there too.

use std::{
    fs,
    os::unix::fs::{FileExt, PermissionsExt},
    path::Path,
};

use anyhow::{Context, Result};
use object::{
    LittleEndian as LE, SectionIndex, elf,
    pod::{bytes_of, bytes_of_slice},
    read::elf::{ElfFile64, ProgramHeader, SectionHeader},
};

use crate::artifact::{
    Artifact, Part,
    wrappers::{self, Wrapper},
};

const FATBIN_ALIGNMENT: usize = 8;
const LARGEST_PAGE: u64 = 64 << 10;

/// A program or library whose modules can be replaced.
pub struct LinkedFile<'a> {
    artifact: &'a Artifact,
    elf: ElfFile64<'a, LE>,
    wrappers: Vec<Wrapper>,
    /// The program header that makes way for the new segment. Notes are read from their sections too.
    spare_header: Option<usize>,
    fatbin_section: (SectionIndex, &'a elf::SectionHeader64<LE>),
}

impl<'a> LinkedFile<'a> {
    pub fn read(artifact: &'a Artifact) -> Option<Self> {
        let elf = ElfFile64::<LE>::parse(artifact.bytes()).ok()?;
        let spare_header = elf.elf_program_headers().iter().position(|header| header.p_type(LE) == elf::PT_NOTE);
        let fatbin_section = elf.elf_section_table().section_by_name(LE, b".nv_fatbin")?;
        Some(Self { artifact, wrappers: wrappers::read(&elf)?, elf, spare_header, fatbin_section })
    }

    fn wrapper_of(&self, part: &Part) -> Option<&Wrapper> {
        self.wrappers.iter().find(|wrapper| wrapper.holds(&part.module))
    }

    /// The runtime must register the module, as opposed to the program loading it as data.
    pub fn can_replace(&self, part: &Part) -> bool {
        self.spare_header.is_some() && self.wrapper_of(part).is_some()
    }

    pub fn fatbin_of(&self, part: &Part) -> Result<&'a [u8]> {
        Ok(&self.artifact.bytes()[self.wrapper_of(part).context("a module has no wrapper")?.fatbin.clone()])
    }

    /// Writes a copy in which each of these modules is replaced by a fatbin.
    pub fn write_with(&self, replacements: &[(&Part, Vec<u8>)], copy: &Path) -> Result<()> {
        let mut headers = self.elf.elf_program_headers().to_vec();
        let is_load = |header: &&elf::ProgramHeader64<LE>| header.p_type(LE) == elf::PT_LOAD;
        let last = *headers.iter().rfind(is_load).context("it has no segments")?;
        let alignment = last.p_align(LE).max(LARGEST_PAGE);
        let address = (last.p_vaddr(LE) + last.p_memsz(LE)).next_multiple_of(alignment);
        let offset = (self.artifact.bytes().len() as u64).next_multiple_of(alignment);

        fs::copy(&self.artifact.path, copy)?;
        fs::set_permissions(copy, fs::Permissions::from_mode(0o755))?;
        let file = fs::File::options().write(true).open(copy)?;
        let (index, section) = self.fatbin_section;
        let (start, length) = section.file_range(LE).context("its fatbin section is empty")?;
        let (mut kept_from, end, mut size) = (start as usize, (start + length) as usize, 0);
        let mut append = |bytes: &[u8]| -> Result<u64> {
            file.write_all_at(bytes, offset + size)?;
            let at = address + size;
            size += bytes.len().next_multiple_of(FATBIN_ALIGNMENT) as u64;
            Ok(at)
        };
        let kept = |range| self.artifact.bytes().get(range).context("a module lies outside its section");
        let replaced = replacements.iter().map(|(part, fatbin)| Some((self.wrapper_of(part)?, fatbin)));
        let mut replaced: Vec<_> = replaced.collect::<Option<_>>().context("a module has no wrapper")?;
        replaced.sort_by_key(|(wrapper, _)| wrapper.fatbin.start);
        for (wrapper, fatbin) in replaced {
            append(kept(kept_from..wrapper.fatbin.start)?)?;
            let new_address = append(fatbin)?;
            for &pointer in &wrapper.pointers {
                file.write_all_at(&new_address.to_le_bytes(), pointer as u64)?;
            }
            kept_from = wrapper.fatbin.end;
        }
        append(kept(kept_from..end)?)?;

        let mut segment = last;
        segment.p_flags.set(LE, elf::PF_R);
        segment.p_offset.set(LE, offset);
        segment.p_vaddr.set(LE, address);
        segment.p_paddr.set(LE, address);
        segment.p_filesz.set(LE, size);
        segment.p_memsz.set(LE, size);
        // The loader needs its segments in the order of their addresses.
        headers.remove(self.spare_header.context("it has no room for another segment")?);
        headers.push(segment);
        let header = self.elf.elf_header();
        file.write_all_at(bytes_of_slice(&headers), header.e_phoff.get(LE))?;

        let mut section = *section;
        section.sh_addr.set(LE, address);
        section.sh_offset.set(LE, offset);
        section.sh_size.set(LE, size);
        file.write_all_at(bytes_of(&section), header.e_shoff.get(LE) + (index.0 * size_of_val(&section)) as u64)?;
        Ok(file.set_len(offset + size)?)
    }
}
