//! The reference for rules and facts, made from the rule files and the facts' own types.

use std::{collections::BTreeMap, path::PathBuf};

use serde::Serialize;

use super::{Rule, Severity, shape::Shape, subjects::SUBJECTS};
use crate::base::paths;

/// One rule, as a reader meets it.
#[derive(Serialize)]
pub struct RuleEntry {
    pub id: String,
    pub level: Severity,
    pub subject: String,
    pub when: String,
    /// Its message about its own example.
    pub message: String,
    /// Its help for that example.
    pub help: Vec<String>,
    pub explain: String,
    pub references: Vec<String>,
    /// The file of a site's rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<PathBuf>,
}

impl RuleEntry {
    pub fn of(rule: &Rule) -> anyhow::Result<Self> {
        let example = rule.example()?;
        Ok(Self {
            id: rule.id.clone(),
            level: rule.level,
            subject: rule.subject.clone(),
            when: rule.when.source.split_whitespace().collect::<Vec<_>>().join(" "),
            message: example.message,
            help: example.help,
            explain: rule.explain.trim().replace("\r\n", "\n"),
            references: rule.references.clone(),
            file: rule.file.clone(),
        })
    }

    /// What `explain` prints for one rule.
    pub fn text(&self) -> String {
        let mut text = format!("{}[{}]\n\n{}\n\nFor example:\n  {}\n", self.level, self.id, self.explain, self.message);
        text.extend(self.help.iter().map(|help| format!("  help: {help}\n")));
        text += &format!("\nIt fires when: {}\n", self.when);
        text.extend(self.file.iter().map(|file| format!("It is defined in {}\n", paths::shown(file))));
        text.extend(self.references.iter().map(|reference| format!("See {reference}\n")));
        text
    }

    fn markdown(&self) -> String {
        let mut text = format!("\n### {}\n\n{}\n\n```text\n{}: {}\n", self.id, self.explain, self.level, self.message);
        text.extend(self.help.iter().map(|help| format!("help: {help}\n")));
        text += &format!("```\n\nFires when `{}`.\n", self.when);
        text.extend(self.references.iter().map(|reference| format!("See <{reference}>.\n")));
        text
    }
}

/// The rules page, with a section for each subject.
pub fn markdown(rules: &[RuleEntry]) -> String {
    let mut subjects = BTreeMap::<_, Vec<_>>::new();
    for rule in rules {
        subjects.entry(&rule.subject).or_default().push(rule);
    }
    let mut page = String::from(
        "# Rules\n\nEvery finding comes from one of these rules, and `cubreak explain RULE` prints the same text.\n\
         [Configuration](configuration.md) tells how to silence them and how to add your own.\n\
         This page is made from the files under `rules/` by `scripts/update-rule-docs`.\n",
    );
    for (subject, rules) in subjects {
        page += &format!("\n## Subject `{subject}`\n\n| Rule | Level |\n|---|---|\n");
        page.extend(rules.iter().map(|rule| format!("| [{0}](#{0}) | {1} |\n", rule.id, rule.level)));
        page.extend(rules.iter().map(|rule| rule.markdown()));
    }
    page
}

/// One fact that a rule can name.
#[derive(Serialize)]
pub struct FactEntry {
    /// Its path. `[]` marks the items of a list or map.
    pub path: String,
    #[serde(rename = "type")]
    pub shape: String,
    pub about: String,
}

pub fn facts() -> Vec<FactEntry> {
    let mut entries = Vec::new();
    for (name, shape) in SUBJECTS {
        add_fields(name, &shape(), &mut entries);
    }
    entries
}

fn add_fields(path: &str, shape: &Shape, entries: &mut Vec<FactEntry>) {
    match shape {
        Shape::List(item) | Shape::Map(item) => add_fields(&format!("{path}[]"), item, entries),
        Shape::Record(fields) if !shape.is_place() => {
            for (name, field) in fields {
                let path = format!("{path}.{name}");
                entries.push(FactEntry {
                    path: path.clone(),
                    shape: field.shape.to_string(),
                    about: field.about.clone(),
                });
                add_fields(&path, &field.shape, entries);
            }
        }
        _ => {}
    }
}
