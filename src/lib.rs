//! Says why a breakpoint in a CUDA kernel never stops, and gets you stopped there.
//!
//! The library is the command line: [`run`] takes its arguments, and `--format json` gives results
//! that programs can read. `docs/architecture.md` describes the modules behind it.

// In place of the standard one, which panics when the reader of a pipe has gone.
#[macro_use(eprintln)]
extern crate anstream;

mod artifact;
mod backend;
mod base;
mod build;
mod cli;
mod debugger;
mod device;
mod editor;
mod facts;
mod fix;
#[cfg(any(test, fuzzing))]
mod fuzz;
mod gate;
mod instrument;
mod interpose;
mod jit;
mod machine;
mod nvcc;
mod project;
mod record;
mod report;
mod rules;
mod sandbox;
mod session;
mod source;
mod transport;
mod verdict;

pub use cli::run;
