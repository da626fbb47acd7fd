//! The switches of frameworks that compile kernels as they run.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::{
    artifact::loader::Environment,
    base::{files, level::DebugLevel},
    interpose,
};

const WARP_VARIANTS: &str = "warp";
const TRITON_CACHE: &str = "TRITON_CACHE_DIR";
/// A hit in one of these caches would skip the compile, and a miss would leave debug code in it.
const CACHES: [&str; 7] = [
    "CUPY_CACHE_DIR",
    "FLAMEGPU_TMP_DIR",
    "NUMBA_CACHE_DIR",
    "PYTORCH_KERNEL_CACHE_PATH",
    "TORCHINDUCTOR_CACHE_DIR",
    TRITON_CACHE,
    "WARP_CACHE_PATH",
];

fn cache(run: &Path, variable: &str) -> PathBuf {
    run.join("caches").join(variable.to_lowercase())
}

/// Sends every known cache to a folder of the run's, and gives those folders, which must be made.
pub fn divert_caches(run: &Path, environment: &mut Environment) -> Vec<PathBuf> {
    // This one also holds when a script sets CUPY_CACHE_DIR itself.
    environment.0.insert("CUPY_CACHE_IN_MEMORY".into(), "1".into());
    environment.0.extend(CACHES.map(|variable| (variable.into(), cache(run, variable).to_string_lossy().into())));
    CACHES.map(|variable| cache(run, variable)).into()
}

/// Asks Numba and Triton, which have compilers of their own, for debug info.
pub fn debug_python_kernels(level: DebugLevel, environment: &mut Environment) {
    // Numba has no variable for line info alone.
    let always = [("NUMBA_CUDA_DEBUGINFO", "1"), ("TRITON_DISABLE_LINE_INFO", "0")];
    let unoptimized = (level == DebugLevel::Full).then_some(("NUMBA_OPT", "0"));
    // Triton passes -g to ptxas under this switch, and unless its variables are described too, no line stops.
    let optimized = environment.get("LLVM_EXTRACT_DI_LOCAL_VARIABLES").is_none().then_some(("DISABLE_PTXAS_OPT", "0"));
    let switches = always.into_iter().chain(unoptimized).chain(optimized);
    environment.0.extend(switches.map(|(name, value)| (name.into(), value.into())));
}

/// Has Warp build debug variants of the modules that mention one of `wanted`, or of all if there is none.
pub fn debug_warp(run: &Path, wanted: &[String], environment: &mut Environment, dry_run: bool) -> Result<()> {
    let value = [&[run.join(WARP_VARIANTS).to_string_lossy().into()], wanted].concat().join(":");
    interpose::hook_python("CUBREAK_WARP", &value, environment, dry_run)
}

/// Has Warp's variants handed to [`hunt::serve_ptx`](super::hunt::serve_ptx).
pub fn edit_warp(environment: &mut Environment) {
    environment.0.insert("CUBREAK_WARP_EDITOR".into(), super::CAPTURED_PTX.into());
}

pub fn warp_variants(run: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    files::under(&run.join(WARP_VARIANTS))
}

pub fn triton_cubins(run: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    files::under(&cache(run, TRITON_CACHE)).filter(|file| file.extension().is_some_and(|found| found == "cubin"))
}
