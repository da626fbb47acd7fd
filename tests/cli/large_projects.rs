//! What large projects do: `check` invents no error, turns CUDA on, and answers in part where it meets a limit.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::support::{Project, Run};

const OPENING: &str = "cmake_minimum_required(VERSION 3.24)\nproject(p C CXX CUDA)\n";
const SOUND: &str = "add_executable(app k.cu)\ntarget_compile_options(app PRIVATE -g -G)\n";

fn project(lists: &str) -> Project {
    Project::of(&[("CMakeLists.txt", &format!("{OPENING}{lists}")), ("k.cu", ""), ("other.cu", "")])
}

/// Each source with its level.
fn levels(run: &Run) -> String {
    let level = |source: &Value| format!("{} {}", source["file"], source["level"]).replace('"', "");
    run.json()["sources"].as_array().unwrap().iter().map(level).collect::<Vec<_>>().join(", ")
}

#[test]
fn no_documented_variable_that_cmake_sets_is_taken_for_empty() {
    let project = project(
        "get_cmake_property(all VARIABLES)\nforeach(name IN LISTS all)\n\
        if(${name} AND NOT name MATCHES \"DEPRECATED|FLAGS_INIT|(MINOR|PATCH)_VERSION\")\nmessage(STATUS \"set: ${name}\")\nendif()\nendforeach()\n",
    );
    let documented = project.sh("cmake --help-variable-list");
    let documented: HashSet<_> =
        documented.lines().flat_map(|name| ["C", "CXX", "CUDA"].map(|it| name.replace("<LANG>", it))).collect();
    // Naming a compiler has CMake probe for itself.
    let log = project.sh("cmake -B ../build -G Ninja -DCMAKE_CXX_COMPILER=c++");
    let set: Vec<_> =
        log.lines().filter_map(|line| line.strip_prefix("-- set: ")).filter(|it| documented.contains(*it)).collect();
    assert!(set.len() > 100, "{log}");
    let test = |name| format!("if({name})\nadd_library({name} other.cu)\nendif()\n");
    project.write("CMakeLists.txt", OPENING.to_owned() + &set.iter().map(test).collect::<String>());
    let report = project.cubreak("check --format json").json();
    let targets: HashSet<_> =
        report["sources"].as_array().unwrap().iter().map(|it| it["target"].as_str().unwrap()).collect();
    let empty: Vec<_> = set.iter().filter(|name| !targets.contains(*name)).collect();
    assert!(empty.is_empty(), "{empty:?}");
}

#[test]
fn what_cmake_or_a_package_supplies_is_no_cause_to_stop() {
    let stop = "message(FATAL_ERROR no)\nendif()\n";
    for lists in [
        format!("if(NOT cxx_std_17 IN_LIST CMAKE_CXX_COMPILE_FEATURES)\n{stop}"),
        format!("include(FindThreads)\nif(NOT CMAKE_USE_PTHREADS_INIT)\n{stop}"),
        format!("find_package(Site REQUIRED)\nif(NOT Blas_FOUND)\n{stop}"),
        format!("find_package(Site REQUIRED)\nif(NOT HAS_SITE_TOOLS)\n{stop}"),
        "set(p ${CMAKE_AR}/x)\nwhile(p MATCHES //)\nstring(REPLACE // / p ${p})\nendwhile()\n".into(),
    ] {
        let run = project(&format!("{lists}{SOUND}")).cubreak("check");
        assert_eq!(run.code, 0, "{lists}{}", run.stdout);
    }
    let run = project(&format!("if(NOT SITE_ROOT)\n{stop}{SOUND}")).cubreak("check");
    assert!(run.code == 2 && run.stdout.contains("CMakeLists.txt:4: CMake would stop here: no"), "{run:#?}");
}

#[test]
fn a_limit_costs_only_the_sources_under_it() {
    for (endless, limit) in [
        ("function(f)\n  f()\nendfunction()\nf()\n", "nest more than 200 deep"),
        ("include(CMakeLists.txt)\n", "nest more than 200 deep"),
        ("foreach(n RANGE 2000000000)\nendforeach()\n", "more than 1000000 rounds"),
        ("set(a x)\nwhile(TRUE)\n  set(a ${a}${a})\nendwhile()\n", "more than 4 MiB"),
        ("while(TRUE)\nendwhile()\n", "more than 1000000 commands"),
    ] {
        let project = project(&format!("add_subdirectory(sub)\n{SOUND}"));
        project.write("sub/CMakeLists.txt", format!("{endless}add_library(lib ../other.cu)\n"));
        let run = project.cubreak("check --format json");
        let gap = &run.json()["gaps"][0];
        assert!(gap["what"].as_str().unwrap().contains(limit) && gap["at"]["file"] == "sub/CMakeLists.txt", "{gap}");
        assert_eq!((run.code, &*levels(&run)), (2, "other.cu null, k.cu full"), "{endless}");
    }
}

#[test]
fn a_build_folder_is_judged_though_its_build_files_cannot_be_read() {
    let project = project(SOUND);
    project.sh("cmake -B build -G Ninja && echo 'if(' >> CMakeLists.txt");
    let run = project.cubreak("check build --format json");
    assert_eq!((run.code, &*levels(&run)), (0, "k.cu full"));
}

#[test]
fn the_switch_for_cuda_is_turned_on_and_named() {
    for (lists, switch) in [
        ("option(WITH_CUDA_GRAPHS \"\" OFF)\noption(WITH_CUDA \"\" OFF)\nif(WITH_CUDA)", "-DWITH_CUDA=ON"),
        ("option(CPU_ONLY \"\" ON)\nif(NOT CPU_ONLY)", "-DCPU_ONLY=OFF"),
        ("set(ENGINE cpu CACHE STRING \"\")\nif(ENGINE STREQUAL cuda)", "-DENGINE=cuda"),
        (
            "set(KIND OFF CACHE STRING \"\")\nset_property(CACHE KIND PROPERTY STRINGS OFF Cuda)
             string(TOUPPER ${KIND} kind)\nif(kind MATCHES ^CU)",
            "-DKIND=Cuda",
        ),
    ] {
        let project = project(&format!("{lists}\nadd_executable(app k.cu)\nendif()\n"));
        let run = project.cubreak("check --format json");
        assert_eq!((run.code, &run.json()["switches"]), (1, &json!([switch])));
        let fixed = Run::of(&mut project.command("check --fix"));
        assert!(fixed.code == 0 && fixed.stdout.contains(&format!("judged with {switch}")), "{fixed:#?}");
    }
}

#[test]
fn make_takes_variables() {
    let makefile = "ifdef GPU\napp: k.cu\n\tnvcc $(if $(filter TRUE,$(DEBUG)),-g -G) k.cu -o app\nendif\n";
    let project = Project::of(&[("Makefile", makefile), ("k.cu", "")]);
    assert_eq!(project.cubreak("check --format json").json()["switches"], json!(["GPU=1"]));
    let run = project.cubreak("check --format json -DGPU=yes -D DEBUG=TRUE");
    assert_eq!((run.code, &run.json()["switches"]), (0, &json!([])));
}

#[test]
fn a_fix_can_be_limited_to_a_target_or_a_file() {
    for (subject, expected) in
        [("lib", "k.cu none, other.cu none, lib.cu full"), ("other.cu", "k.cu none, other.cu full, lib.cu none")]
    {
        let project = project("add_executable(app k.cu other.cu)\nadd_library(lib lib.cu)\n");
        project.write("lib.cu", "");
        assert_eq!(Run::of(&mut project.command(&format!("check --fix --for {subject}"))).code, 0);
        project.sh("cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=Debug");
        assert_eq!(levels(&project.cubreak("check build --format json")), expected);
        assert!(project.cubreak("check --for absent").stderr.contains("`absent` is no CUDA source or target"));
    }
}

#[test]
fn annotations_name_files_from_the_top_of_the_repository() {
    let project = Project::of(&[("sub/Makefile", "app:\n\tnvcc k.cu\n"), ("sub/k.cu", ""), (".git/HEAD", "")]);
    for (format, expected) in [("github", "file=sub/Makefile,"), ("sarif", "\"uri\": \"sub/Makefile\"")] {
        let run = Run::of(project.command(&format!("check --format {format}")).current_dir(project.root.join("sub")));
        assert!(run.stdout.contains(expected), "{run:#?}");
    }
}

/// The rule and line of the first finding, and its advice.
fn first_finding(run: &Run) -> String {
    let finding = &run.json()["findings"][0];
    format!("{} {}:{} {}", finding["rule"], finding["location"]["file"], finding["location"]["line"], finding["help"])
        .replace('"', "")
}

#[test]
fn a_superbuild_must_hand_its_build_type_on() {
    let lists = |arguments| {
        format!(
            "project(all NONE)\ninclude(ExternalProject)\nExternalProject_Add(p SOURCE_DIR ${{CMAKE_SOURCE_DIR}}/p {arguments})"
        )
    };
    let inner = format!("{OPENING}add_library(k k.cu)\ntarget_compile_options(k PRIVATE $<$<CONFIG:Debug>:-G>)\n");
    let project = Project::of(&[("CMakeLists.txt", &lists("")), ("p/CMakeLists.txt", &inner), ("p/k.cu", "")]);
    let finding = first_finding(&project.cubreak("check --format json"));
    assert!(
        finding.ends_with("add -DCMAKE_BUILD_TYPE=${CMAKE_BUILD_TYPE} to the CMAKE_ARGS at CMakeLists.txt:3"),
        "{finding}"
    );
    project.write("CMakeLists.txt", lists("CMAKE_ARGS -DCMAKE_BUILD_TYPE=${CMAKE_BUILD_TYPE}"));
    assert_eq!(project.cubreak("check").code, 0);
}

#[test]
fn a_wrapper_makes_cxx_sources_cuda() {
    let lists = "project(p CXX)\nadd_executable(app k.cpp)\ntarget_compile_options(app PRIVATE -lineinfo)\n";
    let project =
        Project::of(&[("CMakeLists.txt", lists), ("k.cpp", ""), ("cxx", "#!/bin/sh\nexec nvcc -x cu \"$@\"\n")]);
    let run = project.cubreak(&format!("check --format json -DCMAKE_CXX_COMPILER={}/cxx", project.root.display()));
    let finding = first_finding(&run);
    assert!(
        finding.starts_with("lineinfo-only CMakeLists.txt:3") && finding.contains("CMAKE_CXX_FLAGS_DEBUG"),
        "{finding}"
    );
}

#[test]
fn a_build_folder_that_has_moved_with_its_sources_is_read() {
    for generator in ["Ninja", "Unix Makefiles"] {
        let project = project("add_library(k k.cu)\n");
        project.sh(&format!("mkdir old; mv *.* old; cmake -S old -B old/build -G '{generator}'; mv old new"));
        let run = project.cubreak("check new/build --format json");
        assert_eq!(levels(&run), "new/k.cu none");
        assert!(first_finding(&run).starts_with("device-debug-never-requested new/CMakeLists.txt:3"), "{run:#?}");
    }
}

#[test]
fn a_build_system_that_is_not_read_is_named() {
    let project = Project::of(&[("SConstruct", ""), ("k.cu", "__global__ void k() {}\nint main() {}\n")]);
    for (command, way_out) in [("check", "compile_commands.json"), ("build --arch sm_90 -b k.cu:1", "--build-command")]
    {
        let run = project.cubreak(command);
        let said = run.stdout + &run.stderr;
        assert!(run.code == 2 && said.contains("does not read SCons") && said.contains(way_out), "{said}");
    }
}
