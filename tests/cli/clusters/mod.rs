//! `debug` through the real Open MPI, Slurm and OpenSSH. With no GPU, the debugger stops in host code.

mod gpu;
mod launcher;
mod pbs;
mod remote;
mod server;
mod slurm;

use std::{
    env, fs,
    path::{Path, PathBuf},
    process::{self, Command},
    thread,
    time::{Duration, Instant},
};

use crate::{
    debug::typed,
    support::{Run, skip},
    terminal::{CTRL_C, PATIENCE, Terminal},
    tour,
};

/// An argument that any shell on the way would break or run.
const AWKWARD: &str = "it's $(touch made); `touch made` \"a\" \\ %j\n* é";

/// A folder that scripts/toolchain-cluster made. Without it, says that the test is skipped.
fn installed(part: &str) -> Option<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(".toolchain/cluster").join(part);
    if !folder.exists() {
        skip(&format!("scripts/toolchain-cluster has not made {}", folder.display()));
    }
    folder.canonicalize().ok()
}

/// Puts a folder first on a command's `PATH`.
fn with_tools(mut command: Command, folder: &Path) -> Command {
    let own = command.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, path)| path.map(Into::into));
    let path = own.or(env::var_os("PATH")).unwrap();
    command.env("PATH", env::join_paths([folder.into()].into_iter().chain(env::split_paths(&path))).unwrap());
    command
}

#[track_caller]
fn eventually(what: &str, holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "never came true: {what}");
        thread::sleep(Duration::from_millis(50));
    }
}

/// A word among a program's arguments, by which to find it and whatever was started for it.
struct Tag(String);

impl Tag {
    fn new() -> Self {
        Self(format!("tag-{}-{:?}-", process::id(), thread::current().id()).replace(['(', ')'], ""))
    }

    #[track_caller]
    fn await_none_left(&self) {
        let lines =
            || fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| fs::read(entry.path().join("cmdline")).ok());
        eventually("no process is left", || !lines().any(|line| String::from_utf8_lossy(&line).contains(&self.0)));
    }
}

/// One way to say where the tour runs, and the checks that hold for every way.
struct Site<'a> {
    flags: &'a str,
    /// Gives a command the tools that the flags need.
    equip: &'a dyn Fn(Command) -> Command,
}

impl Site<'_> {
    fn debug(&self, arguments: &str) -> Command {
        (self.equip)(tour::DEBUG.command(&format!("debug {} {arguments}", self.flags)))
    }

    /// The tour in a loop without end, once it has got there.
    fn waiting(&self, options: &str, tag: &Tag) -> Terminal {
        let mut terminal =
            Terminal::run(self.debug(&format!("{options} -b main.cpp:23 build/bin/tour wait {}", tag.0)));
        terminal.expect("length 5");
        terminal
    }

    /// Gives the run, whose first stop has the values of `expressions` too.
    #[track_caller]
    fn keeps_text_and_input(&self, expressions: &[&str]) -> Run {
        let mut command = self.debug("--batch --format json -b main.cpp:17");
        for expression in ["argv[2]", "argc", "length", "1\nshell touch made"].iter().chain(expressions) {
            command.args(["--print", expression]);
        }
        command.args(["build/bin/tour", "read", AWKWARD, ""]).env("LC_ALL", "C.UTF-8").stdin(typed("abc\n"));
        let run = tour::DEBUG.untouched_by(&mut command);
        let values = &run.json()["stops"][0]["values"];
        assert_eq!((run.code, &values["argc"], &values["length"]), (0, &"4".into(), &"8".into()), "{run:#?}");
        assert!(values["argv[2]"].as_str().unwrap().ends_with(&format!("{AWKWARD:?}")), "{values}");
        assert!(run.stderr.contains("length 8"), "the program's output goes to standard error: {run:#?}");
        run
    }

    /// Ctrl-C stops the program, not the session.
    #[track_caller]
    fn gives_an_ordinary_debugger(&self) {
        let tag = Tag::new();
        let mut terminal = Terminal::run(self.debug(&format!("-b main.cpp:16 build/bin/tour wait {}", tag.0)));
        terminal.expect("std::getline(std::cin, input);").enter("print length *= 1001").expect("$1 = 5005");
        terminal.enter("continue").expect("length 5005");
        terminal.press(CTRL_C).expect("SIGINT").enter("set confirm off").enter("quit").ends_with(0);
        tag.await_none_left();
    }

    /// However cubreak ends, the program does too.
    #[track_caller]
    fn leaves_nothing_behind(&self) {
        let tag = Tag::new();
        let mut interrupted = self.waiting("--batch", &tag);
        interrupted.press(CTRL_C);
        tag.await_none_left();
        for options in ["--batch", ""] {
            let mut terminal = self.waiting(options, &tag);
            terminal.signal(rustix::process::Signal::KILL);
            tag.await_none_left();
        }
    }
}
