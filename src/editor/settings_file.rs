//! Adding an entry to one of VS Code's files, and leaving every other byte as it was.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use jsonc_parser::{
    ParseOptions,
    cst::{CstInputValue, CstRootNode},
};
use serde_json::Value;

use crate::base::{files, paths};

const BYTE_ORDER_MARK: &str = "\u{feff}";
/// While a file is edited, Unicode's last 256 private characters stand for its bytes that are not UTF-8.
const STRAY_BYTES: u32 = 0x10_ff00;
/// The order in which people write these keys. Any other comes after them.
const FIRST_KEYS: [&str; 8] = ["name", "label", "type", "request", "program", "command", "args", "cwd"];

/// The layout of one of the files.
#[derive(Clone, Copy)]
pub(super) struct Kind {
    version: &'static str,
    /// The key of its list of entries.
    list: &'static str,
    /// The key that tells one entry from another.
    identity: &'static str,
}

impl Kind {
    pub const LAUNCH: Self = Self { version: "0.2.0", list: "configurations", identity: "name" };
    pub const TASKS: Self = Self { version: "2.0.0", list: "tasks", identity: "label" };
}

/// A file's new text, not yet saved.
pub(super) struct SettingsFile {
    path: PathBuf,
    text: String,
    is_changed: bool,
}

impl SettingsFile {
    pub fn with_entry(path: &Path, kind: Kind, entry: &Value) -> Result<Self> {
        let edit = || -> Result<Self> {
            let old = if path.exists() { read(path)? } else { String::new() };
            let mark = if old.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { "" };
            let text = format!("{mark}{}", added(&old[mark.len()..], kind, entry)?);
            let is_read_only = path.metadata().is_ok_and(|data| data.permissions().readonly());
            ensure!(text == old || !is_read_only, "it is read-only");
            Ok(Self { path: paths::real(path), is_changed: text != old, text })
        };
        edit().with_context(|| format!("cannot add to {}, so nothing was changed", paths::shown(path)))
    }

    pub fn save(&self) -> Result<()> {
        let save = || -> Result<()> {
            let folder = self.path.parent().context("it has no folder")?;
            fs::create_dir_all(folder)?;
            files::replace(&self.path, &bytes_of(&self.text))
        };
        if self.is_changed {
            save().with_context(|| format!("cannot write {}", paths::shown(&self.path)))
        } else {
            Ok(())
        }
    }
}

/// Not `text::read`, which would lose the byte order mark and replace what is not UTF-8.
fn read(path: &Path) -> Result<String> {
    ensure!(path.is_file(), "it is not a regular file");
    let bytes = fs::read(path)?;
    ensure!(!bytes.contains(&0), "it is saved as UTF-16 or is not text: save it as UTF-8");
    let stand_in = |byte: &u8| char::from_u32(STRAY_BYTES + u32::from(*byte));
    let chunks = bytes.utf8_chunks();
    Ok(chunks.flat_map(|chunk| chunk.valid().chars().chain(chunk.invalid().iter().filter_map(stand_in))).collect())
}

fn bytes_of(text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    for character in text.chars() {
        match u32::from(character).checked_sub(STRAY_BYTES) {
            Some(byte) => bytes.push(byte as u8),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    bytes
}

/// An entry of the same name has our keys brought up to date, and keeps those that the user added.
fn added(text: &str, kind: Kind, entry: &Value) -> Result<String> {
    let root = CstRootNode::parse(text, &ParseOptions::default())?;
    let is_new = root.value().is_none();
    let top = root.object_value_or_create().context("it does not hold an object")?;
    if is_new {
        top.append("version", kind.version.into());
    }
    let list = top.array_value_or_create(kind.list).with_context(|| format!("its \"{}\" is not a list", kind.list))?;
    let mut objects = list.elements().into_iter().filter_map(|element| element.as_object());
    let ours = objects.find(|old| old.to_serde_value().is_some_and(|old| old[kind.identity] == entry[kind.identity]));
    match ours {
        None => drop(list.append(input(entry))),
        Some(ours) => {
            for (key, value) in entry.as_object().into_iter().flatten() {
                match ours.get(key) {
                    None => drop(ours.append(key, input(value))),
                    Some(old) if old.to_serde_value().as_ref() != Some(value) => old.set_value(input(value)),
                    Some(_) => {}
                }
            }
        }
    }
    Ok(root.to_string())
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(value) => CstInputValue::Bool(*value),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            let mut fields: Vec<_> = fields.iter().map(|(key, value)| (key.clone(), input(value))).collect();
            fields.sort_by_key(|(key, _)| FIRST_KEYS.iter().position(|first| first == key).unwrap_or(usize::MAX));
            CstInputValue::Object(fields)
        }
    }
}
