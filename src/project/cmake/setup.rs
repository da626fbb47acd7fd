//! What CMake is given from outside the project: the cache, presets, `-D` and the configuration.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::{
    language::{files::Files, value::Value},
    presets::Preset,
};
pub use crate::project::query::BUILD_TYPE;
use crate::{
    base::paths,
    project::{
        query::Settings,
        recorded::{BuildFolder, Cache},
    },
};

/// The configurations that CMake knows by itself.
pub const CONFIGURATIONS: [&str; 4] = ["Debug", "RelWithDebInfo", "Release", "MinSizeRel"];

#[derive(Clone, Debug, Default)]
pub struct Setup {
    pub source: PathBuf,
    /// The build folder. Without one, this is a folder that does not exist.
    pub binary: PathBuf,
    pub is_configured: bool,
    /// Whether the C++ compiler is known to hand its sources to nvcc.
    pub compiles_cxx_as_cuda: bool,
    pub cache: BTreeMap<String, Value>,
    /// What a preset adds to the environment.
    pub environment: BTreeMap<String, String>,
    pub preset: Option<String>,
    /// The configuration to judge. It is empty in a build folder that was given no build type.
    pub configuration: String,
}

impl Setup {
    /// The project as its build folder and then `settings` configure it.
    pub fn new(source: &Path, build: Option<&BuildFolder>, settings: &Settings, files: &Files) -> Result<Self> {
        let usual = settings.usual_configuration();
        let Some(build) = build else {
            let binary = source.join("cubreak-unbuilt");
            let setup = Self { source: source.into(), binary, configuration: usual.into(), ..Self::default() };
            return setup.adjusted(settings, files);
        };
        let file = files.data(&build.path.join(Cache::FILE))?;
        let entries = build.cache.iter().flat_map(|cache| &cache.entries);
        let cache = entries.map(|(name, entry)| {
            // Only flags are ever pointed at.
            let origin = (name.contains("CUDA") || name == BUILD_TYPE).then(|| file.line(entry.line));
            (name.clone(), Value::derived(&entry.value, origin))
        });
        let (source, binary) = (source.into(), build.path.clone());
        let mut setup = Self { source, binary, is_configured: true, cache: cache.collect(), ..Self::default() };
        setup.credit_preset(files);
        setup.configuration = if setup.is_multi_config() { usual } else { setup.cached(BUILD_TYPE) }.into();
        setup.adjusted(settings, files)
    }

    /// Makes the cache's values point into the preset that the build folder was configured with, if one fits.
    fn credit_preset(&mut self, files: &Files) {
        let fits = |name: &String| {
            Preset::load(&self.source, name).is_ok_and(|preset| {
                let mut flags =
                    preset.variables.iter().filter(|(name, _)| name.contains("CUDA_FLAGS") || *name == BUILD_TYPE);
                preset.binary_dir.is_some_and(|folder| paths::real(folder) == self.binary)
                    && flags.all(|(name, (value, _))| self.cached(name) == value)
            })
        };
        let name = Preset::names(&self.source).unwrap_or_default().into_iter().find(fits);
        if let Some(mut credited) = name.and_then(|name| self.with_preset(&name, files).ok()) {
            credited.cache.retain(|name, value| self.cache.get(name).is_some_and(|own| own.text() == value.text()));
            self.cache.append(&mut credited.cache);
            (self.preset, self.environment) = (credited.preset, credited.environment);
        }
    }

    fn adjusted(mut self, settings: &Settings, files: &Files) -> Result<Self> {
        if let Some(name) = &settings.preset {
            self = self.with_preset(name, files)?;
            // A preset is one whole way to configure, so with no build type it gives none.
            if !self.is_multi_config() {
                let given = self.cache.get(BUILD_TYPE).map(Value::text);
                self.configuration =
                    given.or(self.environment.get(BUILD_TYPE).map(String::as_str)).unwrap_or_default().into();
            }
        }
        let setup = settings.definitions.iter().fold(self, |setup, (name, value)| setup.with(name, value));
        let configuration = settings.configuration.as_ref().unwrap_or(&setup.configuration);
        Ok(setup.with(BUILD_TYPE, configuration))
    }

    pub fn with_preset(&self, name: &str, files: &Files) -> Result<Self> {
        let (preset, mut setup) = (Preset::load(&self.source, name)?, self.clone());
        setup.cache.extend(preset.generator.map(|name| ("CMAKE_GENERATOR".into(), name.as_str().into())));
        for (variable, (value, place)) in preset.variables {
            if variable == BUILD_TYPE {
                setup.configuration = value.clone();
            }
            let origin = place.line.map(|line| Ok::<_, anyhow::Error>(files.data(&place.file)?.line(line)));
            setup.cache.insert(variable, Value::derived(&value, origin.transpose()?));
        }
        setup.environment = preset.environment;
        setup.preset = Some(name.into());
        Ok(setup)
    }

    /// The same setup with one more `-D`. A build type also chooses the configuration to judge.
    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut setup = self.clone();
        if name == BUILD_TYPE {
            setup.configuration = value.into();
        }
        if self.cache.get(name).is_none_or(|old| old.text() != value) && !(name == BUILD_TYPE && self.is_multi_config())
        {
            setup.cache.insert(name.into(), value.into());
        }
        setup
    }

    pub fn cached(&self, name: &str) -> &str {
        self.cache.get(name).map_or("", Value::text)
    }

    pub fn is_multi_config(&self) -> bool {
        ["Multi-Config", "Visual Studio", "Xcode"].iter().any(|name| self.cached("CMAKE_GENERATOR").contains(name))
    }

    pub fn is_debug(&self) -> bool {
        self.configuration.eq_ignore_ascii_case("Debug")
    }
}
