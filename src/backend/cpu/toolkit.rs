//! Which toolkit's headers the runtime is compiled against.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::{machine::tools, nvcc::Dialect, project::model::Project};

/// Those of the nvcc that the project's build recorded, or else of the one that is at hand.
pub fn headers(project: &Project) -> Result<PathBuf> {
    let commands = project.steps().filter_map(|origin| origin.step.command());
    let mut recorded =
        commands.filter(|command| command.dialect == Dialect::Nvcc).map(|command| Path::new(&command.program));
    if let Some(headers) = recorded.find(|nvcc| nvcc.is_absolute()).and_then(tools::headers_beside) {
        return Ok(headers);
    }
    let nvcc = tools::nvcc()?;
    tools::headers_beside(&nvcc)
        .with_context(|| format!("cannot find cuda_runtime_api.h in the toolkit of {}", nvcc.display()))
}
