//! Facts about what `check` was told to require or to allow.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Subject, breakpoint::Verdict, unit::Cause};
use crate::base::place::Place;

/// A breakpoint that must keep stopping, judged in one binary.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Requirement {
    /// The location as it was written.
    pub location: String,
    /// The binary, or the package that holds it.
    pub file: PathBuf,
    /// The binary, with its name inside a package after `!`.
    pub binary: String,
    /// What `why` says.
    pub verdict: Verdict,
    /// That verdict in words, such as "will not stop".
    pub outcome: String,
    /// Whether the verdict is as good as what is expected.
    pub met: bool,
    /// The source line, or else the binary.
    pub at: Place,
    /// What stands in the way, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<String>,
    /// The build line at fault, and what to change.
    pub cause: Cause,
}

impl Subject for Requirement {
    const NAME: &'static str = "requirement";
}

/// A part of the baseline or the policy of `check` that had a chance to apply and did not.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Leftover {
    /// Where it is written.
    pub at: Place,
    /// In a baseline, how many of its entries are no longer found.
    #[serde(rename = "mended", skip_serializing_if = "Option::is_none")]
    pub fixed: Option<usize>,
}

impl Subject for Leftover {
    const NAME: &'static str = "leftover";
}
