//! Printing what a command found, one file per output format.

pub mod build;
mod captured;
pub mod check;
mod checkout;
pub mod clean;
pub mod clock;
pub mod debug;
pub mod editor;
mod github;
pub mod human;
pub mod inspect;
mod json;
mod junit;
pub mod listing;
pub mod progress;
mod record;
mod sarif;
mod stops;
mod table;
pub mod why;

use std::io::{self, ErrorKind, Write};

use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;

use crate::{base::place::Place, rules::Judgement};

/// An output format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Human,
    Json,
    Sarif,
    Github,
    Junit,
    /// No report, for a command that is run for its facts.
    #[value(skip)]
    Silent,
}

/// The result of a command. Its fields are the keys of the JSON object, `findings` among them.
pub trait Report: Serialize {
    /// The text for a person. It may hold colour codes, which are removed where they are unwanted.
    fn human(&self) -> String;

    fn judgement(&self) -> &Judgement;

    /// What passed, failed or could not be checked with no finding to say so.
    fn outcomes(&self) -> Vec<CheckResult> {
        Vec::new()
    }
}

/// A result that is no finding, for the formats that list results and nothing else.
pub struct CheckResult {
    pub state: State,
    /// What was tried or, unless it passed, what went wrong.
    pub text: String,
    pub at: Option<Place>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Passed,
    Failed,
    NotChecked,
}

impl CheckResult {
    pub fn new(state: State, text: impl Into<String>) -> Self {
        Self { state, text: text.into(), at: None }
    }
}

/// Writes a report to standard output. A reader that has gone away is not an error.
pub fn print(report: &impl Report, format: Format) -> Result<()> {
    let findings = &report.judgement().findings;
    let outcomes = || {
        let undecided = report.judgement().not_checked.iter();
        let undecided = undecided.map(|rule| CheckResult::new(State::NotChecked, rule.to_string()));
        report.outcomes().into_iter().chain(undecided).collect::<Vec<_>>()
    };
    let plain = |text: String| io::stdout().write_all(text.as_bytes());
    let written = match format {
        Format::Human => anstream::stdout().write_all(report.human().as_bytes()),
        Format::Json => plain(json::render(report)?),
        Format::Sarif => plain(sarif::render(findings, &outcomes())?),
        Format::Github => plain(github::render(findings, &outcomes())),
        Format::Junit => plain(junit::render(findings, &outcomes())?),
        Format::Silent => Ok(()),
    };
    unless_pipe_closed(written)
}

/// A reader that has seen enough, as `head` has, is no error.
pub fn unless_pipe_closed(written: io::Result<()>) -> Result<()> {
    match written {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
