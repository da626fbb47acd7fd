//! Build systems: the commands that they recorded, and where each flag came from.

mod cargo;
mod compile_commands;
mod flow;
mod make;
mod meson;
pub mod mirror;
pub mod others;
pub mod recorded;
mod script;
mod setuptools;
