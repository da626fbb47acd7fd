//! What each arithmetic instruction computes, as a C expression over `runtime/arithmetic.h`.
//!
//! Every modifier must be taken by the code that gives it a meaning. One that is left over refuses the instruction.

mod compare;
mod convert;
mod float;
mod half;
mod integer;

use super::ptx::Type;

/// The modifiers of an opcode that have not been given a meaning yet.
pub struct Modifiers<'t>(Vec<&'t str>);

impl<'t> Modifiers<'t> {
    /// Splits an opcode into its mnemonic and the rest.
    pub fn of(opcode: &'t str) -> (&'t str, Self) {
        let mut words = opcode.split('.');
        (words.next().unwrap_or_default(), Self(words.collect()))
    }

    pub fn take(&mut self, name: &str) -> bool {
        self.take_any(&[name]).is_some()
    }

    pub fn take_any(&mut self, names: &[&str]) -> Option<&'t str> {
        self.take_with(|word| names.contains(&word).then_some(word))
    }

    /// Takes the first that `meaning` knows.
    pub fn take_with<T>(&mut self, meaning: impl Fn(&'t str) -> Option<T>) -> Option<T> {
        let (at, found) = self.0.iter().enumerate().find_map(|(at, word)| Some((at, meaning(word)?)))?;
        self.0.remove(at);
        Some(found)
    }

    pub fn take_type(&mut self) -> Option<Type> {
        self.take_with(Type::named)
    }

    pub fn are_all_taken(&self) -> bool {
        self.0.is_empty()
    }

    /// The rounding mode, as C names it.
    fn take_rounding(&mut self) -> Option<&'static str> {
        self.take_with(rounding)
    }
}

fn rounding(name: &str) -> Option<&'static str> {
    Some(match name {
        "rn" => NEAREST,
        "rz" => "TOWARD_ZERO",
        "rm" => "DOWNWARD",
        "rp" => "UPWARD",
        _ => return None,
    })
}

const NEAREST: &str = "NEAREST";
const U32: Type = Type::Unsigned(32);

/// An instruction that computes its destination from its other operands, which are `a`, `b`, `c` and so on.
#[derive(Default)]
pub struct Form {
    pub inputs: Vec<Type>,
    pub result: String,
    /// What the `q` of a destination `p|q` gets.
    pub second: Option<String>,
    /// Whether the carry flag follows the inputs.
    pub reads_carry: bool,
    pub carry: Option<String>,
}

impl Form {
    fn new(inputs: &[Type], result: impl Into<String>) -> Option<Self> {
        Some(Self { inputs: inputs.to_vec(), result: result.into(), ..Self::default() })
    }
}

/// `None` if the instruction is not arithmetic, or not supported.
pub fn form(opcode: &str, inputs: usize) -> Option<Form> {
    let (name, mut modifiers) = Modifiers::of(opcode);
    let modifiers = &mut modifiers;
    let form = match name {
        "cvt" => convert::form(modifiers),
        "set" | "setp" | "selp" | "slct" | "testp" => compare::form(name, modifiers),
        _ => match modifiers.take_type()? {
            of @ (Type::F32 | Type::F64) => float::form(name, of, modifiers),
            of @ (Type::F16 | Type::F16x2 | Type::Bf16 | Type::Bf16x2) => half::form(name, of, modifiers),
            Type::Predicate => integer::logic(name),
            of => integer::form(name, of, modifiers),
        },
    };
    form.filter(|form| modifiers.are_all_taken() && form.inputs.len() == inputs)
}

/// What an atomic operation stores, given the old value `a` and the operands `b` and `c`.
pub fn atomic(modifiers: &mut Modifiers, of: Type) -> Option<Form> {
    let name = modifiers.take_any(&["add", "min", "max", "and", "or", "xor", "exch", "cas", "inc", "dec"])?;
    let [a, b] = ["a", "b"].map(|input| read(of, input));
    match (name, of) {
        ("add", Type::F32) => Form::new(&[of; 2], "atomic_add_f32(a, b, is_shared(c))"),
        ("add", Type::F64) => Form::new(&[of; 2], "atomic_add_f64(a, b, is_shared(c))"),
        ("add", _) if modifiers.take("noftz") => half::form(name, of, &mut Modifiers(Vec::new())),
        _ if !of.is_integer() => None,
        ("exch", _) => Form::new(&[of; 2], b),
        ("cas", _) => Form::new(&[of; 3], format!("{a} == {b} ? c : a")),
        ("inc", U32) => Form::new(&[of; 2], format!("{a} >= {b} ? 0 : {a} + 1")),
        ("dec", U32) => Form::new(&[of; 2], format!("{a} == 0 || {a} > {b} ? {b} : {a} - 1")),
        _ => integer::form(name, of, &mut Modifiers(Vec::new())),
    }
}

/// An input as a C value of its type.
fn read(of: Type, input: &str) -> String {
    match of {
        Type::Predicate => format!("({input} & 1)"),
        Type::Signed(bits) => format!("(s{bits}){input}"),
        Type::F32 => format!("to_f32({input})"),
        Type::F64 => format!("to_f64({input})"),
        Type::F16 => format!("widen({input}, F16)"),
        Type::Bf16 => format!("widen({input}, BF16)"),
        _ => format!("(u{}){input}", of.bits()),
    }
}

/// As [`read`], with a subnormal taken for zero if `flushes`.
fn read_flushed(of: Type, input: &str, flushes: bool) -> String {
    match of {
        Type::F32 if flushes => read(of, &format!("flush_f32({input})")),
        Type::F64 if flushes => read(of, &format!("flush_f64({input})")),
        Type::F16 if flushes => read(of, &format!("flush_half({input}, F16)")),
        Type::Bf16 if flushes => read(of, &format!("flush_half({input}, BF16)")),
        _ => read(of, input),
    }
}

/// The type of each half of a packed pair.
fn element(of: Type) -> Type {
    match of {
        Type::F16x2 => Type::F16,
        Type::Bf16x2 => Type::Bf16,
        _ => of,
    }
}

/// Applies `one` to the inputs, or to each half of them if they are packed pairs.
fn each_half(of: Type, one: impl Fn([&str; 3]) -> String) -> String {
    let low = one(["a", "b", "c"]);
    match element(of) == of {
        true => low,
        false => format!("pack_halves({low}, {})", one(["(a >> 16)", "(b >> 16)", "(c >> 16)"])),
    }
}

/// The C name of a 16-bit format.
fn format_of(of: Type) -> Option<&'static str> {
    match element(of) {
        Type::F16 => Some("F16"),
        Type::Bf16 => Some("BF16"),
        _ => None,
    }
}
