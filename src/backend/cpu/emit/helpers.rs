//! The C functions that compute what the instructions do.

use super::super::ir::{Access, Helper};

/// `qualifiers` go before its definition.
pub fn definition(number: usize, helper: &Helper, qualifiers: &str) -> String {
    let parameters: Vec<_> = ('a'..).take(helper.inputs).map(|name| format!("u64 {name}")).collect();
    let parameters = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
    let (result, verb) = if helper.is_pure { ("u64", "return ") } else { ("void", "") };
    format!("{qualifiers} {result} cubreak_helper_{number}({parameters}) {{ {verb}{}; }}\n", helper.expression)
}

/// Its value as the `Access` of `runtime/device.h`.
pub fn access_bits(access: Access) -> u32 {
    const READS: u32 = 1;
    const WRITES: u32 = 2;
    const VOLATILE: u32 = 4;
    const ATOMIC: u32 = 8;
    const COPIES: u32 = 16;
    const PEEKS: u32 = 32;
    const MAY_RACE: u32 = 64;
    match access {
        Access::Read => READS,
        Access::CopyRead => COPIES | READS,
        Access::PeekRead => PEEKS | READS,
        Access::RacyRead => MAY_RACE | COPIES | READS,
        Access::Write => WRITES,
        Access::VolatileRead => VOLATILE | READS,
        Access::VolatileWrite => VOLATILE | WRITES,
        Access::AtomicRead => ATOMIC | READS,
        Access::AtomicWrite => ATOMIC | WRITES,
        Access::AtomicUpdate => ATOMIC | READS | WRITES,
    }
}
