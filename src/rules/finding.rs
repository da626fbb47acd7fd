//! What a rule says when it fires.

use serde::{Deserialize, Serialize, Serializer};

use crate::base::place::Place;

/// How much a finding matters, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

/// A second place that explains a finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Related {
    #[serde(flatten)]
    pub place: Place,
    pub message: String,
}

/// One thing that is wrong or worth knowing, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub rule: String,
    pub level: Severity,
    pub message: String,
    /// Advice, one piece a line.
    #[serde(serialize_with = "as_lines")]
    pub help: Vec<String>,
    pub notes: Vec<String>,
    /// `None` when the finding is about the machine.
    pub location: Option<Place>,
    /// The words under the location in a source snippet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    pub related: Vec<Related>,
}

fn as_lines<S: Serializer>(lines: &[String], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&lines.join("\n"))
}
