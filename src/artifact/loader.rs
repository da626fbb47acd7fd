//! Which libraries glibc's loader would pick for a program. Nothing is run: `ldd` would run the
//! program's own interpreter.

use std::{
    collections::{BTreeMap, HashSet},
    env,
    ffi::CStr,
    fs,
    path::{Path, PathBuf},
};

use super::{Artifact, Dynamic, mapped::Mapped};
use crate::{base::paths, device::PtxPolicy};

/// The variable that lists, between colons, each library that a debug copy replaces and then its replacement.
pub const REDIRECTS: &str = "CUBREAK_REDIRECTS";
/// What [`Library::found_by`] says of a library that `ldconfig` knows, or that is in a default folder.
pub const SYSTEM_FOLDERS: &str = "the system's folders";
const DEFAULT_FOLDERS: [&str; 4] = ["/lib64", "/usr/lib64", "/lib", "/usr/lib"];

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

/// The file that `dlopen` opens when it is asked for `library`.
pub fn redirected(library: &Path, environment: &Environment) -> PathBuf {
    let (list, real) = (environment.get(REDIRECTS).unwrap_or_default(), paths::real(library));
    let files: Vec<_> = list.split(':').map(Path::new).collect();
    files.as_chunks().0.iter().find(|[original, _]| *original == real).map_or(library, |[_, copy]| copy).into()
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
    let cache = fs::read("/etc/ld.so.cache").unwrap_or_default();
    let mut first =
        Requester { path: paths::real(&program.path), dynamic: program.dynamic.clone(), inherited: Vec::new() };
    let preloaded = environment.get("LD_PRELOAD").unwrap_or_default();
    first.dynamic.needed.splice(0..0, preloaded.split([':', ' ']).filter(|name| !name.is_empty()).map(String::from));
    let from_environment =
        folders(environment.get("LD_LIBRARY_PATH").map(|list| list.replace(';', ":")).as_deref(), &first.path);

    let (mut loading, mut known) = (Loading::default(), HashSet::new());
    let mut queue = std::collections::VecDeque::from([first]);
    while let Some(Requester { path, dynamic, inherited }) = queue.pop_front() {
        let own_rpath = folders(dynamic.rpath.as_deref().filter(|_| dynamic.runpath.is_none()), &path);
        let rpath = [own_rpath, inherited].concat();
        let runpath = folders(dynamic.runpath.as_deref(), &path);
        let searches = [
            ("RPATH", if dynamic.runpath.is_none() { &rpath[..] } else { &[] }),
            ("LD_LIBRARY_PATH", &from_environment),
            ("RUNPATH", &runpath),
        ];
        for name in &dynamic.needed {
            if !known.insert(name.clone()) {
                continue;
            }
            let mut candidates = Vec::new();
            if name.contains('/') {
                candidates.extend(folders(Some(name), &path).into_iter().map(|file| ("its full path", file)));
            } else {
                candidates.extend(
                    searches
                        .iter()
                        .flat_map(|&(by, folders)| folders.iter().map(move |folder| (by, folder.join(name)))),
                );
                let system =
                    cached(&cache, name).into_iter().chain(DEFAULT_FOLDERS.map(|folder| Path::new(folder).join(name)));
                candidates.extend(system.map(|file| (SYSTEM_FOLDERS, file)));
            }
            let mut usable =
                candidates.into_iter().filter_map(|(by, file)| Some((by, dynamic_of(&file, program)?, file)));
            let Some((found_by, dynamic, file)) = usable.next() else {
                loading.missing.push(name.clone());
                continue;
            };
            let real = paths::real(&file);
            let hides = usable.map(|(_, _, other)| paths::real(other)).filter(|other| *other != real).collect();
            known.extend(dynamic.soname.clone());
            if known.insert(real.to_string_lossy().into()) || name.contains('/') {
                loading.libraries.push(Library { path: file.clone(), found_by, hides });
                queue.push_back(Requester { path: file, dynamic, inherited: rpath.clone() });
            }
        }
    }
    loading
}

/// The folders in a search list, as seen by the file at `origin`.
fn folders(list: Option<&str>, origin: &Path) -> Vec<PathBuf> {
    let origin = origin.parent().unwrap_or(origin).to_string_lossy();
    let entries = list.into_iter().flat_map(|list| list.split(':'));
    entries
        .map(|entry| paths::current().join(entry.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin)))
        .collect()
}

/// The dynamic section of a library, if it is one that `program` can load.
fn dynamic_of(file: &Path, program: &Artifact) -> Option<Dynamic> {
    const MACHINE: std::ops::Range<usize> = 18..20;
    let bytes = Mapped::open(file).ok().filter(|bytes| bytes.get(MACHINE) == program.bytes().get(MACHINE))?;
    Dynamic::read(&bytes).ok()
}

/// The files that `ldconfig` has listed for a name: 24-byte entries after a 48-byte header, each
/// with the offsets of a name and a path.
fn cached(cache: &[u8], name: &str) -> Vec<PathBuf> {
    let cache = &cache[memchr::memmem::find(cache, b"glibc-ld.so.cache1.1").unwrap_or(cache.len())..];
    let number = |at: usize| Some(u32::from_ne_bytes(*cache.get(at..)?.first_chunk()?) as usize);
    let text = |at| CStr::from_bytes_until_nul(cache.get(number(at)?..)?).ok()?.to_str().ok();
    let entries = (0..number(20).unwrap_or(0)).map(|entry| 48 + entry * 24);
    entries
        .filter(|entry| text(entry + 4) == Some(name))
        .filter_map(|entry| text(entry + 8))
        .map(PathBuf::from)
        .collect()
}
