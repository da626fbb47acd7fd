//! What evaluating a project leaves behind: its folders and targets, and the trail of each `-G`.

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    rc::Rc,
};

use super::language::{files::Origin, guard::Guard, value::Value};
use crate::project::query::CmakeCall;

pub type Properties = HashMap<String, Value>;
pub type Variables = HashMap<Rc<str>, Rc<Variable>>;

#[derive(Clone, Debug)]
pub struct Variable {
    pub value: Value,
    pub defined: Guard,
}

impl Variable {
    pub fn undefined() -> Self {
        Self { value: Value::default(), defined: Guard::NEVER }
    }

    /// This variable where it is defined, and `other` elsewhere.
    pub fn or(&self, other: Option<&Self>) -> Self {
        match other {
            Some(other) if self.defined != Guard::ALWAYS => {
                Self { value: other.value.replaced(&self.value, self.defined), defined: self.defined | other.defined }
            }
            _ => self.clone(),
        }
    }
}

/// A command that ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Event {
    pub at: Origin,
    /// How many commands ran before it.
    pub order: usize,
    /// The folder that it ran in.
    pub directory: usize,
}

/// A source folder that has a `CMakeLists.txt`.
#[derive(Debug, Default)]
pub struct Directory {
    pub source: PathBuf,
    /// The `add_subdirectory` that entered it, which ran in its parent.
    pub entered: Option<Event>,
    /// Its variables when it ended, which is when native targets read their flags.
    pub variables: Variables,
    pub properties: Properties,
    pub source_properties: HashMap<PathBuf, Properties>,
}

#[derive(Debug)]
pub struct Target {
    pub name: String,
    /// `EXECUTABLE`, `STATIC_LIBRARY` and so on, as the `TYPE` property has it.
    pub kind: &'static str,
    pub declared: Event,
    pub exists: Guard,
    pub properties: Properties,
}

/// The way in which a source gets to the compiler, which decides the flags that it reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// A target with CUDA as a language.
    Native,
    Findcuda,
    /// A C++ source, where the C++ compiler is a wrapper around nvcc.
    Wrapper,

    /// A custom command that calls nvcc.
    Custom,
}

impl Route {
    /// The language that CMake takes the source for.
    pub fn language(self) -> &'static str {
        if self == Self::Wrapper { "CXX" } else { "CUDA" }
    }
}

/// A source that is not compiled natively, with the flags that it had at the call.
#[derive(Debug)]
pub struct Wrapped {
    pub route: Route,
    pub source: PathBuf,
    pub target: Option<String>,
    pub declared: Event,
    pub exists: Guard,
    pub is_object: bool,
    pub is_rdc: bool,
    pub flags: Value,
}

/// Something that flags can be put in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Holder {
    /// `scope` is the folder whose variable it is; `None` in a function or a block.
    Variable {
        name: String,
        scope: Option<usize>,
    },
    /// The default of a cache entry that exists already, or that a variable hides.
    IgnoredDefault {
        name: String,
    },
    Directory {
        property: String,
    },
    Target {
        name: String,
        property: String,
    },
    /// `seen_in` is the folder whose targets see the property.
    Source {
        file: PathBuf,
        property: String,
        seen_in: usize,
    },
}

/// A `-G` being put somewhere, or being taken out again.
#[derive(Clone, Debug)]
pub struct Move {
    /// Where the `-G` is written.
    pub word: Option<Origin>,
    pub holder: Holder,
    pub event: Event,
    /// Whether the old value was written over.
    pub dropped: bool,
}

/// A cache entry or variable through which the user can steer the project.
#[derive(Clone, Debug)]
pub struct Switch {
    /// Its `option` or `set(CACHE)`, or else the first condition that tests it.
    pub at: Origin,
    pub declared: bool,
}

/// An error with which CMake stops.
#[derive(Debug)]
pub struct Refusal {
    pub at: Origin,
    pub when: Guard,
    pub message: String,
    /// Whether all that led to it was read.
    pub is_proved: bool,
}

#[derive(Debug, Default)]
pub struct Model {
    /// The top folder first.
    pub directories: Vec<Directory>,
    pub targets: Vec<Target>,
    /// Targets by name, aliases included.
    pub names: HashMap<String, usize>,
    pub wrapped: Vec<Wrapped>,
    pub cache: Variables,
    /// The first command that enables CUDA as a language, and when one does.
    pub language: Option<(Event, Guard)>,
    /// The first `find_package(CUDA)`.
    pub findcuda: Option<Event>,
    /// The files that ran.
    pub scripts: Vec<Origin>,
    pub moves: Vec<Move>,
    /// The first few commands that expand each variable.
    pub reads: HashMap<String, Vec<Event>>,
    /// The commands that assign a variable or property that flags are read from, with its name.
    pub writes: Vec<(String, Event)>,
    pub switches: BTreeMap<String, Switch>,
    /// The commands that strip a target after its link.
    pub strips: Vec<(String, Origin)>,
    /// What could not be read, and may hold CUDA sources.
    pub gaps: Vec<(Origin, String)>,
    /// Each `message(FATAL_ERROR)` that may run.
    pub refusals: Vec<Refusal>,
    /// Whether a variable was taken to be unset which code that was not read may have set.
    pub has_guessed: bool,
    /// How the project spells CUDA as the value of a switch, by the switch's name.
    pub cuda_values: BTreeMap<String, String>,
    /// The projects of `ExternalProject_Add`.
    pub external: Vec<(Origin, CmakeCall)>,
    /// What evaluating cost, in about the time of one command.
    pub work: usize,
    /// How many commands ran.
    pub steps: usize,
}

impl Model {
    pub fn target(&self, name: &str) -> Option<&Target> {
        self.names.get(name).map(|&index| &self.targets[index])
    }

    /// A variable as it was when a folder ended.
    pub fn variable(&self, directory: usize, name: &str) -> Value {
        let cached = self.cache.get(name).map(|entry| &**entry);
        match self.directories.get(directory).and_then(|directory| directory.variables.get(name)) {
            Some(variable) => variable.or(cached).value,
            None => cached.map(|entry| entry.value.clone()).unwrap_or_default(),
        }
    }

    /// The `add_subdirectory` commands that lead to a folder, innermost first.
    pub fn descent(&self, directory: usize) -> impl Iterator<Item = Event> {
        std::iter::successors(self.directories[directory].entered, |event| self.directories[event.directory].entered)
    }

    /// The first error that hangs on no unknown.
    pub fn refusal(&self) -> Option<&Refusal> {
        self.refusals.iter().find(|refusal| refusal.when == Guard::ALWAYS)
    }
}

/// The offsets of each `-G` in some text, but for CMake's own option that names a generator.
pub fn debug_flags(text: &str) -> impl Iterator<Item = usize> {
    const GENERATORS: [&str; 7] = ["Ninja", "Unix", "Visual", "Xcode", "MinGW", "NMake", "${CMAKE_GENERATOR"];
    let is_part_of_word = |c: char| c.is_alphanumeric() || "-_".contains(c);
    ["-G", "--device-debug"].into_iter().flat_map(move |flag| {
        text.match_indices(flag).map(|(at, _)| at).filter(move |&at| {
            let after = &text[at + flag.len()..];
            !text[..at].ends_with(is_part_of_word)
                && !after.starts_with(is_part_of_word)
                && !GENERATORS.iter().any(|name| after.trim_start_matches([' ', ';', '"', '\'']).starts_with(name))
        })
    })
}

/// Where each `-G` in a value is written.
pub fn debug_flag_origins(value: &Value) -> Vec<Option<Origin>> {
    debug_flags(value.text()).map(|at| value.slice(at..at + 1).origin()).collect()
}
