//! What the rules made of some facts.

use std::fmt;

use serde::{Serialize, Serializer};

use super::{Finding, Severity};

/// A rule that could not be decided.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct NotChecked {
    pub rule: String,
    /// The fact that was not known.
    pub needs: String,
}

impl fmt::Display for NotChecked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} needs `{}`, which is not known", self.rule, self.needs)
    }
}

/// What the rules made of some facts.
#[derive(Debug, Default, Serialize)]
pub struct Judgement {
    /// Worst first; within a level, in the order that the subjects were judged.
    pub findings: Vec<Finding>,
    pub not_checked: Vec<NotChecked>,
    /// The findings that an exemption silenced. Reports give their number.
    #[serde(serialize_with = "as_count")]
    pub suppressed: Vec<Finding>,
}

impl Judgement {
    /// Adds another judgement, leaving out what this one already says.
    pub fn merge(&mut self, other: Judgement) {
        add_new(&mut self.findings, other.findings);
        add_new(&mut self.not_checked, other.not_checked);
        add_new(&mut self.suppressed, other.suppressed);
        self.findings.sort_by_key(|finding| finding.level);
    }

    /// Makes warnings of the errors, for a run that goes ahead in spite of them.
    pub fn soften(&mut self) {
        self.findings.iter_mut().for_each(|finding| finding.level = finding.level.max(Severity::Warning));
    }

    pub fn has_errors(&self) -> bool {
        self.findings.iter().any(|finding| finding.level == Severity::Error)
    }
}

fn add_new<T: PartialEq>(known: &mut Vec<T>, more: Vec<T>) {
    for item in more {
        if !known.contains(&item) {
            known.push(item);
        }
    }
}

fn as_count<S: Serializer>(findings: &[Finding], serializer: S) -> Result<S::Ok, S::Error> {
    findings.len().serialize(serializer)
}
