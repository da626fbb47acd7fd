//! Chosen threads, crashes, the sanitizer, core files and attaching, on a real GPU.

use std::process::Command;

use serde_json::{Value, json};

use crate::{
    crashes::Running,
    debug::typed,
    support::Run,
    terminal::Terminal,
    threads::{RELEASE, marked},
};

fn batch(options: &str) -> Run {
    RELEASE.cubreak(&format!("debug --batch --format json --timeout 60 {options}"))
}

fn place(stop: &Value) -> String {
    format!("{}:{}", stop["file"].as_str().unwrap().rsplit('/').next().unwrap(), stop["line"])
}

fn assert_blames_the_culprit(run: &Run, fault: &str) {
    let stop = &run.json()["stops"][0];
    assert_eq!((&stop["block"], &stop["thread"]), (&json!([2, 0, 0]), &json!([77, 0, 0])), "{run:#?}");
    assert_eq!((run.code, vec![place(stop)], &stop["inexact"]), (1, marked(fault), &Value::Null), "{run:#?}");
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_guard_stops_one_thread_in_every_shape_of_code_and_changes_no_result() {
    let breaks = marked("stop").join(" -b ");
    let run = batch(&format!("-b {breaks} --block 500,15 --thread 3,7 --hits 4 --print i build/shapes"));
    let stops = run.json()["stops"].as_array().unwrap().clone();
    let count = |mark: &str| stops.iter().filter(|stop| marked(&format!("stop: {mark}")) == [place(stop)]).count();
    let counts = ["plain", "inlined", "loop", "lambda", "template", "odd", "shuffle"].map(count);
    assert_eq!(counts, [1, 2, 3, 1, 2, 1, 1], "{run:#?}");
    assert!(stops.iter().all(|stop| stop["values"]["i"] == "1047155"), "{run:#?}");
    assert!(run.stderr.contains(&RELEASE.sh("build/shapes")) && !run.stderr.contains("slow"), "{run:#?}");
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_guarded_breakpoint_steps_continues_and_switches_off() {
    let input = typed("next\ncontinue\nprint step\ndisable 1\ncontinue\n");
    let run = Run::of(RELEASE.command("debug -b shapes.cu:12 --block 7,1 --thread 15,7 build/shapes").stdin(input));
    assert_eq!(run.stdout.matches("hit Breakpoint 1").count(), 2, "{run:#?}");
    assert!(run.stdout.contains("$1 = 1") && run.stdout.contains("exited normally"), "{run:#?}");
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_narrowed_breakpoint_that_never_stops_says_why() {
    for (options, said) in [
        ("-b shapes.cu:12 --block 600", "a grid of (512,16,1) blocks"),
        ("-b finish --thread 64", "with (64,1,1) threads"),
        ("-b shapes.cu:12 --block 1 --if 'step == 9'", "no-thread-matched"),
        ("-b shapes.cu:12 --block 1 --if 'nope == 9'", "condition-refused"),
        ("-b shapes.cu:12 --block 1 --if 'step.x'", "condition-refused"),
    ] {
        let run = batch(&format!("{options} build/shapes"));
        // A condition that is compiled in needs no word on its speed.
        let is_fast = run.stderr.contains("is guarded") || options.contains("--if") && !run.stderr.contains("slow");
        assert!(run.code == 1 && run.stdout.contains(said) && is_fast, "{run:#?}");
    }
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn every_kernel_stops_on_launch() {
    let stops = batch("--on-launch build/shapes").json()["stops"].clone();
    assert_eq!(
        [&stops[0]["function"], &stops[1]["function"], &stops[2]],
        [&json!("mix"), &json!("finish"), &json!(null)]
    );
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_crash_is_shown_on_its_line_in_its_thread() {
    for fault in ["store", "atomic", "assert"] {
        assert_blames_the_culprit(&batch(&format!("--rerun build/faults {fault}")), &format!("fault: {fault}"));
    }
    let once = batch("build/faults store").json();
    let stop = &once["stops"][0];
    assert_eq!((vec![place(stop)], &stop["inexact"]), (marked("fault: store"), &json!(true)));
    let (_, command) = once["findings"][0]["help"].as_str().unwrap().split_once("run it again: ").unwrap();
    let printed = Run::of(&mut RELEASE.shell(command.lines().next().unwrap()));
    assert_blames_the_culprit(&printed, "fault: store");
    let mut asked = Terminal::run(RELEASE.command("debug --batch build/faults store"));
    asked.expect("again? [y/N]").press("y\n").expect("thread (77,0,0)").ends_with(1);
    assert_eq!(batch("build/faults none").code, 0);

    let run = Run::of(RELEASE.command("debug --rerun build/faults store").stdin(typed("print at\nkill\nquit\n")));
    assert!(run.stdout.contains(&format!("$1 = {}", 1u64 << 40)), "{run:#?}");
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn the_sanitizer_leads_to_the_line_and_thread_that_it_blames() {
    let run = batch("--sanitize --print at build/faults overrun");
    assert_blames_the_culprit(&run, "fault: store");
    assert_eq!((run.rules(), &run.json()["stops"][0]["values"]["at"]), (vec!["sanitizer-error".into()], &json!("512")));
    let run = batch("--sanitize=racecheck build/faults race");
    assert_eq!(vec![place(&run.json()["stops"][0])], marked("fault: race"), "{run:#?}");
    assert_eq!(batch("--sanitize build/faults none").code, 0);
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_dump_is_kept_and_opens_in_the_faulting_thread() {
    let turns = format!("--fault-at {} build/faults store", marked("fault: store")[0]);
    for options in [&turns, "--sanitize build/faults overrun", "build/faults assert"] {
        let dumped = RELEASE.cubreak(&format!("debug --format json --dump {options}"));
        let core = dumped.json()["core"].as_str().unwrap_or_else(|| panic!("{dumped:#?}")).to_owned();
        let run = batch(&format!("--core {core}"));
        let stop = &run.json()["stops"][0];
        let fault = if options.ends_with("assert") { "fault: assert" } else { "fault: store" };
        assert_eq!((vec![place(stop)], &stop["thread"]), (marked(fault), &json!([77, 0, 0])), "{run:#?}");
    }
}

#[test]
#[ignore = "needs a GPU: scripts/test --gpu"]
fn a_library_in_a_running_host_is_rebuilt_attached_to_and_left_running() {
    let built = RELEASE.cubreak("build --format json -b ticker.cu:4 --block 1 --thread 3 build/libticker.so").json();
    let mut host = Command::new(RELEASE.root.join("build/host"));
    let mut running = Running::start(host.arg(built["artifacts"][0].as_str().unwrap()));
    let run = batch(&format!("--attach {} -b ticker.cu:4 --block 1 --thread 3 --print round", running.0.id()));
    let stop = &run.json()["stops"][0];
    assert!(stop["thread"] == json!([3, 0, 0]) && run.stderr.contains("is guarded"), "{run:#?}");
    running.passes(stop["values"]["round"].as_str().unwrap().parse().unwrap());

    let attach = format!("debug --attach {} -b ticker.cu:4 --block 1 --thread 3", running.0.id());
    let mut terminal = Terminal::run(RELEASE.command(&attach));
    terminal
        .expect("hit Breakpoint 1")
        .enter("print next - round")
        .expect("$1 = 3")
        .enter("detach")
        .enter("quit")
        .ends_with(0);
}
