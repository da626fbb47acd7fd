//! Finding host debug info that is kept outside a binary. A file counts only if it belongs to the same build.

use std::{
    borrow::Cow,
    cell::OnceCell,
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};
use gimli::{DwoId, EndianSlice, LittleEndian, SectionId};
use object::{CodeView, Object, ObjectSection};

use super::mapped::Mapped;
use crate::base::paths;

/// A section may expand to this many times its size. zlib cannot do better, and real debug info reaches about ten.
const MAX_EXPANSION: u64 = 1100;

/// A section's bytes, which `-gz` compresses.
pub fn unpacked<'a>(section: &object::Section<'a, '_>) -> Result<Cow<'a, [u8]>> {
    let packed = section.compressed_data()?;
    let is_modest = packed.uncompressed_size / MAX_EXPANSION <= packed.data.len() as u64;
    ensure!(is_modest, "a section expands to more than {MAX_EXPANSION} times its size, which is the limit");
    Ok(packed.decompress()?)
}

/// The file that `objcopy --only-keep-debug` made for the binary at `path`, from the places where gdb looks: by
/// build id, then by debug link. `roots` are the folders that may stand for `/`, as a staged install does.
pub fn separate(binary: &object::File, path: &Path, roots: &[&Path]) -> Option<(PathBuf, Mapped)> {
    let real = paths::real(path);
    let folder = real.parent()?;
    let (id, link) = (binary.build_id().ok().flatten(), binary.gnu_debuglink().ok().flatten());
    let stores = roots.iter().flat_map(|root| ["usr/lib/debug", "lib/debug"].map(|store| (*root, root.join(store))));
    let mut candidates = Vec::new();
    if let Some([first, rest @ ..]) = id {
        let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
        candidates.extend(stores.clone().map(|(_, store)| store.join(format!(".build-id/{first:02x}/{rest}.debug"))));
    }
    if let Some(name) = link.and_then(|(name, _)| str::from_utf8(name).ok()) {
        let mirrored = stores.filter_map(|(root, store)| Some(store.join(folder.strip_prefix(root).ok()?)));
        let folders = [folder.into(), folder.join(".debug")].into_iter().chain(mirrored);
        candidates.extend(folders.map(|folder| folder.join(name)));
    }
    let belongs = |bytes: &[u8]| {
        let Some(debug) = object::File::parse(bytes).ok().filter(Object::has_debug_symbols) else { return false };
        match (id, link) {
            (None, Some((_, checksum))) => crc32(bytes) == checksum,
            _ => debug.build_id().ok().flatten() == id,
        }
    };
    candidates
        .into_iter()
        .find_map(|file| Mapped::open(&file).ok().filter(|bytes| belongs(bytes)).map(|bytes| (file, bytes)))
}

fn crc32(bytes: &[u8]) -> u32 {
    let mut checksum = flate2::Crc::new();
    checksum.update(bytes);
    checksum.sum()
}

/// The `.pdb` file of the Windows binary at `path`, which must lie beside it and hold its GUID.
pub fn pdb(wanted: &CodeView, path: &Path) -> Option<PathBuf> {
    let file = path.with_file_name(str::from_utf8(wanted.path()).ok()?.rsplit(['/', '\\']).next()?);
    memchr::memmem::find(&Mapped::open(&file).ok()?, &wanted.guid()).map(|_| file)
}

/// The `.dwo` files and the `.dwp` package of a binary built with `-gsplit-dwarf`.
pub struct SplitFiles {
    binary: PathBuf,
    /// The index of the package, read when it is first needed.
    package: OnceCell<Option<Vec<u8>>>,
}

impl SplitFiles {
    pub fn of(binary: &Path) -> Self {
        Self { binary: paths::real(binary), package: OnceCell::new() }
    }

    /// Whether the rest of the unit `id` can be found, which the compiler wrote to `name` in `folder`.
    pub fn holds(&self, id: DwoId, folder: &Path, name: &Path) -> bool {
        let beside = [self.binary.with_file_name(name), self.binary.with_file_name(paths::name(name))];
        self.is_packaged(id) || [folder.join(name)].iter().chain(&beside).any(|file| is_dwo_of(file, id).is_some())
    }

    fn is_packaged(&self, id: DwoId) -> bool {
        let index = self.package.get_or_init(|| {
            let bytes = Mapped::open(&self.binary.with_file_name(paths::name(&self.binary) + ".dwp")).ok()?;
            Some(section(&object::File::parse(&*bytes).ok()?, SectionId::DebugCuIndex).into_owned())
        });
        let index = index.as_ref().and_then(|bytes| gimli::DebugCuIndex::new(bytes, LittleEndian).index().ok());
        index.is_some_and(|index| index.find(id.0).is_some())
    }
}

fn is_dwo_of(file: &Path, id: DwoId) -> Option<()> {
    let bytes = Mapped::open(file).ok()?;
    let file = object::File::parse(&*bytes).ok()?;
    let abbreviations = section(&file, SectionId::DebugAbbrev);
    // gcc gives each unit of types a section of its own, all under one name.
    let mut infos = file.sections().filter(|section| section.name() == Ok(".debug_info.dwo"));
    infos.find_map(|info| {
        let info = unpacked(&info).ok()?;
        let dwarf = gimli::Dwarf {
            debug_info: EndianSlice::new(&info, LittleEndian).into(),
            debug_abbrev: EndianSlice::new(&abbreviations, LittleEndian).into(),
            ..Default::default()
        };
        let mut units = dwarf.units();
        std::iter::from_fn(|| units.next().ok()?).find_map(|header| {
            if header.type_() == gimli::UnitType::SplitCompilation(id) {
                return Some(());
            }
            // Before DWARF 5 the id is an attribute.
            let abbreviations = dwarf.abbreviations(&header).ok()?;
            let stated = header.entries(&abbreviations).next_dfs().ok()??.attr_value(gimli::DW_AT_GNU_dwo_id)?;
            (stated == gimli::AttributeValue::DwoId(id)).then_some(())
        })
    })
}

/// A section of a `.dwo` or `.dwp` file, empty if it cannot be read.
fn section<'a>(file: &object::File<'a>, id: SectionId) -> Cow<'a, [u8]> {
    let found = id.dwo_name().and_then(|name| file.section_by_name(name));
    found.and_then(|section| unpacked(&section).ok()).unwrap_or_default()
}
