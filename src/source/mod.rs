//! What C++ and CUDA source text says by itself, with no compiler.

mod conditionals;
pub mod includes;
mod lexer;
mod macros;
mod outline;

pub use conditionals::Branch;
pub use macros::Side;
pub use outline::{Definition, LineKind, Outline};
