//! Scripts that stand in for the C++ compiler, and have nvcc compile its sources as CUDA.

use std::path::Path;

use super::{CompilerCommand, Dialect};
use crate::base::{files, paths};

const MAX_SCRIPT_MIB: u64 = 1;

pub fn is_nvcc_wrapper(compiler: &Path) -> bool {
    has_nvcc_line(compiler, |_| true)
}

/// Whether it is seen to have nvcc compile C++ as CUDA, and to ask for no debug info by itself.
pub fn compiles_cxx_as_cuda(compiler: &Path) -> bool {
    has_nvcc_line(compiler, |line| line.contains("-x cu") && !line.contains(" -G") && !line.contains("--device-debug"))
}

/// Whether it is Kokkos's script, or another with such a line that calls nvcc.
fn has_nvcc_line(compiler: &Path, is_such: impl Fn(&str) -> bool) -> bool {
    let calls_nvcc = |line: &str| {
        let mut words = line.split(|c: char| !c.is_alphanumeric() && c != '_');
        !line.trim_start().starts_with('#') && words.any(|word| word == "nvcc") && is_such(line)
    };
    let is_script_for_nvcc =
        |bytes: Vec<u8>| bytes.starts_with(b"#!") && String::from_utf8_lossy(&bytes).lines().any(calls_nvcc);
    paths::name(compiler) == "nvcc_wrapper"
        || compiler.is_absolute() && files::read(compiler, MAX_SCRIPT_MIB).is_ok_and(is_script_for_nvcc)
}

impl CompilerCommand {
    /// The same words, read as the nvcc behind a wrapper reads them.
    pub fn as_wrapped(&self) -> Self {
        Self::new(&self.program, Dialect::Nvcc, &self.words()[1..])
    }
}
