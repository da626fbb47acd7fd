//! What this machine's loader makes of a search path: its tokens, its subfolders for the processor, and its cache.

use std::{
    ffi::CStr,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, LazyLock, Mutex, PoisonError},
};

use regex::{Captures, Regex};

use super::loader::Environment;
use crate::base::{paths, text};

/// The variables that change which subfolders are searched.
const TUNING: [&str; 2] = ["GLIBC_TUNABLES", "LD_HWCAP_MASK"];
/// A search path in which the loader's expansion of each token can be told apart.
const PROBE: &str = "/dev/null/$LIB@$PLATFORM@";

#[derive(Default)]
pub struct SystemLoader {
    lib: Option<String>,
    platform: Option<String>,
    /// Searched in each folder before the folder itself, best first, such as `glibc-hwcaps/x86-64-v3`.
    subfolders: Vec<String>,
    cache: Vec<u8>,
}

impl SystemLoader {
    pub fn of(environment: &Environment) -> Arc<Self> {
        type Tuning = [Option<String>; 2];
        static LAST: Mutex<Option<(Tuning, Arc<SystemLoader>)>> = Mutex::new(None);
        let tuning = TUNING.map(|name| environment.get(name));
        let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
        last.take_if(|(known, _)| *known != tuning);
        last.get_or_insert_with(|| (tuning.clone(), Arc::new(Self::probe(&tuning)))).1.clone()
    }

    /// The answers depend on the distribution, glibc's version and the processor, so the loader is asked: it logs its
    /// search for the C library of the system's shell.
    fn probe(tuning: &[Option<String>]) -> Self {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", ":"]).env_clear().envs([("LD_DEBUG", "libs"), ("LD_LIBRARY_PATH", PROBE)]);
        shell.envs(TUNING.into_iter().zip(tuning).filter_map(|(name, value)| Some((name, value.as_ref()?))));
        let log = shell.output().map(|run| String::from_utf8_lossy(&run.stderr).into_owned()).unwrap_or_default();
        let searched = log.split_once("search path=").and_then(|(_, rest)| rest.split_whitespace().next());
        let mut loader = Self { cache: fs::read("/etc/ld.so.cache").unwrap_or_default(), ..Self::default() };
        for folder in searched.unwrap_or_default().split(':').filter_map(|folder| folder.strip_prefix("/dev/null/")) {
            if let [lib, platform, subfolder] = folder.split('@').collect::<Vec<_>>()[..] {
                (loader.lib, loader.platform) = (Some(lib.into()), Some(platform.into()));
                loader.subfolders.extend(subfolder.strip_prefix('/').map(String::from));
            }
        }
        loader
    }

    /// A path with `$ORIGIN`, `$LIB` and `$PLATFORM` filled in, as seen by the file at `origin`.
    pub fn expand(&self, path: &str, origin: &Path) -> String {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"(?-u)\$(?:\{(\w+)\}|(\w+))"));
        let value = |token: &Captures| {
            let value = match token.extract() {
                (_, ["ORIGIN"]) => origin.parent().map(|folder| folder.to_string_lossy().into()),
                (_, ["LIB"]) => self.lib.clone(),
                (_, ["PLATFORM"]) => self.platform.clone(),
                _ => None,
            };
            value.unwrap_or_else(|| token[0].into())
        };
        if path.contains('$') { TOKEN.replace_all(path, value).into() } else { path.into() }
    }

    /// The folders that a search list leads to, in order. An empty entry is the current folder.
    pub fn folders(&self, list: Option<&str>, origin: &Path) -> Vec<PathBuf> {
        let entries = list.filter(|list| !list.is_empty()).into_iter().flat_map(|list| list.split(':'));
        let with_subfolders = |folder: PathBuf| {
            let below = self.subfolders.iter().map(|name| folder.join(name)).filter(|below| below.is_dir());
            below.chain([folder.clone()]).collect::<Vec<_>>()
        };
        entries.flat_map(|entry| with_subfolders(paths::current().join(self.expand(entry, origin)))).collect()
    }

    pub fn default_folders(&self) -> Vec<PathBuf> {
        self.folders(Some("/$LIB:/usr/$LIB:/lib64:/usr/lib64:/lib:/usr/lib"), Path::new("/"))
    }

    /// The files that `ldconfig` has listed for a name and that suit this processor, best first. The cache has 24-byte
    /// entries after a 48-byte header, each with the offsets of a name and a path, and last the capabilities it needs.
    pub fn cached(&self, name: &str) -> Vec<PathBuf> {
        let cache =
            &self.cache[memchr::memmem::find(&self.cache, b"glibc-ld.so.cache1.1").unwrap_or(self.cache.len())..];
        let number = |at: usize| Some(u32::from_ne_bytes(*cache.get(at..)?.first_chunk()?) as usize);
        let text = |at| CStr::from_bytes_until_nul(cache.get(number(at)?..)?).ok()?.to_str().ok();
        let ranked = |entry: usize| {
            let file = PathBuf::from(text(entry + 8)?);
            let folder = file.parent()?;
            let rank = match number(entry + 16)? | number(entry + 20)? {
                0 => usize::MAX,
                _ => self.subfolders.iter().position(|subfolder| folder.ends_with(subfolder))?,
            };
            Some((rank, file))
        };
        let entries = (0..number(20).unwrap_or(0)).map(|entry| 48 + entry * 24);
        let mut files: Vec<_> = entries.filter(|entry| text(entry + 4) == Some(name)).filter_map(ranked).collect();
        files.sort_by_key(|&(rank, _)| rank);
        files.into_iter().map(|(_, file)| file).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_ends_where_its_word_does() {
        let loader = SystemLoader { lib: Some("lib64".into()), ..SystemLoader::default() };
        let expanded = loader.expand("$ORIGIN/${LIB}x/$LIBS/$ORIGINAL", Path::new("/a$LIB/app"));
        assert_eq!(expanded, "/a$LIB/lib64x/$LIBS/$ORIGINAL");
    }

    #[test]
    fn the_cache_offers_the_best_copy_that_the_processor_runs() {
        let root = tempfile::tempdir().unwrap();
        let script =
            "mkdir -p etc opt; echo /opt > etc/ld.so.conf; cc -shared -xc /dev/null -Wl,-soname,libk.so -o opt/libk.so
            for level in v2 v3 v4; do mkdir -p opt/glibc-hwcaps/$level; cp opt/libk.so opt/glibc-hwcaps/$level; done
            /sbin/ldconfig -X -r .";
        assert!(Command::new("sh").args(["-ec", script]).current_dir(&root).status().unwrap().success());
        let loader = SystemLoader {
            subfolders: vec!["glibc-hwcaps/v3".into(), "glibc-hwcaps/v2".into()],
            cache: fs::read(root.path().join("etc/ld.so.cache")).unwrap(),
            ..SystemLoader::default()
        };
        let expected = ["/opt/glibc-hwcaps/v3/libk.so", "/opt/glibc-hwcaps/v2/libk.so", "/opt/libk.so"];
        assert_eq!(loader.cached("libk.so"), expected.map(PathBuf::from));
    }
}
