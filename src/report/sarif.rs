//! `--format sarif`: SARIF 2.1.0, for code scanning.

use std::{
    collections::{BTreeMap, HashMap},
    os::unix::ffi::OsStrExt,
    path::Path,
};

use anyhow::Result;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value as Json, json};

use super::{CheckResult, State, checkout, json};
use crate::{
    base::{paths, place::Place, text, workspace},
    rules::Finding,
};

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
/// The name of the folder that relative paths start from.
const ROOT: &str = "%SRCROOT%";
const ESCAPED_IN_PATHS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub fn render(findings: &[Finding], outcomes: &[CheckResult]) -> Result<String> {
    let rules: BTreeMap<_, _> = findings.iter().map(|finding| (&finding.rule, rule(finding))).collect();
    let mut seen = HashMap::<String, usize>::new();
    let results = findings.iter().map(|finding| {
        let fingerprint = fingerprint(finding);
        let nth = *seen.entry(fingerprint.clone()).and_modify(|count| *count += 1).or_insert(1);
        result(finding, format!("{fingerprint}:{nth}"))
    });
    let notifications = outcomes.iter().filter(|outcome| outcome.state != State::Passed).map(
        |outcome| json!({"level": "error", "message": message(&outcome.text), "locations": locations(&outcome.at)}),
    );
    let root = format!("{}/", uri(checkout::top()).trim_end_matches('/'));
    json::document(&json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "cubreak",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": Vec::from_iter(rules.values()),
            }},
            "invocations": [{
                "executionSuccessful": outcomes.iter().all(|outcome| outcome.state != State::NotChecked),
                "toolExecutionNotifications": Vec::from_iter(notifications),
            }],
            "originalUriBaseIds": {ROOT: {"uri": root}},
            "columnKind": "unicodeCodePoints",
            "results": Vec::from_iter(results),
        }],
    }))
}

fn rule(finding: &Finding) -> Json {
    let explanation = text::printable(&finding.explanation.split_whitespace().collect::<Vec<_>>().join(" "));
    json!({
        "id": finding.rule,
        "shortDescription": {"text": finding.rule.replace('-', " ")},
        "fullDescription": {"text": explanation},
        "help": {"text": explanation},
        "defaultConfiguration": {"level": finding.level},
    })
}

fn result(finding: &Finding, fingerprint: String) -> Json {
    let related = finding.related.iter().enumerate().map(|(id, related)| {
        json!({"id": id, "physicalLocation": physical(&related.place), "message": message(&related.message)})
    });
    let mut fingerprints = json!({"cubreak/v1": fingerprint});
    // GitHub reads only this one. It works it out itself where there is a line, and objects to ours there.
    if finding.location.as_ref().is_none_or(|place| place.line.is_none()) {
        fingerprints["primaryLocationLineHash"] = fingerprint.into();
    }
    json!({
        "ruleId": finding.rule,
        "level": finding.level,
        "message": message(&finding.plain_text()),
        "locations": locations(&finding.location),
        "relatedLocations": Vec::from_iter(related),
        "partialFingerprints": fingerprints,
    })
}

/// Made of what outlives an edit elsewhere or another checkout: no line number, count or absolute path.
fn fingerprint(finding: &Finding) -> String {
    let about = finding.identity.clone().or_else(|| {
        let place = finding.location.as_ref()?;
        let line = |number: u32| {
            let source = text::read(&place.file).ok()?;
            Some(source.lines().nth(number.checked_sub(1)? as usize)?.split_whitespace().collect::<String>())
        };
        Some(format!("{}\n{}", paths::shown(&place.file), place.line.and_then(line).unwrap_or_default()))
    });
    workspace::digest([&finding.rule, &about.unwrap_or_default()])
}

/// SARIF reads `[text](target)` as a link, and so needs the brackets in such text escaped.
fn message(words: &str) -> Json {
    let words = text::printable(words);
    let looks_linked = words.contains("](");
    json!({"text": if looks_linked { words.replace('[', "\\[").replace(']', "\\]") } else { words }})
}

fn locations(place: &Option<Place>) -> Vec<Json> {
    place.iter().map(|place| json!({"physicalLocation": physical(place)})).collect()
}

fn physical(place: &Place) -> Json {
    let file = &checkout::path(&place.file);
    let mut physical = json!({"artifactLocation": {"uri": uri(file)}});
    if file.is_relative() {
        physical["artifactLocation"]["uriBaseId"] = ROOT.into();
    }
    if let Some(line @ 1..) = place.line {
        let end = place.column.zip(place.width).map(|(column, width)| column + width);
        for (key, number) in [("startLine", Some(line)), ("startColumn", place.column), ("endColumn", end)] {
            if let Some(number) = number {
                physical["region"][key] = number.into();
            }
        }
    }
    physical
}

fn uri(path: &Path) -> String {
    let scheme = if path.is_absolute() { "file://" } else { "" };
    format!("{scheme}{}", percent_encode(path.as_os_str().as_bytes(), ESCAPED_IN_PATHS))
}
