//! Facts about a request to silence a rule.

use schemars::JsonSchema;
use serde::Serialize;

use super::Subject;
use crate::base::place::Place;

/// An `ignore` in `cubreak.toml` or in a comment, once everything that it covers has been checked.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Exemption {
    /// The rule that it names.
    pub rule: String,
    /// Where it is written.
    pub at: Place,
    /// Whether it silenced a finding.
    pub matched: bool,
    /// Whether a rule of that name exists.
    pub rule_exists: bool,
    /// The rules that a mistyped name may have meant.
    pub near_matches: Vec<String>,
}

impl Subject for Exemption {
    const NAME: &'static str = "exemption";
}
