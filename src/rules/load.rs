//! Reading rule files: those embedded in the program, and a site's own.

use std::{fs, path::Path};

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};

use super::{rule::Rule, validate};
use crate::base::{paths, place::Place, toml_file::TomlFile};

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/rules");

/// The embedded rules. A test validates them, so that no run has to.
pub fn built_in() -> Result<Vec<Rule>> {
    let read = |file: &include_dir::File| {
        toml::from_slice(file.contents()).with_context(|| format!("rule {}", file.path().display()))
    };
    BUILT_IN.files().map(read).collect()
}

/// The rules in a folder's `.toml` files, each validated.
pub fn folder(folder: &Path) -> Result<Vec<Rule>> {
    let listed = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<_> = listed.with_context(|| format!("cannot read the rule folder {}", paths::shown(folder)))?;
    // Editors and macOS leave hidden files beside the real ones.
    files.retain(|file| {
        file.extension().is_some_and(|end| end.eq_ignore_ascii_case("toml")) && !paths::name(file).starts_with('.')
    });
    ensure!(!files.is_empty(), "the rule folder {} holds no .toml file", paths::shown(folder));
    files.sort();
    files.iter().map(|file| read(file)).collect()
}

fn read(path: &Path) -> Result<Rule> {
    let file = TomlFile::read(path)?;
    let mut rule: Rule = file.parse()?;
    validate::rule(&rule).map_err(|fault| {
        let place = file.place_of(&[fault.key]).unwrap_or_else(|| Place::file(path));
        fault.error.context(format!("{place}: in `{}`", fault.key))
    })?;
    rule.file = Some(path.into());
    Ok(rule)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_rule_is_valid_named_after_its_file_and_agrees_with_its_examples() {
        let mut faults = Vec::new();
        for entry in BUILT_IN.files() {
            let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("rules").join(entry.path());
            let tried = read(&path).and_then(|rule| {
                ensure!(paths::name(&path) == format!("{}.toml", rule.id), "its id is {}", rule.id);
                rule.try_examples()
            });
            faults.extend(tried.err().map(|error| format!("{}: {error:#}", entry.path().display())));
        }
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }
}
