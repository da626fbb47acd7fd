//! Kernels on the CPU, with the real nvcc and debugger and no GPU. The expected outputs were recorded on one.

use std::{process::Command, sync::LazyLock};

use serde_json::{Value, json};

use crate::support::{Project, Run, lacks};

/// One for both tests, so that the runtime is compiled once.
static PROJECT: LazyLock<Project> = LazyLock::new(|| Project::copy("cpu"));

/// The copy that `build --cpu` made, or another program in its environment, not yet started.
fn with_environment(build: &Value, program: &str, project: &Project) -> Command {
    let mut command = Command::new(program);
    let variables = build["env"].as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap()));
    command.envs(variables).current_dir(&project.root);
    command
}

fn build(project: &Project, program: &str) -> Value {
    let run = project.cubreak(&format!("build --cpu --format json {program}"));
    assert_eq!(run.code, 0, "{run:#?}");
    run.json()
}

fn copy_of(build: &Value, project: &Project) -> Command {
    with_environment(build, build["program"].as_str().unwrap(), project)
}

#[test]
fn results_are_those_of_a_gpu() {
    let project = &*PROJECT;
    let features = build(project, "features");
    for optimize in ["never", "always"] {
        let run = Run::of(copy_of(&features, project).env("CUBREAK_CPU_OPTIMIZE", optimize));
        assert_eq!((run.code, &*run.stderr), (0, ""), "{run:#?}");
        assert_eq!(run.stdout, project.read("features.txt"), "optimised {optimize}");
    }

    let api = build(project, "api");
    let modes: [&[&str]; 3] = [&[], &["assert"], &["trap"]];
    assert_eq!(modes.map(|mode| Run::of(copy_of(&api, project).args(mode)).stdout).concat(), project.read("api.txt"));

    let mut python = with_environment(&api, "python3", project);
    let forms = Run::of(python.args(["-B", "instructions/forms.py"]).env("CUBREAK_CPU_OPTIMIZE", "never"));
    let recorded = project.read("instructions/recorded.txt").lines().count();
    assert_eq!(forms.stdout, format!("{recorded} forms, of which 0 differ\n"), "{forms:#?}");
}

/// The line of `faults.cu` that has a marker.
fn line_of(project: &Project, marker: &str) -> usize {
    project.read("faults.cu").lines().position(|line| line.ends_with(&format!("// {marker}"))).unwrap() + 1
}

fn each_check_names_its_line_and_thread(project: &Project, copy: &Value) {
    let faults = [
        ("overrun", 1, "block (1,0,0), thread (36,0,0): a 1-byte write at byte 100 of the 100-byte allocation"),
        ("underrun", 1, "thread (0,0,0): a 1-byte read at byte -1 of the 100-byte allocation"),
        ("shared", 1, "thread (63,0,0): a 1-byte write at byte 63 of the shared variable"),
        ("freed", 1, "which has been freed"),
        ("host", 1, "which is a host pointer"),
        ("unwritten", 1, "thread (37,0,0): a 1-byte read at byte 37 of the 100-byte allocation"),
        ("race", 1, "thread (32,0,0): a race: this thread writes byte 128"),
        ("lockstep", 1, "a race"),
        ("histogram", 1, "thread (63,0,0): a race: this thread reads byte 0"),
        ("barrier", 1, "a barrier can never complete. Threads: 1 at a barrier on faults.cu"),
        ("instruction", 2, "the instruction movmatrix.sync.aligned.m8n8.trans.b16 is not supported on the CPU"),
    ];
    for (fault, code, message) in faults {
        let run = Run::of(copy_of(copy, project).arg(fault));
        let said = run.stderr.lines().last().unwrap_or_default();
        let place = format!("cubreak: faults.cu:{}, block", line_of(project, fault));
        assert!(run.code == code && said.starts_with(&place) && said.contains(message), "{fault}: {run:#?}");
    }
    let before_any_runs = Run::of(copy_of(copy, project).arg("correct"));
    let notice = format!("movmatrix.sync.aligned.m8n8.trans.b16 at faults.cu:{}", line_of(project, "instruction"));
    assert!(before_any_runs.code == 0 && before_any_runs.stderr.contains(&notice), "{before_any_runs:#?}");

    let late = Run::of(copy_of(copy, project).arg("late").env("CUBREAK_CPU_OPTIMIZE", "always"));
    assert!(late.code == 1 && late.stderr.contains("block (90,0,0), thread (63,0,0): a race"), "{late:#?}");

    // Blocks that write the same word cannot run side by side, and the last must win as it does one after the other.
    let contended = Run::of(copy_of(copy, project).arg("contended").env("CUBREAK_CPU_OPTIMIZE", "always"));
    let expected = (0..4096_u32).fold(0_u32, |sum, block| sum.wrapping_mul(31).wrapping_add(block));
    assert_eq!(contended.stdout, format!("{expected}\n"), "{contended:#?}");
}

/// A line of shell that stops in thread 1 of a block, and types commands.
fn walk(line: usize, block: u32, commands: &str) -> String {
    format!("echo '{commands}' | cubreak debug --cpu -b faults.cu:{line} --block {block} --thread 1 -- ./faults walk")
}

fn a_session_is_an_ordinary_one(project: &Project) {
    let (line, callee) = (line_of(project, "stop"), line_of(project, "callee"));
    let commands = "next\nstep\nfinish\nnext\nprint other\nprint halved(5.0f)\nstep\nbacktrace\nfinish\n\
                    thread 2\nprint threadIdx\nprint i\nprint scale.times(3)\n\
                    watch -l out[130]\ncontinue\nprint threadIdx.x\nprint scale";
    let session = walk(line, 2, commands);
    let run = project.untouched_by(&mut project.shell(&session));
    let expected = [
        "mirrored (index=1)",
        "$1 = 190",
        "$2 = 2.5",
        &format!("halved (value=190) at faults.cu:{callee}"),
        "#1  ",
        "Value returned is $3 = 95",
        "$4 = {x = 0, y = 0, z = 0}",
        "$5 = 128",
        "New value = 94.5",
        "$6 = 4.5",
        "$7 = 2",
        "$8 = {factor = 1.5}",
    ];
    for text in expected {
        assert!(run.stdout.contains(text), "no {text} in {run:#?}");
    }
    assert!(!run.stdout.contains("#2  "), "the runtime's frames are in the backtrace: {run:#?}");
}

#[test]
fn a_kernel_stops_at_breakpoints_and_at_faults() {
    let project = &*PROJECT;
    let built = project.cubreak("build --cpu --format json faults");
    assert!(built.stderr.contains(&format!("cudaGraphCreate at faults.cu:{}", line_of(project, "call"))), "{built:#?}");
    each_check_names_its_line_and_thread(project, &built.json());
    a_session_is_an_ordinary_one(project);

    // The fault is found in optimised code, which has no variables, so its block is undone and run again.
    let mut debug = project.command("debug --cpu --batch --format json --print i -- ./faults overrun");
    let run = project.untouched_by(debug.env("CUBREAK_CPU_OPTIMIZE", "always"));
    let stop = &run.json()["stops"][0];
    let found = [&stop["line"], &stop["block"], &stop["thread"], &stop["values"]["i"]];
    assert_eq!(found, [&json!(line_of(project, "overrun")), &json!([1, 0, 0]), &json!([36, 0, 0]), &json!("100")]);
    assert_eq!(run.code, 1);

    let refused = project.cubreak("debug --cpu --batch --format json -- ./faults call");
    let stop = &refused.json()["stops"][0];
    assert_eq!(stop["line"], line_of(project, "call"), "{refused:#?}");
    assert!(stop["exception"].as_str().unwrap().contains("cudaGraphCreate is not supported"), "{refused:#?}");
    assert_eq!((refused.code, &refused.json()["findings"][0]["rule"]), (2, &json!("unsupported-on-cpu")));

    if lacks("cuda-gdb") {
        return;
    }
    let line = line_of(project, "stop");
    let session = walk(line, 3, "thread 2\nprint i");
    let run = Run::of(project.shell(&session).env("CUBREAK_CUDA_GDB", "cuda-gdb"));
    assert!(run.stdout.contains("hit Breakpoint 1, walk (") && run.stdout.contains("$1 = 192"), "{run:#?}");
}
