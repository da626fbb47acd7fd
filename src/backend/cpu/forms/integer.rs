//! Integer, bit and predicate instructions.

use super::{Form, Modifiers, Type, U32, read};

const S32: Type = Type::Signed(32);

pub fn logic(name: &str) -> Option<Form> {
    let (count, result) = match name {
        "and" => (2, "a & b & 1"),
        "or" => (2, "(a | b) & 1"),
        "xor" => (2, "(a ^ b) & 1"),
        "not" => (1, "~a & 1"),
        _ => return None,
    };
    Form::new(&[Type::Predicate; 2][..count], result)
}

pub fn form(name: &str, of: Type, modifiers: &mut Modifiers) -> Option<Form> {
    let (bits, is_signed) = (of.bits(), u8::from(of.is_signed()));
    let [a, b] = ["a", "b"].map(|input| read(of, input));
    let unsigned = |expression: &str| format!("(u{bits})({expression})");
    let alike = |count: usize, result: String| Form::new(&[of; 3][..count], result);
    match name {
        "addc" | "subc" | "madc" if bits < 32 => None,
        "add" | "sub" | "addc" | "subc" => sum(name, of, modifiers),
        "mul" | "mad" | "madc" | "mul24" | "mad24" => product(name, of, modifiers),
        "div" | "rem" => {
            let wide = if of.is_signed() { "signed" } else { "unsigned" };
            alike(2, unsigned(&format!("{name}_{wide}({a}, {b})")))
        }
        "neg" => alike(1, unsigned("-a")),
        "abs" => alike(1, unsigned(&format!("{a} < 0 ? -a : a"))),
        "min" | "max" => {
            let chosen = format!("({a} {} {b} ? {a} : {b})", if name == "min" { '<' } else { '>' });
            let is_clamped = of == S32 && modifiers.take("relu");
            alike(2, unsigned(&if is_clamped { format!("{chosen} < 0 ? 0 : {chosen}") } else { chosen }))
        }
        "sad" => alike(3, unsigned(&format!("c + ({a} < {b} ? b - a : a - b)"))),
        "and" => alike(2, unsigned("a & b")),
        "or" => alike(2, unsigned("a | b")),
        "xor" => alike(2, unsigned("a ^ b")),
        "not" => alike(1, unsigned("~a")),
        "cnot" => alike(1, format!("{a} == 0")),
        "shl" => Form::new(&[of, U32], format!("(u32)b >= {bits} ? 0 : {}", unsigned("a << (u32)b"))),
        "shr" if of.is_signed() => {
            Form::new(&[of, U32], unsigned(&format!("{a} >> ((u32)b >= {bits} ? {bits} - 1 : (u32)b)")))
        }
        "shr" => Form::new(&[of, U32], format!("(u32)b >= {bits} ? 0 : {a} >> (u32)b")),
        "popc" => alike(1, format!("__builtin_popcountll({a})")),
        "clz" => alike(1, format!("{bits} - bit_length({a})")),
        "brev" => alike(1, format!("reverse_bits(a) >> (64 - {bits})")),
        "bfind" => {
            let gives_shift = u8::from(modifiers.take("shiftamt"));
            alike(1, format!("find_top_bit({a}, {bits}, {is_signed}, {gives_shift})"))
        }
        "bfe" => Form::new(&[of, U32, U32], unsigned(&format!("extract_field({a}, b, c, {bits}, {is_signed})"))),
        "bfi" => Form::new(&[of, of, U32, U32], unsigned(&format!("insert_field(a, b, c, d, {bits})"))),
        _ if bits == 32 => word_form(name, of, modifiers),
        _ => None,
    }
}

/// The instructions that exist only for 32 bits.
fn word_form(name: &str, of: Type, modifiers: &mut Modifiers) -> Option<Form> {
    let is_signed = u8::from(of.is_signed());
    let mut amount = |input: &str| match modifiers.take_any(&["clamp", "wrap"])? {
        "clamp" => Some(format!("((u32){input} > 32 ? 32 : (u32){input})")),
        _ => Some(format!("({input} & 31)")),
    };
    match name {
        "shf" => {
            let (amount, both) = (amount("c")?, "(b << 32 | (u32)a)");
            let result = match modifiers.take_any(&["l", "r"])? {
                "l" => format!("{both} << {amount} >> 32"),
                _ => format!("(u32)({both} >> {amount})"),
            };
            Form::new(&[of; 3], result)
        }
        "szext" => Form::new(&[of, U32], format!("(u32)extract_field((u32)a, 0, {}, 32, {is_signed})", amount("b")?)),
        "bmsk" => {
            let is_clamped = u8::from(modifiers.take_any(&["clamp", "wrap"])? == "clamp");
            Form::new(&[of; 2], format!("bit_mask(a, b, {is_clamped})"))
        }
        "fns" => Form::new(&[of; 3], "find_nth_bit(a, b, c)"),
        "lop3" => Form::new(&[of; 4], "look_up_bits(a, b, c, d)"),
        "prmt" => {
            // Each mode is four fixed selectors, of which the low bits of `c` choose one.
            let selectors: Option<u64> = modifiers.take_with(|mode| match mode {
                "f4e" => Some(0x6543_5432_4321_3210),
                "b4e" => Some(0x0123_7012_6701_5670),
                "rc8" => Some(0x3333_2222_1111_0000),
                "ecl" => Some(0x3333_3222_3211_3210),
                "ecr" => Some(0x3210_2210_1110_0000),
                "rc16" => Some(0x3232_1010_3232_1010),
                _ => None,
            });
            let selector = selectors.map_or("c".into(), |table| format!("{table:#x}ul >> (c & 3) * 16"));
            Form::new(&[of; 3], format!("permute_bytes(a, b, {selector})"))
        }
        "dp4a" | "dp2a" => {
            let other = u8::from(modifiers.take_type().filter(|other| other.bits() == 32)?.is_signed());
            let (width, b) = match name {
                "dp4a" => (8, "b"),
                _ => (16, if modifiers.take_any(&["lo", "hi"])? == "lo" { "b" } else { "b >> 16" }),
            };
            Form::new(&[of; 3], format!("(u32)(c + dot_product(a, {width}, {is_signed}, {b}, {other}))"))
        }
        _ => None,
    }
}

fn sum(name: &str, of: Type, modifiers: &mut Modifiers) -> Option<Form> {
    let (bits, sign) = (of.bits(), if name.starts_with("add") { '+' } else { '-' });
    if name.len() == 3 && of == S32 && modifiers.take("sat") {
        return Form::new(&[of; 2], format!("saturate_s32((s64)(s32)a {sign} (s32)b)"));
    }
    let reads_carry = name.ends_with('c');
    // A GPU subtracts by adding the complement, so its flag is set when there is no borrow.
    let (b, carried) = match (sign, reads_carry) {
        ('+', false) => ("b", "0"),
        ('+', true) => ("b", "(c & 1)"),
        (_, false) => ("~b", "1"),
        (_, true) => ("~b", "(c & 1)"),
    };
    let carry = modifiers.take("cc").then(|| format!("((u128)(u{bits})a + (u{bits}){b} + {carried}) >> {bits}"));
    let result = if reads_carry { format!("(u{bits})(a + {b} + {carried})") } else { format!("(u{bits})(a {sign} b)") };
    Some(Form { reads_carry, carry, ..Form::new(&[of; 2], result)? })
}

fn product(name: &str, of: Type, modifiers: &mut Modifiers) -> Option<Form> {
    let (bits, sign) = (of.bits(), if of.is_signed() { 's' } else { 'u' });
    let is_narrow = name.ends_with("24");
    let [a, b] = ["a", "b"].map(|input| match is_narrow {
        true => format!("(({sign}32)({input} << 8) >> 8)"),
        false => read(of, input),
    });
    let whole = format!("({sign}{}){a} * {b}", if bits == 64 { 128 } else { 64 });
    let (width, product) = match modifiers.take_any(&["lo", "hi", "wide"])? {
        "lo" if !is_narrow => (bits, "a * b".into()),
        "lo" => (bits, whole),
        "hi" => (bits, format!("{whole} >> {}", if is_narrow { 16 } else { bits })),
        _ if bits < 64 && !is_narrow => (bits * 2, whole),
        _ => return None,
    };
    let product = format!("(u{width})({product})");
    if name.starts_with("mul") {
        return Form::new(&[of; 2], product);
    }
    let inputs = [of, of, Type::Bits(width)];
    if of == S32 && name != "madc" && modifiers.take("sat") {
        return Form::new(&inputs, format!("saturate_s32((s64)(s32){product} + (s32)c)"));
    }
    let reads_carry = name == "madc";
    let carried = if reads_carry { " + (d & 1)" } else { "" };
    let carry = modifiers.take("cc").then(|| format!("((u128){product} + (u{width})c{carried}) >> {width} & 1"));
    Some(Form { reads_carry, carry, ..Form::new(&inputs, format!("(u{width})({product} + c{carried})"))? })
}
