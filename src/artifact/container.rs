//! Finding the device code in executables, libraries, objects, archives and bare files.

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use anyhow::{Context, Result, anyhow, bail};
use object::{
    Object, ObjectKind,
    read::{archive::ArchiveFile, elf::ElfFile64},
};
use serde::Serialize;

use super::{Dynamic, format::Format, mapped::Mapped, sections, wrappers};
use crate::{
    base::{arch::Arch, paths},
    device::{self, Code, Function, Module, PtxPolicy},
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
    /// Whether it is what a device link made of such modules. Only a linked file shows that.
    pub is_device_link: bool,
    /// The file that holds it. A thin archive's members are files of their own.
    pub(super) file: Arc<Mapped>,
    /// Where in that file its host code is: all of it, or one member.
    pub(super) host: Range<usize>,
    decoded: Vec<OnceLock<Result<Code, String>>>,
}

/// A built file. Images are decoded when they are first asked for.
pub struct Artifact {
    pub path: PathBuf,
    pub kind: Kind,
    pub parts: Vec<Part>,
    /// Empty unless it is an ELF executable or shared library.
    pub dynamic: Dynamic,
    pub(super) bytes: Arc<Mapped>,
}

impl Artifact {
    pub fn open(path: &Path) -> Result<Self> {
        Self::read(path).with_context(|| format!("cannot read {}", paths::shown(path)))
    }

    /// As [`Self::open`], with an error that does not name the file.
    pub(super) fn read(path: &Path) -> Result<Self> {
        let bytes = Arc::new(Mapped::open(path)?);
        let (kind, parts, dynamic) = bytes.checked(contents(&bytes, path))?;
        device::ensure_modest(parts.iter().flat_map(|part| &part.module.images))?;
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
        let code = part.file.checked(image.decode(&part.file));
        code.with_context(|| format!("cannot read an {} image in {}", image.arch, paths::shown(&self.path)))
    }

    /// The bytes of one image of one of this artifact's parts, unpacked.
    pub fn image_content(&self, part: &Part, image: usize) -> Result<Vec<u8>> {
        part.file.checked(part.module.images[image].content(&part.file))
    }

    /// Whether it has a device link with no image for the GPU. The driver then links the inputs itself.
    pub fn is_linked_by_driver(&self, gpu: Arch, policy: PtxPolicy) -> bool {
        // A link of PTX alone has no image by which to know it, and an archive does not show which module is the link.
        let mut links = Vec::from_iter(self.parts.iter().filter(|it| it.is_device_link || it.module.images.is_empty()));
        if links.is_empty() && self.parts.iter().any(|part| part.superseded) {
            links.extend(self.parts.iter().filter(|part| !part.superseded));
        }
        !links.is_empty() && links.iter().all(|link| link.module.image_for(gpu, policy).is_none())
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

    fn all(modules: Vec<Module>, file: &Arc<Mapped>, host: Range<usize>, member: Option<&str>) -> Vec<Self> {
        let part = |module: Module| Self {
            decoded: module.images.iter().map(|_| OnceLock::new()).collect(),
            module,
            member: member.map(String::from),
            superseded: false,
            is_device_link: false,
            file: file.clone(),
            host: host.clone(),
        };
        modules.into_iter().map(part).collect()
    }
}

fn contents(bytes: &Arc<Mapped>, path: &Path) -> Result<(Kind, Vec<Part>, Dynamic)> {
    let whole = 0..bytes.len();
    match Format::of(bytes) {
        Some(Format::DeviceCode) => {
            let modules = device::modules_in_file(bytes, &mut bytes.release_behind(0))?;
            Ok((Kind::DeviceCode, Part::all(modules, bytes, whole, None), Dynamic::default()))
        }
        Some(Format::Archive) => Ok((Kind::Archive, archive_parts(bytes, path)?, Dynamic::default())),
        Some(format @ (Format::Elf | Format::Windows)) => {
            let dynamic = if format == Format::Elf { Dynamic::read(bytes) } else { Ok(Dynamic::default()) };
            let dynamic = dynamic.context("its ELF structure is corrupt or cut short")?;
            let host = sections::read(bytes, whole.clone())?;
            let kind = match host.kind {
                ObjectKind::Relocatable => Kind::Object,
                ObjectKind::Dynamic if !dynamic.is_program => Kind::SharedLibrary,
                _ => Kind::Executable,
            };
            let mut parts = Part::all(host.modules, bytes, whole, None);
            if host.has_device_link && kind != Kind::Object {
                mark_device_links(&mut parts, bytes);
                mark_superseded(&mut parts);
            }
            Ok((kind, parts, dynamic))
        }
        Some(Format::Package(_)) => bail!("it is a package; `cubreak check` reads the files inside it"),
        None if bytes.starts_with(b"#!") => bail!("it is a script; name the program or library that it runs"),
        None | Some(Format::Pdb) => bail!("it is not an ELF or Windows file, an archive, a fatbin, a cubin or PTX"),
    }
}

fn archive_parts(bytes: &Arc<Mapped>, path: &Path) -> Result<Vec<Part>> {
    let (mut parts, mut has_device_link, mut passed) = (Vec::new(), false, bytes.release_behind(0));
    let archive = ArchiveFile::parse(&***bytes).context("the archive's header is corrupt or cut short")?;
    for member in archive.members() {
        let member = member.context("the archive is corrupt or cut short")?;
        let name = String::from_utf8_lossy(member.name());
        let mut read = || -> Result<()> {
            let (file, range) = if member.is_thin() {
                let file = Arc::new(Mapped::open(&path.with_file_name(&*name))?);
                (file.clone(), 0..file.len())
            } else {
                let (start, length) = member.file_range();
                passed(start as usize);
                (bytes.clone(), start as usize..start.saturating_add(length) as usize)
            };
            match Format::of(file.get(range.clone()).context("it is cut short")?) {
                Some(Format::Elf | Format::Windows) => {
                    let host = file.intact(sections::read(&file, range.clone()))?;
                    has_device_link |= host.has_device_link;
                    parts.extend(Part::all(host.modules, &file, range, Some(&name)));
                }
                Some(Format::DeviceCode) => {
                    let modules = device::modules_in_data(&file, range.clone(), &mut |_| ());
                    parts.extend(Part::all(modules, &file, range, Some(&name)));
                }
                // Debian's packages are archives of tarballs.
                Some(Format::Package(_)) => bail!("it is a package inside an `ar` archive; unpack the archive first"),
                _ => {}
            }
            Ok(())
        };
        read().with_context(|| format!("its member {name}"))?;
    }
    // An archive that ends between two members shows it only in its index.
    for symbol in archive.symbols().ok().flatten().into_iter().flatten().flatten() {
        anyhow::ensure!(symbol.offset().0 < bytes.len() as u64, "the archive is cut short");
    }
    if has_device_link {
        mark_superseded(&mut parts);
    }
    Ok(parts)
}

fn mark_device_links(parts: &mut [Part], file: &[u8]) {
    let elf = ElfFile64::parse(file).ok().filter(|_| parts.iter().any(|part| part.module.relocatable));
    for wrapper in elf.as_ref().and_then(wrappers::read).into_iter().flatten().filter(|it| it.is_device_link) {
        parts.iter_mut().for_each(|part| part.is_device_link |= wrapper.holds(&part.module));
    }
}

/// Marks the inputs of a file's device link. nvlink only warns of one with no code for its GPUs, and passes over it.
fn mark_superseded(parts: &mut [Part]) {
    let links = parts.iter().filter(|part| part.is_device_link);
    let gpus = Vec::from_iter(links.flat_map(|link| &link.module.images).map(|image| image.arch));
    for part in parts.iter_mut().filter(|part| part.module.relocatable) {
        part.superseded = gpus.is_empty()
            || part.module.images.iter().any(|image| !image.kind.is_readable() || gpus.contains(&image.arch))
            || gpus.iter().any(|&gpu| part.module.image_for(gpu, PtxPolicy::default()).is_some());
    }
}
