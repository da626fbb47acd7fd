//! The two translations of a [`Program`](super::ir::Program), which give the same results.
//!
//! `assembly` is for the debugger: every register has a place in its frame, and every line a first instruction.
//! `optimized` is C for one kernel, for the blocks that nobody is watching. Both call the same `helpers`.

pub mod assembly;
mod helpers;
mod host_call;
pub mod layout;
pub mod optimized;
pub mod tables;

use std::fmt::Write;

/// What the debugger knows a kernel as: its own name, with `...` for a last parameter, which backtraces do not show.
///
/// cuda-gdb switches off a breakpoint in any function that has the name of a kernel's stub on the host.
pub fn name_apart_from_stub(kernel: &str) -> String {
    if kernel.starts_with("_Z") { format!("{kernel}z") } else { format!("_Z{}{kernel}vz", kernel.len()) }
}

/// A string literal, for C or the assembler.
pub fn quoted(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for &byte in bytes {
        match byte {
            b' '..=b'~' if !b"\"\\?".contains(&byte) => text.push(byte.into()),
            _ => _ = write!(text, "\\{byte:03o}"),
        }
    }
    text + "\""
}
