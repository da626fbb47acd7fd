//! Stopping where a NaN first appears.
//!
//! `operations` finds the results to check, `chains` saves some of those, `check` writes the code that follows each,
//! and `found` reads what that code leaves in the module's variable before it traps.
//! One thread of a module traps, once.

mod chains;
mod check;
mod found;
mod operations;

pub(super) use check::Checks;
pub use found::{Found, HEAD_WORDS, LABEL_WORDS, MET, MODE, QUIET, VARIABLE};
pub(super) use operations::Search;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
pub enum Sought {
    /// A NaN
    Nan,
    /// A NaN or an infinity
    #[value(name = "inf")]
    NanOrInfinity,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Half,
    Bfloat,
    Float,
    Double,
}

impl Format {
    const ALL: [Self; 4] = [Self::Half, Self::Bfloat, Self::Float, Self::Double];

    /// Reads a PTX type, and says whether it packs two values.
    fn of(modifier: &str) -> Option<(Self, bool)> {
        let single = modifier.strip_suffix("x2");
        let at = ["f16", "bf16", "f32", "f64"].iter().position(|&name| name == single.unwrap_or(modifier))?;
        Some((Self::ALL[at], single.is_some()))
    }

    fn name(self) -> &'static str {
        ["half", "bf16", "float", "double"][self as usize]
    }

    fn width(self) -> u32 {
        [16, 16, 32, 64][self as usize]
    }

    /// The bits of infinity. With the sign cleared, a NaN is any greater number.
    fn infinity(self) -> u64 {
        [0x7c00, 0x7f80, 0x7f80_0000, 0x7ff0 << 48][self as usize]
    }
}
