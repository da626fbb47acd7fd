//! The project around a program: its build folders, and which step made which file.

use std::{
    path::{Path, PathBuf},
    sync::OnceLock,
};

use anyhow::Result;

use super::{
    layout,
    recorded::{BuildFolder, Graph, Step},
};
use crate::{
    artifact::Artifact,
    base::{paths, workspace},
};

/// A build folder, whose commands are read when they are first needed.
pub struct Build {
    pub folder: BuildFolder,
    graph: OnceLock<Result<Graph>>,
}

impl Build {
    pub fn new(folder: BuildFolder) -> Self {
        Self { folder, graph: OnceLock::new() }
    }

    pub fn graph(&self) -> Result<&Graph, &anyhow::Error> {
        self.graph.get_or_init(|| self.folder.graph()).as_ref()
    }
}

/// The step that made a file.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub build: &'a Build,
    pub graph: &'a Graph,
    pub step: &'a Step,
}

pub struct Surroundings {
    /// The top of the project's sources.
    pub root: PathBuf,
    pub builds: Vec<Build>,
    sources: OnceLock<Vec<PathBuf>>,
}

impl Surroundings {
    /// The build folder that holds `program`, or else those of the project around the current folder.
    pub fn of(program: Option<&Path>) -> Self {
        let is_ours = |file: &&Path| workspace::home().is_ok_and(|home| paths::real(file).starts_with(home));
        let own = program.filter(|file| !is_ours(file)).and_then(|file| BuildFolder::around(file).ok().flatten());
        Self::with(own.map_or_else(|| layout::build_folders(paths::current()), |folder| vec![folder]))
    }

    pub fn with(folders: Vec<BuildFolder>) -> Self {
        let root = match &folders[..] {
            [BuildFolder { source: Some(source), .. }] => source.clone(),
            _ => layout::root_of(paths::current()),
        };
        Self { root, builds: folders.into_iter().map(Build::new).collect(), sources: OnceLock::new() }
    }

    /// Every step that a readable build folder has.
    pub fn steps(&self) -> impl Iterator<Item = Origin<'_>> {
        let graphs = self.builds.iter().filter_map(|build| Some((build, build.graph().ok()?)));
        graphs.flat_map(|(build, graph)| graph.steps.iter().map(move |step| Origin { build, graph, step }))
    }

    /// Why a build folder could not be read, if one could not.
    pub fn unreadable(&self) -> Option<String> {
        self.builds.iter().find_map(|build| build.graph().err()).map(|error| format!("{error:#}"))
    }

    /// The step that made this very file, or a file of which it is an installed or stripped copy.
    pub fn origin_of(&self, artifact: &Artifact) -> Option<Origin<'_>> {
        let real = paths::real(&artifact.path);
        let is_copy = |origin: &Origin| {
            let is_alike = artifact.dynamic.is_program || origin.step.output().file_name() == real.file_name();
            let same_id = |made: Artifact| made.build_id().is_some() && made.build_id() == artifact.build_id();
            origin.step.links() && is_alike && Artifact::open(origin.step.output()).is_ok_and(same_id)
        };
        self.steps().find(|origin| origin.step.output() == real).or_else(|| self.steps().find(is_copy))
    }

    /// The project's programs and libraries that exist.
    pub fn built_files(&self) -> Vec<PathBuf> {
        let is_product =
            |step: &&Step| step.links() || step.output().extension().is_some_and(|extension| extension == "a");
        let recorded = self.steps().map(|origin| origin.step).filter(is_product).map(|step| step.output().to_owned());
        let recorded: Vec<_> = recorded.collect();
        if recorded.is_empty() {
            return layout::built_files(&self.root);
        }
        recorded.into_iter().filter(|file| file.is_file()).collect()
    }

    pub fn source_files(&self) -> &[PathBuf] {
        self.sources.get_or_init(|| layout::source_files(&self.root))
    }
}
