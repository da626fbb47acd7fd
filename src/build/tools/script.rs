//! `--build-command`.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;

use super::{BuildSite, Tool, command, make};
use crate::{base::paths, build::proof::Guess};

/// A line of shell that the user would run in a folder.
pub struct Script {
    pub line: String,
    pub folder: PathBuf,
}

impl Tool for Script {
    fn name(&self) -> String {
        "command".into()
    }

    fn folder(&self) -> &Path {
        &self.folder
    }

    fn command_line(&self) -> Option<(String, PathBuf)> {
        Some((self.line.clone(), self.folder.clone()))
    }

    fn build_files(&self) -> Vec<PathBuf> {
        let scripts = self.line.split_whitespace().filter(|word| word.ends_with(".sh"));
        scripts.map(|word| paths::real(self.folder.join(word))).chain(make::makefiles_around(&self.folder)).collect()
    }

    fn ways(&self, _site: &BuildSite, guess: &Guess) -> Result<Vec<Vec<Command>>> {
        let mut shell = command("sh", &self.folder)?;
        shell.arg("-c").arg(&self.line).envs(guess.definitions.iter().filter_map(|pair| pair.split_once('=')));
        Ok(vec![vec![shell]])
    }
}
