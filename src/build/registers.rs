//! Keeping a debug copy launchable. `-G` needs more registers, which allows fewer threads in a block.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::{Settings, jobs::Failure, request::DebugBuild};
use crate::{
    artifact::{Artifact, symbol},
    base::{arch::Arch, level::DebugLevel, workspace},
    device::{Function, ImageKind},
};

/// ptxas stays this close to a cap that holds it back.
const SLACK: u32 = 2;

/// Makes a copy, and again with a register cap if it needs one to link or launch. A `foreseen` cap
/// is tried first: it costs a kernel that stays below it nothing, and spares the second build.
pub fn within_limits(
    settings: Settings,
    foreseen: Option<u32>,
    attempt: impl Fn(Settings) -> Result<DebugBuild>,
) -> Result<DebugBuild> {
    if settings.cpu_runtime.is_some() {
        return attempt(settings);
    }
    if let Some(cap) = foreseen.filter(|_| settings.register_cap.is_none()) {
        match attempt(Settings { register_cap: Some(cap), ..settings }) {
            Ok(mut made) if made.facts.lines_only.is_empty() => {
                let mut kernels = made.replaced.iter().flat_map(|(_, new)| kernels(new, settings.gpu));
                let is_felt = kernels.any(|kernel| {
                    kernel.level == DebugLevel::Full && kernel.registers.is_some_and(|used| used + SLACK >= cap)
                });
                made.facts.register_cap = is_felt.then_some(cap);
                return Ok(made);
            }
            Err(error) if !error.downcast_ref::<Failure>().is_some_and(|failure| may_be_cap(&failure.output)) => {
                return Err(error);
            }
            _ => {}
        }
    }
    let first = attempt(settings);
    let cap = match &first {
        Ok(made) => cap_needed(&made.replaced, settings.gpu).filter(|_| !made.sources.is_empty()),
        Err(error) => error.downcast_ref::<Failure>().and_then(|failure| cap_in_complaint(&failure.output)),
    };
    match cap.filter(|&cap| settings.register_cap.is_none_or(|old| cap < old)) {
        // Some code cannot be held to a limit, and a copy that may launch is better than none.
        Some(cap) => attempt(Settings { register_cap: Some(cap), ..settings }).or(first),
        None => first,
    }
}

/// The register limit under which `-G` takes no block size away from the kernels of these objects.
pub fn cap_for<'a>(objects: impl Iterator<Item = &'a Path>, settings: Settings) -> Option<u32> {
    let kernels =
        objects.filter(|_| settings.level == DebugLevel::Full).flat_map(|object| kernels(object, settings.gpu));
    // Launch bounds hold a kernel by themselves.
    let (bounded, free): (Vec<_>, Vec<_>) = kernels.partition(|kernel| kernel.launch_bound.is_some());
    let cap = free.iter().filter_map(Function::largest_block).map(Function::registers_for_block).min()?;
    // The cap would hold the functions that they call, whose instructions may need all of their registers.
    bounded.iter().all(|kernel| kernel.registers.is_none_or(|used| used <= cap)).then_some(cap)
}

fn may_be_cap(complaint: &str) -> bool {
    complaint.contains("ptxas") || complaint.contains("nvlink")
}

/// The register limit with which every kernel of the replacements launches wherever its original
/// did. `None` if they all do already.
pub fn cap_needed(replaced: &[(PathBuf, PathBuf)], gpu: Option<Arch>) -> Option<u32> {
    let worsened = replaced.iter().flat_map(|(original, new)| {
        // A build in our own folder has no original.
        let before = if workspace::holds(original) { HashMap::new() } else { largest_blocks(original, gpu) };
        // An original with only PTX for this GPU shows no count, and may have launched any block.
        largest_blocks(new, gpu).into_iter().filter_map(move |(kernel, (now, intended))| {
            let then = before.get(&kernel).map_or(intended, |&(block, _)| block);
            (now < then).then_some(then)
        })
    });
    worsened.map(Function::registers_for_block).min()
}

/// The largest block of each kernel that has machine code, and the largest that its source allows.
fn largest_blocks(file: &Path, gpu: Option<Arch>) -> HashMap<String, (u32, u32)> {
    let blocks = |kernel: Function| {
        Some((symbol::signature(&kernel.symbol), (kernel.largest_block()?, kernel.intended_block())))
    };
    kernels(file, gpu).into_iter().filter_map(blocks).collect()
}

/// The kernels in a file's machine code for the GPU.
fn kernels(file: &Path, gpu: Option<Arch>) -> Vec<Function> {
    let Ok(artifact) = Artifact::open(file) else { return Vec::new() };
    let codes = artifact.parts.iter().filter(|part| !part.superseded).filter_map(|part| {
        let images = part.module.images.iter().enumerate();
        let fitting = images
            .filter(|(_, image)| image.kind == ImageKind::Cubin && gpu.is_none_or(|gpu| image.arch.code_runs_on(gpu)));
        artifact.decode(part, fitting.max_by_key(|(_, image)| image.arch)?.0).ok()
    });
    codes.flat_map(|code| code.functions).filter(|function| function.is_kernel).collect()
}

/// The limit that nvlink names when a kernel with launch bounds calls a function that now needs more.
fn cap_in_complaint(output: &str) -> Option<u32> {
    let limits = output.split("with max regcount of ").skip(1);
    limits.filter_map(|rest| rest.split_whitespace().next()?.parse().ok()).min()
}
