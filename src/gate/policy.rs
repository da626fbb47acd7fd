//! What is asked of which binary, source and kernel.

use std::{
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
};

use globset::GlobSet;

use crate::{
    artifact::{survey::Origin, symbol},
    base::{arch::Arch, location::Location, paths, place::Place},
    facts::binary::Expect,
    rules::Pattern,
};

/// `[check]` in `cubreak.toml`, with the flags applied.
#[derive(Default)]
pub struct Policy {
    /// The folder that patterns start from.
    pub folder: PathBuf,
    /// What is asked of everything.
    pub general: Demands,
    /// A later one beats an earlier one, and all beat `general`.
    pub overrides: Vec<Override>,
    /// Binaries that are left out unless they are named.
    pub excluded: Option<PathPatterns>,
    pub baseline: Option<PathBuf>,
}

/// What is left unsaid is inherited.
#[derive(Default)]
pub struct Demands {
    pub expect: Option<Expect>,
    pub architectures: Option<Vec<Arch>>,
    pub host_debug: Option<bool>,
    pub breakpoints: Vec<Location>,
}

/// Other demands, for what matches every list of patterns that is given.
#[derive(Default)]
pub struct Override {
    pub at: Place,
    pub paths: Option<PathPatterns>,
    pub sources: Option<PathPatterns>,
    pub kernels: Option<Vec<Pattern>>,
    pub demands: Demands,
    /// Whether it has been compared with a binary's kernels, and whether it has matched anything.
    pub was_tried: AtomicBool,
    pub has_matched: AtomicBool,
}

pub struct PathPatterns {
    pub folder: PathBuf,
    pub globs: GlobSet,
}

/// The demands that bear on one thing, the weightiest last.
pub struct Applicable<'a>(Vec<&'a Demands>);

impl Policy {
    /// Whether the user has said anything about binaries, as opposed to leaving the defaults.
    pub fn is_stated(&self) -> bool {
        !self.general.is_empty() || !self.overrides.is_empty() || self.baseline.is_some()
    }

    /// The overrides whose `paths` cover a binary or a folder.
    pub fn within(&self, origin: &Origin) -> Vec<&Override> {
        let covers = |entry: &&Override| entry.paths.as_ref().is_none_or(|paths| paths.covers(origin));
        self.overrides.iter().filter(covers).collect()
    }

    /// Of these overrides, those that are for whole binaries and the others that pass `matches`.
    pub fn applicable<'a>(&'a self, within: &[&'a Override], matches: impl Fn(&Override) -> bool) -> Applicable<'a> {
        let applying = within.iter().filter(|entry| !entry.is_narrow() || matches(entry));
        let applying = applying.inspect(|entry| entry.has_matched.store(true, Ordering::Relaxed));
        Applicable([&self.general].into_iter().chain(applying.map(|entry| &entry.demands)).collect())
    }

    /// What is asked of a binary or a folder as a whole.
    pub fn of(&self, origin: &Origin) -> Applicable<'_> {
        self.applicable(&self.within(origin), |_| false)
    }

    pub fn idle_overrides(&self) -> impl Iterator<Item = &Place> {
        let is_idle =
            |entry: &&Override| entry.was_tried.load(Ordering::Relaxed) && !entry.has_matched.load(Ordering::Relaxed);
        self.overrides.iter().filter(is_idle).map(|entry| &entry.at)
    }
}

impl Demands {
    pub fn is_empty(&self) -> bool {
        self.expect.is_none()
            && self.architectures.is_none()
            && self.host_debug.is_none()
            && self.breakpoints.is_empty()
    }
}

impl Override {
    /// Whether it tells the kernels of one binary apart.
    pub fn is_narrow(&self) -> bool {
        self.sources.is_some() || self.kernels.is_some()
    }

    /// A kernel that may be from any of several sources is covered only if all of them are.
    pub fn covers_kernel(&self, symbol: &str, name: &str, sources: &[&Path]) -> bool {
        let holds_all = |patterns: &PathPatterns| sources.iter().all(|source| patterns.matches(source));
        self.kernels.as_ref().is_none_or(|patterns| names_function(patterns, symbol, name))
            && self.sources.as_ref().is_none_or(|patterns| !sources.is_empty() && holds_all(patterns))
    }
}

/// Whether one of the patterns names a function. One with no `*` is read as a breakpoint's name is.
pub fn names_function(patterns: &[Pattern], symbol: &str, name: &str) -> bool {
    patterns.iter().any(|pattern| match pattern.text.contains('*') {
        true => {
            let plain = symbol::plain(name);
            [symbol, name, &plain, symbol::unqualified(&plain)].iter().any(|form| pattern.matches(form))
        }
        false => symbol::is_named(symbol, &pattern.text),
    })
}

impl<'a> Applicable<'a> {
    pub fn expect(&self) -> Expect {
        self.0.iter().rev().find_map(|demands| demands.expect).unwrap_or_default()
    }

    pub fn architectures(&self) -> &'a [Arch] {
        self.0.iter().rev().find_map(|demands| demands.architectures.as_deref()).unwrap_or_default()
    }

    pub fn host_debug(&self) -> bool {
        self.0.iter().rev().find_map(|demands| demands.host_debug).unwrap_or_default()
    }

    pub fn breakpoints(&self) -> impl Iterator<Item = &'a Location> {
        self.0.iter().flat_map(|demands| &demands.breakpoints)
    }
}

impl PathPatterns {
    /// A path outside the folder, as one from the machine that built a binary is, may match from any part on.
    pub fn matches(&self, path: &Path) -> bool {
        let path = paths::absolute(path);
        if let Ok(inside) = path.strip_prefix(&self.folder) {
            return self.globs.is_match(inside) || self.globs.is_match(paths::name(inside));
        }
        let mut rest = path.components();
        self.globs.is_match(&path)
            || std::iter::from_fn(|| rest.next().map(|_| rest.as_path())).any(|tail| self.globs.is_match(tail))
    }

    /// Whether it names a binary, a package that holds it, or its path in one.
    pub fn covers(&self, origin: &Origin) -> bool {
        self.matches(&origin.file)
            || self.matches(&origin.path())
            || origin.inside.iter().any(|member| self.matches(&self.folder.join(member)))
    }
}
