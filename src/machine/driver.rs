//! Which CUDA releases this machine's driver can run.

use std::{path::Path, sync::OnceLock};

use super::gpu;
use crate::base::{arch::Arch, paths, release::CudaRelease};

/// The first driver of some CUDA releases, newest first. They save asking nvidia-smi a second time.
const FIRST_DRIVERS: [(u32, CudaRelease); 6] = [
    (580, CudaRelease(13, 0)),
    (570, CudaRelease(12, 8)),
    (550, CudaRelease(12, 4)),
    (535, CudaRelease(12, 2)),
    (525, CudaRelease(12, 0)),
    (450, CudaRelease(11, 0)),
];

pub struct Driver {
    /// Such as `580.65.06`.
    pub version: String,
}

impl Driver {
    /// The driver, if this machine has a GPU of that architecture.
    pub fn of(arch: Arch) -> Option<Self> {
        let gpu = gpu::installed().ok()?.into_iter().find(|gpu| gpu.arch.number == arch.number)?;
        // A Jetson's driver may not tell its version.
        branch(&gpu.driver).is_some().then_some(Self { version: gpu.driver })
    }

    /// `None` if the driver does not say.
    pub fn supports(&self, release: CudaRelease) -> Option<bool> {
        let is_enough = |&(first, known): &(u32, _)| branch(&self.version) >= Some(first) && known >= release;
        if FIRST_DRIVERS.iter().any(is_enough) { Some(true) } else { Some(newest_release()? >= release) }
    }

    /// Whether a `libcuda.so.1` is a forward-compatibility package's, and so newer than this driver's own.
    pub fn is_replaced_by(&self, library: &Path) -> bool {
        let real = paths::real(library);
        paths::name(&real).strip_prefix("libcuda.so.").and_then(branch) > branch(&self.version)
            || real.iter().any(|folder| folder == "compat")
    }
}

fn branch(version: &str) -> Option<u32> {
    version.split('.').next()?.parse().ok()
}

/// The newest CUDA release that the driver says it supports.
pub fn newest_release() -> Option<CudaRelease> {
    static RELEASE: OnceLock<Option<CudaRelease>> = OnceLock::new();
    *RELEASE.get_or_init(|| {
        let summary = gpu::nvidia_smi(&[]).ok()?;
        let (_, rest) = summary.split_once("CUDA Version").or(summary.split_once("CUDA UMD Version"))?;
        CudaRelease::parse(rest.trim_start_matches([' ', ':']))
    })
}
