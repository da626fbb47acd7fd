//! From a location as it was typed to the source lines that it means.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::program::{ImageView, Program, Standing};
use crate::{
    artifact::symbol,
    base::{location::Location, paths, text},
    device::Row,
    project::model::definitions_of,
    source::Side,
};

/// A line of a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    /// Its real path, or the recorded one if it is not on this machine.
    pub file: PathBuf,
    pub line: u32,
    /// Whether a function was asked for, so that its first statement will do.
    pub by_name: bool,
    /// The only instantiations or overloads that are meant. Empty means all.
    pub symbols: Vec<String>,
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
        Location::Line { line, .. } => Ok(Resolved::Spots(
            files.into_iter().map(|file| Spot { file, line: *line, by_name: false, symbols: Vec::new() }).collect(),
        )),
        Location::Function { name, .. } => Search { name, files, program, images }.function(),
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
            .map(|file| if file.is_absolute() { program.project.as_written(file) } else { file.clone() })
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

struct Search<'a> {
    name: &'a str,
    /// The files to look in. Empty means all.
    files: Vec<PathBuf>,
    program: &'a Program<'a>,
    images: &'a [ImageView<'a>],
}

impl Search<'_> {
    /// The GPU comes first: a kernel's host stub has its name too, and so may a function of libc.
    fn function(&self) -> Result<Resolved> {
        let (mut lines, mut symbols, mut blind) = (Vec::new(), BTreeSet::new(), None);
        for image in self.images.iter().filter(|image| image.standing != Standing::Superseded) {
            let place = |row: Row| (image.code.files[row.file].path.clone(), row.line);
            for function in image.code.functions.iter().filter(|function| symbol::is_named(&function.symbol, self.name))
            {
                symbols.insert(function.symbol.clone());
                match Row::entry(&function.rows) {
                    Some(entry) => lines.push(place(entry)),
                    None => blind = Some(Resolved::Symbol { artifact: image.file.artifact.path.clone(), device: true }),
                }
            }
            let inlined = image.code.inlined.iter().filter(|(symbol, _)| symbol::is_named(symbol, self.name));
            lines.extend(inlined.map(|&(_, row)| place(row)));
        }
        let on_device = !lines.is_empty() || blind.is_some();
        for file in self.program.files.iter().filter(|file| file.is_own && !on_device) {
            let host = file.host();
            for (_, addresses) in host.functions(|symbol| symbol::is_named(symbol, self.name)) {
                match host.entry_line(&addresses)? {
                    Some(entry) => lines.push(entry),
                    None => blind = Some(Resolved::Symbol { artifact: file.artifact.path.clone(), device: false }),
                }
            }
        }

        let is_specific = self.name.contains(['<', '(']) || self.name.starts_with("_Z");
        let symbols: Vec<_> = symbols.into_iter().filter(|_| is_specific).collect();
        let mut lines: Vec<_> =
            lines.into_iter().filter_map(|(file, line)| Some((self.wanted_file(&file)?, line))).collect();
        if lines.is_empty() || blind.is_some() {
            self.add_definitions(&mut lines, on_device);
        }
        let spots: BTreeSet<_> = lines
            .into_iter()
            .map(|(file, line)| Spot { file, line, by_name: true, symbols: symbols.clone() })
            .collect();
        Ok(match blind.filter(|_| self.files.is_empty()) {
            _ if !spots.is_empty() => Resolved::Spots(spots.into_iter().collect()),
            Some(symbol) => symbol,
            None => Resolved::UnknownFunction(self.near_matches()),
        })
    }

    fn wanted_file(&self, recorded: &Path) -> Option<PathBuf> {
        let real = self.program.project.as_written(recorded);
        let is_it = |file: &&PathBuf| **file == real || !real.exists() && file.file_name() == real.file_name();
        if self.files.is_empty() { Some(real) } else { self.files.iter().find(is_it).cloned() }
    }

    fn sources(&self) -> Vec<PathBuf> {
        if self.files.is_empty() { self.program.sources() } else { self.files.clone() }
    }

    /// Adds the functions of this name in the sources, which code without line info does not lead to.
    fn add_definitions(&self, lines: &mut Vec<(PathBuf, u32)>, only_device: bool) {
        for file in self.sources() {
            for definition in definitions_of(self.name, &text::read(&file).unwrap_or_default()) {
                let is_known = lines.iter().any(|(known, line)| *known == file && definition.lines().contains(line));
                let is_plain_host = definition.side(Vec::new) == Side::Host && !definition.has_macros();
                if !(is_known || only_device && is_plain_host) {
                    lines.push((file.clone(), definition.brace_line));
                }
            }
        }
    }

    fn near_matches(&self) -> Vec<String> {
        let on_device =
            self.images.iter().flat_map(|image| &image.code.functions).map(|function| function.symbol.clone());
        let own = self.program.files.iter().filter(|file| file.is_own);
        let on_host =
            own.flat_map(|file| file.host().functions(|symbol| !symbol.starts_with("__"))).map(|(symbol, _)| symbol);
        let names: BTreeSet<_> = on_device
            .chain(on_host)
            .map(|symbol| symbol::unqualified(&symbol::plain(&symbol::readable(&symbol))).to_owned())
            .collect();
        let plain = symbol::plain(self.name);
        text::near_matches(
            symbol::unqualified(&plain),
            names.iter().map(String::as_str).filter(|name| !name.starts_with("__")),
        )
        .into_iter()
        .map(String::from)
        .collect()
    }
}
