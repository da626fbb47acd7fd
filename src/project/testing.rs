//! What the tests of the readers share.

use std::fs;

use tempfile::TempDir;

use super::{query::Settings, survey};
use crate::{base::paths, facts::unit::Unit};

/// A project of these files. `k.cu` is always there.
pub fn project(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::Builder::new().prefix("project").tempdir().unwrap();
    for (name, text) in files.iter().chain(&[("k.cu", "")]) {
        let file = folder.path().join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, text).unwrap();
    }
    folder
}

/// Each source's name, kind of fault and line at fault, and each error.
pub fn diagnosis(files: &[(&str, &str)]) -> String {
    let folder = project(files);
    let survey = survey::of(&paths::real(folder.path()), &Settings::default()).unwrap();
    let line = |unit: &Unit| {
        let at = unit.cause.at.as_ref().map(|at| format!(" {at}")).unwrap_or_default();
        format!("{} {:?}{at}", paths::name(&unit.file), unit.cause.kind)
    };
    let lines: Vec<_> = survey.units.iter().map(line).chain(survey.gaps.iter().map(|gap| gap.what.clone())).collect();
    lines.join("; ").replace(&format!("{}/", paths::real(folder.path()).display()), "")
}

/// Checks the diagnosis of each text, as it is and as a Windows editor would save it.
pub fn expect(cases: &[(&str, &str)], diagnose: impl Fn(&str) -> String) {
    let mut wrong = Vec::new();
    for (text, expected) in cases {
        for text in [(*text).to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
            let found = diagnose(&text);
            if found != *expected {
                wrong.push(format!("{text}\n  gave: {found}\n  want: {expected}"));
                break;
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}
