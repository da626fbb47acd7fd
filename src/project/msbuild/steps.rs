//! The limit on the work of reading one project, in all its configurations.

use std::cell::OnceCell;

use anyhow::{Result, bail};

use super::sheet::Span;
use crate::base::{allowance::Allowance, files::WildcardMeter};

/// One for each element, item and piece of a value, and for every 16 bytes of text.
const MAX_STEPS: usize = 2_000_000;

pub struct Steps {
    left: Allowance,
    wildcards: WildcardMeter,
    refusal: OnceCell<String>,
}

impl Default for Steps {
    fn default() -> Self {
        Self { left: Allowance::of(MAX_STEPS), wildcards: WildcardMeter::default(), refusal: OnceCell::new() }
    }
}

impl Steps {
    /// Whether the work may be done. If not, leave it out: [`check`](Self::check) will refuse the result.
    pub fn allow(&self, steps: usize, at: &Span) -> bool {
        let too_many = || format!("the project takes over {MAX_STEPS} steps");
        let excess = if self.left.spend(steps) { self.wildcards.excess() } else { Some(too_many()) };
        excess.map(|excess| self.refusal.get_or_init(|| format!("{}: {excess}", at.place()))).is_none()
    }

    pub fn check(&self) -> Result<()> {
        self.refusal.get().map_or(Ok(()), |refusal| bail!("{refusal}"))
    }
}
