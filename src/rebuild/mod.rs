//! Plans and makes the debug copy of a program, in cubreak's own folder.
//!
//! [`prepare`] is the way in. It judges the program as it is, makes a [`DebugBuild`] if that falls
//! short, and judges the result with the same readers before anyone launches it.

mod configure;
mod jobs;
mod placement;
mod plan;
mod prepare;
mod progress;
mod recipe;
mod recorded_build;
mod registers;
mod replay;
mod request;
mod shim;

pub use prepare::{Prepared, prepare};
pub use request::{Request, Settings};
