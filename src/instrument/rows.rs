//! The buffer that `--record` fills on the GPU, and its rows.
//!
//! The buffer's first word counts the passes, kept or not. A row is three words and then one for each value:
//!
//! | Word | From the lowest bit |
//! |---|---|
//! | 0 | launch (32 bits), block x (32) |
//! | 1 | block y (16), block z (16), thread x (11), thread y (11), thread z (10) |
//! | 2 | the site's location (16), then 3 bits for the kind of each value |

use std::fmt;

use super::{Hunt, filter};
use crate::base::threads::Index;

pub const BUFFER: &str = "cubreak_rows";
/// The function that gives a probe its row, with the first two words filled in, or null.
pub const NEW_ROW: &str = "cubreak_new_row";
pub const MAX_VALUES: usize = 16;
const HEAD_WORDS: usize = 3;
pub const DEFAULT_MAX_ROWS: u64 = 10_000_000;
/// The most GPU memory that one module's buffer takes. It grows with the rows that are asked for, up to `MAX_GROWTH` times.
const DEFAULT_BYTES: u64 = 256 << 20;
const MAX_GROWTH: u64 = 7;

pub fn row_bytes(values: usize) -> usize {
    (HEAD_WORDS + values) * 8
}

/// How many rows one launch can leave.
pub fn capacity(hunt: &Hunt) -> u64 {
    let wanted = hunt.max_rows.unwrap_or_default();
    let bytes = DEFAULT_BYTES * wanted.div_ceil(DEFAULT_MAX_ROWS).min(MAX_GROWTH);
    wanted.min(bytes / row_bytes(hunt.values.len()) as u64)
}

/// The buffer and [`NEW_ROW`].
pub(super) fn definitions(hunt: &Hunt) -> String {
    let (capacity, size) = (capacity(hunt), row_bytes(hunt.values.len()));
    let launch = format!("ld.volatile.global.u32 %cubreak_field, [{}]", filter::LAUNCH);
    let own = |register| format!("mov.u32 %cubreak_field, %{register}");
    let word = |offset: usize, fields: &[(String, u32)]| {
        let fields = fields.iter().map(|(read, shift)| {
            format!(
                "{read};\ncvt.u64.u32 %cubreak_part, %cubreak_field;\nshl.b64 %cubreak_part, %cubreak_part, {shift};\n\
                 or.b64 %cubreak_word, %cubreak_word, %cubreak_part;\n"
            )
        });
        let fields: String = fields.collect();
        format!("mov.u64 %cubreak_word, 0;\n{fields}st.u64 [%cubreak_row+{offset}], %cubreak_word;\n")
    };
    format!(
        ".weak .global .align 8 .b8 {BUFFER}[{}];\n\
         .func (.param .b64 func_retval0) {NEW_ROW}()\n{{\n\
         .reg .b64 %cubreak_row, %cubreak_word, %cubreak_part;\n.reg .b32 %cubreak_field;\n.reg .pred %cubreak_full;\n\
         mov.u64 %cubreak_row, 0;\natom.global.add.u64 %cubreak_part, [{BUFFER}], 1;\n\
         setp.ge.u64 %cubreak_full, %cubreak_part, {capacity};\n@%cubreak_full bra $cubreak_row;\n\
         mov.u64 %cubreak_row, {BUFFER};\ncvta.global.u64 %cubreak_row, %cubreak_row;\n\
         mad.lo.u64 %cubreak_row, %cubreak_part, {size}, %cubreak_row;\nadd.u64 %cubreak_row, %cubreak_row, 8;\n{}{}\
         $cubreak_row:\nst.param.b64 [func_retval0+0], %cubreak_row;\nret;\n}}\n",
        8 + capacity * size as u64,
        word(0, &[(launch, 0), (own("ctaid.x"), 32)]),
        word(
            8,
            &[("ctaid.y", 0), ("ctaid.z", 16), ("tid.x", 32), ("tid.y", 43), ("tid.z", 54)].map(|(r, s)| (own(r), s))
        ),
    )
}

/// One thread's pass over the line.
#[derive(Clone, Copy)]
pub struct Row<'a>(pub &'a [u8]);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Signed(i64),
    Unsigned(u64),
    Float(f32),
    Double(f64),
    Address(u64),
}

impl Row<'_> {
    fn word(self, at: usize) -> u64 {
        u64::from_le_bytes(self.0.as_chunks().0[at])
    }

    fn field(self, word: usize, shift: u32, bits: u32) -> u32 {
        (self.word(word) >> shift & ((1 << bits) - 1)) as u32
    }

    pub fn launch(self) -> u32 {
        self.field(0, 0, 32)
    }

    pub fn block(self) -> Index {
        Index([self.field(0, 32, 32), self.field(1, 0, 16), self.field(1, 16, 16)])
    }

    pub fn thread(self) -> Index {
        Index([self.field(1, 32, 11), self.field(1, 43, 11), self.field(1, 54, 10)])
    }

    pub fn location(self) -> usize {
        self.field(2, 0, 16) as usize
    }

    /// Sorts by launch, block and thread, with x running fastest.
    pub fn order(self) -> (u64, u64) {
        (self.word(0) << 32 | self.word(1) & 0xffff_ffff, self.word(0) & !0xffff_ffff | self.word(1) >> 32)
    }

    pub fn value(self, at: usize) -> Value {
        let bits = self.word(HEAD_WORDS + at);
        match self.field(2, 16 + 3 * at as u32, 3) {
            0 => Value::Signed(bits as i64),
            1 => Value::Unsigned(bits),
            2 => Value::Float(f32::from_bits(bits as u32)),
            3 => Value::Double(f64::from_bits(bits)),
            _ => Value::Address(bits),
        }
    }
}

impl Value {
    /// The nearest double.
    pub fn number(self) -> f64 {
        match self {
            Self::Signed(number) => number as f64,
            Self::Unsigned(number) | Self::Address(number) => number as f64,
            Self::Float(number) => number.into(),
            Self::Double(number) => number,
        }
    }

    /// Appends the shortest text that reads back as the same value.
    pub fn write_to(self, text: &mut String) {
        let mut real = |digits: &str| text.push_str(digits.strip_suffix(".0").unwrap_or(digits));
        match self {
            Self::Float(number) => real(zmij::Buffer::new().format(number)),
            Self::Double(number) => real(zmij::Buffer::new().format(number)),
            Self::Signed(number) => text.push_str(itoa::Buffer::new().format(number)),
            Self::Unsigned(number) => text.push_str(itoa::Buffer::new().format(number)),
            Self::Address(address) => text.push_str(&format!("{address:#x}")),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        self.write_to(&mut text);
        f.write_str(&text)
    }
}
