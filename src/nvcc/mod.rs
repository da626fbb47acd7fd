//! The one model of a compiler command line: what it says, what debug info it gives, and how to
//! change it. It covers nvcc, and gcc and clang for host code, links and clang's CUDA mode.

mod command;
mod effect;
mod nvrtc;
mod quoting;
mod rewrite;
mod spellings;
mod targets;
mod wrapper;

pub use command::{Argument, CompilerCommand, Dialect};
pub use effect::{Effect, Obstacle, ObstacleKind};
pub use rewrite::Narrowing;
pub use targets::Code;
pub use wrapper::{compiles_cxx_as_cuda, is_nvcc_wrapper};
