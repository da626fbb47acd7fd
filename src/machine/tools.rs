//! Finding NVIDIA's programs. Nothing is run.

use std::{
    env,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};

use crate::base::paths;

/// The `bin` folders of the toolkits that the environment names, then the usual one.
fn toolkit_folders() -> impl Iterator<Item = PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(env::var_os).filter(|home| !home.is_empty());
    named.map(PathBuf::from).chain(["/usr/local/cuda".into()]).map(|home| home.join("bin"))
}

fn first_in(folders: impl Iterator<Item = PathBuf>, name: &str) -> Option<PathBuf> {
    folders.map(|folder| folder.join(name)).find_map(|file| which::which(file).ok())
}

/// The nvcc on `PATH`, or else the toolkit's.
pub fn nvcc() -> Result<PathBuf> {
    let found = which::which("nvcc").ok().or_else(|| first_in(toolkit_folders(), "nvcc"));
    found.context("nvcc is not on PATH, nor in CUDA_HOME, CUDA_PATH or /usr/local/cuda")
}

/// The debugger that `CUBREAK_CUDA_GDB` names, or the one on `PATH`, beside `nvcc`, or in the toolkit.
pub fn cuda_gdb(nvcc: Option<&Path>) -> Result<PathBuf> {
    if let Some(named) = env::var_os("CUBREAK_CUDA_GDB").filter(|named| !named.is_empty()) {
        let found = which::which(&named).ok();
        return found.with_context(|| format!("CUBREAK_CUDA_GDB names {}, which is no program", named.display()));
    }
    in_toolkit("cuda-gdb", nvcc)
}

pub fn compute_sanitizer() -> Result<PathBuf> {
    in_toolkit("compute-sanitizer", nvcc().ok().as_deref())
}

fn in_toolkit(name: &str, nvcc: Option<&Path>) -> Result<PathBuf> {
    let beside = nvcc.into_iter().flat_map(|nvcc| [nvcc.to_owned(), paths::real(nvcc)]);
    let folders = beside.filter_map(|nvcc| nvcc.parent().map(Path::to_owned)).chain(toolkit_folders());
    let found = which::which(name).ok().or_else(|| first_in(folders, name));
    found.with_context(|| format!("{name} is not on PATH, beside nvcc, nor in CUDA_HOME, CUDA_PATH or /usr/local/cuda"))
}

/// The folder of an nvcc's own headers.
pub fn headers_beside(nvcc: &Path) -> Option<PathBuf> {
    // Conda has them under `targets`, and NVIDIA's HPC SDK in a folder of its own.
    const FOLDERS: [&str; 3] = ["include", "targets/x86_64-linux/include", "../cuda/include"];
    let roots = [paths::real(nvcc), nvcc.into()].map(|nvcc| nvcc.ancestors().nth(2).map(Path::to_owned));
    let mut folders = roots.into_iter().flatten().flat_map(|root| FOLDERS.map(|folder| root.join(folder)));
    folders.find(|folder| folder.join("cuda_runtime_api.h").is_file())
}

/// Where the headers of the system and of nvcc's toolkit are.
pub fn include_folders() -> Vec<PathBuf> {
    let of_toolkit = nvcc().ok().and_then(|nvcc| headers_beside(&nvcc));
    of_toolkit.into_iter().flat_map(|folder| [folder.join("cccl"), folder]).chain(["/usr/include".into()]).collect()
}
