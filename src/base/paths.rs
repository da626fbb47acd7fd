//! Comparing and showing paths.

use std::{
    env, fs,
    path::{Component, Path, PathBuf},
    sync::LazyLock,
    time::SystemTime,
};

static CURRENT: LazyLock<PathBuf> = LazyLock::new(|| env::current_dir().unwrap_or_else(|_| "/".into()));

/// The folder of this process. Only `cli`, `report` and the stand-ins for compilers ask: all else is given a folder.
pub fn current() -> &'static Path {
    &CURRENT
}

/// `path` as seen from `base`, with `.` and `..` folded away. The disk is not consulted.
pub fn resolve(base: &Path, path: impl AsRef<Path>) -> PathBuf {
    let mut folded = PathBuf::new();
    for part in base.join(path).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if folded.file_name().is_some() => drop(folded.pop()),
            Component::ParentDir if folded.has_root() => {}
            _ => folded.push(part),
        }
    }
    folded
}

/// `path` with `.` and `..` folded away, and no link followed.
pub fn absolute(path: impl AsRef<Path>) -> PathBuf {
    resolve(current(), path)
}

/// The one name of a file: absolute, with links followed as far as the path exists.
pub fn real(path: impl AsRef<Path>) -> PathBuf {
    let path = current().join(path);
    fs::canonicalize(&path).unwrap_or_else(|_| {
        let folded = absolute(&path);
        match (folded.parent(), folded.file_name()) {
            (Some(folder), Some(name)) => real(folder).join(name),
            _ => folded,
        }
    })
}

/// A path for a report: relative when it lies under the current folder.
pub fn shown(path: &Path) -> String {
    match path.strip_prefix(current()) {
        Ok(inside) if inside.as_os_str().is_empty() => ".".into(),
        Ok(inside) if current().parent().is_some() => inside.display().to_string(),
        _ => path.display().to_string(),
    }
}

/// The way from the folder `base` to `path`, both absolute.
pub fn relative(path: &Path, base: &Path) -> PathBuf {
    let shared = path.components().zip(base.components()).take_while(|(a, b)| a == b).count();
    base.components().skip(shared).map(|_| Component::ParentDir).chain(path.components().skip(shared)).collect()
}

/// The last part of a path, as text.
pub fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Whether two files have one name but for `.so` and a version, as `libk.so` and `libk.so.1.2` do.
pub fn same_library(a: &Path, b: &Path) -> bool {
    name(a).split(".so").next() == name(b).split(".so").next()
}

/// Where the absolute `path` lies when the whole file system is repeated under `top`.
pub fn under(top: &Path, path: &Path) -> PathBuf {
    top.join(path.strip_prefix("/").unwrap_or(path))
}

/// When the file last changed, if it exists.
pub fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|data| data.modified()).ok()
}

pub fn is_fortran(file: &Path) -> bool {
    let extension = file.extension().unwrap_or_default();
    ["f", "f90", "f95", "f03", "f08", "cuf"].iter().any(|own| extension.eq_ignore_ascii_case(own))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dots_fold_without_leaving_the_root() {
        assert_eq!(resolve(Path::new("/a/src"), "../src/./k.cu"), Path::new("/a/src/k.cu"));
        assert_eq!(resolve(Path::new("/a"), "../../k.cu"), Path::new("/k.cu"));
        assert_eq!(resolve(Path::new(""), "../k.cu"), Path::new("../k.cu"));
    }
}
