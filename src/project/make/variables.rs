//! Variables: assigning them, and noticing what happens to `-G` on the way.

use std::rc::Rc;

use anyhow::Result;

use super::{
    Make,
    lines::{Assignment, Operator},
    spanned::{self, SpannedChar, Text, UnknownId},
};
use crate::{
    facts::unit::{Cause, CauseKind},
    project::flow::{self, Switch},
};

/// Where a value came from. A lower rank cannot replace a higher one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Default,
    Environment,
    File,
    CommandLine,
    Override,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub value: Rc<[SpannedChar]>,
    /// Whether it is expanded at each use.
    pub is_recursive: bool,
    pub rank: Rank,
    pub is_exported: bool,
}

impl Variable {
    pub fn new(value: Text, rank: Rank) -> Self {
        Self { value: value.into(), is_recursive: false, rank, is_exported: false }
    }
}

fn device_debug_in(text: &[SpannedChar]) -> Option<&[SpannedChar]> {
    spanned::words(text).find(|word| word[0].c == '-' && flow::is_device_debug(&spanned::string(word)))
}

/// A value that is `old` or `new`, depending on something unknown.
fn either(old: &[SpannedChar], new: &[SpannedChar], unknown: UnknownId) -> Text {
    let depending_on = |text| spanned::depending_on(text, Some(unknown));
    match spanned::find(new, old) {
        Some(at) => [&depending_on(&new[..at]), old, &depending_on(&new[at + old.len()..])].concat(),
        None => spanned::joined([depending_on(old), depending_on(new)]),
    }
}

impl Make<'_> {
    /// Carries out an assignment, and gives the variable's name.
    pub(super) fn assign(&mut self, assignment: &Assignment) -> Result<String> {
        let name = spanned::string(spanned::trimmed(&self.expand(&assignment.name)?));
        let old = self.variables.get(&name).cloned();
        let rank = if assignment.overrides { Rank::Override } else { Rank::File };
        let is_exported = assignment.exports || old.as_ref().is_some_and(|old| old.is_exported);
        let written = &assignment.value;
        self.note(CauseKind::UnreadVariable, &name, written, None);
        let (value, is_recursive) = match (assignment.operator, &old) {
            (operator, Some(old)) if old.rank > rank || operator == Operator::Default => {
                self.variables.insert(name.clone(), Variable { is_exported, ..old.clone() });
                return Ok(name);
            }
            (Operator::Append, Some(old)) => {
                let added = if old.is_recursive { written.clone() } else { self.expand(written)? };
                (spanned::joined([&*old.value, &added]), old.is_recursive)
            }
            (Operator::Simple, _) => (self.expand(written)?, false),
            (Operator::Shell, _) => (self.unknown(written), false),
            _ => (written.clone(), true),
        };
        let before = old.as_ref().map_or(&[][..], |old| &old.value);
        let value = self.unknown.map_or_else(|| value.clone(), |unknown| either(before, &value, unknown));
        let is_recursive = is_recursive || self.unknown.is_some() && old.as_ref().is_some_and(|old| old.is_recursive);
        self.spend(written, value.len())?;
        if device_debug_in(&value).is_none() {
            self.note(CauseKind::Overwritten, &name, before, Some(&assignment.name));
        }
        self.variables.insert(name.clone(), Variable { value: value.into(), is_recursive, rank, is_exported });
        Ok(name)
    }

    /// Notes the `-G` in a value, if it has one. The fault would be at `culprit`, or else at the flag.
    fn note(&mut self, kind: CauseKind, name: &str, value: &[SpannedChar], culprit: Option<&[SpannedChar]>) {
        let Some(flag) = device_debug_in(value) else { return };
        let place = |text| self.shared.origins.place(text);
        let (at, with) = (place(culprit.unwrap_or(flag)), culprit.and(place(flag)));
        self.shared.evaluation.strays.push(Cause { kind, at, with, name: Some(name.into()), remedy: None });
    }

    /// Notes the variables that decide `condition` as switches, each with the values worth trying.
    pub(super) fn offer_switches(&mut self, condition: &[SpannedChar], line: &[SpannedChar]) {
        let text = spanned::string(condition);
        let is_part = |c: char| c.is_alphanumeric() || c == '_';
        let (mut names, mut values) = (Vec::new(), Vec::new());
        for word in text.split(|c: char| !is_part(c)).filter(|word| !word.is_empty()) {
            if ["()", "{}"].iter().any(|pair| text.contains(&format!("${}{word}{}", &pair[..1], &pair[1..]))) {
                names.push(word);
            } else if !text.contains(&format!("$({word} ")) {
                values.push(word);
            }
        }
        // `ifdef` names its variable bare.
        if names.is_empty() && !text.contains(['(', '"']) {
            names = std::mem::take(&mut values);
        }
        let at = self.shared.origins.line(line);
        for name in names.into_iter().filter(|name| *name != "MAKECMDGOALS") {
            let current = self.variables.get(name).map(|variable| spanned::string(&variable.value));
            let usual = if current.as_deref() == Some("1") { ["0", "debug"] } else { ["1", "debug"] };
            let usual = if current.as_deref() == Some("release") { ["debug", "1"] } else { usual };
            for value in values.iter().chain(&usual).filter(|value| current.as_deref() != Some(value)) {
                let advice = format!("build with `make -B {name}={value}`");
                self.shared.evaluation.switches.push(Switch::option(name, value, at.clone(), advice));
            }
        }
    }
}
