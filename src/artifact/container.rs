//! Finding the device code in executables, libraries, objects, archives and bare files.

use std::{
    fs::{self, File},
    ops::Range,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use anyhow::{Context, Result, anyhow, bail, ensure};
use memmap2::Mmap;
use object::{Object, ObjectKind, ObjectSection, SectionKind, read::archive::ArchiveFile};
use serde::Serialize;

use super::Dynamic;
use crate::{
    base::paths,
    device::{self, Code, Function, Module},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Executable,
    SharedLibrary,
    Object,
    Archive,
    /// A bare fatbin, cubin or PTX file.
    DeviceCode,
}

/// One module of an artifact.
pub struct Part {
    pub module: Module,
    /// The archive member that holds it.
    pub member: Option<String>,
    /// Whether a device link in the same file has consumed it, dropping what nothing calls.
    pub superseded: bool,
    /// A thin archive's members are files of their own.
    outside: Option<Vec<u8>>,
    decoded: Vec<OnceLock<Result<Code, String>>>,
}

/// A built file. Images are decoded when they are first asked for.
pub struct Artifact {
    pub path: PathBuf,
    pub kind: Kind,
    pub parts: Vec<Part>,
    /// Empty unless it is an executable or a shared library.
    pub dynamic: Dynamic,
    bytes: Mmap,
}

impl Artifact {
    pub fn open(path: &Path) -> Result<Self> {
        Self::read(path).with_context(|| format!("cannot read {}", paths::shown(path)))
    }

    fn read(path: &Path) -> Result<Self> {
        let bytes = map(path)?;
        let mut dynamic = Dynamic::default();
        let (kind, parts) = if let Some(modules) = device::modules_in_file(&bytes)? {
            (Kind::DeviceCode, modules.into_iter().map(Part::new).collect())
        } else if bytes.starts_with(&object::archive::MAGIC) || bytes.starts_with(&object::archive::THIN_MAGIC) {
            (Kind::Archive, archive_parts(&bytes, path)?)
        } else if bytes.starts_with(&object::elf::ELFMAG) {
            dynamic = Dynamic::read(&bytes).context("its ELF structure is corrupt or cut short")?;
            let kind = match object::File::parse(&*bytes)?.kind() {
                ObjectKind::Relocatable => Kind::Object,
                ObjectKind::Dynamic if !dynamic.is_program => Kind::SharedLibrary,
                _ => Kind::Executable,
            };
            (kind, elf_parts(&bytes, 0..bytes.len())?)
        } else if bytes.starts_with(b"#!") {
            bail!("it is a script; name the program or library that it runs");
        } else {
            bail!("it is not an ELF file, an archive, a fatbin, a cubin or PTX");
        };
        Ok(Self { path: path.into(), kind, parts, dynamic, bytes })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The functions and lines in one image of one of this artifact's parts.
    pub fn code<'a>(&self, part: &'a Part, image: usize) -> Result<&'a Code> {
        let decoded =
            part.decoded[image].get_or_init(|| self.decode(part, image).map_err(|error| format!("{error:#}")));
        decoded.as_ref().map_err(|message| anyhow!("{message}"))
    }

    /// As [`Self::code`], but not kept, so that a pass over a large library stays small.
    pub fn decode(&self, part: &Part, image: usize) -> Result<Code> {
        let image = &part.module.images[image];
        let code = image.decode(part.outside.as_deref().unwrap_or(&self.bytes));
        code.with_context(|| format!("cannot read an {} image in {}", image.arch, paths::shown(&self.path)))
    }

    /// The linker's fingerprint of the file, which survives copying, installing and stripping.
    pub fn build_id(&self) -> Option<&[u8]> {
        object::File::parse(self.bytes()).ok()?.build_id().ok()?
    }
}

impl Part {
    /// Whether a function of this part is live. Before a device link, any may be.
    pub fn can_run(&self, function: &Function) -> bool {
        self.module.relocatable || !function.is_uncalled
    }

    fn new(module: Module) -> Self {
        let decoded = module.images.iter().map(|_| OnceLock::new()).collect();
        Self { module, member: None, superseded: false, outside: None, decoded }
    }
}

pub(super) fn map(path: &Path) -> Result<Mmap> {
    // Checked before opening, because opening a FIFO waits for a writer.
    ensure!(fs::metadata(path)?.is_file(), "it is not a regular file");
    // SAFETY: the map is only read, and every parser checks its bounds. Linkers replace their
    // output and do not shorten it in place, so the mapped file keeps its length.
    Ok(unsafe { Mmap::map(&File::open(path)?) }?)
}

fn archive_parts(bytes: &[u8], path: &Path) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    for member in ArchiveFile::parse(bytes).context("the archive's header is corrupt")?.members() {
        let member = member.context("the archive is corrupt or cut short")?;
        let name = String::from_utf8_lossy(member.name()).into_owned();
        let read = || -> Result<Vec<Part>> {
            let outside = member.is_thin().then(|| map(&path.with_file_name(&name))).transpose()?;
            let (start, length) = member.file_range();
            let (file, range) = match &outside {
                Some(file) => (&**file, 0..file.len()),
                None => (bytes, start as usize..start.saturating_add(length) as usize),
            };
            if !file.get(range.clone()).context("it is cut short")?.starts_with(&object::elf::ELFMAG) {
                return Ok(Vec::new());
            }
            let named = |part| Part { member: Some(name.clone()), outside: outside.as_deref().map(Vec::from), ..part };
            Ok(elf_parts(file, range)?.into_iter().map(named).collect())
        };
        parts.extend(read().with_context(|| format!("its member {name}"))?);
    }
    mark_superseded(&mut parts, bytes);
    Ok(parts)
}

/// The parts of the ELF file at `range` in `bytes`.
fn elf_parts(bytes: &[u8], range: Range<usize>) -> Result<Vec<Part>> {
    let elf = object::File::parse(&bytes[range.clone()]).context("its ELF structure is corrupt or cut short")?;
    let mut modules = Vec::new();
    for section in elf.sections() {
        let Some((start, length)) = section.file_range() else { continue };
        let start = range.start.saturating_add(start as usize);
        let (file, within) = (&bytes[..range.end], start..start.saturating_add(length as usize));
        match (section.name()?, section.kind()) {
            (name @ (".nv_fatbin" | "__nv_relfatbin"), _) => {
                let relocatable = name == "__nv_relfatbin";
                let found = device::modules_in_section(file, within)?.into_iter();
                modules.extend(found.map(|module| Module { relocatable, ..module }));
            }
            (_, SectionKind::Data | SectionKind::ReadOnlyData | SectionKind::ReadOnlyString) => {
                modules.extend(device::modules_in_data(file, within));
            }
            _ => {}
        }
    }
    let mut parts: Vec<_> = modules.into_iter().map(Part::new).collect();
    if elf.kind() != ObjectKind::Relocatable {
        mark_superseded(&mut parts, bytes);
    }
    Ok(parts)
}

/// Marks the inputs of a device link, if the file holds one. Its record in `.nvFatBinSegment`
/// has version 2, where every other has version 1.
fn mark_superseded(parts: &mut [Part], bytes: &[u8]) {
    const DEVICE_LINK_RECORD: [u8; 8] = [0xb1, 0x43, 0x62, 0x46, 2, 0, 0, 0];
    if parts.iter().any(|part| part.module.relocatable) && memchr::memmem::rfind(bytes, &DEVICE_LINK_RECORD).is_some() {
        parts.iter_mut().for_each(|part| part.superseded = part.module.relocatable);
    }
}
