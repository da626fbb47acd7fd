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
    artifact::{Artifact, name::Name},
    base::{files, location::Location, paths, text, workspace},
    source::{Definition, Outline},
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

    /// A build whose steps are known in some other way than by reading the folder.
    pub fn with_graph(folder: BuildFolder, graph: Graph) -> Self {
        Self { folder, graph: OnceLock::from(Ok(graph)) }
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

pub struct Project {
    /// The top of the project's sources.
    pub root: PathBuf,
    /// Where it is asked about from.
    pub folder: PathBuf,
    pub builds: Vec<Build>,
    built: Option<Vec<PathBuf>>,
    sources: OnceLock<Vec<PathBuf>>,
}

impl Project {
    /// The build folder that holds `program`, or else those of the project around `folder`.
    pub fn of(folder: &Path, program: Option<&Path>) -> Self {
        let own =
            program.filter(|file| !workspace::holds(file)).and_then(|file| BuildFolder::around(file).ok().flatten());
        Self::with(folder, own.map_or_else(|| layout::build_folders(folder), |own| vec![own]))
    }

    pub fn with(folder: &Path, builds: Vec<BuildFolder>) -> Self {
        let root = match &builds[..] {
            [BuildFolder { source: Some(source), .. }] => source.clone(),
            _ => layout::root_of(folder),
        };
        let nested: Vec<_> = builds.iter().flat_map(BuildFolder::nested).collect();
        Self { folder: folder.into(), ..Self::at(&root, builds.into_iter().chain(nested).map(Build::new).collect()) }
    }

    pub fn at(root: &Path, builds: Vec<Build>) -> Self {
        Self { root: root.into(), folder: root.into(), builds, built: None, sources: OnceLock::new() }
    }

    /// The same project, known to have built these files and no others.
    pub fn built_as(self, files: Vec<PathBuf>) -> Self {
        Self { built: Some(files), ..self }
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

    /// The one link that makes a file of this name, of which `file` may be an older copy.
    pub fn namesake_of(&self, file: &Path) -> Option<Origin<'_>> {
        let mut namesakes =
            self.steps().filter(|origin| origin.step.links() && paths::same_library(origin.step.output(), file));
        namesakes.next().filter(|_| namesakes.next().is_none())
    }

    /// The source files that a location means, as far as the sources alone can tell.
    pub fn files_meant_by(&self, location: &Location) -> Vec<PathBuf> {
        let means = |file: &&PathBuf| match location {
            Location::Function { file: None, name } => {
                text::read(file).is_ok_and(|text| !definitions_of(name, &text).is_empty())
            }
            _ => location.file().is_some_and(|typed| file.ends_with(typed)),
        };
        match location.file() {
            Some(file) if file.is_file() => vec![paths::real(file)],
            _ => self.source_files().iter().filter(means).cloned().collect(),
        }
    }

    /// The project's programs and libraries that exist.
    pub fn built_files(&self) -> Vec<PathBuf> {
        if let Some(known) = &self.built {
            return known.clone();
        }
        let is_product =
            |step: &&Step| step.links() || step.output().extension().is_some_and(|extension| extension == "a");
        let recorded = self.steps().map(|origin| origin.step).filter(is_product).map(|step| step.output().to_owned());
        let recorded: Vec<_> = recorded.collect();
        if recorded.is_empty() {
            return layout::built_files(&self.root);
        }
        recorded.into_iter().filter(|file| file.is_file()).collect()
    }

    /// Its files of bare device code, which a program may hand to the driver.
    pub fn device_files(&self) -> Vec<PathBuf> {
        let is_bare = |step: &&Step| step.command().is_some_and(|command| command.makes_bare_device_code());
        let recorded = self.steps().map(|origin| origin.step).filter(is_bare).map(|step| step.output().to_owned());
        let found = files::with_builds_under(&self.root).filter(|file| !layout::is_source(file));
        recorded.chain(found).filter(|file| layout::is_device_code(file)).collect()
    }

    pub fn source_files(&self) -> &[PathBuf] {
        self.sources.get_or_init(|| layout::source_files(&self.root))
    }
}

/// The functions in a source text that a typed name may mean. Its scopes are not compared.
pub fn definitions_of(typed: &str, text: &str) -> Vec<Definition> {
    let name = Name::parse(typed);
    let mut definitions = if text.contains(name.word()) { Outline::of(text).definitions } else { Vec::new() };
    let is_written_out = definitions.iter().any(|found| found.name == name.word());
    definitions.retain(|found| {
        if is_written_out { found.name == name.word() } else { found.name_in_macro() == Some(name.word()) }
    });
    definitions
}
