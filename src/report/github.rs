//! `--format github`: the workflow commands that GitHub Actions shows as annotations.

use super::{CheckResult, State, checkout};
use crate::{
    base::{place::Place, text},
    rules::{Finding, Severity},
};

/// A step shows only ten annotations of a kind, so what makes the whole run unreliable goes first.
pub fn render(findings: &[Finding], outcomes: &[CheckResult]) -> String {
    let unsettled = outcomes.iter().filter_map(|outcome| {
        let title = match outcome.state {
            State::Passed => return None,
            State::Failed => "failed",
            State::NotChecked => "not checked",
        };
        Some(command("error", title, outcome.at.as_ref(), &outcome.text))
    });
    let found = findings.iter().map(|finding| {
        let kind = match finding.level {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Note => "notice",
        };
        command(kind, &finding.rule, finding.location.as_ref(), &finding.plain_text())
    });
    unsettled.chain(found).collect()
}

fn command(kind: &str, title: &str, place: Option<&Place>, message: &str) -> String {
    let property = |value: &str| escaped(value).replace(':', "%3A").replace(',', "%2C");
    let mut properties = Vec::new();
    if let Some(Place { file, line, column, width }) = place {
        properties.push(format!("file={}", property(&checkout::path(file).to_string_lossy())));
        properties.extend(line.map(|line| format!("line={line}")));
        properties.extend(column.map(|column| format!("col={column}")));
        properties.extend(column.zip(*width).map(|(column, width)| format!("endColumn={}", column + width)));
    }
    properties.push(format!("title={}", property(title)));
    format!("::{kind} {}::{}\n", properties.join(","), escaped(message))
}

/// With no line end left in it, text cannot start a command of its own.
fn escaped(text: &str) -> String {
    text::printable(text).replace('%', "%25").replace('\n', "%0A")
}
