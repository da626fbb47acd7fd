//! What the readers of build files are asked, and what they answer.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::Serialize;

use super::recorded::BuildFolder;
use crate::{
    base::{arch::Arch, level::DebugLevel, paths, place::Place},
    facts::unit::Unit,
    nvcc::CompilerCommand,
};

pub const BUILD_TYPE: &str = "CMAKE_BUILD_TYPE";

/// How to configure a project that is judged.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub preset: Option<String>,
    /// The `-D` options, each a name and its value.
    pub definitions: Vec<(String, String)>,
    pub configuration: Option<String>,
    /// Whether the configurations for release are judged, not those for debugging, when none is named.
    pub is_for_release: bool,
    pub gpu: Option<Arch>,
    /// Whether CMake may be run, in a sandbox.
    pub trace: bool,
}

impl Settings {
    /// The configuration that is judged when none is named.
    pub fn usual_configuration(&self) -> &'static str {
        if self.is_for_release { "Release" } else { "Debug" }
    }
}

/// Something that could not be read, so that there may be sources which were not judged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Gap {
    pub at: Option<Place>,
    pub what: String,
}

impl std::fmt::Display for Gap {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.at.iter().try_for_each(|place| write!(f, "{place}: "))?;
        f.write_str(&self.what)
    }
}

#[derive(Debug, Default)]
pub struct Survey {
    pub units: Vec<Unit>,
    pub gaps: Vec<Gap>,
    /// The settings that were added in order to turn CUDA on.
    pub switches: Vec<String>,
}

impl Survey {
    pub fn extend(&mut self, other: Self) {
        self.units.extend(other.units);
        self.gaps.extend(other.gaps);
        self.switches.extend(other.switches);
    }

    /// Only the sources of these targets, and these files. With none named, all.
    pub fn limited_to(mut self, subjects: &[String]) -> Result<Self> {
        let is_meant = |unit: &Unit, subject: &String| {
            unit.target.as_ref() == Some(subject)
                || unit.file.ends_with(subject)
                || paths::real(subject) == paths::real(&unit.file)
        };
        if let Some(subject) = subjects.iter().find(|subject| !self.units.iter().any(|unit| is_meant(unit, subject))) {
            bail!("`{subject}` is no CUDA source or target of this project; `--format json` lists those");
        }
        self.units.retain(|unit| subjects.is_empty() || subjects.iter().any(|subject| is_meant(unit, subject)));
        Ok(self)
    }

    /// Notes the file at which the build of these sources starts.
    pub fn read_from(mut self, build_file: &Path) -> Self {
        self.units.iter_mut().for_each(|unit| unit.build_file = Some(build_file.into()));
        self
    }
}

/// One source file of a program that has been built.
#[derive(Clone, Copy, Debug)]
pub struct Question<'a> {
    /// The file that is compiled, by its real path. For a header, a file that includes it.
    pub source: &'a Path,
    pub program: &'a Path,
    /// Where it is asked from. The build files there may have made the program.
    pub folder: &'a Path,
    /// The level that the program really has for it.
    pub built: Option<DebugLevel>,
    pub build: Option<&'a BuildFolder>,
    /// The command that the build folder recorded for it, which wins over what the build files suggest.
    pub command: Option<&'a CompilerCommand>,
    pub gpu: Option<Arch>,
}

impl Question<'_> {
    pub fn is_about_cmake(&self) -> bool {
        self.build.is_some_and(|build| build.cache.is_some())
    }
}

/// The lines of the build files that decide whether a macro is defined.
#[derive(Clone, Debug)]
pub struct MacroSwitch {
    /// The line that defines it, or would.
    pub definition: Option<Place>,
    /// The option that this line waits for.
    pub option: Option<Place>,
    pub remedy: String,
}

/// How another build file configures a CMake project.
#[derive(Clone, Debug, Default)]
pub struct CmakeCall {
    /// The real path of the project's folder.
    pub source: PathBuf,
    pub preset: Option<String>,
    pub definitions: Vec<(String, String)>,
}

impl CmakeCall {
    /// A call with this build type, which a later definition may replace.
    pub fn new(source: PathBuf, build_type: &str) -> Self {
        Self { source, preset: None, definitions: vec![(BUILD_TYPE.into(), build_type.into())] }
    }

    /// Takes the `-D` and `--preset` options of a command line, and returns the source folder that it names.
    pub fn add_arguments<'a>(&mut self, arguments: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
        let (mut arguments, mut source) = (arguments.into_iter(), None);
        while let Some(argument) = arguments.next() {
            let mut value = |option: &str| match argument.strip_prefix(option)? {
                "" => arguments.next(),
                joined => Some(joined.trim_start_matches('=')),
            };
            if let Some(text) = value("-D") {
                self.definitions.extend(definition(text));
            } else if let Some(name) = value("--preset") {
                self.definitions.retain(|(name, value)| name != BUILD_TYPE || !value.is_empty());
                self.preset = Some(name.into());
            } else if let Some(folder) = value("-S") {
                source = Some(folder);
            } else if ["-B", "-G", "-C", "-U", "-T", "-A"].into_iter().find_map(value).is_none() {
                source = source.or(Some(argument).filter(|word| !word.starts_with('-')));
            }
        }
        source
    }

    pub fn is_debug(&self) -> bool {
        let build_type = self.definitions.iter().rfind(|(name, _)| name == BUILD_TYPE);
        build_type.is_some_and(|(_, value)| value.eq_ignore_ascii_case("Debug"))
    }

    /// The call's settings, under those of the user.
    pub fn settings(&self, user: &Settings) -> Settings {
        Settings {
            preset: user.preset.clone().or(self.preset.clone()),
            definitions: [&self.definitions[..], &user.definitions].concat(),
            ..user.clone()
        }
    }
}

/// Reads `NAME=VALUE` or `NAME:TYPE=VALUE`.
pub fn definition(text: &str) -> Option<(String, String)> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty())?;
    Some((name.split(':').next().unwrap_or(name).into(), value.into()))
}
