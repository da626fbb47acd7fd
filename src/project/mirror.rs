//! A private copy of a source tree. Configuring and building can write into sources, so the
//! project's own scripts only ever run in one of these.

use std::{
    collections::BTreeMap,
    fs::{self, File, Metadata},
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::{
    layout,
    recorded::{BuildFolder, Cache},
};
use crate::base::{
    paths,
    workspace::{self, Workspace},
};

/// Data files above this size are linked, not copied.
const LARGEST_COPIED: u64 = 4 << 20;
const MAX_FILES: usize = 500_000;
/// How much of a folder outside the project is looked at to tell what it is for.
const MAX_LOOKED_AT: usize = 2000;

/// The size and time of each original when it was last copied.
type Stamps = BTreeMap<PathBuf, (u64, i64, i64)>;

#[derive(Clone, Debug)]
pub struct Mirror {
    /// The folder above all that is copied.
    pub original: PathBuf,
    pub copy: PathBuf,
    /// The trees that are copied, none inside another.
    parts: Vec<PathBuf>,
    record: PathBuf,
}

impl Mirror {
    /// The mirror in `folder` of the tree around `project`, and of what it reaches outside that.
    pub fn around(project: &Path, reach: &[PathBuf], folder: &Path) -> Self {
        let top = layout::top_of(project);
        let mut parts: Vec<_> = reach.iter().cloned().chain([top.clone()]).collect();
        parts.sort();
        parts.dedup_by(|inner, outer| inner.starts_with(outer));
        let original = top.ancestors().find(|above| parts.iter().all(|part| part.starts_with(above))).unwrap_or(&top);
        let copy = folder.join("mirror").join(original.file_name().unwrap_or("root".as_ref()));
        Self { original: original.into(), copy, parts, record: folder.join("mirror.json") }
    }

    /// Brings the copy of the tree around `project` up to date.
    pub fn update(project: &Path, workspace: &Workspace) -> Result<Self> {
        let mirror = Self::around(project, &[], &workspace.folder);
        mirror.refresh().map(|()| mirror)
    }

    pub fn parts(&self) -> &[PathBuf] {
        &self.parts
    }

    /// Copies what has changed. What a build left in the copy stays.
    pub fn refresh(&self) -> Result<()> {
        let before: Stamps =
            fs::read(&self.record).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        let last_copied = paths::modified(&self.record);
        let mut after = Stamps::new();
        self.walk(|from, data| {
            let to = self.copy_of(from);
            if data.is_dir() && !is_read_by_builds(from) {
                // It may have been a link, through which its files would be written.
                fs::remove_file(&to).ok();
                return workspace::create_private(&to);
            }
            if before.get(from) != Some(&stamp(data)) || to.symlink_metadata().is_err() {
                self.place(from, &to, data).with_context(|| format!("cannot copy {}", paths::shown(from)))?;
                // An older version that was moved into place must still look new to a build tool.
                let is_backdated =
                    before.get(from).is_some_and(|old| *old != stamp(data)) && data.modified().ok() < last_copied;
                if is_backdated && to.is_file() && !to.is_symlink() {
                    File::open(&to)?.set_modified(SystemTime::now())?;
                }
            }
            after.insert(from.into(), stamp(data));
            Ok(())
        })?;
        // A folder that has become a link took its files with it.
        let is_gone = |file: &&PathBuf| !file.ancestors().any(|path| after.contains_key(path));
        for gone in before.keys().filter(is_gone).map(|file| self.copy_of(file)) {
            gone.starts_with(&self.copy).then(|| fs::remove_file(gone));
        }
        workspace::write_whole(&self.record, serde_json::to_vec(&after)?)
    }

    /// A digest that changes whenever one of the user's files does.
    pub fn survey(&self) -> Result<String> {
        let mut stamps = Stamps::new();
        self.walk(|file, data| {
            stamps.extend((!data.is_dir()).then(|| (file.into(), stamp(data))));
            Ok(())
        })?;
        Ok(workspace::digest([serde_json::to_vec(&stamps)?]))
    }

    /// Deletes the copy, with all that builds left in it.
    pub fn clear(&self) {
        fs::remove_file(&self.record).ok();
        fs::remove_dir_all(&self.copy).ok();
    }

    /// The copy of a path in the tree. Other paths are their own copy.
    pub fn copy_of(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.original).map_or_else(|_| path.into(), |inside| paths::resolve(&self.copy, inside))
    }

    /// Whether a file of the copy may be changed. It may not if a link leads from it to the user's own.
    pub fn owns(&self, file: &Path) -> bool {
        paths::real(file).starts_with(paths::real(&self.copy))
    }

    /// The user's file that a path in the copy stands for, if there is one.
    pub fn original_of(&self, path: &Path) -> Option<PathBuf> {
        Some(paths::resolve(&self.original, path.strip_prefix(&self.copy).ok()?)).filter(|original| original.exists())
    }

    /// As [`Self::original_of`], with any other path left as it is.
    pub fn as_written(&self, path: &Path) -> PathBuf {
        self.original_of(path).unwrap_or_else(|| path.into())
    }

    /// Text in which every absolute path into the copied trees leads into the copy.
    pub fn relocated(&self, text: &str) -> String {
        let is_in_name = |c: char| c.is_alphanumeric() || "._-+".contains(c);
        let own = workspace::home().unwrap_or_default().to_string_lossy().into_owned();
        self.parts.iter().fold(text.into(), |text: String, part| {
            let (from, to) = (part.to_string_lossy(), self.copy_of(part));
            let (mut moved, mut rest) = (String::new(), &*text);
            while let Some(at) = rest.find(&*from) {
                let (before, after) = (&rest[..at], &rest[at + from.len()..]);
                // Letters before it are an option, as in `-I/…`, unless they are the start of a longer path.
                let is_whole = !after.starts_with(is_in_name) && !before.trim_end_matches(is_in_name).ends_with('/');
                let is_ours = own.starts_with(&*from) && rest[at..].starts_with(&own);
                moved += before;
                moved += &if is_whole && !is_ours { to.to_string_lossy() } else { from.clone() };
                rest = after;
            }
            moved + rest
        })
    }

    /// Visits each folder and file to copy, a folder before what is in it.
    fn walk(&self, mut visit: impl FnMut(&Path, &Metadata) -> Result<()>) -> Result<()> {
        let (home, mut count) = (workspace::home()?, 0);
        for part in &self.parts {
            let mut walk = WalkDir::new(part).into_iter();
            // What cannot be read cannot be part of the user's own build either.
            while let Some(entry) = walk.by_ref().find_map(Result::ok) {
                let path = entry.path();
                let Some(data) = path.symlink_metadata().ok().filter(|_| path.to_str().is_some()) else { continue };
                let is_left_out = data.is_dir() && entry.depth() > 0 && (path == home || self.is_foreign(path));
                if is_left_out || data.is_dir() && is_read_by_builds(path) {
                    walk.skip_current_dir();
                }
                // CMake refuses a cache that has moved, and a build folder is no use without its cache.
                if !is_left_out && !path.ends_with(Cache::FILE) {
                    visit(path, &data)?;
                }
                count += 1;
                ensure!(count <= MAX_FILES, "{} has more than {MAX_FILES} files", part.display());
            }
        }
        Ok(())
    }

    /// Large folders that hold nothing that a build of the project reads. A dependency's build folder does.
    fn is_foreign(&self, folder: &Path) -> bool {
        let builds_project = |build: BuildFolder| {
            let source = build.source.unwrap_or_default();
            let is_inside = self.parts.iter().any(|part| source.starts_with(part) && source != *part);
            source != folder && (!is_inside || paths::current().starts_with(&source))
        };
        let is_generated = || folder.join(Cache::FILE).is_file() || folder.join("meson-private").is_dir();
        folder.ends_with("CMakeFiles")
            || folder.join("CACHEDIR.TAG").is_file() && !is_read_by_builds(folder)
            || is_generated() && BuildFolder::open(folder).is_ok_and(builds_project)
    }

    fn place(&self, from: &Path, to: &Path, data: &Metadata) -> Result<()> {
        fs::remove_file(to).or_else(|_| fs::remove_dir_all(to)).ok();
        workspace::create_private(to.parent().unwrap_or(to))?;
        if data.is_symlink() {
            let target = paths::resolve(from.parent().unwrap_or(from), fs::read_link(from)?);
            let is_copied = self.parts.iter().any(|part| target.starts_with(part));
            if !is_copied && target.is_dir() && holds_objects(&target) {
                // A folder for objects on a faster disk, which a build would write through the link.
                return workspace::create_private(to);
            }
            symlink(if is_copied { self.copy_of(&target) } else { target }, to)?;
        } else if data.is_file() && (data.len() <= LARGEST_COPIED || is_build_product(from, data)) {
            if File::open(from).is_ok() {
                fs::copy(from, to)?;
                fs::set_permissions(to, fs::Permissions::from_mode(data.mode() | 0o600))?;
                // Scripts that name the project by its absolute path must not write there.
                if let Some(text) = is_script(from).then(|| fs::read_to_string(from).ok()).flatten() {
                    fs::write(to, self.relocated(&text))?;
                }
                File::options().write(true).open(to)?.set_modified(data.modified()?)?;
            }
        } else if data.is_file() || data.is_dir() {
            symlink(from, to)?;
        }
        Ok(())
    }
}

fn stamp(data: &Metadata) -> (u64, i64, i64) {
    (data.len(), data.mtime(), data.mtime_nsec())
}

/// Folders that are linked, not copied.
fn is_read_by_builds(folder: &Path) -> bool {
    [".git", "node_modules"].iter().any(|name| folder.ends_with(name))
        || ["pyvenv.cfg", "conda-meta"].iter().any(|mark| folder.join(mark).exists())
}

fn holds_objects(folder: &Path) -> bool {
    let mut files = WalkDir::new(folder).max_depth(2).into_iter().flatten().take(MAX_LOOKED_AT);
    files.any(|entry| entry.path().extension().is_some_and(|extension| extension == "o"))
        && !layout::has_build_file(folder)
}

fn is_script(file: &Path) -> bool {
    let name = paths::name(file);
    layout::is_makefile(file)
        || [".sh", ".d", ".Po", ".ninja", ".la", "config.status", "Cargo.toml"].iter().any(|end| name.ends_with(end))
}

/// A build may update these in place, which through a link would change the user's own.
fn is_build_product(file: &Path, data: &Metadata) -> bool {
    const MADE: [&str; 14] =
        ["a", "o", "so", "ptx", "cubin", "fatbin", "gch", "pch", "h", "inc", "c", "cpp", "cu", "rs"];
    data.mode() & 0o111 != 0 || paths::name(file).split('.').skip(1).any(|extension| MADE.contains(&extension))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_are_followed_and_links_stay_inside_the_copy() {
        let (from, to) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let mirror = Mirror::around(from.path(), &[], to.path());
        fs::write(from.path().join("k.cu"), "one").unwrap();
        symlink(from.path().join("k.cu"), from.path().join("link.cu")).unwrap();
        mirror.refresh().unwrap();
        fs::write(mirror.copy.join("link.cu"), "written by a build").unwrap();
        assert_eq!(fs::read_to_string(from.path().join("k.cu")).unwrap(), "one");

        fs::write(from.path().join("k.cu"), "edited").unwrap();
        mirror.refresh().unwrap();
        assert_eq!(fs::read_to_string(mirror.copy.join("k.cu")).unwrap(), "edited");
    }

    #[test]
    fn only_whole_paths_into_the_project_are_relocated() {
        let mirror = Mirror::around(Path::new("/no/app"), &[], Path::new("/ours"));
        assert_eq!(
            mirror.relocated("-I/no/app/x:/no/app /no/apple /else/no/app"),
            "-I/ours/mirror/app/x:/ours/mirror/app /no/apple /else/no/app"
        );
    }

    #[test]
    fn a_link_and_a_folder_can_take_each_others_place() {
        let [from, to, outside] = [(); 3].map(|()| tempfile::tempdir().unwrap());
        let (mirror, library) = (Mirror::around(from.path(), &[], to.path()), from.path().join("library"));
        let headers = || {
            mirror.refresh().unwrap();
            [outside.path(), &mirror.copy.join("library")].map(|folder| fs::read_to_string(folder.join("k.h")).unwrap())
        };
        fs::write(outside.path().join("k.h"), "shared").unwrap();
        symlink(outside.path(), &library).unwrap();
        assert_eq!(headers(), ["shared", "shared"]);

        fs::remove_file(&library).unwrap();
        fs::create_dir(&library).unwrap();
        fs::write(library.join("k.h"), "own").unwrap();
        assert_eq!(headers(), ["shared", "own"]);

        fs::remove_dir_all(&library).unwrap();
        symlink(outside.path(), &library).unwrap();
        assert_eq!(headers(), ["shared", "shared"]);
    }
}
