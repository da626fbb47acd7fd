//! What a check leaves for the debugger before it traps.
//!
//! The variable's words are the state (1 while a thread is trapped), the position of the operation's label, the result,
//! and three operands or a load's address. The labels follow.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Format;
use crate::instrument::rows::Value;

pub const VARIABLE: &str = "cubreak_nan";
/// A word that is 0 if the checks are to trap. Where there is no debugger it is made `QUIET`, and a check makes it `MET`.
pub const MODE: &str = "cubreak_mode_of_nan";
pub const QUIET: u32 = 1;
pub const MET: u32 = 2;
pub(super) const LABEL: usize = 1;
pub(super) const RESULT: usize = 2;
pub(super) const OPERANDS: usize = 3;
pub const HEAD_WORDS: usize = 6;
pub const LABEL_WORDS: usize = 8;

/// The result's format and each operand's as a digit, then the name.
pub(super) fn label(name: &str, result: Format, operands: &[Format]) -> String {
    let digits: String = [result].iter().chain(operands).map(|&format| (format as u8).to_string()).collect();
    format!("{digits} {name}")
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    /// The operation made it.
    Made,
    /// It was in global or constant memory.
    Loaded,
    /// It was in an operand already.
    Operand,
    /// The operation's operands are too many to be seen.
    Unknown,
}

/// The first NaN or infinity.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Found {
    pub origin: Origin,
    /// A PTX instruction or a maths function.
    pub operation: String,
    /// `half`, `bf16`, `float` or `double`.
    #[serde(rename = "type")]
    pub format: String,
    pub operands: Vec<String>,
    pub result: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
}

impl Found {
    /// The position of the label, if the module with this head has a thread trapped.
    pub fn label_at(head: &[u64]) -> Option<u64> {
        (head.len() == HEAD_WORDS && head[0] == 1).then(|| head[LABEL])
    }

    pub fn read(head: &[u64], label: &[u64]) -> Option<Self> {
        let bytes = label.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0);
        let label = String::from_utf8(bytes.collect()).ok()?;
        let (digits, operation) = label.split_once(' ')?;
        let format = |digit: char| Format::ALL.get(digit.to_digit(10)? as usize).copied();
        let formats: Vec<_> = digits.chars().map(format).collect::<Option<_>>()?;
        let values: Vec<_> = formats.iter().zip(head.get(RESULT..)?).map(|(&own, &bits)| value(own, bits)).collect();
        let (result, operands) = values.split_first()?;
        let origin = match operation {
            "ld" | "ldu" => Origin::Loaded,
            _ if operands.is_empty() => Origin::Unknown,
            _ if operands.iter().any(|operand| operand.number().is_nan()) => Origin::Operand,
            _ => Origin::Made,
        };
        let address = head.get(OPERANDS).filter(|&&address| origin == Origin::Loaded && address != 0);
        Some(Self {
            origin,
            operation: operation.into(),
            format: formats[0].name().into(),
            operands: operands.iter().map(Value::to_string).collect(),
            result: result.to_string(),
            address: address.map(|address| format!("{address:#x}")),
        })
    }

    pub fn is_from_outside(&self) -> bool {
        matches!(self.origin, Origin::Loaded | Origin::Operand)
    }

    /// As it would be written in C++.
    fn expression(&self) -> String {
        let sign =
            [("add", '+'), ("sub", '-'), ("mul", '*'), ("div", '/')].into_iter().find(|own| own.0 == self.operation);
        match (sign, &*self.operation, &self.operands[..]) {
            (Some((_, sign)), _, [left, right]) => format!("{left} {sign} {right}"),
            (_, "fma" | "mad", [left, right, addend]) => format!("{left} * {right} + {addend}"),
            (_, "cvt", [operand]) => format!("({}){operand}", self.format),
            (_, name, operands) => format!("{name}({})", operands.join(", ")),
        }
    }
}

impl fmt::Display for Found {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { format, result, operation, .. } = self;
        let what = if result == "NaN" { "a NaN" } else { "an infinity" };
        match self.origin {
            Origin::Made => write!(f, "{what} is made, in {format}: {}", self.expression()),
            Origin::Loaded => {
                let from = self.address.as_deref().unwrap_or("memory");
                write!(f, "{what} enters by a load of a {format} from {from}")
            }
            Origin::Operand => {
                write!(f, "{what} enters in a loaded value or an argument: {}", self.expression())
            }
            Origin::Unknown => {
                write!(f, "{what} comes out of {operation}, in {format}, and may have been in its operands")
            }
        }
    }
}

fn value(format: Format, bits: u64) -> Value {
    match format {
        Format::Half => {
            let (exponent, fraction) = ((bits >> 10 & 31) as i32, (bits & 1023) as f32);
            let size = match exponent {
                0 => fraction * 2_f32.powi(-24),
                31 if fraction == 0.0 => f32::INFINITY,
                31 => f32::NAN,
                _ => (1024.0 + fraction) * 2_f32.powi(exponent - 25),
            };
            Value::Float(if bits >> 15 == 0 { size } else { -size })
        }
        Format::Bfloat => Value::Float(f32::from_bits((bits as u32) << 16)),
        Format::Float => Value::Float(f32::from_bits(bits as u32)),
        Format::Double => Value::Double(f64::from_bits(bits)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(name: &str, formats: &[Format], words: [u64; 4]) -> String {
        let mut bytes = label(name, formats[0], &formats[1..]).into_bytes();
        bytes.resize(LABEL_WORDS * 8, 0);
        let label: Vec<_> = bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect();
        Found::read(&[&[1, 6], &words[..]].concat(), &label).unwrap().to_string()
    }

    #[test]
    fn a_nan_is_told_by_its_operands() {
        let made = read("mul", &[Format::Half; 3], [0x7fff, 0xfc00, 0, 0]);
        assert_eq!(made, "a NaN is made, in half: -inf * 0");
        let overflow = read("cvt", &[Format::Half, Format::Float], [0x7c00, 1e5_f32.to_bits().into(), 0, 0]);
        assert_eq!(overflow, "an infinity is made, in half: (half)100000");
        assert!(read("add", &[Format::Bfloat; 3], [0x7fff, 0x3fc0, 0x7fc0, 0]).ends_with("argument: 1.5 + NaN"));
        assert!(read("ld", &[Format::Double], [!0, 0x7f00, 0, 0]).contains("load of a double from 0x7f00"));
    }
}
