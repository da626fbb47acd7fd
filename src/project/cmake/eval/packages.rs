//! `find_package`. CUDA is taken to be installed; of any other package that is not known.

use std::path::PathBuf;

use anyhow::Result;

use super::{Arguments, Evaluator};
use crate::project::cmake::language::guard::Guard;

impl Evaluator<'_> {
    pub(super) fn find_package(&mut self, arguments: Arguments) -> Result<()> {
        let (name, is_required) = (arguments.word(0), arguments.has("REQUIRED"));
        let disabled = self.value(&format!("CMAKE_DISABLE_FIND_PACKAGE_{name}"));
        if self.is_true(&disabled) == Guard::ALWAYS {
            return Ok(());
        }
        self.packages.push((name.to_uppercase() + "_", self.event.at));
        match name {
            "CUDA" => self.load_findcuda(is_required),
            // PyTorch's package looks for CUDA and enables it, which its users count on.
            "Torch" | "Caffe2" => {
                self.packages.push(("CUDA_".into(), self.event.at));
                self.set_text("CUDA_FOUND", "TRUE");
                self.languages("enable_language", Arguments(&["CUDA".into()]))?;
                self.has_unread_code = true;
            }
            "CUDAToolkit" => {
                self.cache_tool("CUDAToolkit_NVCC_EXECUTABLE", "nvcc");
                self.packages.push(("CUDA_".into(), self.event.at));
            }
            _ => {
                let wants_module = !arguments.has("CONFIG") && !arguments.has("NO_MODULE");
                let module = self.module(&format!("Find{name}")).filter(|_| wants_module);
                // A module that wraps CMake's own calls find_package again.
                let running = format!("find_package {name}");
                if let Some(file) =
                    module.or_else(|| self.package_file(arguments)).filter(|_| !self.calls.contains(&running))
                {
                    self.calls.push(running);
                    self.run_file(&file)?;
                    self.calls.pop();
                } else {
                    self.has_unread_code = true;
                }
            }
        }
        if is_required || ["CUDA", "CUDAToolkit", "Threads"].contains(&name) {
            self.set_text(&format!("{name}_FOUND"), "TRUE");
        }
        Ok(())
    }

    /// The config file of a package that lies among the project's own sources.
    fn package_file(&mut self, arguments: Arguments) -> Option<PathBuf> {
        let name = arguments.word(0);
        let mut prefixes = vec![self.cached(&format!("{name}_DIR")).value];
        if self.is_bound(&format!("{name}_DIR")).is_possible() {
            prefixes.insert(0, self.value(&format!("{name}_DIR")));
        }
        prefixes.extend(self.value("CMAKE_PREFIX_PATH").items().into_iter().chain(arguments.from(1).iter().cloned()));
        let prefixes = prefixes.iter().filter(|prefix| !prefix.is_empty()).filter_map(|prefix| self.path(prefix));
        let inside = ["", "cmake", name, &format!("lib/cmake/{name}"), &format!("share/{name}")];
        let folders = prefixes
            .filter(|prefix| prefix.starts_with(&self.setup.source))
            .flat_map(|prefix| inside.map(|inside| prefix.join(inside)));
        let names = [format!("{name}Config.cmake"), format!("{}-config.cmake", name.to_lowercase())];
        folders.flat_map(|folder| names.clone().map(|name| folder.join(name))).find(|file| file.is_file())
    }

    pub(super) fn is_of_a_package(&self, name: &str) -> bool {
        let name = name.to_uppercase();
        self.packages.iter().any(|(prefix, _)| name.contains("::") || name.starts_with(prefix.trim_end_matches('_')))
    }
}
