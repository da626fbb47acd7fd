//! Hand-written Makefiles.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;

use super::{Site, Tool, parallel_jobs};
use crate::{
    base::{files, paths, text},
    project::{layout, make},
};

pub struct Make {
    /// The folders that the user may run `make` in, the likeliest first.
    folders: Vec<PathBuf>,
}

impl Make {
    /// The Makefiles around the current folder, the program and its sources.
    pub fn around(files: &[PathBuf]) -> Option<Self> {
        let starts = files.iter().filter(|file| file.is_absolute()).filter_map(|file| file.parent());
        let starts: Vec<_> = starts.collect();
        let here = starts.iter().any(|start| start.starts_with(layout::top_of(paths::current()))) || starts.is_empty();
        let mut folders: Vec<PathBuf> = Vec::new();
        for start in here.then(paths::current).into_iter().chain(starts) {
            let top = layout::top_of(start);
            let mut above = start.ancestors().take_while(|folder| folder.starts_with(&top));
            let Some(nearest) = above.by_ref().find(|folder| make::file_in(folder).is_some()) else { continue };
            // What an outer Makefile exports is part of the inner one's flags.
            let found = above.filter(|folder| hands_down(folder)).last().into_iter().chain([nearest]);
            folders.extend(
                found
                    .filter(|folder| !folders.iter().any(|known| known == folder))
                    .map(PathBuf::from)
                    .collect::<Vec<_>>(),
            );
        }
        let top = layout::top_of(folders.first()?);
        folders.retain(|folder| folder.starts_with(&top));
        Some(Self { folders })
    }
}

fn hands_down(folder: &Path) -> bool {
    let text = make::file_in(folder).and_then(|file| text::read(&file).ok()).unwrap_or_default();
    text.contains("$(MAKE)") && text.lines().any(|line| line.split_whitespace().next() == Some("export"))
}

impl Tool for Make {
    fn name(&self) -> &'static str {
        "make"
    }

    fn folder(&self) -> &Path {
        &self.folders[0]
    }

    fn reach(&self) -> Vec<PathBuf> {
        self.folders.iter().flat_map(|folder| layout::reach_of_makefile(folder)).collect()
    }

    /// The program's own target first, since the default one may build far more, or run it.
    fn ways(&self, site: &Site) -> Result<Vec<Vec<Command>>> {
        let mut ways = Vec::new();
        for folder in &self.folders {
            let mut variables = site.request.definitions.clone();
            if variables.is_empty() {
                let source = site.wanted.files.iter().find(|file| files::is_cuda(file));
                variables.extend(source.and_then(|source| make::variable_that_compiles(folder, source)));
            }
            let goal = site
                .wanted
                .program
                .as_ref()
                .and_then(|program| Some(paths::real(program).strip_prefix(folder).ok()?.to_owned()));
            let own_goal =
                goal.filter(|goal| !goal.to_string_lossy().starts_with('-')).map(|goal| (Some(goal), parallel_jobs()));
            // Some Makefiles are right only when their steps run in the order written.
            for (goal, jobs) in own_goal.into_iter().chain([(None, parallel_jobs()), (None, "1".into())]) {
                let mut make = site.command("make", folder)?;
                make.arg(format!("-j{jobs}"))
                    .args(variables.iter().map(|variable| site.mirror.relocated(variable)))
                    .args(goal);
                ways.push(vec![make]);
            }
        }
        Ok(ways)
    }
}
