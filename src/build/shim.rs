//! Small preloaded libraries, compiled where they are used so that they fit its C library.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use super::jobs::{Failure, without_caches};
use crate::{
    artifact::loader::{Environment, REDIRECTS},
    base::{paths, process, workspace},
    project::layout,
};

/// Makes the program open each original's replacement. No search path can do that for a library that is opened by
/// its full path, as plugins and Python extensions are, nor for a file of device code.
pub fn redirect(
    pairs: &[(PathBuf, PathBuf)],
    workspace: &Path,
    environment: &mut Environment,
    dry_run: bool,
) -> Result<()> {
    let files: Vec<_> =
        pairs.iter().flat_map(|(original, copy)| [original, copy]).map(|file| file.to_string_lossy()).collect();
    ensure!(
        !files.iter().any(|file| file.contains(':')),
        "the loader cannot be led to a path with a colon in it: {}",
        files.join(" ")
    );
    environment.0.insert(REDIRECTS.into(), files.join(":"));
    let has_device_files = pairs.iter().any(|(_, copy)| layout::is_device_code(copy));
    let flags: &[_] = if has_device_files { &["-DDEVICE_FILES"] } else { &[] };
    preload("redirect", include_str!("redirect.c"), flags, workspace, environment, dry_run)
}

/// Lets cubreak stand in for the compilers that `environment` names it for.
pub fn intercept_compilers(workspace: &Path, environment: &mut Environment, dry_run: bool) -> Result<()> {
    preload("intercept", include_str!("intercept.c"), &[], workspace, environment, dry_run)
}

/// Compiles C source to a library, and has `environment` preload it.
pub fn preload(
    name: &str,
    source: &str,
    flags: &[&str],
    workspace: &Path,
    environment: &mut Environment,
    dry_run: bool,
) -> Result<()> {
    let product = format!("libcubreak-{name}.so");
    let compiler = ["cc", "gcc", "clang", "c++"].iter().find_map(|name| which::which(name).ok());
    let compiler = compiler.context("no C compiler is on PATH")?;
    let identity =
        [source, &flags.join(" "), &format!("{compiler:?} {:?}", paths::modified(&compiler))].map(String::from);
    let folder = workspace.join("shims").join(workspace::digest(identity));
    let library = folder.join(&product);
    if !dry_run && !library.is_file() {
        let file = folder.join(format!("{name}.c"));
        workspace::write_whole(&file, source)?;
        let fresh = tempfile::NamedTempFile::new_in(&folder)?.into_temp_path();
        let mut command = Command::new(compiler);
        command.args(["-x", "c", "-O2", "-shared", "-fPIC"]).arg(file).arg("-o").arg(&fresh).arg("-ldl").args(flags);
        let finished = process::capture(without_caches(command.current_dir(&folder)).env("TMPDIR", &folder), None)?;
        ensure!(finished.status.success(), Failure { command: process::shown(&command), output: finished.output });
        fresh.persist(&library)?;
    }
    // AddressSanitizer refuses to start behind any preloaded library.
    environment.prepend("ASAN_OPTIONS", "verify_asan_link_order=0".as_ref());
    if library.to_string_lossy().contains(' ') {
        // By name through the search path, because LD_PRELOAD cannot hold a path with a space.
        environment.prepend("LD_LIBRARY_PATH", library.parent().unwrap_or(workspace));
        environment.prepend("LD_PRELOAD", Path::new(&product));
    } else {
        environment.prepend("LD_PRELOAD", &library);
    }
    Ok(())
}
