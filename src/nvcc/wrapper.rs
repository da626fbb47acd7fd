//! Scripts that stand in for the C++ compiler, and have nvcc compile its sources as CUDA.

use std::path::Path;

use super::{CompilerCommand, Dialect};
use crate::base::{files, paths};

const MAX_SCRIPT_MIB: u64 = 1;

pub fn is_nvcc_wrapper(compiler: &Path) -> bool {
    let calls_nvcc = |line: &str| {
        let mut words = line.split(|c: char| !c.is_alphanumeric() && c != '_');
        !line.trim_start().starts_with('#') && words.any(|word| word == "nvcc")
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
