//! Configuring and building a CMake project that has no build folder, from a copy of its sources.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

use super::{
    Request, build_lock,
    jobs::{Failure, without_caches},
    products,
    progress::Progress,
    tools::parallel_jobs,
};
use crate::{
    base::{
        paths, process, text,
        workspace::{self, Workspace},
    },
    machine::tools,
    project::{layout, mirror::Mirror, model::Project, recorded::BuildFolder},
};

/// Marks a folder whose first configuration ran to its end.
const CONFIGURED: &str = "cubreak-configured";

/// The top of the CMake project around the current folder: the nearest that can stand alone.
pub fn source_folder() -> Option<PathBuf> {
    let root = layout::root_of(paths::current());
    let mut listed = paths::current().ancestors().take_while(|folder| folder.starts_with(&root));
    let stands_alone = |folder: &&Path| {
        text::read(&folder.join("CMakeLists.txt"))
            .is_ok_and(|text| *folder == root || text.to_lowercase().contains("cmake_minimum_required"))
    };
    listed.find(stands_alone).map(Into::into)
}

/// Builds the program that the request means in Debug, and gives the project around it.
/// A dry run configures, since the commands come from that, and builds nothing.
pub fn build(source: &Path, request: &Request) -> Result<(Project, PathBuf)> {
    let workspace = Workspace::open(source)?;
    build_lock::await_earlier(&workspace.folder)?;
    let mirror = Mirror::update(source, &workspace)?;
    let gpu = request.settings.gpu.map(|gpu| gpu.bare());
    let folder = workspace
        .folder
        .join(format!("cmake-{}", workspace::digest(request.preset.iter().chain(&request.definitions).chain(&gpu))));
    let cmake = || -> Result<Command> {
        let mut command =
            Command::new(which::which("cmake").context("cmake is not on PATH, and this project needs it")?);
        command.current_dir(mirror.copy_of(source)).env("GIT_OPTIONAL_LOCKS", "0");
        Ok(command)
    };

    let mut configure = cmake()?;
    configure.arg("-S").arg(mirror.copy_of(source)).arg("-B").arg(&folder);
    if !folder.join(CONFIGURED).exists() {
        std::fs::remove_dir_all(&folder).ok();
        choose_defaults(&mut configure, request, gpu.as_deref());
    }
    configure.args(request.preset.iter().map(|preset| format!("--preset={preset}")));
    configure.args(request.definitions.iter().map(|definition| format!("-D{definition}")));
    let opened = || BuildFolder::open(&folder).and_then(|build| Ok((build.graph()?, build)));
    if !folder.join(CONFIGURED).exists()
        || opened().map_or(true, |(graph, build)| build.newer_build_file(&graph).is_some())
    {
        run(&format!("Configuring {} in {}", source.display(), folder.display()), &mut configure, &workspace)?;
        workspace::write_whole(&folder.join(CONFIGURED), "")?;
    }

    let (graph, build) = opened()?;
    let project = Project::mirrored(source, mirror.clone(), vec![build]);
    let (program, libraries) = products::choose(&graph, &project, request)?;
    if !request.dry_run {
        let mut make = cmake()?;
        make.arg("--build").arg(&folder).arg("--parallel").arg(parallel_jobs()).arg("--target");
        make.args([program].iter().chain(&libraries).map(|step| products::target_name(step, &folder)));
        run(&format!("Building {}", paths::name(program.output())), &mut make, &workspace)?;
    }
    Ok((project, program.output().into()))
}

/// Its output is shown only if it fails.
fn run(doing: &str, command: &mut Command, workspace: &Workspace) -> Result<()> {
    let progress = Progress::new(1);
    progress.say(doing);
    let finished = build_lock::run_holding(&workspace.folder, without_caches(command))?;
    ensure!(finished.status.success(), Failure { command: process::shown(command), output: finished.output });
    Ok(())
}

/// Set where a preset and the user's `-D` both override them.
fn choose_defaults(configure: &mut Command, request: &Request, gpu: Option<&str>) {
    configure.env("CMAKE_BUILD_TYPE", "Debug").envs(gpu.map(|gpu| ("CUDAARCHS", gpu)));
    configure.env("CMAKE_GENERATOR", if which::which("ninja").is_ok() { "Ninja" } else { "Unix Makefiles" });
    // CMake 4 refuses older projects without this.
    configure.env("CMAKE_POLICY_VERSION_MINIMUM", "3.5");
    if let (None, Ok(nvcc)) = (std::env::var_os("CUDACXX"), tools::nvcc()) {
        configure.env("CUDACXX", nvcc);
    }
    // Before CMake 3.22 the variables above are not read.
    if request.preset.is_none() {
        configure.arg("-DCMAKE_BUILD_TYPE=Debug").args(gpu.map(|gpu| format!("-DCMAKE_CUDA_ARCHITECTURES={gpu}")));
    }
}
