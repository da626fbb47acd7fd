//! Reading TOML files, with faults reported at their line.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;

use super::{place::Place, text};

/// The text of a TOML file, kept so that a value's offset can be turned into a line.
#[derive(Default)]
pub struct TomlFile {
    pub path: PathBuf,
    pub source: String,
}

impl TomlFile {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self { path: path.into(), source: text::read(path)? })
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.source).map_err(|error| {
            let place = error.span().map_or_else(|| Place::file(&self.path), |span| self.place(span.start));
            anyhow!("{place}: {}", error.message())
        })
    }

    /// The line that holds a byte.
    pub fn place(&self, offset: usize) -> Place {
        Place::line(&self.path, self.source.bytes().take(offset).filter(|byte| *byte == b'\n').count() as u32 + 1)
    }

    /// The line of the value under these nested keys.
    pub fn place_of(&self, keys: &[&str]) -> Option<Place> {
        let top = toml::de::DeTable::parse(&self.source).ok()?;
        let (first, inner) = keys.split_first()?;
        let value = inner.iter().try_fold(top.get_ref().get(*first)?, |value, key| value.get_ref().get(*key))?;
        Some(self.place(value.span().start))
    }
}
