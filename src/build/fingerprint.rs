//! What two builds of one program must have in common, whenever and wherever they were made.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    path::Path,
    sync::LazyLock,
};

use anyhow::Result;
use object::{Object, ObjectSection, ObjectSymbol, SectionKind};
use regex::bytes::Regex;

use crate::{artifact::Artifact, base::arch::Arch, device::ImageKind, nvcc::Code};

/// The names that nvcc makes anew from a file's path and its own process id.
static MADE_UP_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)\d*(?:_GLOBAL__N_|_INTERNAL_|__nv_static_\d+_|__fatbinwrap|__cudaRegisterLinkedBinary)\w*?[0-9a-f]{8}_\d+_\w+?_(?:cu|cpp|cc|cxx|ii)_(?:[0-9a-f]{8}(?:_\d+)?)?").unwrap()
});
/// `__DATE__`, `__TIME__`, a date as `date` gives it, and the name of a commit.
static BUILD_STAMP: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?-u)[A-Z][a-z]{2} [ \d]\d \d{4}|\d\d:\d\d:\d\d|\d{4}-\d\d-\d\d|\bg?[0-9a-f]{7,40}\b").unwrap()
});
/// What only says where PTX came from.
static PTX_ORIGIN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m-u)//.*$|^\s*\.(?:loc|file)\s.*$|^\s*\.section\s+\.debug(?s:.*)").unwrap());
static PTX_DEFINITION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m-u)^\.(?:visible|weak|extern|entry|func|global|const|shared)\b").unwrap());
/// Shorter runs of printable bytes are as likely to be numbers.
const SHORTEST_STRING: usize = 4;
/// How much comments and paths can add to an image.
const MAX_SIZE_RATIO: usize = 3;

type Hashes = BTreeSet<u64>;

#[derive(Default, Hash)]
pub struct Fingerprint {
    /// Each function and variable of the device code, by the kind of image.
    device: BTreeMap<(ImageKind, Arch), Hashes>,
    /// The symbols that no optimisation adds or removes. `None` if they were stripped.
    symbols: Option<Hashes>,
    libraries: Hashes,
    strings: Hashes,
    /// All host code and data.
    host: u64,
}

/// How far a build is from the original. The fields are in the order of their weight.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Distance {
    /// Device functions, symbols and libraries that only one of the two has.
    pub code: usize,
    pub strings: usize,
}

impl std::iter::Sum for Distance {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts
            .fold(Self::default(), |sum, part| Self { code: sum.code + part.code, strings: sum.strings + part.strings })
    }
}

pub fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

pub fn code_of((kind, arch): (ImageKind, Arch)) -> Code {
    if kind == ImageKind::Ptx { Code::Ptx(arch) } else { Code::Machine(arch) }
}

fn steady(bytes: &[u8]) -> Cow<'_, [u8]> {
    MADE_UP_NAME.replace_all(bytes, b"")
}

impl Fingerprint {
    pub fn of(file: &Path) -> Result<Self> {
        let artifact = Artifact::open(file)?;
        let mut print = Self { libraries: artifact.dynamic.needed.iter().map(hash).collect(), ..Self::default() };
        for part in &artifact.parts {
            for (at, image) in part.module.images.iter().enumerate() {
                let items = in_image(image.kind, &artifact.image_content(part, at)?);
                // A link adds an empty module, for whichever GPU it was told of.
                if !items.is_empty() {
                    print.device.entry((image.kind, image.arch)).or_default().extend(items);
                }
            }
        }
        if let Ok(host) = object::File::parse(artifact.bytes()) {
            print.read_host(&host);
        }
        Ok(print)
    }

    fn read_host(&mut self, file: &object::File) {
        let is_strong = |symbol: &object::Symbol| symbol.is_definition() && symbol.is_global() && !symbol.is_weak();
        let names = file.symbols().filter(is_strong).filter_map(|symbol| symbol.name_bytes().ok());
        self.symbols = file.symbol_table().map(|_| names.map(|name| hash(steady(name))).collect());
        let mut contents = Vec::new();
        for section in file.sections() {
            let (name, data) = (section.name().unwrap_or_default(), section.data().unwrap_or_default());
            if name.starts_with(".rodata") {
                let data = steady(data);
                let data = BUILD_STAMP.replace_all(&data, b"");
                let is_string = |text: &&[u8]| text.len() >= SHORTEST_STRING && str::from_utf8(text).is_ok();
                self.strings.extend(data.split(|&byte| byte == 0).filter(is_string).map(hash));
                contents.push(hash(data));
            } else if section.kind() == SectionKind::Text || name.starts_with(".data") || name.starts_with(".bss") {
                contents.push(hash((data, section.size())));
            }
        }
        self.host = hash(contents);
    }

    pub fn device_identity(&self) -> u64 {
        hash(&self.device)
    }

    /// What its device code is for.
    pub fn targets(&self) -> impl Iterator<Item = Code> {
        self.device.keys().copied().map(code_of)
    }

    /// Device code is compared for the GPUs that both have it for.
    pub fn distance(&self, other: &Self) -> Distance {
        let apart = |one: &Hashes, other: &Hashes| one.symmetric_difference(other).count();
        let shared = self.device.iter().filter_map(|(target, own)| Some(apart(own, other.device.get(target)?)));
        let all = || self.device.values().chain(other.device.values()).map(Hashes::len).sum();
        let symbols = self.symbols.as_ref().zip(other.symbols.as_ref()).map_or(0, |(own, other)| apart(own, other));
        Distance {
            code: shared.reduce(|sum, count| sum + count).unwrap_or_else(all)
                + symbols
                + apart(&self.libraries, &other.libraries),
            strings: apart(&self.strings, &other.strings),
        }
    }

    /// Whether the two have the same code and data, on the host as on the GPU.
    pub fn equals(&self, other: &Self) -> bool {
        self.host == other.host && self.distance(other) == Distance::default()
    }
}

/// Whether two images of one kind have the same functions and data.
pub fn is_same_code(kind: ImageKind, one: &[u8], other: &[u8]) -> bool {
    // Most modules of a program are ruled out by their size, at no cost.
    let is_near = one.len().max(other.len()) / MAX_SIZE_RATIO <= one.len().min(other.len());
    one == other || is_near && in_image(kind, one) == in_image(kind, other)
}

fn in_image(kind: ImageKind, content: &[u8]) -> Hashes {
    if kind == ImageKind::Ptx { in_ptx(content) } else { in_cubin(content) }
}

fn in_cubin(bytes: &[u8]) -> Hashes {
    const CODE_AND_DATA: [&str; 4] = [".text.", ".nv.constant", ".nv.global", ".nv.shared."];
    let Ok(cubin) = object::File::parse(bytes) else { return Hashes::new() };
    let item = |section: object::Section| {
        let name = section.name().ok().filter(|name| CODE_AND_DATA.iter().any(|start| name.starts_with(start)))?;
        let is_kept_for_driver = name.starts_with(".nv.shared.reserved") || section.size() == 0;
        (!is_kept_for_driver).then(|| hash((steady(name.as_bytes()), section.data().ok().map(steady), section.size())))
    };
    cubin.sections().filter_map(item).collect()
}

fn in_ptx(text: &[u8]) -> Hashes {
    let code = PTX_ORIGIN.replace_all(text, b"");
    let code = steady(&code);
    let words = |definition: &[u8]| {
        hash(definition.split(|&byte| byte <= b' ').filter(|word| !word.is_empty()).collect::<Vec<_>>())
    };
    // The first part is the header.
    PTX_DEFINITION.split(&code).skip(1).map(words).collect()
}
