//! Which toolkit's headers the runtime is compiled against.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::{base::paths, machine::tools, nvcc::Dialect, project::model::Project};

/// Those of the nvcc that the project's build recorded, or else of the one that is at hand.
pub fn headers(project: &Project) -> Result<PathBuf> {
    let commands = project.steps().filter_map(|origin| origin.step.command());
    let mut recorded =
        commands.filter(|command| command.dialect == Dialect::Nvcc).map(|command| Path::new(&command.program));
    if let Some(headers) = recorded.find(|nvcc| nvcc.is_absolute()).and_then(beside) {
        return Ok(headers);
    }
    let nvcc = tools::nvcc()?;
    beside(&nvcc).with_context(|| format!("cannot find cuda_runtime_api.h in the toolkit of {}", nvcc.display()))
}

fn beside(nvcc: &Path) -> Option<PathBuf> {
    // Conda has them under `targets`, and NVIDIA's HPC SDK in a folder of its own.
    const FOLDERS: [&str; 3] = ["include", "targets/x86_64-linux/include", "../cuda/include"];
    let roots = [paths::real(nvcc), nvcc.into()].map(|nvcc| nvcc.ancestors().nth(2).map(Path::to_owned));
    let mut folders = roots.into_iter().flatten().flat_map(|root| FOLDERS.map(|folder| root.join(folder)));
    folders.find(|folder| folder.join("cuda_runtime_api.h").is_file())
}
