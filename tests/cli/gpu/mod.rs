//! Stops on a real GPU, which must be of architecture sm_90 because the example projects are built for that.

mod engine;
mod hunts;
mod run_time;
mod swap;
mod threads;

use std::{process::Command, sync::Mutex};

use serde_json::Value;

use crate::{
    cases,
    debug::typed,
    names,
    support::{Project, Run},
    tour,
};

fn first_stop(project: &Project, run: &Run) -> (String, Value) {
    let stop = run.json()["stops"][0].clone();
    let file = stop["file"]
        .as_str()
        .unwrap_or_else(|| panic!("{run:#?}"))
        .replace(&format!("{}/", project.root.display()), "");
    (format!("{file}:{}", stop["line"]), stop)
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn every_case_stops_on_its_line_with_variables() {
    let has_tools = |project: &Project| !project.root.join("Cargo.toml").exists() || !crate::support::lacks("cargo");
    let gpu = Mutex::new(());
    cases::check_each(has_tools, |case, project| {
        // A library alone cannot be run.
        if case.program.ends_with(".so") {
            return;
        }
        // The copies are built side by side, but debuggers that share a GPU can stall each other.
        project.cubreak(&format!("build -b '{}' {}", case.location, case.program));
        let alone = gpu.lock();
        let run = project.cubreak(&format!(
            "debug --batch --format json --timeout 100 -b '{}' --print i -- {}",
            case.location, case.program
        ));
        drop(alone);
        assert_eq!(run.code, i32::from(!case.curable), "{}: {run:#?}", case.name);
        if case.curable {
            let (place, stop) = first_stop(project, &run);
            assert_eq!((&place, &stop["device"]), (&case.location, &true.into()), "{}", case.name);
            assert!(stop["values"]["i"].as_str().unwrap().parse::<u32>().is_ok(), "{}: {stop}", case.name);
        }
    });
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn every_line_that_can_stop_does_in_debug_and_in_release() {
    for project in [&*tour::DEBUG, &*tour::RELEASE] {
        let marks = tour::marks();
        let wanted =
            marks.iter().filter(|mark| ["none", "no-debug-info", "copies-differ"].contains(&mark.reason.as_str()));
        let mut locations: Vec<_> = wanted.map(|mark| mark.location.clone()).collect();
        let run = project.cubreak(&format!("debug --batch --format json -b {}", locations.join(" -b ")));
        let stops = run.json()["stops"].as_array().unwrap().clone();
        let at = |stop: &Value| {
            format!("{}:{}", stop["file"].as_str().unwrap(), stop["line"])
                .replace(&format!("{}/", project.root.display()), "")
        };
        let mut reached: Vec<_> = stops.iter().map(at).collect();
        reached.sort();
        locations.sort();
        assert_eq!(reached, locations, "{run:#?}");
        assert_eq!(
            stops.iter().filter(|stop| stop["device"] == false).count(),
            2,
            "the host's call of `everywhere` is passed over"
        );
    }
}

/// The other half of the verdicts: what plain cuda-gdb does with the lines that cubreak will not launch.
#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn plain_cuda_gdb_lands_where_the_verdict_says() {
    for mark in tour::marks().iter().filter(|mark| ["moves", "misses"].contains(&mark.verdict.as_str())) {
        let report = tour::DEBUG.cubreak(&format!("why --format json {}", mark.location)).json();
        // A static kernel's host stub stops first.
        let commands = [
            "set breakpoint pending on",
            "set cuda launch_blocking on",
            &format!("break {}", mark.location),
            "run",
            "continue",
        ];
        let mut gdb = Command::new("cuda-gdb");
        gdb.args(["-nx", "-batch"]).args(commands.iter().flat_map(|command| ["-ex", command])).arg("build/bin/tour");
        let shown = Run::of(gdb.current_dir(&tour::DEBUG.root)).stdout;
        let hit = shown.lines().find(|line| line.contains("CUDA thread hit Breakpoint"));
        let line = hit.and_then(|hit| hit.rsplit(':').next()?.parse::<u64>().ok());
        assert_eq!(line, report["lands_on"]["line"].as_u64(), "{}: {shown}", mark.location);
    }
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_kernel_is_found_by_name_and_its_thread_is_reported() {
    for location in ["walk", "lines.cu:walk", "lines.cu:22"] {
        let run = tour::RELEASE.cubreak(&format!("debug --batch --format json --locals --backtrace -b {location}"));
        let (place, stop) = first_stop(&tour::RELEASE, &run);
        assert_eq!(
            (place.as_str(), &stop["locals"]["limit"], &stop["thread"]),
            ("lines.cu:23", &"1".into(), &vec![0, 0, 0].into())
        );
    }
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_run_that_does_not_stop_says_why_in_either_mode() {
    for (location, mode, rule) in [
        ("lines.cu:33", "", "line-not-reached"),
        ("lines.cu:29", "early", "function-never-ran"),
        ("lines.cu:29", "large", "launch-failed"),
    ] {
        for batch in ["--batch", ""] {
            let run = tour::DEBUG.cubreak(&format!("debug {batch} -b {location} -- build/bin/tour {mode}"));
            assert!(run.code == 1 && run.stdout.contains(&format!("error[{rule}]")), "{rule}: {run:#?}");
        }
    }
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn an_interactive_session_starts_on_the_gpu_with_source_shown() {
    let run =
        Run::of(tour::RELEASE.command("debug -b common.cuh:8").stdin(typed("next\nprint tripled + 100\nkill\nquit\n")));
    for shown in ["CUDA thread hit Breakpoint 1", "#define EVERYWHERE", "$1 = 100"] {
        assert!(run.code == 0 && run.stdout.contains(shown), "{shown}: {run:#?}");
    }
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn the_debugger_stops_in_the_instance_that_was_named() {
    let tags = ["lib::fill<unsigned, 8>", "fill<unsigned>", "fill<double, 8>"].map(names::tag_at);
    assert_eq!(tags, ["1", "2", "3"]);
    // Inlined, and the second of two instances to run.
    let run = names::PROJECT.cubreak("debug --batch --format json --print 'sizeof(x)' -b 'Box<short>::get' -- ./app");
    assert_eq!(run.json()["stops"][0]["values"]["sizeof(x)"], "2", "{run:#?}");
}
