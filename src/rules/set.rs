//! The rules in force, and holding facts against them.

use anyhow::{Context as _, Result};
use cel::Context;
use include_dir::{Dir, include_dir};
use serde::Serialize;
use serde_json::{Value as Json, json};

use super::{
    Finding,
    condition::{self, Truth},
    rule::Rule,
};
use crate::facts::Subject;

static BUILT_IN: Dir = include_dir!("$CARGO_MANIFEST_DIR/rules");

/// A rule that could not be decided.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct NotChecked {
    pub rule: String,
    /// The fact that was not known.
    pub needs: String,
}

/// What the rules made of some facts.
#[derive(Debug, Default, Serialize)]
pub struct Judgement {
    /// Worst first; within a level, in the order that the subjects were judged.
    pub findings: Vec<Finding>,
    pub not_checked: Vec<NotChecked>,
}

impl Judgement {
    /// Adds another judgement, leaving out what this one already says.
    pub fn merge(&mut self, other: Judgement) {
        for finding in other.findings {
            if !self.findings.contains(&finding) {
                self.findings.push(finding);
            }
        }
        for rule in other.not_checked {
            if !self.not_checked.contains(&rule) {
                self.not_checked.push(rule);
            }
        }
        self.findings.sort_by_key(|finding| finding.level);
    }

    pub fn has_errors(&self) -> bool {
        self.findings.iter().any(|finding| finding.level == super::Severity::Error)
    }
}

pub struct RuleSet {
    rules: Vec<Rule>,
    functions: Context<'static, 'static>,
}

impl RuleSet {
    /// The rules that are embedded in the program.
    pub fn built_in() -> Result<Self> {
        let read = |file: &include_dir::File| {
            toml::from_slice::<Rule>(file.contents()).with_context(|| format!("rule {}", file.path().display()))
        };
        let mut rules: Vec<_> = BUILT_IN.files().map(read).collect::<Result<_>>()?;
        rules.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(Self { rules, functions: Context::default() })
    }

    pub fn judge<S: Subject>(&self, subject: &S) -> Result<Judgement> {
        let rules = self.rules.iter().filter(|rule| rule.subject == S::NAME);
        self.apply(rules, S::NAME, serde_json::to_value(subject)?)
    }

    fn apply<'a>(&self, rules: impl Iterator<Item = &'a Rule>, subject: &str, facts: Json) -> Result<Judgement> {
        let mut scope = self.functions.new_inner_scope();
        scope.add_variable_from_value(subject, condition::to_cel(&facts));
        let facts = json!({ subject: facts });
        let mut judgement = Judgement::default();
        for rule in rules {
            let blame = || format!("rule {}", rule.id);
            match rule.test(&scope).with_context(blame)? {
                Truth::Holds => judgement.findings.push(rule.finding(&facts, &scope).with_context(blame)?),
                Truth::Fails => {}
                Truth::Needs(needs) => judgement.not_checked.push(NotChecked { rule: rule.id.clone(), needs }),
            }
        }
        judgement.findings.sort_by_key(|finding| finding.level);
        Ok(judgement)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_is_named_after_its_file_and_agrees_with_its_examples() {
        let set = RuleSet::built_in().unwrap();
        for rule in &set.rules {
            assert!(BUILT_IN.contains(format!("{}.toml", rule.id)), "{}", rule.id);
            let judge = |facts: &Json| set.apply([rule].into_iter(), &rule.subject, facts.clone()).unwrap();
            let (fires, passes) = (judge(&rule.examples.fires), judge(&rule.examples.passes));
            assert!(fires.findings.len() == 1 && !fires.findings[0].help.is_empty(), "{} must fire with help", rule.id);
            assert!(passes.findings.is_empty() && passes.not_checked.is_empty(), "{} must pass", rule.id);
        }
    }
}
