//! What a program is likely to open by itself, when no location says where to look.

use std::{collections::BTreeSet, path::PathBuf};

use super::Program;
use crate::{
    artifact::{Artifact, Inventory, Kind},
    base::{location::Location, paths},
};

/// How many of a file's kernels are looked for in the sources.
const MAX_TRIED: usize = 8;

impl Program<'_> {
    /// One kernel of each library or file of device code that has its source in the project, if the program names that
    /// file or has no kernel of its own.
    pub fn kernel_of_each_plugin(&self) -> Vec<Location> {
        let is_likely = |file: &PathBuf| !self.has(file) && (!self.has_own_kernels() || self.names(&paths::name(file)));
        let files = self.project.built_files().into_iter().chain(self.project.device_files()).filter(is_likely);
        let mut kernels = Vec::new();
        for kernel in files.filter_map(|file| self.kernel_with_source(&Artifact::open(&file).ok()?)) {
            if !kernels.contains(&kernel) && self.assess(&kernel, None).is_ok_and(|found| !found.plugins.is_empty()) {
                kernels.push(kernel);
            }
        }
        kernels
    }

    fn kernel_with_source(&self, file: &Artifact) -> Option<Location> {
        let can_be_opened = matches!(file.kind, Kind::SharedLibrary | Kind::DeviceCode);
        let images = can_be_opened.then(|| Inventory::take(file, None))?.ok()?.images;
        let kernels = images.into_iter().flat_map(|image| image.functions).filter(|function| function.kernel);
        // Those of template libraries have long names.
        let names = BTreeSet::from_iter(kernels.map(|kernel| (kernel.name.len(), kernel.name)));
        let mut shortest = names.into_iter().take(MAX_TRIED).map(|(_, name)| Location::Function { file: None, name });
        shortest.find(|kernel| !self.project.files_meant_by(kernel).is_empty())
    }
}
