//! A program as it is, for kernels that no rebuild could reach.

use std::path::{self, Path, PathBuf};

use anyhow::Result;

use super::{Prepared, Request, on_import, request::DebugBuild, start::Start, tools::Extension};
use crate::artifact::loader::Environment;

pub struct Unchanged {
    /// The file that the system would run.
    pub program: PathBuf,
    start: Start,
}

impl Unchanged {
    /// `None` unless the request names a program that exists, and asks for no particular build of it.
    pub fn of(request: &Request) -> Result<Option<Self>> {
        let mut request = request.clone();
        let start = Start::settle(&mut request)?;
        let asks_for_build = request.has_build_options() || request.build_command.is_some();
        let Some(program) = request.program.filter(|program| program.is_file() && !asks_for_build) else {
            return Ok(None);
        };
        Ok(Some(Self { program: path::absolute(program)?, start }))
    }

    pub fn environment(&self) -> Environment {
        self.start.environment()
    }

    pub fn is_python(&self) -> bool {
        self.start.python.is_some()
    }

    /// Whether a Python extension of the project at `root` may be built from sources in the folder.
    pub fn may_extend_python(&self, root: &Path, folder: &Path) -> bool {
        self.is_python() && (Extension::project_around(folder).is_some() || on_import::is_used_in(root))
    }

    pub fn prepared(&self) -> Prepared {
        let mut build = DebugBuild { program: self.program.clone(), ..DebugBuild::default() };
        self.start.apply_to(&mut build);
        Prepared { build, is_ready: true, ..Prepared::default() }
    }
}
