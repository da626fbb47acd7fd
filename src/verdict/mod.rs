//! A location against the facts: will the debugger stop there?
//!
//! [`Program::assess`] is the way in. A location is resolved to source lines (`resolve`), each
//! line's code is looked for in what the program loads (`evidence`), and judged (`line`) by
//! where the debugger would put the breakpoint (`binding`).

mod absence;
mod assessment;
mod binding;
mod blame;
mod blind;
mod declared;
mod discover;
mod evidence;
mod functions;
mod hazards;
mod lambdas;
mod line;
mod listing;
mod loading;
mod plugins;
mod program;
mod resolve;
mod same_file;
mod target;
mod unbuilt;

pub use assessment::Assessment;
pub use blame::{Explanation, explain};
pub use discover::{all_on_host, programs_holding, python_library, the_program};
pub use listing::{Listing, MarkedLine};
pub use program::Program;
pub use target::Target;
pub use unbuilt::from_build_files;
