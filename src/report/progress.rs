//! What `debug` says on standard error while it works.

use std::{
    collections::BTreeSet,
    io::{self, IsTerminal},
};

use super::{human, stops};
use crate::{
    base::{paths, text, verbosity::is_verbose},
    build::Prepared,
    debugger::{Advice, Breakpoint, LaunchSpec, Mode, Notice, Processor, Stop},
    facts::breakpoint::{Reason as Obstacle, Verdict},
    jit,
    rules::Judgement,
    session::{Frontend, Reason, Retry},
    verdict::Target,
};

pub struct Progress;

fn say(lines: &str) {
    anstream::eprint!("{}", text::printable(lines));
}

impl Frontend for Progress {
    fn notify(&self, notice: Notice) {
        say(&match notice {
            Notice::Typed(advice) => verdict(advice),
            Notice::Stopped(stop) if stop.inexact => {
                stops::paragraph(stop, true) + "The warp has run on. To stop in the very thread, type `rebuild`.\n"
            }
            Notice::Stopped(stop) if stop.exception.is_some() => stops::paragraph(stop, true),
            Notice::Stopped(stop @ Stop { nan: Some(found), .. }) => {
                format!("{}Here {found}.\n", stops::paragraph(stop, true))
            }
            Notice::Stopped(stop) => stops::values(stop, true),
            Notice::Waiting(waiting) => stops::waiting(waiting),
            Notice::Stalled { is_freed } => format!(
                "cuda-gdb is stuck in the driver, as happens when debuggers share a GPU. {}\n",
                if is_freed { "It is interrupted, and goes on." } else { "Press Ctrl-C, and repeat your command." }
            ),
            Notice::Following { pid } if is_verbose() => format!("Following the child process {pid}.\n"),
            Notice::Following { .. } => String::new(),
            Notice::Switched { pid } => format!("The prompt is now that of the child process {pid}.\n"),
            Notice::Submitted { job } => format!("Submitted job {job}. Ctrl-C cancels it while it waits.\n"),
            Notice::RankFinished => "That rank has finished. Waiting for the others; Ctrl-C ends them.\n".into(),
            Notice::NodeGpu { host, name, arch } => format!("The GPU on {host} is {name}: --arch {arch}\n"),
            Notice::Sending { files, bytes, to } => {
                format!("Sending {}, {}, to {to}\n", text::counted(files, "file"), indicatif::HumanBytes(bytes))
            }
        });
    }

    fn launching(&self, prepared: &Prepared, spec: &LaunchSpec, capture: Option<&jit::Run>) {
        if is_verbose() {
            say(&debuggable(prepared));
            capture.inspect(|run| say(&format!("Run-time kernels are saved in {}\n", paths::shown(&run.folder))));
            say(&format!("Launching {}\n", paths::shown(spec.subject())));
        }
        if spec.mode.is_interactive() {
            // A batch's findings go in its report.
            anstream::eprint!("{}", human::judgement(&prepared.judgement));
        }
        let notes = spec.breakpoints.iter().filter_map(|breakpoint| speed(breakpoint, prepared, spec.processor));
        notes.for_each(|line| say(&line));
        if spec.sanitizes && matches!(spec.mode, Mode::Unattended(_)) && (spec.children.is_some() || is_verbose()) {
            say("The memory pools of PyTorch, CuPy, JAX and TensorFlow are off, since they would hide overruns.\n");
        }
    }

    fn confirm(&self, retry: &Retry) -> bool {
        if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
            return false;
        }
        say(&format!("{}\nRun the program again? [y/N] ", why(&retry.reason)));
        io::stdin().lines().next().is_some_and(|line| line.is_ok_and(|line| line.trim().starts_with(['y', 'Y'])))
    }

    fn retrying(&self, retry: &Retry, findings: &Judgement) {
        anstream::eprint!("{}", human::judgement(findings));
        say(&format!("{} Running the program again.\n", why(&retry.reason)));
    }

    fn failed(&self, machine: &Judgement) {
        anstream::eprint!("{}", human::judgement(machine));
    }
}

fn why(reason: &Reason) -> String {
    match reason {
        Reason::Rebuild => "Rebuilding for all breakpoints.".into(),
        Reason::NoCodeFor(arch) => format!("The program has no code for that GPU, and can be rebuilt for {arch}."),
        Reason::Registers(cap) => {
            format!("The launch had too few registers. The copy can be rebuilt with at most {cap} a thread.")
        }
        Reason::Stack(bytes) => format!(
            "With full debug info, a kernel needs {} of stack a thread, which is too much to launch. \
             With line info alone it stops without variables.",
            indicatif::HumanBytes((*bytes).into())
        ),
        Reason::WarpFault(place) => {
            format!("A bad access at {place} stopped a whole warp. A second run can isolate the thread that made it.")
        }
        Reason::Blamed((place, threads)) => format!("compute-sanitizer blames {threads} at {place}."),
    }
}

fn verdict(advice: &Advice) -> String {
    let Advice { location, verdict, .. } = advice;
    let detail = match (verdict, advice.reason) {
        (Verdict::Stops, _) if advice.device && advice.processor == Processor::Cpu => " in the kernel, with variables",
        (Verdict::Stops, _) if advice.device => " on the GPU, with variables",
        (Verdict::Stops, _) => " on the host, with variables",
        (_, Obstacle::NoDebugInfo) => ": it was compiled without debug info",
        (_, Obstacle::LinesOnly | Obstacle::OptimizedAway) => ": it was compiled with optimisation",
        _ => "",
    };
    let cure = match verdict {
        _ if advice.needs_rebuild => " Type `rebuild` to give it debug info and run again with all breakpoints.".into(),
        Verdict::Stops => String::new(),
        _ => format!(" `cubreak why {}` says more.", text::quoted(location)),
    };
    format!("cubreak: {location} {}{detail}.{cure}\n", verdict.outcome())
}

fn debuggable(prepared: &Prepared) -> String {
    // A program that was built elsewhere is matched to the project only in the files of the breakpoints.
    let stopping = prepared.breakpoints.iter().filter(|(facts, _)| facts.device && facts.verdict == Verdict::Stops);
    let matched = stopping.flat_map(|(_, targets)| targets).map(|target| &target.file);
    let files: BTreeSet<_> = prepared.debuggable.iter().chain(matched).collect();
    let files: Vec<_> = files.into_iter().map(|file| paths::shown(file)).collect();
    if files.is_empty() {
        String::new()
    } else {
        format!("GPU breakpoints stop with variables in: {}\n", files.join(", "))
    }
}

/// Says of a breakpoint that is for some threads only whether the GPU or the debugger picks them.
fn speed(breakpoint: &Breakpoint, prepared: &Prepared, processor: Processor) -> Option<String> {
    let Breakpoint { location, threads, .. } = breakpoint;
    // A breakpoint on a function's name binds before any guard.
    let is_guarded = |target: &Target| {
        let mut guards = prepared.sites.iter().map(|(site, _)| site).filter(|site| site.kind.is_guard());
        let is_there = guards.any(|site| site.file == target.file && site.line == target.line);
        breakpoint.is_guarded_later || target.symbols.is_empty() && is_there
    };
    let is_slow = breakpoint.condition.is_some() && !breakpoint.has_compiled_condition();
    if !breakpoint.is_on_device() {
        None
    } else if is_slow && threads.block.is_none() {
        let why = breakpoint.not_compiled_because.as_ref().map(|why| format!(" ({why})")).unwrap_or_default();
        Some(format!(
            "--if is not compiled in at {location}{why}. The debugger tests it in every thread, which is slow on a large \
             grid without --block.\n"
        ))
    } else if threads.is_all()
        || processor == Processor::Cpu
        || breakpoint.compiled_in.is_some() && !prepared.hunt.is_empty()
        || breakpoint.has_compiled_condition()
    {
        None
    } else if breakpoint.targets.iter().filter(|target| target.device).all(is_guarded) {
        Some(format!("{location} is guarded: in this copy it can stop only in {threads}.\n"))
    } else {
        Some(format!(
            "No guard could be compiled in at {location}, so cuda-gdb's own condition picks {threads}. \
             That is slow: it visits every warp on the way.\n"
        ))
    }
}
