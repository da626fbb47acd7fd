//! `project`, `enable_language` and policies, and what CMake knows of the machine.

use std::{env, path::Path};

use anyhow::Result;

use super::{Arguments, Evaluator, compare_versions};
use crate::{
    base::paths,
    project::cmake::{
        language::{
            guard::Guard,
            value::{Hole, Value},
        },
        setup::{BUILD_TYPE, CONFIGURATIONS},
    },
};

/// The CMake that is assumed where no build folder names one.
const ASSUMED_VERSION: [&str; 3] = ["4", "0", "0"];
/// Policies follow scopes much as variables do, so they are kept under names that no project can write.
const POLICY_VERSION: &str = "{policy version}";

impl Evaluator<'_> {
    pub(super) fn describe_platform(&mut self) {
        let setup = self.setup;
        self.set_path("CMAKE_SOURCE_DIR", &setup.source);
        self.set_path("CMAKE_HOME_DIRECTORY", &setup.source);
        self.set_path("CMAKE_BINARY_DIR", &setup.binary);
        let mut version = ASSUMED_VERSION;
        for (number, part) in version.iter_mut().zip(["MAJOR", "MINOR", "PATCH"]) {
            *number = setup.cache.get(&format!("CMAKE_CACHE_{part}_VERSION")).map_or(number, Value::text);
            self.set_text(&format!("CMAKE_{part}_VERSION"), number);
        }
        self.set_text("CMAKE_VERSION", &version.join("."));
        for name in ["UNIX", "LINUX", "CMAKE_HOST_UNIX", "CMAKE_HOST_LINUX"] {
            self.set_text(name, "1");
        }
        self.set_text("CMAKE_HOST_SYSTEM_NAME", "Linux");
        self.set_text("CMAKE_HOST_SYSTEM_PROCESSOR", env::consts::ARCH);

        self.cache_default("CMAKE_GENERATOR", &"Unix Makefiles".into());
        self.cache_default("CMAKE_INSTALL_PREFIX", &"/usr/local".into());
        for tool in ["COMMAND", "ROOT", "STRIP"] {
            self.cache_tool(&format!("CMAKE_{tool}"), &tool.to_lowercase());
        }
        self.global_properties.insert("GENERATOR_IS_MULTI_CONFIG".into(), Guard::from(setup.is_multi_config()).into());
    }

    /// Caches the path of a program that is taken to be installed somewhere.
    pub(super) fn cache_tool(&mut self, variable: &str, program: &str) {
        let path = Value::join([&self.hole(Hole::Harmless), &program.into()], "/");
        self.cache_default(variable, &path);
    }

    pub(super) fn policies(&mut self, arguments: Arguments) {
        match arguments.word(0) {
            "VERSION" => {
                let (minimum, newest) =
                    arguments.word(1).split_once("...").unwrap_or((arguments.word(1), arguments.word(1)));
                self.set_text("CMAKE_MINIMUM_REQUIRED_VERSION", minimum);
                self.set_text(POLICY_VERSION, newest);
            }
            "SET" => self.set(&format!("{{{}}}", arguments.word(1)), &arguments.value(2)),
            "GET" => self.unknown_outputs(Arguments(arguments.from(2)), Hole::Harmless),
            _ => {}
        }
    }

    pub(super) fn policy_is_new(&mut self, policy: &str, since: &str) -> bool {
        match self.value(&format!("{{{policy}}}")).text() {
            "" => {
                compare_versions(self.value(POLICY_VERSION).text(), since).is_ge()
                    || self.value(&format!("CMAKE_POLICY_DEFAULT_{policy}")).text() == "NEW"
            }
            setting => setting == "NEW",
        }
    }

    pub(super) fn project(&mut self, arguments: Arguments) -> Result<()> {
        const VALUED: [&str; 5] = ["VERSION", "DESCRIPTION", "HOMEPAGE_URL", "COMPAT_VERSION", "SPDX_LICENSE"];
        let name = arguments.word(0);
        self.include_each("CMAKE_PROJECT_INCLUDE_BEFORE")?;
        let is_top = self.event.directory == 0;
        let mut facts = vec![
            ("SOURCE_DIR".to_owned(), self.value("CMAKE_CURRENT_SOURCE_DIR")),
            ("BINARY_DIR".into(), self.value("CMAKE_CURRENT_BINARY_DIR")),
            ("IS_TOP_LEVEL".into(), if is_top { "ON" } else { "OFF" }.into()),
        ];
        facts.iter().for_each(|(fact, value)| self.store_in_cache(&format!("{name}_{fact}"), value, self.guard));
        if let Some(version) = arguments.after("VERSION") {
            let parts = ["MAJOR", "MINOR", "PATCH", "TWEAK"].into_iter().zip(version.text().split('.'));
            facts.extend(parts.map(|(part, number)| (format!("VERSION_{part}"), number.into())));
            facts.push(("VERSION".into(), version.clone()));
        }
        for (fact, value) in &facts {
            self.set(&format!("PROJECT_{fact}"), value);
            self.set(&format!("{name}_{fact}"), value);
            if is_top && fact.starts_with("VERSION") {
                self.set(&format!("CMAKE_PROJECT_{fact}"), value);
            }
        }
        self.set("PROJECT_NAME", &arguments.value(0));
        if is_top {
            self.store_in_cache("CMAKE_PROJECT_NAME", &arguments.value(0), self.guard);
        }
        let is_language =
            |&at: &usize| !VALUED.contains(&arguments.word(at)) && !VALUED.contains(&arguments.word(at - 1));
        let mut languages: Vec<_> = (1..arguments.0.len()).filter(is_language).map(|at| arguments.value(at)).collect();
        if languages.is_empty() {
            languages = vec!["C".into(), "CXX".into()];
        }
        self.languages("project", Arguments(&languages))?;
        self.include_each("CMAKE_PROJECT_INCLUDE")?;
        self.include_each(&format!("CMAKE_PROJECT_{name}_INCLUDE"))
    }

    fn include_each(&mut self, variable: &str) -> Result<()> {
        self.value(variable).items().into_iter().try_for_each(|file| self.include(Arguments(&[file])))
    }

    pub(super) fn languages(&mut self, command: &str, languages: Arguments) -> Result<()> {
        if command == "check_language" {
            match languages.word(0) {
                "CUDA" => self.cache_tool("CMAKE_CUDA_COMPILER", "nvcc"),
                other => {
                    let compiler = self.hole(Hole::Harmless);
                    self.cache_default(&format!("CMAKE_{other}_COMPILER"), &compiler);
                }
            }
            return Ok(());
        }
        if self.is_bound("CMAKE_SYSTEM_LOADED") != Guard::ALWAYS {
            self.load_system()?;
        }
        self.enabled_languages.extend(languages.0.iter().map(|language| language.text().into()));
        for language in languages.0.iter().filter(|language| ["C", "CXX", "CUDA"].contains(&language.text())) {
            let outer = self.guard;
            self.guard = outer & language.exists();
            self.enable(language.text())?;
            self.guard = outer;
        }
        Ok(())
    }

    fn load_system(&mut self) -> Result<()> {
        self.set_text("CMAKE_SYSTEM_LOADED", "1");
        let named = Some(self.value("CMAKE_TOOLCHAIN_FILE")).filter(|file| !file.is_empty());
        if let Some(file) = named.or_else(|| self.environment_variable("CMAKE_TOOLCHAIN_FILE")) {
            self.include(Arguments(&[file]))?;
        }
        self.include_each("CMAKE_PROJECT_TOP_LEVEL_INCLUDES")?;
        for (name, value) in [("NAME", "Linux"), ("PROCESSOR", env::consts::ARCH)] {
            if self.value(&format!("CMAKE_SYSTEM_{name}")).is_empty() {
                self.set_text(&format!("CMAKE_SYSTEM_{name}"), value);
            }
        }
        self.set_text("CMAKE_SIZEOF_VOID_P", "8");
        match self.setup.is_multi_config() {
            true => self.cache_default("CMAKE_CONFIGURATION_TYPES", &"Debug;Release;RelWithDebInfo".into()),
            false => self.cache_default(BUILD_TYPE, &Value::default()),
        }
        Ok(())
    }

    fn enable(&mut self, language: &str) -> Result<()> {
        let is_cuda = language == "CUDA";
        let variable = |suffix: &str| format!("CMAKE_{language}_{suffix}");
        if is_cuda {
            let (first, before) = self.model.language.unwrap_or((self.event, Guard::NEVER));
            self.model.language = Some((first, before | self.guard));
        }
        if self.is_bound(&variable("COMPILER_LOADED")) == Guard::ALWAYS {
            return Ok(());
        }
        self.set_text(&variable("COMPILER_LOADED"), "1");
        let enabled = self.global_properties.entry("ENABLED_LANGUAGES".into()).or_default();
        *enabled = enabled.extended(&[Value::from(language).under(self.guard)]);
        self.identify_compiler(language);
        let given =
            if self.setup.is_configured { None } else { self.environment_variable(&format!("{language}FLAGS")) };
        let defaults = ["-g", "-O2 -g -DNDEBUG", "-O3 -DNDEBUG", "-O1 -DNDEBUG"];
        let per_configuration =
            CONFIGURATIONS.iter().zip(defaults).map(|(name, flags)| (format!("_{name}"), flags.into()));
        let suffixes: Vec<_> = per_configuration.chain([(String::new(), given.unwrap_or_default())]).collect();
        for (suffix, flags) in &suffixes {
            let name = variable(&format!("FLAGS{}_INIT", suffix.to_uppercase()));
            let initial = Value::join([&self.read(&name), flags], " ");
            self.set(&name, &initial.trimmed());
        }
        self.include_each("CMAKE_USER_MAKE_RULES_OVERRIDE")?;
        self.include_each(&format!("CMAKE_USER_MAKE_RULES_OVERRIDE_{language}"))?;
        for (suffix, _) in &suffixes {
            let name = variable(&format!("FLAGS{}", suffix.to_uppercase()));
            let initial = self.value(&format!("{name}_INIT"));
            self.cache_default(&name, &initial);
        }
        if is_cuda && self.value("CMAKE_CUDA_ARCHITECTURES").is_empty() && !self.setup.is_configured {
            match self.environment_variable("CUDAARCHS") {
                Some(named) => self.cache_default("CMAKE_CUDA_ARCHITECTURES", &named),
                None if self.policy_is_new("CMP0104", "3.18") => {
                    let chosen_by_nvcc = self.hole(Hole::Harmless);
                    self.cache_default("CMAKE_CUDA_ARCHITECTURES", &chosen_by_nvcc);
                }
                None => {}
            }
        }
        Ok(())
    }

    /// The compilers are taken to be nvcc and GCC unless their names say otherwise.
    fn identify_compiler(&mut self, language: &str) {
        let variable = |suffix: &str| format!("CMAKE_{language}_COMPILER{suffix}");
        let (chooser, program, vendor) = match language {
            "CUDA" => ("CUDACXX", "nvcc", "NVIDIA"),
            "CXX" => ("CXX", "c++", "GNU"),
            _ => ("CC", "cc", "GNU"),
        };
        match self.environment_variable(chooser) {
            Some(chosen) => self.cache_default(&variable(""), &chosen),
            None => self.cache_tool(&variable(""), program),
        }
        let name = paths::name(Path::new(self.value(&variable("")).text()));
        let vendors = [("clang", "Clang"), ("nvc++", "NVHPC"), ("icpx", "IntelLLVM"), ("icx", "IntelLLVM")];
        let vendor = vendors.iter().find(|(part, _)| name.contains(part)).map_or(vendor, |(_, vendor)| vendor);
        self.set_text(&variable("_ID"), vendor);
        if vendor == "GNU" {
            self.set_text(&format!("CMAKE_COMPILER_IS_GNU{}", if language == "C" { "CC" } else { "CXX" }), "1");
        }
    }
}
