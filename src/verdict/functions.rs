//! From a function's name to its first lines, by way of the program's symbols or else its sources.

use std::{
    cell::OnceCell,
    collections::BTreeSet,
    ops::RangeInclusive,
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::{
    declared,
    program::{ImageView, Program, Standing},
    resolve::{NamedFunction, Resolved, Spot},
};
use crate::{
    artifact::{
        name::{Match, Name, Part},
        symbol,
    },
    base::{level::DebugLevel, paths, text},
    device::Row,
    project::model::definitions_of,
    source::Definition,
};

/// The most instances that are offered in place of one that is not there.
const MAX_SUGGESTIONS: usize = 8;

/// A function of the program whose unqualified name is the one that was typed.
struct Candidate<'a> {
    symbol: String,
    artifact: &'a Path,
    is_on_device: bool,
    is_inlined: bool,
    /// Whether any other instance of it would have a symbol too, as one that was inlined unseen has not.
    is_conclusive: bool,
    /// Its first statement, if it has line info.
    entry: Option<(PathBuf, u32)>,
}

struct Search<'a> {
    typed: &'a str,
    name: Name,
    /// The files to look in. Empty means all.
    files: &'a [PathBuf],
    program: &'a Program<'a>,
    images: &'a [ImageView<'a>],
    definitions: OnceCell<Vec<(PathBuf, Definition)>>,
}

pub fn resolve(typed: &str, files: &[PathBuf], program: &Program, images: &[ImageView]) -> Result<Resolved> {
    Search { typed, name: Name::parse(typed), files, program, images, definitions: OnceCell::new() }.resolve()
}

impl<'a> Search<'a> {
    /// The GPU comes first: a kernel's host stub has its name too, and so may a function of libc.
    fn resolve(&self) -> Result<Resolved> {
        let mut candidates = self.on_device();
        let mut named = self.named_among(&candidates);
        if named.is_empty() {
            let (first, on_host) = (candidates.len(), self.on_host()?);
            named = self.named_among(&on_host).iter().map(|at| first + at).collect();
            candidates.extend(on_host);
        }
        if self.is_only_in_macro(&candidates) {
            (candidates, named) = Default::default();
        }
        let named: Vec<_> = named.into_iter().map(|at| &candidates[at]).collect();
        let mut spots = BTreeSet::new();
        for candidate in &named {
            let Some(entry @ (file, line)) = &candidate.entry else { continue };
            let function = Some(NamedFunction {
                is_on_device: candidate.is_on_device,
                ..self.selection(Some(entry), &named, &candidates)
            });
            spots.extend(self.wanted_file(file).map(|file| Spot { file, line: *line, function }));
        }
        let without_lines = named.iter().find(|candidate| candidate.entry.is_none());
        if spots.is_empty() || without_lines.is_some() {
            let is_in_scope = |found: &Definition| declared::is_in_scope(&self.name, found);
            let any_is_in_scope = self.definitions().iter().any(|(_, found)| is_in_scope(found));
            let is_unconfirmed = self.name.is_specific() || !any_is_in_scope;
            let is_absent = without_lines.is_none() && candidates.iter().any(|other| other.is_conclusive);
            if is_unconfirmed && is_absent {
                return Ok(Resolved::UnknownFunction(signatures(&candidates)));
            }
            let only_device = named.iter().any(|candidate| candidate.is_on_device);
            for (file, found) in self.definitions().iter().filter(|(_, found)| !any_is_in_scope || is_in_scope(found)) {
                let is_known = spots.iter().any(|spot| spot.file == *file && found.lines().contains(&spot.line));
                if !is_known && (!only_device || found.has_macros()) {
                    let function = Some(NamedFunction {
                        is_unconfirmed,
                        is_on_device: only_device,
                        ..self.selection(None, &named, &candidates)
                    });
                    spots.insert(Spot { file: file.clone(), line: found.brace_line, function });
                }
            }
        }
        Ok(match without_lines.filter(|_| self.files.is_empty()) {
            _ if !spots.is_empty() => Resolved::Spots(spots.into_iter().collect()),
            Some(found) => Resolved::Symbol { artifact: found.artifact.into(), device: found.is_on_device },
            None if candidates.is_empty() => Resolved::UnknownFunction(self.near_matches()),
            None => Resolved::UnknownFunction(signatures(&candidates)),
        })
    }

    /// How to break in the `named` functions that start at `entry`, and in none of the other candidates.
    fn selection(&self, entry: Option<&(PathBuf, u32)>, named: &[&Candidate], all: &[Candidate]) -> NamedFunction {
        let here: Vec<_> = named.iter().filter(|own| own.entry.is_none() || own.entry.as_ref() == entry).collect();
        let is_inlined = here.iter().any(|own| own.is_inlined);
        let is_rival = |other: &&Candidate| {
            named.iter().all(|own| own.symbol != other.symbol && own.is_on_device == other.is_on_device)
                // The first line of an inlined function may be that of one which it inlines in turn.
                && (is_inlined || entry.is_some() && other.entry.as_ref() == entry)
        };
        let rivals: Vec<_> = all.iter().filter(is_rival).collect();
        // An optimiser may have inlined other instances unseen, so a symbol is surer than the line.
        let has_symbols = !is_inlined && here.iter().all(|own| symbol::is_mangled(&own.symbol));
        if rivals.is_empty() && !(self.name.is_specific() && has_symbols) {
            return NamedFunction::default();
        }
        // cuda-gdb finds an inlined instance in a module that loads later by its mangled name alone.
        let selector = |own: &&&Candidate| {
            let is_shared = || rivals.iter().any(|other| symbol::is_named(&other.symbol, &own.symbol));
            (!own.is_inlined || symbol::is_mangled(&own.symbol) || !is_shared()).then(|| own.symbol.clone())
        };
        let symbols: Option<BTreeSet<_>> = here.iter().map(selector).collect();
        let is_unconfirmed = symbols.is_none();
        NamedFunction {
            symbols: symbols.into_iter().flatten().collect(),
            is_inlined,
            is_unconfirmed,
            is_on_device: false,
        }
    }

    /// Tests a symbol for the typed name's last word alone.
    fn is_candidate(&self) -> impl Fn(&str) -> bool {
        let word = Name { is_absolute: false, parts: vec![Part { word: self.name.word().into(), ..Part::default() }] };
        move |symbol| symbol == self.typed || word.names(symbol, Match::Abbreviated)
    }

    fn on_device(&self) -> Vec<Candidate<'a>> {
        let (mut found, is_candidate) = (Vec::new(), self.is_candidate());
        for image in self.images.iter().filter(|image| image.standing != Standing::Superseded) {
            let candidate = |symbol: &String, entry: Option<Row>, is_inlined, is_conclusive| Candidate {
                symbol: symbol.clone(),
                artifact: &image.file.artifact.path,
                is_on_device: true,
                is_inlined,
                is_conclusive,
                entry: entry.map(|row| (image.code.files[row.file].path.clone(), row.line)),
            };
            for function in image.code.functions.iter().filter(|function| is_candidate(&function.symbol)) {
                let is_conclusive = function.is_kernel || function.level == DebugLevel::Full;
                found.push(candidate(&function.symbol, Row::entry(&function.rows), false, is_conclusive));
            }
            let inlined = image.code.inlined.iter().filter(|(symbol, _)| is_candidate(symbol));
            found.extend(inlined.map(|(symbol, row)| candidate(symbol, Some(*row), true, true)));
        }
        found
    }

    fn on_host(&self) -> Result<Vec<Candidate<'a>>> {
        let (mut found, is_candidate) = (Vec::new(), self.is_candidate());
        for file in self.program.files.iter().filter(|file| file.is_own) {
            let (host, artifact) = (file.host(), &*file.artifact.path);
            // GCC moves a function's unlikely paths to a symbol of their own.
            for (symbol, addresses) in host.functions(|symbol| !symbol.ends_with(".cold") && is_candidate(symbol)) {
                let entry = host.entry_line(&addresses)?;
                let is_conclusive = entry.is_some();
                found.push(Candidate {
                    symbol,
                    artifact,
                    is_on_device: false,
                    is_inlined: false,
                    is_conclusive,
                    entry,
                });
            }
        }
        Ok(found)
    }

    /// The positions of the candidates that the name means, by the first reading of it that means any.
    fn named_among(&self, candidates: &[Candidate]) -> Vec<usize> {
        let passing = |test: &dyn Fn(&Candidate) -> bool| {
            Some((0..candidates.len()).filter(|&at| test(&candidates[at])).collect::<Vec<_>>())
                .filter(|found| !found.is_empty())
        };
        let as_declared = |how| {
            let readings = self.definitions().iter().flat_map(|(file, found)| {
                declared::readings(&self.name, found).into_iter().map(move |name| (name, file, found.lines()))
            });
            let readings: Vec<_> = readings.collect();
            passing(&|candidate| {
                readings.iter().any(|(name, file, lines)| {
                    name.names(&candidate.symbol, how) && self.may_be_in(candidate, file, lines)
                })
            })
        };
        let by = |how| passing(&|candidate| self.name.names(&candidate.symbol, how)).or_else(|| as_declared(how));
        let is_symbol = |candidate: &Candidate| self.typed.starts_with('_') && candidate.symbol == self.typed;
        let found = || passing(&is_symbol).or_else(|| by(Match::Exact)).or_else(|| by(Match::Abbreviated));
        if candidates.is_empty() { Vec::new() } else { found().unwrap_or_default() }
    }

    fn may_be_in(&self, candidate: &Candidate, file: &Path, lines: &RangeInclusive<u32>) -> bool {
        candidate.entry.as_ref().is_none_or(|(own, line)| own.file_name() == file.file_name() && lines.contains(line))
    }

    /// Whether the project defines the name through a macro, and only other people's code has it as a symbol.
    fn is_only_in_macro(&self, candidates: &[Candidate]) -> bool {
        let project = self.program.project;
        let is_own = |(file, _): &(PathBuf, u32)| paths::real(file).starts_with(&project.root);
        !candidates.iter().filter_map(|candidate| candidate.entry.as_ref()).any(is_own)
            && self.definitions().first().is_some_and(|(_, found)| found.name != self.name.word())
    }

    fn wanted_file(&self, recorded: &Path) -> Option<PathBuf> {
        let real = paths::real(recorded);
        let is_it = |file: &&PathBuf| **file == real || !real.exists() && file.file_name() == real.file_name();
        if self.files.is_empty() { Some(real) } else { self.files.iter().find(is_it).cloned() }
    }

    /// The functions of this unqualified name in the sources, or else those that a macro defines under it.
    fn definitions(&self) -> &[(PathBuf, Definition)] {
        self.definitions.get_or_init(|| {
            let sources = if self.files.is_empty() { self.program.sources() } else { self.files.to_vec() };
            let in_file = |file: PathBuf| {
                let found = definitions_of(self.typed, &text::read(&file).unwrap_or_default());
                found.into_iter().map(move |found| (file.clone(), found))
            };
            let (written, in_macros): (Vec<_>, _) =
                sources.into_iter().flat_map(in_file).partition(|(_, found)| found.name == self.name.word());
            if written.is_empty() { in_macros } else { written }
        })
    }

    fn near_matches(&self) -> Vec<String> {
        let on_device =
            self.images.iter().flat_map(|image| &image.code.functions).map(|function| function.symbol.clone());
        let own = self.program.files.iter().filter(|file| file.is_own);
        let on_host =
            own.flat_map(|file| file.host().functions(|symbol| !symbol.starts_with("__"))).map(|(symbol, _)| symbol);
        let word = |symbol: String| symbol::unqualified(&symbol::plain(&symbol::readable(&symbol))).to_owned();
        let words: BTreeSet<_> = on_device.chain(on_host).map(word).filter(|word| !word.starts_with("__")).collect();
        text::near_matches(self.name.word(), words.iter().map(String::as_str)).into_iter().map(String::from).collect()
    }
}

/// The candidates' names in full, as they can be typed.
fn signatures(candidates: &[Candidate]) -> Vec<String> {
    let is_on_device = candidates.iter().any(|candidate| candidate.is_on_device);
    let listed = candidates.iter().filter(|candidate| candidate.is_on_device == is_on_device);
    let distinct: BTreeSet<_> = listed.map(|candidate| symbol::signature(&candidate.symbol)).collect();
    distinct.into_iter().take(MAX_SUGGESTIONS).collect()
}
