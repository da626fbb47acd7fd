//! Python extensions. The copy is built in the mirror, and opened in place of the installed one.

use std::{
    collections::BTreeSet,
    env,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{Harvest, Site, Tool, made_in, parallel_jobs};
use crate::{
    base::{paths, process, text},
    project::layout,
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
    pub fn is_named(program: &Path) -> bool {
        paths::name(program).strip_prefix("python").is_some_and(|version| !version.contains(['-', '_']))
    }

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

    /// The user's files that Python may import as `name`, a path inside a package.
    fn installed(&self, name: &Path, in_project: &[PathBuf]) -> BTreeSet<PathBuf> {
        let on_path = self
            .python
            .folders
            .iter()
            .map(|folder| paths::current().join(folder).join(name))
            .filter(|file| file.is_file());
        on_path.chain(in_project.iter().filter(|file| file.ends_with(name)).cloned()).map(paths::real).collect()
    }
}

impl Tool for Extension {
    fn name(&self) -> &'static str {
        "python"
    }

    fn folder(&self) -> &Path {
        &self.folder
    }

    fn reach(&self) -> Vec<PathBuf> {
        layout::reached_by(&text::read(&self.folder.join("setup.py")).unwrap_or_default(), &self.folder)
    }

    fn is_build_file(&self, file: &Path) -> bool {
        ["setup.py", "setup.cfg", "pyproject.toml"].iter().any(|name| *file == self.folder.join(name))
    }

    fn keeps_program(&self) -> bool {
        self.keeps_program
    }

    fn ways(&self, site: &Site) -> Result<Vec<Vec<Command>>> {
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
            way.current_dir(site.mirror.copy_of(&self.folder)).env("PYTHONDONTWRITEBYTECODE", "1");
            let gpu = site
                .request
                .settings
                .gpu
                .map(|gpu| ("TORCH_CUDA_ARCH_LIST", format!("{}.{}", gpu.number / 10, gpu.number % 10)));
            let defaults = gpu.into_iter().chain([("CMAKE_BUILD_PARALLEL_LEVEL", parallel_jobs())]);
            way.envs(defaults.filter(|(name, _)| env::var_os(name).is_none()));
        }
        Ok(ways.into_iter().map(|way| vec![way]).collect())
    }

    fn harvest(&self, site: &Site, _output: &str) -> Result<Harvest> {
        let packages = site.out.join("packages");
        let (made, in_project) = (made_in(&packages, &packages), layout::built_files(&self.folder));
        ensure!(!made.is_empty(), "the build of {} made no extension", paths::shown(&self.folder));
        let mut harvest = Harvest::default();
        for (_, new) in &made {
            harvest.files.extend(
                self.installed(new.strip_prefix(&packages)?, &in_project).into_iter().map(|file| (file, new.clone())),
            );
        }
        if harvest.files.is_empty() {
            harvest.search_paths.push(("PYTHONPATH".into(), packages));
            harvest.files = made;
        }
        if !self.keeps_program {
            return Ok(Harvest { search_paths: harvest.search_paths, ..site.harvest(harvest.files)? });
        }
        harvest.opened = harvest.files.iter().map(|(original, _)| original.clone()).collect();
        Ok(harvest)
    }
}
