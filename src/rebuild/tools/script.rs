//! `--build-command`.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;

use super::{Site, Tool};
use crate::{base::paths, project::layout};

/// A line of shell that the user would run in the current folder.
pub struct Script(pub String);

impl Tool for Script {
    fn name(&self) -> &'static str {
        "command"
    }

    fn folder(&self) -> &Path {
        paths::current()
    }

    fn reach(&self) -> Vec<PathBuf> {
        layout::reached_by(&self.0, self.folder()).into_iter().chain(layout::reach_of_makefile(self.folder())).collect()
    }

    fn is_build_file(&self, file: &Path) -> bool {
        layout::is_makefile(file)
            || self
                .0
                .split_whitespace()
                .any(|word| file.ends_with(word.trim_start_matches("./")) && word.ends_with(".sh"))
    }

    fn ways(&self, site: &Site) -> Result<Vec<Vec<Command>>> {
        let mut shell = site.command("sh", self.folder())?;
        shell.arg("-c").arg(site.mirror.relocated(&self.0));
        Ok(vec![vec![shell]])
    }
}
