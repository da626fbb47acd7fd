//! Plans and makes the debug copy of a program, in cubreak's own folder.
//!
//! [`prepare()`] is the way in. It judges the program as it is, makes a debug copy if that falls
//! short, and judges the result with the same readers before anyone launches it.
//!
//! There are three ways to make the copy. For GPU breakpoints in unedited sources, only device code is compiled, and
//! put into a copy of the user's program (`swap`). Else, where a build folder recorded its commands, they are
//! replayed (`recorded_build`). Otherwise the project's own tool runs (`driven`) with its compilers intercepted, and
//! settings that nothing records are proved first (`proof`). All run in a sandbox, rewrite commands by `recipe`, answer
//! failures of `-G` by `cures`, cap registers by `registers`, and lay out the result by `placement`.

mod call_frames;
mod configure;
mod cpu_runtime;
mod ctest;
mod cures;
mod driven;
mod expected;
mod fingerprint;
mod incremental;
mod inferred;
pub mod instrumentation;
pub mod intercept;
mod jobs;
mod linkage;
mod memory;
mod on_import;
mod placement;
mod plan;
mod prepare;
mod prepared;
mod products;
mod proof;
mod recipe;
mod recorded_build;
mod registers;
mod replay;
mod replayable;
mod request;
mod route;
mod running;
mod shim;
mod sites;
mod start;
mod subject;
mod supervise;
mod swap;
mod tools;
mod unchanged;

pub use prepare::prepare;
pub use prepared::Prepared;
pub use registers::cap_needed;
pub use request::{Architectures, DebugBuild, Request, Selection, Settings};
pub use running::prepare_running;
pub use shim::{intercept_compilers, preload};
pub use unchanged::Unchanged;
