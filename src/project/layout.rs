//! Where a project begins, and what lies in its folders.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::Read,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use super::recorded::BuildFolder;
use crate::{
    base::{files, paths},
    device,
};

const BUILD_FILES: [&str; 8] = [
    "CMakeLists.txt",
    "Makefile",
    "makefile",
    "GNUmakefile",
    "meson.build",
    "setup.py",
    "pyproject.toml",
    "Cargo.toml",
];
const SOURCE_EXTENSIONS: [&str; 13] =
    ["cu", "cuh", "h", "hpp", "hh", "hxx", "inl", "inc", "c", "cc", "cpp", "cxx", "rs"];
/// How deep build folders lie, as in `out/build/debug`.
const BUILD_FOLDER_DEPTH: usize = 3;

pub fn has_build_file(folder: &Path) -> bool {
    BUILD_FILES.iter().any(|name| folder.join(name).is_file())
}

/// Whether Make may read the file, as a Makefile or as a part of one.
pub fn is_makefile(file: &Path) -> bool {
    let name = paths::name(file).to_lowercase();
    ["makefile", "gnumakefile", "make."].iter().any(|start| name.starts_with(start))
        || [".mk", ".make", ".mak"].iter().any(|end| name.ends_with(end))
}

/// Whether the file is given to a compiler, as opposed to included.
pub fn is_compiled(file: &Path) -> bool {
    file.extension().is_some_and(|found| ["cu", "c", "cc", "cpp", "cxx"].iter().any(|known| found == *known))
}

/// A folder and those above it, short of the home folder and the root.
fn upwards(folder: &Path) -> impl Iterator<Item = &Path> {
    let home = dirs::home_dir().unwrap_or_default();
    folder.ancestors().take_while(move |folder| *folder != home && folder.parent().is_some())
}

/// The project that a folder belongs to: the outermost of the nearest run of folders with build files.
pub fn root_of(folder: &Path) -> PathBuf {
    let run = upwards(folder).skip_while(|folder| !has_build_file(folder)).take_while(|folder| has_build_file(folder));
    run.last().unwrap_or(folder).into()
}

/// How far a project may reach with `..`: its checkout, or else the outermost folder with a build file.
pub fn top_of(project: &Path) -> PathBuf {
    let checkout = upwards(project).find(|folder| folder.join(".git").exists());
    checkout.or_else(|| upwards(project).filter(|folder| has_build_file(folder)).last()).unwrap_or(project).into()
}

/// The build folders nearest to `start`: in it, in the project above it, or beside that project.
pub fn build_folders(start: &Path) -> Vec<BuildFolder> {
    if let Ok(Some(around)) = BuildFolder::around(start) {
        return vec![around];
    }
    let top = top_of(start);
    let builds_start = |folder: &BuildFolder| folder.source.as_ref().is_some_and(|source| start.starts_with(source));
    for folder in start.ancestors().take_while(|folder| folder.starts_with(&top)) {
        let mut found = build_folders_in(folder, BUILD_FOLDER_DEPTH);
        found.retain(|build| folder == start || builds_start(build));
        if !found.is_empty() {
            return found;
        }
    }
    let beside = top.parent().map(|parent| build_folders_in(parent, 1));
    beside.into_iter().flatten().filter(builds_start).collect()
}

fn build_folders_in(folder: &Path, depth: usize) -> Vec<BuildFolder> {
    let (mut found, mut pending, mut seen) = (Vec::new(), vec![(folder.to_owned(), 0)], 0);
    while let Some((folder, level)) = pending.pop().filter(|_| seen < files::MAX_SEARCHED) {
        if BuildFolder::is_at(&folder) {
            found.extend(BuildFolder::open(&folder));
        } else if level < depth {
            // Links are followed: a build folder is often one, to a faster disk.
            let inside = fs::read_dir(&folder).into_iter().flatten().flatten().inspect(|_| seen += 1);
            let inside =
                inside.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_file())).map(|entry| entry.path());
            pending.extend(inside.filter(|path| files::is_searched(path)).map(|path| (path, level + 1)));
        }
    }
    found.sort_by(|a, b| a.path.cmp(&b.path));
    found.dedup_by(|a, b| a.path == b.path);
    found
}

/// Whether the file is a source or a header.
pub fn is_source(file: &Path) -> bool {
    file.extension().is_some_and(|found| SOURCE_EXTENSIONS.iter().any(|known| found == *known))
}

pub fn source_files(root: &Path) -> Vec<PathBuf> {
    files::with_builds_under(root).filter(|file| is_source(file)).collect()
}

/// Whether a file is a program, a shared library or a static library.
pub fn is_linked(file: &Path) -> bool {
    let mut head = [0; 18];
    let is_read = File::open(file).and_then(|mut file| file.read_exact(&mut head)).is_ok();
    // Executables have type 2 or 3, objects 1.
    is_read && (head.starts_with(b"!<arch>") || head.starts_with(b"\x7fELF") && matches!(head[16], 2 | 3))
}

/// The programs, shared libraries and static libraries under a folder.
pub fn built_files(root: &Path) -> Vec<PathBuf> {
    let mut built: Vec<_> = files::with_builds_under(root).filter(|file| !is_source(file) && is_linked(file)).collect();
    // cargo gives each program a second name under `deps`.
    built.sort_by_key(|file| file.components().count());
    let mut seen = HashSet::new();
    built.retain(|file| fs::metadata(file).is_ok_and(|data| seen.insert((data.dev(), data.ino()))));
    built
}

/// Whether a file is bare PTX, a cubin or a fatbin, whatever its name.
pub fn is_device_code(file: &Path) -> bool {
    const HEAD: u64 = 4096;
    let mut head = Vec::new();
    File::open(file).and_then(|file| file.take(HEAD).read_to_end(&mut head)).is_ok() && device::starts_file(&head)
}
