//! Options and sources that fight `-G`: after `--fix`, or the advice, the Debug build really compiles.

use regex::Regex;

use crate::{
    cmake_cases::{configure, release_commands},
    support::{Project, Run},
};

const OPENING: &str = "cmake_minimum_required(VERSION 3.25)\nproject(p LANGUAGES CXX CUDA)\n";
/// The optimiser removes the recursion and the call of `report`. Line 6 is in the kernel.
const MAIN: &str = "__device__ void report(int at);
__device__ int sum(int n, int a) { return n ? sum(n - 1, a + n) : a; }
__device__ inline int fetch(int *p, bool is_checked) { if (is_checked) report(*p); return *p; }
__global__ void __launch_bounds__(1024) k(int *p)
{
    *p = sum(fetch(p, false), 0); // Δ
}
int main() { k<<<1, 1>>>(nullptr); }
";

/// `report` needs more registers under `-G` than a block of 1024 threads leaves.
fn project(build_file: &str, text: &str) -> Project {
    let values: String = (0..48).map(|n| format!("double v{n} = at + {n};\n")).collect();
    let total: String = (0..48).map(|n| format!(" + v{n}")).collect();
    let other = format!("__device__ double out;\n__device__ void report(int at) {{\n{values}out = 0{total};\n}}\n");
    Project::of(&[(build_file, text), ("main.cu", MAIN), ("other.cu", &other)])
}

fn help(project: &Project) -> String {
    let run = project.cubreak("check --format json");
    assert_eq!(run.code, 1, "{run:#?}");
    run.json()["findings"][0]["help"].as_str().unwrap().into()
}

fn quoted(help: &str) -> Vec<&str> {
    help.split('`').skip(1).step_by(2).collect()
}

#[track_caller]
fn assert_stops(project: &Project, file: &str) {
    let run = project.cubreak(&format!("why --arch sm_90 main.cu:6 {file}"));
    assert_eq!(run.code, 0, "{}", run.stdout);
}

#[track_caller]
fn fix(project: &Project) {
    let before = release_commands(project);
    let run = Run::of(&mut project.command("check --fix"));
    assert_eq!(run.code, 0, "{}", run.stdout);
    assert_eq!(release_commands(project), before);
    assert_eq!(project.cubreak("check --fix").code, 0, "a second run must change nothing");
}

fn build_debug(project: &Project) {
    configure(project, "Debug");
    project.sh("cmake --build build");
}

#[test]
fn a_fix_clears_every_conflict() {
    let app = "add_executable(app main.cu other.cu)\n";
    for lists in [
        format!("string(APPEND CMAKE_CUDA_FLAGS \" --Werror all-warnings -src-in-ptx -maxrregcount=200\")\n{app}"),
        format!(
            "{app}set_target_properties(app PROPERTIES CUDA_SEPARABLE_COMPILATION ON COMPILE_WARNING_AS_ERROR ON)
             target_compile_options(app PRIVATE --source-in-ptx -lineinfo -Xptxas=-O3 -Xptxas=--warn-on-spills)
             target_link_options(app PRIVATE $<DEVICE_LINK:-Xnvlink=-Werror>)\n"
        ),
        format!("find_package(CUDA)\nset(CUDA_NVCC_FLAGS -arch=sm_90 -Xptxas -Werror -src-in-ptx)\ncuda_{app}"),
    ] {
        let project = project("CMakeLists.txt", &format!("{OPENING}{lists}"));
        fix(&project);
        build_debug(&project);
        assert_stops(&project, "build/app");
    }
}

#[test]
fn a_fix_adds_no_flag_that_would_break_the_build() {
    let project = project("CMakeLists.txt", &format!("{OPENING}add_library(other other.cu)\n"));
    let run = project.cubreak("check --fix -DCMAKE_CUDA_FLAGS=-src-in-ptx");
    assert!(run.code == 1 && run.stdout.contains("leave `-src-in-ptx` out"), "{run:#?}");
}

/// Adds the first command that the advice quotes, where it says.
fn follow(project: &Project) {
    let help = help(project);
    let place = Regex::new(r"(after|before) CMakeLists.txt:(\d+)").unwrap().captures(&help).expect(&help);
    let text = project.read("CMakeLists.txt");
    let mut lines: Vec<_> = text.lines().collect();
    lines.insert(place[2].parse::<usize>().unwrap() - usize::from(&place[1] == "before"), quoted(&help)[0]);
    project.write("CMakeLists.txt", lines.join("\n"));
}

#[test]
fn the_advised_cmake_line_has_all_the_flags() {
    let lists = "set(CMAKE_CUDA_FLAGS -Werror=all-warnings)\nset(CMAKE_CUDA_SEPARABLE_COMPILATION ON)
        add_executable(app main.cu other.cu)\n";
    let project = project("CMakeLists.txt", &format!("{OPENING}{lists}"));
    follow(&project);
    build_debug(&project);
    assert_stops(&project, "build/app");
}

#[test]
fn findcudas_ptx_gets_the_flag_in_debug_alone() {
    let lists = "find_package(CUDA)\nlist(APPEND CUDA_NVCC_FLAGS_DEBUG -G)\nset(CUDA_NVCC_FLAGS -arch=compute_90)
        cuda_compile_ptx(one main.cu)\ncuda_wrap_srcs(ptx PTX two main.cu)
        set_source_files_properties(other.cu PROPERTIES CUDA_SOURCE_PROPERTY_FORMAT PTX)\ncuda_compile(three other.cu)
        add_custom_target(ptx ALL DEPENDS ${one} ${two} ${three})\n";
    for change in [fix, follow] {
        let project = project("CMakeLists.txt", &format!("{OPENING}{lists}"));
        change(&project);
        build_debug(&project);
        assert_eq!(project.sh("grep -l '^.target.*debug' build/*.ptx").lines().count(), 3);
    }
}

#[test]
fn the_advice_for_a_makefile_compiles() {
    let makefile = |flags: &str| {
        format!("F = -arch=sm_90 {flags}\napp: main.o other.o\n\tnvcc $(F) $^ -o $@\n%.o: %.cu\n\tnvcc $(F) -c $<\n")
    };
    let project = project("Makefile", &makefile("-Werror all-warnings -lineinfo -src-in-ptx -Xptxas -O3"));
    let help = help(&project);
    let ["make -B", "-Xptxas -O3", "-lineinfo", "-src-in-ptx", added @ ..] = &quoted(&help)[..] else {
        panic!("{help}")
    };
    project.write("Makefile", makefile(&format!("-Werror all-warnings -g -G {}", added.join(" "))));
    project.sh("make");
    assert_stops(&project, "app");
}

#[test]
fn the_advice_for_other_systems_names_the_same_flags() {
    for (file, text) in [
        ("setup.py", "CUDAExtension('e', ['other.cu'], extra_compile_args={'nvcc': ['-Xptxas=-Werror', '-dopt=on']})"),
        (
            "meson.build",
            "project('p', 'cuda', default_options: ['buildtype=release'])
             library('e', 'other.cu', cuda_args: ['-Xptxas=-Werror', '-dopt=on'])",
        ),
        (
            "compile_commands.json",
            r#"[{"directory": ".", "file": "other.cu", "command": "nvcc -Xptxas=-Werror -dopt=on -c other.cu"}]"#,
        ),
    ] {
        let help = help(&project(file, text));
        assert!(quoted(&help).ends_with(&["-dopt=on", "-Xptxas=--suppress-stack-size-warning"]), "{file}: {help}");
    }
}

#[test]
fn many_folders_are_fixed_with_one_line_each() {
    let folders: String = (0..60).map(|n| format!("add_subdirectory(d{n})\n")).collect();
    let project = Project::of(&[("CMakeLists.txt", &format!("{OPENING}{folders}"))]);
    for n in 0..60 {
        let targets = format!("add_library(a{n} a.cu)\nadd_library(b{n} b.cu)\n");
        project.write(format!("d{n}/CMakeLists.txt"), format!("set(CMAKE_CUDA_FLAGS_DEBUG -g)\n{targets}"));
    }
    let run = Run::of(&mut project.command("check --fix"));
    assert_eq!((run.code, run.stdout.matches("\n+string(APPEND").count()), (0, 60), "{}", run.stdout);
}
