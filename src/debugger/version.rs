//! The cuda-gdb at hand, and what its version can do.

use std::{
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::base::process;

/// A variable that is above zero only while a kernel runs, if this cuda-gdb keeps it current.
const KERNELS_RUNNING: &str = "$cuda_num_present_kernels";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Debugger {
    pub path: PathBuf,
    /// The major version of the gdb that it is made from.
    pub(super) gdb_version: u32,
    /// Whether a condition can use [`KERNELS_RUNNING`]. Older ones set it only once they have stopped.
    counts_kernels: bool,
}

impl Debugger {
    /// A condition that holds only while a kernel runs, if this debugger has one.
    pub fn kernel_condition(&self) -> Option<String> {
        self.counts_kernels.then(|| format!("{KERNELS_RUNNING} > 0"))
    }

    pub fn is_cuda_gdb(&self) -> bool {
        self.counts_kernels || self.path.file_name().is_some_and(|name| name.to_string_lossy().contains("cuda"))
    }

    /// Starts the debugger once, which also shows that it can start.
    pub fn examine(path: &Path) -> Result<Self> {
        let question = format!(r#"printf "cubreak %d %d\n", $_gdb_major, !$_isvoid({KERNELS_RUNNING})"#);
        let mut command = Command::new(path);
        let answer =
            process::capture(command.args(["-nx", "-batch", "-ex", &question]), Some(Duration::from_secs(60)))?.output;
        let read = || {
            let (version, counts) = answer.lines().find_map(|line| line.strip_prefix("cubreak "))?.split_once(' ')?;
            Some(Self { path: path.into(), gdb_version: version.parse().ok()?, counts_kernels: counts == "1" })
        };
        read().with_context(|| {
            format!("{} does not start, or is older than CUDA 11.4: {}", path.display(), answer.trim())
        })
    }
}

impl Default for Debugger {
    /// A current cuda-gdb, for showing a script where there is none.
    fn default() -> Self {
        Self { path: "cuda-gdb".into(), gdb_version: 14, counts_kernels: true }
    }
}
