//! `debug` for kernels that the program compiles as it runs.

use anyhow::{Result, ensure};

use crate::{
    build::{self, Prepared, Request},
    cluster::Site,
    jit::{Captured, Plan, Run},
    launch::{Outcome, Session},
    report::captured,
    rules::{Judgement, RuleSet},
};

#[derive(clap::Args)]
pub struct Flags {
    /// Capture every kernel that is compiled at run time, even with no breakpoint or no GPU
    /// [default: when a breakpoint is in no file of the program]
    #[arg(long)]
    pub jit: bool,
    /// Give the program NVRTC's debug code itself, if it edits or links that before loading it. It may then cache it
    #[arg(long)]
    jit_direct: bool,
}

/// The capture of one command, which does nothing if there is nothing to capture.
#[derive(Default)]
pub struct Capture {
    plan: Option<Plan>,
    run: Option<Run>,
}

impl Capture {
    /// Takes the locations that are in run-time kernels out of the request.
    pub fn take_from(request: &mut Request, flags: &Flags, site: &Site) -> Result<Self> {
        let plan = Plan::take_from(request, flags.jit, flags.jit_direct)?;
        ensure!(
            plan.is_none() || !matches!(site, Site::Remote(_)),
            "--remote cannot reach kernels that are compiled at run time, whose sources arise on that host: run cubreak there"
        );
        Ok(Self { plan, run: None })
    }

    pub fn is_on(&self) -> bool {
        self.plan.is_some()
    }

    pub fn prepare(&self, request: &Request, rules: &RuleSet) -> Result<Prepared> {
        self.plan.as_ref().and_then(Plan::unchanged).map_or_else(|| build::prepare(request, rules), Ok)
    }

    /// Adds the capture and its breakpoints to the session that is about to run.
    pub fn arrange(&mut self, session: &mut Session, request: &Request) -> Result<()> {
        self.run = self.plan.as_ref().map(|plan| Run::arrange(plan, request, session)).transpose()?;
        Ok(())
    }

    /// What to say before the launch, given what would be said of the program's own kernels.
    pub fn notice(&self, own: String) -> String {
        let Some((plan, run)) = self.plan.as_ref().zip(self.run.as_ref()) else { return own };
        let own = if plan.unchanged().is_some() { String::new() } else { own };
        own + &captured::notice(&run.folder, run.covers_all)
    }

    /// Lists what was compiled, and judges it. The misses that this explains are taken from the outcome.
    pub fn conclude(
        &self,
        outcome: &mut Outcome,
        judgement: &mut Judgement,
        rules: &RuleSet,
    ) -> Result<Option<Vec<Captured>>> {
        let Some(run) = &self.run else { return Ok(None) };
        let (captured, facts) = run.conclude(&mut outcome.misses);
        for fact in &facts {
            judgement.merge(rules.judge(fact)?);
        }
        Ok(Some(captured))
    }
}
