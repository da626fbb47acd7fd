//! Finding, in the files that a program loads, the module that a compile made.

use std::{collections::BTreeSet, path::Path};

use anyhow::Result;
use rayon::prelude::*;

use super::symbols::Symbols;
use crate::{
    artifact::{Artifact, Part},
    base::paths,
    build::fingerprint,
    device::ImageKind,
};

/// A module of one of the program's files.
#[derive(Clone, Copy)]
pub struct Module<'a> {
    pub file: &'a Artifact,
    pub part: &'a Part,
}

impl<'a> Module<'a> {
    pub fn all(files: impl IntoIterator<Item = &'a Artifact>) -> Vec<Self> {
        files.into_iter().flat_map(|file| file.parts.iter().map(move |part| Self { file, part })).collect()
    }

    pub fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self.part, other.part)
    }

    /// Those of its last image that can be read.
    pub fn symbols(&self) -> Result<Symbols> {
        let images = &self.part.module.images;
        let last = |kind| images.iter().rposition(|image| image.kind == kind);
        let image = last(ImageKind::Cubin).or_else(|| last(ImageKind::Ptx));
        image.map_or_else(|| Ok(Symbols::default()), |image| Symbols::of(self.file, self.part, image))
    }

    pub fn has_functions(&self) -> bool {
        !self.part.module.images.is_empty() && self.file.code(self.part, 0).is_ok_and(|code| !code.functions.is_empty())
    }

    /// Whether the two have the same code, in an image of a kind and architecture that both have.
    fn has_code_of(&self, other: &Module) -> bool {
        let pair = self.part.module.images.iter().enumerate().find_map(|(own, image)| {
            let is_alike = |found: &crate::device::Image| (found.kind, found.arch) == (image.kind, image.arch);
            Some((own, other.part.module.images.iter().position(is_alike).filter(|_| image.kind.is_readable())?))
        });
        let Some((own, others)) = pair else { return false };
        let kind = self.part.module.images[own].kind;
        match (self.file.image_content(self.part, own), other.file.image_content(other.part, others)) {
            (Ok(own), Ok(others)) => fingerprint::is_same_code(kind, &own, &others),
            _ => false,
        }
    }
}

pub enum Found<'a> {
    /// The modules with that code, one in each file that holds it.
    Modules(Vec<Module<'a>>),
    /// The compile makes no code that runs.
    NoCode,
    Absent,
    /// One file has the same code twice, so that neither can be told to be this compile's.
    Ambiguous,
}

/// Looks among `modules` for the code in `made`: an object, a fatbin or PTX.
pub fn find<'a>(made: &Path, is_relocatable: bool, modules: &[Module<'a>]) -> Result<Found<'a>> {
    let made = Artifact::open(made)?;
    let own = Module::all([&made]);
    let Some(own) = own.iter().find(|own| !own.part.module.images.is_empty()) else { return Ok(Found::NoCode) };
    if !is_relocatable && own.symbols()?.kernels.is_empty() {
        return Ok(Found::NoCode);
    }
    let is_it = |module: &&Module| module.part.module.relocatable == is_relocatable && module.has_code_of(own);
    let found: Vec<Module<'a>> = modules.par_iter().filter(is_it).copied().collect();
    let is_twice = found.windows(2).any(|pair| std::ptr::eq(pair[0].file, pair[1].file));
    Ok(match () {
        () if is_twice => Found::Ambiguous,
        () if found.is_empty() => Found::Absent,
        () => Found::Modules(found),
    })
}

/// The id that nvcc gave to the module of `source`, if the names of only one module show such an id.
pub fn id_of(source: &Path, modules: &[Module]) -> Option<String> {
    let name: String = paths::name(source).chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    let mark = format!("_{}_{name}_", name.len());
    let symbols: Vec<_> = modules.par_iter().filter_map(|module| module.symbols().ok()).collect();
    let mut ids: Vec<_> = symbols.iter().flat_map(Symbols::module_ids).filter(|id| id.contains(&mark)).collect();
    ids.sort_unstable();
    ids.dedup();
    ids.pop().filter(|_| ids.is_empty()).map(String::from)
}

/// The `__CUDA_ARCH_LIST__` of these modules, if their names show just one.
pub fn architecture_list(modules: &[Module]) -> Option<String> {
    let lists: BTreeSet<_> = modules.iter().filter_map(|module| module.symbols().ok()?.architecture_list()).collect();
    lists.first().filter(|_| lists.len() == 1).cloned()
}
