//! The hunts, on a real GPU.

use serde_json::json;

use super::run_time::can_import;
use crate::{
    hunts::{self, place, record},
    run_time,
    support::Project,
    terminal::{CTRL_C, Terminal},
    tour,
};

macro_rules! on_the_gpu {
    ($($check:ident),*) => {$(
        #[test]
        #[ignore = "needs a GPU: scripts/test --gpu"]
        fn $check() {
            hunts::$check("");
        }
    )*};
}

on_the_gpu!(
    a_condition_holds_at_every_kind_of_statement,
    a_compiled_condition_steps_continues_and_switches_off,
    a_compiled_condition_stops_where_the_debuggers_own_does,
    a_terminal_shows_values_at_each_stop_and_the_first_nan,
    a_launch_is_chosen_by_its_number,
    what_only_gdb_understands_is_left_to_it,
    the_first_nan_is_found_in_every_type,
    the_search_for_nans_widens_and_narrows,
    every_pass_is_recorded_or_counted_as_dropped
);

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn the_launches_of_a_graph_are_counted_and_recorded() {
    let project = Project::copy("projects/hunts");
    project.sh("nvcc -arch=sm_90 --default-stream per-thread graph.cu -o graph");
    let (_, rows) = record(&project, "-b graph.cu:5 --thread 1 --print before graph");
    assert_eq!(rows.lines().skip(1).collect::<Vec<_>>(), ["1,0,0,0,1,0,0,0", "2,0,0,0,1,0,0,1", "3,0,0,0,1,0,0,2"]);
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_condition_that_never_holds_is_told_from_a_kernel_that_never_runs() {
    for (arguments, rule) in [("", "no-thread-matched"), ("early", "function-never-ran")] {
        let run = tour::DEBUG.cubreak(&format!(
            "debug --batch --format json -b lines.cu:33 --if 'threadIdx.x == 999' -- build/bin/tour {arguments}"
        ));
        assert_eq!(run.rules(), [rule], "{run:#?}");
    }
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_module_without_a_lines_function_does_not_stop_in_the_next() {
    let project = Project::copy("differential/headers");
    project.write(
        "main.cpp",
        "#include <cuda_runtime.h>\nvoid run_headers(int *);\n\
        int main() { int *data; cudaMalloc(&data, 16384); run_headers(data); return cudaDeviceSynchronize(); }\n",
    );
    project.write("Makefile", "app: first.cu second.cu main.cpp\n\tnvcc -G -arch=native $^ -o $@\n");
    project.sh("make");
    for (condition, thread) in [("", 0), ("--if 'threadIdx.x == 1'", 1)] {
        let run = project.cubreak(&format!("debug --batch --format json -b shared.cuh:19 {condition} app"));
        let stop = &run.json()["stops"][0];
        assert_eq!((&stop["line"], &stop["thread"][0]), (&json!(19), &json!(thread)), "{run:#?}");
    }
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_run_time_kernel_is_hunted_in_too() {
    let (project, store) = (&run_time::PROJECT, run_time::marked("app.cpp", "scale's store"));
    for options in [format!("-b {store} --if 'factor(i) == 208'"), "-b scale --if 'factor(threadIdx.x) == 16'".into()] {
        let run = project.cubreak(&format!("debug --batch --format json {options} --print 'factor(5)' ./app"));
        let stop = &run.json()["stops"][0];
        assert_eq!((&stop["thread"][0], &stop["values"]["factor(5)"]), (&json!(5), &json!("16")), "{run:#?}");
    }
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn cupy_kernels_are_recorded_and_searched_for_nans() {
    if !can_import("cupy") {
        return;
    }
    let store = run_time::marked("with_cupy.py", "the store");
    let (run, rows) = record(&run_time::PROJECT, &format!("-b {store} --print product -- python3 with_cupy.py"));
    assert_eq!((rows.lines().count(), &run.json()["record"]["columns"][0]["max"]["value"]), (2049, &json!("5120")));

    let script = run_time::PROJECT.read("with_cupy.py").replace("a * x[i]", "sqrtf(2047 - x[i])");
    let project = Project::of(&[("with_cupy.py", &script)]);
    let run = project.cubreak("debug --batch --format json --nan -b saxpy --print i -- python3 with_cupy.py");
    let stop = &run.json()["stops"][0];
    assert!(stop["values"]["i"] == "2047" && place(stop).starts_with("saxpy.cu"), "{run:#?}");
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_kernel_of_load_inline_takes_a_condition_and_is_recorded() {
    if !can_import("torch") {
        return;
    }
    let (project, store) = (&run_time::PROJECT, run_time::marked("with_load_inline.py", "the store"));
    let options =
        format!("-b {store} --if 'max(i, 4) == 5' --print 'fmaxf(data[i], i)' -- python3 with_load_inline.py");
    let run = project.cubreak(&format!("debug --batch --format json {options}"));
    assert_eq!(run.json()["stops"][0]["values"]["fmaxf(data[i], i)"], "5", "{run:#?}");
    assert_eq!(record(project, &options).1.lines().skip(1).collect::<Vec<_>>(), ["1,0,0,0,5,0,0,5"]);
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_record_that_ctrl_c_ends_keeps_its_rows() {
    let source = "#include <cstdio>\n#include <unistd.h>\n__global__ void fill(int *out)\n{\n    *out = 1;\n}\n\
                  int main() { int *out; cudaMalloc(&out, 4); fill<<<1, 3>>>(out); puts(\"launched\"); pause(); }\n";
    let project = Project::of(&[("k.cu", source)]);
    project.sh("nvcc -arch=sm_90 k.cu -o app");
    let mut terminal = Terminal::run(project.command("debug -b k.cu:5 --print threadIdx.x --record rows.csv app"));
    terminal.expect("launched").press(CTRL_C).expect("Wrote 3 rows").ends_with(1);
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_hunt_reaches_every_file() {
    crate::hunts::check_hunts_across_files("");
}
