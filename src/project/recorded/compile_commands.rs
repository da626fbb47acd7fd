//! `compile_commands.json`, which has a project's compiles and none of its links.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::step::{Call, Edge, calls_in};
use crate::{
    base::{paths, text},
    nvcc::CompilerCommand,
};

pub const FILE: &str = "compile_commands.json";

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

pub fn edges(folder: &Path) -> Result<Vec<Edge>> {
    let file = folder.join(FILE);
    let entries: Vec<Entry> = serde_json::from_str(&text::read(&file)?)
        .with_context(|| format!("{} is not a list of compile commands", paths::shown(&file)))?;
    Ok(entries.into_iter().filter_map(|entry| edge(entry, folder)).collect())
}

fn edge(entry: Entry, beside: &Path) -> Option<Edge> {
    let folder = paths::resolve(beside, &entry.directory);
    let mut call = match entry.arguments {
        Some(words) => Call { folder, words, is_literal: true },
        None => calls_in(&entry.command?, &folder).pop()?,
    };
    let output = match CompilerCommand::parse(&call.words)?.value("-o") {
        Some(output) => output.to_owned(),
        None => {
            let implied = paths::name(&entry.file.with_extension("o"));
            call.words.extend(["-o".into(), implied.clone()]);
            implied
        }
    };
    let (outputs, inputs) =
        (vec![paths::resolve(&call.folder, output)], vec![paths::resolve(&call.folder, entry.file)]);
    Some(Edge { outputs, inputs, calls: vec![call], logged_as: None })
}
