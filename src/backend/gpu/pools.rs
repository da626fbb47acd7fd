//! Switching off the memory pools of frameworks. A pool is one large allocation to compute-sanitizer,
//! which so cannot see an overrun from one tensor into the next.

use anyhow::Result;

use crate::{artifact::loader::Environment, base::workspace};

const SWITCHES: [(&str, &str); 3] = [
    ("PYTORCH_NO_CUDA_MEMORY_CACHING", "1"),
    ("XLA_PYTHON_CLIENT_ALLOCATOR", "cuda_async"),
    ("TF_GPU_ALLOCATOR", "cuda_malloc"),
];

pub fn switch_off(environment: &mut Environment, dry_run: bool) -> Result<()> {
    environment.0.extend(SWITCHES.map(|(name, value)| (name.into(), value.into())));
    // CuPy has no variable for it.
    let folder = workspace::home()?.join("no-pools");
    if !dry_run {
        workspace::write_whole(&folder.join("sitecustomize.py"), include_str!("no_pools.py"))?;
    }
    environment.prepend("PYTHONPATH", &folder);
    Ok(())
}
