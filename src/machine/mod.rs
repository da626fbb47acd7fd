//! This machine's toolkit, driver, GPUs and debugger.

pub mod gpu;
pub mod tools;
