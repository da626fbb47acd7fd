//! Code that stands between the debugged program and the CUDA driver, or a Python framework.

mod launches;

use std::path::Path;

use anyhow::Result;
pub use launches::{LaunchFiles, LaunchHooks};

use crate::{artifact::loader::Environment, base::workspace, build};

/// A library that is compiled on the machine where it is used.
pub struct Library<'a> {
    pub name: &'a str,
    /// The driver's functions whose calls go to its `driver_call`.
    pub driver_functions: &'a [&'a str],
    /// Macros for `driver.c` and for `source`.
    pub definitions: &'a str,
    /// C, which follows the text of `driver.c`.
    pub source: &'a str,
    pub flags: &'a [&'a str],
}

impl Library<'_> {
    /// Has `environment` preload it. `folder` keeps the compiled library for later runs.
    pub fn preload(&self, folder: &Path, environment: &mut Environment, dry_run: bool) -> Result<()> {
        let listed: String = self.driver_functions.iter().map(|name| format!(" X({name})")).collect();
        let (definitions, driver, source) = (self.definitions, include_str!("driver.c"), self.source);
        let source = format!("#define DRIVER_FUNCTIONS(X){listed}\n{definitions}\n{driver}{source}");
        build::preload(self.name, &source, self.flags, folder, environment, dry_run)
    }
}

/// Switches on one of the hooks of `sitecustomize.py`, by its variable.
pub fn hook_python(variable: &str, value: &str, environment: &mut Environment, dry_run: bool) -> Result<()> {
    const SOURCE: &str = include_str!("sitecustomize.py");
    let folder = workspace::home()?.join("python-hooks").join(workspace::digest([SOURCE]));
    if !dry_run {
        workspace::write_whole(&folder.join("sitecustomize.py"), SOURCE)?;
    }
    environment.0.insert(variable.into(), value.into());
    environment.prepend("PYTHONPATH", &folder);
    Ok(())
}
