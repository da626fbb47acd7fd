//! A small interpreter for build scripts, which has no way to run or write anything.
//!
//! `build.rs`, `setup.py` and `meson.build` all put flags in lists and hand them to a library. Each
//! reader lowers its language to one [`Expr`] tree; the interpreter follows text, lists, conditions,
//! loops and functions, and keeps every other call as an [`Object`] for the reader to look at.
//! Under a condition that it cannot decide, it takes both branches and marks their effects as uncertain.

mod environment;
mod interpreter;
mod library;
mod tree;
mod value;

pub use environment::{Environment, sources_among};
pub use interpreter::{Effects, Host, run};
pub use library::{copied, joined_path};
pub use tree::{Binding, Expr, MAX_NESTING, Node};
pub use value::{Call, Kind, Object, Value};
