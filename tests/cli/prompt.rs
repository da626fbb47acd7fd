//! The debugger's prompt as a client of the engine, and child processes. With no GPU, it stops in host code.

use std::sync::LazyLock;

use serde_json::json;

use crate::{
    debug::typed,
    support::{Project, Run},
    terminal::{CTRL_C, Terminal},
};

const MAIN: &str = r#"#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
int twice(int value);
int main(int count, char **words) {
    const char *mode = count > 1 ? words[1] : "", *rank = getenv("RANK");
    if (!strcmp(mode, "fork") && fork())
        return wait(0) < 0;
    int value = rank ? atoi(rank) : 7;
    for (int round = 0; round < 3; round++)
        value = twice(value);
    printf("value %d\n", value); fflush(stdout);
    while (!strcmp(mode, "hang")) usleep(20000);
    return strcmp(mode, "crash") ? 0 : *(volatile int *)0;
}
"#;
const OTHER: &str = "int twice(int value) {\n    int result = value * 2;\n    return result;\n}\n";

/// A program with no debug info, and scripts that start it.
static PROJECT: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::of(&[
        ("main.c", MAIN),
        ("other.c", OTHER),
        ("CMakeLists.txt", "cmake_minimum_required(VERSION 3.18)\nproject(p C)\nadd_executable(app main.c other.c)\n"),
        ("run it.sh", "#!/bin/sh\n/bin/true\nbuild/app \"$@\"\necho carried on\n"),
        ("ranks.sh", "#!/bin/sh\nfor r in 0 1 2; do RANK=$r build/app & done\nwait\n"),
    ]);
    project.sh("chmod +x *.sh && cmake -B build -G Ninja && ninja -C build");
    project
});

#[test]
fn a_typed_breakpoint_is_judged_and_a_rebuild_keeps_all_of_them() {
    let mut terminal = Terminal::run(PROJECT.command("debug -b main.c:12 --print value build/app"));
    terminal.expect("value = 7").enter("tbreak main.c:14").expect("main.c:14 stops on the host");
    terminal.enter("break other.c:3 if value == 14").expect("other.c:3 will not stop").expect("`rebuild`");
    terminal.enter("rebuild").expect("Running the program again").expect("value = 7");
    terminal.enter("continue").expect("twice (value=14)").expect("value = 14");
    terminal.enter("continue").expect("main.c:14").enter("continue").expect("exited normally");
    terminal.enter("quit").ends_with(0);
}

#[test]
fn the_prompt_has_the_findings_and_exit_code_of_a_batch() {
    let mut terminal = Terminal::run(PROJECT.command("debug -b main.c:12 build/app crash"));
    terminal.expect("Breakpoint 1").enter("continue").expect("SIGSEGV (Segmentation fault) at main.c:16");
    terminal.enter("kill").expect("y or n").press("y\n").enter("quit").expect("program-crashed").ends_with(1);

    for (options, commands, code, said) in [
        ("-b main.c:12 --if 'vlaue > 1'", "", 1, "vlaue"),
        ("-b main.c:12 -b main.c:10", "continue\n", 1, "error[line-not-reached]"),
        ("-b main.c:12 -b main.c:10", "delete 2\ncontinue\n", 0, "exited normally"),
        ("-b main.c:12 -b main.c:10", "define two\nprint 1+1\nend\ntwo\nquit\n", 0, "$1 = 2"),
    ] {
        let run = Run::of(PROJECT.command(&format!("debug {options} build/app")).stdin(typed(commands)));
        let is_said = (run.stdout.clone() + &run.stderr).contains(said);
        assert!(run.code.min(1) == code && is_said, "{options}: {run:#?}");
    }
}

#[test]
fn a_debugger_that_sleeps_with_the_program_held_is_interrupted_and_goes_on() {
    // The condition sleeps until it is interrupted, as cuda-gdb does when the driver loses a step.
    let commands = "break other.c:2 if $n++ == 0 && $_shell(\"exec sleep 7\")\nset $n = 0\ncontinue\n";
    let run = Run::of(
        PROJECT.command("debug -b main.c:12 -b other.c:3 build/app").stdin(typed(&format!("delete 2\n{commands}"))),
    );
    assert!(run.stderr.contains("stuck in the driver") && run.stdout.contains("exited normally"), "{run:#?}");
}

#[test]
fn a_child_stops_in_the_debug_copy_and_its_script_goes_no_further() {
    for (command, value) in [
        ("-- './run it.sh'", "7"),
        ("-- build/app fork", "7"),
        ("-- sh -c 'build/app fork; echo carried on'", "7"),
        ("--rank 2 -- ./ranks.sh", "2"),
    ] {
        let run = PROJECT.cubreak(&format!("debug --batch --format json -b main.c:12 --print value {command}"));
        assert_eq!((run.code, &run.json()["stops"][0]["values"]["value"]), (0, &json!(value)), "{run:#?}");
        assert!(!run.stderr.contains("carried on"), "{run:#?}");
    }
    let missed = PROJECT.cubreak("debug --batch --format json -b main.c:10 -- './run it.sh'");
    assert_eq!((missed.rules(), missed.stderr.contains("carried on")), (vec!["line-not-reached".into()], true));
}

#[test]
fn the_child_that_stops_gets_the_prompt_and_ctrl_c() {
    let mut terminal = Terminal::run(PROJECT.command("debug -b main.c:12 -- './run it.sh' hang"));
    terminal.expect("child process").expect("Breakpoint 1, main").enter("print value = 10").expect("$1 = 10");
    terminal.enter("continue").expect("value 80").press(CTRL_C).expect("1 host thread is at main.c:15");
    terminal.enter("set var mode = \"\"").enter("continue").expect("carried on").expect("exited normally");
    terminal.enter("quit").ends_with(0);
}

#[test]
fn a_timeout_says_where_the_threads_are_and_holds_while_the_debugger_is_busy() {
    let run = PROJECT.cubreak("debug --batch --format json --timeout 4 -b main.c:16 -- build/app hang");
    let waiting = &run.json()["waiting"][0];
    assert_eq!((run.code, &waiting["line"], &waiting["threads"]), (1, &json!(15), &json!(1)), "{run:#?}");

    let mut terminal = Terminal::run(PROJECT.command("debug --batch -b main.c:16 -- build/app hang"));
    terminal.expect("value 56").press(CTRL_C).expect("1 host thread is at main.c:15 in main").ends_with(1);

    let run =
        PROJECT.cubreak("debug --batch --format json --timeout 3 -b main.c:12 --print '(int) sleep(9999)' build/app");
    assert_eq!(run.rules(), ["timed-out"], "{run:#?}");
}
