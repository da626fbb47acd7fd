//! `cubreak debug` with the real cuda-gdb and no GPU, which can stop in host code.

use std::{
    fs::File,
    io::{Seek, Write},
};

use crate::{
    support::{Project, Run},
    tour,
};

const HOST_LINE: &str = "main.cpp:15";

/// A standard input that holds this text.
pub fn typed(input: &str) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_bytes()).unwrap();
    file.rewind().unwrap();
    file
}

#[test]
fn a_batch_run_rebuilds_stops_and_prints() {
    let arguments = format!(
        "debug --batch --format json -b {HOST_LINE} -b main.cpp:16 --print length --print nothing -- build/bin/tour read"
    );
    let run = Run::of(tour::RELEASE.command(&arguments).stdin(typed("abc\n")));
    let stops = &run.json()["stops"];
    assert_eq!((run.code, &stops[0]["line"], &stops[0]["device"]), (0, &15.into(), &false.into()), "{run:#?}");
    assert_eq!(stops[0]["file"], tour::RELEASE.root.join("main.cpp").to_str().unwrap());
    assert_eq!(stops[1]["values"]["length"], "8", "the greeting beside the program, and the input");
    assert!(stops[1]["values"]["nothing"].as_str().unwrap().contains("No symbol"));
}

#[test]
fn arguments_and_expressions_stay_text() {
    let mut command = tour::DEBUG
        .command(&format!("debug --batch --format json -b {HOST_LINE} --print argv[1] --print argv[2] --print argc"));
    command.args(["--print", "1\nshell touch made", "--", "build/bin/tour", "it's $(touch made); \"a\"\n*", ""]);
    let values = tour::DEBUG.untouched_by(&mut command).json()["stops"][0]["values"].clone();
    assert!(values["argv[1]"].as_str().unwrap().ends_with(r#""it's $(touch made); \"a\"\n*""#), "{values}");
    assert_eq!(values["argc"], "3");
}

#[test]
fn a_run_that_does_not_stop_says_why() {
    for (options, mode, rule) in [
        ("-b main.cpp:20", "early", "line-not-reached"),
        ("-b lines.cu:45", "early", "function-never-ran"),
        ("-b lines.cu:45", "crash", "program-crashed"),
        ("-b lines.cu:45 --timeout 3", "wait", "timed-out"),
    ] {
        let run = tour::DEBUG.cubreak(&format!("debug --batch --format json {options} -- build/bin/tour {mode}"));
        assert_eq!(
            (run.code, run.rules(), &run.json()["stops"][0]),
            (1, vec![rule.into()], &serde_json::Value::Null),
            "{run:#?}"
        );
        assert!(run.stderr.contains("length 5"), "the program's output goes to standard error");
    }
}

#[test]
fn breakpoints_that_share_a_line_or_a_function_each_get_their_answer() {
    let run =
        tour::DEBUG.cubreak("debug --batch --format json -b main.cpp:15 -b ./main.cpp:15 -- build/bin/tour early");
    assert_eq!((run.code, &run.json()["stops"][1]["location"]), (0, &"./main.cpp:15".into()), "{run:#?}");
    for mode in ["--batch", ""] {
        let run = tour::DEBUG.cubreak(&format!("debug {mode} -b main.cpp:20 -b main.cpp:24 -- build/bin/tour early"));
        assert_eq!(run.stdout.matches("error[line-not-reached]").count(), 2, "{run:#?}");
    }
}

#[test]
fn an_interactive_session_starts_on_the_line_and_reads_the_init_file() {
    let home = Project::of(&[(".cuda-gdbinit", "set $mine = 42\n"), (".gdbinit", "set $mine = 42\n")]);
    let file = typed("print $mine\ninfo breakpoints\nnext\nprint length\nkill\nquit\n");
    let run = Run::of(tour::DEBUG.command(&format!("debug -v -b {HOST_LINE}")).env("HOME", &home.root).stdin(file));
    for shown in ["$1 = 42", "$2 = 5", "std::getline(std::cin, input);"] {
        assert!(run.stdout.contains(shown), "{shown}: {run:#?}");
    }
    assert_eq!(
        (run.code, run.stdout.matches("keep y").count()),
        (0, 1),
        "only the user's breakpoint is left: {run:#?}"
    );
    assert!(
        run.stderr
            .contains("GPU breakpoints stop with variables in: common.cuh, lib/shared.cu, lines.cu, right/same.cu")
    );

    let missed = tour::DEBUG.cubreak("debug -b main.cpp:20 -- build/bin/tour early");
    assert!(
        missed.code == 1 && missed.stdout.contains("line-not-reached") && missed.stdout.contains("code 3"),
        "{missed:#?}"
    );
}

#[test]
fn the_notice_names_a_file_that_was_built_elsewhere() {
    let source = "__global__ void step(int *v)\n{\n    *v = 1;\n}\nint main() { step<<<1, 1>>>(nullptr); }\n";
    let [elsewhere, project] = [(); 2].map(|()| Project::of(&[("k.cu", source)]));
    elsewhere.sh(&format!("nvcc -arch=sm_90 -G k.cu -o '{}/app'", project.root.display()));
    // With --jit, the program is launched where there is no GPU too.
    let run = project.cubreak("debug -v --batch --jit --arch sm_90 -b k.cu:3 ./app");
    assert!(run.stderr.contains("GPU breakpoints stop with variables in: k.cu\n"), "{run:#?}");
}

#[test]
fn a_dry_run_needs_no_gpu_and_shows_the_script() {
    let run = tour::RELEASE.cubreak("debug --dry-run --arch sm_90 -b lib/shared.cu:6");
    let script = format!("break -source '{}/lib/shared.cu' -line 6", tour::RELEASE.root.display());
    for shown in [" -G", "set cuda launch_blocking on", "set environment LD_LIBRARY_PATH=", &script] {
        assert!(run.code == 0 && run.stdout.contains(shown), "{shown}: {run:#?}");
    }
}

#[test]
fn what_is_missing_is_said_before_anything_is_built() {
    let no_gpu = Run::of(tour::RELEASE.command("debug -b left/same.cu:6").env("CUDA_VISIBLE_DEVICES", ""));
    assert!(no_gpu.code == 2 && no_gpu.stderr.starts_with("error: there is no GPU"), "{no_gpu:#?}");
    let no_debugger =
        Run::of(tour::RELEASE.command(&format!("debug -b {HOST_LINE}")).env("CUBREAK_CUDA_GDB", "/absent"));
    assert!(no_debugger.code == 2 && no_debugger.stderr.starts_with("error: there is no cuda-gdb"), "{no_debugger:#?}");
}

#[test]
fn a_breakpoint_that_a_first_plugin_moves_to_another_function_waits_for_the_second() {
    let main = "#include <dlfcn.h>\n\
        void call(char *name) { int (*f)(int) = dlsym(dlopen(name, RTLD_NOW), \"f\"); f(1); f(2); }\n\
        int main() { call(\"./two.so\"); call(\"./one.so\"); }\n";
    let project = Project::of(&[
        (
            "h.h",
            "static inline int one(int x) {\n  return x + 1;\n}\nstatic inline int two(int x) {\n  return x + 2;\n}\n",
        ),
        ("one.c", "#include \"h.h\"\nint f(int x) { return one(x); }\n"),
        ("two.c", "#include \"h.h\"\nint f(int x) { return two(x); }\n"),
        ("main.c", main),
    ]);
    project.sh("cc -g main.c -o app -ldl; for name in one two; do cc -g -shared -fPIC $name.c -o $name.so; done");
    let run = project.cubreak("debug --batch --format json -b h.h:2 app");
    assert_eq!((run.code, &run.json()["stops"][0]["function"]), (0, &"one".into()), "{run:#?}");
}
