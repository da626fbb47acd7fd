//! What C++ and CUDA source text says by itself, with no compiler.

mod conditionals;
pub mod includes;
mod lambdas;
mod lexer;
mod macros;
mod outline;
pub mod settings;
mod signature;

pub use conditionals::Branch;
pub use lambdas::{Lambda, LambdaForm};
pub use macros::{Macros, Side};
pub use outline::{Definition, LineKind, Outline};
pub use signature::Scope;
