//! Child processes, the prompt and hangs, on a real GPU.

use std::sync::LazyLock;

use serde_json::json;

use super::run_time::can_import;
use crate::{
    support::{Project, Run},
    terminal::{CTRL_C, Terminal},
};

static PROJECT: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::copy("projects/workers");
    project.sh("cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=Release && ninja -C build");
    project
});

fn line(file: &str, comment: &str) -> usize {
    PROJECT.read(file).lines().position(|line| line.ends_with(comment)).unwrap() + 1
}

#[track_caller]
fn assert_stops_with_seed(command: &str, seed: &str) {
    let options =
        format!("--batch --format json --timeout 100 -b fill.cu:{} --print seed", line("fill.cu", "the store"));
    let run = Run::of(&mut PROJECT.command(&format!("debug {options} {command}")));
    let stop = &run.json()["stops"][0];
    assert_eq!((run.code, &stop["device"], &stop["values"]["seed"]), (0, &json!(true), &json!(seed)), "{run:#?}");
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_kernel_stops_in_a_fork_and_under_a_shell() {
    assert_stops_with_seed("-- build/app fork", "5");
    assert_stops_with_seed("-- sh -c 'build/app; echo done'", "5");
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_kernel_stops_in_a_forked_python_worker() {
    if can_import("torch") {
        assert_stops_with_seed("-- python3 work.py fork", "20");
    }
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_kernel_stops_in_a_spawned_worker_whose_parent_uses_the_gpu_too() {
    if can_import("torch") {
        assert_stops_with_seed("-- python3 work.py spawn", "20");
    }
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_kernel_stops_under_pytest_with_a_worker() {
    if can_import("torch, xdist") {
        assert_stops_with_seed("-- python3 -m pytest -n 1 work.py", "30");
    }
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_kernel_stops_in_the_chosen_rank_of_torchrun() {
    if can_import("torch") {
        assert_stops_with_seed("--rank 1 -- torchrun --nproc-per-node 2 --master-addr 127.0.0.1 work.py", "41");
    }
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_breakpoint_typed_in_another_file_is_answered_and_cured() {
    let (first, second) = (line("app.cu", "the step"), line("fill.cu", "the store"));
    let mut terminal = Terminal::run(PROJECT.command(&format!("debug -b app.cu:{first} build/app")));
    terminal.expect("CUDA thread hit Breakpoint 1").expect("the barrier").enter(&format!("break fill.cu:{second}"));
    terminal.expect("will not stop").enter("rebuild").expect("CUDA thread hit Breakpoint 1");
    terminal.enter("delete 1").enter("continue").expect("CUDA thread hit Breakpoint 2, fill");
    terminal.enter("print seed").expect("$1 = 5").enter("set confirm off").enter("quit").ends_with(0);
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_child_gets_the_prompt_on_the_gpu() {
    let mut terminal = Terminal::run(PROJECT.command("debug -b fill build/app fork"));
    terminal.expect("child process").expect("CUDA thread hit").enter("print seed").expect("$1 = 5");
    terminal.enter("set confirm off").enter("quit").ends_with(0);
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_crash_at_the_prompt_exits_with_1() {
    let mut terminal = Terminal::run(PROJECT.command("debug build/app crash"));
    terminal.expect(&format!("at app.cu:{} in step", line("app.cu", "the step")));
    terminal.enter("set confirm off").enter("quit").expect("program-crashed").ends_with(1);
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_hang_names_the_thread_that_holds_the_others_up() {
    let run = Run::of(&mut PROJECT.command("debug --batch --format json --timeout 15 build/app hang"));
    let waiting = run.json()["waiting"].as_array().unwrap().clone();
    let (odd, last) = (&waiting[0], waiting.last().unwrap());
    assert_eq!((run.code, &odd["line"]), (1, &json!(line("app.cu", "the loop"))), "{run:#?}");
    assert_eq!([&odd["threads"], &odd["block"], &odd["thread"]], [&json!(1), &json!([1, 0, 0]), &json!([44, 0, 0])]);
    assert_eq!((&last["barrier"], &last["line"]), (&json!(true), &json!(line("app.cu", "the barrier"))), "{run:#?}");
    assert_eq!(waiting.iter().map(|group| group["threads"].as_u64().unwrap()).sum::<u64>(), 256, "{run:#?}");
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn ctrl_c_in_a_hung_kernel_focuses_the_odd_thread_out() {
    let mut terminal = Terminal::run(PROJECT.command("debug -b step build/app hang"));
    terminal.expect("CUDA thread hit").enter("delete 1").enter("continue").expect("Continuing");
    std::thread::sleep(std::time::Duration::from_secs(2));
    terminal.press(CTRL_C).expect("1 thread is at app.cu").enter("print i").expect("$1 = 300");
    terminal.enter("set confirm off").enter("quit").ends_with(0);
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_kernel_that_jax_calls_in_a_ctypes_library_stops() {
    if can_import("jax") {
        let project = Project::copy("projects/ffi");
        let headers = "$(python3 -c 'import jax; print(jax.ffi.include_dir())')";
        project.sh(&format!("cmake -B build -G Ninja -DXLA_INCLUDE={headers} && ninja -C build"));
        let mut command = project.command("debug --batch --format json -b twice.cu:8 --print i -- python3 call.py");
        let run = Run::of(command.env("XLA_PYTHON_CLIENT_PREALLOCATE", "false"));
        assert_eq!((run.code, &run.json()["stops"][0]["values"]["i"]), (0, &json!("0")), "{run:#?}");
    }
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_stack_that_only_the_optimiser_removes_is_cured_with_line_info() {
    let source = "__global__ void deep(int *out)\n{\n    int all[131000];\n    all[7] = threadIdx.x;\n    *out = all[7];\n}\n\
                  int main() { int *out; cudaMalloc(&out, 4); deep<<<1, 1>>>(out); return cudaDeviceSynchronize(); }\n";
    let project = Project::of(&[("k.cu", source), ("Makefile", "app: k.cu\n\tnvcc -arch=sm_90 k.cu -o app\n")]);
    project.sh("make && ./app");
    let run = project.cubreak("debug --batch --rerun --format json -b k.cu:5 ./app");
    assert!(run.code == 0 && run.stderr.contains("of stack a thread"), "{run:#?}");
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_warp_kernel_stops_on_its_python_line_in_a_far_thread_and_at_a_nan() {
    if !can_import("warp") {
        return;
    }
    let script = "import warp as wp\n@wp.kernel\ndef root(a: wp.array(dtype=float)):\n    i = wp.tid()\n    \
                  a[i] = wp.sqrt(float(3999998 - i))\nwp.launch(root, dim=4000000, inputs=[wp.ones(4000000)])\nwp.synchronize()\n";
    let project = Project::of(&[("a.py", script)]);
    for (options, code, i) in
        [("-b a.py:5", 0, "0"), ("-b a.py:5 --block 15000 --thread 7", 0, "3840007"), ("--nan", 1, "3999999")]
    {
        let run =
            project.cubreak(&format!("debug --batch --format json --timeout 60 {options} --print i -- python3 a.py"));
        let stop = &run.json()["stops"][0];
        assert_eq!((run.code, &stop["line"], &stop["values"]["i"]), (code, &json!(5), &json!(i)), "{run:#?}");
    }
}
