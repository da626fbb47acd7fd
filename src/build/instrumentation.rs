//! Getting the instrumentation into a compile. nvcc runs as ever, and cubreak stands in for its `cicc`
//! step, whose PTX it edits before anything reads it.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs,
    path::Path,
    process::Command,
};

use anyhow::Result;

use super::cures::{self, Cures};
use crate::{
    artifact::loader::Environment,
    base::{paths, process, text},
    instrument::{self, Instrumentation},
    nvcc::{CompilerCommand, Dialect},
};

/// Tells `intercept.c` which program stands in for `cicc`.
const EDITOR: &str = "CUBREAK_PTX_EDITOR";
const INSTRUMENTATION: &str = "CUBREAK_INSTRUMENTATION";

/// Has the compiles that get `environment`, with `intercept.c` preloaded, add the instrumentation.
pub fn request(instrumentation: &Instrumentation, cures: Cures, environment: &mut Environment) -> Result<()> {
    let own = process::own_program()?;
    environment.0.insert(EDITOR.into(), own.to_string_lossy().into());
    environment.0.insert(INSTRUMENTATION.into(), serde_json::to_string(&(instrumentation, cures))?);
    Ok(())
}

/// Keeps device code uncompressed where it may have tags, so that they can be found in the result.
pub fn leave_readable(command: &mut CompilerCommand, has_sites: bool) {
    if command.dialect == Dialect::Nvcc && (has_sites || command.sources().next().is_none()) {
        command.remove(&["-compress-mode"]);
        command.push(&["--no-compress"]);
    }
}

pub fn is_cicc(program: &OsStr) -> bool {
    Path::new(program).ends_with("cicc")
}

/// Stands in for `cicc`, and gives its exit code.
pub fn stand_in(program: &OsStr, arguments: &[OsString]) -> Result<u8> {
    let status = Command::new(program).args(arguments).env_remove(EDITOR).status()?;
    let output = arguments.iter().skip_while(|word| *word != "-o").nth(1).map(Path::new);
    if let Some(output) = output.filter(|_| status.success()) {
        let (instrumentation, cures) = serde_json::from_str(&env::var(INSTRUMENTATION)?)?;
        fs::write(output, edit_ptx(text::read(output)?, &instrumentation, cures))?;
    }
    Ok(status.code().map_or(1, |code| code as u8))
}

/// All that is done to the PTX of a debug copy.
pub fn edit_ptx(ptx: String, instrumentation: &Instrumentation, cures: Cures) -> String {
    let ptx = instrument::instrument(&ptx, instrumentation, is_same).unwrap_or(ptx);
    if cures.traps_undefined { cures::trap_undefined_functions(&ptx) } else { ptx }
}

fn is_same(compiled: &Path, site: &Path) -> bool {
    paths::real(compiled) == paths::real(site)
}
