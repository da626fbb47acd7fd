//! Hand-written Makefiles.

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use anyhow::Result;
use regex::Regex;

use super::{BuildSite, Tool, command, parallel_jobs};
use crate::{
    artifact::Artifact,
    base::{files, paths, text},
    build::{driven::Wanted, proof::Guess},
    project::{
        layout, make,
        switches::{self, Switches},
    },
    sandbox::{self, Layer, Reads, View},
    source::includes,
};

pub struct Make {
    /// The folders that the user may run `make` in, the likeliest first.
    folders: Vec<PathBuf>,
}

impl Make {
    /// The Makefiles around `here`, the program and its sources.
    pub fn around(here: &Path, files: &[PathBuf]) -> Option<Self> {
        let starts = files.iter().filter(|file| file.is_absolute()).filter_map(|file| file.parent());
        let starts: Vec<_> = starts.collect();
        let is_inside = starts.iter().any(|start| start.starts_with(layout::top_of(here))) || starts.is_empty();
        let mut folders: Vec<PathBuf> = Vec::new();
        for start in is_inside.then_some(here).into_iter().chain(starts) {
            let top = layout::top_of(start);
            let mut above = start.ancestors().take_while(|folder| folder.starts_with(&top));
            let Some(nearest) = above.by_ref().find(|folder| make::file_in(folder).is_some()) else { continue };
            // What an outer Makefile hands down is part of the inner one's flags.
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

/// Whether the folder's Makefile sets variables for those that it runs.
fn hands_down(folder: &Path) -> bool {
    static PASSED: LazyLock<Regex> = LazyLock::new(|| text::pattern(r"(?m)^\t.*(\bmake|MAKE[)}])\s.*\s\w+="));
    let text = make::file_in(folder).and_then(|file| text::read(&file).ok()).unwrap_or_default();
    let exports = text.lines().any(|line| line.split_whitespace().next() == Some("export"));
    exports && text.contains("$(MAKE)") || PASSED.is_match(&text)
}

/// The Makefiles of the project around a folder, and their parts.
pub fn makefiles_around(folder: &Path) -> Vec<PathBuf> {
    files::under(&layout::top_of(folder)).take(files::MAX_SEARCHED).filter(|file| layout::is_makefile(file)).collect()
}

/// The goals to try in a folder: the program's own first, since the default one may build far more, or run it.
fn goals(folder: &Path, site: &BuildSite, guess: &Guess) -> Vec<Option<PathBuf>> {
    let BuildSite { wanted, request, .. } = site;
    let has_goal = guess.definitions.iter().any(|word| !word.contains('='));
    let inside = |program: &PathBuf| Some(paths::real(program).strip_prefix(folder).ok()?.to_owned());
    let own =
        wanted.program.as_ref().and_then(inside).filter(|goal| !has_goal && !goal.to_string_lossy().starts_with('-'));
    let mut goals = Vec::from_iter(own.map(Some).into_iter().chain([None]));
    // The program need not depend on a file that it reads as it runs, and its own files would pass for all.
    if request.all && wanted.plugins.iter().any(|file| layout::is_device_code(file)) {
        goals.reverse();
    }
    goals
}

impl Tool for Make {
    fn name(&self) -> String {
        "make".into()
    }

    fn folder(&self) -> &Path {
        &self.folders[0]
    }

    fn has_other_folders(&self) -> bool {
        self.folders.len() > 1
    }

    fn build_files(&self) -> Vec<PathBuf> {
        makefiles_around(self.folder())
    }

    fn first_guess(&self, wanted: &Wanted) -> Guess {
        let source = wanted.files.iter().find(|file| files::is_cuda(file));
        let has_device_code = |file: &PathBuf| Artifact::open(file).is_ok_and(|built| !built.parts.is_empty());
        let is_cuda = source.is_some() || wanted.holders.iter().any(has_device_code);
        let needed = self.folders.iter().filter(|_| is_cuda).find_map(|folder| switches::that_compiles(folder, source));
        Guess { definitions: Vec::from_iter(needed), ..Guess::default() }
    }

    fn switches(&self, wanted: &Wanted, guess: &Guess) -> Switches {
        let program = wanted.program.as_deref().map(paths::name).unwrap_or_default();
        let mut all = self.folders.iter().map(|folder| switches::of_make(folder, &guess.definitions, &program));
        all.find(|found| !found.definitions.is_empty() || !found.macros.is_empty()).unwrap_or_default()
    }

    /// What `make -n` looks at, and the headers of that. Only Make knows a program's prerequisites.
    fn inputs(&self, site: &BuildSite, guess: &Guess, sources: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let layer = Layer::at(site.layer.workspace(), &site.folder.join("question"));
        let goals = |folder| goals(folder, site, guess).into_iter().map(move |goal| (folder, goal));
        let mut ways: Vec<_> = self.folders.iter().flat_map(|folder: &PathBuf| goals(folder)).collect();
        ways.sort_by_key(|(_, goal)| goal.is_none());
        for (folder, goal) in ways {
            layer.clear()?;
            let (mut view, mut make) = (View::open(&layer)?, command("make", folder)?);
            // Make has nothing to say against a file that is there, and that it has no rule for.
            site.wanted.holders.iter().try_for_each(|holder| view.hide(holder))?;
            make.arg("-n").args(&guess.definitions).args(&goal).env("PWD", folder);
            if !sandbox::run(&make, &mut view, Reads::Traced)?.status.success() {
                continue;
            }
            let top = layout::top_of(folder);
            let is_own = |file: &Path| file.strip_prefix(&top).is_ok_and(|inside| !inside.starts_with(".git"));
            let is_input = |file: &&Path| match () {
                () if layout::is_source(file) || layout::is_makefile(file) => true,
                // Under the default goal, any other file may be one that is made after the program.
                () => goal.is_some() && is_own(file) && file.is_file() && !layout::is_linked(file),
            };
            let looked_at: Vec<_> = view.close()?.existing().filter(is_input).map(PathBuf::from).collect();
            let (code, others): (Vec<_>, Vec<_>) = looked_at.into_iter().partition(|file| layout::is_source(file));
            let beside = code.iter().flat_map(|source| includes::reachable(source, &[])).collect();
            return layer.clear().map(|()| [includes::included_among(&code, sources), beside, others].concat());
        }
        layer.clear().map(|()| includes::included_among(&site.wanted.files, sources))
    }

    fn ways(&self, site: &BuildSite, guess: &Guess) -> Result<Vec<Vec<Command>>> {
        let mut ways = Vec::new();
        for folder in &self.folders {
            let side_by_side = goals(folder, site, guess).into_iter().map(|goal| (goal, parallel_jobs()));
            // Some Makefiles are right only when their steps run in the order written.
            let in_order = [(None, "1".into())];
            // A program that the default goal leaves out is often named after its source.
            let sources =
                site.wanted.files.iter().filter(|file| site.wanted.program.is_none() && layout::is_compiled(file));
            let by_source = sources
                .filter_map(|file| Some((Some(file.strip_prefix(folder).ok()?.with_extension("")), parallel_jobs())));
            for (goal, jobs) in side_by_side.chain(in_order).chain(by_source) {
                let mut make = command("make", folder)?;
                make.arg(format!("-j{jobs}")).args(&guess.definitions).args(goal);
                ways.push(vec![make]);
            }
        }
        Ok(ways)
    }
}
