//! `cubreak test-rules`: holding a site's rules against their own examples.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::{Context, Status};
use crate::{
    base::text,
    report::{self, Report, State},
    rules::{Judgement, Rule, load},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cubreak test-rules\n  cubreak test-rules site/rules")]
pub struct Args {
    /// Folders of rule files; by default, those that cubreak.toml names
    folders: Vec<PathBuf>,
}

#[derive(Serialize)]
struct RuleResult {
    rule: String,
    /// Why it failed; null if it passed.
    failure: Option<String>,
}

#[derive(Serialize)]
struct Outcomes {
    tests: Vec<RuleResult>,
    #[serde(flatten)]
    judgement: Judgement,
}

impl Report for Outcomes {
    fn human(&self) -> String {
        let row = |test: &RuleResult| match &test.failure {
            None => format!("ok      {}\n", test.rule),
            Some(failure) => format!("FAILED  {}: {}\n", test.rule, text::printable(failure)),
        };
        self.tests.iter().map(row).collect()
    }

    fn judgement(&self) -> &Judgement {
        &self.judgement
    }

    fn outcomes(&self) -> Vec<report::CheckResult> {
        let outcome = |test: &RuleResult| match &test.failure {
            None => report::CheckResult::new(State::Passed, &test.rule),
            Some(failure) => report::CheckResult::new(State::Failed, format!("{}: {failure}", test.rule)),
        };
        self.tests.iter().map(outcome).collect()
    }
}

pub fn run(args: &Args, context: &Context) -> Result<Status> {
    let test = |rule: &Rule| RuleResult {
        rule: rule.id.clone(),
        failure: rule.try_examples().err().map(|why| format!("{why:#}")),
    };
    let mut tests = Vec::new();
    for folder in &args.folders {
        tests.extend(load::folder(folder)?.iter().map(test));
    }
    if args.folders.is_empty() {
        tests.extend(context.rules.all()?.into_iter().filter(|rule| rule.file.is_some()).map(test));
    }
    ensure!(!tests.is_empty(), "there are no rules to test: name a folder, here or as `rules.folders` in cubreak.toml");
    let status = if tests.iter().all(|test| test.failure.is_none()) { Status::Fine } else { Status::Faulty };
    report::print(&Outcomes { tests, judgement: Judgement::default() }, context.format)?;
    Ok(status)
}
