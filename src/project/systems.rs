//! The build systems: which files are theirs, and which reader follows them.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::{
    cargo, cmake, compile_commands,
    flow::{self, Inquiry, Reader},
    layout, make, meson, msbuild,
    recorded::COMPILE_COMMANDS,
    setuptools,
};
use crate::{
    base::{files, paths, text},
    facts::unit::Unit,
};

/// How far above a file its build files are sought.
const MAX_FOLDERS_UP: usize = 8;

/// The systems that have no reader, with the names of their files. `*` starts an extension.
const UNREAD: [(&str, &[&str]); 11] = [
    ("Bazel", &["MODULE.bazel", "WORKSPACE", "WORKSPACE.bazel", "BUILD.bazel", "BUILD", "*.bzl"]),
    ("SCons", &["SConstruct", "Sconstruct", "sconstruct", "SConstruct.py", "SConscript"]),
    ("xmake", &["xmake.lua"]),
    ("autotools", &["configure.ac", "configure.in", "Makefile.am", "Makefile.in", "GNUmakefile.am", "GNUmakefile.in"]),
    ("Premake", &["premake5.lua", "premake4.lua"]),
    ("qmake", &["*.pro"]),
    ("Waf", &["wscript"]),
    ("Buck", &["BUCK"]),
    ("GN", &["BUILD.gn"]),
    ("Zig", &["build.zig"]),
    ("Ninja", &["build.ninja"]),
];

/// A build system. Where several could explain a program, the earlier is trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum BuildSystem {
    Cargo,
    Cmake,
    Meson,
    Python,
    Make,
    Msbuild,
    CompileCommands,
    /// One that has no reader, by its name.
    Unread(&'static str),
}

impl BuildSystem {
    /// Those that [`Self::open`] reads.
    pub const WITH_READER: [Self; 5] = [Self::Cargo, Self::Meson, Self::Python, Self::Make, Self::CompileCommands];

    /// The system that a file belongs to, by its name. It may be only a part of a project.
    pub fn of(file: &Path) -> Option<Self> {
        let name = paths::name(file);
        let is_named = |pattern: &&str| pattern.strip_prefix('*').map_or(name == *pattern, |end| name.ends_with(end));
        if let Some((system, _)) = UNREAD.iter().find(|(_, patterns)| patterns.iter().any(is_named)) {
            // A file with one of these names may as well be prose, or a ProGuard file.
            let proof = [("BUILD", "name"), ("*.pro", "SOURCES")].into_iter().find(|(pattern, _)| is_named(pattern));
            let has = |word| text::read(file).is_ok_and(|text| text.lines().any(|line| assigns(line, word)));
            return proof.is_none_or(|(_, word)| has(word)).then_some(Self::Unread(system));
        }
        Some(match name.as_str() {
            cmake::FILE | "CMakeCache.txt" | "CMakePresets.json" | "CMakeUserPresets.json" => Self::Cmake,
            cargo::MANIFEST | "build.rs" => Self::Cargo,
            meson::FILE | "meson.options" | "meson_options.txt" => Self::Meson,
            setuptools::FILE | setuptools::PYPROJECT | "setup.cfg" => Self::Python,
            COMPILE_COMMANDS => Self::CompileCommands,
            _ if name.ends_with(".cmake") => Self::Cmake,
            _ if msbuild::is_own_file(file) => Self::Msbuild,
            _ if layout::is_makefile(file) => Self::Make,
            _ => return None,
        })
    }

    /// The file that the system starts with when it is run in a folder.
    pub fn file_in(self, folder: &Path) -> Option<PathBuf> {
        let name = match self {
            Self::Make => return make::file_in(folder),
            Self::Meson => return Some(folder.join(meson::FILE)).filter(|file| meson::is_top(file)),
            Self::Cargo => cargo::MANIFEST,
            Self::Cmake => cmake::FILE,
            Self::Python => setuptools::FILE,
            Self::CompileCommands => COMPILE_COMMANDS,
            Self::Msbuild | Self::Unread(_) => return None,
        };
        Some(folder.join(name)).filter(|file| file.is_file())
    }

    pub fn open<'a>(self, file: &Path, inquiry: Inquiry<'a>) -> Result<Box<dyn Reader + 'a>> {
        Ok(match self {
            Self::Cargo => Box::new(cargo::Workspace::open(file, inquiry)?),
            Self::Meson => Box::new(meson::MesonProject::open(file, inquiry)?),
            Self::Python => Box::new(setuptools::SetupScript::open(file, inquiry)?),
            Self::Make => Box::new(make::Makefile { file: file.into(), inquiry }),
            Self::CompileCommands => Box::new(compile_commands::Database(paths::real(file))),
            Self::Cmake | Self::Msbuild | Self::Unread(_) => bail!("{} cannot be read by itself", paths::shown(file)),
        })
    }

    pub fn units(self, file: &Path, inquiry: Inquiry) -> Result<Vec<Unit>> {
        flow::units(&*self.open(file, inquiry)?, &inquiry)
    }
}

/// The name of a system without a reader that has a file in this folder.
pub fn unread_in(folder: &Path) -> Option<&'static str> {
    files::entries(folder).find_map(|file| match BuildSystem::of(&file)? {
        BuildSystem::Unread(name) => Some(name),
        _ => None,
    })
}

fn assigns(line: &str, name: &str) -> bool {
    line.split_once(name).is_some_and(|(_, rest)| rest.trim_start_matches([' ', '+']).starts_with('='))
}

/// The folders above a file that may hold its build files, the nearest first.
pub fn folders_above(file: &Path) -> impl Iterator<Item = &Path> {
    let mut is_past_checkout = false;
    let folders = file.ancestors().skip(1).take(MAX_FOLDERS_UP);
    folders.take_while(move |folder| !std::mem::replace(&mut is_past_checkout, folder.join(".git").exists()))
}
