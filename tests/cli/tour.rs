//! The project in `testdata/projects/tour`, built once for the tests that only read it.

use std::sync::LazyLock;

use walkdir::WalkDir;

use crate::support::{Project, testdata};

/// Device debug info for most files.
pub static DEBUG: LazyLock<Project> = LazyLock::new(|| built("-G Ninja -DCMAKE_BUILD_TYPE=Debug"));
/// No debug info at all.
pub static RELEASE: LazyLock<Project> = LazyLock::new(|| built("-G 'Unix Makefiles' -DCMAKE_BUILD_TYPE=Release"));

pub fn configured(options: &str) -> Project {
    let project = Project::copy("projects/tour");
    project.sh(&format!("cmake -S . -B build -DCMAKE_CUDA_ARCHITECTURES=90 {options}"));
    project
}

fn built(options: &str) -> Project {
    let project = configured(options);
    project.sh("cmake --build build -j 4");
    project
}

/// A line that says what `why` must answer for it.
pub struct Mark {
    pub location: String,
    pub verdict: String,
    pub reason: String,
}

pub fn marks() -> Vec<Mark> {
    let root = testdata("projects/tour");
    let mut marks = Vec::new();
    for file in
        WalkDir::new(&root).sort_by_file_name().into_iter().map(Result::unwrap).filter(|entry| entry.path().is_file())
    {
        for (number, line) in (1..).zip(std::fs::read_to_string(file.path()).unwrap().lines()) {
            if let Some((verdict, reason)) = line.split_once("// => ").and_then(|(_, mark)| mark.split_once(' ')) {
                let location = format!("{}:{number}", file.path().strip_prefix(&root).unwrap().display());
                marks.push(Mark { location, verdict: verdict.into(), reason: reason.into() });
            }
        }
    }
    assert!(marks.len() > 15);
    marks
}
