//! From a location as it was typed to the source lines that it means.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::{
    functions,
    program::{ImageView, Program},
};
use crate::base::{location::Location, paths, text};

/// A line of a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    /// Its real path, or the recorded one if it is not on this machine.
    pub file: PathBuf,
    pub line: u32,
    /// Set if a function was asked for, so that its first statement will do.
    pub function: Option<NamedFunction>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct NamedFunction {
    /// The symbols of the only instances that are meant, or their names if inlined. Empty means all on the line.
    pub symbols: Vec<String>,
    /// Whether some of those are inlined, so that their lines are in functions of other names.
    pub is_inlined: bool,
    /// Whether the name is that of a symbol in device code.
    pub is_on_device: bool,
    /// Whether the line may have other instances too, and nothing tells them from the one that is meant.
    pub is_unconfirmed: bool,
}

impl Spot {
    pub fn symbols(&self) -> &[String] {
        self.function.as_ref().map_or(&[], |function| &function.symbols)
    }
}

pub enum Resolved {
    Spots(Vec<Spot>),
    /// A function that this file of the program has, with no line info and no source in sight.
    Symbol {
        artifact: PathBuf,
        device: bool,
    },
    /// With the near matches.
    UnknownFile(Vec<String>),
    UnknownFunction(Vec<String>),
}

pub fn resolve(location: &Location, program: &Program, images: &[ImageView]) -> Result<Resolved> {
    let files = match location.file() {
        None => Vec::new(),
        Some(typed) if typed.is_file() => vec![paths::real(typed)],
        Some(typed) => match files_ending_in(typed, program, images)? {
            Ok(files) => files,
            Err(near) => return Ok(Resolved::UnknownFile(near)),
        },
    };
    match location {
        Location::Line { line, .. } => {
            Ok(Resolved::Spots(files.into_iter().map(|file| Spot { file, line: *line, function: None }).collect()))
        }
        Location::Function { name, .. } => functions::resolve(name, &files, program, images),
    }
}

/// The files that a partial path means, as it does to gdb, or else the near matches.
fn files_ending_in(typed: &Path, program: &Program, images: &[ImageView]) -> Result<Result<Vec<PathBuf>, Vec<String>>> {
    let (name, ending) = (paths::name(typed), paths::resolve(Path::new(""), typed));
    let mut known: BTreeSet<_> =
        images.iter().flat_map(|image| &image.code.files).map(|file| file.path.clone()).collect();
    known.extend(program.host_records(&name)?.into_iter().map(|(_, record)| record.path));
    known.extend(program.sources());
    let ending_alike = |files: &mut dyn Iterator<Item = &PathBuf>| -> BTreeSet<_> {
        files
            .filter(|file| file.ends_with(&ending))
            .map(|file| if file.is_absolute() { paths::real(file) } else { file.clone() })
            .collect()
    };
    let in_program = ending_alike(&mut known.iter());
    let here: BTreeSet<_> = in_program.iter().filter(|file| file.is_file()).cloned().collect();
    let in_project = || ending_alike(&mut program.project.source_files().iter());
    let found = [Some(here)]
        .into_iter()
        .flatten()
        .chain(std::iter::once_with(in_project))
        .chain([in_program])
        .find(|files| !files.is_empty());
    if let Some(files) = found {
        return Ok(Ok(files.into_iter().collect()));
    }
    known.extend(program.project.source_files().iter().cloned());
    let names: Vec<_> = known.iter().map(|file| (paths::name(file), file)).collect();
    let near = text::near_matches(&name, names.iter().map(|(name, _)| name.as_str()));
    let shown = near.iter().flat_map(|near| names.iter().filter(move |(name, _)| name == near));
    Ok(Err(shown.map(|(_, file)| paths::shown(file)).collect()))
}
