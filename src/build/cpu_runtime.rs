//! What a debug copy needs to run on the CPU: PTX in place of machine code, and cubreak's library in place of CUDA's.

use std::{
    ops::Deref,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::nvcc::{CompilerCommand, Dialect};

/// The library's path. It lives as long as the process, so that the settings which hold it can be copied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "PathBuf", into = "PathBuf")]
pub struct CpuRuntime(&'static Path);

impl From<PathBuf> for CpuRuntime {
    fn from(library: PathBuf) -> Self {
        Self(Box::leak(library.into_boxed_path()))
    }
}

impl From<CpuRuntime> for PathBuf {
    fn from(runtime: CpuRuntime) -> Self {
        runtime.0.into()
    }
}

impl Deref for CpuRuntime {
    type Target = Path;

    fn deref(&self) -> &Path {
        self.0
    }
}

impl CpuRuntime {
    pub(super) fn apply(self, command: &mut CompilerCommand) {
        command.remove(&["-dlto"]);
        if command.dialect == Dialect::Gnu && command.compiles_cuda() {
            command.push(&["--cuda-include-ptx=all"]);
        }
        if command.has("-cubin") {
            // The runtime goes by what a file holds, and not by its name.
            command.remove(&["-cubin"]);
            command.push(&["-ptx"]);
        }
        if command.only_compiles() || ["-dlink", "-lib", "-r", "-S"].iter().any(|option| command.has(option)) {
            return;
        }
        let library = self.to_string_lossy();
        // It defines every call, so the linker takes nothing from an archive of CUDA's that follows it.
        match command.dialect {
            Dialect::Gnu => {
                command.insert(&["-Wl,--push-state,--no-as-needed", "-Xlinker", &library, "-Wl,--pop-state"])
            }
            // `-x cu` has nvcc compile every input. Otherwise an input is safer, since `-Xlinker` splits at spaces.
            _ if command.has("-x") => command.insert(&["-Xlinker", "--no-as-needed", "-Xlinker", &library]),
            // nvcc puts its own `-Xlinker` after the inputs, and the host compiler's options before them.
            _ => command.insert(&["-Xcompiler", "-Xlinker,--no-as-needed", &library]),
        }
    }
}
