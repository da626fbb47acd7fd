//! Comparisons and selections.

use super::{Form, Modifiers, Type, each_half, element, read, read_flushed};

pub fn form(name: &str, modifiers: &mut Modifiers) -> Option<Form> {
    let first = modifiers.take_type()?;
    match name {
        "selp" => Form::new(&[first, first, Type::Predicate], "c & 1 ? a : b"),
        "slct" => {
            let tested = modifiers.take_type()?;
            let c = read_flushed(tested, "c", tested == Type::F32 && modifiers.take("ftz"));
            Form::new(&[first, first, tested], format!("{c} >= 0 ? a : b"))
        }
        "testp" => test(first, modifiers),
        "setp" => {
            let comparison = Comparison::of(first, modifiers)?;
            let second = match element(first) == first {
                true => comparison.holds("!", "a", "b"),
                false => comparison.holds("", "(a >> 16)", "(b >> 16)"),
            };
            Some(Form { second: Some(second), ..Form::new(&comparison.inputs(), comparison.holds("", "a", "b"))? })
        }
        _ => {
            let of = modifiers.take_type()?;
            let comparison = Comparison::of(of, modifiers)?;
            let truth = match element(first) {
                Type::F32 => "0x3f800000",
                Type::F16 => "0x3c00",
                Type::Bf16 => "0x3f80",
                _ if element(of) != of || first.bits() == 16 => "0xffff",
                _ => "0xffffffff",
            };
            let result = each_half(of, |[a, b, _]| format!("{} ? {truth} : 0", comparison.holds("", a, b)));
            Form::new(&comparison.inputs(), result)
        }
    }
}

fn test(of: Type, modifiers: &mut Modifiers) -> Option<Form> {
    let a = matches!(of, Type::F32 | Type::F64).then(|| read(of, "a"))?;
    let result = modifiers.take_with(|class| match class {
        "finite" => Some(format!("__builtin_isfinite({a}) != 0")),
        "infinite" => Some(format!("__builtin_isinf({a}) != 0")),
        "number" => Some(format!("!__builtin_isnan({a})")),
        "notanumber" => Some(format!("__builtin_isnan({a}) != 0")),
        "normal" => Some(format!("__builtin_isnormal({a}) || {a} == 0")),
        "subnormal" => Some(format!("__builtin_isfinite({a}) && !__builtin_isnormal({a}) && {a} != 0")),
        _ => None,
    })?;
    Form::new(&[of], result)
}

struct Comparison {
    of: Type,
    /// With `X` and `Y` for the operands.
    test: &'static str,
    flushes: bool,
    /// The operator that joins the outcome to the predicate `c`.
    join: Option<char>,
}

impl Comparison {
    fn of(of: Type, modifiers: &mut Modifiers) -> Option<Self> {
        let test = modifiers.take_with(|name| {
            Some(match (name, of.is_integer()) {
                ("eq", _) => "X == Y",
                ("ne", true) | ("neu", false) => "X != Y",
                ("lt", _) => "X < Y",
                ("le", _) => "X <= Y",
                ("gt", _) => "X > Y",
                ("ge", _) => "X >= Y",
                _ if of.is_signed() => return None,
                ("lo", true) => "X < Y",
                ("ls", true) => "X <= Y",
                ("hi", true) => "X > Y",
                ("hs", true) => "X >= Y",
                ("ne", false) => "X < Y || X > Y",
                ("equ", false) => "!(X < Y || X > Y)",
                ("ltu", false) => "!(X >= Y)",
                ("leu", false) => "!(X > Y)",
                ("gtu", false) => "!(X <= Y)",
                ("geu", false) => "!(X < Y)",
                ("num", false) => "!__builtin_isunordered(X, Y)",
                ("nan", false) => "__builtin_isunordered(X, Y)",
                _ => return None,
            })
        })?;
        let join = modifiers.take_any(&["and", "or", "xor"]).map(|name| match name {
            "and" => '&',
            "or" => '|',
            _ => '^',
        });
        let flushes = matches!(element(of), Type::F32 | Type::F16) && modifiers.take("ftz");
        Some(Self { of, test, flushes, join })
    }

    fn inputs(&self) -> Vec<Type> {
        [self.of; 2].into_iter().chain(self.join.map(|_| Type::Predicate)).collect()
    }

    /// `negation` is `!` or nothing.
    fn holds(&self, negation: &str, a: &str, b: &str) -> String {
        let [a, b] = [a, b].map(|input| read_flushed(element(self.of), input, self.flushes));
        let test = format!("({negation}({}))", self.test.replace('X', &a).replace('Y', &b));
        self.join.map_or(test.clone(), |join| format!("({test} {join} (c & 1))"))
    }
}
