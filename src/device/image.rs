//! Modules, the images in them, and which image a GPU loads.

use std::{borrow::Cow, ops::Range};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::{Code, cubin, ptx};
use crate::base::arch::Arch;

/// The most that one image may expand to. The largest seen in NVIDIA's libraries is 134 MB.
const MOST_DECODED_BYTES: u64 = 2 << 30;
/// LZ4 cannot compress better than this, so a larger claim is corrupt.
const BEST_LZ4_RATIO: u64 = 255;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Packing {
    Stored,
    Lz4 { size: u64 },
    Zstd { size: u64 },
}

/// The code of one module for one architecture, not yet decoded.
#[derive(Clone, Debug)]
pub struct Image {
    pub kind: ImageKind,
    pub arch: Arch,
    /// The source as it was typed, or a device link's objects. Empty without `-G` or `-lineinfo`.
    pub identifier: String,
    /// Where its bytes are in the file.
    pub(super) bytes: Range<usize>,
    pub(super) packing: Packing,
}

impl Image {
    /// Reads the image out of the bytes of the file that it was found in.
    pub fn decode(&self, file: &[u8]) -> Result<Code> {
        match self.kind {
            ImageKind::Cubin => cubin::read(&self.unpack(file)?),
            ImageKind::Ptx => Ok(ptx::read(&String::from_utf8_lossy(&self.unpack(file)?))),
            ImageKind::LtoIr => Ok(Code::default()),
        }
    }

    fn unpack<'a>(&self, file: &'a [u8]) -> Result<Cow<'a, [u8]>> {
        let packed = file.get(self.bytes.clone()).context("it is cut short")?;
        let allowed = |size: u64| -> Result<usize> {
            ensure!(size <= MOST_DECODED_BYTES, "it expands to more than {} GiB", MOST_DECODED_BYTES >> 30);
            Ok(usize::try_from(size)?)
        };
        Ok(match self.packing {
            Packing::Stored => packed.into(),
            Packing::Lz4 { size } => {
                ensure!(size / BEST_LZ4_RATIO <= packed.len() as u64, "its stated size is corrupt");
                lz4_flex::block::decompress(packed, allowed(size)?).context("its LZ4 data is corrupt")?.into()
            }
            Packing::Zstd { size } => {
                zstd::bulk::decompress(packed, allowed(size)?).context("its zstd data is corrupt")?.into()
            }
        })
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
}

/// Alternatives for one piece of code, of which the driver loads at most one.
#[derive(Clone, Debug, Default)]
pub struct Module {
    pub images: Vec<Image>,
    /// Whether it is input to a device link.
    pub relocatable: bool,
}

impl Module {
    /// The position of the image that `gpu` would run: the closest machine code, else the closest PTX.
    pub fn image_for(&self, gpu: Arch, policy: PtxPolicy) -> Option<usize> {
        let closest = |kind, fits: fn(Arch, Arch) -> bool| {
            let fitting =
                self.images.iter().enumerate().filter(|(_, image)| image.kind == kind && fits(image.arch, gpu));
            fitting.max_by_key(|(_, image)| image.arch).map(|(at, _)| at)
        };
        let machine_code = closest(ImageKind::Cubin, Arch::code_runs_on).filter(|_| policy != PtxPolicy::Forced);
        machine_code.or(closest(ImageKind::Ptx, Arch::ptx_runs_on).filter(|_| policy != PtxPolicy::Disabled))
    }
}
