//! The commands that run other files of the project.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Arguments, Evaluator, FILE};
use crate::{
    base::paths,
    project::cmake::language::{
        guard::Guard,
        value::{Hole, Value, shown},
    },
};

impl Evaluator<'_> {
    pub(super) fn include(&mut self, arguments: Arguments) -> Result<()> {
        let name = arguments.value(0);
        if Path::new(name.text()).file_stem().is_some_and(|stem| stem == "FindCUDA") {
            self.load_findcuda(false);
            return Ok(());
        }
        let own_modules = self.value("CMAKE_ROOT");
        if !own_modules.is_empty() && name.text().starts_with(own_modules.text()) {
            self.load_standard_module(paths::name(Path::new(name.text())).trim_end_matches(".cmake"));
            return Ok(());
        }
        let is_module = name.known().is_some_and(|name| !name.starts_with(['/', '.']) && !name.contains('.'));
        let module = if is_module { self.module(name.text()) } else { None };
        let file = module.or_else(|| self.path(&name));
        let written = file.as_ref().and_then(|file| self.written.get(file)).map(|code| code.given(self.guard));
        match (&file, written) {
            (_, Some(code)) if !self.is_replaying => self.run_code(&code)?,
            (Some(file), _) if file.is_file() => self.run_file(file)?,
            // The modules of CMake and of packages define commands, and what those do is judged at their calls.
            _ if is_module => self.load_standard_module(name.text()),
            _ if arguments.has("OPTIONAL") && name.known().is_some() && self.is_on_disk("EXISTS", &name).is_some() => {}
            _ => self.run_unread_code(),
        }
        if let Some(result) = arguments.after("RESULT_VARIABLE") {
            self.set_path(result.text(), &file.filter(|file| is_module || file.is_file()).unwrap_or("NOTFOUND".into()));
        }
        Ok(())
    }

    /// The project's own module of this name.
    pub(super) fn module(&mut self, name: &str) -> Option<PathBuf> {
        let folders = self.value("CMAKE_MODULE_PATH").items();
        let folders = folders.iter().map(|folder| paths::resolve(self.source_folder(), folder.text()));
        folders.map(|folder| folder.join(format!("{name}.cmake"))).find(|file| file.is_file())
    }

    fn load_standard_module(&mut self, name: &str) {
        self.has_unread_code = true;
        match name {
            "CTest" => self.cache_default("BUILD_TESTING", &"ON".into()),
            "GNUInstallDirs" => self.packages.push(("CMAKE_INSTALL_".into(), self.event.at)),
            _ => self.packages.extend(name.strip_prefix("Find").map(|name| (name.to_uppercase() + "_", self.event.at))),
        }
    }

    pub(super) fn include_guard(&mut self, arguments: Arguments) {
        let file = self.files.get(self.event.at).path.clone();
        let here = if arguments.has("GLOBAL") { 0 } else { self.event.directory };
        let above = self.model.descent(here).map(|entered| entered.directory).chain([here]);
        let earlier = above.filter_map(|directory| self.included.get(&(file.clone(), directory)));
        let was_included = earlier.fold(Guard::NEVER, |any, &guard| any | guard);
        self.included.insert((file, here), was_included | self.guard);
        self.guard = self.guard & !was_included;
    }

    pub(super) fn add_subdirectory(&mut self, arguments: Arguments) -> Result<()> {
        let name = arguments.value(0);
        // The folder's variable is one that a package may have left unset.
        if matches!(name.text(), "" | "EXCLUDE_FROM_ALL" | "SYSTEM") {
            return Ok(());
        }
        match self.path(&name).filter(|folder| folder.join(FILE).is_file()) {
            Some(folder) => {
                let binary = self.binary_folder_for(arguments);
                self.run_directory(&folder, &binary)
            }
            // A package that is downloaded is no part of the project.
            None if name.hole_origin(Hole::Harmless).is_some() => Ok(()),
            None => {
                self.has_unread_code = true;
                let gap = format!("the folder `{}` cannot be read", shown(name.text()));
                self.model.gaps.push((self.event.at, gap));
                Ok(())
            }
        }
    }

    pub(super) fn binary_folder_for(&mut self, arguments: Arguments) -> PathBuf {
        let named = arguments.until(1, &["EXCLUDE_FROM_ALL", "SYSTEM"]).first().map_or(arguments.word(0), Value::text);
        let inside = Path::new(named).strip_prefix(self.source_folder()).unwrap_or(Path::new(named));
        paths::resolve(Path::new(self.value("CMAKE_CURRENT_BINARY_DIR").text()), inside)
    }

    pub(super) fn directory_named(&self, folder: &Value) -> Option<usize> {
        let folder = self.path(folder)?;
        self.model.directories.iter().rposition(|directory| directory.source == folder)
    }

    /// Notes that code has run which could not be read, and which may have added any flag.
    pub(super) fn run_unread_code(&mut self) {
        if self.is_replaying {
            return;
        }
        self.has_unread_code = true;
        let anything = [self.hole(Hole::Wild)];
        self.append_to_directory("DEFINITIONS", &anything);
        let flags = self.value("CUDA_NVCC_FLAGS").extended(&anything);
        self.set("CUDA_NVCC_FLAGS", &flags);
    }

    pub(super) fn declare_content(&mut self, arguments: Arguments) {
        if let Some(folder) = arguments.after("SOURCE_DIR") {
            let key = format!("{{source of {}}}", arguments.word(0).to_lowercase());
            self.global_properties.entry(key).or_insert(folder.clone());
        }
    }

    /// Follows the packages that are on disk already. Nothing is downloaded.
    pub(super) fn make_content_available(&mut self, arguments: Arguments) -> Result<()> {
        for name in arguments.0.iter().map(|name| name.text().to_lowercase()) {
            let downloads = self.setup.binary.join("_deps");
            let local = self.value(&format!("FETCHCONTENT_SOURCE_DIR_{}", name.to_uppercase()));
            let declared = self.global_properties.get(&format!("{{source of {name}}}"));
            let local = Some(&local).filter(|folder| !folder.is_empty()).or(declared);
            let folder = local.and_then(|folder| self.path(folder)).unwrap_or(downloads.join(format!("{name}-src")));
            if !folder.is_dir() {
                self.packages.push((name.to_uppercase() + "_", self.event.at));
            } else if self.included.insert((folder.clone(), 0), self.guard).is_none() {
                self.set_path(&format!("{name}_SOURCE_DIR"), &folder);
                if folder.join(FILE).is_file() {
                    self.run_directory(&folder, &downloads.join(format!("{name}-build")))?;
                }
            }
        }
        Ok(())
    }
}
