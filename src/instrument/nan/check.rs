//! The code around an operation that traps if its result is a NaN.

use super::{
    Format, Sought,
    found::{self, HEAD_WORDS, LABEL_WORDS, MET, MODE, QUIET, VARIABLE},
    operations::{Operand, Operation, REDONE},
};
use crate::instrument::{Hunt, filter};

/// Writes the checks of one module.
pub struct Checks<'a> {
    hunt: &'a Hunt,
    /// Whether a NaN that was already in an operand stops too. It can only have come from code that is not checked.
    stops_at_use: bool,
    labels: Vec<String>,
    count: usize,
}

impl<'a> Checks<'a> {
    pub fn new(hunt: &'a Hunt, stops_at_use: bool) -> Self {
        Self { hunt, stops_at_use, labels: Vec::new(), count: 0 }
    }

    /// An item of a function, followed by the checks of its operations.
    pub fn around(&mut self, item: &str, operations: &[Operation]) -> String {
        // An operand that the result overwrites is copied first.
        let first = operations[0].result;
        let is_overwritten = |operand: &Operand| operand.text == first.text;
        if !operations.iter().flat_map(|operation| &operation.operands).any(is_overwritten) || item == "}" {
            return operations.iter().fold(format!("{item}\n"), |code, operation| code + &self.check(operation));
        }
        let width = first.format.width() * if first.lane.is_some() { 2 } else { 1 };
        let mut code =
            format!("{{\n.reg .b{width} %cubreak_was;\nmov.b{width} %cubreak_was, {};\n{item}\n", first.text);
        for mut operation in operations.iter().cloned() {
            let overwritten = operation.operands.iter_mut().filter(|operand| is_overwritten(operand));
            overwritten.for_each(|operand| operand.text = "%cubreak_was");
            code += &self.check(&operation);
        }
        code + "}\n"
    }

    fn check(&mut self, operation: &Operation) -> String {
        self.count += 1;
        let (clean, trap) = (format!("$cubreak_clean_{}", self.count), format!("$cubreak_trap_{}", self.count));
        let with_infinity = self.hunt.nan == Some(Sought::NanOrInfinity);
        let mut code = String::from(
            "{\n.reg .pred %cubreak_is;\n.reg .b16 %cubreak_16, %cubreak_rest16;\n\
             .reg .b32 %cubreak_32, %cubreak_rest32;\n.reg .b64 %cubreak_64;\n",
        );
        if let Some(predicate) = operation.predicate {
            code += &format!("{} bra {clean};\n", predicate.replace('@', "@!").replace("!!", ""));
        }
        if let Some(opcode) = operation.redone_by {
            let (first, last) = (operation.operands[0], operation.operands[operation.operands.len() - 1]);
            let width = first.format.width();
            code += &format!(".reg .f{width} {REDONE};\n{opcode}.f{width} {REDONE}, {}, {};\n", first.text, last.text);
        }
        code += &format!("{}@!%cubreak_is bra {clean};\n", test(operation.result, with_infinity));
        code.extend(operation.earlier.iter().map(|earlier| self.check(earlier)));

        if self.stops_at_use {
            code += &format!("{}@%cubreak_is bra {trap};\n", test(operation.result, false));
        }
        let skip_if_any = |with_infinity| -> String {
            let skip = |&operand| format!("{}@%cubreak_is bra {clean};\n", test(operand, with_infinity));
            operation.operands.iter().map(skip).collect()
        };
        if !self.stops_at_use {
            code += &format!("{}{}@%cubreak_is bra {trap};\n", skip_if_any(false), test(operation.result, false));
        }
        if with_infinity {
            code += &skip_if_any(true);
        }

        code += &format!("{trap}:\n{}", filter::skip_others(self.hunt, &clean));
        if let Some((address, is_generic)) = operation.load.filter(|(address, _)| address.starts_with("%rd")) {
            let (base, offset) = address.split_once('+').unwrap_or((address, "0"));
            code += &format!("add.s64 %cubreak_64, {base}, {offset};\n");
            // The program's own scratch memory may hold anything before it is written.
            for space in ["local", "shared"].into_iter().filter(|_| is_generic) {
                code += &format!("isspacep.{space} %cubreak_is, %cubreak_64;\n@%cubreak_is bra {clean};\n");
            }
        } else if operation.load.is_some() {
            code += "mov.b64 %cubreak_64, 0;\n";
        }
        for swap in [format!("[{MODE}], {QUIET}, {MET}"), format!("[{VARIABLE}], 0, 1")] {
            code += &filter::skip_unless(&format!("atom.global.cas.b32 %cubreak_number, {swap}"), 0, &clean);
        }
        let store =
            |word: usize, width| format!("st.volatile.global.b{width} [{VARIABLE}+{}], %cubreak_{width};\n", word * 8);
        if operation.load.is_some() {
            code += &store(found::OPERANDS, 64);
        }
        let operands = operation.operands.iter().copied().zip(found::OPERANDS..);
        for (operand, word) in operands.chain([(operation.result, found::RESULT)]) {
            code += &(fetch(operand) + &store(word, operand.format.width()));
        }
        code += &format!("mov.b32 %cubreak_32, {};\n{}", self.label(operation), store(found::LABEL, 32));
        // The store after the trap also keeps the thread's address on this line.
        code + &format!("membar.gl;\nbrkpt;\nmov.b32 %cubreak_32, 2;\n{}}}\n{clean}:\n", store(0, 32))
    }

    /// The position, in words, of the text that says what an operation is.
    fn label(&mut self, operation: &Operation) -> usize {
        let formats: Vec<_> = operation.operands.iter().map(|operand| operand.format).collect();
        let label = found::label(&operation.name, operation.result.format, &formats);
        let at = self.labels.iter().position(|known| *known == label).unwrap_or_else(|| {
            self.labels.push(label);
            self.labels.len() - 1
        });
        HEAD_WORDS + at * LABEL_WORDS
    }

    /// The module's variables.
    pub fn definition(&self) -> String {
        let mut bytes = vec![0; HEAD_WORDS * 8];
        for label in &self.labels {
            bytes.extend(label.bytes().chain(std::iter::repeat(0)).take(LABEL_WORDS * 8));
        }
        let words: Vec<_> =
            bytes.as_chunks().0.iter().map(|word| format!("{:#x}", u64::from_le_bytes(*word))).collect();
        let (count, words) = (words.len(), words.join(","));
        format!(".weak .global .align 4 .u32 {MODE};\n.global .align 8 .u64 {VARIABLE}[{count}] = {{{words}}};\n")
    }
}

/// Puts an operand's bits in the register of its width.
fn fetch(Operand { text, format, lane }: Operand) -> String {
    let width = format.width();
    let (own, rest) = (format!("%cubreak_{width}"), format!("%cubreak_rest{width}"));
    match lane {
        None if text.starts_with(|c: char| c.is_ascii_digit() || c == '-') && width > 16 => {
            format!("mov.f{width} {own}, {text};\n")
        }
        None => format!("mov.b{width} {own}, {text};\n"),
        Some(0) => format!("mov.b{} {{{own}, {rest}}}, {text};\n", width * 2),
        Some(_) => format!("mov.b{} {{{rest}, {own}}}, {text};\n", width * 2),
    }
}

/// Sets `%cubreak_is` if an operand is a NaN, or perhaps an infinity.
fn test(operand: Operand, with_infinity: bool) -> String {
    let (text, width) = (operand.text, operand.format.width());
    if matches!(operand.format, Format::Float | Format::Double) && operand.lane.is_none() && !with_infinity {
        return format!("setp.nan.f{width} %cubreak_is, {text}, {text};\n");
    }
    format!(
        "{}and.b{width} %cubreak_{width}, %cubreak_{width}, {:#x};\nsetp.{}.u{width} %cubreak_is, %cubreak_{width}, {:#x};\n",
        fetch(operand),
        u64::MAX >> (65 - width),
        if with_infinity { "ge" } else { "gt" },
        operand.format.infinity()
    )
}
