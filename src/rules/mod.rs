//! The rules engine: every finding comes from one TOML file under `rules/`.
//!
//! Rust gathers [facts](crate::facts); a [`RuleSet`] judges each subject by the rules written
//! for it and yields [`Finding`]s.

mod condition;
mod exemptions;
mod finding;
mod judgement;
pub mod load;
mod policy;
pub mod reference;
mod rule;
mod set;
mod shape;
mod subjects;
mod template;
mod typing;
mod validate;

pub use finding::{Finding, Related, Severity};
pub use judgement::Judgement;
pub use policy::{Ignore, Pattern, Policy};
pub use rule::Rule;
pub use set::RuleSet;
