//! Configuring a CMake project that has no build folder, to learn which program a request means.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{
    Request,
    driven::Wanted,
    jobs::{Failure, without_caches},
    products,
    tools::{self, BuildSite, Generated, Tool},
};
use crate::{
    base::{process, progress::Progress, text, workspace::Workspace},
    project::{
        layout,
        model::{Build, Project},
        recorded::BuildFolder,
    },
    sandbox::{self, Reads, View},
};

/// The top of the CMake project around the request's folder: the nearest that can stand alone.
pub fn source_folder(request: &Request) -> Option<PathBuf> {
    let root = layout::root_of(&request.folder);
    let mut listed = request.folder.ancestors().take_while(|folder| folder.starts_with(&root));
    let stands_alone = |folder: &&Path| {
        text::read(&folder.join("CMakeLists.txt"))
            .is_ok_and(|text| *folder == root || text.to_lowercase().contains("cmake_minimum_required"))
    };
    listed.find(stands_alone).map(Into::into)
}

/// Configures in our own folder, in a dry run too, and gives the build of the program and its path.
pub fn program_in(source: &Path, request: &Request) -> Result<(Generated, PathBuf)> {
    let (workspace, tool, wanted) = (Workspace::open(source)?, Generated::by_cmake(source, request), Wanted::default());
    let site = BuildSite::new(&workspace, &tool.name(), &wanted, request);
    let opened = || BuildFolder::open(&site.out).and_then(|build| Ok((build.graph()?, build)));
    let mut view = View::open(&site.layer)?;
    let mut command = tool.configuration(&site)?;
    if command.is_none() && opened().map_or(true, |(graph, build)| build.newer_build_file(&graph).is_some()) {
        command.insert(tools::command("cmake", source)?).arg(&site.out);
    }
    if let Some(mut command) = command {
        let progress = Progress::new(1);
        progress.say(&format!("Configuring {} in cubreak's own folder", source.display()));
        let finished = sandbox::run(without_caches(&mut command), &mut view, Reads::Traced)?;
        ensure!(finished.status.success(), Failure { command: process::shown(&command), output: finished.output });
    }
    view.close()?;

    let (graph, build) = opened()?;
    let (program, libraries) = products::choose(&graph, &Project::at(source, vec![Build::new(build)]), request)?;
    Ok((tool.of(&[&[program], &libraries[..]].concat(), &site.out), program.output().into()))
}
