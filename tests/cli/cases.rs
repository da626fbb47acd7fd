//! The projects in `testdata/cases`, whose outcomes were observed in cuda-gdb.

use std::{fs, path::PathBuf, sync::LazyLock};

use rayon::prelude::*;
use regex::Regex;
use serde::Deserialize;

use crate::support::{Project, testdata};

#[derive(Deserialize)]
pub struct Case {
    #[serde(skip)]
    pub name: String,
    pub program: String,
    #[serde(rename = "break")]
    pub location: String,
    verdict: Vec<String>,
    lands_on: Option<u64>,
    mentions: Option<String>,
    #[serde(default)]
    cause: Vec<String>,
    pub curable: bool,
}

/// Runs a check on every case, built as its user would, and names all that fail.
pub fn check_each(wanted: impl Fn(&Project) -> bool + Sync, check: impl Fn(&Case, &Project) + Sync) {
    let folders = fs::read_dir(testdata("cases")).unwrap().map(|entry| entry.unwrap().path());
    let folders: Vec<PathBuf> = folders.filter(|folder| folder.join("case.toml").is_file()).collect();
    assert!(folders.len() >= 25);
    let fails = |folder: &&PathBuf| {
        let name = folder.file_name().unwrap().to_string_lossy().into_owned();
        let case = Case { name, ..toml::from_str(&fs::read_to_string(folder.join("case.toml")).unwrap()).unwrap() };
        let project = Project::copy(&format!("cases/{}", case.name));
        if !wanted(&project) {
            return false;
        }
        println!("case: {}", case.name);
        let checked = std::panic::AssertUnwindSafe(|| {
            project.sh("sh build.sh");
            check(&case, &project);
        });
        std::panic::catch_unwind(checked).is_err()
    };
    let failed: Vec<_> = folders.par_iter().filter(fails).collect();
    assert!(failed.is_empty(), "{failed:#?}");
}

#[test]
fn every_case_is_diagnosed_and_cured() {
    check_each(
        |_| true,
        |case, project| {
            diagnose(case, project);
            if !case.verdict.iter().any(|verdict| verdict == "stops") {
                cure(case, project);
            }
        },
    );
}

fn diagnose(case: &Case, project: &Project) {
    let run = project.cubreak(&format!("why --format json --arch sm_90 '{}' {}", case.location, case.program));
    let (report, name) = (run.json(), &case.name);
    let verdict = report["verdict"].as_str().unwrap();
    assert!(case.verdict.iter().any(|right| right == verdict), "{name}: {run:#?}");
    assert_eq!(run.code, i32::from(verdict != "stops"), "{name}");
    assert_eq!(report["lands_on"]["line"].as_u64(), case.lands_on, "{name}");

    let findings = report["findings"].as_array().unwrap();
    let said: String = findings.iter().map(|found| format!("{} {}", found["message"], found["help"])).collect();
    let pattern = Regex::new(&format!("(?i){}", case.mentions.as_deref().unwrap_or(""))).unwrap();
    assert!(pattern.is_match(&said), "{name}: {said}");
    let places =
        findings.iter().flat_map(|found| [&found["location"]].into_iter().chain(found["related"].as_array().unwrap()));
    let blamed: Vec<_> =
        places.filter_map(|place| Some(format!("{}:{}", place["file"].as_str()?, place["line"].as_u64()?))).collect();
    assert!(case.cause.is_empty() || case.cause.iter().any(|cause| blamed.contains(cause)), "{name}: {blamed:?}");
    for help in findings.iter().filter_map(|found| found["help"].as_str()) {
        try_suggestions(project, help);
    }
}

/// Runs each `cubreak` command of a piece of advice as it is printed, but for the launch itself.
fn try_suggestions(project: &Project, help: &str) {
    static COMMAND: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?:: |`)cubreak (\w+)( [^`\n]+)").unwrap());
    // For a library, only the user knows what to run.
    let complete = COMMAND.captures_iter(help).filter(|found| !found[0].ends_with("YOUR_PROGRAM"));
    for (_, [command, arguments]) in complete.map(|found| found.extract()) {
        let without_gpu = if command == "debug" { " --dry-run --arch sm_90" } else { "" };
        let run = project.cubreak(&format!("{command}{without_gpu}{arguments}"));
        assert_eq!(run.code, 0, "{help}\n{run:#?}");
    }
}

fn cure(case: &Case, project: &Project) {
    let run = project.cubreak(&format!("build --format json --arch sm_90 -b '{}' {}", case.location, case.program));
    assert_eq!(run.code, i32::from(!case.curable), "{}: {run:#?}", case.name);
    if case.curable {
        assert_eq!(project.verdict_of_copy(&run, &case.location), "stops", "{}", case.name);
    } else {
        assert!(!run.rules().is_empty(), "{}", case.name);
    }
}
