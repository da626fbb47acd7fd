//! Instructions on half and bf16 values, alone or in packed pairs. Each is worked out in double precision.

use super::{Form, Modifiers, Type, each_half, element, float, format_of, read_flushed};

pub fn form(name: &str, of: Type, modifiers: &mut Modifiers) -> Option<Form> {
    let format = format_of(of)?;
    let flushes = modifiers.take("ftz");
    // The inputs are `X`, `Y` and `Z` until it is known which half is meant.
    let (count, mut value) = match name {
        "add" => (2, "fused_to_odd(X, 1, Y)".into()),
        "sub" => (2, "fused_to_odd(X, 1, -Y)".into()),
        "mul" => (2, "X * Y".into()),
        "fma" => (3, "fused_to_odd(X, Y, Z)".into()),
        "neg" => (1, "-X".into()),
        "abs" => (1, "__builtin_fabs(X)".into()),
        "min" | "max" => (2, float::extreme(name, "X", "Y", modifiers)?),
        "ex2" | "tanh" if modifiers.take("approx") => (1, float::function(name, "X")?),
        _ => return None,
    };
    if ["add", "sub", "mul", "fma"].contains(&name) {
        modifiers.take("rn");
        match modifiers.take_any(&["sat", "relu"]) {
            Some("sat") => value = format!("saturate({value})"),
            Some(_) => value = format!("rectify({value})"),
            None => {}
        }
    }
    let result = each_half(of, |inputs| {
        let [a, b, c] = inputs.map(|input| read_flushed(element(of), input, flushes));
        let value = value.replace('X', &a).replace('Y', &b).replace('Z', &c);
        match flushes {
            true => format!("narrow_flushed({value}, {format})"),
            false => format!("cubreak_narrow({value}, {format}, NEAREST)"),
        }
    });
    Form::new(&[of; 3][..count], result)
}
