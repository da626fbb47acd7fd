//! Core files, attaching and conditions, with the real debugger and no GPU.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use crate::{
    debug::typed,
    support::{Project, Run, testdata},
    terminal::Terminal,
};

const COUNTER: &str = "#include <stdio.h>\n#include <sys/prctl.h>\n#include <unistd.h>\nint main(int count, char **words) {\n\
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);\n\
    for (int round = 0; round < (count > 1 ? 60000 : 9); round++) {\n\
    printf(\"%d\\n\", round);\n\
    fflush(stdout); usleep(10000);\n}\n}\n";

fn counter(flags: &str) -> Project {
    let project = Project::of(&[("counter.c", COUNTER)]);
    project.sh(&format!("cc {flags} counter.c -o counter"));
    project
}

/// A program that prints a line each round, and is killed when this is dropped.
pub struct Running(pub Child);

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let mut running = Self(command.stdout(Stdio::piped()).spawn().unwrap());
        running.passes(0);
        running
    }

    /// Waits until it has come past a round, which fails if it was killed and hangs if it was left stopped.
    pub fn passes(&mut self, round: u32) {
        let mut rounds = BufReader::new(self.0.stdout.as_mut().unwrap()).lines().map(|line| line.unwrap().parse());
        assert!(rounds.any(|printed: Result<u32, _>| printed.is_ok_and(|printed| printed > round)), "it has ended");
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

#[test]
fn a_condition_picks_stops_for_a_table_and_a_miss_says_so() {
    let project = counter("-g");
    let run = project
        .cubreak("debug --batch -b counter.c:7 --if 'round % 3\n== 2' --hits 2 --print round --print count counter");
    insta::assert_snapshot!(run.stdout, @r"
    stop  at           in    block  thread  count  round
    1     counter.c:7  main  host   host    1      2
    2     counter.c:7  main  host   host    1      5
    ");
    let run = project.cubreak("debug --batch --format json -b counter.c:7 --if 'round > 99' counter");
    assert_eq!((run.code, run.rules()), (1, vec!["no-thread-matched".into()]), "{run:#?}");
    let run = project.cubreak("debug --batch --format json -b counter.c:7 --if 'nope > 1' counter");
    assert!(run.code != 0 && (run.stdout + &run.stderr).contains("nope"));
}

#[test]
fn a_condition_that_cannot_be_evaluated_is_no_match() {
    let source = "int main(void) {\n  int three = 3, *all[] = {0, &three};\n  for (int at = 0; at < 2; at++)\n    three += !all[at] - !at;\n}\n";
    let project = Project::of(&[("a.c", source)]);
    project.sh("cc -g a.c");
    let later = project.cubreak("debug --batch -b a.c:4 --if '*all[at] == 3' --print at a.out");
    assert!(later.code == 0 && later.stdout.contains("at = 1"), "{later:#?}");
    let later = Run::of(project.command("debug -b a.c:4 --if '*all[at] == 3' a.out").stdin(typed("print at\n")));
    assert!(later.code == 0 && later.stdout.contains("$1 = 1"), "{later:#?}");
    for mode in ["--batch", ""] {
        let never = project.cubreak(&format!("debug {mode} -b a.c:4 --if '*all[0] == 3' a.out"));
        let is_said =
            never.stdout.contains("error[condition-refused]") && never.stdout.contains("Cannot access memory");
        assert!(never.code == 1 && is_said, "{never:#?}");
    }
}

/// The sanitizer's stand-in gives a report that the real one made, and CuPy's says what it was told.
#[test]
fn the_sanitizer_runs_with_pools_off_and_only_once_if_told_so() {
    let sanitizer = format!(
        "#!/bin/sh\nuntil [ $1 = --save ]; do shift; done\ncp '{}' \"$2\"; shift 2; exec \"$@\"\n",
        testdata("crashes/memcheck.xml").display()
    );
    let script = "import os, cupy\nprint('ran', os.environ['PYTORCH_NO_CUDA_MEMORY_CACHING'], os.environ['MINE'])\n";
    let project = Project::of(&[
        ("bin/compute-sanitizer", &sanitizer),
        ("a.py", script),
        ("site/cupy.py", "class cuda:\n    def set_allocator(pool): print('pool:', pool)\n"),
        ("site/sitecustomize.py", "import os\nos.environ['MINE'] = 'kept'\n"),
    ]);
    project.sh("chmod +x bin/*");
    let line = "PATH=$PWD/bin:$PATH PYTHONPATH=$PWD/site cubreak debug --jit --batch --sanitize --once -- python3 a.py";
    let run = Run::of(&mut project.shell(line));
    assert!(run.code == 1 && run.stdout.contains("error[sanitizer-error]"), "{run:#?}");
    assert!(run.stderr.contains("memory pools") && run.stderr.contains("pool: None"), "{run:#?}");
    assert_eq!(run.stderr.matches("ran 1 kept").count(), 1, "{run:#?}");
}

#[test]
fn clean_deletes_what_a_killed_session_left_and_spares_a_live_one() {
    let project = counter("-g");
    let kept = || project.cubreak("clean --format json").json()["projects"].as_array().unwrap().clone();
    let mut terminal = Terminal::run(project.command("debug -b counter.c:7 counter"));
    terminal.expect("Breakpoint 1, main");
    assert!(kept().iter().any(|folder| folder["in_use"] == true));
    terminal.signal(rustix::process::Signal::KILL);
    drop(terminal);
    assert!(kept().iter().any(|folder| folder["deleted"] == true));
    assert_eq!(std::fs::read_dir(&project.cache).unwrap().count(), 0);
}

#[test]
fn an_attached_process_is_stopped_on_the_line_and_then_goes_on() {
    let project = counter("-g");
    let mut running = Running::start(Command::new(project.root.join("counter")).arg("long"));
    let attach = format!("debug --attach {} -b counter.c:7", running.0.id());
    let run = project.cubreak(&format!("{attach} --batch --format json --timeout 60 --print round"));
    let round = run.json()["stops"][0]["values"]["round"].as_str().and_then(|round| round.parse().ok());
    running.passes(round.unwrap_or_else(|| panic!("{run:#?}")));

    let run = project.cubreak(&format!("{attach} --batch --format json --if 'round < 0' --timeout 3"));
    assert_eq!(run.rules(), ["timed-out"], "{run:#?}");
    let mut terminal = Terminal::run(project.command(&attach));
    terminal
        .expect("Breakpoint 1, main")
        .enter("print count")
        .expect("$1 = 2")
        .enter("detach")
        .enter("quit")
        .ends_with(0);
    running.passes(round.unwrap_or_default() + 400);
}

#[test]
fn a_process_without_debug_info_is_left_alone_with_advice() {
    let project = counter("-O2");
    let running = Running::start(Command::new(project.root.join("counter")).arg("long"));
    let run = project.cubreak(&format!("debug --batch --attach {} -b counter.c:7", running.0.id()));
    assert!(run.code == 1 && run.stdout.contains("`cubreak build -b counter.c:7 counter`"), "{run:#?}");
    let run = project.cubreak("debug --batch --attach 4194305 -b counter.c:7");
    assert!(run.code == 2 && run.stderr.contains("cannot look at process 4194305"), "{run:#?}");
}

#[test]
fn a_process_is_judged_by_the_library_that_it_has_opened() {
    let project = &*crate::threads::RELEASE;
    let built = project.cubreak("build --format json --arch sm_90 -b ticker.cu:4 build/host").json();
    let variables = built["env"].as_object().unwrap().iter().map(|(name, value)| (name, value.as_str().unwrap()));
    let judged = |host: &mut Command| {
        let running = Running::start(host.arg(project.root.join("build/libticker.so")));
        project.cubreak(&format!("debug --dry-run --arch sm_90 -b ticker.cu:4 --attach {}", running.0.id())).code
    };
    let host = || Command::new(project.root.join("build/host"));
    assert_eq!([judged(&mut host()), judged(host().envs(variables))], [1, 0]);
}

#[test]
fn a_core_file_shows_the_faulting_line_and_its_variables() {
    let project = Project::of(&[("notes.txt", "no core")]);
    project.write("core.gz", std::fs::read(testdata("crashes/store.nvcudmp.gz")).unwrap());
    project.sh("gzip -dc core.gz > 'a b;$x.core' && head -c 9000 'a b;$x.core' > short.core");
    for (file, cause) in [("notes.txt", "not a core file"), ("short.core", "cut short"), (".", "not a regular file")] {
        let run = project.cubreak(&format!("debug --batch --core {file}"));
        assert!(run.code == 2 && run.stderr.contains(cause), "{run:#?}");
    }
    if crate::support::lacks("cuda-gdb") {
        return;
    }
    let run = project.cubreak("debug --batch --format json --core 'a b;$x.core'");
    let stop = &run.json()["stops"][0];
    assert_eq!((&stop["line"], &stop["exception"]), (&17.into(), &"Warp Illegal Address".into()), "{run:#?}");
    assert_eq!((&stop["block"], &stop["inexact"]), (&vec![2, 0, 0].into(), &true.into()));
    assert_eq!(stop["locals"]["bad"], (1u64 << 40).to_string());

    let run = Run::of(project.command("debug --core 'a b;$x.core'").stdin(typed("print blockIdx.x\nquit\n")));
    assert!(run.stderr.contains("faults.cu:17 in") && run.stdout.contains("$1 = 2"), "{run:#?}");
}
