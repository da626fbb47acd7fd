//! Modules, the images in them, and which image a GPU loads.

use std::ops::Range;

use anyhow::{Context, Result};
use serde::Serialize;

use super::{
    Code, Kernel, cubin, ptx, skim,
    unpack::{self, Packing, Unpacker},
};
use crate::base::arch::Arch;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ImageKind {
    Cubin,
    Ptx,
    /// Input to device LTO. It is scrambled, and never runs as it is.
    LtoIr,
    /// Tile kernels, which the driver compiles when no machine code fits.
    TileIr,
    /// A fatbin entry of any other kind.
    Unknown,
}

impl ImageKind {
    /// What nvcc calls this kind of code for an architecture.
    pub fn target(self, arch: Arch) -> String {
        let prefix = match self {
            Self::Cubin => "sm",
            Self::Ptx | Self::TileIr => "compute",
            Self::LtoIr => "lto",
            Self::Unknown => return "unknown".into(),
        };
        format!("{prefix}_{}", arch.bare())
    }

    /// Whether its functions and lines can be listed.
    pub fn is_readable(self) -> bool {
        matches!(self, Self::Cubin | Self::Ptx)
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Cubin => "machine code",
            Self::Ptx => "PTX",
            Self::LtoIr => "input for device LTO",
            Self::TileIr => "Tile IR",
            Self::Unknown => "a fatbin entry of an unknown kind",
        }
    }
}

/// How much of an image is read to list its kernels. The list is the same either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    Whole,
    /// If it has no debug info, only what names its kernels.
    Skim,
}

/// The code of one module for one architecture, not yet decoded.
#[derive(Clone, Debug)]
pub struct Image {
    pub kind: ImageKind,
    pub arch: Arch,
    /// The source as it was typed, or a device link's objects. Empty without `-G` or `-lineinfo`.
    pub identifier: String,
    /// Where its bytes are in the file.
    pub bytes: Range<usize>,
    pub(super) packing: Packing,
    /// Where it is in what `bytes` expand to, if `--concat` packed it with others.
    pub(super) slice: Option<Range<usize>>,
}

impl Image {
    /// Reads the image out of the bytes of the file that it was found in.
    pub fn decode(&self, file: &[u8]) -> Result<Code> {
        self.unpacked(file, |image| self.read(image))
    }

    pub fn kernels(&self, file: &[u8], reading: Reading) -> Result<Vec<Kernel>> {
        self.unpacked(file, |image| match (reading == Reading::Skim).then(|| self.skim(image)).flatten() {
            Some(kernels) => Ok(kernels),
            None => Ok(self.read(image)?.kernels()),
        })
    }

    /// Its bytes, unpacked.
    pub fn content(&self, file: &[u8]) -> Result<Vec<u8>> {
        self.unpacked(file, |image| Ok(image.whole()?.to_vec()))
    }

    /// Whether `bytes` are the image itself.
    pub fn is_stored(&self) -> bool {
        self.packing == Packing::Stored && self.slice.is_none()
    }

    /// How many bytes it expands to, if its header is right.
    pub fn decoded_size(&self) -> u64 {
        match self.packing {
            Packing::Stored => self.bytes.len() as u64,
            Packing::Lz4 { size } | Packing::Zstd { size } => size,
        }
    }

    /// The kernels, if they can be told without reading everything.
    pub(super) fn skim(&self, image: &mut Unpacker) -> Option<Vec<Kernel>> {
        match self.kind {
            ImageKind::Cubin => skim::kernels(image),
            _ => ptx::kernels_without_lines(image.whole().ok()?),
        }
    }

    fn read(&self, image: &mut Unpacker) -> Result<Code> {
        match self.kind {
            ImageKind::Cubin => cubin::read(image.whole()?),
            _ => Ok(ptx::read(&String::from_utf8_lossy(image.whole()?))),
        }
    }

    /// What `read` finds in the image. One that is not readable gives nothing.
    pub(super) fn unpacked<T: Default>(&self, file: &[u8], read: impl FnOnce(&mut Unpacker) -> Result<T>) -> Result<T> {
        if !self.kind.is_readable() {
            return Ok(T::default());
        }
        let packed = file.get(self.bytes.clone()).context("it is cut short")?;
        let Some(slice) = self.slice.clone() else { return unpack::with(packed, self.packing, read) };
        let own = |all: &mut Unpacker| Ok(all.whole()?.get(slice).context("it lies outside its entry")?.to_vec());
        unpack::with(&unpack::with(packed, self.packing, own)?, Packing::Stored, read)
    }
}

/// What the driver may do with PTX, which the environment can change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PtxPolicy {
    /// Compile it when no machine code fits.
    #[default]
    Fallback,
    Forced,
    Disabled,
    /// Forced and disabled at once, so that no image is sure to load.
    Conflicting,
}

impl PtxPolicy {
    /// The policy in an environment. Of each variable's two spellings, the one with `PTX` overrides the other.
    pub fn from_environment(variable: impl Fn(&str) -> Option<String>) -> Self {
        let is_on = |names: [&str; 2]| names.into_iter().find_map(&variable).is_some_and(|value| value != "0");
        match [["CUDA_FORCE_PTX_JIT", "CUDA_FORCE_JIT"], ["CUDA_DISABLE_PTX_JIT", "CUDA_DISABLE_JIT"]].map(is_on) {
            [false, false] => Self::Fallback,
            [true, false] => Self::Forced,
            [false, true] => Self::Disabled,
            [true, true] => Self::Conflicting,
        }
    }

    pub fn allows(self, kind: ImageKind) -> bool {
        self == Self::Fallback || self == if kind == ImageKind::Cubin { Self::Disabled } else { Self::Forced }
    }
}

/// Alternatives for one piece of code, of which the driver loads at most one.
#[derive(Clone, Debug, Default)]
pub struct Module {
    pub images: Vec<Image>,
    /// Whether it is input to a device link.
    pub relocatable: bool,
}

impl Module {
    /// The position of the image that `gpu` would run.
    pub fn image_for(&self, gpu: Arch, policy: PtxPolicy) -> Option<usize> {
        loaded_image(self.images.iter().map(|image| (image.kind, image.arch)), gpu, policy)
    }
}

/// Which of a module's images `gpu` would run: the closest machine code, else the closest PTX or Tile IR.
/// An entry of an unknown kind may hold a better one than any, and is taken for it.
pub fn loaded_image(
    images: impl Iterator<Item = (ImageKind, Arch)> + Clone,
    gpu: Arch,
    policy: PtxPolicy,
) -> Option<usize> {
    let closest = |wanted, fits: fn(Arch, Arch) -> bool| {
        let fitting = images.clone().enumerate().filter(|&(_, (kind, arch))| kind == wanted && fits(arch, gpu));
        fitting.max_by_key(|&(_, (_, arch))| arch).map(|(at, _)| at).filter(|_| policy.allows(wanted))
    };
    let unknown = images.clone().position(|(kind, _)| kind == ImageKind::Unknown);
    let compiled = || [ImageKind::Ptx, ImageKind::TileIr].into_iter().find_map(|kind| closest(kind, Arch::ptx_runs_on));
    unknown.or(closest(ImageKind::Cubin, Arch::code_runs_on)).or_else(compiled)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_of_the_jit_variables_count_and_the_longer_wins() {
        let policy = |set: &[(&str, &str)]| {
            PtxPolicy::from_environment(|name| set.iter().find(|(own, _)| *own == name).map(|&(_, value)| value.into()))
        };
        assert_eq!(policy(&[("CUDA_FORCE_JIT", "1")]), PtxPolicy::Forced);
        assert_eq!(policy(&[("CUDA_DISABLE_JIT", "1")]), PtxPolicy::Disabled);
        assert_eq!(policy(&[("CUDA_FORCE_JIT", "1"), ("CUDA_FORCE_PTX_JIT", "0")]), PtxPolicy::Fallback);
        assert_eq!(policy(&[("CUDA_FORCE_JIT", "1"), ("CUDA_DISABLE_PTX_JIT", "1")]), PtxPolicy::Conflicting);
    }
}
