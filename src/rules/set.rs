//! The rules in force, and applying them to facts.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, PoisonError},
};

use anyhow::{Context as _, Result, ensure};
use cel::Context;
use serde_json::{Value as Json, json};

use super::{
    Finding, Judgement, Policy, Rule, condition::Truth, exemptions::Exemptions, judgement::NotChecked, load,
    rule::Scene,
};
use crate::{
    base::paths,
    facts::{Subject, exemption::Exemption},
};

pub struct RuleSet {
    rules: Vec<load::Entry>,
    policy: Policy,
    functions: Context<'static, 'static>,
    history: Mutex<History>,
}

/// What has been judged so far.
#[derive(Default)]
struct History {
    subjects: BTreeSet<&'static str>,
    exemptions: Exemptions,
    /// Every subject's facts, if they are being kept.
    facts: Option<Vec<Json>>,
}

impl RuleSet {
    /// The built-in rules and the site's, at the levels that the policy gives them.
    pub fn new(policy: Policy) -> Result<Self> {
        let mut rules = load::built_in();
        for folder in &policy.folders {
            for rule in load::folder(folder)? {
                let file = rule.file.as_deref().map(paths::shown).unwrap_or_default();
                let is_new = rules.iter().all(|known| known.id != rule.id);
                ensure!(is_new, "{file}: another rule already has the id `{}`", rule.id);
                rules.push(policy.levelled(rule).into());
            }
        }
        rules.sort_by(|a, b| a.id.cmp(&b.id));
        let set = Self { rules, policy, functions: Context::default(), history: Mutex::default() };
        set.policy.patterns().try_for_each(|pattern| pattern.require(&set.ids()))?;
        Ok(set)
    }

    pub fn ids(&self) -> Vec<&str> {
        self.rules.iter().map(|entry| entry.id.as_str()).collect()
    }

    /// Every rule, selected or not, in the order of their ids.
    pub fn all(&self) -> Result<Vec<&Rule>> {
        self.parsed(|_| true)
    }

    fn parsed(&self, is_wanted: impl Fn(&load::Entry) -> bool) -> Result<Vec<&Rule>> {
        let wanted = self.rules.iter().filter(|entry| is_wanted(entry));
        wanted.map(|entry| entry.rule(|rule| self.policy.levelled(rule))).collect()
    }

    /// Whether exemptions are set aside.
    pub fn shows_everything(&self) -> bool {
        self.policy.no_ignores
    }

    pub fn judge<S: Subject>(&self, subject: &S) -> Result<Judgement> {
        let facts = serde_json::to_value(subject)?;
        let scene = Scene::new(&self.functions, S::NAME, &facts);
        let mut judgement = Judgement::default();
        for rule in self.parsed(|entry| entry.subject == S::NAME && self.policy.selects(&entry.id))? {
            let blame = || format!("rule {}", rule.id);
            match scene.test(&rule.when).with_context(blame)? {
                Truth::Holds => judgement.findings.push(rule.finding(&scene).with_context(blame)?),
                Truth::Needs(needs) if !self.is_off(rule) => {
                    judgement.not_checked.push(NotChecked { rule: rule.id.clone(), needs });
                }
                Truth::Needs(_) | Truth::Fails => {}
            }
        }
        judgement.findings.sort_by_key(|finding| finding.level);
        let mut history = self.history();
        history.subjects.insert(S::NAME);
        if let Some(kept) = &mut history.facts {
            kept.push(json!({ S::NAME: facts }));
        }
        if !self.policy.no_ignores {
            let source = facts["file"].as_str().map(Path::new);
            let silenced = |finding: &mut _| history.exemptions.silence(&self.policy.ignores, finding, source);
            judgement.suppressed = judgement.findings.extract_if(.., silenced).collect();
        }
        Ok(judgement)
    }

    /// What a rule says of these facts, which are a part or a sum of those that it has fired on.
    pub fn restate<S: Subject>(&self, id: &str, subject: &S) -> Result<Finding> {
        let rule = self.parsed(|entry| entry.id == id)?.pop().with_context(|| format!("there is no rule {id}"))?;
        rule.finding(&Scene::new(&self.functions, S::NAME, &serde_json::to_value(subject)?))
    }

    /// Judges the exemptions written under `folders`. Call it once everything in them has been judged.
    /// One whose rule had no chance to fire is passed over.
    pub fn judge_exemptions(&self, folders: &[PathBuf]) -> Result<Judgement> {
        let mut judgement = Judgement::default();
        if self.policy.no_ignores {
            return Ok(judgement);
        }
        let written = self.history().exemptions.written_under(&self.policy.ignores, folders);
        let judged = self.history().subjects.clone();
        for (pattern, matched) in written {
            let named: Vec<_> = self.rules.iter().filter(|rule| pattern.matches(&rule.id)).collect();
            let had_chance =
                |rule: &&load::Entry| self.policy.selects(&rule.id) && judged.contains(rule.subject.as_str());
            let rule_exists = !named.is_empty();
            if let Some(at) = pattern.at.clone().filter(|_| named.iter().all(had_chance)) {
                let near = if rule_exists { Vec::new() } else { pattern.near_matches(&self.ids()) };
                let near_matches = near.into_iter().map(String::from).collect();
                judgement.merge(self.judge(&Exemption {
                    rule: pattern.text,
                    at,
                    matched,
                    rule_exists,
                    near_matches,
                })?);
            }
        }
        Ok(judgement)
    }

    /// Does some work, and gives the facts of every subject that it had judged.
    pub fn facts_of(&self, work: impl FnOnce() -> Result<()>) -> Result<Vec<Json>> {
        self.history().facts = Some(Vec::new());
        work()?;
        Ok(self.history().facts.take().unwrap_or_default())
    }

    /// Whether a rule is silenced wherever it might fire.
    fn is_off(&self, rule: &Rule) -> bool {
        let mut everywhere = self.policy.ignores.iter().filter(|ignore| ignore.files.is_none());
        !self.policy.no_ignores && everywhere.any(|ignore| ignore.rule.matches(&rule.id))
    }

    fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
