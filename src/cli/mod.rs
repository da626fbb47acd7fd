//! The command line: one thin file per command.

use std::{ffi::OsString, process::ExitCode};

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::{base::text, report::Format};

/// Says why a breakpoint in a CUDA kernel never stops, and gets you stopped there.
#[derive(Parser)]
#[command(name = "cubreak", version)]
struct Cli {
    /// How to print the report
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {}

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
    let status = match Cli::try_parse_from(arguments) {
        Ok(cli) => dispatch(cli).unwrap_or_else(|error| {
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

fn dispatch(cli: Cli) -> Result<Status> {
    match cli.command {}
}
