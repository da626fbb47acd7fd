//! Modules, the images in them, and which image a GPU loads.

use std::ops::Range;

use anyhow::{Context, Result};
use serde::Serialize;

use super::{
    Code, Kernel, cubin, ptx, skim,
    unpack::{self, Packing, Unpacker},
};
use crate::base::arch::Arch;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ImageKind {
    Cubin,
    Ptx,
    /// Input to device LTO. It is scrambled, and never runs as it is.
    LtoIr,
}

impl ImageKind {
    /// What nvcc calls this kind of code for an architecture.
    pub fn target(self, arch: Arch) -> String {
        let prefix = match self {
            Self::Cubin => "sm",
            Self::Ptx => "compute",
            Self::LtoIr => "lto",
        };
        format!("{prefix}_{}", arch.bare())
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

    /// What `read` finds in the image. Input to device LTO is never unpacked, and gives nothing.
    pub(super) fn unpacked<T: Default>(&self, file: &[u8], read: impl FnOnce(&mut Unpacker) -> Result<T>) -> Result<T> {
        if self.kind == ImageKind::LtoIr {
            return Ok(T::default());
        }
        unpack::with(file.get(self.bytes.clone()).context("it is cut short")?, self.packing, read)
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
        matches!(
            (self, kind),
            (Self::Fallback | Self::Disabled, ImageKind::Cubin) | (Self::Fallback | Self::Forced, ImageKind::Ptx)
        )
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

/// Which of a module's images `gpu` would run: the closest machine code, else the closest PTX.
pub fn loaded_image(
    images: impl Iterator<Item = (ImageKind, Arch)> + Clone,
    gpu: Arch,
    policy: PtxPolicy,
) -> Option<usize> {
    let closest = |wanted, fits: fn(Arch, Arch) -> bool| {
        let fitting = images.clone().enumerate().filter(|&(_, (kind, arch))| kind == wanted && fits(arch, gpu));
        fitting.max_by_key(|&(_, (_, arch))| arch).map(|(at, _)| at).filter(|_| policy.allows(wanted))
    };
    closest(ImageKind::Cubin, Arch::code_runs_on).or(closest(ImageKind::Ptx, Arch::ptx_runs_on))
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
