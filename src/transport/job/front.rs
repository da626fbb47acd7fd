//! Starting a job from this machine, and watching it until it reports.

use std::{
    fs::File,
    io::{self, IsTerminal},
    os::unix::process::CommandExt,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::{
    plan::{JobPlan, Route},
    relay::{Joined, Near},
    shared::{LINGER, Report, Shared},
    started::{Started, launcher},
    stream::Pace,
};
use crate::{
    base::{signals::Caught, terminal, text},
    debugger::{LaunchSpec, Notice, Notify},
    transport::sweeper::Sweeper,
};

/// Whether it returns a report or an error, the job has been ended or cancelled.
pub(super) fn supervise(plan: &JobPlan, shared: &Shared, spec: &LaunchSpec, notify: Notify) -> Result<Report> {
    // Locals are dropped last to first: the terminal is restored, the command ended, the job cancelled.
    // A hang-up is not caught, so that `nohup` works.
    let (ctrl_c, kill) = (Caught::new(SIGINT)?, Caught::new(SIGTERM)?);
    // A command that has the terminal gets Ctrl-C too, and answers it in its own way.
    let is_interrupted = || kill.has_arrived() || ctrl_c.has_arrived() && plan.route != Route::Terminal;
    let mut sweeper = Sweeper::start(&shared.folder, plan.canceller().zip(Some(&*shared.receipt())))?;
    let mut started;
    let is_interactive = spec.mode.is_interactive();
    let is_submitted = matches!(plan.route, Route::Submitted(_));
    let job_side = if is_interactive { Joined::Output } else { Joined::Batch };
    let mut job = is_submitted.then(|| Near::open(shared.job(), job_side)).transpose()?;
    let is_relayed = is_interactive && plan.route != Route::Terminal;
    let mut debugger = is_relayed.then(|| Near::open(shared.debugger(), Joined::Console)).transpose()?;
    started = Started::spawn(&mut command(plan, shared, is_interactive)?)?;

    let mut reported: Option<(Report, Instant)> = None;
    let (mut pace, mut is_announced, mut limit_after_report) = (Pace::new(), !is_submitted, LINGER);
    loop {
        if is_interrupted() {
            return reported.map(|(report, _)| report).context("interrupted, so the job was ended");
        }
        // Asked first, so that whatever was sent before the end is still received.
        let status = started.status()?;
        let mut had_news = false;
        for near in debugger.iter_mut().chain(&mut job) {
            had_news |= near.exchange()?;
        }
        is_announced = is_announced || announce(shared, notify);
        if reported.is_none() {
            reported = shared.report()?.map(|report| (report, Instant::now()));
        }
        let has_job_ended = job.as_ref().is_some_and(|job| job.has_ended);
        if has_job_ended {
            sweeper.spare_job();
        }
        let has_ended = has_job_ended || status.is_some();
        if let Some((report, since)) = &reported
            && !has_ended
            && limit_after_report == LINGER
            && since.elapsed() > LINGER
            && report.is_finished()
            && plan.route != Route::Terminal
        {
            // They may be writing the results.
            (debugger, limit_after_report) =
                (None, spec.timeout.map_or(Duration::MAX, |time| time.saturating_add(LINGER)));
            notify(Notice::RankFinished);
        }
        if let Some((report, _)) = reported.take_if(|(_, since)| has_ended || since.elapsed() > limit_after_report) {
            return Ok(report);
        }
        if has_ended {
            let how = status.map_or("the job ended".into(), |status| format!("{} ended ({status})", plan.command[0]));
            bail!("{how} with no word from the debugger{}", explanation(shared));
        }
        let pause = pace.pause(had_news || reported.is_some() && limit_after_report == LINGER);
        if debugger.iter().chain(&job).any(Near::wants_input) {
            terminal::is_readable(&[io::stdin()], pause);
        } else {
            thread::sleep(pause);
        }
    }
}

fn command(plan: &JobPlan, shared: &Shared, is_interactive: bool) -> Result<Command> {
    let mut command = launcher(&plan.command)?;
    match plan.route {
        Route::Terminal => return Ok(command),
        Route::Submitted(_) => command.stdin(Stdio::null()).stdout(File::create(shared.receipt())?),
        Route::Launched if is_interactive => command.stdin(Stdio::null()),
        Route::Launched if io::stdin().is_terminal() => command.stdin(Stdio::null()).stdout(io::stderr()),
        Route::Launched => command.stdout(io::stderr()),
    };
    // Out of reach of Ctrl-C: mpirun takes a second signal as an order to exit without tidying up.
    command.process_group(0);
    Ok(command)
}

/// Says which job is ours, if the scheduler has answered.
fn announce(shared: &Shared, notify: Notify) -> bool {
    let receipt = text::read(&shared.receipt()).unwrap_or_default();
    let is_answered = receipt.ends_with('\n');
    if is_answered {
        notify(Notice::Submitted { job: receipt.trim() });
    }
    is_answered
}

/// What the job printed before it reached cubreak, or else the likeliest cause.
fn explanation(shared: &Shared) -> String {
    match text::read(&shared.log()).unwrap_or_default().trim() {
        "" => format!(
            "\nIf it gave no reason above, check that the nodes see cubreak and {} at the same paths. \
             CUBREAK_DIR moves that folder.",
            shared.folder.parent().unwrap_or(&shared.folder).display()
        ),
        log => format!(":\n{log}"),
    }
}
