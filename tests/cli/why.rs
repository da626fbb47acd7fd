//! `cubreak why`.

use serde_json::Value;

use crate::{
    support::{Project, Run},
    tour,
};

const KERNEL: &str = "__global__ void step(int *v)\n{\n    int i = threadIdx.x;\n    v[i] = i + 1;\n}\nvoid run(int *v) { step<<<1, 1>>>(v); }\n";
const MAIN: &str = "void run(int *);\nint main() { run(nullptr); }\n";

fn why(project: &Project, arguments: &str) -> Run {
    project.cubreak(&format!("why --format json {arguments}"))
}

fn answer(run: &Run) -> String {
    let report: Value = run.json();
    format!("{} {}", report["verdict"].as_str().unwrap(), report["reason"].as_str().unwrap())
}

#[test]
fn every_kind_of_line_gets_its_own_reason() {
    for mark in tour::marks() {
        let run = why(&tour::DEBUG, &format!("--arch sm_90 {}", mark.location));
        assert_eq!(answer(&run), format!("{} {}", mark.verdict, mark.reason), "{}", mark.location);
    }
}

#[test]
fn without_debug_info_no_line_stops() {
    for mark in tour::marks() {
        let run = why(&tour::RELEASE, &format!("--arch sm_90 {}", mark.location));
        assert_eq!(run.json()["verdict"], "misses", "{}", mark.location);
        if mark.verdict == "stops" {
            assert_eq!(answer(&run), "misses no-debug-info", "{}", mark.location);
        }
    }
}

#[test]
fn functions_are_found_by_name_on_either_side() {
    for (location, expected, device) in [
        ("walk", "stops none", true),
        ("lines.cu:called", "stops none", true),
        ("never_called", "misses never-called", true),
        ("left", "misses no-debug-info", true),
        ("plugin", "stops none", true),
        ("main", "stops none", false),
        ("same.cu:6", "uncertain copies-differ", true),
    ] {
        let run = why(&tour::DEBUG, &format!("--arch sm_90 {location} build/bin/tour"));
        assert_eq!((answer(&run).as_str(), &run.json()["device"]), (expected, &device.into()), "{location}");
    }
}

#[test]
fn a_script_stands_for_the_program_that_it_starts() {
    let scripts = Project::of(&[("run.sh", "#!/bin/sh\nexec build/bin/tour --steps 3\n")]);
    for command in ["why", "build -b"] {
        let script = scripts.root.join("run.sh");
        let run =
            tour::DEBUG.cubreak(&format!("{command} lines.cu:23 --arch sm_90 --format json {}", script.display()));
        assert!(run.code == 0 && run.json()["program"].as_str().unwrap().ends_with("build/bin/tour"), "{run:#?}");
    }
}

#[test]
fn mistyped_names_get_near_matches() {
    for (location, meant) in [("wlak", "did you mean walk?"), ("Line.cu:3", "did you mean lines.cu?")] {
        let run = tour::DEBUG.cubreak(&format!("why {location}"));
        assert!(run.code == 1 && run.stdout.contains(meant), "{run:#?}");
    }
}

#[test]
fn the_cause_is_named_once_with_the_real_flags() {
    let project = Project::copy("cases/findcuda-lib-native-flags");
    project.sh("sh build.sh");
    insta::assert_snapshot!(project.cubreak("why --arch sm_90 solver/diffuse.cu:13").stdout, @r#"
    solver/diffuse.cu:13 will not stop in build/app: kernel `diffuse` has no device debug info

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
      = note: compiled with -m64 -Xcompiler ',"-g"' -gencode arch=compute_90,code=sm_90 -DNVCC
      = note: cuda-gdb will still accept the breakpoint, at line 16: that is the host stub
      = help: add `list(APPEND CUDA_NVCC_FLAGS_DEBUG -G)` before solver/CMakeLists.txt:1
      = help: or stop there now, with no edit: cubreak debug -b solver/diffuse.cu:13 build/app
    "#);
}

#[test]
fn the_library_that_is_judged_is_the_one_that_the_loader_picks() {
    let project = Project::of(&[("k.cu", KERNEL), ("main.cpp", MAIN)]);
    project.sh("mkdir debug fast
         nvcc -arch=sm_90 -G -shared -Xcompiler -fPIC k.cu -o debug/libk.so
         nvcc -arch=sm_90 -shared -Xcompiler -fPIC k.cu -o fast/libk.so
         c++ main.cpp -Ldebug -lk -Wl,-rpath,'$ORIGIN/debug',--enable-new-dtags -o runpath
         c++ main.cpp -Ldebug -lk -Wl,-rpath,'$ORIGIN/debug',--disable-new-dtags -o rpath
         c++ main.cpp -Ldebug -lk -o neither");
    let with_path = |program: &str, path: &str| {
        let run = Run::of(
            project.command(&format!("why --format json --arch sm_90 k.cu:4 {program}")).env("LD_LIBRARY_PATH", path),
        );
        let loaded = project.sh(&format!("LD_LIBRARY_PATH={path} ldd {program} | grep libk"));
        assert_eq!(run.json()["verdict"] == "stops", loaded.contains("debug/libk"), "{program} {path}: {loaded}");
        run
    };
    assert_eq!(with_path("runpath", "").code, 0);
    assert_eq!(with_path("rpath", "fast").code, 0);
    assert!(with_path("runpath", "fast").rules().contains(&"wrong-library-copy".into()));
    assert!(with_path("neither", "").rules().contains(&"library-not-found".into()));
    let several = project.cubreak("why k.cu:4");
    assert!(several.code == 2 && several.stderr.contains("\n  rpath\n  runpath"), "{several:#?}");
}

#[test]
fn the_image_that_is_judged_is_the_one_that_the_gpu_loads() {
    let project = Project::of(&[
        ("k.cu", &KERNEL.replace("    v[i]", "#if __CUDA_ARCH__ >= 900\n    i++;\n#endif\n    v[i]")),
        ("main.cpp", MAIN),
    ]);
    project.sh(
        "nvcc -G -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=compute_90 k.cu main.cpp -o app",
    );
    for (arch, expected) in [
        ("--arch sm_75", "misses no-image"),
        ("--arch sm_86", "moves inactive"),
        ("--arch sm_120", "stops none"),
        ("", "uncertain architectures-differ"),
    ] {
        let run = Run::of(project.command(&format!("why --format json {arch} k.cu:5")).env("CUDA_VISIBLE_DEVICES", ""));
        assert_eq!(answer(&run), expected, "{arch}");
    }
}

#[test]
fn an_edit_puts_the_verdict_in_doubt_and_a_move_does_not() {
    let saved_on_windows = format!("\u{feff}{}", KERNEL.replace('\n', "\r\n"));
    let project = Project::of(&[("old place/é k.cu", &saved_on_windows), ("main.cpp", MAIN)]);
    project.sh("nvcc -arch=sm_90 -G 'old place/é k.cu' main.cpp -o app && mv 'old place' new");
    let moved = why(&project, "'new/é k.cu:4'");
    assert_eq!((answer(&moved).as_str(), moved.rules().contains(&"path-outside-ascii".into())), ("stops none", true));

    project.write("new/é k.cu", format!("// a new line\n{KERNEL}"));
    assert_eq!(answer(&why(&project, "'new/é k.cu:4'")), "uncertain source-changed");

    project.write("k.cu", KERNEL);
    project.sh("nvcc -arch=sm_90 -G k.cu main.cpp -o app && touch -d tomorrow k.cu");
    let touched = why(&project, "k.cu:4");
    assert!(touched.code == 0 && touched.rules().contains(&"source-newer-than-build".into()), "{touched:#?}");
    project.write("k.cu", format!("// a new line\n{KERNEL}"));
    assert_eq!(answer(&why(&project, "k.cu:4")), "uncertain source-changed");
}

#[test]
fn a_vendors_file_of_the_same_name_is_not_taken_for_a_moved_one() {
    let theirs = KERNEL.replace("step", "theirs").replace("run", "run_theirs");
    let project = Project::of(&[("vendor/k.cu", &theirs), ("own/k.cu", KERNEL), ("own/main.cpp", MAIN)]);
    project.sh("for arch in sm_90 compute_90; do nvcc -arch=$arch -G -c vendor/k.cu -o $arch.o; done; rm -r vendor");
    for arch in ["sm_90", "compute_90"] {
        project.sh(&format!("nvcc -arch=sm_90 own/k.cu own/main.cpp {arch}.o -o app"));
        let run = why(&project, "own/k.cu:4 app");
        assert_eq!(answer(&run), "misses no-debug-info", "{arch}");
        assert!(run.rules().contains(&"same-file-name".into()), "{run:#?}");
    }
}

#[test]
fn a_template_that_the_device_linker_chose_is_judged_as_chosen() {
    let header = "template <class T> __global__ void step(T *v)\n{\n    v[0] = 1;\n}\n";
    let user = |name| format!("#include \"k.cuh\"\nvoid {name}(int *v) {{ step<<<1, 1>>>(v); }}\n");
    let project =
        Project::of(&[("k.cuh", header), ("a.cu", &user("run")), ("b.cu", &user("other")), ("main.cpp", MAIN)]);
    project.sh("nvcc -arch=sm_90 -dc -G a.cu && nvcc -arch=sm_90 -dc b.cu && nvcc -arch=sm_90 b.o a.o main.cpp -o app");
    let kept = &project.cubreak("inspect --format json app").json()["kernels"];
    let expected = if kept["full"] == 1 { "stops none" } else { "misses no-debug-info" };
    assert_eq!(answer(&why(&project, "--arch sm_90 k.cuh:3 app")), expected);
}

#[test]
fn a_source_that_another_includes_is_blamed_on_that_ones_compile() {
    let makefile = "app: all.cu main.cpp\n\tnvcc -arch=sm_90 all.cu main.cpp -o app\n";
    let project =
        Project::of(&[("k.cu", KERNEL), ("all.cu", "#include \"k.cu\"\n"), ("main.cpp", MAIN), ("Makefile", makefile)]);
    project.sh("make");
    let run = why(&project, "--arch sm_90 k.cu:4 app");
    assert_eq!(answer(&run), "misses no-debug-info");
    assert_eq!(run.json()["findings"][0]["location"]["file"], "Makefile", "{run:#?}");
}

#[test]
fn device_code_is_found_in_a_file_that_the_program_names() {
    let main = "#include <cstdio>\nint main() { std::fopen(\"k.fatbin\", \"r\"); }\n";
    let project = Project::of(&[("k.cu", KERNEL), ("main.cpp", main)]);
    project.sh("c++ main.cpp -o app; nvcc -arch=sm_90 -fatbin k.cu; nvcc -arch=sm_90 -G -ptx k.cu -o unnamed.ptx");
    let without_debug_info = why(&project, "--arch sm_90 k.cu:4");
    assert_eq!(answer(&without_debug_info), "misses no-debug-info");
    assert!(without_debug_info.stdout.contains("cubreak debug -b k.cu:4 app"), "{without_debug_info:#?}");

    // A second name, as cargo makes one, is not a second program.
    project.sh("nvcc -arch=sm_90 -G -fatbin k.cu; mkdir deps; ln app deps/app-1");
    let with_debug_info = why(&project, "--arch sm_90 k.cu:4");
    assert_eq!(answer(&with_debug_info), "stops none");
    assert!(with_debug_info.json()["program"].as_str().unwrap().ends_with("/app"));
    assert!(with_debug_info.rules().contains(&"code-in-plugin".into()));
}

#[test]
fn ptx_has_prologues_too() {
    let without_parameters = "__global__ void idle()\n{\n    __syncthreads();\n}\n";
    let project = Project::of(&[("k.cu", &format!("{KERNEL}{without_parameters}"))]);
    project.sh("nvcc -arch=compute_80 -G -ptx k.cu");
    for (heading, first_statement) in [(1, 3), (7, 9)] {
        let run = why(&project, &format!("--arch sm_90 k.cu:{heading} k.ptx"));
        assert_eq!(run.json()["lands_on"]["line"], first_statement, "{run:#?}");
    }
}
