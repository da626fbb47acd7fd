//! `--slurm`, with a Slurm of one node.

use std::process::Command;

use rustix::process::Signal;

use super::{
    Site, eventually,
    launcher::{self, Mpi, SECOND_RANK},
    server::Server,
};
use crate::{
    support::Run,
    terminal::{CTRL_C, Terminal},
};

const JOB_NAME: &str = r#"(char *) getenv("SLURM_JOB_NAME")"#;

/// The states of the jobs of this name that have not ended.
fn jobs(slurm: &Server, name: &str) -> String {
    let run = Run::of(slurm.equip(Command::new("squeue")).args(["--noheader", "--format=%T", "--name", name]));
    assert_eq!(run.code, 0, "{run:#?}");
    run.stdout.trim().into()
}

fn await_no_job(slurm: &Server, name: &str) {
    eventually("the job has ended", || jobs(slurm, name).is_empty());
}

#[test]
fn a_batch_session_is_a_batch_job() {
    let Some(slurm) = Server::slurm() else { return };
    let site = Site { flags: "--slurm '--job-name \"a $b;\"'", equip: &|command| slurm.equip(command) };
    let run = site.keeps_text_and_input(&[JOB_NAME]);
    assert!(run.json()["stops"][0]["values"][JOB_NAME].as_str().unwrap().ends_with("\"a $b;\""), "{run:#?}");
    assert!(run.stderr.contains("Submitted job "), "{run:#?}");
    await_no_job(slurm, "a $b;");
}

#[test]
fn any_task_can_have_the_terminal() {
    let Some(slurm) = Server::slurm() else { return };
    for flags in ["--slurm '-J terminal'", "--slurm '-J terminal -n 2' --rank 1"] {
        Site { flags, equip: &|command| slurm.equip(command) }.gives_an_ordinary_debugger();
        await_no_job(slurm, "terminal");
    }
}

#[test]
fn a_running_job_ends_with_cubreak() {
    let Some(slurm) = Server::slurm() else { return };
    Site { flags: "--slurm '-J running'", equip: &|command| slurm.equip(command) }.leaves_nothing_behind();
    await_no_job(slurm, "running");
}

#[test]
fn a_waiting_job_ends_with_cubreak() {
    let Some(slurm) = Server::slurm() else { return };
    let site = Site { flags: "--slurm '-J waiting -p closed'", equip: &|command| slurm.equip(command) };
    for (options, is_killed) in [("--batch", false), ("--batch", true), ("", false), ("", true)] {
        let mut terminal = Terminal::run(site.debug(&format!("{options} -b main.cpp:15")));
        terminal.expect(if options.is_empty() { "queued and waiting" } else { "Submitted job" });
        assert_eq!(jobs(slurm, "waiting"), "PENDING");
        if is_killed {
            terminal.signal(Signal::KILL);
        } else {
            terminal.press(CTRL_C).ends_with(2);
        }
        await_no_job(slurm, "waiting");
    }
}

#[test]
fn mpirun_starts_the_ranks_inside_the_job() {
    let Some(slurm) = Server::slurm() else { return };
    let Some(mpi) = Mpi::find() else { return };
    let command = mpi.project().command(&format!("debug --slurm '-n 2' --launcher mpirun {SECOND_RANK}"));
    launcher::assert_second_rank_stopped(mpi.project(), &Run::of(&mut slurm.equip(mpi.equip(command))));
}

#[test]
fn what_slurm_or_the_node_lacks_is_said() {
    let Some(slurm) = Server::slurm() else { return };
    for (flags, location, said) in [
        ("--slurm '-p absent'", "main.cpp:15", "invalid partition"),
        ("--slurm '--export=ALL,CUDA_VISIBLE_DEVICES='", "lines.cu:29", "there is no GPU to stop on"),
    ] {
        let site = Site { flags, equip: &|command| slurm.equip(command) };
        let run = Run::of(&mut site.debug(&format!("--batch -b {location}")));
        assert!(run.code == 2 && run.stderr.contains(said), "{flags}: {run:#?}");
    }
}
