//! Which libraries glibc's loader would pick for a program. The program is only read: `ldd` would run
//! its own interpreter.

use std::{
    collections::{BTreeMap, HashSet},
    env,
    path::{Path, PathBuf},
};

use super::{Artifact, Dynamic, mapped::Mapped, system_loader::SystemLoader};
use crate::{base::paths, device::PtxPolicy};

/// The variable that lists, between colons, each library that a debug copy replaces and then its replacement.
pub const REDIRECTS: &str = "CUBREAK_REDIRECTS";
/// What [`Library::found_by`] says of a library that `ldconfig` knows, or that is in a default folder.
pub const SYSTEM_FOLDERS: &str = "the system's folders";

/// Variables that a launch sets on top of cubreak's own environment.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Environment(pub BTreeMap<String, String>);

impl Environment {
    pub fn get(&self, name: &str) -> Option<String> {
        self.0.get(name).cloned().or_else(|| env::var(name).ok()).filter(|value| !value.is_empty())
    }

    pub fn ptx_policy(&self) -> PtxPolicy {
        PtxPolicy::from_environment(|name| self.get(name))
    }

    /// Puts an entry at the front of a colon-separated list.
    pub fn prepend(&mut self, name: &str, entry: &Path) {
        let (entry, rest) = (entry.to_string_lossy(), self.get(name));
        let others = rest.iter().flat_map(|list| list.split(':')).filter(|other| *other != entry);
        self.0.insert(name.into(), [&*entry].into_iter().chain(others).collect::<Vec<_>>().join(":"));
    }
}

/// Each file that a program is led away from, with its replacement.
fn redirects(environment: &Environment) -> Vec<[PathBuf; 2]> {
    let list = environment.get(REDIRECTS).unwrap_or_default();
    Vec::from_iter(list.split(':').map(PathBuf::from)).as_chunks().0.to_vec()
}

pub fn redirected_files(environment: &Environment) -> impl Iterator<Item = PathBuf> + use<> {
    redirects(environment).into_iter().map(|[original, _]| original)
}

/// The file that a program opens when it asks for `file`.
pub fn redirected(file: &Path, environment: &Environment) -> PathBuf {
    let real = paths::real(file);
    redirects(environment).into_iter().find(|[original, _]| *original == real).map_or(file.into(), |[_, copy]| copy)
}

/// A library that would be loaded.
#[derive(Clone, Debug)]
pub struct Library {
    /// The path as the loader would find it, links not followed.
    pub path: PathBuf,
    /// What led to it: `RPATH`, `LD_LIBRARY_PATH`, `RUNPATH` and so on.
    pub found_by: &'static str,
    /// Other files of its name that come later in the search.
    pub hides: Vec<PathBuf>,
}

#[derive(Debug, Default)]
pub struct Loading {
    /// In load order.
    pub libraries: Vec<Library>,
    /// The names for which no file was found.
    pub missing: Vec<String>,
}

/// A loaded file whose own needs are still to be met.
struct Requester {
    path: PathBuf,
    dynamic: Dynamic,
    /// The RPATH folders of the files that led to it.
    inherited: Vec<PathBuf>,
}

pub fn load(program: &Artifact, environment: &Environment) -> Loading {
    load_needed(&program.dynamic.needed, program, environment)
}

/// The file that the program gets when it opens a library by this name.
pub fn opened(name: &str, program: &Artifact, environment: &Environment) -> Option<PathBuf> {
    let libraries = load_needed(&[name.into()], program, environment).libraries.into_iter();
    libraries.map(|library| library.path).find(|path| paths::same_library(path, Path::new(name)))
}

fn load_needed(needed: &[String], program: &Artifact, environment: &Environment) -> Loading {
    let system = SystemLoader::of(environment);
    let preloaded = environment.get("LD_PRELOAD").unwrap_or_default();
    let preloaded = preloaded.split([':', ' ']).filter(|name| !name.is_empty()).map(String::from);
    let dynamic = Dynamic { needed: preloaded.chain(needed.iter().cloned()).collect(), ..program.dynamic.clone() };
    let first = Requester { path: paths::real(&program.path), dynamic, inherited: Vec::new() };
    let from_environment =
        system.folders(environment.get("LD_LIBRARY_PATH").map(|list| list.replace(';', ":")).as_deref(), &first.path);
    let default_folders = system.default_folders();

    let (mut loading, mut known) = (Loading::default(), HashSet::new());
    let mut queue = std::collections::VecDeque::from([first]);
    while let Some(Requester { path, dynamic, inherited }) = queue.pop_front() {
        let own_rpath = system.folders(dynamic.rpath.as_deref().filter(|_| dynamic.runpath.is_none()), &path);
        let rpath = [own_rpath, inherited].concat();
        let runpath = system.folders(dynamic.runpath.as_deref(), &path);
        let searches = [
            ("RPATH", if dynamic.runpath.is_none() { &rpath[..] } else { &[] }),
            ("LD_LIBRARY_PATH", &from_environment),
            ("RUNPATH", &runpath),
        ];
        for name in dynamic.needed.iter().map(|name| system.expand(name, &path)) {
            if !known.insert(name.clone()) {
                continue;
            }
            let mut candidates = Vec::new();
            if name.contains('/') {
                candidates.push(("its full path", paths::absolute(&name)));
            } else {
                for (by, folders) in searches {
                    candidates.extend(folders.iter().map(|folder| (by, folder.join(&name))));
                }
                let files =
                    system.cached(&name).into_iter().chain(default_folders.iter().map(|folder| folder.join(&name)));
                candidates.extend(files.map(|file| (SYSTEM_FOLDERS, file)));
            }
            let mut usable =
                candidates.into_iter().filter_map(|(by, file)| Some((by, dynamic_of(&file, program)?, file)));
            let Some((found_by, dynamic, file)) = usable.next() else {
                loading.missing.push(name.clone());
                continue;
            };
            let real = paths::real(&file).to_string_lossy().into_owned();
            let hides =
                usable.map(|(_, _, other)| paths::real(other)).filter(|other| *other != Path::new(&real)).collect();
            known.extend(dynamic.soname.clone());
            if real == name || known.insert(real) {
                loading.libraries.push(Library { path: file.clone(), found_by, hides });
                queue.push_back(Requester { path: file, dynamic, inherited: rpath.clone() });
            }
        }
    }
    loading
}

/// The dynamic section of a library, if it is one that `program` can load.
fn dynamic_of(file: &Path, program: &Artifact) -> Option<Dynamic> {
    const MACHINE: std::ops::Range<usize> = 18..20;
    let bytes = Mapped::open(file).ok().filter(|bytes| bytes.get(MACHINE) == program.bytes().get(MACHINE))?;
    Dynamic::read(&bytes).ok()
}
