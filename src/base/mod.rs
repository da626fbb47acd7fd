//! The ideas that every other module shares. Nothing here imports from the rest of the crate.

pub mod allowance;
pub mod arch;
pub mod files;
pub mod invocation;
pub mod level;
pub mod location;
pub mod paths;
pub mod place;
pub mod process;
pub mod progress;
pub mod rank;
pub mod release;
pub mod signals;
pub mod terminal;
pub mod text;
pub mod text_file;
pub mod threads;
pub mod toml_file;
pub mod verbosity;
pub mod workspace;
