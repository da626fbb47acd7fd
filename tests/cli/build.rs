//! `cubreak build` on CMake projects.

use std::process::Command;

use serde_json::Value;

use crate::{
    support::{Project, Run},
    tour,
};

fn build(project: &Project, arguments: &str) -> Run {
    let run = project.cubreak(&format!("build --format json --arch sm_90 {arguments}"));
    assert_eq!(run.code, 0, "{run:#?}");
    run
}

fn rebuilt(project: &Project, run: &Run) -> Vec<String> {
    let report = run.json();
    let files = report["rebuilt"].as_array().unwrap().iter().map(|file| file.as_str().unwrap());
    let mut files: Vec<_> = files.map(|file| file.replace(&format!("{}/", project.root.display()), "")).collect();
    files.sort();
    files
}

/// Runs the copy with the loader saying which files it loads.
fn launch(report: &Value) -> Run {
    let mut copy = Command::new(report["program"].as_str().unwrap());
    copy.envs(report["env"].as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap())));
    Run::of(copy.env("LD_DEBUG", "files"))
}

#[test]
fn only_the_files_of_the_breakpoint_are_rebuilt_and_only_once() {
    let project = &*tour::RELEASE;
    let first = build(project, "-b right/same.cu:6");
    assert_eq!(rebuilt(project, &first), ["right/same.cu"]);
    assert_eq!(project.verdict_of_copy(&first, "right/same.cu:6"), "stops");
    assert_eq!(project.verdict_of_copy(&first, "left/same.cu:6"), "misses");
    assert!(first.stderr.contains("Compiling right/same.cu with -G, device code only"), "{first:#?}");
    let launched = launch(&first.json());
    assert_eq!((launched.code, launched.stdout.as_str()), (0, "length 5\n"), "its libraries and data are found");

    let second = build(project, "-b right/same.cu:6");
    assert_eq!(
        (&second.json()["commands"], &second.json()["program"]),
        (&Value::Array(Vec::new()), &first.json()["program"])
    );
}

#[test]
fn libraries_and_plugins_are_replaced_for_the_launch_alone() {
    let project = &*tour::RELEASE;
    let report = build(project, "-b lib/shared.cu:6 -b lib/plugin.cu:6").json();
    assert_eq!(report["program"], project.root.join("build/bin/tour").to_str().unwrap());
    let loaded = launch(&report).stderr;
    for library in ["libshared.so.1", "libplugin.so"] {
        let started = loaded.lines().find(|line| line.contains("calling init") && line.contains(library));
        assert!(started.unwrap().contains(project.cache.to_str().unwrap()), "{library}");
    }
}

#[test]
fn a_program_and_its_library_are_rebuilt_together() {
    let run = build(&tour::RELEASE, "-b lib/shared.cu:6 -b lines.cu:23");
    assert_eq!(launch(&run.json()).stdout, "length 5\n", "{run:#?}");
}

#[test]
fn a_program_with_an_rpath_is_linked_again_to_find_the_new_library() {
    let project = tour::configured("-G 'Ninja Multi-Config' -DCMAKE_EXE_LINKER_FLAGS=-Wl,--disable-new-dtags");
    project.sh("cmake --build build --config Release");
    let run = build(&project, "-b lib/shared.cu:6 build/bin/Release/tour");
    assert_eq!(project.verdict_of_copy(&run, "lib/shared.cu:6"), "stops");
    let loaded = launch(&run.json()).stderr;
    assert!(
        loaded
            .lines()
            .any(|line| line.contains("calling init") && line.contains("/copies/") && line.contains("libshared"))
    );

    // Every includer of a header, and what was edited since, with the flags that it had.
    project.write("main.cpp", project.read("main.cpp").replace("\"length \"", "\"edited \""));
    let run = build(&project, "-b common.cuh:14 build/bin/Release/tour");
    assert_eq!(
        rebuilt(&project, &run),
        ["left/same.cu", "lib/shared.cu", "lib/unused.cu", "lines.cu", "right/same.cu"]
    );
    assert!(launch(&run.json()).stdout.starts_with("edited"));
    assert_eq!(project.verdict_of_copy(&run, "main.cpp:15"), "misses");
}

#[test]
fn nothing_is_built_when_nothing_needs_it_or_nothing_can_help() {
    let fine = build(&tour::DEBUG, "-b lines.cu:23");
    assert_eq!((rebuilt(&tour::DEBUG, &fine).len(), fine.stderr.as_str()), (0, ""));
    let hopeless = tour::RELEASE.cubreak("build --format json --arch sm_90 -b lines.cu:24");
    assert_eq!(
        (hopeless.code, hopeless.rules(), hopeless.stderr.as_str()),
        (1, vec!["line-is-not-code".into(), "asserts-silenced".into()], "")
    );
}

#[test]
fn asserts_stay_off_unless_they_are_asked_for() {
    let project = &*tour::RELEASE;
    assert_eq!(build(project, "-b lines.cu:23").rules(), ["asserts-silenced"]);
    let on_the_assert = project.cubreak("build --format json --arch sm_90 -b lines.cu:31");
    assert!(
        on_the_assert.code == 1 && on_the_assert.rules().contains(&"assert-compiled-out".into()),
        "{on_the_assert:#?}"
    );
    let with = build(project, "--asserts -b lines.cu:31");
    assert_eq!(project.verdict_of_copy(&with, "lines.cu:31"), "stops");
    assert!(!with.json()["commands"].to_string().contains("NDEBUG"));
}

#[test]
fn a_dry_run_lists_commands_and_runs_none() {
    let run = build(&tour::RELEASE, "--dry-run --all");
    let commands = run.json()["commands"].to_string();
    assert!(commands.contains("lines.cu") && commands.contains("main.cpp") && commands.contains(" -G"), "{commands}");
    assert!(!std::path::Path::new(run.json()["program"].as_str().unwrap()).exists());
}

#[test]
fn a_project_with_no_build_folder_is_configured_in_ours() {
    let project = Project::copy("cases/cmake-presets");
    let writes_to_sources = "\nfile(WRITE ${CMAKE_SOURCE_DIR}/src/made.h \"#define MADE ${WANTED}\")\n";
    project.write("CMakeLists.txt", project.read("CMakeLists.txt") + writes_to_sources);
    project
        .write("src/relax.cu", project.read("src/relax.cu") + "#include \"made.h\"\nstatic_assert(MADE == 7, \"\");\n");
    for options in ["-DWANTED=7", "--preset release -D WANTED=7"] {
        let run = build(&project, &format!("-b src/relax.cu:11 {options}"));
        assert_eq!(project.verdict_of_copy(&run, "src/relax.cu:11"), "stops");
        assert_eq!(run.json()["commands"].to_string().contains("NDEBUG"), options.contains("release"));
    }
    let broken = project.cubreak("build --arch sm_90 -b src/relax.cu:11 -DWANTED=8");
    assert!(broken.code == 2 && broken.stderr.contains("static assertion failed"), "{broken:#?}");
}

#[test]
fn one_architecture_is_built_and_thrust_still_links() {
    let declaration = "#include <thrust/complex.h>\nvoid run(thrust::complex<float> *v)";
    let project = Project::of(&[
        (
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.18)\nproject(p CUDA)\nadd_executable(app main.cu k.cu)\n\
          target_compile_options(app PRIVATE -lineinfo -Xptxas=-O3 -Werror=all-warnings)\n\
          set_target_properties(app PROPERTIES CUDA_SEPARABLE_COMPILATION ON CUDA_ARCHITECTURES \"80;90\")",
        ),
        ("main.cu", &format!("{declaration};\nint main() {{ run(nullptr); }}\n")),
        (
            "k.cu",
            &format!(
                "__global__ void step(float *v)\n{{\n    *v = 1;\n}}\n{declaration} {{ step<<<1, 1>>>((float *)v); }}\n"
            ),
        ),
    ]);
    project.sh("cmake -S . -B build -G Ninja && cmake --build build");
    // By a swap, and with a host breakpoint by a replay.
    for breakpoints in ["-b step", "-b step -b run"] {
        let program = build(&project, breakpoints).json()["program"].clone();
        let images = project.cubreak(&format!("inspect --format json {program}")).json()["images"].clone();
        assert_eq!(images.as_array().unwrap().iter().map(|image| &image["arch"]).collect::<Vec<_>>(), ["sm_90"]);
    }
}

#[test]
fn a_flag_that_was_configured_but_not_built_reaches_the_copy() {
    let cmake = "cmake_minimum_required(VERSION 3.18)\nproject(p C)\nadd_executable(app main.c \"größe a=b.c\" same.c)\n\
                 set_source_files_properties(\"größe a=b.c\" PROPERTIES COMPILE_DEFINITIONS SIZE=${SIZE})\n";
    let project = Project::of(&[
        ("CMakeLists.txt", cmake),
        ("main.c", "int size(void);\nint main(void) {\n    return size();\n}\n"),
        ("größe a=b.c", "int size(void) { return SIZE; }\n"),
        ("same.c", "int same;\n"),
    ]);
    for (folder, generator) in [("ninja", "Ninja"), ("make", "Unix Makefiles")] {
        project.sh(&format!("cmake -B {folder} -G '{generator}' -DSIZE=3 && cmake --build {folder}"));
        project.sh(&format!("cmake {folder} -DSIZE=7"));
        let run = project.cubreak(&format!("build --format json -b main.c:3 {folder}/app"));
        let status = std::process::Command::new(run.json()["program"].as_str().unwrap()).status().unwrap();
        assert_eq!(status.code(), Some(7), "{run:#?}");
        // Make rebuilds a whole target when one of its flags changes.
        assert!(generator != "Ninja" || !run.stderr.contains("same.c"), "{run:#?}");
    }
}
