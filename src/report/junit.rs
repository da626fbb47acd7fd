//! `--format junit`: a test case for each finding, and for each thing that passed or was not checked.

use anyhow::Result;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::{CheckResult, State};
use crate::{
    base::text,
    rules::{Finding, Severity},
};

const NAME: &str = "cubreak";

pub fn render(findings: &[Finding], outcomes: &[CheckResult]) -> Result<String> {
    let mut suite = TestSuite::new(NAME);
    suite.add_test_cases(findings.iter().map(finding).chain(outcomes.iter().map(outcome)));
    // Several CI systems take a report with no test for a broken one.
    if suite.test_cases.is_empty() {
        suite.add_test_case(outcome(&CheckResult::new(State::Passed, "no findings")));
    }
    let mut report = Report::new(NAME);
    Ok(report.add_test_suite(suite).to_string()?)
}

/// Only an error fails, as only an error changes the exit code.
fn finding(finding: &Finding) -> TestCase {
    let place = finding.location.as_ref().map(|place| format!("{place}: ")).unwrap_or_default();
    let (message, details) = (text::printable(&finding.message), text::printable(&finding.plain_text()));
    let mut case = TestCase::new(text::printable(&place) + &message, TestCaseStatus::success());
    if finding.level == Severity::Error {
        case.status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        case.status.set_type(&finding.rule).set_message(message).set_description(details);
    } else {
        case.set_system_out(format!("{}: {details}", finding.level));
    }
    case.set_classname(format!("{NAME}.{}", finding.rule));
    case
}

fn outcome(outcome: &CheckResult) -> TestCase {
    let place = outcome.at.as_ref().map(|place| format!("{place}: ")).unwrap_or_default();
    let name = text::printable(&(place + &outcome.text));
    let mut status = match outcome.state {
        State::Passed => TestCaseStatus::success(),
        State::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        State::NotChecked => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    status.set_message(&name);
    let mut case = TestCase::new(name, status);
    case.set_classname(NAME);
    case
}
