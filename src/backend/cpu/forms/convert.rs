//! `cvt`.

use super::{Form, Modifiers, NEAREST, Type, element, float::single_result, format_of, read, read_flushed, rounding};

pub fn form(modifiers: &mut Modifiers) -> Option<Form> {
    let (to, from) = (modifiers.take_type()?, modifiers.take_type()?);
    if from == Type::Predicate || element(from) != from {
        return None;
    }
    if to.is_integer() && from.is_integer() {
        return Form::new(&[from], between_integers(to, from, modifiers.take("sat")));
    }
    let flushes = (to == Type::F32 || from == Type::F32) && modifiers.take("ftz");
    let whole = modifiers.take_with(|name| rounding(name.strip_suffix('i')?));
    let value = |input: &str| {
        let value = read_flushed(from, input, flushes && from == Type::F32 && to != Type::F16);
        whole.map_or(value.clone(), |mode| format!("round_to_whole({value}, {mode})"))
    };
    let saturates = modifiers.take("sat");
    if to.is_integer() {
        let kind = if to.is_signed() { "signed" } else { "unsigned" };
        let result = format!("to_{kind}({}, {}, {})", value("a"), to.bits(), u8::from(from == Type::F64));
        return whole.and(Form::new(&[from], result));
    }

    let mode = modifiers.take_rounding().unwrap_or(NEAREST);
    let limited = |value: String| if saturates { format!("saturate({value})") } else { value };
    let rounded = |of: &str, scale: &str| match mode {
        NEAREST => format!("({of})({scale}{})", value("a")),
        _ => format!("cubreak_convert_{of}({mode}, {scale}{})", value("a")),
    };
    let single = match flushes && from == Type::F64 {
        true => format!("FLUSH_TINY({}, {})", rounded("f32", ""), rounded("f32", "2 * ")),
        false => rounded("f32", ""),
    };
    match (to, from) {
        (Type::F32, Type::F64) if !saturates => {
            let result = format!("single_of_double({single}, a)");
            Form::new(&[from], if flushes { format!("flush_f32({result})") } else { result })
        }
        (Type::F32, Type::Bf16) if !saturates && !flushes => Form::new(&[from], "(u32)(a << 16)"),
        (Type::F32, _) => Form::new(&[from], single_result(&limited(single), flushes)),
        (Type::F64, Type::F32) if flushes && !saturates => {
            Form::new(&[from], format!("from_f64(to_f32({}))", single_result(&value("a"), true)))
        }
        (Type::F64, Type::F64) if !saturates => Form::new(&[from], format!("result_f64({}, a, a, a)", value("a"))),
        (Type::F64, _) => Form::new(&[from], format!("from_f64({})", limited(rounded("f64", "")))),
        _ => {
            let format = format_of(to)?;
            let (is_rectified, stays_finite) = (modifiers.take("relu"), modifiers.take("satfinite"));
            let narrowed = |input: &str| {
                let value = match from.is_integer() || !saturates {
                    true => value(input),
                    false => limited(value(input)),
                };
                let value = if is_rectified { format!("rectify({value})") } else { value };
                let mut bits = format!("cubreak_narrow({value}, {format}, {mode})");
                if from.is_integer() && saturates {
                    bits = format!("cubreak_narrow(saturate(widen({bits}, {format})), {format}, NEAREST)");
                }
                if from == Type::F64 && !saturates {
                    bits = format!("half_of_double({bits}, a, {format})");
                }
                if stays_finite { format!("keep_finite({bits}, {format})") } else { bits }
            };
            match element(to) == to {
                true => Form::new(&[from], narrowed("a")),
                false => Form::new(&[from; 2], format!("pack_halves({}, {})", narrowed("b"), narrowed("a"))),
            }
        }
    }
}

/// The result is extended, since its register may be wider than its type.
fn between_integers(to: Type, from: Type, saturates: bool) -> String {
    let value = read(from, "a");
    if !saturates {
        return read(to, &value);
    }
    let (low, high) = match to {
        Type::Signed(bits) => (format!("-((s128)1 << {})", bits - 1), format!("((s128)1 << {}) - 1", bits - 1)),
        _ => ("0".into(), format!("((s128)1 << {}) - 1", to.bits())),
    };
    format!("clamp({value}, {low}, {high})")
}
