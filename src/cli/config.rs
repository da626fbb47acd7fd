//! `cubreak.toml`, and the flags that override it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::Deserialize;
use toml::Spanned;

use crate::{
    base::{paths, toml_file::TomlFile},
    rules::{Ignore, Pattern, Policy, Severity},
};

const FILE_NAME: &str = "cubreak.toml";
const VERSION: i64 = 1;

#[derive(Args)]
#[command(next_help_heading = "Rules")]
pub struct RuleFlags {
    /// Read this file in place of the nearest cubreak.toml
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Run only these rules; `*` stands for any text
    #[arg(long, global = true, value_name = "RULE", value_delimiter = ',')]
    select: Vec<String>,
    /// Silence these rules
    #[arg(long, global = true, value_name = "RULE", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Report a rule as an error, a warning or a note
    #[arg(long, global = true, value_name = "RULE=LEVEL", value_delimiter = ',', value_parser = rule_level)]
    rule_level: Vec<(String, Severity)>,
    /// Show the findings that cubreak.toml and comments would silence
    #[arg(long, global = true, conflicts_with = "ignore")]
    no_ignores: bool,
}

fn rule_level(setting: &str) -> Result<(String, Severity), &'static str> {
    let parsed = setting.split_once('=').and_then(|(rule, level)| Some((rule, Severity::from_str(level, true).ok()?)));
    parsed.map(|(rule, level)| (rule.into(), level)).ok_or("write RULE=error, RULE=warning or RULE=note")
}

impl RuleFlags {
    /// What the configuration nearest to `start` and these flags ask of the rules.
    pub fn policy(&self, start: &Path) -> Result<Policy> {
        let nearest = || paths::real(start).ancestors().map(|folder| folder.join(FILE_NAME)).find(|file| file.exists());
        let file = self.config.as_ref().map(|file| paths::resolve(paths::current(), file)).or_else(nearest);
        let mut policy = file.map_or(Ok(Policy::default()), |file| read(&TomlFile::read(&file)?))?;
        let pattern = |text: &String| Pattern { text: text.clone(), at: None };
        if !self.select.is_empty() {
            policy.select = self.select.iter().map(pattern).collect();
        }
        policy.levels.extend(self.rule_level.iter().map(|(rule, level)| (pattern(rule), *level)));
        policy.ignores.extend(self.ignore.iter().map(|rule| Ignore { rule: pattern(rule), files: None }));
        policy.no_ignores = self.no_ignores;
        Ok(policy)
    }
}

/// Read first and alone, so that a newer file is refused for its version and not for a new key.
#[derive(Deserialize)]
struct Versioned {
    version: Option<Spanned<i64>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    #[serde(rename = "version")]
    _version: i64,
    #[serde(default)]
    rules: RulesTable,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RulesTable {
    folders: Vec<PathBuf>,
    select: Vec<Spanned<String>>,
    levels: BTreeMap<Spanned<String>, Severity>,
    ignore: Vec<IgnoreTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct IgnoreTable {
    rule: Spanned<String>,
    paths: Option<Spanned<Vec<String>>>,
}

fn read(file: &TomlFile) -> Result<Policy> {
    let version = file.parse::<Versioned>()?.version;
    let version = version.with_context(|| format!("{}: it must start with `version = {VERSION}`", file.place(0)))?;
    let place = file.place(version.span().start);
    ensure!(*version.get_ref() == VERSION, "{place}: this cubreak reads version {VERSION}, not {version}");
    let table = file.parse::<Config>()?.rules;
    let folder = paths::real(file.path.parent().unwrap_or(&file.path));
    let pattern = |id: &Spanned<String>| Pattern { text: id.get_ref().clone(), at: Some(file.place(id.span().start)) };
    let ignore = |entry: &IgnoreTable| {
        let files = entry.paths.as_ref().map(|paths| {
            let globs = globs(paths.get_ref()).with_context(|| file.place(paths.span().start))?;
            anyhow::Ok((folder.clone(), globs))
        });
        Ok(Ignore { rule: pattern(&entry.rule), files: files.transpose()? })
    };
    let mut levels: Vec<_> = table.levels.iter().collect();
    levels.sort_by_key(|(id, _)| id.span().start);
    Ok(Policy {
        folders: table.folders.iter().map(|rules| paths::resolve(&folder, rules)).collect(),
        select: table.select.iter().map(pattern).collect(),
        levels: levels.into_iter().map(|(id, level)| (pattern(id), *level)).collect(),
        ignores: table.ignore.iter().map(ignore).collect::<Result<_>>()?,
        no_ignores: false,
    })
}

/// A pattern that names a folder covers everything in it.
fn globs(patterns: &[String]) -> Result<GlobSet> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns.iter().map(|pattern| pattern.trim_start_matches("./").trim_end_matches('/')) {
        for glob in [pattern.into(), format!("{pattern}/**")] {
            set.add(GlobBuilder::new(&glob).literal_separator(true).build()?);
        }
    }
    Ok(set.build()?)
}
