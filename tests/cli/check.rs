//! `check` on CMake projects: its reports, what it cannot tell, its limits, and `--fix`.

use std::{fs, os::unix::fs::PermissionsExt};

use insta::assert_snapshot;

use crate::support::{Project, Run, testdata};

const OPENING: &str = "cmake_minimum_required(VERSION 3.25)\nproject(p LANGUAGES CXX CUDA)\n";
const APP: &str = "add_executable(app a.cu)\n";
const KERNEL: &str = "__global__ void k(int *p) {\n  *p = 1;\n}\nint main() { k<<<1, 1>>>(nullptr); }\n";

fn project(lists: &str) -> Project {
    Project::of(&[("CMakeLists.txt", &format!("{OPENING}{lists}")), ("a.cu", KERNEL)])
}

#[test]
fn one_cause_is_named_with_both_of_its_lines() {
    let run = Project::copy("cases/findcuda-lib-native-flags").cubreak("check");
    assert_eq!(run.code, 1);
    assert_snapshot!(run.stdout, @r#"
    error[findcuda-ignores-native-flags]: -G never reaches solver/diffuse.cu
     --> CMakeLists.txt:6:46
      |
    6 | set(CMAKE_CUDA_FLAGS "${CMAKE_CUDA_FLAGS} -g -G")
      |                                              ^^ only native CUDA targets read this
      |
     ::: solver/CMakeLists.txt:1:1
      |
    1 | cuda_add_library(solver STATIC diffuse.cu)
      | ---------------- FindCUDA reads CUDA_NVCC_FLAGS instead
      |
      = help: add `list(APPEND CUDA_NVCC_FLAGS_DEBUG -G)` before solver/CMakeLists.txt:1

    2 CUDA sources in Debug: 1 with full debug info, 1 with no device debug info
    "#);
}

#[test]
fn files_with_one_cause_share_one_finding() {
    let project = project(
        "if(GPU_DEBUG)\n  add_compile_options(-G)\nendif()\n\
         foreach(n RANGE 1 40)\n  add_library(lib${n} k${n}.cu)\nendforeach()\n",
    );
    assert_snapshot!(project.cubreak("check").stdout, @r#"
    error[device-debug-behind-option]: k1.cu gets -G only through a switch of the project
     --> CMakeLists.txt:3:1
      |
    3 | if(GPU_DEBUG)
      | ^^ this depends on the switch
    4 |   add_compile_options(-G)
      |                       -- -G waits here
    ...
    7 |   add_library(lib${n} k${n}.cu)
      |   ----------- compiled here
      |
      = note: the switch is GPU_DEBUG
      = note: the same goes for 39 more files: k2.cu, k3.cu, k4.cu, … (--format json lists them all)
      = help: configure with -DGPU_DEBUG=ON

    40 CUDA sources in Debug: 40 with no device debug info
    "#);
    assert_eq!(project.cubreak("check --format json").json()["sources"].as_array().unwrap().len(), 40);
    assert_eq!(project.cubreak("check -DGPU_DEBUG:BOOL=ON").code, 0);
}

#[test]
fn findcuda_targets_share_one_cure_and_so_one_finding() {
    let targets = "cuda_add_executable(one a.cu)\ncuda_add_executable(two b.cu)\n";
    let run =
        project(&format!("find_package(CUDA REQUIRED)\nset(CMAKE_BUILD_TYPE Release)\n{targets}")).cubreak("check");
    assert_eq!(run.stdout.matches("error[").count(), 1, "{run:#?}");
    assert!(run.stdout.contains("_DEBUG -G)` after CMakeLists.txt:3"), "{run:#?}");
}

#[test]
fn what_cannot_be_evaluated_is_neither_an_error_nor_a_pass() {
    for unknown in [
        "execute_process(COMMAND touch ran OUTPUT_VARIABLE flags)\nadd_compile_options(${flags})\n",
        "include(${CMAKE_BINARY_DIR}/made_later.cmake)\n",
        "find_package(Site)\nif(Site_FOUND)\n  add_compile_options(-G)\nendif()\n",
        "find_package(Site REQUIRED)\nsite_set_up()\n",
        "add_compile_options($<$<CONFIG:Debug>:-g -G>)\n",
        "find_package(Site REQUIRED)\nlink_libraries(Site::cuda_flags)\n",
        "if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER 12)\n  add_compile_options(-G)\nendif()\n",
        "include(CheckCompilerFlag)\ncheck_compiler_flag(CUDA -G ok)\nadd_compile_options($<$<BOOL:${ok}>:-G>)\n",
        "find_library(FAST fast)\nif(FAST)\n  add_compile_options(-dopt=on)\nendif()\nadd_compile_options(-G)\n",
    ] {
        let run = project(&format!("{unknown}{APP}")).cubreak("check --format json");
        assert_eq!((run.code, run.rules()), (2, vec!["flags-unknown".into()]), "{unknown}");
    }
}

#[test]
fn an_error_that_may_come_of_an_unknown_hides_no_source() {
    let project = project(
        "find_package(Site)\nif(Site_FOUND)\n  add_executable(app a.cu)\n  target_compile_options(app PRIVATE -G)\n\
         site_add_plugin(plugin)\n  if(NOT TARGET plugin)\n    message(FATAL_ERROR missing)\n  endif()\nendif()\n",
    );
    assert_eq!(project.cubreak("check --format json").json()["sources"][0]["level"], "full");
}

#[test]
fn a_trace_settles_what_reading_cannot() {
    let project = project(
        "function(add_site_flags)\n\
           execute_process(COMMAND sh -c \"touch ${CMAKE_SOURCE_DIR}/ran; printf %s -G\" OUTPUT_VARIABLE flags)\n\
           set(CMAKE_CUDA_FLAGS \"${flags}\" PARENT_SCOPE)\n\
         endfunction()\n\
         add_site_flags()\nadd_executable(app a.cu)\nadd_subdirectory(sub)\n",
    );
    project.write("sub/CMakeLists.txt", "set(CMAKE_CUDA_FLAGS -O2)\nadd_library(lib ../a.cu)\n");
    let run = project.cubreak("check --trace");
    assert_eq!(run.code, 1);
    assert_snapshot!(run.stdout, @r#"
    error[device-debug-overwritten]: -G is dropped before it reaches a.cu
     --> sub/CMakeLists.txt:1:1
      |
    1 | set(CMAKE_CUDA_FLAGS -O2)
      | ^^^ this drops it
    2 | add_library(lib ../a.cu)
      | ----------- compiled here
      |
     ::: CMakeLists.txt:5:23
      |
    5 | set(CMAKE_CUDA_FLAGS "${flags}" PARENT_SCOPE)
      |                       -------- -G is added here
      |
      = help: keep the old value, as `string(APPEND CMAKE_CUDA_FLAGS " …")` does

    2 CUDA sources in Debug: 1 with full debug info, 1 with no device debug info
    "#);
}

#[test]
fn finding_nothing_to_check_is_no_pass() {
    let optional = project("option(WITH_CUDA \"\" OFF)\nif(WITH_CUDA)\n  add_executable(app a.cu)\nendif()\n");
    assert_eq!(optional.cubreak("check -DWITH_CUDA=OFF").code, 2);
    assert_eq!(Project::of(&[]).cubreak("check").code, 2);
    assert_eq!(project(&format!("add_compile_options(-G)\n{APP}add_subdirectory(gone)")).cubreak("check").code, 2);
}

#[test]
fn a_subfolder_is_judged_as_part_of_its_project() {
    let run = Project::copy("cases/flags-after-add-subdirectory").cubreak("check filters --format json");
    assert_eq!(run.rules(), ["device-debug-too-late"]);
    assert_eq!(run.json()["sources"].as_array().unwrap().len(), 1);
}

#[test]
fn a_flag_from_a_preset_is_blamed_on_the_preset() {
    let project = Project::copy("cases/cmake-presets");
    project.sh("sed -i 's/\"-G\"/\"-lineinfo\"/' CMakePresets.json; cmake --preset dev");
    let location = &project.cubreak("check build --format json").json()["findings"][0]["location"];
    assert_eq!((&location["file"], &location["line"]), (&"CMakePresets.json".into(), &14.into()));
}

#[test]
fn presets_and_toolchain_files_are_followed() {
    let project = Project::copy("cases/cmake-presets");
    assert_eq!(project.cubreak("check --preset dev").code, 0);
    assert!(project.cubreak("check").stdout.contains("cmake --preset dev"));
    assert_snapshot!(project.cubreak("check --preset base").stderr, @"error: there is no preset `base`; the presets are: release, dev");
    project.write("site.cmake", "set(CMAKE_CUDA_FLAGS_DEBUG_INIT $ENV{SITE_FLAGS})\n");
    project.write(
        "CMakeUserPresets.json",
        r#"{"version": 4, "configurePresets": [{"name": "site", "inherits": "dev", "toolchainFile": "${sourceDir}/site.cmake",
            "environment": {"A": "-G", "SITE_FLAGS": "$env{A}"}, "cacheVariables": {"CMAKE_CUDA_FLAGS": null}}]}"#,
    );
    assert_eq!(project.cubreak("check --preset site").code, 0);
    project.write("site.cmake", "");
    assert_eq!(project.cubreak("check --preset site").code, 1);
}

#[test]
fn a_preset_with_no_build_type_is_not_taken_for_debug() {
    let project = project(&format!("string(APPEND CMAKE_CUDA_FLAGS_DEBUG \" -G\")\n{APP}"));
    project.write(
        "CMakePresets.json",
        r#"{"version": 3, "configurePresets": [{"name": "plain"}, {"name": "all", "generator": "Ninja Multi-Config"},
            {"name": "exported", "environment": {"CMAKE_BUILD_TYPE": "Debug"}}]}"#,
    );
    assert_eq!(project.cubreak("check --preset plain --format json").rules(), ["device-debug-wrong-configuration"]);
    for options in ["plain --build-type Debug", "all", "exported"] {
        assert_eq!(project.cubreak(&format!("check --preset {options}")).code, 0, "{options}");
    }
}

#[test]
fn a_trace_leaves_a_path_that_only_starts_like_the_project() {
    let lists = format!("{OPENING}include(${{SITE}}/flags.cmake)\n{APP}");
    let flags = "set(CMAKE_CUDA_FLAGS -G)";
    let project = Project::of(&[("app/CMakeLists.txt", &lists), ("app/a.cu", KERNEL), ("app-site/flags.cmake", flags)]);
    let run = project.cubreak(&format!("check app --trace -DSITE={}/app-site", project.root.display()));
    assert_eq!(run.code, 0, "{}", run.stderr);
}

#[test]
fn recorded_commands_win_over_the_build_files() {
    let project = project(APP);
    project.sh("cmake -B build -G 'Ninja Multi-Config' -DCMAKE_CUDA_FLAGS_RELEASE=-G");
    assert_eq!(project.cubreak("check build --format json").rules(), ["device-debug-wrong-configuration"]);
    assert_eq!(project.cubreak("check build --format json --build-type Release").rules(), ["host-debug-missing"]);
    project.write("CMakeLists.txt", format!("{OPENING}add_compile_options(-G)\n{APP}"));
    assert_eq!(project.cubreak("check").code, 0);
    assert_eq!(project.cubreak("check build --format json").rules(), ["device-debug-not-recorded"]);
}

#[test]
fn a_file_gives_the_same_result_however_it_was_saved() {
    let clean = format!("{OPENING}# caf\u{e9}\nset(CMAKE_CUDA_FLAGS \"-g \\\n-G\")\nset(CMAKE_CUDA_FLAGS -O2)\n{APP}");
    let result = |bytes: &[u8]| {
        let project = project("");
        project.write("CMakeLists.txt", bytes);
        project.cubreak("check --format json").stdout
    };
    let expected = result(clean.as_bytes());
    assert!(expected.contains("device-debug-overwritten"));
    let latin1: Vec<u8> = clean.chars().map(|character| character as u8).collect();
    for text in
        [format!("\u{feff}{clean}"), clean.replace('\n', "\r\n"), clean.replace("set(", "SET("), clean.trim().into()]
    {
        assert_eq!(result(text.as_bytes()), expected);
    }
    assert_eq!(result(&latin1), expected);
}

#[test]
fn bad_input_is_refused_with_its_line() {
    let refusal = |lists: &str| {
        let run = project(lists).cubreak("check");
        assert_eq!((run.code, &*run.stdout), (2, ""));
        run.stderr
    };
    let refusals = ["if(A)\nadd_executable(app a.cu)\n", "set(A \"b)\n"];
    assert_snapshot!(refusals.map(refusal).concat(), @r#"
    error: CMakeLists.txt:3: syntax error: this if() has no endif()
    error: CMakeLists.txt:3: syntax error: this is not a whole command; is a `)` or `"` missing?
    "#);
}

#[test]
fn commands_with_missing_arguments_do_no_harm() {
    let commands = "set list string file math include project option add_library add_executable target_sources \
        target_link_libraries set_property get_property get_target_property set_target_properties cmake_path \
        get_filename_component cmake_parse_arguments separate_arguments cmake_language cuda_add_library find_package \
        cuda_wrap_srcs add_custom_command configure_file unset get_directory_property cmake_dependent_option";
    let arguments = ["", "\"\"", "é", "GET é é", "REGEX REPLACE é", "SUBSTRING é 1 1 x", "TARGET", "EXPR x (", "$<é"];
    let calls =
        commands.split_whitespace().flat_map(|name| arguments.map(|arguments| format!("{name}({arguments})\n")));
    let lists = calls.collect::<String>().replace("x ()", "x \"(\")");
    let run = project(&format!("{lists}set(CUDA_NVCC_FLAGSé -G)\nset(CMAKE_CUDA_FLAGSé -G)\n{APP}")).cubreak("check");
    assert!(run.code < 3 && run.stderr.is_empty(), "{run:#?}");
}

#[test]
fn a_fix_keeps_every_other_byte() {
    let project = project("");
    let before = b"\xEF\xBB\xBF# caf\xE9\r\nCMAKE_MINIMUM_REQUIRED(VERSION 3.25)\r\n\tPROJECT(p CUDA) # ours\r\nadd_executable(app a.cu)";
    project.write("real.cmake", before);
    project.sh("chmod 640 real.cmake; ln -sf real.cmake CMakeLists.txt");
    assert_eq!(project.cubreak("check --diff").code, 1);
    assert_eq!(Run::of(&mut project.command("check --fix")).code, 0);
    let real = project.root.join("real.cmake");
    let after = b"\xEF\xBB\xBF# caf\xE9\r\nCMAKE_MINIMUM_REQUIRED(VERSION 3.25)\r\n\tPROJECT(p CUDA) # ours\r\n\
        \tSTRING(APPEND CMAKE_CUDA_FLAGS_DEBUG \" -G\")\r\nadd_executable(app a.cu)";
    assert_eq!(fs::read(&real).unwrap(), after);
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert!(project.root.join("CMakeLists.txt").is_symlink());
}

#[test]
fn a_diff_can_be_applied_and_a_read_only_file_is_left_alone() {
    let project = project(&format!("set(CMAKE_BUILD_TYPE Release)\n{APP}"));
    let diff = project.cubreak("check --diff").stdout;
    assert_snapshot!(diff, @r#"
    --- CMakeLists.txt
    +++ CMakeLists.txt
    @@ -1,4 +1,7 @@
     cmake_minimum_required(VERSION 3.25)
     project(p LANGUAGES CXX CUDA)
    -set(CMAKE_BUILD_TYPE Release)
    +string(APPEND CMAKE_CUDA_FLAGS_DEBUG " -G")
    +if(NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
    +  set(CMAKE_BUILD_TYPE Release)
    +endif()
     add_executable(app a.cu)
    "#);
    project.sh("chmod a-w CMakeLists.txt");
    assert_snapshot!(project.cubreak("check --fix").stderr, @"error: cannot fix CMakeLists.txt: it is read-only");
    project.write("fix.diff", diff);
    project.sh("chmod u+w CMakeLists.txt; git apply -p0 fix.diff");
    assert_eq!(project.cubreak("check").code, 0);
}

#[test]
fn a_fix_spares_a_source_that_is_exempted() {
    let project = project(&format!("{APP}add_library(big b.cu) # cubreak: ignore[device-debug-never-requested]\n"));
    Run::of(&mut project.command("check --fix"));
    let report = project.cubreak("check --format json").json();
    assert_eq!([&report["sources"][0]["level"], &report["sources"][1]["level"]], ["full", "none"]);
}

#[test]
fn every_faulty_example_stops_after_a_fix_and_a_debug_build() {
    let mut fixed = 0;
    for entry in fs::read_dir(testdata("cases")).unwrap().map(Result::unwrap).filter(|entry| entry.path().is_dir()) {
        let project = Project::copy(&format!("cases/{}", entry.file_name().display()));
        let case: toml::Table = project.read("case.toml").parse().unwrap();
        let is_faulty = case.get("unbuilt").and_then(|unbuilt| unbuilt.as_str()) == Some("error");
        if !is_faulty || !project.root.join("CMakeLists.txt").is_file() {
            continue;
        }
        assert_eq!(Run::of(&mut project.command("check --fix")).code, 0);
        crate::cmake_cases::configure(&project, "Debug");
        project.sh("cmake --build build");
        let [location, program] = ["break", "program"].map(|key| case[key].as_str().unwrap());
        let why = project.cubreak(&format!("why --arch sm_90 {location} {program}"));
        assert_eq!(why.code, 0, "{}", why.stdout);
        fixed += 1;
    }
    assert!(fixed >= 10);
}

#[test]
fn why_names_the_build_line_and_survives_a_broken_build_file() {
    let project = project(&format!("set(CMAKE_CUDA_FLAGS_DEBUG \"-g -G\")\n{APP}"));
    crate::cmake_cases::configure(&project, "RelWithDebInfo");
    project.sh("cmake --build build");
    let report = project.cubreak("why a.cu:2 build/app --format json").json();
    assert_eq!(report["findings"][0]["rule"], "device-debug-wrong-configuration");
    assert_eq!(report["findings"][0]["location"]["line"], 3);
    project.write("CMakeLists.txt", "if(");
    let run = project.cubreak("why a.cu:2 build/app --format json");
    assert!(run.json()["verdict"] == "misses" && run.stdout.contains("CMakeLists.txt:1: syntax error"), "{run:#?}");
}
