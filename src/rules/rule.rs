//! One rule file.

use std::sync::OnceLock;

use anyhow::{Context as _, Result};
use cel::Context;
use serde::Deserialize;
use serde_json::Value as Json;

use super::{
    Finding, Related, Severity,
    condition::{Condition, Truth},
    template,
};

/// A line of advice. It is left out when its condition fails or a fact in it is unknown.
#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub enum Line {
    Always(String),
    Sometimes { when: String, text: String },
}

/// A place that a finding points at.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pointer {
    /// The path of a fact that is a place or a file, or for `related` a list of them.
    pub at: String,
    pub label: Option<String>,
}

/// Facts on which the rule fires, and facts on which it does not.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Examples {
    pub fires: Json,
    pub passes: Json,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub id: String,
    pub level: Severity,
    pub subject: String,
    pub when: String,
    pub message: String,
    #[serde(default)]
    pub notes: Vec<Line>,
    pub help: Vec<Line>,
    pub explain: String,
    #[serde(default)]
    pub references: Vec<String>,
    pub location: Option<Pointer>,
    #[serde(default)]
    pub related: Vec<Pointer>,
    pub examples: Examples,
    /// Compiled on first use, since a command needs the rules of few subjects.
    #[serde(skip)]
    condition: OnceLock<Condition>,
}

impl Rule {
    pub fn test(&self, scope: &Context) -> Result<Truth> {
        let condition = match self.condition.get() {
            Some(condition) => condition,
            None => {
                let compiled = Condition::compile(&self.when)?;
                self.condition.get_or_init(|| compiled)
            }
        };
        condition.test(scope)
    }

    /// What the rule says about facts on which it fired.
    pub fn finding(&self, facts: &Json, scope: &Context) -> Result<Finding> {
        let fill = |text: &str| template::fill(text, &self.subject, facts);
        let lines = |lines: &[Line]| -> Result<Vec<String>> {
            let mut kept = Vec::new();
            for line in lines {
                kept.extend(match line {
                    Line::Always(text) => fill(text),
                    Line::Sometimes { when, text } => {
                        (Condition::compile(when)?.test(scope)? == Truth::Holds).then(|| fill(text)).flatten()
                    }
                });
            }
            Ok(kept)
        };
        let places = |pointer: &Pointer| match template::lookup(facts, &pointer.at) {
            Some(Json::Array(places)) => places.iter().filter_map(template::place).collect(),
            single => Vec::from_iter(single.and_then(template::place)),
        };
        let label = |pointer: &Pointer| pointer.label.as_deref().and_then(fill);
        let location = self.location.as_ref().and_then(|pointer| places(pointer).into_iter().next());
        let related = self.related.iter().flat_map(|pointer| {
            let message = label(pointer).unwrap_or_default();
            places(pointer).into_iter().map(move |place| Related { place, message: message.clone() })
        });
        Ok(Finding {
            rule: self.id.clone(),
            level: self.level,
            message: fill(&self.message).context("its message names a fact that is not known")?,
            help: lines(&self.help)?,
            notes: lines(&self.notes)?,
            label: self.location.as_ref().and_then(label),
            related: related.filter(|related| Some(&related.place) != location.as_ref()).collect(),
            location,
        })
    }
}
