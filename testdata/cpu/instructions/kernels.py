"""PTX that applies instructions to the operands, and stores two words for each: its result and any second one."""

import re

from operands import KINDS, OPERANDS, THREADS

TYPE = re.compile(r"[bsu](8|16|32|64)|b?f16(x2)?|f32|f64|pred")
UNARY = "neg abs not cnot popc clz brev bfind rcp sqrt rsqrt sin cos lg2 ex2 tanh testp"
TERNARY = "mad madc mad24 fma sad fns shf prmt dp4a dp2a lop3"
ROW_BYTES = 16


def kind_of(name: str) -> str:
    return name if name in KINDS else f"b{width(name)}"


def width(name: str) -> int:
    return (
        32
        if name.endswith("x2") or name == "pred"
        else max(16, int(re.sub(r"\D", "", name)))
    )


def signature(name: str, words: list[str], types: list[str]) -> tuple[str, list[str]]:
    """The types of the result and of the operands."""
    first, last = types[0], types[-1]
    joined = ["pred"] * any(word in words for word in ("and", "or", "xor"))
    wide = f"b{min(64, 2 * width(first))}" if "wide" in words else first
    special = {
        "cvt": (first, [last] * (1 + first.endswith("x2"))),
        "set": (first, [last, last, *joined]),
        "setp": ("pred", [last, last, *joined]),
        "testp": ("pred", [last]),
        "selp": (first, [first, first, "pred"]),
        "slct": (first, [first, first, last]),
        "bfe": (first, [first, "u32", "u32"]),
        "bfi": (first, [first, first, "u32", "u32"]),
        "mul": (wide, [first, first]),
        "mad": (wide, [first, first, wide]),
        "shfl": (first, [first] * 3),
        "redux": (first, [first]),
        "match": ("b32", [first]),
        **dict.fromkeys(["vote", "bar"], (first, ["pred"])),
        **dict.fromkeys(["shl", "shr"], (first, [first, "u32"])),
        **dict.fromkeys(["popc", "clz", "bfind"], ("u32", [first])),
    }
    count = (
        1
        if name in UNARY.split()
        else 3
        if name in TERNARY.split() or "cas" in words
        else 2
    )
    return special.get(name, (first, [first] * count))


def statements(opcode: str) -> str:
    """One line that leaves the result in %first, and any other in %second."""
    name, *words = opcode.split(".")
    result, types = signature(
        name, words, [word for word in words if TYPE.fullmatch(word)]
    )
    inputs = [f"%{kind_of(of)}_{at}" for at, of in enumerate(types)]
    place = "[%own]" if "global" in words else "[%shared]"
    if name == "ld":
        return f"st.{words[0]}.b64 {place}, %b64_0; {opcode} %first, {place};"
    bits = width(result)
    own = "%p" if result == "pred" else f"%r{bits}"
    to, before, after = own, "", ""
    has_pair = (
        name == "shfl"
        or opcode.startswith("match.all")
        or name == "setp"
        and words[-1] not in ("f16", "bf16")
    )
    if has_pair:
        to, after = f"{own}|%q", "selp.b64 %second, 1, 0, %q;"
    if name in ("shfl", "vote", "match", "redux"):
        inputs.append("-1")
    if name == "bar":
        inputs.insert(0, "1")
    if name == "lop3":
        inputs.append("0x6b")
    if name == "fns":
        before, inputs[1:] = (
            "and.b32 %t, %b32_1, 31; shr.s32 %u, %b32_2, 28;",
            ["%t", "%u"],
        )
    if name in ("addc", "subc", "madc"):
        before = "selp.b32 %t, 1, 0, %pred_3; add.cc.u32 %t, %t, -1;"
    if "cc" in words:
        after = "addc.u32 %t, 0, 0; cvt.u64.u32 %second, %t;"
    if name == "atom":
        before, inputs[0] = f"st.{words[0]}.b{bits} {place}, {inputs[0]};", place
        after = f"ld.{words[0]}.u{bits} %second, {place};"
    if result[1:] == "8":
        after += f"and.b16 {own}, {own}, 255;"
    widen = (
        "selp.b64 %first, 1, 0, %p;"
        if result == "pred"
        else f"cvt.u64.u{bits} %first, {own};"
    )
    return f"{before} {opcode} {to}, {', '.join(inputs)}; {after} {widen}"


def kernel(name: str, opcodes: list[str]) -> list[str]:
    """Its lines. Each instruction's ends in a comment that names it."""
    lines = [
        f".visible .entry {name}(.param .u64 operands, .param .u64 results) {{",
        ".reg .b64 %in, %out, %own, %index, %first, %second, %r64; .reg .b32 %t, %u, %shared, %r32; .reg .b16 %r16;",
        ".reg .pred %p, %q; .shared .align 8 .b8 words[2048];",
        "mov.u32 %t, %ctaid.x; mov.u32 %u, %tid.x; mad.lo.u32 %t, %t, 256, %u; cvt.u64.u32 %index, %t;",
        "mov.u32 %shared, words; mad.lo.u32 %shared, %u, 8, %shared;",
        f"ld.param.u64 %in, [operands]; mad.lo.u64 %in, %index, {8 * OPERANDS * len(KINDS)}, %in;",
        f"ld.param.u64 %out, [results]; mad.lo.u64 %out, %index, {ROW_BYTES}, %out; mov.u64 %own, %out;",
    ]
    for number, (kind, at) in enumerate(
        (kind, at) for kind in KINDS for at in range(OPERANDS)
    ):
        register, place = f"%{kind}_{at}", f"[%in+{8 * number}]"
        if kind == "pred":
            lines.append(
                f".reg .pred {register}; ld.global.u32 %t, {place}; setp.ne.u32 {register}, %t, 0;"
            )
        else:
            lines.append(
                f".reg .b{width(kind)} {register}; ld.global.b{width(kind)} {register}, {place};"
            )
    for opcode in opcodes:
        store = f"st.global.v2.b64 [%own], {{%first, %second}}; add.u64 %own, %own, {ROW_BYTES * THREADS};"
        lines.append(f"mov.b64 %second, 0; {statements(opcode)} {store} // {opcode}")
    return [*lines, "ret; }"]


def module(groups: list[list[str]]) -> str:
    lines = [
        line
        for at, opcodes in enumerate(groups)
        for line in kernel(f"group{at}", opcodes)
    ]
    return "\n".join([".version 8.3", ".target sm_90", ".address_size 64", *lines, ""])
