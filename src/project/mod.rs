//! Build systems: the commands that they recorded, and where each flag came from.

pub mod blame;
pub mod cargo;
pub mod cmake;
mod compile_commands;
pub mod conflicts;
mod flow;
pub mod layout;
pub mod make;
mod meson;
pub mod model;
pub mod msbuild;
pub mod python;
pub mod query;
pub mod recorded;
mod script;
mod setuptools;
pub mod survey;
pub mod switches;
pub mod systems;
#[cfg(test)]
mod testing;
