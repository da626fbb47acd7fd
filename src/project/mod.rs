//! Build systems: the commands that they recorded, and where each flag came from.

pub mod mirror;
pub mod recorded;
