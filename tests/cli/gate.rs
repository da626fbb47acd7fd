//! `check` on artifacts: what is expected, the policy, the baseline, and files that cannot be read.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::{Project, Run, testdata};

const NONE: &str = "kernels-without-debug-info";
const LINES: &str = "kernels-lines-only";

/// One kernel at each level for sm_75, sm_90a, sm_121 and compute_75, with its source.
pub fn outputs() -> Project {
    let project = Project::copy("outputs/nvcc-12.9");
    project.sh(&format!("cp '{}'/sample.* .", testdata("outputs").display()));
    project
}

/// Kernels with no debug info.
pub fn ptx(symbols: &[&str]) -> String {
    let kernels: String = symbols.iter().map(|symbol| format!(".visible .entry {symbol}()\n{{\nret;\n}}\n")).collect();
    format!(".version 8.0\n.target sm_90\n.address_size 64\n{kernels}")
}

/// The shell command for a shared library that holds a fatbin.
fn library(name: &str, fatbin: &str, flags: &str) -> String {
    format!(
        "echo 'int f(int x) {{ return x; }}' > host.c; cc -c -fPIC {flags} host.c
         objcopy --add-section .nv_fatbin={fatbin} host.o; cc -shared host.o -o {name}\n"
    )
}

fn check(project: &Project, arguments: &str) -> Run {
    project.cubreak(&format!("check --format json {arguments}"))
}

/// The exit code, then the rules that fired.
fn outcome(project: &Project, arguments: &str) -> String {
    let run = check(project, arguments);
    [vec![run.code.to_string()], run.rules()].concat().join(" ")
}

fn said(project: &Project, arguments: &str) -> String {
    let report = check(project, arguments).json();
    report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|found| format!("{}\n", found["message"].as_str().unwrap()))
        .collect()
}

#[test]
fn each_level_meets_what_it_should() {
    let (project, [none, lines]) = (outputs(), [NONE, LINES].map(|rule| format!("1 {rule}")));
    for (flags, expected) in [
        ("", ["0", &lines, &lines, &none]),
        ("--expect lines", ["0", "0", "0", &none]),
        ("--expect optimized", ["1 kernels-not-optimized", "0", "0", "0"]),
    ] {
        let files = ["full", "lines", "lines-dopt", "none-ptxas-g"];
        assert_eq!(files.map(|file| outcome(&project, &format!("{flags} {file}.fatbin"))), expected, "{flags}");
    }
    let counts = |arguments| check(&project, arguments).json()["kernels"].clone();
    assert_eq!(counts("full.fatbin lines.fatbin none.cubin ./none.cubin"), json!({"full": 4, "lines": 4, "none": 1}));
    assert_eq!(counts("--arch sm_75 full.fatbin"), json!({"full": 1, "lines": 0, "none": 0}));
}

#[test]
fn a_package_is_reported_by_its_member_without_its_vendors() {
    let project = outputs();
    project.sh(&format!(
        "mkdir -p dist fft/libs\n{}{} tar czf dist/fft-1.0.tar.gz fft",
        library("fft/libfft.so", "lines.fatbin", ""),
        library("fft/libs/libcublas-1a2b3c4d.so.13", "none.fatbin", ""),
    ));
    assert_snapshot!(project.cubreak("check dist").stdout, @r#"
    error[kernels-lines-only]: dist/fft-1.0.tar.gz!fft/libfft.so has line info and no variables for kernel `scale`
    --> dist/fft-1.0.tar.gz
     = note: kernel copies affected: 4 of 4, built for sm_75, sm_90a, sm_121, compute_75
     = note: compiled from /tmp/sample/sample.cu
     = help: compile with -G, and without -lineinfo or -dopt=on
     = help: or, if lines are enough, pass --expect lines

    4 kernel copies in 1 binary: 4 with line info only
    1 vendor library set aside: libcublas-1a2b3c4d.so.13
    "#);
    assert_eq!(outcome(&project, "--expect lines fft"), "0");
    assert_eq!(outcome(&project, "--expect lines dist -b sample.cu:16"), "0");
    assert_eq!(outcome(&project, "fft/libs/libcublas-1a2b3c4d.so.13"), format!("1 {NONE}"), "it was named");
}

#[test]
fn a_program_is_not_blamed_for_what_it_loads() {
    let project = outputs();
    project.write("main.c", "int f(int);\nint main(void) {\n  return f(0);\n}\n");
    project.sh(&(library("libtheirs.so", "none.fatbin", "")
        + "cc -g main.c -L. -ltheirs -Wl,-rpath,$PWD -o plain; objcopy --add-section .nv_fatbin=full.fatbin plain app"));
    assert_eq!(outcome(&project, "app"), "0");
    assert_eq!(outcome(&project, "plain"), "2", "it has nothing to check");
    assert_eq!(outcome(&project, "plain -b main.c:3"), "0");
}

#[test]
fn a_program_is_not_blamed_for_the_device_runtime() {
    let project = Project::of(&[("k.cu", "__global__ void k(int *p) { cudaMemsetAsync(p, 0, 4); }\n")]);
    project.sh("nvcc -arch=sm_90 -G -rdc=true -shared -Xcompiler -fPIC k.cu -o k.so");
    let run = check(&project, "k.so");
    assert_eq!((run.code, &run.json()["vendor_libraries"]), (0, &json!(["k.so!libcudadevrt.a"])), "{run:#?}");
}

#[test]
fn a_required_architecture_needs_machine_code() {
    let project = outputs();
    assert_eq!(outcome(&project, "full.fatbin --require-arch sm_75,90"), "0");
    assert_eq!(outcome(&project, "full.fatbin --require-arch sm_86"), "1 kernels-only-as-ptx");
    assert_eq!(outcome(&project, "full.fatbin --arch sm_86"), "0");
    for flag in ["--require-arch", "--arch"] {
        assert_eq!(outcome(&project, &format!("full-linked.cubin {flag} sm_90")), "1 kernels-missing-for-gpu");
    }
}

#[test]
fn host_debug_info_is_followed_to_its_own_file() {
    let (project, lacking) = (outputs(), "1 binary-without-host-debug-info");
    project.sh(&(library("plain.so", "full.fatbin", "")
        + &library("whole.so", "full.fatbin", "-g")
        + "objcopy --only-keep-debug whole.so k.debug; objcopy -g --add-gnu-debuglink=k.debug whole.so linked.so"));
    let required = |file| outcome(&project, &format!("--require-host-debug {file}.so"));
    assert_eq!(["plain", "whole", "linked"].map(required), [lacking, "0", "0"]);
    assert_eq!(outcome(&project, "plain.so"), "0");
    project.sh("rm k.debug");
    assert!(project.cubreak("check --require-host-debug linked.so").stdout.contains("it names k.debug: not found"));
}

#[test]
fn a_required_breakpoint_must_stop() {
    let (project, lost) = (outputs(), "1 required-breakpoint-lost");
    assert_eq!(outcome(&project, "full.fatbin -b sample.cu:16 -b shift -b sample.cu:scale"), "0");
    for location in ["sample.cu:10", "sample.cu:99", "gone.cu:3", "gone"] {
        assert_eq!(outcome(&project, &format!("full.fatbin -b {location}")), lost, "{location}");
    }
    assert_eq!(outcome(&project, "lines.fatbin -b sample.cu:16"), format!("1 {LINES}"), "one cause, named once");
    assert_eq!(outcome(&project, "lines.fatbin -b sample.cu:16 --expect lines"), "0");
    assert_eq!(outcome(&project, "none.fatbin -b sample.cu:16 --expect any"), lost);
    project.write("other.ptx", ptx(&["other"]));
    assert_eq!(outcome(&project, "other.ptx full.fatbin -b sample.cu:16 --expect any"), "0", "one holder is enough");
    project.write("ci/cubreak.toml", "version = 1\ncheck.breakpoints = ['../sample.cu:10']");
    assert_eq!(outcome(&project, "full.fatbin --config ci/cubreak.toml"), lost);
}

#[test]
fn the_policy_goes_by_path_source_and_kernel() {
    let project = Project::of(&[
        ("out/k.ptx", &ptx(&["_ZN3cub4sortIiEEvv", "_Z4gemmv", "_Z4stepv"])),
        ("out/bench/b.ptx", &ptx(&["_Z5timedv"])),
        ("third_party/gemm.cu", "__global__ void gemm() {}\n"),
        ("step.cu", "__global__ void step() {}\n"),
    ]);
    let with = |table: &str, arguments: &str| {
        project.write("cubreak.toml", format!("version = 1\n{table}"));
        said(&project, arguments).replace(" has no device debug info for", ":")
    };
    let any = |pattern: &str| format!("[[check.override]]\n{pattern}\nexpect = 'any'\n");
    let all = any("paths = ['out/bench']") + &any("kernels = ['cub::*']") + &any("sources = ['third_party']");
    assert_eq!(with(&all, "out"), "out/k.ptx: kernel `step`\n");
    assert_eq!(with(&(all.clone() + &any("kernels = ['step']")), "out"), "");
    let strict = format!("check.expect = 'any'\n{}", any("kernels = ['gemm']").replace("any", "full"));
    assert_eq!(with(&strict, "out"), "out/k.ptx: kernel `gemm`\n");
    assert_eq!(with("check.exclude = ['k.*']", "out"), "out/bench/b.ptx: kernel `timed`\n");
    assert_eq!(with("check.expect = 'optimized'", "out/bench --expect lines"), "out/bench/b.ptx: kernel `timed`\n");
    assert!(with(&any("kernels = ['gem']"), "out").contains("this override matches no kernel"));
    project.write("cubreak.toml", "version = 1\ncheck.expect = 'optimized'");
    assert_eq!(outcome(&project, &testdata("outputs/nvcc-13.2/none.cubin").to_string_lossy()), "0");
}

#[test]
fn a_faulty_policy_is_refused_at_its_line() {
    let project = outputs();
    for (table, expected) in [
        ("[check]\nexpect = 'debug'", ":3: unknown variant `debug`"),
        ("[check]\nrequire_arch = []", ":3: unknown field `require_arch`"),
        ("[check]\nrequire-arch = ['hopper']", ":3: `hopper` is not a GPU architecture"),
        ("[check]\nbreakpoints = ['k.cu']", ":3: `k.cu` is not a location"),
        ("[check]\nexclude = ['[']", ":3: error parsing glob"),
        ("[[check.override]]\nexpect = 'any'", ":2: an override needs `paths`, `sources` or `kernels`"),
        ("[[check.override]]\npaths = ['a']", ":2: this override sets nothing"),
        ("[[check.override]]\nkernels = ['a']\nrequire-host-debug = true", ":2: `require-host-debug` and"),
        ("check.baseline = 'absent.json'", "cannot read absent.json"),
    ] {
        project.write("cubreak.toml", format!("version = 1\n{table}"));
        let run = project.cubreak("check full.fatbin");
        assert!(run.code == 2 && run.stderr.contains(expected), "{table}: {run:#?}");
    }
}

#[test]
fn a_baseline_accepts_old_findings_and_no_new_one() {
    let project = Project::of(&[("a.ptx", &ptx(&["old", "older"])), ("b.ptx", &ptx(&["other"]))]);
    let write = |paths: &str| Run::of(&mut project.command(&format!("check {paths} --write-baseline ci.json"))).code;
    assert_eq!((write("a.ptx"), write("b.ptx")), (0, 0));
    let stored = project.read("ci.json");
    let accepted = json!({"a.ptx": {NONE: ["old", "older"]}, "b.ptx": {NONE: ["other"]}});
    assert_eq!(stored.parse::<serde_json::Value>().unwrap(), json!({"version": 1, "accepted": accepted}));
    assert_eq!((write("a.ptx absent"), project.read("ci.json")), (2, stored.clone()));

    let utf16 = |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    project.write("cubreak.toml", utf16("version = 1\r\n[check]\r\nbaseline = 'ci.json'\r\n"));
    project.write("ci.json", utf16(&stored.replace('\n', "\r\n")));
    assert_eq!(outcome(&project, "."), "0");
    assert_eq!(outcome(&project, "a.ptx --no-ignores"), format!("1 {NONE}"));
    assert_eq!(outcome(&project, "a.ptx --require-arch sm_80"), "1 kernels-missing-for-gpu");
    project.write("a.ptx", ptx(&["old", "new"]));
    let expected =
        "a.ptx has no device debug info for kernel `new`\nthe baseline accepts faults that have been fixed\n";
    assert_eq!(said(&project, "a.ptx"), expected);

    for (text, fault) in [(r#"{"version": 2, "later": 1}"#, "reads version 1, not 2"), ("notes", "not a baseline")] {
        project.write("ci.json", text);
        let run = project.cubreak("check a.ptx --write-baseline ci.json");
        assert!(run.code == 2 && run.stderr.contains("ci.json") && run.stderr.contains(fault), "{run:#?}");
    }
}

#[test]
fn a_baseline_also_accepts_old_faults_of_the_build_files() {
    let project = Project::of(&[("Makefile", "a.o:\n\tnvcc -c a.cu\n"), ("a.cu", ""), ("b.cu", "")]);
    assert_eq!(Run::of(&mut project.command("check --write-baseline ci.json")).code, 0);
    assert_eq!(outcome(&project, "--baseline ci.json"), "0");
    project.write("Makefile", "all: a.o b.o\na.o:\n\tnvcc -c a.cu\nb.o:\n\tnvcc -c b.cu\n");
    assert_eq!(said(&project, "--baseline ci.json"), "nothing asks for -G when b.cu is compiled\n");
}

#[test]
fn a_corrupt_file_is_named_and_the_others_are_still_checked() {
    let project = outputs();
    project.sh("mkdir out empty; cp full.fatbin none.cubin out; head -c 900 lines.fatbin > out/cut.fatbin
         mkfifo out/pipe; ln -s loop out/loop; ln -s .. out/up; echo text > out/README");
    let run = check(&project, "out");
    assert_eq!((run.code, run.rules(), &run.json()["kernels"]["full"]), (2, vec![NONE.into()], &json!(4)));
    assert!(run.stderr.contains("out/cut.fatbin") && run.stderr.contains("cut short"), "{run:#?}");
    assert_eq!(run.json()["gaps"].as_array().unwrap().len(), 1);
    for (path, fault) in [
        ("empty", "found no CUDA source"),
        ("absent", "No such file"),
        ("out/pipe", "not a regular file"),
        ("out/README", "does not start as"),
        ("sample.cu", "is a source file"),
        ("/bin/sh", "found no kernel"),
    ] {
        let run = project.cubreak(&format!("check {path}"));
        let said = [&*run.stdout, &run.stderr].concat();
        assert!(run.code == 2 && said.contains(path) && said.matches(fault).count() == 1, "{run:#?}");
    }
}

#[test]
fn one_fault_in_many_binaries_is_not_a_flood() {
    let project = Project::of(&[]);
    (0..25).for_each(|number| project.write(format!("{number}.ptx"), ptx(&["k"])));
    let shown = project.cubreak("check").stdout;
    assert!(shown.matches("error[").count() == 10 && shown.contains(&format!("15 more findings of {NONE}")), "{shown}");
    assert_eq!(check(&project, "").rules().len(), 25);
}

#[test]
fn build_files_are_held_to_the_same_demands() {
    let with = |flags: &str, arguments: &str| {
        let lists = "cmake_minimum_required(VERSION 3.25)\nproject(p CUDA)\nset(CMAKE_CUDA_ARCHITECTURES 80-real)\n";
        let lists = format!("{lists}add_compile_options({flags})\nadd_library(k k.cu)\n");
        outcome(&Project::of(&[("CMakeLists.txt", &lists), ("k.cu", "")]), &format!("--arch sm_80 {arguments}"))
    };
    assert_eq!(with("-G", "--expect optimized"), "1 device-debug-in-release");
    assert_eq!(with("$<$<CONFIG:Debug>:-G>", "--expect optimized"), "0");
    assert_eq!(with("-lineinfo", "--expect lines"), "0");
    assert_eq!(with("", "--expect lines"), "1 line-info-never-requested");
    assert_eq!(with("-G", "--require-arch sm_90"), "1 architectures-omit-gpu");
    assert_eq!(with("-G", "--require-host-debug --build-type Release"), "1 required-host-debug-missing");
    assert_eq!(with("-G", "-b k.cu:1"), "2", "nothing is built");
    assert_eq!(outcome(&Project::copy("cases/meson-sound"), "--expect optimized"), "2 flags-unknown");
}

#[test]
fn a_binary_that_lies_in_a_project_fails_it_only_when_asked() {
    let project =
        Project::of(&[("Makefile", "a.o:\n\tnvcc -g -G -c a.cu\n"), ("a.cu", ""), ("tool.ptx", &ptx(&["k"]))]);
    project.sh(&format!("cp '{}' old.cubin", testdata("outputs/nvcc-13.2/none.cubin").display()));
    assert_eq!(outcome(&project, ""), "0 stray-binary-not-debuggable");
    assert_eq!(outcome(&project, "--expect full"), format!("1 {NONE}"));
    assert_eq!(outcome(&project, "--expect full --only build-files"), "0");
    assert_eq!(outcome(&project, "--only binaries"), format!("1 {NONE} {NONE}"));
}

#[test]
fn a_built_program_is_traced_to_its_build_line() {
    let project = Project::copy("cases/flags-overwritten");
    project.sh("sh build.sh");
    assert_snapshot!(project.cubreak("check build/app -b src/discount.cu:11").stdout, @r#"
    error[kernels-without-debug-info]: build/app has no device debug info for kernel `discount`
     --> cmake/Warnings.cmake:2:1
      |
    2 | set(CMAKE_CUDA_FLAGS "-Xcompiler=-Wall,-Wextra")
      | ^^^ this decides the flags of src/discount.cu
      |
      = note: kernel copies affected: 2 of 2, built for sm_90, compute_90
      = note: compiled from src/discount.cu
      = note: the required breakpoint src/discount.cu:11 will not stop
      = help: keep the old value, as `string(APPEND CMAKE_CUDA_FLAGS " …")` does

    2 kernel copies in 1 binary: 2 with no device debug info
    1 required breakpoint: 0 met
    "#);
    let run = check(&project, "--arch sm_90 build");
    assert_eq!((run.rules(), &run.json()["kernels"]["none"]), (vec!["device-debug-overwritten".into()], &json!(1)));

    project.write("cmake/Warnings.cmake", "");
    project.sh("cmake build");
    assert_eq!(outcome(&project, "--arch sm_90 build"), format!("1 {NONE}"), "the program is stale");
    assert_eq!(outcome(&project, "--arch sm_90 . -b src/discount.cu:11"), "1 required-breakpoint-lost");
    project.write("other.fatbin", std::fs::read(crate::support::testdata("outputs/nvcc-13.2/full.fatbin")).unwrap());
    let run = check(&project, "--arch sm_90 . other.fatbin -b src/discount.cu:11");
    assert_eq!(run.json()["breakpoints"][0]["binary"], "build/app", "{run:#?}");
}
