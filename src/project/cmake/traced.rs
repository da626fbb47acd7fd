//! `--trace`: has CMake configure the project in a sandbox, and reads what it did.

use std::{
    path::{Path, PathBuf},
    process::Command,
    rc::Rc,
};

use anyhow::{Context, Result, ensure};

use super::{
    CmakeProject,
    eval::trace::{self, Traced},
    language::files::Files,
    setup::Setup,
};
use crate::{
    base::{paths, process, text, workspace::Workspace},
    project::recorded::{BuildFolder, Graph},
    sandbox::{self, Reads},
};

/// Cache entries that tie a build folder to its place.
const OF_ONE_FOLDER: [&str; 4] =
    ["CMAKE_GENERATOR", "CMAKE_MAKE_PROGRAM", "FETCHCONTENT_BASE_DIR", "CMAKE_FIND_PACKAGE_REDIRECTS_DIR"];

/// The project as CMake ran it, and the commands that came of that.
pub fn configure(mut setup: Setup, files: Rc<Files>, build: Option<&BuildFolder>) -> Result<(CmakeProject, Graph)> {
    let cmake = process::find("cmake").context("--trace needs cmake, which is not on PATH")?;
    let workspace = Workspace::open(&setup.source)?;
    let scratch = tempfile::Builder::new().prefix("trace").tempdir_in(&workspace.folder)?;
    let (binary, log) = (scratch.path().join("build"), scratch.path().join("trace.json"));

    let mut command = Command::new(cmake);
    command.arg("-S").arg(&setup.source).arg("-B").arg(&binary).current_dir(scratch.path());
    command
        .args(["--trace-expand", "--trace-format=json-v1", "-Wno-dev"])
        .arg(format!("--trace-redirect={}", log.display()));
    command.envs(&setup.environment);
    if setup.is_multi_config() {
        command.args(["-G", "Ninja Multi-Config"]);
    } else if process::find("ninja").is_some() {
        command.args(["-G", "Ninja"]);
    }
    let entries = build.and_then(|build| build.cache.as_ref()).map(|cache| &cache.entries);
    let is_worked_out = |name: &str| {
        entries
            .and_then(|entries| entries.get(name))
            .is_some_and(|entry| ["INTERNAL", "STATIC"].contains(&entry.kind.as_str()))
    };
    for (name, value) in
        setup.cache.iter().filter(|(name, _)| !OF_ONE_FOLDER.contains(&name.as_str()) && !is_worked_out(name))
    {
        command.arg(format!("-D{name}={}", value.text()));
    }
    crate::base::progress::say(&format!("Configuring {} with CMake, in a sandbox", paths::shown(&setup.source)));
    let finished = sandbox::run_once(&command, &workspace.folder, Reads::Traced)?;
    ensure!(finished.status.success(), "CMake could not configure the project:\n{}", finished.output.trim_end());
    let traced = BuildFolder::open(&binary)?;
    let modules = traced
        .cache
        .as_ref()
        .and_then(|cache| cache.get("CMAKE_ROOT"))
        .map(PathBuf::from)
        .context("CMake wrote no cache")?;
    let commands = commands(&log, &binary)?;
    setup.binary = binary;
    let model = trace::replay(&setup, &files, commands, &modules)?;
    let graph = traced.graph()?;

    Ok((CmakeProject::of(setup, files, model), graph))
}

/// The commands of a trace, without the small projects that probe the compilers.
fn commands(log: &Path, binary: &Path) -> Result<Vec<Traced>> {
    let (mut commands, mut probe) = (Vec::new(), usize::MAX);
    for line in text::read(log)?.lines().filter(|line| !line.starts_with("{\"version\"")) {
        let mut traced: Traced =
            serde_json::from_str(line).context("cannot read CMake's trace; --trace needs CMake 3.21 or later")?;
        if traced.global_frame > probe {
            continue;
        }
        probe = if traced.cmd.to_lowercase().starts_with("try_") { traced.global_frame } else { usize::MAX };
        if !traced.file.starts_with(binary.join("CMakeFiles")) {
            traced.file = paths::resolve(Path::new("/"), &traced.file);
            commands.push(traced);
        }
    }
    Ok(commands)
}
