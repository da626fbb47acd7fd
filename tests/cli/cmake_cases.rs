//! The projects of `testdata/cmake/`, each compared with the commands that the real CMake writes for it.

use std::panic;

use serde::Deserialize;
use serde_json::Value;

use crate::support::{Project, Run, testdata};

const OPENING: &str = "cmake_minimum_required(VERSION 3.25)\nproject(p LANGUAGES CXX CUDA)\n";
const CHECK: &str = "check --format json --arch sm_90";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    rule: Option<String>,
    fixable: Option<bool>,
    top: String,
    sub: Option<String>,
}

impl Case {
    fn project(&self) -> Project {
        let top = if self.top.contains("project(") { self.top.clone() } else { format!("{OPENING}{}", self.top) };
        let project = Project::of(&[("CMakeLists.txt", &top), ("a.cu", ""), ("b.cu", ""), ("main.cpp", "")]);
        if let Some(sub) = &self.sub {
            project.write("sub/CMakeLists.txt", sub);
            project.write("sub/k.cu", "");
        }
        project
    }
}

/// Configures the project afresh in `build`.
pub fn configure(project: &Project, build_type: &str) {
    project.sh(&format!(
        "rm -rf build
         cmake -G Ninja -B build -DCMAKE_BUILD_TYPE={build_type} -DCMAKE_CUDA_ARCHITECTURES=90 \
             -DCUDA_NVCC_EXECUTABLE=$(command -v nvcc)"
    ));
}

/// What a Release build would run, as words. FindCUDA keeps its commands in scripts.
pub fn release_commands(project: &Project) -> String {
    configure(project, "Release");
    let scripts = "cat $(find build -name '*.Release.cmake' | sort) /dev/null | grep -v _DEBUG || true";
    let commands = project.sh(&format!("ninja -C build -t commands; {scripts}"));
    commands.split([' ', ';']).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

fn configured(project: &Project, build_type: &str) -> Run {
    configure(project, build_type);
    project.cubreak(&format!("{CHECK} build"))
}

/// The level of each source, in an order of its own.
fn levels(run: &Run) -> Vec<String> {
    let level = |source: &Value| format!("{} {} {}", source["file"], source["target"], source["level"]);
    let mut levels: Vec<_> = run.json()["sources"].as_array().unwrap().iter().map(level).collect();
    levels.sort();
    levels
}

fn assert_blames_marked_line(project: &Project, run: &Run, rule: &str) {
    let finding = &run.json()["findings"][0];
    assert_eq!(finding["rule"], rule);
    let file = project.read(finding["location"]["file"].as_str().unwrap());
    let line = file.lines().nth(finding["location"]["line"].as_u64().unwrap() as usize - 1).unwrap();
    assert!(line.ends_with("# here"), "it blames `{line}`");
    assert_eq!(run.code, i32::from(finding["level"] == "error"));
}

/// Runs `test` on every case of a file, and names all those that fail.
fn for_each_case(file: &str, test: impl Fn(&Case, &Project) + panic::RefUnwindSafe) {
    #[derive(Deserialize)]
    struct Cases {
        case: Vec<Case>,
    }
    let cases: Cases = toml::from_str(&std::fs::read_to_string(testdata(file)).unwrap()).unwrap();
    let fails = |case: &&Case| {
        println!("case: {}", case.name);
        panic::catch_unwind(|| test(case, &case.project())).is_err()
    };
    let failed: Vec<_> = cases.case.iter().filter(fails).map(|case| &case.name).collect();
    assert!(failed.is_empty(), "{failed:#?}");
}

#[test]
fn each_fault_is_named_at_its_line_before_and_after_configuring() {
    for_each_case("cmake/faults.toml", |case, project| {
        let (predicted, rule) = (project.cubreak(CHECK), case.rule.as_deref().unwrap());
        assert_blames_marked_line(project, &predicted, rule);
        let recorded = configured(project, "Debug");
        assert_blames_marked_line(project, &recorded, rule);
        assert_eq!(levels(&predicted), levels(&recorded));
    });
}

#[test]
fn sound_projects_pass_and_are_predicted_in_release_too() {
    for_each_case("cmake/sound.toml", |_, project| {
        let predicted = project.cubreak(CHECK);
        assert_eq!((predicted.code, predicted.rules()), (0, Vec::new()), "{}", predicted.stdout);
        assert_eq!(levels(&predicted), levels(&configured(project, "Debug")));
        let release = project.cubreak(&format!("{CHECK} --build-type Release"));
        assert_eq!(levels(&release), levels(&configured(project, "Release")));
    });
}

#[test]
fn a_fix_gives_debug_full_info_and_leaves_release_alone() {
    for_each_case("cmake/faults.toml", |case, project| {
        if case.fixable == Some(false) {
            assert_eq!(project.cubreak(&format!("{CHECK} --fix")).json()["edits"], serde_json::json!([]));
            return;
        }
        let before = release_commands(project);
        assert_eq!(Run::of(&mut project.command("check --fix")).code, 0);
        assert_eq!(release_commands(project), before);
        let after = configured(project, "Debug");
        assert!(after.code == 0 && !after.rules().contains(&"host-debug-missing".into()), "{}", after.stdout);
        assert_eq!(project.cubreak("check --fix").code, 0, "a second run must change nothing");
    });
}
