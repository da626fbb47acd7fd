//! Stops in kernels that are compiled at run time, on a real sm_90 GPU.

use std::{fs, process::Command};

use serde_json::Value;

use crate::{
    run_time::{PROJECT, marked},
    support::{Project, Run},
};

/// The stops of a run that reached every breakpoint on the GPU.
fn stops(command: &mut Command) -> Vec<Value> {
    let run = PROJECT.untouched_by(command);
    let stops = run.json()["stops"].as_array().unwrap().clone();
    assert!(run.code == 0 && stops.iter().all(|stop| stop["device"] == true), "{run:#?}");
    stops
}

fn debug(arguments: &str) -> Command {
    PROJECT.command(&format!("debug --batch --format json --locals --timeout 120 {arguments}"))
}

fn place(stop: &Value) -> String {
    format!("{}:{}", stop["file"].as_str().unwrap().rsplit('/').next().unwrap(), stop["line"])
}

pub fn can_import(modules: &str) -> bool {
    let can = Run::of(Command::new("python3").args(["-c", &format!("import {modules}")])).code == 0;
    if !can {
        crate::support::skip(&format!("python3 cannot import {modules}"));
    }
    can
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn two_headers_of_one_name_stop_each_in_its_own_program() {
    let [first, second] = ["scale's header", "shift's header"].map(|mark| marked("app.cpp", mark));
    let found = stops(&mut debug(&format!("-b {first} -b scale.cu:5 -b shift -b {second} -- ./app")));
    assert_eq!(found.iter().map(place).collect::<Vec<_>>(), [&first, "scale.cu:5", "shift.cu:3", &second]);
    assert_eq!((&found[0]["locals"]["tripled"], &found[3]["locals"]["negated"]), (&"1".into(), &"-7".into()));

    let found = stops(&mut debug("-b shift.cu/factor.h:3 -- ./app"));
    assert_eq!(found[0]["locals"]["negated"], "-7", "{found:#?}");
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn the_chosen_thread_and_the_condition_apply() {
    let location = marked("app.cpp", "scale's store");
    let found = stops(&mut debug(&format!("-b {location} --block 2 --if 'scaled == 208' -- ./app")));
    assert_eq!((&found[0]["locals"]["i"], &found[0]["thread"][0]), (&"69".into(), &5.into()));

    let run = Run::of(&mut debug(&format!("-b {location} --block 2 --thread 5 -- ./app")));
    assert!(run.stderr.contains("is guarded") && run.json()["stops"][0]["locals"]["i"] == "69", "{run:#?}");
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn cupy_stops_with_variables_past_a_warm_cache_that_stays_as_it_was() {
    if !can_import("cupy") {
        return;
    }
    let (cache, location) = (Project::of(&[]), marked("with_cupy.py", "the store"));
    PROJECT.sh(&format!("CUPY_CACHE_DIR='{}' python3 with_cupy.py", cache.root.display()));
    let cached = || {
        let files = fs::read_dir(&cache.root).unwrap().map(|file| file.unwrap().path());
        files.map(|file| (fs::read(&file).ok(), file)).collect::<Vec<_>>()
    };
    let before = cached();
    let mut command =
        debug(&format!("-b {location} -b {} -- python3 with_cupy.py", marked("with_cupy.py", "the square")));
    let found = stops(command.env("CUPY_CACHE_DIR", &cache.root));
    assert_eq!(found[0]["locals"]["twice"], "2", "the file's later kernel runs first");
    assert_eq!((place(&found[1]), &found[1]["locals"]["product"]), (location, &"2.5".into()));
    assert!(!before.is_empty() && before == cached());
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn triton_stops_on_a_python_line_and_not_in_a_later_kernel_that_runs_first() {
    if can_import("triton") && can_import("torch") {
        let location = marked("with_triton.py", "the store");
        assert_eq!(place(&stops(&mut debug(&format!("-b {location} -- python3 with_triton.py")))[0]), location);
    }
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn numba_stops_on_a_python_line_with_variables() {
    if !can_import("numba.cuda") {
        return;
    }
    PROJECT.sh("python3 with_numba.py");
    let location = marked("with_numba.py", "the store");
    let in_callee = marked("with_numba.py", "the return");
    let found = stops(&mut debug(&format!("-b {location} -b {in_callee} -- python3 with_numba.py")));
    assert_eq!((place(&found[1]), &found[1]["locals"]["twice"]), (in_callee, &"80".into()));
    assert_eq!((place(&found[0]), &found[0]["locals"]["shifted"]), (location, &"40".into()));
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn load_inline_stops_by_name_and_on_a_line_of_the_script() {
    if can_import("torch") {
        let location = marked("with_load_inline.py", "the store");
        let found = stops(&mut debug(&format!("-b twice -b {location} -- python3 with_load_inline.py")));
        assert!(place(&found[0]).starts_with("with_load_inline.py:"), "{found:#?}");
        assert_eq!((place(&found[1]), &found[1]["locals"]["i"]), (location, &"0".into()));
    }
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_kernel_without_lines_is_no_stop() {
    if can_import("cupy") {
        let source = "extern \"C\" __global__ void bare(int *data) { *data = 1; }";
        let script = "import cupy\ncupy.RawModule(path='k.cubin').get_function('bare')((1,), (1,), (cupy.zeros(1),))\n";
        let project = Project::of(&[("a.py", script)]);
        project.sh(&format!("echo '{source}' | nvcc -x cu -arch=sm_90 -cubin - -o k.cubin"));
        let run = project.cubreak("debug --batch --format json -b bare -- python3 a.py");
        assert_eq!((run.code, run.rules()), (1, vec!["stopped-without-line".into()]), "{run:#?}");
    }
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn the_sanitizer_sees_an_overrun_that_a_pool_would_hide() {
    std::thread::scope(|scope| {
        for framework in ["torch", "cupy", "jax"].into_iter().filter(|name| can_import(&format!("cupy, {name}"))) {
            scope.spawn(move || {
                let run = Run::of(&mut debug(&format!("--sanitize --once -- python3 overruns.py {framework}")));
                assert_eq!((run.code, &*run.rules()[0]), (1, "sanitizer-error"), "{framework}: {run:#?}");
            });
        }
    });
}
