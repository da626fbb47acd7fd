//! Cubins: ELF files of GPU machine code.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use object::{
    LittleEndian as LE, SectionIndex, SymbolIndex,
    elf::{self, FileHeader64, Rel64, Rela64, SectionHeader64, Sym64},
    read::elf::{FileHeader, SectionHeader, SectionTable, Sym, SymbolTable},
};

use super::{Code, Function, Kernel, attributes, call_frames, code, dwarf};
use crate::base::{
    arch::{Arch, Reach},
    release::CudaRelease,
};

type Header = FileHeader64<LE>;

/// The `st_other` bit of a kernel.
const ENTRY_POINT: u8 = 0x10;
/// How many times over its parts may cover a cubin. From sm_100 some sections have twins on the same bytes.
const MAX_SHARING: usize = 16;

/// A parsed cubin.
pub(super) struct Cubin<'a> {
    pub data: &'a [u8],
    pub sections: SectionTable<'a, Header>,
    pub symbols: SymbolTable<'a, Header>,
}

pub(super) struct Relocation {
    pub offset: u64,
    pub kind: u32,
    /// The address of its symbol.
    pub target: u64,
    /// `None` if it is stored in the field itself.
    pub addend: Option<u64>,
}

impl<'a> Cubin<'a> {
    /// The entries of a section, if it is a relocation table. `object` cannot read these: it does not
    /// know their types, and nvcc 12.1 writes a wrong `sh_link`.
    pub fn relocations(&self, table: &SectionHeader64<LE>) -> Result<Vec<Relocation>> {
        let read = |offset, info: u64, addend| {
            let target = self.address(SymbolIndex((info >> 32) as usize))?;
            Some(Relocation { offset, kind: info as u32, target, addend })
        };
        Ok(match table.sh_type(LE) {
            elf::SHT_REL => {
                let entries = table.data_as_array::<Rel64<LE>, _>(LE, self.data)?.iter();
                entries.filter_map(|entry| read(entry.r_offset.get(LE), entry.r_info.get(LE), None)).collect()
            }
            elf::SHT_RELA => {
                let entries = table.data_as_array::<Rela64<LE>, _>(LE, self.data)?.iter();
                let addend = |entry: &Rela64<LE>| Some(entry.r_addend.get(LE) as u64);
                entries.filter_map(|entry| read(entry.r_offset.get(LE), entry.r_info.get(LE), addend(entry))).collect()
            }
            _ => Vec::new(),
        })
    }

    /// The sections that can run, given those of the kernels. `-G` keeps functions that nothing calls.
    fn reachable_sections(&self, mut roots: Vec<u64>) -> Result<HashSet<u64>> {
        let mut calls = HashMap::<u64, Vec<u64>>::new();
        for table in self.sections.iter().filter(|table| [elf::SHT_REL, elf::SHT_RELA].contains(&table.sh_type(LE))) {
            let patched = table.sh_info(LE);
            let name = self.sections.section_name(LE, self.sections.section(SectionIndex(patched as usize))?)?;
            let targets =
                || Ok::<_, anyhow::Error>(self.relocations(table)?.into_iter().map(|entry| entry.target >> 32));
            if name.starts_with(b".text") {
                calls.entry(patched.into()).or_default().extend(targets()?);
            } else if memchr::memmem::find(name, b"debug").is_none() {
                // A function whose address is stored in data may be called from anywhere.
                roots.extend(targets()?);
            }
        }
        Ok(code::reachable(roots, &calls))
    }

    /// Tables and names that all share their bytes would take time and memory by the square of the cubin's size.
    fn ensure_little_is_shared(&self) -> Result<()> {
        let mut room = MAX_SHARING * self.data.len();
        let tables = self.sections.iter().filter_map(|section| section.data(LE, self.data).ok());
        let functions = self.symbols.iter().filter(|symbol| symbol.st_type() == elf::STT_FUNC);
        for bytes in tables.chain(functions.filter_map(|symbol| self.symbols.symbol_name(LE, symbol).ok())) {
            room = room.checked_sub(bytes.len()).context("its sections or names overlap")?;
        }
        Ok(())
    }

    pub fn section(&self, name: &str) -> Result<Option<(SectionIndex, &'a [u8])>> {
        let Some((index, header)) = self.sections.section_by_name(LE, name.as_bytes()) else { return Ok(None) };
        Ok(Some((index, header.data(LE, self.data).with_context(|| format!("its {name} section is cut short"))?)))
    }

    /// A symbol's address. Every function's section starts at 0, so each section is given a base
    /// of its own, and an address below all bases belongs to no code.
    pub fn address(&self, index: SymbolIndex) -> Option<u64> {
        let symbol = self.symbols.symbol(index).ok()?;
        let section = self.symbols.symbol_section(LE, symbol, index).ok()??;
        Some(((section.0 as u64) << 32).wrapping_add(symbol.st_value(LE)))
    }
}

pub fn starts(data: &[u8]) -> bool {
    data.starts_with(&elf::ELFMAG) && data.get(18..20) == Some(&[190, 0])
}

/// The architecture and length of the cubin at the start of `data`.
pub fn outline(data: &[u8]) -> Option<(Arch, usize)> {
    let header = Header::parse(data).ok().filter(|_| starts(data))?;
    let flags = u32::from_le_bytes(data.get(48..52)?.try_into().ok()?);
    let sections_end = header.e_shoff(LE).checked_add(size_of_val(header.section_headers(LE, data).ok()?) as u64)?;
    let segments_end = header.e_phoff(LE).checked_add(size_of_val(header.program_headers(LE, data).ok()?) as u64)?;
    let length = usize::try_from(sections_end.max(segments_end)).ok()?.min(data.len());
    let (number, exact) = match header.e_ident.abi_version {
        ..=7 => (flags & 0xff, flags & 0x800 != 0),
        _ => (flags >> 8 & 0xff, flags & 8 != 0 || declares_exact_arch(data)),
    };
    Some((Arch { number, reach: if exact { Reach::Exact } else { Reach::Portable } }, length))
}

/// From CUDA 13 the suffix `a` is an attribute in `.nv.compat`.
fn declares_exact_arch(data: &[u8]) -> bool {
    let compat = parse(data).ok().and_then(|cubin| cubin.section(".nv.compat").ok().flatten());
    compat.is_some_and(|(_, attributes)| attributes.starts_with(&[2, 9, 1]))
}

/// Machine code loads on any driver of its toolkit's major release. An older cubin has the release in its header.
fn min_driver(cubin: &Cubin) -> Option<CudaRelease> {
    let major = match cubin.section(".note.nv.tkinfo").ok()? {
        Some((_, notes)) => CudaRelease::parse(String::from_utf8_lossy(notes).split_once("release ")?.1)?.0,
        None => Header::parse(cubin.data).ok()?.e_version(LE) / 10,
    };
    Some(CudaRelease(major, 0))
}

pub(super) fn parse(data: &[u8]) -> Result<Cubin<'_>> {
    let header = Header::parse(data).context("its ELF header is corrupt")?;
    let sections = header.sections(LE, data).context("its section table is corrupt")?;
    let symbols = sections.symbols(LE, data, elf::SHT_SYMTAB).context("its symbol table is corrupt")?;
    Ok(Cubin { data, sections, symbols })
}

pub fn is_kernel(function: &Sym64<LE>) -> bool {
    function.st_other().0 & ENTRY_POINT != 0
}

/// The kernels of a cubin that has no line table. Only its tables of sections, symbols and names need be in `data`.
pub fn kernels_without_lines(data: &[u8]) -> Option<Vec<Kernel>> {
    let cubin = parse(data).ok()?;
    if cubin.section(".debug_line").ok()?.is_some() {
        return None;
    }
    let kernels =
        cubin.symbols.enumerate().filter(|(_, symbol)| symbol.st_type() == elf::STT_FUNC && is_kernel(symbol));
    let mut placed: Vec<_> = kernels.filter_map(|(index, symbol)| Some((cubin.address(index)?, symbol))).collect();
    placed.sort_by_key(|&(address, _)| address);
    bare_kernels(placed.iter().map(|(_, symbol)| cubin.symbols.symbol_name(LE, symbol).ok()), data.len())
}

/// Kernels with these symbols, unless one is unreadable or they share text and so are longer than `room` in all.
pub fn bare_kernels<'a>(symbols: impl Iterator<Item = Option<&'a [u8]>>, mut room: usize) -> Option<Vec<Kernel>> {
    let kernel = |symbol: Option<&[u8]>| {
        room = room.checked_sub(symbol?.len())?;
        Some(Kernel::without_lines(own_name(str::from_utf8(symbol?).ok()?)))
    };
    symbols.map(kernel).collect()
}

pub fn read(data: &[u8]) -> Result<Code> {
    let cubin = parse(data)?;
    cubin.ensure_little_is_shared()?;
    let resources = attributes::read(&cubin)?;
    let mut placed = Vec::new();
    for (index, symbol) in cubin.symbols.enumerate().filter(|(_, symbol)| symbol.st_type() == elf::STT_FUNC) {
        let Some(start) = cubin.address(index) else { continue };
        let name =
            String::from_utf8_lossy(cubin.symbols.symbol_name(LE, symbol).context("a symbol's name is corrupt")?);
        let function = Function {
            is_kernel: is_kernel(symbol),
            registers: resources.registers.get(&index.0).copied(),
            stack: resources.stacks.get(&index.0).copied(),
            launch_bound: resources.launch_bounds.get(&*name).copied(),
            symbol: own_name(&name).into(),
            ..Function::default()
        };
        placed.push((start..start.saturating_add(symbol.st_size(LE)), function));
    }
    placed.sort_by_key(|(range, _)| range.start);

    if Header::parse(data)?.e_type(LE) != elf::ET_REL {
        let kernels = placed.iter().filter(|(_, function)| function.is_kernel);
        let reachable = cubin.reachable_sections(kernels.map(|(range, _)| range.start >> 32).collect())?;
        placed
            .iter_mut()
            .for_each(|(range, function)| function.is_uncalled = !reachable.contains(&(range.start >> 32)));
    }

    // A callee that lies inside its caller's section starts later, so the last start wins.
    let starts: Vec<_> = placed.iter().map(|(range, _)| range.start).collect();
    let owner = |address: u64| {
        let at = starts.partition_point(|&start| start <= address).checked_sub(1)?;
        (starts[at] >> 32 == address >> 32).then_some(at)
    };
    let debug = dwarf::read(&cubin).context("its debug info is corrupt")?;
    let mut code = Code { files: debug.files, min_driver: min_driver(&cubin), ..Code::default() };
    code.has_broken_frames = call_frames::repairs_of(&cubin).is_some();
    let described: HashSet<_> = debug.described.iter().filter_map(|&address| owner(address)).collect();
    for rows in debug.rows.chunk_by(|a, b| owner(a.0) == owner(b.0)) {
        match owner(rows[0].0) {
            Some(at) => placed[at].1.set_rows(rows, described.contains(&at), |start| debug.calls.get(&start).copied()),
            None => code.dead_rows.extend(rows.iter().map(|&(_, row)| row)),
        }
    }
    code.inlined = debug
        .inlined
        .into_iter()
        .filter(|(_, address, _)| owner(*address).is_some())
        .map(|(name, _, row)| (name, row))
        .collect();
    code.functions = placed.into_iter().map(|(_, function)| function).collect();
    Ok(code)
}

/// An optimised callee is named `$caller$callee`.
fn own_name(symbol: &str) -> &str {
    match symbol.strip_prefix('$').and_then(|rest| rest.split_once('$')) {
        Some((_, callee)) => callee,
        None => symbol,
    }
}
