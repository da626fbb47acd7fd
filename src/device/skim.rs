//! The kernels of a cubin that has no debug info, from its first few percent.
//!
//! NVIDIA's tools write the section names, the symbol names and the symbols first, and the section table, which
//! says where each of them ends, last. So the three are told apart by their content, and the result is accepted
//! only if it accounts for every code section that has a name. Whatever is in doubt gives `None`, and the
//! caller reads the whole cubin.

use std::collections::HashSet;

use memchr::memmem;
use object::{
    LittleEndian as LE,
    elf::{self, FileHeader64, Sym64},
    read::elf::{FileHeader, SectionHeader, Sym},
};
use rapidhash::fast::RandomState;

use super::{Kernel, cubin, unpack::Unpacker};

type Header = FileHeader64<LE>;

const HEADER: usize = size_of::<Header>();
const SYMBOL: usize = size_of::<Sym64<LE>>();
/// The names of sections 0 to 3.
const FIRST_NAMES: &[u8] = b"\0.shstrtab\0.strtab\0.symtab\0";
const CODE_SECTION: &[u8] = b"\0.text";
/// How many symbols are compared with each place where their names might start.
const SAMPLED_SYMBOLS: usize = 32;

pub fn kernels(image: &mut Unpacker) -> Option<Vec<Kernel>> {
    if !image.can_stop_early() {
        return cubin::kernels_without_lines(image.whole().ok()?);
    }
    let header = *Header::parse(image.start(HEADER).filter(|start| cubin::starts(start))?).ok()?;
    let (table, sections) = (usize::try_from(header.e_shoff(LE)).ok()?, header.e_shnum(LE));
    let table_end = table.checked_add(usize::from(sections) * usize::from(header.e_shentsize(LE)))?;
    if table_end > image.size() || sections == 0 {
        None
    } else if table == HEADER {
        with_section_table(image, &header, table_end)
    } else {
        without_section_table(image, sections)
    }
}

/// The hand-assembled cubins of cuBLASLt have their section table first.
fn with_section_table(image: &mut Unpacker, header: &Header, table_end: usize) -> Option<Vec<Kernel>> {
    let sections = header.section_headers(LE, image.start(table_end)?).ok()?.iter();
    let tables = sections.filter(|section| [elf::SHT_STRTAB, elf::SHT_SYMTAB].contains(&section.sh_type(LE)));
    let end = tables.map(|table| table.sh_offset(LE).saturating_add(table.sh_size(LE))).max()?;
    cubin::kernels_without_lines(image.start(usize::try_from(end).ok()?)?)
}

fn without_section_table(image: &mut Unpacker, sections: u16) -> Option<Vec<Kernel>> {
    if !image.start(HEADER + FIRST_NAMES.len())?[HEADER..].starts_with(FIRST_NAMES) {
        return None;
    }
    let symbols = start_of_symbols(image)?;
    let sample_end = image.size().min(symbols + SYMBOL * (1 + SAMPLED_SYMBOLS));
    let layout = Layout::likeliest(&image.start(sample_end)?[..sample_end], symbols, sections)?;

    let mut functions = Vec::new();
    for at in layout.places_of_symbols() {
        let Some(symbol) = layout.symbol(image.start(at + SYMBOL)?, at) else { break };
        if symbol.st_type() == elf::STT_FUNC && symbol.st_shndx(LE).0 != 0 {
            functions.push(*symbol);
        }
    }
    functions.sort_by_key(|symbol| (symbol.st_shndx(LE), symbol.st_value(LE)));
    let tables = &image.start(symbols)?[..symbols];
    let (section_names, names) = (&tables[HEADER..=layout.names], &tables[layout.names..]);
    let name = |symbol: &Sym64<LE>| string_at(names, symbol.st_name(LE) as usize);
    let has_lines = memmem::find(tables, b".debug_line\0").is_some();
    let is_cut_early = memmem::find(tables, CODE_SECTION).is_some_and(|first| first >= layout.names);
    if has_lines || is_cut_early || !covers(section_names, functions.iter().map(name)) {
        return None;
    }
    cubin::bare_kernels(functions.iter().filter(|symbol| cubin::is_kernel(symbol)).map(name), names.len())
}

/// Where the empty symbol that opens the table is. Among the next few is an object, a function or a section, and the
/// byte that says so is in no name.
fn start_of_symbols(image: &mut Unpacker) -> Option<usize> {
    let mut searched = HEADER;
    loop {
        let bytes = image.start(searched + 1)?;
        if let Some(at) = memchr::memchr3(1, 2, 3, &bytes[searched..]) {
            let mut starts = (HEADER..(searched + at + 1).checked_sub(SYMBOL)?).step_by(8);
            return starts.rfind(|&start| bytes[start..start + SYMBOL] == [0; SYMBOL]);
        }
        searched = bytes.len();
    }
}

/// Where the names of symbols start, and the symbols after them.
struct Layout {
    names: usize,
    symbols: usize,
    sections: u16,
}

impl Layout {
    /// The names start at the last zero of a run. Erased names leave such runs too, so the first symbols decide.
    fn likeliest(bytes: &[u8], symbols: usize, sections: u16) -> Option<Self> {
        let pairs = memmem::find_iter(&bytes[HEADER..symbols], b"\0\0").map(|at| HEADER + at);
        let starts =
            pairs.flat_map(|at| [at + 1, at + 2]).filter(|&at| at < symbols && bytes[at] == 0 && bytes[at + 1] != 0);
        let layouts = starts.map(|names| Self { names, symbols, sections });
        layouts.max_by_key(|layout| layout.places_of_symbols().map_while(|at| layout.symbol(bytes, at)).count())
    }

    fn places_of_symbols(&self) -> impl Iterator<Item = usize> + use<> {
        (self.symbols + SYMBOL..).step_by(SYMBOL)
    }

    /// The table ends before the first entry that is no symbol.
    fn symbol<'a>(&self, bytes: &'a [u8], at: usize) -> Option<&'a Sym64<LE>> {
        let (symbol, _) = object::pod::from_bytes::<Sym64<LE>>(bytes.get(at..)?).ok()?;
        let name = self.names + symbol.st_name(LE) as usize;
        let is_named = name < self.symbols && (name == self.names || bytes[name - 1] == 0);
        (is_named && symbol.st_shndx(LE).0 < self.sections).then_some(symbol)
    }
}

/// Whether each section `.text.NAME` has its function, which shows that the tables were told apart rightly.
fn covers<'a>(section_names: &[u8], functions: impl Iterator<Item = Option<&'a [u8]>>) -> bool {
    // Symbols that all share one long name must not take time by the square.
    let mut room = 2 * section_names.len() + (1 << 20);
    let within_room = |name: &&[u8]| room.checked_sub(name.len()).map(|left| room = left).is_some();
    let defined: HashSet<_, RandomState> = functions.flatten().take_while(within_room).collect();
    memmem::find_iter(section_names, CODE_SECTION).all(|at| {
        let name = string_at(section_names, at + CODE_SECTION.len()).and_then(|rest| rest.strip_prefix(b"."));
        name.is_some_and(|name| defined.contains(name))
    })
}

fn string_at(table: &[u8], start: usize) -> Option<&[u8]> {
    let rest = table.get(start..)?;
    Some(&rest[..memchr::memchr(0, rest)?])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        base::level::DebugLevel,
        device::{ImageKind, Reading, samples, samples::Codec},
    };

    /// The kernels from a whole reading of an image, and from the skim if it gave an answer.
    fn both_ways(kind: ImageKind, bytes: &[u8], codec: Codec) -> (Vec<Kernel>, Option<Vec<Kernel>>) {
        let file = samples::fatbin(kind, bytes, codec);
        let image = &samples::images_in(&file)[0];
        (image.kernels(&file, Reading::Whole).unwrap(), image.unpacked(&file, |bytes| Ok(image.skim(bytes))).unwrap())
    }

    #[test]
    fn every_compilers_output_is_skimmed_rightly_if_it_has_no_lines() {
        let mut skimmed = 0;
        for (kind, filler) in [(ImageKind::Cubin, 0), (ImageKind::Ptx, b' ')] {
            for mut bytes in samples::images(kind) {
                // Past one block, so that zstd can stop early.
                bytes.resize(bytes.len() + (128 << 10), filler);
                for codec in [Codec::Stored, Codec::Lz4, Codec::Zstd] {
                    let (whole, skim) = both_ways(kind, &bytes, codec);
                    let has_table = memchr::memmem::find(&bytes, b".debug_line").is_some();
                    let has_lines = has_table || whole.iter().any(|kernel| kernel.level != DebugLevel::None);
                    assert_eq!(skim, (!has_lines).then_some(whole), "{kind:?} {codec:?}");
                    skimmed += usize::from(skim.is_some());
                }
            }
        }
        assert!(skimmed > 60, "{skimmed}");
    }

    #[test]
    fn erased_names_do_not_stop_a_skim() {
        const UNUSED: &[u8] = b".symtab_shndx";
        let mut erased = 0;
        for mut bytes in samples::images(ImageKind::Cubin) {
            let before = both_ways(ImageKind::Cubin, &bytes, Codec::Lz4).1;
            while let Some(at) = memmem::find(&bytes, UNUSED).filter(|_| before.is_some()) {
                bytes[at..at + UNUSED.len()].fill(0);
                erased += 1;
                assert_eq!(both_ways(ImageKind::Cubin, &bytes, Codec::Lz4).1, before);
            }
        }
        assert!(erased > 10, "{erased}");
    }

    #[test]
    fn the_end_of_a_skimmed_cubin_is_never_decoded() {
        let bare = |bytes: &Vec<u8>| both_ways(ImageKind::Cubin, bytes, Codec::Lz4).1.is_some();
        let mut bytes = samples::images(ImageKind::Cubin).into_iter().find(bare).unwrap();
        bytes.extend((0..100_000u32).flat_map(|number| (number / 3).to_le_bytes()));
        let mut file = samples::fatbin(ImageKind::Cubin, &bytes, Codec::Lz4);
        let half = file.len() / 2;
        file[half..].fill(0xff);
        let image = &samples::images_in(&file)[0];
        assert!(image.kernels(&file, Reading::Whole).is_err());
        assert_eq!(image.kernels(&file, Reading::Skim).unwrap(), [Kernel::without_lines("scale")]);
    }
}
