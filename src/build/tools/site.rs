//! Where a build tool runs, and what it made there.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::{
    artifact::{Artifact, Kind},
    base::{files, paths, process, workspace::Workspace},
    build::{Request, driven::Wanted},
    project::{layout, model::Project},
    sandbox::Layer,
    verdict,
};

pub struct BuildSite<'a> {
    pub folder: PathBuf,
    pub layer: Layer,
    /// For what the tool is told to build outside the sources.
    pub out: PathBuf,
    pub wanted: &'a Wanted,
    pub request: &'a Request,
}

#[derive(Default, Serialize, Deserialize)]
pub struct BuildOutputs {
    /// Each file of the user's, which need not exist, with what the build made in its place.
    pub files: Vec<(PathBuf, PathBuf)>,
    /// The user's file to launch, where the request did not settle it.
    pub program: Option<PathBuf>,
    /// Libraries that the program opens itself, beyond those already known.
    pub opened: Vec<PathBuf>,
    /// Variables that the launch needs, each with a folder for the front of its list.
    pub search_paths: Vec<(String, PathBuf)>,
    pub variables: BTreeMap<String, String>,
    pub folder: Option<PathBuf>,
}

impl<'a> BuildSite<'a> {
    pub fn new(workspace: &Workspace, name: &str, wanted: &'a Wanted, request: &'a Request) -> Self {
        // Objects with asserts and without are never mixed.
        let folder = workspace.folder.join(format!("{name}{}", if request.settings.asserts { "-asserts" } else { "" }));
        Self {
            layer: Layer::at(&workspace.folder, &folder.join("layer")),
            out: folder.join("out"),
            folder,
            wanted,
            request,
        }
    }

    /// The start of a command, with the long paths of this site shortened.
    pub fn abridged(&self, command: &Command) -> String {
        const MAX_WORDS: usize = 8;
        let program = paths::name(command.get_program().as_ref());
        let line = process::shown(Command::new(program).args(command.get_args().take(MAX_WORDS)));
        line.replace(&*self.folder.to_string_lossy(), "…")
    }

    /// The programs and libraries that the build wrote outside our folder, less those that it only copied into the layer.
    pub fn made_in_layer(&self) -> Vec<(PathBuf, PathBuf)> {
        let stamp = |file: &Path| fs::metadata(file).ok().map(|data| (data.len(), data.modified().ok()));
        let mut made = made_in(&self.layer.files(), Path::new("/"));
        made.retain(|(original, new)| stamp(original) != stamp(new));
        made
    }

    /// Settles the program, and takes a holder that the build does not make for a copy of its namesake.
    pub fn outputs(&self, mut files: Vec<(PathBuf, PathBuf)>) -> Result<BuildOutputs> {
        for holder in self.wanted.holders.iter().chain(&self.wanted.program).map(paths::real) {
            let namesake = files.iter().find(|(original, _)| original.file_name() == holder.file_name()).cloned();
            if let Some((_, new)) = namesake.filter(|_| files.iter().all(|(original, _)| *original != holder)) {
                files.push((holder, new));
            }
        }
        let is_made = |program: &PathBuf| files.iter().any(|(original, _)| *original == paths::real(program));
        let program = match &self.wanted.program {
            Some(program) if !files.is_empty() && program.exists() || is_made(program) => program.clone(),
            Some(program) => bail!("the build did not make {}", paths::shown(program)),
            None => self.the_program(&files)?,
        };
        Ok(BuildOutputs { files, program: Some(program), ..BuildOutputs::default() })
    }

    fn the_program(&self, files: &[(PathBuf, PathBuf)]) -> Result<PathBuf> {
        // Of a program and its installed copies, the one nearest to here.
        let mut nearest: Vec<_> = files.iter().collect();
        nearest
            .sort_by_key(|(original, _)| (!original.starts_with(&self.request.folder), original.components().count()));
        let mut made = Vec::<PathBuf>::new();
        for (_, new) in nearest.into_iter().filter(|(_, new)| !layout::is_device_code(new)) {
            made.extend(Some(new.clone()).filter(|new| !made.iter().any(|known| files::are_identical(known, new))));
        }
        let project = Project::at(&layout::top_of(&self.request.folder), Vec::new()).built_as(made);
        let found = verdict::the_program(&self.request.locations, &project, self.request.settings.gpu);
        let found =
            found.map_err(|error| anyhow!(format!("{error:#}").replace(&*self.layer.files().to_string_lossy(), "")))?;
        let found = files.iter().find(|(_, new)| Some(new) == found.as_ref());
        Ok(found.context("the build made no program with device code")?.0.clone())
    }
}

/// The programs, shared libraries and files of device code under a folder of ours, each after its place under the user's.
pub fn made_in(ours: &Path, theirs: &Path) -> Vec<(PathBuf, PathBuf)> {
    let is_loadable = |file: &PathBuf| {
        let is_trial = file
            .strip_prefix(ours)
            .is_ok_and(|inside| inside.iter().any(|part| part == "CMakeFiles" || part == "meson-private"));
        let is_library = || Artifact::open(file).is_ok_and(|made| made.kind != Kind::Archive);
        let is_of_compiler_check = file.to_string_lossy().contains("/CompilerId");
        layout::is_device_code(file) && !is_of_compiler_check || !is_trial && layout::is_linked(file) && is_library()
    };
    let entries = WalkDir::new(ours).sort_by_file_name().into_iter().flatten();
    let made = entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).filter(is_loadable);
    made.filter_map(|new| Some((paths::resolve(theirs, new.strip_prefix(ours).ok()?), new))).collect()
}
