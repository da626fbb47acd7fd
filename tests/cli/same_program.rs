//! The debug copy is the user's program: it prints what their own build of the same sources would.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use crate::support::{Project, Run};

const MAIN: &str = "#include <stdio.h>\n#include \"real.h\"\nint main(void) {\n    struct params p = {0.5, 100};\n    printf(\"%d %d\\n\", steps(&p), N);\n}\n";
const STEPS: &str = "#include \"real.h\"\nint steps(struct params *p) {\n    return p->steps;\n}\n";
const HEADER: &str = "#ifdef DOUBLE\ntypedef double real;\n#else\ntypedef float real;\n#endif\n#ifndef N\n#define N 4\n#endif\n\
    struct params { real dt; int steps; };\nint steps(struct params *p);\n";
const KERNEL: &str = "#include <cstdio>\nnamespace { __global__ void k(float *p) {\n    int i = threadIdx.x;\n#ifdef TWICE\n    i *= 2;\n#endif\n    p[i] = i;\n} }\n\
    #ifndef N\n#define N 4\n#endif\nint main(int n, char **) { if (n > 5) k<<<1, 1>>>(nullptr); printf(\"%d %s\\n\", N, __TIME__[0] ? __FILE__ : \"\"); }\n";

fn c_project(build_file: (&str, &str)) -> Project {
    Project::of(&[("main.c", MAIN), ("steps.c", STEPS), ("real.h", HEADER), build_file])
}

fn made(rules: &str, command: &str) -> Project {
    let project = c_project(("Makefile", &format!("{rules}\napp: main.o steps.o\n\tcc $^ -o $@\n")));
    project.sh(command);
    project
}

fn build(project: &Project, arguments: &str) -> Run {
    project.cubreak(&format!("build --format json --arch sm_90 {arguments}"))
}

fn printed(run: &Run) -> String {
    assert_eq!(run.code, 0, "{run:#?}");
    let report = run.json();
    let mut copy = Command::new(report["program"].as_str().unwrap());
    copy.envs(report["env"].as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap())));
    Run::of(&mut copy).stdout.trim().into()
}

fn assert_refused(run: &Run, cause: &str) {
    let says = |text: &str| run.stderr.contains(text);
    assert!(run.code == 2 && says(cause) && says("-D NAME=VALUE") && says("--build-command"), "{run:#?}");
}

fn edit(project: &Project, file: &str, from: &str, to: &str) {
    // Later than any build, whatever the file system's clock counts in.
    std::thread::sleep(std::time::Duration::from_millis(20));
    project.write(file, project.read(file).replace(from, to));
}

#[test]
fn a_switch_of_make_is_found_and_outlasts_an_edit() {
    let project = made("ifdef WIDE\nCFLAGS = -DDOUBLE\nendif", "make WIDE=1");
    assert_eq!(printed(&build(&project, "-b steps.c:3 app")), "100 4");
    edit(&project, "steps.c", "p->steps", "p->steps + 1");
    let after = build(&project, "-b steps.c:3");
    assert_eq!(printed(&after), "101 4");
    assert!(!after.stderr.contains("Checking"), "{after:#?}");

    // The user's next build decides anew.
    project.sh("make -B");
    let plain = build(&project, "-b steps.c:3 app");
    assert_eq!(printed(&plain), "101 4");
    assert!(!plain.json()["commands"].to_string().contains("DOUBLE"), "{plain:#?}");
}

#[test]
fn a_value_that_cannot_be_found_is_asked_for_once() {
    let project = made("N = 4\nCFLAGS = -DN=$(N)", "make N=37");
    assert_refused(&build(&project, "-b main.c:5 app"), "lack of N");
    assert_eq!(printed(&build(&project, "-b main.c:5 -D N=37 app")), "100 37");
    edit(&project, "main.c", "100", "200");
    assert_eq!(printed(&build(&project, "-b main.c:5 app")), "200 37");
}

#[test]
fn given_settings_are_not_mixed_with_objects_of_others() {
    let project = made("", "make");
    assert_eq!(printed(&build(&project, "-b steps.c:3 -D CFLAGS=-DDOUBLE app")), "100 4");
    assert_eq!(printed(&build(&project, "-b steps.c:3 --build-command 'make CFLAGS=\"-DDOUBLE -DN=9\"' app")), "100 9");
    assert_eq!(printed(&build(&project, "-b main.c:5 app")), "100 9", "the command is remembered");
}

#[test]
fn after_an_edit_a_setting_that_may_have_been_used_is_not_guessed() {
    let project = made("ifdef WIDE\nCFLAGS = -DDOUBLE\nendif", "make WIDE=1");
    edit(&project, "steps.c", "p->steps", "p->steps + 1");
    assert_refused(&build(&project, "-b steps.c:3 app"), "DOUBLE");
}

#[test]
fn whatever_make_would_rebuild_is_rebuilt_though_the_line_stops_already() {
    let rules = "CFLAGS = -g -include size.h\napp:\nmain.o steps.o: size.h\nsize.h: size.txt\n\techo \"#define N $$(cat $<)\" > $@";
    let project = made(rules, "echo 5 > size.txt; touch other.c; make");
    edit(&project, "other.c", "", "int unused;");
    assert_eq!(build(&project, "-b steps.c:3 app").json()["program"], *project.root.join("app").to_string_lossy());
    edit(&project, "size.txt", "5", "6");
    assert_eq!(printed(&build(&project, "-b steps.c:3 app")), "100 6");
    // The Makefile ties nothing to this header.
    edit(&project, "real.h", "int steps;", "int steps;\n#undef N\n#define N 7\n");
    assert_eq!(printed(&build(&project, "-b steps.c:3 app")), "100 7");
}

#[test]
fn a_library_that_the_link_ties_to_its_own_path_is_replaced() {
    for link in ["-L. -lsteps -Wl,--disable-new-dtags,-rpath,$(CURDIR)", "$(CURDIR)/libsteps.so"] {
        let makefile = format!(
            "app: main.c libsteps.so\n\tcc main.c {link} -o $@\nlibsteps.so: steps.c\n\tcc -shared -fPIC $< -o $@\n"
        );
        let project = c_project(("Makefile", &makefile));
        project.sh("make");
        edit(&project, "steps.c", "p->steps", "p->steps + 1");
        assert_eq!(printed(&build(&project, "-b steps.c:3 app")), "101 4");
    }
}

#[test]
fn the_macros_of_a_hand_typed_command_are_found_or_asked_for() {
    let project = Project::of(&[("k.cu", KERNEL)]);
    project.sh("nvcc -arch=sm_90 -DTWICE k.cu -o app");
    assert_eq!(printed(&build(&project, "-b k.cu:5 app")), "4 k.cu");
    project.sh("nvcc -arch=sm_90 -DN=5 k.cu -o app");
    assert_refused(&build(&project, "-b k.cu:12 app"), "lack of N");
    assert_eq!(printed(&build(&project, "-b k.cu:12 -D N=5 app")), "5 k.cu");
}

#[test]
fn a_recorded_command_means_what_it_means_to_its_own_tool() {
    let lists = |line: &str| {
        format!("cmake_minimum_required(VERSION 3.18)\nproject(p C)\n{line}\nadd_executable(app main.c steps.c)\n")
    };
    for (generator, line) in [
        ("Ninja", "set(CMAKE_C_COMPILER_LAUNCHER sh ${CMAKE_SOURCE_DIR}/launch.sh)"),
        ("Ninja", "set(CMAKE_C_FLAGS \"`echo -DN=7`\")"),
        (
            "Unix Makefiles",
            "set(CMAKE_C_FLAGS \"-DN=7$(NOTHING)\")\nset(CMAKE_C_LINK_EXECUTABLE \"cc <OBJECTS> -o <TARGET>\")",
        ),
    ] {
        let project = c_project(("CMakeLists.txt", &lists(line)));
        project.write("launch.sh", "exec \"$@\" -DN=7");
        project.sh(&format!("cmake -B build -G '{generator}' && cmake --build build"));
        assert_eq!(printed(&build(&project, "-b main.c:5 build/app")), "100 7", "{line}");
    }
}

#[test]
fn an_edited_build_file_and_a_generated_header_reach_the_copy() {
    let lists = "cmake_minimum_required(VERSION 3.18)\nproject(p C)\nadd_executable(app main.c steps.c size.h)\n\
        add_custom_command(OUTPUT size.h COMMAND cp ${CMAKE_SOURCE_DIR}/size.in size.h DEPENDS size.in)\n\
        target_compile_options(app PRIVATE -g -include ${CMAKE_BINARY_DIR}/size.h -DFACTOR=1)\n";
    for generator in ["Ninja", "Unix Makefiles"] {
        let project = c_project(("CMakeLists.txt", lists));
        project.write("size.in", "#define N (5 * FACTOR)\n");
        project.sh(&format!("cmake -B build -G '{generator}' && cmake --build build"));
        edit(&project, "size.in", "5", "6");
        assert_eq!(printed(&build(&project, "-b steps.c:3 build/app")), "100 6");
        project.sh("cmake --build build");
        edit(&project, "CMakeLists.txt", "FACTOR=1", "FACTOR=2");
        assert_eq!(printed(&build(&project, "-b steps.c:3 build/app")), "100 12");
    }
}

#[test]
fn the_copy_has_code_for_every_gpu_that_the_program_sees_and_ptx_when_only_that_loads() {
    let project = Project::of(&[
        ("k.cu", KERNEL),
        (
            "bin/nvidia-smi",
            "#!/bin/sh\necho 'GPU-a, 7.5, 580.65.06, Disabled, T4'\necho 'GPU-b, 9.0, 580.65.06, Disabled, H100'\n",
        ),
    ]);
    fs::set_permissions(project.root.join("bin/nvidia-smi"), fs::Permissions::from_mode(0o755)).unwrap();
    let nvcc = "nvcc -gencode arch=compute_75,code=sm_75 -gencode arch=compute_90,code=sm_90 k.cu -o app";
    let images = |settings: &str| {
        let line = format!(
            "PATH=$PWD/bin:$PATH CUDA_DEVICE_ORDER=PCI_BUS_ID {settings} cubreak build --format json -b k.cu:7 --build-command '{nvcc}'"
        );
        let run = Run::of(&mut project.shell(&line));
        assert_eq!(run.code, 0, "{run:#?}");
        project.sh(&format!("cuobjdump -lelf -lptx {}", run.json()["program"]))
    };
    let (both, one) = (images(""), images("CUDA_VISIBLE_DEVICES=1 CUDA_FORCE_JIT=1"));
    assert!(both.contains("sm_75.cubin") && both.contains("sm_90.cubin") && !both.contains(".ptx"), "{both}");
    assert!(one.contains("sm_90.ptx"), "{one}");
}
