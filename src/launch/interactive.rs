//! An ordinary cuda-gdb on the user's terminal, already stopped on the line.

use std::{
    io,
    path::Path,
    process::{Command, ExitStatus},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use wait_timeout::ChildExt;

use super::{
    Entry, Outcome, Session,
    ending::Observed,
    fault::{ANNOUNCEMENT, Fault, INQUIRY, OF_MEMORY},
    scratch,
    session::SHELL,
    traps::{self, Trap},
};
use crate::base::{process, signals::Caught, text, workspace};

/// The script's words, in the log, for how a program ended.
const ENTERED: &str = "cubreak: entered the function of breakpoint ";
const FAILED: &str = "cubreak: going on, since a failed condition is no match for breakpoint ";
const EXITED: &str = "cubreak: the program exited with code ";
const KILLED: &str = "cubreak: the program was killed by signal ";
/// The exit code with which the script leaves gdb when there is nothing left to debug.
const ENDED: i32 = 97;
pub(super) const SCRIPT: &str = "start.gdb";
const WHOLE_WARP: &str = "cubreak: the GPU blames a whole warp, which has run on. The line below made the access, in this thread or another.";

/// The gdb script. With a `log`, it also records how the program ended, and then quits.
pub fn script(session: &Session, log: Option<&Path>) -> Result<String> {
    let mut lines = session.settings()?;
    lines.extend(session.setup.iter().cloned());
    let traps: Vec<_> = traps::of(session).into_iter().filter(|trap| log.is_some() || !trap.is_probe).collect();
    lines.extend(traps.iter().enumerate().flat_map(|(at, trap)| setting(at, trap, session)));
    for hook in &session.hooks {
        lines.push(format!("break {}\ncommands\n  silent", hook.place));
        lines.extend(hook.commands.iter().map(|command| format!("  {command}")));
        lines.push("  continue\nend".into());
    }
    let mut entering = session.entry.commands()?;
    let go = match &session.entry {
        Entry::Run => "run".into(),
        Entry::Server { .. } | Entry::Attach { .. } => "continue".into(),
        Entry::Core { .. } => entering.pop().unwrap_or_default(),
    };
    lines.extend(entering);
    let Some(log) = log else { return Ok(format!("{}\n{go}\n", lines.join("\n"))) };

    let logging = if session.debugger.gdb_version >= 12 { "set logging enabled" } else { "set logging" };
    lines.push(format!("set logging file {}\n{logging} on\nwith pagination off -- {go}", log.display()));
    let probes = || traps.iter().enumerate().filter(|(_, trap)| trap.is_probe);
    lines.push("if !$_isvoid($_exitcode) || !$_isvoid($_exitsignal)".into());
    lines.extend(probes().map(|(at, trap)| {
        let echoes: String = trap.breakpoints.iter().map(|own| format!("    echo {ENTERED}{}\\n\n", own + 1)).collect();
        format!("  if $cubreak_probe_{at} == 0\n{echoes}  end")
    }));
    lines.push(format!("  if $_isvoid($_exitcode)\n    printf \"{KILLED}%d\\n\", $_exitsignal\n  else"));
    lines.push(format!("    printf \"{EXITED}%d\\n\", $_exitcode\n  end\n  {logging} off\n  quit {ENDED}\nend"));
    lines.extend(probes().map(|(at, _)| format!("if $cubreak_probe_{at} != 0\n  delete $cubreak_probe_{at}\nend")));
    lines.push(showing(session, log, logging));
    Ok(lines.join("\n") + "\n")
}

/// The commands that set one breakpoint.
fn setting(at: usize, trap: &Trap, session: &Session) -> Vec<String> {
    let mut lines = vec![trap.command.clone()];
    // `$R0` is a register on the GPU, and an unset variable on the host.
    let is_true_stop = if trap.device { "!$_isvoid($R0)" } else { "1" };
    if trap.is_probe {
        let probe = format!("$cubreak_probe_{at}");
        lines.push(format!("set {probe} = $bpnum\ncommands\n  silent\n  if {is_true_stop}"));
        lines.extend(trap.measures().map(|command| format!("    {command}")));
        lines.push(format!("    delete {probe}\n    set {probe} = 0\n  end\n  continue\nend"));
        return lines;
    }
    let on_host = (trap.device && !session.debugger.counts_kernels).then(|| "if $_isvoid($R0)\n  continue\nend".into());
    let failed = trap.result.iter().map(|result| {
        let echoes: String = trap.breakpoints.iter().map(|own| format!("  echo {FAILED}{}\\n\n", own + 1)).collect();
        format!("if {result} == -1\n  set {result} = 0\n{echoes}  continue\nend")
    });
    let commands: Vec<_> = on_host.into_iter().chain(failed).collect();
    lines.extend((!commands.is_empty()).then(|| format!("commands\n{}\nend", commands.join("\n"))));
    lines
}

/// The commands that end the log and show the source: of the stop, or of a fault. A script can tell
/// which exception there was only by searching the log.
fn showing(session: &Session, log: &Path, logging: &str) -> String {
    let if_logged = |pattern: &str, further: &str| {
        format!("shell grep -q '{pattern}' {}{further}\nif $_shell_exitcode == 0", text::quoted_path(log))
    };
    let end_log = format!("{logging} off\nset logging file gdb.txt");
    let (is_of_memory, inquiry) = (if_logged(&format!("{ANNOUNCEMENT}.*{OF_MEMORY}"), ""), INQUIRY.join("\n"));
    let retry = if session.retries_fault {
        format!("{}\nset confirm off\nquit {ENDED}\nend", if_logged(r#"^Line \| at /"#, ""))
    } else {
        String::new()
    };
    let caveat = if session.turns.is_some() { String::new() } else { format!("echo {WHOLE_WARP}\\n") };
    // The pager has counted all that the run printed.
    let list = "with pagination off -- list";
    let is_assert = if_logged("Warp Assert", "");
    format!(
        "{logging} off\n{is_of_memory}\n{logging} on\n{inquiry}\n{end_log}\n{retry}\n{caveat}\n{list} *$errorpc\nelse\n\
         set logging file gdb.txt\n{is_assert}\nwith pagination off -- up\nend\n{list}\nend"
    )
}

/// The debugger's command line, given its script.
pub fn command(session: &Session, script: &Path) -> Command {
    let mut command = Command::new(&session.debugger.path);
    command.args(["-q", "-x"]).arg(script).args(session.subject()).args(&session.arguments).env("SHELL", SHELL);
    command
}

fn see_through(session: &Session, script: &Path, log: &Path) -> io::Result<ExitStatus> {
    let mut child = process::ending_with_us(&mut command(session, script)).spawn()?;
    // cuda-gdb 13 waits for CUDA in a process that has not started it, and looks at its clock only when woken.
    let is_attaching = || matches!(session.entry, Entry::Attach { .. }) && !log.exists();
    while is_attaching() && child.wait_timeout(Duration::from_millis(250))?.is_none() {
        process::wake(&child);
    }
    child.wait()
}

/// Returns when the user quits, or when the program has ended without stopping.
pub(super) fn run(session: &Session) -> Result<Outcome> {
    let folder = scratch::folder()?;
    let (file, log) = (folder.path().join(SCRIPT), folder.path().join("log"));
    workspace::write_whole(&file, script(session, Some(&log))?)?;

    // Ctrl-C is for the debugger, which shares our terminal.
    let _ctrl_c = Caught::new(signal_hook::consts::SIGINT)?;
    let status = see_through(session, &file, &log).context("cannot start cuda-gdb")?;
    if status.code() != Some(ENDED) {
        ensure!(status.code().is_some(), "cuda-gdb crashed ({status})");
        return Ok(Outcome::default());
    }

    let log = text::read(&log)?;
    let numbers =
        |after: &'static str| log.lines().filter_map(move |line| line.strip_prefix(after)?.parse::<i64>().ok());
    let observed = Observed {
        entered: numbers(ENTERED).map(|number| number as usize - 1).collect(),
        exit_code: numbers(EXITED).next(),
        signal: numbers(KILLED).next().map(|signal| format!("signal {signal}")),
        fault: Fault::read(&log),
        refused: numbers(FAILED).map(|number| number as usize - 1).collect(),
        log,
        ..Observed::default()
    };
    Ok(observed.outcome(session, &traps::of(session), Vec::new(), 0..session.breakpoints.len()))
}
