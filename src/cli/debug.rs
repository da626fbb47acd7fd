//! `cubreak debug`.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context as _, Result, ensure};

use super::{
    Context, Status,
    build::{Options, WHERE},
};
use crate::{
    base::invocation::Invocation,
    debugger::{Checker, Entry, Readings},
    editor::Setup,
    instrument::{Hunt, nan::Sought, rows},
    jit,
    report::{self, debug::Debugged, editor::Configured, progress::Progress},
    session::{self, Conclusion, DebugRequest, Ending, Reruns},
    transport::{Destination, Scheduler},
};

const SHOW: &str = "What to show";
const CRASHES: &str = "Crashes and hangs";
const PLACE: &str = "Where to run";
const RUN_TIME: &str = "Kernels compiled at run time";

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  cubreak debug -b src/kernels.cu:42\n  cubreak debug -b my_kernel -- build/app --steps 3\n  \
                  cubreak debug -b src/kernels.cu:42 --block 30000 --thread 5\n  \
                  cubreak debug -b src/kernels.cu:42 --if 'isnan(x)' --print 'a(i, 0)'\n  \
                  cubreak debug --nan -- build/app\n  \
                  cubreak debug -b src/kernels.cu:42 --print x --record x.csv\n  \
                  cubreak debug --batch -b src/kernels.cu:42 --print i --print 'data[i]'\n  \
                  cubreak debug -b src/kernels.cu:42 --rank 1 -- torchrun --nproc-per-node 2 train.py\n  \
                  cubreak debug -- build/app\n  cubreak debug --sanitize -- build/app\n  \
                  cubreak debug -b src/kernels.cu:42 --slurm '--gres=gpu:1' --launcher 'mpirun -n 4' --rank 2\n  \
                  cubreak debug -b src/kernels.cu:42 --remote gpu-box"
)]
pub struct Args {
    /// The program and its arguments, or a script that starts it [default: the one here that holds the breakpoints]
    #[arg(value_name = "PROGRAM", trailing_var_arg = true)]
    command: Vec<String>,
    #[command(flatten)]
    stops: super::build::Stops,
    /// Stop only where this C++ expression is true. It is compiled into the line, so calls and macros work
    #[arg(long = "if", value_name = "EXPR", requires = "locations", allow_hyphen_values = true, help_heading = WHERE)]
    condition: Option<String>,
    /// Stop only in the Nth launch, from 1, of the kernel that reaches the line
    #[arg(long, value_name = "N", requires = "stop", help_heading = WHERE)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..1 << 24))]
    nth_launch: Option<u32>,
    /// Stop where a NaN first appears, or with =inf also an infinity. -b narrows the search to a line or a kernel
    #[arg(long, value_name = "inf", num_args = 0..=1, require_equals = true, default_missing_value = "nan")]
    #[arg(group = "stop", conflicts_with_all = ["condition", "on_launch", "hits"], hide_possible_values = true, help_heading = WHERE)]
    nan: Option<Sought>,
    /// Stop at the entry of every kernel
    #[arg(long, help_heading = WHERE)]
    on_launch: bool,
    #[command(flatten)]
    show: Show,
    #[command(flatten)]
    crashes: Crashes,
    #[command(flatten)]
    place: Place,
    #[command(flatten)]
    run_time: RunTime,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
#[command(next_help_heading = SHOW)]
struct Show {
    /// Stop, print and exit, with no prompt
    #[arg(long)]
    batch: bool,
    /// A C++ expression to print at each stop, or to record
    #[arg(long = "print", value_name = "EXPR", allow_hyphen_values = true)]
    expressions: Vec<String>,
    /// Write the --print values of every thread that passes the line to this CSV file, with no stop
    #[arg(long, value_name = "FILE", requires = "locations")]
    #[arg(conflicts_with_all = ["nan", "on_launch", "locals", "backtrace", "hits"])]
    record: Option<PathBuf>,
    /// The most rows that --record keeps of a process
    #[arg(long, value_name = "N", default_value_t = rows::DEFAULT_MAX_ROWS, requires = "record")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    max_rows: u64,
    /// Print the local variables at each stop
    #[arg(long)]
    locals: bool,
    /// Print the call stack at each stop
    #[arg(long)]
    backtrace: bool,
    /// How often a batch stops at each breakpoint, and with --on-launch in each kernel
    #[arg(long, value_name = "N", default_value_t = 1, requires = "batch")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    hits: u32,
}

#[derive(clap::Args)]
#[command(next_help_heading = CRASHES)]
struct Crashes {
    /// After this many seconds, interrupt the program and say where its threads are
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u64>,
    /// Run under compute-sanitizer, then stop at the line and thread that it blames
    #[arg(long, value_name = "TOOL", num_args = 0..=1, require_equals = true, default_missing_value = "memcheck")]
    #[arg(conflicts_with_all = ["locations", "on_launch"])]
    sanitize: Option<Checker>,
    /// Run with no debugger, and keep a GPU core file if it crashes [default: in cubreak's own folder]
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true)]
    #[arg(conflicts_with_all = ["locations", "on_launch"])]
    dump: Option<Option<PathBuf>>,
    /// Open a GPU core file. It needs no GPU
    #[arg(long, value_name = "FILE", conflicts_with_all = ["locations", "on_launch", "attach", "dry_run"])]
    core: Option<PathBuf>,
    /// Run the program a second time without asking, where that finds the thread of a crash or cures a failed launch
    #[arg(long)]
    rerun: bool,
    /// Never run the program a second time, even after --sanitize
    #[arg(long, conflicts_with = "rerun")]
    once: bool,
    /// Leave kernel launches asynchronous, for kernels that wait for each other or for the host
    #[arg(long)]
    no_blocking: bool,
    /// Build the debug copy with at most this many registers a thread
    #[arg(long, value_name = "N")]
    max_registers: Option<u32>,
}

#[derive(clap::Args)]
#[command(next_help_heading = PLACE)]
struct Place {
    /// The rank or child process to debug [default: rank 0 of a job, or the first child that stops]
    #[arg(long, value_name = "N")]
    rank: Option<u32>,
    /// Start the program with this command, such as 'mpirun -n 4', and debug one rank
    #[arg(long, value_name = "COMMAND")]
    launcher: Option<String>,
    /// Build here, and debug on a compute node that Slurm allocates with these arguments
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true)]
    slurm: Option<String>,
    /// Build here, and debug on a compute node that qsub allocates with these arguments
    #[arg(long, value_name = "ARGS", allow_hyphen_values = true, conflicts_with = "slurm")]
    pbs: Option<String>,
    /// Run the program on this host under cuda-gdbserver, through ssh
    #[arg(long, value_name = "HOST")]
    remote: Option<String>,
    /// A file or folder that the program needs on that host, such as its data
    #[arg(long, value_name = "PATH", requires = "remote")]
    send: Vec<PathBuf>,
    /// Debug a process that is running already, and leave it running
    #[arg(long, value_name = "PID", conflicts_with_all = ["command", "fault_at"])]
    attach: Option<u32>,
    /// Add the session to VS Code's launch.json, with its rebuild as a task, and launch nothing
    #[arg(long)]
    vscode: bool,
    /// What that task runs: rebuild, and leave the editor's files alone
    #[arg(long, hide = true, conflicts_with = "vscode")]
    vscode_task: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = RUN_TIME)]
struct RunTime {
    /// Capture every such kernel, even with no breakpoint or no GPU
    /// [default: when a breakpoint is in no file of the program]
    #[arg(long)]
    jit: bool,
    /// Give the program NVRTC's debug code itself, if it edits or links that before loading it. It may then cache it
    #[arg(long)]
    jit_direct: bool,
}

impl Args {
    fn request(&self, invocation: &Invocation) -> Result<DebugRequest> {
        let Self { show, crashes, place, .. } = self;
        let mut build = self.options.request(&self.stops, self.command.first().map(PathBuf::from), invocation);
        build.settings.register_cap = crashes.max_registers;
        build.instrumentation.hunt = Hunt {
            // A directive, and a command of gdb's, ends at a line break.
            condition: self.condition.as_ref().map(|condition| condition.replace(char::is_control, " ")),
            values: show.expressions.clone(),
            nth_launch: self.nth_launch,
            max_rows: show.record.as_ref().map(|_| show.max_rows),
            nan: self.nan,
            ..Hunt::default()
        };
        let core = crashes.core.clone().map(|file| Entry::Core { file });
        Ok(DebugRequest {
            words: invocation.words.clone(),
            processor: self.options.processor(),
            build,
            arguments: self.command.iter().skip(1).cloned().collect(),
            entry: core.or(place.attach.map(|pid| Entry::Attach { pid })).unwrap_or_default(),
            record: show.record.clone(),
            on_launch: self.on_launch,
            blocking: !crashes.no_blocking,
            readings: Readings {
                expressions: show.expressions.clone(),
                locals: show.locals,
                backtrace: show.backtrace,
            },
            hits: show.batch.then_some(show.hits as usize),
            timeout: crashes.timeout.map(Duration::from_secs),
            sanitize: crashes.sanitize,
            dump: crashes.dump.clone(),
            reruns: match (crashes.rerun, crashes.once) {
                (true, _) => Reruns::Always,
                (_, true) => Reruns::Never,
                _ => Reruns::Ask,
            },
            capture: jit::Options {
                is_forced: self.run_time.jit,
                is_direct: self.run_time.jit_direct || self.options.cpu,
            },
            destination: place.destination()?,
            rank: place.rank,
            is_for_editor: place.vscode || place.vscode_task,
        })
    }
}

impl Place {
    fn destination(&self) -> Result<Destination> {
        // Split as a shell would, with nothing expanded.
        let words = |flag: &str, line: &Option<String>| {
            let split =
                |line| shlex::split(line).with_context(|| format!("{flag} has a quote that is not closed: {line}"));
            line.as_deref().map(split).transpose()
        };
        let slurm = words("--slurm", &self.slurm)?.map(|arguments| (Scheduler::Slurm, arguments));
        let pbs = words("--pbs", &self.pbs)?.map(|arguments| (Scheduler::Pbs, arguments));
        let launcher = words("--launcher", &self.launcher)?;
        ensure!(launcher.as_ref().is_none_or(|words| !words.is_empty()), "--launcher names no command");
        ensure!(pbs.is_none() || launcher.is_some() || self.rank.is_none(), "with --pbs, --rank needs --launcher");
        let (host, send) = (self.remote.clone(), self.send.clone());
        Ok(Destination { scheduler: slurm.or(pbs), launcher: launcher.unwrap_or_default(), host, send })
    }
}

pub fn run(args: &Args, context: &Context) -> Result<Status> {
    let request = args.request(&context.invocation)?;
    let conclusion = session::debug(&request, &context.rules, &Progress)?;
    let status = match &conclusion.ending {
        Ending::Configured => return configure(args, &request, &conclusion, context),
        Ending::Refused => Status::Faulty,
        Ending::Ran { outcome, .. } if outcome.observed.was_refused() => Status::Unable,
        Ending::Ran { outcome, .. } if outcome.is_faulty => Status::Faulty,
        Ending::Ran { .. } | Ending::DryRun { .. } => Status::Fine,
    };
    report::print(&Debugged::of(&conclusion), context.format)?;
    Ok(status)
}

fn configure(args: &Args, request: &DebugRequest, conclusion: &Conclusion, context: &Context) -> Result<Status> {
    let (prepared, setup) = (&conclusion.prepared, Setup::of(&conclusion.spec, request)?);
    let report = if request.build.dry_run {
        Configured::dry_run(prepared, &setup)
    } else if args.place.vscode_task {
        setup.write_script()?;
        Configured::refreshed(prepared, &setup)
    } else {
        setup.write_script()?;
        setup.write_settings()?;
        Configured::written(prepared, &setup)
    };
    report::print(&report, context.format)?;
    Ok(Status::Fine)
}
