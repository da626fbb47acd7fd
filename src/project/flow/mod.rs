//! What the readers of Make, cargo, Meson and `setup.py` share: each says which flags reach each
//! compile and where they were written, and one diagnosis names the cause from that.

mod diagnosis;
mod libraries;
mod strays;
pub mod work;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::Result;
pub use diagnosis::{survey, units};
pub use libraries::link_lines;

use super::query::CmakeCall;
use crate::{
    base::{arch::Arch, level::DebugLevel, place::Place},
    facts::unit::{Cause, CauseKind, System},
    nvcc::{CompilerCommand, Dialect},
};

/// Stands in text for a part that only running the build would tell.
pub const UNKNOWN: char = '\u{fffc}';

/// The name of the switch whose value is a target for Make to build.
pub const GOAL: &str = "the make target";

/// What is being asked about a project.
#[derive(Clone, Copy, Default)]
pub struct Inquiry<'a> {
    /// One source file, by its real path; without it, all of them.
    pub source: Option<&'a Path>,
    /// The program or library that the source was built into.
    pub program: Option<&'a Path>,
    /// Where it is asked from.
    pub folder: Option<&'a Path>,
    /// The debug level that the source has there.
    pub built: Option<DebugLevel>,
    /// The command that a build folder recorded for it, which beats what the build files suggest.
    pub recorded: Option<&'a CompilerCommand>,
    pub gpu: Option<Arch>,
    /// The variables that the user gives to Make, each with its value.
    pub definitions: &'a [(String, String)],
}

/// A project's build files.
pub trait Reader {
    fn system(&self) -> System;

    /// Follows the build files with these switches set. Nothing is run.
    fn evaluate(&self, switches: &[Switch]) -> Result<Evaluation>;

    /// How to have a file compiled again once its flags have changed.
    fn rebuild_advice(&self) -> &'static str;
}

#[derive(Default)]
pub struct Evaluation {
    /// The configuration or profile.
    pub configuration: Option<String>,
    pub compiles: Vec<Compile>,
    pub links: Vec<Link>,
    /// Whether it makes a static library, which any program may hold.
    pub has_archive: bool,
    pub cmake_calls: Vec<CmakeCall>,
    /// What the user could have set otherwise, the likeliest first.
    pub switches: Vec<Switch>,
    /// Each `-G` that was seen on its way to somewhere, as the fault it would be if it never arrives.
    pub strays: Vec<Cause>,
    /// The build files that were read.
    pub files: BTreeSet<PathBuf>,
}

/// Something that could not be evaluated.
#[derive(Debug)]
pub struct Unknown {
    pub about: String,
    pub at: Place,
}

/// An unknown is equal only to itself: the two branches of one condition have the same text and place.
impl PartialEq for Unknown {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// One word of a command.
#[derive(Clone, Debug, Default)]
pub struct Flag {
    pub text: String,
    /// Where it starts; `None` if the build system adds it.
    pub at: Option<Place>,
    /// Where it ends, if a variable supplies that part.
    pub value_at: Option<Place>,
    /// Why it may be absent, or why its text holds [`UNKNOWN`].
    pub unknown: Option<Rc<Unknown>>,
}

impl Flag {
    pub fn new(text: &str, at: Option<Place>) -> Self {
        Self { text: text.into(), at, ..Self::default() }
    }

    /// A word that could be any flags at all.
    pub fn anything(unknown: Rc<Unknown>) -> Self {
        Self { unknown: Some(unknown), ..Self::new(&UNKNOWN.to_string(), None) }
    }

    pub fn could_be_anything(&self) -> bool {
        !self.text.is_empty() && self.text.chars().all(|c| c == UNKNOWN)
    }

    pub fn asks_for_device_debug(&self) -> bool {
        is_device_debug(&self.text)
    }
}

impl AsRef<str> for Flag {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

pub fn is_device_debug(word: &str) -> bool {
    matches!(word, "-G" | "--device-debug")
}

/// One call of a CUDA compiler.
#[derive(Clone, Debug)]
pub struct Compile {
    /// Real paths.
    pub sources: Vec<PathBuf>,
    pub dialect: Dialect,
    pub flags: Vec<Flag>,
    pub at: Place,
    pub target: Option<String>,
    /// The folder of the Make run that it belongs to.
    pub folder: Option<PathBuf>,
    /// How this kind of call is given `-G`.
    pub advice: String,
    /// Why it lacks `-G`, where the reader knows better than the flags can tell.
    pub cause: Option<Cause>,
}

impl Compile {
    pub fn by_nvcc(sources: Vec<PathBuf>, flags: Vec<Flag>, at: Place, advice: &str) -> Self {
        Self {
            sources,
            dialect: Dialect::Nvcc,
            flags,
            at,
            target: None,
            folder: None,
            advice: advice.into(),
            cause: None,
        }
    }

    /// Of compiles that are alternatives, keeps each source's last. Its level is unknown if they differ in that.
    pub fn keep_one_per_source(choices: &mut Vec<Self>, unknown: &Rc<Unknown>) {
        let level = |compile: &Self| compile.command().effect().device;
        for mut choice in std::mem::take(choices) {
            let rival = choices.iter().position(|other| other.sources == choice.sources).map(|at| choices.remove(at));
            let is_open = |rival: &Self| rival.flags.iter().any(Flag::could_be_anything);
            if rival.is_some_and(|rival| {
                level(&rival) != level(&choice) || is_open(&rival) && level(&rival) < DebugLevel::Full
            }) {
                choice.flags.iter_mut().for_each(|flag| flag.unknown = Some(unknown.clone()));
                choice.flags.push(Flag::anything(unknown.clone()));
            }
            choices.push(choice);
        }
    }

    fn command(&self) -> CompilerCommand {
        CompilerCommand::of_flags(self.dialect, &self.flags)
    }
}

/// One link.
#[derive(Clone, Debug)]
pub struct Link {
    /// The name of the file that it makes, if that is known.
    pub output: Option<String>,
    /// What its relative paths start from.
    pub folder: PathBuf,
    pub flags: Vec<Flag>,
    pub at: Place,
}

/// A setting that the build files react to, with a value that it does not have now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Switch {
    pub name: String,
    pub value: String,
    /// The line that reads it.
    pub at: Place,
    /// The fault that it is if this switch brings `-G`.
    pub kind: CauseKind,
    /// How the user sets it.
    pub advice: String,
}

impl Switch {
    pub fn option(name: &str, value: &str, at: Place, advice: String) -> Self {
        Self { name: name.into(), value: value.into(), at, kind: CauseKind::BehindOption, advice }
    }

    pub fn names_cuda(&self) -> bool {
        let name = self.typed().to_lowercase();
        ["gpu", "cuda", "nvcc"].iter().any(|word| name.contains(word))
    }

    /// As it is typed after `make`, or before another command.
    pub fn typed(&self) -> String {
        if self.name == GOAL { self.value.clone() } else { format!("{}={}", self.name, self.value) }
    }

    /// The value that these switches give to `name`.
    pub fn value_of<'a>(switches: &'a [Switch], name: &str) -> Option<&'a str> {
        switches.iter().rfind(|switch| switch.name == name).map(|switch| switch.value.as_str())
    }
}
