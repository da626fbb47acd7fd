//! Everything that an artifact holds for the GPU.

use std::path::PathBuf;

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;

use super::{Artifact, Kind, Part, symbol};
use crate::{
    base::{arch::Arch, level::DebugLevel},
    device::{Code, Function, ImageKind, PtxPolicy},
    facts::binary::Counts,
};

#[derive(Debug, Serialize)]
pub struct Inventory {
    pub file: PathBuf,
    pub kind: Kind,
    /// Each architecture's copy of a kernel counts.
    pub kernels: Counts,
    /// Images with no functions, and the inputs of a device link that is done, are left out.
    pub images: Vec<ImageEntry>,
}

#[derive(Debug, Serialize)]
pub struct ImageEntry {
    pub arch: Arch,
    pub kind: ImageKind,
    /// Whether it still needs a device link.
    pub relocatable: bool,
    /// The archive member that holds it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub member: Option<String>,
    pub functions: Vec<FunctionEntry>,
}

#[derive(Debug, Serialize)]
pub struct FunctionEntry {
    pub name: String,
    pub symbol: String,
    pub kernel: bool,
    pub level: DebugLevel,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub registers: Option<u32>,
}

impl Inventory {
    /// Lists every image, or those that `gpu` would load.
    pub fn take(artifact: &Artifact, gpu: Option<Arch>) -> Result<Self> {
        let chosen = |part: &Part| match gpu {
            Some(gpu) => Vec::from_iter(part.module.image_for(gpu, PtxPolicy::default())),
            None => (0..part.module.images.len()).collect(),
        };
        let live = artifact.parts.iter().filter(|part| !part.superseded);
        let wanted: Vec<_> = live.flat_map(|part| chosen(part).into_iter().map(move |image| (part, image))).collect();
        let entry = |(part, at): (&Part, usize)| -> Result<ImageEntry> {
            let (image, code) = (&part.module.images[at], artifact.decode(part, at)?);
            let own = code.functions.iter().filter(|function| !function.is_builtin() && part.can_run(function));
            let functions = own.map(|function| FunctionEntry::new(function, &code)).collect();
            let (relocatable, member) = (part.module.relocatable, part.member.clone());
            Ok(ImageEntry { arch: image.arch, kind: image.kind, relocatable, member, functions })
        };
        let mut images: Vec<_> = wanted.into_par_iter().map(entry).collect::<Result<_>>()?;
        images.retain(|image| !image.functions.is_empty() || !image.kind.is_readable());
        Ok(Self { file: artifact.path.clone(), kind: artifact.kind, kernels: count(&images), images })
    }

    /// Keeps the functions that pass, and the images that then have any.
    pub fn retain(&mut self, passes: impl Fn(&FunctionEntry) -> bool + Sync) {
        self.images.par_iter_mut().for_each(|image| image.functions.retain(&passes));
        self.images.retain(|image| !image.functions.is_empty());
        self.kernels = count(&self.images);
    }
}

fn count(images: &[ImageEntry]) -> Counts {
    let (mut counts, functions) = (Counts::default(), images.iter().flat_map(|image| &image.functions));
    functions.filter(|function| function.kernel).for_each(|kernel| counts.add(kernel.level, 1));
    counts
}

impl FunctionEntry {
    fn new(function: &Function, code: &Code) -> Self {
        let first = function.rows.first();
        Self {
            name: symbol::signature(&function.symbol),
            symbol: function.symbol.clone(),
            kernel: function.is_kernel,
            level: function.level,
            file: first.map(|row| code.files[row.file].path.clone()),
            line: first.map(|row| row.line),
            registers: function.registers.filter(|_| function.is_kernel),
        }
    }
}
