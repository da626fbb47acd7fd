//! This machine's toolkit, driver, GPUs and debugger.

pub mod gpu;
mod probes;
mod system;
pub mod tools;

pub use probes::examine;
