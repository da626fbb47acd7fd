//! The limits on one evaluation. A command that passes one is skipped, and the flags of its folder become unknown.

use std::{collections::HashMap, error::Error, fmt, rc::Rc, slice};

use anyhow::{Result, bail};

use super::Evaluator;
use crate::project::cmake::language::{
    files::Origin,
    guard::Guard,
    syntax::Statement,
    value::{Hole, Value},
};
use crate::project::cmake::model::Event;

/// How many commands may run, each round of a loop counted.
pub const MAX_STEPS: usize = 1_000_000;
/// How many bytes of arguments the commands may expand in all.
const MAX_EXPANDED: usize = 1 << 30;
/// How much work conditions that cannot be evaluated may cost.
const MAX_EFFORT: usize = 2_000_000;
/// How many commands are skipped before the rest of the project is. Each grants a tenth of the limits anew.
const MAX_SKIPPED: usize = 5;

#[derive(Debug)]
pub struct PastLimit {
    at: Origin,
    what: String,
}

impl fmt::Display for PastLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, which is cubreak's limit; check a build folder, or use `check --trace`", self.what)
    }
}

impl Error for PastLimit {}

/// What it takes to go on after a command that was broken off.
pub struct Checkpoint {
    scopes: usize,
    calls: usize,
    macro_arguments: Rc<HashMap<String, Value>>,
    guard: Guard,
    event: Event,
    depth: usize,
    loop_exits: (Guard, Guard),
}

impl Evaluator<'_> {
    pub(super) fn step(&mut self, at: Origin) -> Result<()> {
        self.model.steps += 1;
        (self.event.at, self.event.order) = (at, self.model.steps);
        let effort = Guard::effort() - self.effort_before;
        self.model.work = self.model.steps + effort / 2 + self.expanded / 1000;
        let allowed = |limit: usize| limit + limit / 10 * self.skipped;
        let excess = if self.model.steps > allowed(MAX_STEPS) {
            Some(format!("more than {MAX_STEPS} commands have run"))
        } else if self.expanded > allowed(MAX_EXPANDED) {
            Some(format!("variables have expanded to more than {} MiB", MAX_EXPANDED >> 20))
        } else if effort > allowed(MAX_EFFORT) {
            Some("too many conditions cannot be evaluated".into())
        } else if self.is_helper_late() {
            Some("a function takes too long".into())
        } else if self.skipped > MAX_SKIPPED {
            Some(format!("{MAX_SKIPPED} commands have been skipped"))
        } else {
            self.wildcards.excess()
        };
        if let Some(what) = excess {
            bail!(self.past_limit(&what));
        }
        Ok(())
    }

    pub(super) fn past_limit(&self, what: &str) -> PastLimit {
        PastLimit { at: self.event.at, what: what.into() }
    }

    /// Runs the statements of a file, less those that pass a limit.
    pub(super) fn run_within_limits(&mut self, statements: &[Statement]) -> Result<()> {
        for statement in statements {
            self.within_limits(|this| this.run(slice::from_ref(statement)))?;
            if self.skipped > MAX_SKIPPED {
                self.forget_flags();
                break;
            }
        }
        Ok(())
    }

    pub(super) fn within_limits(&mut self, run: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let before = self.checkpoint();
        let Err(error) = run(self) else { return Ok(()) };
        let limit = error.downcast::<PastLimit>()?;
        self.restore(before);
        self.event.at = limit.at;
        if self.skipped <= MAX_SKIPPED && self.model.gaps.iter().all(|(at, _)| *at != limit.at) {
            self.model.gaps.push((limit.at, limit.to_string()));
        }
        self.skipped += 1;
        self.forget_flags();
        Ok(())
    }

    pub(super) fn checkpoint(&self) -> Checkpoint {
        let Self { guard, event, depth, loop_exits, .. } = *self;
        let (scopes, calls, macro_arguments) = (self.scopes.len(), self.calls.len(), self.macro_arguments.clone());
        Checkpoint { scopes, calls, macro_arguments, guard, event, depth, loop_exits }
    }

    pub(super) fn restore(&mut self, to: Checkpoint) {
        self.scopes.truncate(to.scopes);
        self.calls.truncate(to.calls);
        (self.guard, self.event, self.depth) = (to.guard, to.event, to.depth);
        (self.loop_exits, self.macro_arguments) = (to.loop_exits, to.macro_arguments);
    }

    /// What was skipped may have given any flag to the targets of this folder, and of those below it.
    fn forget_flags(&mut self) {
        self.run_unread_code();
        let anything: [Value; 1] = [self.hole(Hole::Wild)];
        for below in &mut self.model.directories[self.event.directory + 1..] {
            let flags = below.properties.entry("DEFINITIONS".into()).or_default();
            *flags = flags.extended(&anything);
        }
    }
}
