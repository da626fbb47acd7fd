//! nvcc's own DWARF, read from the PTX and written again with the places that its variables have on the CPU.

mod convention;
mod read;
mod types;
mod write;

pub use convention::{Class, Convention, conventions};
pub use read::DebugInfo;
pub use write::{Places, write};
