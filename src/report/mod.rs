//! Printing what a command found, one file per output format.

pub mod build;
pub mod check;
pub mod clean;
pub mod debug;
pub mod human;
pub mod inspect;
mod json;
pub mod why;

use std::io::{self, ErrorKind, Write};

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;

/// An output format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Human,
    Json,
    /// No report, for a command that is run for its facts.
    #[value(skip)]
    Silent,
}

/// The result of a command. Its fields are the keys of the JSON object, `findings` among them.
pub trait Report: Serialize {
    /// The text for a person. It may hold colour codes, which are removed where they are unwanted.
    fn human(&self) -> String;
}

/// Writes a report to standard output. A reader that has gone away is not an error.
pub fn print(report: &impl Report, format: Format) -> Result<()> {
    let written = match format {
        Format::Human => anstream::stdout().write_all(report.human().as_bytes()),
        Format::Silent => Ok(()),
        Format::Json => io::stdout().write_all(json::render(report)?.as_bytes()),
    };
    match written {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
