//! The rules engine: every finding comes from one TOML file under `rules/`.
//!
//! Rust gathers [facts](crate::facts); a [`RuleSet`] holds each subject against the rules written
//! for it and yields [`Finding`]s.

mod condition;
mod finding;
mod rule;
mod set;
mod template;

pub use finding::{Finding, Related, Severity};
pub use set::{Judgement, RuleSet};
