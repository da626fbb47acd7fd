//! Kernels that are compiled at run time, with the real NVRTC under the real debugger, and no GPU.

use std::{fs, path::PathBuf, process::Command, sync::LazyLock};

use serde_json::{Value, json};

use crate::{
    debug::typed,
    support::{Project, Run, testdata},
};

pub static PROJECT: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::copy("run-time");
    project.sh(&format!("c++ app.cpp -o app {}", linking_nvrtc()));
    project
});

fn toolkit() -> PathBuf {
    which::which("nvcc").unwrap().canonicalize().unwrap().ancestors().nth(2).unwrap().into()
}

/// With an RPATH, which also leads NVRTC to its library of builtins.
fn linking_nvrtc() -> String {
    format!(
        "-I'{0}/include' -L'{0}/lib64' -Wl,--disable-new-dtags,-rpath,'{0}/lib64' -lnvrtc -ldl",
        toolkit().display()
    )
}

/// The location of the line that ends in a comment.
pub fn marked(file: &str, comment: &str) -> String {
    format!("{file}:{}", PROJECT.read(file).lines().position(|line| line.ends_with(comment)).unwrap() + 1)
}

fn debug(project: &Project, arguments: &str) -> Command {
    let mut command = project.command(&format!("debug --jit --batch --format json {arguments}"));
    command.env("CUDA_VISIBLE_DEVICES", "");
    command
}

/// Gives a command a stand-in for the driver, which saves the code that it is given in the project that is returned.
fn with_driver(command: &mut Command) -> Project {
    let loaded = Project::of(&[]);
    loaded.sh(&format!(
        "cc -shared -fPIC -Wl,-Bsymbolic,-soname,libcuda.so.1 '{}' -o libcuda.so.1",
        testdata("run-time/driver.c").display()
    ));
    command.env("LOADED", &loaded.root).env("OWN_CACHE", &loaded.root).env("LD_LIBRARY_PATH", &loaded.root);
    loaded
}

/// `through_ctypes.py`, and the folder with its cache and with what it loaded.
fn through_ctypes(project: &Project, options: &str, kind: &str) -> (Run, Project) {
    let library = toolkit().join("lib64");
    let mut command = debug(project, &format!("{options} -- python3 through_ctypes.py '{}' {kind}", library.display()));
    let loaded = with_driver(&mut command);
    (project.untouched_by(&mut command), loaded)
}

fn saved(file: &Value) -> String {
    fs::read_to_string(file.as_str().unwrap()).unwrap()
}

#[test]
fn build_leaves_a_run_time_line_to_debug() {
    let run = PROJECT.cubreak(&format!("build -b {} ./app", marked("app.cpp", "scale's store")));
    assert!(run.code == 2 && run.stderr.contains("compiled as the program runs"), "{run:#?}");
}

#[test]
fn each_program_is_saved_with_its_own_headers_and_gets_debug_info() {
    let cubins = Project::of(&[]);
    let mut command = debug(&PROJECT, &format!("-- ./app '{}'", cubins.root.display()));
    let loaded = with_driver(&mut command);
    let run = PROJECT.untouched_by(&mut command);
    assert_eq!((run.code, run.rules()), (0, vec![]), "{run:#?}");
    let captured = run.json()["captured"].as_array().unwrap().clone();
    let summary: Vec<_> = captured.iter().map(|one| json!([one["name"], one["level"], one["options"]])).collect();
    assert_eq!(summary, ["scale.cu", "shift.cu"].map(|name| json!([name, "full", ["-arch=sm_90", "-G"]])));
    assert!(saved(&captured[0]["source"]).contains("void scale(int *data)"));
    assert!(saved(&captured[0]["headers"][0]).contains("tripled"));
    assert!(saved(&captured[1]["headers"][0]).contains("negated"));

    // The driver gets debug code, and what the program itself keeps is what it would without cubreak.
    let plain = Project::of(&[]);
    PROJECT.sh(&format!("./app '{}'", plain.root.display()));
    cubins.sh(&format!("test -s scale && diff -r . '{}'", plain.root.display()));
    for (cubin, own) in captured.iter().enumerate() {
        let header = format!("{}:3", own["headers"][0].as_str().unwrap());
        let verdict = loaded.cubreak(&format!("why --format json --arch sm_90 '{header}' {cubin}"));
        assert_eq!(verdict.json()["verdict"], "stops", "{verdict:#?}");
    }
}

/// NVIDIA's wheels have no static NVRTC, so `linked_in.c` puts its functions in the program.
#[test]
#[cfg(target_arch = "x86_64")]
fn an_nvrtc_that_is_linked_statically_is_captured_by_the_debugger() {
    let project = Project::copy("run-time");
    project.sh(&format!("cc -c linked_in.c && c++ app.cpp linked_in.o -o app {}", linking_nvrtc()));
    let run = project.untouched_by(&mut debug(&project, "-- ./app"));
    let levels: Vec<_> = run.json()["captured"].as_array().unwrap().iter().map(|one| one["level"].clone()).collect();
    assert_eq!((run.code, levels), (0, vec![json!("full"); 2]), "{run:#?}");
}

#[test]
fn an_interactive_session_lists_what_was_captured() {
    let mut command = PROJECT.command("debug -v --jit -- ./app");
    let run = Run::of(command.env("CUDA_VISIBLE_DEVICES", "").stdin(typed("quit\n")));
    for shown in ["compiled\n", "shift.cu (full debug info)", "shift<7>", "/scale.cu/factor.h"] {
        assert!(run.code == 0 && run.stdout.contains(shown), "{shown}: {run:#?}");
    }
}

#[test]
fn a_line_of_a_python_string_is_what_the_code_names_and_the_cache_is_left_alone() {
    let project = Project::of(&[]);
    let script = format!("\u{feff}{}", PROJECT.read("through_ctypes.py").replace('\n', "\r\n"));
    project.write("through_ctypes.py", script);
    let location = marked("through_ctypes.py", "the store");
    let (run, cache) = through_ctypes(&project, &format!("-b {location}"), "float");
    let file = format!("\"{}/through_ctypes.py\"", project.root.display());
    let ptx = cache.read("0");
    let declared = ptx.lines().find(|line| line.contains(".file") && line.contains(&file));
    let number = declared.unwrap_or_else(|| panic!("{run:#?}")).split_whitespace().nth(1).unwrap();
    let row = format!(".loc\t{number} {} ", location.rsplit(':').next().unwrap());
    assert!(ptx.contains(&row) && ptx.contains(", debug"), "{run:#?}");
    assert_eq!(run.json()["captured"][0]["name"], "fill.cu", "a hash gives way to the kernel's name");
    assert!(!cache.read("fill.ptx").contains(", debug"));

    let (_, cache) = through_ctypes(&project, &format!("--jit-direct -b {location} --thread 3"), "float");
    let kept = cache.read("fill.ptx");
    assert!(kept.contains(", debug") && kept.contains("pmevent") && !ptx.contains("pmevent"), "{kept}");
}

/// The script does with `PYTORCH_NVCC` and `TORCH_EXTENSIONS_DIR` what PyTorch's `load_inline` does.
#[test]
fn a_string_that_nvcc_compiles_as_the_program_runs_gets_debug_info_for_its_own_lines() {
    let script = r#"import os, subprocess
SOURCE = """
__global__ void twice(float *data) {
    data[threadIdx.x] *= 2;
}
"""
def load_inline(folder):
    os.makedirs(folder, exist_ok=True)
    open(folder + "/cuda.cu", "w").write("// PyTorch's headers\n" + SOURCE)
    subprocess.run(os.environ["PYTORCH_NVCC"] + " -O3 -arch=sm_90 -c cuda.cu -o cuda.o", shell=True, cwd=folder)
load_inline(os.environ["TORCH_EXTENSIONS_DIR"] + "/doubling")
"#;
    let project = Project::of(&[("train.py", script)]);
    let run = project.untouched_by(&mut debug(&project, "-b train.py:4 -- python3 train.py"));
    let captured = &run.json()["captured"][0];
    assert_eq!((&captured["name"], &captured["level"]), (&"doubling".into(), &"full".into()), "{run:#?}");
    assert_eq!(run.rules()[0], "breakpoint-not-reached", "the line has code, and nothing launched it");
}

#[test]
fn a_miss_is_explained_by_what_was_compiled() {
    let misspelt = PROJECT.untouched_by(&mut debug(&PROJECT, "-b sclae -- ./app"));
    assert_eq!((misspelt.code, misspelt.rules()), (1, vec!["never-compiled-at-run-time".into()]), "{misspelt:#?}");
    assert!(misspelt.stdout.contains("did you mean scale?"), "{misspelt:#?}");

    let (broken, _) = through_ctypes(&PROJECT, "-b fill", "flaot");
    assert_eq!(broken.rules(), ["run-time-compile-failed"], "{broken:#?}");
    assert!(broken.json()["captured"][0]["error"].as_str().unwrap().contains("flaot"));

    let (no_code, _) = through_ctypes(&PROJECT, &format!("-b {}", marked("through_ctypes.py", "no code")), "int");
    assert_eq!(no_code.rules(), ["run-time-line-has-no-code"], "{no_code:#?}");

    let unloaded = PROJECT.untouched_by(&mut debug(&PROJECT, "-b scale -- ./app"));
    assert_eq!(unloaded.rules(), ["run-time-code-not-loaded"], "{unloaded:#?}");

    let store = marked("app.cpp", "scale's store");
    let for_one_thread = PROJECT.untouched_by(&mut debug(&PROJECT, &format!("-b {store} --thread 5 -- ./app")));
    assert_eq!(for_one_thread.rules(), ["run-time-code-not-loaded"], "{for_one_thread:#?}");

    let in_child = PROJECT.untouched_by(&mut debug(&PROJECT, "-b scale -- /bin/sh -c './app; true'"));
    assert_eq!(in_child.rules(), ["run-time-code-not-loaded"], "{in_child:#?}");

    let idle = PROJECT.untouched_by(&mut debug(&PROJECT, "-- /bin/true"));
    assert_eq!((idle.code, idle.rules()), (0, vec!["nothing-captured".into()]), "{idle:#?}");
}

#[test]
fn capture_is_on_by_itself_for_a_breakpoint_in_no_file_of_the_program() {
    let in_string = marked("app.cpp", "shift's store");
    for (location, place) in [
        ("scale", "-function 'scale'".to_owned()),
        ("scale --block 2 --if i==69", "blockIdx.x == 2 && blockIdx.y == 0 && blockIdx.z == 0".into()),
        ("shift.cu:4", "-source 'shift.cu' -line 4".into()),
        (&in_string, format!("-source '{}/app.cpp' -line", PROJECT.root.display())),
    ] {
        let run = PROJECT.cubreak(&format!("debug --dry-run --arch sm_90 -b {location}"));
        for shown in [&place, "libcubreak-capture.so"] {
            assert!(run.code == 0 && run.stdout.contains(shown), "{shown}: {run:#?}");
        }
    }
}

#[test]
fn a_python_program_is_captured_with_no_breakpoint_and_has_to_be_named() {
    let run = PROJECT.cubreak("debug --dry-run --arch sm_90 -- python3 with_cupy.py");
    assert!(run.code == 0 && run.stdout.contains("libcubreak-capture.so"), "{run:#?}");
    let unnamed = PROJECT.cubreak("debug --dry-run --arch sm_90 -b saxpy");
    assert!(unnamed.code == 2 && unnamed.stderr.contains("`-- python with_cupy.py`"), "{unnamed:#?}");
}

#[test]
fn why_points_to_debug() {
    for (location, program) in [
        (marked("app.cpp", "scale's store"), "app"),
        (marked("with_cupy.py", "the store"), "with_cupy.py"),
        (marked("with_triton.py", "the store"), "with_triton.py"),
        ("saxpy".into(), "with_cupy.py"),
        ("shift".into(), "app"),
        ("factor.h:3".into(), "app"),
    ] {
        let run = PROJECT.cubreak(&format!("why --format json {location}"));
        assert_eq!((run.code, &run.json()["verdict"]), (1, &"uncertain".into()), "{run:#?}");
        assert_eq!(run.rules(), ["compiled-at-run-time"]);
        assert!(run.stdout.contains(&format!("cubreak debug -b {location} {program}")), "{run:#?}");
    }
    let on_host = PROJECT.cubreak(&format!("why --format json {} app", marked("app.cpp", "on the host")));
    assert!(!on_host.rules().contains(&"compiled-at-run-time".into()), "{on_host:#?}");
}

/// The module stands in for PyTorch's, whose `load` builds in `TORCH_EXTENSIONS_DIR` unless it is given a folder.
#[test]
fn an_extension_is_not_built_in_the_users_own_build_directory() {
    let module = "def load(name, sources, build_directory=None):\n    print('building in', build_directory)\nload_inline = load\n";
    let project = Project::of(&[
        ("site/torch/utils/cpp_extension.py", module),
        ("k.cu", "__global__ void k(int *v)\n{\n    *v = 1;\n}\n"),
        ("a.py", "from torch.utils.cpp_extension import load\nload('k', ['k.cu'], build_directory='mine')\n"),
    ]);
    let mut command = debug(&project, "-- python3 -B a.py");
    let run = project.untouched_by(command.env("PYTHONPATH", project.root.join("site")));
    assert!(run.stderr.contains("building in None"), "{run:#?}");
}
