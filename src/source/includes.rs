//! Following `#include` lines.

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use crate::base::{paths, text};

/// Every header that `source` may include, directly or not, from beside the includer or from
/// `folders`. Conditions are not evaluated, so the compiler may read fewer.
pub fn reachable(source: &Path, folders: &[PathBuf]) -> Vec<PathBuf> {
    let mut found = BTreeSet::new();
    let mut pending = vec![source.to_owned()];
    while let Some(file) = pending.pop() {
        for name in text::read(&file).unwrap_or_default().lines().filter_map(included_name) {
            let searched = file.parent().into_iter().chain(folders.iter().map(PathBuf::as_path));
            let header = searched.map(|folder| folder.join(name)).find(|header| header.is_file()).map(paths::real);
            pending.extend(header.filter(|header| found.insert(header.clone())));
        }
    }
    found.into_iter().collect()
}

/// Those `among` the files that may include one of `files`, directly or not. Only names are
/// compared, so that no search path is needed and none is missed.
pub fn includers(files: &[PathBuf], among: &[PathBuf]) -> Vec<PathBuf> {
    let mut by_name: HashMap<String, Vec<&PathBuf>> = HashMap::new();
    for file in among.iter().filter(|_| !files.is_empty()) {
        for name in text::read(file).unwrap_or_default().lines().filter_map(included_name) {
            by_name.entry(paths::name(Path::new(name))).or_default().push(file);
        }
    }
    let (mut found, mut pending) = (BTreeSet::new(), Vec::from_iter(files));
    while let Some(file) = pending.pop() {
        pending.extend(
            by_name.remove(&paths::name(file)).into_iter().flatten().filter(|includer| found.insert(*includer)),
        );
    }
    found.into_iter().cloned().collect()
}

/// `files`, and those `among` the files that they may include, directly or not. Only names are compared.
pub fn included_among(files: &[PathBuf], among: &[PathBuf]) -> Vec<PathBuf> {
    let mut by_name: HashMap<String, Vec<&PathBuf>> = HashMap::new();
    among.iter().for_each(|file| by_name.entry(paths::name(file)).or_default().push(file));
    let (mut found, mut pending) = (BTreeSet::from_iter(files), Vec::from_iter(files));
    while let Some(file) = pending.pop() {
        for name in text::read(file).unwrap_or_default().lines().filter_map(included_name) {
            let namesakes = by_name.remove(&paths::name(Path::new(name))).unwrap_or_default();
            pending.extend(namesakes.into_iter().filter(|header| found.insert(*header)));
        }
    }
    found.into_iter().cloned().collect()
}

pub fn included_name(line: &str) -> Option<&str> {
    let operand = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?;
    operand.trim_start().strip_prefix(['"', '<'])?.split(['"', '>']).next()
}

/// For each header that is not beside its includer or in an `installed` folder, the folder of the nearest file of that name.
pub fn guessed_folders(source: &Path, among: &[PathBuf], installed: &[PathBuf]) -> Vec<PathBuf> {
    let nearness = |file: &&PathBuf| file.components().zip(source.components()).take_while(|(a, b)| a == b).count();
    let mut folders = Vec::<PathBuf>::new();
    let (mut pending, mut seen) = (vec![source.to_owned()], BTreeSet::new());
    while let Some(file) = pending.pop() {
        for name in text::read(&file).unwrap_or_default().lines().filter_map(included_name) {
            let searched = file.parent().into_iter().chain(folders.iter().map(PathBuf::as_path));
            let mut header = searched.map(|folder| folder.join(name)).find(|header| header.is_file());
            if header.is_none() && !installed.iter().any(|folder| folder.join(name).exists()) {
                header = among.iter().filter(|file| file.ends_with(name)).max_by_key(nearness).cloned();
                folders.extend(
                    header.as_ref().and_then(|it| it.ancestors().nth(Path::new(name).iter().count())).map(Into::into),
                );
            }
            pending.extend(header.map(paths::real).filter(|header| seen.insert(header.clone())));
        }
    }
    folders
}
