//! Kernels that a program compiles as it runs.
//!
//! Before the launch, a [`Plan`] picks out their breakpoints, and a [`Run`] diverts the frameworks' caches and
//! preloads `capture.c`. At each NVRTC compile, that library starts cubreak again ([`serve`]), which saves
//! the texts (`sources`) and has a debug `variant` compiled. `load.c` gives that to the driver in place of
//! the original. Afterwards the `record`s say what was compiled, and `explain` a miss.

mod breakpoint;
mod channel;
mod compile;
mod explain;
mod frameworks;
mod hunt;
pub mod inline;
mod literals;
mod pattern;
mod plan;
mod python;
mod record;
mod run;
mod shim;
mod sources;
mod static_verdict;
mod variant;

pub use breakpoint::{is_run_time_line, runs_python};
pub use compile::{CAPTURED, serve};
pub use hunt::{CAPTURED_PTX, serve_ptx};
pub use plan::{Options, Plan};
pub use record::Captured;
pub use run::Run;
pub use static_verdict::static_verdict;
