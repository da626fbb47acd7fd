//! Finding a project's files, and reading them whatever stands in their place.

use std::{
    cell::Cell,
    fs::{self, File},
    io::{Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use walkdir::{DirEntry, WalkDir};

use super::{paths, workspace};

/// A search for programs or sources gives up after this many entries, so that running in a home folder stays quick.
pub const MAX_SEARCHED: usize = 100_000;
/// How many entries the wildcards of one reading of a project may look at together.
const MAX_MATCHED: usize = 5_000_000;
/// What compiling one pattern counts as.
const PATTERN_COST: usize = 100;

thread_local! {
    static MATCHED: Cell<usize> = const { Cell::new(0) };
}

/// The bytes of a regular file of at most `max_mib` MiB.
pub fn read(path: &Path, max_mib: u64) -> Result<Vec<u8>> {
    // Checked before opening, because opening a FIFO waits for a writer.
    let data = fs::metadata(path)?;
    ensure!(data.is_file(), "it is not a regular file");
    ensure!(data.len() <= max_mib << 20, "it is larger than {max_mib} MiB, which is cubreak's limit");
    let mut bytes = Vec::with_capacity(data.len() as usize);
    // Some files of /proc claim to be empty, and never end.
    File::open(path)?.take(data.len()).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Puts a file of the user's in place at once, so that it is never seen or left half written. It keeps
/// its permissions, and a link stays a link.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let file = paths::real(path);
    let folder = file.parent().context("it has no folder")?;
    let mut new = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
    if let Ok(old) = fs::metadata(&file) {
        ensure!(old.is_file(), "it is not a regular file");
        new.as_file().set_permissions(old.permissions())?;
    }
    new.write_all(bytes)?;
    new.as_file().sync_all()?;
    new.persist(&file)?;
    Ok(())
}

/// Whether both are regular files with the same bytes.
pub fn are_identical(one: &Path, other: &Path) -> bool {
    let size = |file| fs::metadata(file).ok().map(|data| data.len());
    let bytes = |file| read(file, u32::MAX.into()).ok();
    size(one) == size(other) && bytes(one).is_some_and(|first| bytes(other) == Some(first))
}

fn is_hidden(path: &Path) -> bool {
    paths::name(path).starts_with('.')
}

fn holds_any(folder: &Path, names: &[&str]) -> bool {
    names.iter().any(|name| folder.join(name).exists())
}

/// Whether a folder holds a build's intermediate files, or other people's packages.
pub fn is_foreign(folder: &Path) -> bool {
    match paths::name(folder).as_str() {
        "CMakeFiles" | "meson-private" | "__pycache__" | "node_modules" => true,
        // That of cargo. A project may have sources under this name.
        "incremental" if folder.with_file_name(".fingerprint").is_dir() => true,
        _ => holds_any(folder, &["pyvenv.cfg", "conda-meta", workspace::MARKER]),
    }
}

/// Whether a search of a project goes into a folder.
pub fn is_searched(folder: &Path) -> bool {
    !is_hidden(folder) && !is_foreign(folder)
}

/// Links to folders are not followed, so that no loop of them can hold us.
fn walk(top: &Path, enters: fn(&Path) -> bool) -> impl Iterator<Item = DirEntry> + use<> {
    let is_wanted = move |entry: &DirEntry| entry.depth() == 0 || !entry.file_type().is_dir() || enters(entry.path());
    WalkDir::new(top).sort_by_file_name().into_iter().filter_entry(is_wanted).flatten()
}

/// A project's own files and its links to files: those in no hidden folder, foreign folder or build folder.
pub fn under(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_own =
        |folder: &Path| is_searched(folder) && !holds_any(folder, &["CMakeCache.txt", "CACHEDIR.TAG", "meson-info"]);
    let is_file = |entry: &DirEntry| entry.file_type().is_file() || entry.path_is_symlink() && entry.path().is_file();
    walk(folder, is_own).filter(is_file).map(DirEntry::into_path)
}

/// The regular files of a project and of the build folders in it, as far as [`MAX_SEARCHED`] reaches.
pub fn with_builds_under(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    walk(folder, is_searched).take(MAX_SEARCHED).filter(|entry| entry.file_type().is_file()).map(DirEntry::into_path)
}

/// What lies directly in a folder, in no order.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

pub fn is_cuda(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "cu")
}

/// The real paths of the `.cu` files under a folder.
pub fn cuda_sources(folder: &Path) -> Vec<PathBuf> {
    under(folder).filter(|file| is_cuda(file)).map(paths::real).collect()
}

pub fn is_glob(pattern: &str) -> bool {
    pattern.contains(['*', '?', '['])
}

/// A user's patterns for paths. One that names a folder covers everything in it.
pub fn globs(patterns: &[String]) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns.iter().map(|pattern| pattern.trim_start_matches("./").trim_end_matches('/')) {
        for glob in [pattern.into(), format!("{pattern}/**")] {
            set.add(GlobBuilder::new(&glob).literal_separator(true).build()?);
        }
    }
    set.build()
}

/// How a build system reads `*`, `?`, `[…]` and `**/`.
#[derive(Clone, Copy)]
pub struct Wildcards {
    pub ignore_case: bool,
    pub match_hidden: bool,
    /// How many entries one pattern may look at.
    pub most: usize,
}

impl Wildcards {
    pub const OF_SHELL: Self = Self { ignore_case: false, match_hidden: false, most: MAX_MATCHED };

    /// The matches under `top`, sorted and relative to it. `None` for a faulty pattern, and past `most`.
    pub fn matches(self, top: &Path, pattern: &str) -> Option<Vec<PathBuf>> {
        let literal_braces = pattern.replace('{', "[{]").replace('}', "[}]");
        let glob = GlobBuilder::new(&literal_braces).literal_separator(true).case_insensitive(self.ignore_case).build();
        // A set, since a single matcher panics at a pattern that is too large.
        let matcher = GlobSetBuilder::new().add(glob.ok()?).build().ok()?;
        let is_deep = pattern.contains("**/") || pattern.ends_with("/**");
        let depth = if is_deep { usize::MAX } else { pattern.split('/').count() };
        let walk = WalkDir::new(top).min_depth(1).max_depth(depth).follow_links(!is_deep).into_iter();
        let entries = walk.filter_entry(|entry| self.match_hidden || entry.depth() == 0 || !is_hidden(entry.path()));
        let mut seen = 0;
        let entries = entries.take(self.most + 1).inspect(|_| seen += 1).flatten();
        let inside = entries.filter_map(|entry| Some(entry.path().strip_prefix(top).ok()?.to_owned()));
        let mut found: Vec<_> = inside.filter(|path| matcher.is_match(path)).collect();
        found.sort();
        MATCHED.set(MATCHED.get() + PATTERN_COST + seen);
        (seen <= self.most).then_some(found)
    }
}

/// Counts the entries that wildcards look at from its start on, since a loop can repeat a search without end.
pub struct WildcardMeter(usize);

impl Default for WildcardMeter {
    fn default() -> Self {
        Self(MATCHED.get())
    }
}

impl WildcardMeter {
    /// What to say, once they have looked at too many.
    pub fn excess(&self) -> Option<String> {
        (MATCHED.get() - self.0 > MAX_MATCHED).then(|| format!("wildcards have looked at over {MAX_MATCHED} files"))
    }
}

/// The files that a shell pattern names, spelled as the pattern spells them. `**` spans folders.
pub fn glob(folder: &Path, pattern: &str) -> Vec<String> {
    let Some(first) = pattern.find(['*', '?', '[']) else {
        return Vec::from_iter(folder.join(pattern).exists().then(|| pattern.into()));
    };
    let (fixed, wild) = pattern.split_at(pattern[..first].rfind('/').map_or(0, |slash| slash + 1));
    let (wild, slash) = wild.strip_suffix('/').map_or((wild, ""), |folders| (folders, "/"));
    let top = folder.join(fixed);
    let found = Wildcards::OF_SHELL.matches(&top, wild).into_iter().flatten();
    let wanted = found.filter(|inside| slash.is_empty() || top.join(inside).is_dir());
    wanted.map(|inside| format!("{fixed}{}{slash}", inside.display())).collect()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    fn tree(files: &[&str]) -> tempfile::TempDir {
        let top = tempfile::tempdir().unwrap();
        for file in files.iter().map(|file| top.path().join(file)) {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        top
    }

    #[test]
    fn build_folders_are_searched_for_programs_and_not_for_sources() {
        let top = tree(&["incremental/k.cu", ".git/a", "env/pyvenv.cfg", "out/CMakeCache.txt", "out/CMakeFiles/a"]);
        let names = |files: Vec<PathBuf>| files.iter().map(|file| paths::name(file)).collect::<Vec<_>>();
        assert_eq!(names(under(top.path()).collect()), ["k.cu"]);
        assert_eq!(names(with_builds_under(top.path()).collect()), ["k.cu", "CMakeCache.txt"]);
    }

    #[test]
    fn a_star_passes_through_a_link_and_two_do_not() {
        let top = tree(&["src/{k}.cu", "src/.old.cu"]);
        symlink("src", top.path().join("link")).unwrap();
        symlink("..", top.path().join("src/loop")).unwrap();
        assert_eq!(glob(top.path(), "*/*.cu"), ["link/{k}.cu", "src/{k}.cu"]);
        assert_eq!(glob(top.path(), "**/{k}*"), ["src/{k}.cu"]);
    }

    #[test]
    fn wildcards_are_limited_alone_and_together() {
        let (top, meter) = (tree(&["a", "b"]), WildcardMeter::default());
        assert_eq!(Wildcards { most: 1, ..Wildcards::OF_SHELL }.matches(top.path(), "*"), None);
        MATCHED.set(MATCHED.get() + MAX_MATCHED - 2 * PATTERN_COST);
        assert_eq!(meter.excess(), None);
        glob(top.path(), "*");
        assert!(meter.excess().is_some());
    }
}
