//! How cubreak was started. `cli` reads it once, and passes it down.

use std::{collections::BTreeMap, env, ffi::OsString, path::PathBuf, sync::Arc};

use super::paths;

#[derive(Clone)]
pub struct Invocation {
    /// The command line, the program's name first.
    pub words: Vec<String>,
    pub folder: PathBuf,
    pub variables: Variables,
}

impl Invocation {
    pub fn of(arguments: &[OsString]) -> Self {
        let words = arguments.iter().map(|word| word.display().to_string()).collect();
        Self { words, folder: paths::current().into(), variables: Variables::own() }
    }
}

/// The environment, which every program that cubreak starts inherits. It may hold secrets, so it cannot be printed.
#[derive(Clone, Default)]
pub struct Variables(Arc<BTreeMap<String, String>>);

impl Variables {
    pub fn own() -> Self {
        env::vars_os().map(|(name, value)| (name.display().to_string(), value.display().to_string())).collect()
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &String)> {
        self.0.iter()
    }
}

impl FromIterator<(String, String)> for Variables {
    fn from_iter<I: IntoIterator<Item = (String, String)>>(pairs: I) -> Self {
        Self(Arc::new(pairs.into_iter().collect()))
    }
}
