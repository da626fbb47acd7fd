//! Single- and double-precision instructions.

use super::{Form, Modifiers, NEAREST, Type, read_flushed};

pub fn form(name: &str, of: Type, modifiers: &mut Modifiers) -> Option<Form> {
    let is_approximate = modifiers.take("approx");
    let flushes = (of == Type::F32 || is_approximate) && modifiers.take("ftz");
    let inputs = ["a", "b", "c"].map(|input| read_flushed(of, input, flushes));
    let (count, result) = match of {
        _ if is_approximate => approximate(name, of, flushes, &inputs)?,
        Type::F32 => single(name, flushes, &inputs, modifiers)?,
        _ => double(name, &inputs, modifiers)?,
    };
    Form::new(&[of; 3][..count], result)
}

/// An operation that IEEE 754 defines: how many inputs it has, and its value.
fn rounded(name: &str, of: &str, [a, b, c]: &[String; 3], mode: &str) -> Option<(usize, String)> {
    let suffix = if of == "f32" { "f" } else { "" };
    let (count, nearest, operation) = match name {
        "add" => (2, format!("{a} + {b}"), format!("ADD, {a}, {b}, 0")),
        "sub" => (2, format!("{a} - {b}"), format!("ADD, {a}, -{b}, 0")),
        "mul" => (2, format!("{a} * {b}"), format!("MULTIPLY, {a}, {b}, 0")),
        "div" => (2, format!("{a} / {b}"), format!("DIVIDE, {a}, {b}, 0")),
        "rcp" => (1, format!("1 / {a}"), format!("DIVIDE, 1, {a}, 0")),
        "sqrt" => (1, format!("__builtin_sqrt{suffix}({a})"), format!("ROOT, {a}, 0, 0")),
        "fma" | "mad" => (3, format!("__builtin_fma{suffix}({a}, {b}, {c})"), format!("FUSED, {a}, {b}, {c}")),
        _ => return None,
    };
    Some(match mode {
        NEAREST => (count, nearest),
        mode => (count, format!("cubreak_round_{of}({mode}, {operation})")),
    })
}

fn single(name: &str, flushes: bool, inputs: &[String; 3], modifiers: &mut Modifiers) -> Option<(usize, String)> {
    let [a, b, c] = inputs;
    let (count, mut value) = match name {
        "copysign" => return Some((2, "(a & 0x80000000) | (b & 0x7fffffff)".into())),
        "neg" => (1, format!("-{a}")),
        "abs" => (1, format!("__builtin_fabsf({a})")),
        "min" | "max" => (2, format!("(f32){}", extreme(name, a, b, modifiers)?)),
        "div" if modifiers.take("full") => (2, format!("{a} / {b}")),
        _ => {
            let mode = modifiers.take_rounding().unwrap_or(NEAREST);
            let (count, value) = rounded(name, "f32", inputs, mode)?;
            let doubled = match name {
                "mul" | "div" | "fma" | "mad" => Some([format!("(2 * {a})"), b.clone(), format!("(2 * {c})")]),
                "rcp" => Some([format!("({a} / 2)"), b.clone(), c.clone()]),
                _ => None,
            };
            match doubled.filter(|_| flushes) {
                Some(doubled) => (count, format!("FLUSH_TINY({value}, {})", rounded(name, "f32", &doubled, mode)?.1)),
                None => (count, value),
            }
        }
    };
    if ["add", "sub", "mul", "fma", "mad"].contains(&name) && modifiers.take("sat") {
        value = format!("saturate({value})");
    }
    Some((count, single_result(&value, flushes)))
}

pub fn single_result(value: &str, flushes: bool) -> String {
    if flushes { format!("flush_f32(result_f32({value}))") } else { format!("result_f32({value})") }
}

/// `min` or `max` of two values that fit a double.
pub fn extreme(name: &str, a: &str, b: &str, modifiers: &mut Modifiers) -> Option<String> {
    let keeps_nan = u8::from(modifiers.take("NaN"));
    match (modifiers.take("xorsign"), modifiers.take("abs")) {
        (false, false) => Some(format!("{name}imum({a}, {b}, {keeps_nan})")),
        (true, true) => {
            let magnitude = format!("{name}imum(__builtin_fabs({a}), __builtin_fabs({b}), {keeps_nan})");
            Some(format!("with_sign_of_product({magnitude}, {a}, {b})"))
        }
        _ => None,
    }
}

fn double(name: &str, inputs: &[String; 3], modifiers: &mut Modifiers) -> Option<(usize, String)> {
    let [a, b, _] = inputs;
    let (count, value) = match name {
        "copysign" => return Some((2, "(a & 1ul << 63) | (b & ~(1ul << 63))".into())),
        "neg" => (1, format!("-{a}")),
        "abs" => (1, format!("__builtin_fabs({a})")),
        "min" | "max" => (2, format!("{name}imum({a}, {b}, 0)")),
        _ => rounded(name, "f64", inputs, modifiers.take_rounding().unwrap_or(NEAREST))?,
    };
    // A NaN among the inputs comes out again. The GPU looks for one in this order.
    let order = match (name, count) {
        (_, 1) => "a, a, a",
        ("div", _) => "a, b, b",
        (_, 2) => "b, a, a",
        _ => "b, c, a",
    };
    Some((count, format!("result_f64({value}, {order})")))
}

/// These give the correctly rounded value, where a GPU may be out in the last bits.
fn approximate(name: &str, of: Type, flushes: bool, [a, b, _]: &[String; 3]) -> Option<(usize, String)> {
    let value = match (name, of) {
        ("div", Type::F32) => return Some((2, single_result(&format!("divide_quickly({a}, {b})"), flushes))),
        ("rcp" | "rsqrt", Type::F64) if flushes => {
            return Some((1, format!("coarse_f64({})", function(name, &format!("high_word({a})"))?)));
        }
        ("rsqrt", Type::F64) => return Some((1, format!("result_f64({}, a, a, a)", function(name, a)?))),
        (_, Type::F32) => function(name, a)?,
        _ => return None,
    };
    Some((1, single_result(&value, flushes)))
}

/// The function that an `.approx` instruction approximates.
pub fn function(name: &str, a: &str) -> Option<String> {
    Some(match name {
        "rcp" => format!("1.0 / {a}"),
        "rsqrt" => format!("1 / __builtin_sqrt({a})"),
        "ex2" => format!("__builtin_exp2({a})"),
        "lg2" => format!("__builtin_log2({a})"),
        "sqrt" | "sin" | "cos" | "tanh" => format!("__builtin_{name}({a})"),
        _ => return None,
    })
}
