//! The records in `.nvFatBinSegment`, through which the runtime finds each module of a linked file.

use std::{mem::offset_of, ops::Range};

use object::{
    LittleEndian as LE, elf,
    read::elf::{ElfFile64, ProgramHeader, SectionHeader},
};

use crate::device::Module;

/// A magic number, a version, the fatbin's address, and that of a device link's inputs.
const WRAPPER_SIZE: usize = 24;
const DEVICE_LINK_VERSION: u8 = 2;
const FATBIN_HEADER: usize = 16;

pub struct Wrapper {
    /// Where in the file the fatbin's address is kept: in the wrapper, and in its relocation if it has one.
    pub pointers: Vec<usize>,
    pub fatbin: Range<usize>,
    pub is_device_link: bool,
}

impl Wrapper {
    pub fn holds(&self, module: &Module) -> bool {
        module.images.first().is_some_and(|image| self.fatbin.contains(&image.bytes.start))
    }
}

pub fn read(elf: &ElfFile64<LE>) -> Option<Vec<Wrapper>> {
    let (bytes, sections) = (elf.data(), elf.elf_section_table());
    let section = sections.section_by_name(LE, b".nvFatBinSegment")?.1;
    let (address, start) = (section.sh_addr(LE), section.sh_offset(LE) as usize);
    let addresses = address..address.checked_add(section.sh_size(LE))?;
    let number = |at: usize| Some(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
    let offset_of = |address: u64| {
        elf.elf_program_headers().iter().filter(|header| header.p_type(LE) == elf::PT_LOAD).find_map(|header| {
            let inside = address.checked_sub(header.p_vaddr(LE)).filter(|&inside| inside < header.p_filesz(LE))?;
            Some(header.p_offset(LE).checked_add(inside)? as usize)
        })
    };

    // A position-independent file has each address as a relocation's addend, unless its relocations are packed.
    let mut addends = Vec::new();
    for table in sections.iter() {
        let Ok(Some((relocations, _))) = table.rela(LE, bytes) else { continue };
        let inside = relocations.iter().enumerate().filter(|(_, found)| addresses.contains(&found.r_offset.get(LE)));
        addends.extend(inside.map(|(at, found)| {
            let entry = table.sh_offset(LE) as usize + at * size_of_val(found);
            (found.r_offset.get(LE), entry + offset_of!(elf::Rela64<LE>, r_addend))
        }));
    }
    let wrapper = |at: usize| {
        let addend = addends.iter().find(|(place, _)| *place == address + at as u64 + 8).map(|&(_, addend)| addend);
        let fatbin = offset_of(number(addend.unwrap_or(start + at + 8))?)?;
        let end =
            (fatbin + FATBIN_HEADER).checked_add(number(fatbin + 8)? as usize).filter(|&end| end <= bytes.len())?;
        Some(Wrapper {
            pointers: addend.into_iter().chain([start + at + 8]).collect(),
            fatbin: fatbin..end,
            is_device_link: *bytes.get(start + at + 4)? == DEVICE_LINK_VERSION,
        })
    };
    let size = section.data(LE, bytes).ok()?.len();
    Some((0..size).step_by(WRAPPER_SIZE).filter_map(wrapper).collect())
}
