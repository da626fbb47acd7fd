//! The commands that a build folder recorded, read as text with nothing run.
//!
//! One [`Graph`] serves both the diagnosis and the replay.

mod cache;
mod compile_commands;
mod findcuda;
mod folder;
mod graph;
mod headers;
mod makefiles;
mod moves;
mod ninja;
mod ninja_log;
mod step;

pub use cache::Cache;
pub use compile_commands::FILE as COMPILE_COMMANDS;
pub use folder::BuildFolder;
pub use graph::Graph;
pub use headers::in_dependency_file;
pub use step::{Action, Step};
