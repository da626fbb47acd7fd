//! Python extensions. The copy is built in our own folder, and opened in place of the installed one.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{BuildOutputs, BuildSite, Tool, parallel_jobs, site::made_in};
use crate::{
    artifact::Artifact,
    base::{paths, process, text},
    build::{driven::Wanted, proof::Guess},
    project::{
        layout, python,
        switches::{self, Switches},
    },
    source::includes,
};

const BACKENDS: [&str; 4] = ["scikit_build", "mesonpy", "maturin", "py_build_cmake"];
const ANSWER_LIMIT: Duration = Duration::from_secs(60);

#[derive(Clone, Deserialize)]
pub struct Interpreter {
    /// As it was found: a virtual environment's is a link that must not be followed.
    pub path: PathBuf,
    /// The folders that it imports from.
    folders: Vec<PathBuf>,
}

impl Interpreter {
    /// Asks a Python about itself, which also gets past the scripts that version managers put on `PATH`.
    pub fn ask(program: &Path) -> Result<Self> {
        const QUESTION: &str = "import json, sys; print(json.dumps({'path': sys.executable, 'folders': sys.path}))";
        let answer = process::capture(Command::new(program).args(["-B", "-c", QUESTION]), Some(ANSWER_LIMIT))?;
        let found = answer.output.lines().rev().find_map(|line| serde_json::from_str(line).ok());
        found.with_context(|| format!("{} does not answer as Python does: {}", program.display(), answer.output.trim()))
    }
}

pub struct Extension {
    folder: PathBuf,
    python: Interpreter,
    /// Whether `setup.py` can build it alone, with no installer.
    is_plain: bool,
    keeps_program: bool,
}

impl Extension {
    /// The nearest folder at or above `start` that builds native code for Python, and whether plainly.
    pub fn project_around(start: &Path) -> Option<(PathBuf, bool)> {
        let top = layout::top_of(start);
        start.ancestors().take_while(|folder| folder.starts_with(&top)).find_map(|folder| {
            let [setup, project] =
                ["setup.py", "pyproject.toml"].map(|name| text::read(&folder.join(name)).unwrap_or_default());
            let has_backend = BACKENDS.iter().any(|name| project.contains(name)) || setup.contains("skbuild");
            (has_backend || setup.contains("ext_modules")).then(|| (folder.into(), !has_backend))
        })
    }

    /// `python` is the program to launch, if the request named one.
    pub fn new((folder, is_plain): (PathBuf, bool), python: Option<Interpreter>) -> Result<Self> {
        let keeps_program = python.is_some();
        let on_path = || {
            Interpreter::ask(
                &which::which("python3").or_else(|_| which::which("python")).context("no Python is on PATH")?,
            )
        };
        Ok(Self { folder, python: python.map_or_else(on_path, Ok)?, is_plain, keeps_program })
    }

    /// The project's libraries with device code, built in place or installed.
    pub fn installed_libraries(&self) -> Vec<PathBuf> {
        let in_place =
            layout::built_files(&self.folder).into_iter().filter(|file| !file.starts_with(self.folder.join("build")));
        let installed = self.python.folders.iter().flat_map(|folder| python::recorded_in(folder, &self.folder));
        let has_kernels =
            |file: &PathBuf| Artifact::open(file).is_ok_and(|made| !made.parts.is_empty() && !made.dynamic.is_program);
        in_place.chain(installed).map(paths::real).filter(has_kernels).collect()
    }

    /// The user's files that Python may import as `name`, a path inside a package.
    fn installed(&self, name: &Path, in_project: &[PathBuf]) -> BTreeSet<PathBuf> {
        let on_path = self.python.folders.iter().map(|folder| folder.join(name)).filter(|file| file.is_file());
        on_path.chain(in_project.iter().filter(|file| file.ends_with(name)).cloned()).map(paths::real).collect()
    }
}

impl Tool for Extension {
    fn name(&self) -> String {
        "python".into()
    }

    fn folder(&self) -> &Path {
        &self.folder
    }

    fn build_files(&self) -> Vec<PathBuf> {
        ["setup.py", "setup.cfg", "pyproject.toml"].map(|name| self.folder.join(name)).into()
    }

    fn switches(&self, _wanted: &Wanted, guess: &Guess) -> Switches {
        switches::of_setup_script(&self.folder, &guess.definitions)
    }

    /// Which extensions are the project's is known only after a build, unless one is named.
    fn originals(&self, wanted: &Wanted) -> Vec<PathBuf> {
        let named = wanted.holders.iter().filter(|file| file.is_file() && !self.keeps_program).cloned();
        let named: Vec<_> = named.collect();
        if named.is_empty() { self.installed_libraries() } else { named }
    }

    fn inputs(&self, _site: &BuildSite, _guess: &Guess, sources: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let own: Vec<_> = sources.iter().filter(|file| file.starts_with(&self.folder)).cloned().collect();
        Ok([includes::included_among(&own, sources), self.build_files()].concat())
    }

    fn keeps_program(&self) -> bool {
        self.keeps_program
    }

    fn ways(&self, site: &BuildSite, guess: &Guess) -> Result<Vec<Vec<Command>>> {
        let packages = site.out.join("packages");
        let python = || Command::new(&self.python.path);
        let mut ways = Vec::new();
        if self.is_plain {
            let mut setup = python();
            setup.args(["setup.py", "build", "--build-base"]).arg(&site.out).arg("--build-lib").arg(&packages);
            ways.push(setup);
        }
        // With what is installed first, since an isolated build downloads its tools.
        for isolation in [Some("--no-build-isolation"), None] {
            let mut install = python();
            install.args(["-m", "pip", "install", "--no-cache-dir", "--disable-pip-version-check"]);
            let mut by_uv = Command::new("uv");
            by_uv.args(["pip", "install", "--no-cache", "--python"]).arg(&self.python.path);
            let has_pip = self.python.folders.iter().any(|folder| folder.join("pip").is_dir());
            let mut install = if has_pip || which::which("uv").is_err() { install } else { by_uv };
            install.args(isolation).args(["--no-deps", "--upgrade", "--target"]).arg(&packages).arg(".");
            ways.extend((!self.is_plain).then_some(install));
        }
        for way in &mut ways {
            way.current_dir(&self.folder).env("PYTHONDONTWRITEBYTECODE", "1");
            let gpus =
                site.request.settings.gpus().into_iter().map(|gpu| format!("{}.{}", gpu.number / 10, gpu.number % 10));
            let gpus = gpus.reduce(|list, next| format!("{list};{next}")).map(|list| ("TORCH_CUDA_ARCH_LIST", list));
            let defaults = gpus.into_iter().chain([("CMAKE_BUILD_PARALLEL_LEVEL", parallel_jobs())]);
            way.envs(defaults.filter(|(name, _)| !site.request.variables.has(name)));
            way.envs(guess.definitions.iter().filter_map(|definition| definition.split_once('=')));
        }
        Ok(ways.into_iter().map(|way| vec![way]).collect())
    }

    fn outputs(&self, site: &BuildSite, _output: &str) -> Result<BuildOutputs> {
        let packages = site.out.join("packages");
        let (made, in_project) = (made_in(&packages, &packages), layout::built_files(&self.folder));
        ensure!(!made.is_empty(), "the build of {} made no extension", paths::shown(&self.folder));
        let mut outputs = BuildOutputs::default();
        for (_, new) in &made {
            outputs.files.extend(
                self.installed(new.strip_prefix(&packages)?, &in_project).into_iter().map(|file| (file, new.clone())),
            );
        }
        if outputs.files.is_empty() {
            outputs.search_paths.push(("PYTHONPATH".into(), packages));
            outputs.files = made;
        }
        if !self.keeps_program {
            return Ok(BuildOutputs { search_paths: outputs.search_paths, ..site.outputs(outputs.files)? });
        }
        outputs.opened = outputs.files.iter().map(|(original, _)| original.clone()).collect();
        Ok(outputs)
    }
}
