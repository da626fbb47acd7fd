//! The command line: one thin file per command.

mod build;
mod check;
mod clean;
mod config;
mod debug;
mod doctor;
mod explain;
mod facts;
mod inspect;
mod manual;
mod test_rules;
mod why;

use std::{ffi::OsString, process::ExitCode};

use anyhow::{Context as _, Result};
use clap::{ColorChoice, CommandFactory, Parser, Subcommand};

use crate::{
    backend::cpu,
    base::{invocation::Invocation, text, verbosity},
    build::intercept,
    jit,
    report::{Format, progress::Progress},
    rules::RuleSet,
    session::Frontend,
    transport::node,
};

/// Says why a breakpoint in a CUDA kernel never stops, and gets you stopped there.
#[derive(Parser)]
#[command(name = "cubreak", version)]
#[command(
    after_help = "Examples:\n  cubreak why src/kernels.cu:42\n  cubreak debug -b src/kernels.cu:42\n  cubreak check"
)]
#[command(next_help_heading = "Reports")]
struct Cli {
    /// How to print the report
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
    /// When to use colour; `auto` follows the terminal and NO_COLOR
    #[arg(long, global = true, value_enum, default_value_t, value_name = "WHEN")]
    color: ColorChoice,
    /// Say more: each step, long lists in full
    #[arg(short, long, global = true)]
    verbose: bool,
    #[command(flatten)]
    rules: config::RuleFlags,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Say whether build files, programs and packages give their kernels debug info, as a gate for CI
    Check(check::Args),
    /// Say whether a breakpoint will stop, and if not, why and which line to change
    Why(why::Args),
    /// Build what is needed and leave you in cuda-gdb, stopped on the line
    Debug(Box<debug::Args>),
    /// Make a debug copy of a program in which the breakpoints stop, leaving the project as it is
    Build(build::Args),
    /// List the kernels in a file, the GPUs they are for, and how much debug info each has
    Inspect(inspect::Args),
    /// Say whether this machine can debug a kernel
    Doctor(doctor::Args),
    /// Show what cubreak keeps in its own folder, and delete it
    Clean(clean::Args),
    /// Say what a rule means, or list the rules
    Explain(explain::Args),
    /// Describe the facts that rules can use, or print those that a command gathers
    Facts(facts::Args),
    /// Test your own rules against their examples
    TestRules(test_rules::Args),
    /// Print a script that completes cubreak's commands and options in a shell
    Completions(manual::CompletionArgs),
    /// Print the manual page, for `man -l -`
    #[command(after_help = "Examples:\n  cubreak man | man -l -")]
    Man,
}

/// What every command is given.
pub struct Context {
    pub invocation: Invocation,
    pub format: Format,
    /// The rules, as `cubreak.toml` and the flags configure them.
    pub rules: RuleSet,
    config: config::Config,
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Fine = 0,
    /// An error finding, a verdict other than `stops`, or a breakpoint not reached.
    Faulty = 1,
    /// The job could not be done.
    Unable = 2,
}

/// Runs cubreak with these arguments, the program's name first, and gives its exit code:
/// 0 if all is well, 1 if something is at fault, 2 if the job could not be done.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let arguments: Vec<_> = arguments.into_iter().collect();
    crate::base::progress::show_on(&crate::report::clock::StandardError);
    if let Some(served) = serve_hidden(&arguments) {
        return ExitCode::from(served.unwrap_or_else(|error| {
            eprintln!("cubreak: {error:#}");
            Status::Unable as u8
        }));
    }
    let invocation = Invocation::of(&arguments);
    let status = match parse(arguments) {
        Ok((cli, wants_facts)) => start(cli, invocation, wants_facts).unwrap_or_else(|error| {
            eprintln!("error: {}", text::printable(&format!("{error:#}")));
            Status::Unable
        }),
        Err(usage) => {
            usage.print().ok();
            if usage.use_stderr() { Status::Unable } else { Status::Fine }
        }
    };
    ExitCode::from(status as u8)
}

/// Does the part of a cubreak that a compiler, a job or a captured program has started, and gives its exit code.
fn serve_hidden(arguments: &[OsString]) -> Option<Result<u8>> {
    let [_, word, rest @ ..] = arguments else { return None };
    let fine = |()| Status::Fine as u8;
    Some(match word.to_str()? {
        intercept::INTERCEPTED => intercept::stand_in(rest),
        cpu::TRANSLATE => cpu::translate(rest).map(fine),
        crate::sandbox::SUBCOMMAND => crate::sandbox::start(rest),
        node::SUBCOMMAND => node::serve(rest, &|notice| Progress.notify(notice)).map(fine),
        jit::CAPTURED => jit::serve(rest).context("a kernel gets no debug info").map(fine),
        jit::CAPTURED_PTX => jit::serve_ptx(rest).map(fine),
        jit::inline::CAPTURED_NVCC => jit::inline::serve(rest),
        _ => return None,
    })
}

/// Reads the arguments. `facts COMMAND…` is read as `COMMAND…`, and the second result says so.
fn parse(mut arguments: Vec<OsString>) -> clap::error::Result<(Cli, bool)> {
    let cli = Cli::try_parse_from(&arguments)?;
    if let Command::Facts(facts::Args { command }) = &cli.command
        && !command.is_empty()
        && let Some(word) = arguments[..arguments.len() - command.len()].iter().rposition(|word| word == "facts")
    {
        arguments.remove(word);
        return Ok((Cli::try_parse_from(arguments)?, true));
    }
    Ok((cli, false))
}

fn start(cli: Cli, invocation: Invocation, wants_facts: bool) -> Result<Status> {
    match cli.color {
        ColorChoice::Auto => anstream::ColorChoice::Auto,
        ColorChoice::Always => anstream::ColorChoice::Always,
        ColorChoice::Never => anstream::ColorChoice::Never,
    }
    .write_global();
    verbosity::set(cli.verbose);
    let project = match &cli.command {
        Command::Check(check::Args { paths, .. }) if paths.len() == 1 => &paths[0],
        _ => &invocation.folder,
    };
    // A shell that starts in a folder with a faulty cubreak.toml must still get its completions.
    let is_manual = matches!(cli.command, Command::Completions(_) | Command::Man);
    let config = if is_manual { config::Config::default() } else { cli.rules.config(project)? };
    let context = Context { invocation, format: cli.format, rules: RuleSet::new(cli.rules.policy(&config)?)?, config };
    let command = |context: &Context| dispatch(cli.command, context);
    if wants_facts { facts::gather(context, command) } else { command(&context) }
}

fn dispatch(command: Command, context: &Context) -> Result<Status> {
    match command {
        Command::Check(args) => check::run(&args, context),
        Command::Why(args) => why::run(&args, context),
        Command::Debug(args) => debug::run(&args, context),
        Command::Build(args) => build::run(&args, context),
        Command::Inspect(args) => inspect::run(&args, context),
        Command::Doctor(args) => doctor::run(&args, context),
        Command::Clean(args) => clean::run(&args, context),
        Command::Explain(args) => explain::run(&args, context),
        Command::Facts(_) => facts::describe(context),
        Command::TestRules(args) => test_rules::run(&args, context),
        Command::Completions(args) => manual::completions(&args, Cli::command()),
        Command::Man => manual::man(Cli::command()),
    }
}
