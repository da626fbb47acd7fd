//! This machine's toolkit, driver, GPUs and debugger.

pub mod driver;
pub mod gpu;
mod jetson;
mod probes;
mod system;
pub mod tools;

pub use probes::examine;
