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
