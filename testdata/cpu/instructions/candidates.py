"""Every combination of an instruction's modifiers, whether PTX has it or not. `forms.py --list` asks ptxas."""

import re
from itertools import product

SIGNED, UNSIGNED, BITS = "s16|s32|s64", "u16|u32|u64", "b16|b32|b64"
INTEGERS = f"{SIGNED}|{UNSIGNED}"
HALVES = "f16|f16x2|bf16|bf16x2"
FLOATS = f"f32|f64|{HALVES}"
ROUNDING = "|rn|rz|rm|rp"
CONVERTED = f"s8|u8|{INTEGERS}|f16|bf16|f32|f64"
TESTS = "eq|ne|lt|le|gt|ge|lo|ls|hi|hs|equ|neu|ltu|leu|gtu|geu|num|nan"

# Each word is a choice, which may be empty.
PATTERNS = [
    f"add|sub|addc|subc |cc|sat {INTEGERS}",
    f"mul|mad|madc|mul24|mad24 lo|hi|wide |cc|sat {INTEGERS}",
    f"div|rem|neg|abs|sad {INTEGERS}",
    f"min|max |relu {INTEGERS}",
    f"and|or|xor|not|cnot|popc|clz|brev|bfi|fns|lop3|shl {BITS}|pred",
    f"shr {BITS}|{INTEGERS}",
    f"bfe {INTEGERS}",
    f"bfind |shiftamt {INTEGERS}",
    "shf l|r clamp|wrap b32",
    "szext|bmsk clamp|wrap b32|u32|s32",
    "prmt b32 |f4e|b4e|rc8|ecl|ecr|rc16",
    "dp4a|dp2a |lo|hi u32|s32 u32|s32",
    f"add|sub|mul|fma|mad {ROUNDING} |ftz |sat|relu {FLOATS}",
    f"div|rcp|sqrt|rsqrt|sin|cos|lg2|ex2|tanh rn|rz|rm|rp|approx|full |ftz {FLOATS}",
    f"neg|abs|copysign |ftz {FLOATS}",
    f"min|max |ftz |NaN |xorsign.abs {FLOATS}",
    "testp finite|infinite|number|notanumber|normal|subnormal f32|f64",
    f"selp {BITS}|{INTEGERS}|f32|f64",
    "slct |ftz b16|u32|s64|f32|f64 s32|f32",
    f"setp {TESTS} |ftz {BITS}|{INTEGERS}|{FLOATS}",
    "setp lt and|or|xor s32|f32|f64|f16|f16x2|bf16x2",
    f"set lt|neu |ftz u16|s16|u32|s32|f32|{HALVES} u16|s32|u64|{FLOATS}",
    "set ge and|or|xor u32|f32|f16x2 s32|f32|f16x2",
    f"cvt {ROUNDING}|rni|rzi|rmi|rpi |ftz |sat {CONVERTED} {CONVERTED}",
    f"cvt rn|rz |relu |satfinite {HALVES} f32",
    f"atom global|shared add|min|max|and|or|xor|exch|cas|inc|dec |noftz {BITS}|{INTEGERS}|{FLOATS}",
    f"ld global|shared s8|u8|b8|{BITS}|{INTEGERS}",
    "shfl sync up|down|bfly|idx b32",
    "vote sync all|any|uni|ballot pred|b32",
    "match any|all sync b32|b64",
    "redux sync add|min|max|and|or|xor u32|s32|b32",
    "bar red popc|and|or u32|pred",
]


# ptxas takes these, though PTX does not define them. They are refused.
UNDEFINED = re.compile(r"(addc|subc|madc).*(sat|16)|fma.r[zmp].*bf16|rcp.r..ftz.f64")


def candidates() -> list[str]:
    choices = (
        words
        for pattern in PATTERNS
        for words in product(*(word.split("|") for word in pattern.split()))
    )
    opcodes = dict.fromkeys(".".join(filter(None, words)) for words in choices)
    return [opcode for opcode in opcodes if not UNDEFINED.match(opcode)]
