//! The findings that a project has accepted, so that only new ones fail.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::{
    artifact::survey::Origin,
    base::{files, paths, text},
    rules::{Finding, Severity},
};

const VERSION: u64 = 1;

/// By file and rule: the kernels, targets or breakpoints that the finding is about.
type Entries = BTreeMap<String, BTreeMap<String, BTreeSet<String>>>;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    version: u64,
    accepted: Entries,
}

pub struct Baseline {
    pub file: PathBuf,
    /// Whether it takes in every finding, to be written at the end.
    pub is_recording: bool,
    stored: Entries,
    /// What has been accepted in this run. Every file that was checked has a key.
    seen: Entries,
}

impl Baseline {
    pub fn open(file: &Path, is_recording: bool) -> Result<Self> {
        let stored = if is_recording && !file.exists() { Entries::new() } else { read(file)? };
        Ok(Self { file: paths::real(file), is_recording, stored, seen: Entries::new() })
    }

    /// Notes that a file is being checked, and gives its name in the baseline.
    pub fn visit(&mut self, origin: &Origin) -> String {
        let key = lasting_name(origin, self.file.parent().unwrap_or(&self.file));
        self.seen.entry(key.clone()).or_default();
        key
    }

    /// Whether it could accept any part of a finding, which is quicker to tell than the parts' names.
    pub fn concerns(&self, key: &str, finding: &Finding) -> bool {
        match self.is_recording {
            true => finding.level != Severity::Note,
            false => self.items(key, finding).is_some(),
        }
    }

    pub fn accepts(&mut self, key: &str, finding: &Finding, item: &str) -> bool {
        let is_listed = self.items(key, finding).is_some_and(|items| items.contains(item));
        let is_accepted = self.concerns(key, finding) && (self.is_recording || is_listed);
        if is_accepted {
            self.seen.entry(key.into()).or_default().entry(finding.rule.clone()).or_default().insert(item.into());
        }
        is_accepted
    }

    fn items(&self, key: &str, finding: &Finding) -> Option<&BTreeSet<String>> {
        self.stored.get(key)?.get(&finding.rule)
    }

    pub fn accepted(&self) -> usize {
        self.seen.values().map(count).sum()
    }

    /// How many entries, of the files that were checked, accepted nothing.
    pub fn fixed(&self) -> usize {
        self.seen
            .keys()
            .filter_map(|key| self.stored.get(key))
            .map(count)
            .sum::<usize>()
            .saturating_sub(self.accepted())
    }

    /// Replaces the entries of the files that were checked, and keeps those of others.
    pub fn write(&self) -> Result<()> {
        let mut accepted = self.stored.clone();
        accepted.extend(self.seen.clone());
        accepted.retain(|_, rules| !rules.is_empty());
        let json = serde_json::to_string_pretty(&Stored { version: VERSION, accepted })? + "\n";
        files::replace(&self.file, json.as_bytes())
            .with_context(|| format!("cannot write {}", paths::shown(&self.file)))
    }
}

fn count(rules: &BTreeMap<String, BTreeSet<String>>) -> usize {
    rules.values().map(BTreeSet::len).sum()
}

fn read(file: &Path) -> Result<Entries> {
    let text = text::read(file)?;
    let parse = || {
        // The version first, so that a newer file is refused for that and not for a new key.
        let version = serde_json::from_str::<serde_json::Value>(&text)?["version"].clone();
        ensure!(version == VERSION, "this cubreak reads version {VERSION}, not {version}");
        Ok(serde_json::from_str::<Stored>(&text)?.accepted)
    };
    parse().with_context(|| format!("{} is not a baseline that can be used", paths::shown(file)))
}

/// A file's name from `folder`, less the version numbers that change with each release.
pub fn lasting_name(origin: &Origin, folder: &Path) -> String {
    let file = paths::real(&origin.file);
    let shared = folder.ancestors().find(|above| file.starts_with(above)).unwrap_or(folder);
    let up = "../".repeat(folder.components().count() - shared.components().count());
    let within = file.parent().and_then(|parent| parent.strip_prefix(shared).ok()).unwrap_or(Path::new(""));
    let name = paths::name(&file);
    let name = if origin.inside.is_empty() { without_soversion(&name) } else { without_version(&name) };
    let inside = origin.inside.iter().map(|member| {
        format!(
            "!{}",
            member.split('/').map(|part| without_version(without_soversion(part))).collect::<Vec<_>>().join("/")
        )
    });
    format!("{up}{}{}", within.join(name).display(), inside.collect::<String>())
}

fn without_soversion(name: &str) -> &str {
    let is_version = |rest: &str| rest.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    name.find(".so.").filter(|at| is_version(&name[at + 3..])).map_or(name, |at| &name[..at + 3])
}

fn without_version(name: &str) -> &str {
    let starts_number = |at: &usize| name[at + 1..].starts_with(|c: char| c.is_ascii_digit());
    &name[..name.match_indices('-').map(|(at, _)| at).find(starts_number).unwrap_or(name.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_outlasts_releases_and_checkouts() {
        let name = |file: &str, inside: &[&str]| {
            let origin = Origin { file: file.into(), inside: inside.iter().map(|member| member.to_string()).collect() };
            lasting_name(&origin, Path::new("/absent/ci"))
        };
        assert_eq!(name("/absent/ci/lib/libfft.so.3.1", &[]), "lib/libfft.so");
        assert_eq!(name("/absent/out/step-2", &[]), "../out/step-2");
        assert_eq!(name("/absent/ci/my-fft-3.1.tar.gz", &["fft-3.1/libfft.so.3"]), "my-fft!fft/libfft.so");
    }
}
