//! `CMakeCache.txt`.

use std::{collections::BTreeMap, path::Path};

use anyhow::Result;

use crate::base::text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// `BOOL`, `STRING`, `INTERNAL` and so on.
    pub kind: String,
    pub value: String,
    pub line: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Cache {
    pub entries: BTreeMap<String, Entry>,
}

impl Cache {
    pub const FILE: &str = "CMakeCache.txt";

    pub fn read(folder: &Path) -> Result<Self> {
        let content = text::read(&folder.join(Self::FILE))?;
        Ok(Self { entries: (1..).zip(content.lines()).filter_map(|(number, line)| entry(line, number)).collect() })
    }

    /// The value of an entry, unless it is missing or empty.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.entries.get(name).map(|entry| entry.value.as_str()).filter(|value| !value.is_empty())
    }
}

fn entry(text: &str, line: u32) -> Option<(String, Entry)> {
    if text.starts_with(['#', '/']) {
        return None;
    }
    let (key, value) = text.split_once('=')?;
    let (name, kind) = key.rsplit_once(':')?;
    // CMake quotes a value that ends in a space.
    let value = value.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')).unwrap_or(value);
    Some((name.trim_matches('"').into(), Entry { kind: kind.into(), value: value.into(), line }))
}
