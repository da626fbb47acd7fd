//! The libraries of a project that a Python program would load, found without running Python.

use std::{
    env,
    path::{Path, PathBuf},
};

use super::{flow::Inquiry, model::Project, systems::BuildSystem};
use crate::base::{files, paths, text};

/// The project's shared libraries, those that Python would load first at the front.
///
/// `program` is a script or an interpreter. A module beside the script hides an installed one, which hides any other.
pub fn libraries(project: &Project, program: Option<&Path>) -> Vec<PathBuf> {
    let script = program.filter(|program| !is_interpreter(program)).map(paths::real);
    let start = script.as_deref().and_then(Path::parent).unwrap_or(&project.folder);
    let is_beside_script = |library: &PathBuf| {
        library.ancestors().skip(1).find(|folder| *folder == start || !folder.join("__init__.py").is_file())
            == Some(start)
    };
    let built = project.built_files().into_iter().filter(|file| is_library(file));
    let (beside, mut others): (Vec<_>, Vec<_>) = built.partition(is_beside_script);
    others.sort_by_key(|file| file.starts_with(project.root.join("build")));
    [beside, installed(&project.root, program), others].concat()
}

pub fn runs_python(program: &Path) -> bool {
    program.extension().is_some_and(|extension| extension == "py") || is_interpreter(program)
}

pub fn is_interpreter(program: &Path) -> bool {
    paths::name(program).strip_prefix("python").is_some_and(|version| !version.contains(['-', '_']))
}

fn is_library(file: &Path) -> bool {
    paths::name(file).split('.').skip(1).any(|part| part == "so")
}

/// The libraries that pip has installed from this folder, and the modules with the names that its `setup.py` gives.
fn installed(root: &Path, program: Option<&Path>) -> Vec<PathBuf> {
    let script = BuildSystem::Python.file_in(root);
    let units = script.and_then(|script| BuildSystem::Python.units(&script, Inquiry::default()).ok());
    let modules: Vec<_> = units.into_iter().flatten().filter_map(|unit| Some(unit.target?.replace('.', "/"))).collect();
    let mut found = Vec::new();
    for packages in package_folders(program) {
        found.extend(recorded_in(&packages, root));
        for pattern in modules.iter().flat_map(|module| [format!("{module}.*so"), format!("*.egg/{module}.*so")]) {
            found.extend(files::glob(&packages, &pattern).into_iter().map(|file| packages.join(file)));
        }
    }
    found
}

/// The libraries that pip has installed from the project at `root` into a folder of packages.
pub fn recorded_in(packages: &Path, root: &Path) -> Vec<PathBuf> {
    let is_from_project = |record: &PathBuf| {
        let origin = text::read(&record.join("direct_url.json")).unwrap_or_default();
        let origin = percent_encoding::percent_decode_str(&origin).decode_utf8_lossy().into_owned();
        origin.contains(&format!("file://{}\"", root.display()))
    };
    let records = files::entries(packages).filter(|folder| paths::name(folder).ends_with(".dist-info"));
    let listed: String = records.filter(is_from_project).filter_map(|it| text::read(&it.join("RECORD")).ok()).collect();
    let files = listed.lines().filter_map(|line| line.split(',').next()).map(|name| packages.join(name));
    files.filter(|file| is_library(file)).collect()
}

/// Where the named interpreter, or else the one on `PATH`, has its packages, in the order that it looks.
fn package_folders(program: Option<&Path>) -> Vec<PathBuf> {
    let named = program.filter(|program| is_interpreter(program)).unwrap_or(Path::new("python3"));
    // A virtual environment's interpreter is a link that must not be followed.
    let prefix = which::which(named).ok().and_then(|python| Some(python.parent()?.parent()?.to_owned()));
    let is_isolated = prefix.as_ref().is_some_and(|prefix| prefix.join("pyvenv.cfg").is_file());
    let user = dirs::home_dir().filter(|_| !is_isolated).map(|home| home.join(".local"));
    let inside = |prefix: PathBuf| {
        let found = files::glob(&prefix, "lib/python3*/*-packages");
        found.into_iter().map(move |folder| prefix.join(folder))
    };
    let local = prefix.iter().filter(|_| !is_isolated).map(|prefix| prefix.join("local"));
    let given = env::var_os("PYTHONPATH").map(|list| Vec::from_iter(env::split_paths(&list))).unwrap_or_default();
    given.into_iter().chain(user.into_iter().chain(local).chain(prefix.clone()).flat_map(inside)).collect()
}
