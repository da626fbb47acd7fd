//! The kernels of one binary, read on all cores.

use std::sync::Arc;

use anyhow::{Context, Result};
use rayon::prelude::*;

use crate::{
    artifact::{Artifact, Part},
    base::arch::Arch,
    device::{self, Image, ImageKind, Kernel, PtxPolicy, Reading},
};

/// A binary whose images expand to less than this is read whole and on one thread. That takes a few
/// milliseconds, and finds damage in the parts that a skim passes over.
const SKIMMED_BYTES: u64 = 4 << 20;
/// A thread takes neighbouring images of about this size in all, then gives their pages back.
const BATCH_BYTES: usize = 1 << 20;

/// One compiled source or device link. The driver loads one of its images.
#[derive(Debug, PartialEq, Eq)]
pub struct ModuleSummary {
    /// The member of a static archive that holds it.
    pub member: Option<String>,
    /// Whether it still needs a device link.
    pub relocatable: bool,
    pub images: Vec<ImageSummary>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct ImageSummary {
    pub arch: Arch,
    pub kind: ImageKind,
    /// Empty if its kind cannot be read.
    pub kernels: Vec<Kernel>,
}

impl ModuleSummary {
    /// The image that `gpu` would run.
    pub fn image_for(&self, gpu: Arch) -> Option<&ImageSummary> {
        let offered = self.images.iter().map(|image| (image.kind, image.arch));
        device::loaded_image(offered, gpu, PtxPolicy::default()).map(|at| &self.images[at])
    }
}

/// The modules that hold kernels or may, less the inputs of a device link that is done.
pub fn modules(artifact: &Artifact) -> Result<Vec<ModuleSummary>> {
    let live = || artifact.parts.iter().filter(|part| !part.superseded);
    let images: Vec<_> = live().flat_map(|part| part.module.images.iter().map(move |image| (part, image))).collect();
    let size = images.iter().map(|(_, image)| image.decoded_size()).fold(0, u64::saturating_add);
    let read = if size < SKIMMED_BYTES {
        vec![read_batch(&images, Reading::Whole)]
    } else {
        batches(&images).into_par_iter().with_max_len(1).map(|batch| read_batch(batch, Reading::Skim)).collect()
    };
    let mut summaries = read.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten();
    let module = |part: &Part| ModuleSummary {
        member: part.member.clone(),
        relocatable: part.module.relocatable,
        images: summaries.by_ref().take(part.module.images.len()).collect(),
    };
    let matters = |image: &ImageSummary| !image.kernels.is_empty() || !image.kind.is_readable();
    Ok(live().map(module).filter(|module| module.images.iter().any(matters)).collect())
}

type Placed<'a> = (&'a Part, &'a Image);

fn batches<'a>(images: &'a [Placed<'a>]) -> Vec<&'a [Placed<'a>]> {
    let step = |image: &Image| image.bytes.start / BATCH_BYTES;
    images.chunk_by(|(a, first), (b, second)| Arc::ptr_eq(&a.file, &b.file) && step(first) == step(second)).collect()
}

fn read_batch(images: &[Placed], reading: Reading) -> Result<Vec<ImageSummary>> {
    let read = |&(part, image): &Placed| {
        let kernels = part.file.intact(image.kernels(&part.file, reading)).with_context(|| {
            let member = part.member.as_ref().map(|name| format!(" of {name}")).unwrap_or_default();
            format!("the {} image{member} at byte {}", image.kind.target(image.arch), image.bytes.start)
        })?;
        Ok(ImageSummary { arch: image.arch, kind: image.kind, kernels })
    };
    let summaries = images.iter().map(read).collect();
    if let (Reading::Skim, Some((part, first)), Some((_, last))) = (reading, images.first(), images.last()) {
        part.file.release(first.bytes.start..last.bytes.end);
    }
    summaries
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "needs large libraries, listed in CUBREAK_LIBRARIES as in PATH"]
    fn real_libraries_are_skimmed_rightly() {
        for library in std::env::split_paths(&std::env::var_os("CUBREAK_LIBRARIES").unwrap()) {
            let artifact = Artifact::open(&library).unwrap();
            let images =
                artifact.parts.iter().flat_map(|part| part.module.images.iter().map(move |image| (part, image)));
            let compare = |placed: Placed| {
                let [whole, skimmed] = [Reading::Whole, Reading::Skim].map(|way| read_batch(&[placed], way).unwrap());
                assert_eq!(whole, skimmed, "at byte {} of {}", placed.1.bytes.start, library.display());
            };
            println!("{}: {} images agree", library.display(), images.par_bridge().map(compare).count());
        }
    }
}
