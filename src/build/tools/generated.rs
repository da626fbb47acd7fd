//! Build folders of CMake, Meson and Ninja: the user's, where no replay would be exact, or one of our own.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;

use super::{BuildOutputs, BuildSite, Tool, command, parallel_jobs, site::made_in};
use crate::{
    base::{paths, workspace},
    build::{Request, driven::Wanted, proof::Guess},
    machine::tools,
    project::recorded::{BuildFolder, Step},
};

enum Folder {
    /// The user's. What its tool writes there, a new configuration included, goes to the layer.
    Users(BuildFolder),
    OursByCmake,
    OursByMeson,
}

pub struct Generated {
    source: PathBuf,
    folder: Folder,
    name: String,
    /// The links that are wanted, each by its file and by what the build tool calls it. Empty for all.
    targets: Vec<(PathBuf, String)>,
}

impl Generated {
    pub fn users(folder: &BuildFolder, source: &Path, links: &[&Step]) -> Self {
        let name = format!("build-{}", workspace::digest([folder.path.as_os_str().as_encoded_bytes()]));
        Self { source: source.into(), folder: Folder::Users(folder.clone()), name, targets: Vec::new() }
            .of(links, &folder.path)
    }

    /// A CMake project, configured as the request says.
    pub fn by_cmake(source: &Path, request: &Request) -> Self {
        let gpu = request.settings.gpu.map(|gpu| format!("{gpu}{:?}", request.settings.architectures));
        let name =
            format!("cmake-{}", workspace::digest(request.preset.iter().chain(&request.definitions).chain(&gpu)));
        Self { source: source.into(), folder: Folder::OursByCmake, name, targets: Vec::new() }
    }

    pub fn by_meson(source: &Path, request: &Request) -> Self {
        let name = format!("meson-{}", workspace::digest(&request.definitions));
        Self { source: source.into(), folder: Folder::OursByMeson, name, targets: Vec::new() }
    }

    /// The same build, of these links alone.
    pub fn of(self, links: &[&Step], folder: &Path) -> Self {
        Self { targets: links.iter().map(|link| (link.output().into(), target_name(link, folder))).collect(), ..self }
    }

    /// The command that makes a folder of ours, unless that is there and goes with the layer.
    pub fn configuration(&self, site: &BuildSite) -> Result<Option<Command>> {
        let request = site.request;
        let is_generated = ["build.ninja", "Makefile"].iter().any(|name| site.out.join(name).is_file());
        if matches!(self.folder, Folder::Users(_)) || is_generated && site.layer.has_files() {
            return Ok(None);
        }
        workspace::remove_tree(&site.out)?;
        let definitions = request.definitions.iter().map(|definition| format!("-D{definition}"));
        if matches!(self.folder, Folder::OursByMeson) {
            let mut meson = command("meson", &self.source)?;
            meson.arg("setup").arg(&site.out).args(definitions);
            return Ok(Some(meson));
        }
        let mut cmake = command("cmake", &self.source)?;
        cmake.arg("-S").arg(&self.source).arg("-B").arg(&site.out);
        choose_defaults(&mut cmake, request);
        cmake.args(request.preset.iter().map(|preset| format!("--preset={preset}"))).args(definitions);
        Ok(Some(cmake))
    }

    /// Of a generator with several configurations, the one whose folder a target lies in.
    fn chosen_configuration<'c>(&self, folder: &'c BuildFolder) -> Option<&'c str> {
        let mut names = folder.cache.as_ref()?.get("CMAKE_CONFIGURATION_TYPES")?.split(';');
        names.find(|name| self.targets.iter().any(|(file, _)| file.iter().any(|part| part == *name)))
    }
}

/// Set where a preset and the user's `-D` both override them.
fn choose_defaults(cmake: &mut Command, request: &Request) {
    let gpus = request.settings.gpus().iter().map(|gpu| gpu.bare()).reduce(|list, next| format!("{list};{next}"));
    cmake.env("CMAKE_BUILD_TYPE", "Debug").envs(gpus.iter().map(|gpus| ("CUDAARCHS", gpus)));
    cmake.env("CMAKE_GENERATOR", if which::which("ninja").is_ok() { "Ninja" } else { "Unix Makefiles" });
    if let (None, Ok(nvcc)) = (request.variables.get("CUDACXX"), tools::nvcc()) {
        cmake.env("CUDACXX", nvcc);
    }
    // CMake 4 refuses older projects without this.
    cmake.args(["--no-warn-unused-cli", "-DCMAKE_POLICY_VERSION_MINIMUM=3.5"]);
    // Before CMake 3.22 the variables above are not read.
    if request.preset.is_none() {
        cmake.arg("-DCMAKE_BUILD_TYPE=Debug").args(gpus.map(|gpus| format!("-DCMAKE_CUDA_ARCHITECTURES={gpus}")));
    }
}

/// What the build tool calls a link: for Make the target whose folder holds its rules, for Ninja its path.
fn target_name(link: &Step, folder: &Path) -> String {
    let rules =
        link.inputs.iter().find(|input| input.ends_with("build.make")).and_then(|rules| rules.parent()?.file_stem());
    rules.map_or(link.output().strip_prefix(folder).unwrap_or(link.output()), Path::new).to_string_lossy().into()
}

impl Tool for Generated {
    fn name(&self) -> String {
        self.name.clone()
    }

    fn folder(&self) -> &Path {
        &self.source
    }

    fn is_recorded(&self) -> bool {
        true
    }

    fn tracks_changes(&self) -> bool {
        true
    }

    fn originals(&self, _wanted: &Wanted) -> Vec<PathBuf> {
        Vec::new()
    }

    fn ways(&self, site: &BuildSite, _guess: &Guess) -> Result<Vec<Vec<Command>>> {
        let targets = self.targets.iter().map(|(_, name)| name);
        let (folder, configuration, is_cmake) = match &self.folder {
            Folder::Users(users) => (&users.path, self.chosen_configuration(users), users.cache.is_some()),
            ours => (&site.out, None, matches!(ours, Folder::OursByCmake)),
        };
        let mut build = command(if is_cmake { "cmake" } else { "ninja" }, &self.source)?;
        if is_cmake {
            build.arg("--build").arg(folder).args(["--parallel", &parallel_jobs()]);
            build.args(configuration.into_iter().flat_map(|name| ["--config", name]));
            build.args(targets.flat_map(|name| ["--target", name]));
        } else {
            build.arg("-C").arg(folder).args(targets);
        }
        Ok(vec![self.configuration(site)?.into_iter().chain([build]).collect()])
    }

    fn outputs(&self, site: &BuildSite, _output: &str) -> Result<BuildOutputs> {
        let in_out = match self.folder {
            Folder::OursByMeson => made_in(&site.out, &self.source.join("build")),
            _ => made_in(&site.out, &site.out),
        };
        let mut outputs = site.outputs([in_out, site.made_in_layer()].concat())?;
        if matches!(self.folder, Folder::OursByCmake) {
            outputs.opened = self.targets.iter().skip(1).map(|(file, _)| paths::real(file)).collect();
        }
        Ok(outputs)
    }
}
