//! What an ELF file asks of the dynamic loader.

use anyhow::Result;
use object::{
    Endianness, FileKind, elf,
    read::elf::{Dyn, FileHeader, ProgramHeader, Sym},
};

#[derive(Clone, Debug, Default)]
pub struct Dynamic {
    pub needed: Vec<String>,
    pub soname: Option<String>,
    /// Searched before `LD_LIBRARY_PATH`, and only if there is no `runpath`.
    pub rpath: Option<String>,
    /// Searched after `LD_LIBRARY_PATH`.
    pub runpath: Option<String>,
    /// Whether it names an interpreter and no soname, as a position-independent executable does.
    pub is_program: bool,
    /// Whether it calls `dlopen`.
    pub opens_libraries: bool,
    /// Whether it hands the driver code of its own choosing, as with `cuModuleLoad`.
    pub loads_device_code: bool,
    /// Whether it calls `fork` or the like.
    pub starts_processes: bool,
}

impl Dynamic {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        match FileKind::parse(bytes)? {
            FileKind::Elf32 => Self::read_as::<elf::FileHeader32<Endianness>>(bytes),
            _ => Self::read_as::<elf::FileHeader64<Endianness>>(bytes),
        }
    }

    fn read_as<Header: FileHeader>(bytes: &[u8]) -> Result<Self> {
        let header = Header::parse(bytes)?;
        let endian = header.endian()?;
        let sections = header.sections(endian, bytes)?;
        let mut dynamic = Self::default();
        if let Some((entries, link)) = sections.dynamic(endian, bytes)? {
            let strings = sections.strings(endian, bytes, link)?;
            for entry in entries {
                let text = || entry.string(endian, strings).map(|text| String::from_utf8_lossy(text).into_owned());
                match entry.d_tag(endian) {
                    elf::DT_NEEDED => dynamic.needed.push(text()?),
                    elf::DT_SONAME => dynamic.soname = Some(text()?),
                    elf::DT_RPATH => dynamic.rpath = Some(text()?),
                    elf::DT_RUNPATH => dynamic.runpath = Some(text()?),
                    _ => {}
                }
            }
        }
        let interpreted =
            header.program_headers(endian, bytes)?.iter().any(|part| part.p_type(endian) == elf::PT_INTERP);
        dynamic.is_program = interpreted && dynamic.soname.is_none();
        let symbols = sections.symbols(endian, bytes, elf::SHT_DYNSYM)?;
        let imported = symbols.iter().filter(|symbol| symbol.is_undefined(endian));
        for name in imported.filter_map(|symbol| symbols.symbol_name(endian, symbol).ok()) {
            dynamic.opens_libraries |= name == b"dlopen";
            dynamic.loads_device_code |=
                ["cuModuleLoad", "cuLibraryLoad", "cudaLibraryLoad"].iter().any(|it| name.starts_with(it.as_bytes()));
            dynamic.starts_processes |= matches!(
                name,
                b"fork" | b"vfork" | b"daemon" | b"system" | b"popen" | b"posix_spawn" | b"posix_spawnp"
            );
        }
        Ok(dynamic)
    }
}
