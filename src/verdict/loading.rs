//! What overrides the verdict on a line: a driver that refuses its code, and code that cannot be read.

use std::path::PathBuf;

use super::{evidence::Evidence, line::Ruling};
use crate::{
    artifact::loader,
    device::ImageKind,
    facts::breakpoint::{OldDriver, Reason},
    machine::driver::Driver,
    source::Side,
};

/// Set if this machine has the GPU, and its driver is or may be too old for an image that holds the line.
pub fn old_driver(evidence: &Evidence, ruling: &Ruling) -> Option<OldDriver> {
    let program = evidence.source.program;
    let holders = evidence
        .running()
        .filter(|copy| ruling.stops_on.is_some_and(|line| ruling.device && copy.lines.contains(&line)));
    let (needs, image) =
        holders.filter_map(|copy| Some((copy.image.code.min_driver?, copy.image))).max_by_key(|&(needs, _)| needs)?;
    let driver = Driver::of(image.gpu).filter(|driver| driver.supports(needs) != Some(true))?;
    let ptx = image.kind == ImageKind::Ptx;
    let library = loader::opened("libcuda.so.1", &program.files[0].artifact, &program.environment);
    let compat = library.filter(|library| driver.is_replaced_by(library));
    // Where such a package does not work, the program cannot start CUDA at all, and says so itself.
    if compat.is_some() && !ptx {
        return None;
    }
    let certain = compat.is_none() && driver.supports(needs).is_some();
    Some(OldDriver { version: driver.version, needs: needs.to_string(), ptx, certain, compat })
}

/// A file of the program with an image that may hold the line and cannot be read, and what that image is.
pub fn unreadable(evidence: &Evidence, ruling: &Ruling) -> Option<(PathBuf, &'static str)> {
    let is_source_reason = matches!(ruling.reason, Reason::NotCode | Reason::PastEnd | Reason::Inactive);
    let is_seen = evidence
        .definition
        .is_some_and(|found| evidence.running().any(|copy| copy.lines.is_empty() || copy.touches(found)));
    let may_hold = |kind| match kind {
        ImageKind::Unknown => true,
        // A kernel that is seen in machine code or PTX is no tile kernel that awaits compiling.
        _ => kind == ImageKind::TileIr && !is_seen,
    };
    let mut images = evidence.images.iter().filter(|image| image.file.is_own && may_hold(image.kind));
    let image = images.next().filter(|_| !is_source_reason && (ruling.device || evidence.side != Side::Host))?;
    Some((image.file.artifact.path.clone(), image.kind.description()))
}
