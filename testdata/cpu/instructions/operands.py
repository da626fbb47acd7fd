"""The operands of each type: every pair of its edge values, and then seeded random ones."""

import struct
from collections.abc import Iterator

THREADS = 2048
OPERANDS = 4
# The bits of the exponent and of the fraction.
FORMATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}
KINDS = ["b16", "b32", "b64", "pred", "f16", "f16x2", "bf16", "bf16x2", "f32", "f64"]


def numbers(state: int) -> Iterator[int]:
    """SplitMix64, since Python's own generator may change."""
    while True:
        state = bits = (state + 0x9E3779B97F4A7C15) % 2**64
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        yield bits ^ bits >> 31


def integer_edges(width: int) -> list[int]:
    top = 1 << width - 1
    small = [0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 33, 63, 64, 65, 127, 128, 255, 256, 257]
    large = [
        0x7FFF,
        0x8000,
        0xFFFF,
        0x7FFFFF,
        0x800000,
        0x1000001,
        0x80000000,
        top - 1,
        top,
        top + 1,
        -1,
        -2,
        -129,
    ]
    return [value % 2**width for value in small + large]


def float_edges(exponent: int, fraction: int) -> list[int]:
    unit, bias = 1 << fraction, (1 << exponent - 1) - 1
    one, infinity, half = bias * unit, (2 * bias + 1) * unit, unit // 2
    both_signs = [
        0,
        1,
        unit - 1,
        unit,
        one - unit,
        one,
        one + half,
        one + unit + half // 2,
        infinity - 1,
        infinity,
    ]
    both_signs += [infinity + half + 5, infinity + 3]
    powers = [
        min(one + power * unit, infinity - unit) for power in (7, 15, 16, 31, 32, 63)
    ]
    return [
        *both_signs,
        *(value | unit << exponent for value in both_signs),
        *powers,
        one - 1,
        one + 1,
    ]


def random_value(kind: str, source: Iterator[int]) -> int:
    bits, style = next(source), next(source)
    if kind not in FORMATS:
        return bits % 2 ** int(kind[1:]) >> (
            style // 2 % int(kind[1:]) if style % 2 else 0
        )
    exponent, fraction = FORMATS[kind]
    bits %= 2 << exponent + fraction
    if style % 4 == 0:
        return bits
    # Near 1, so that sums round, or over the range of the integers. Some end in zeros, so that there are ties.
    bias, spread = (
        (1 << exponent - 1) - 1,
        min([4, 12, 70][style % 4 - 1], (1 << exponent - 1) - 1),
    )
    zeros = (style >> 32) % fraction if style & 4 else 0
    kept = bits & (1 << exponent + fraction | (1 << fraction) - (1 << zeros))
    return kept | bias + (style >> 8) % (2 * spread) - spread << fraction


def rows(kind: str) -> list[list[int]]:
    """Each thread's operands."""
    if kind == "pred":
        # Some warps agree throughout.
        return [
            [[value & 1, 0, 1, value & 1][at // 32 % 4] for value in row]
            for at, row in enumerate(rows("b64"))
        ]
    if kind.endswith("x2"):
        low = rows(kind[:-2])
        return [
            [a | b << 16 for a, b in zip(one, other, strict=True)]
            for one, other in zip(low, low[::-1], strict=True)
        ]
    edges = (
        float_edges(*FORMATS[kind]) if kind in FORMATS else integer_edges(int(kind[1:]))
    )
    source = numbers(KINDS.index(kind))
    pairs = [
        [a, b, *(edges[next(source) % len(edges)] for _ in range(2))]
        for a in edges
        for b in edges
    ]
    return pairs + [
        [random_value(kind, source) for _ in range(OPERANDS)]
        for _ in range(THREADS - len(pairs))
    ]


def table() -> bytes:
    """For each thread, for each kind, its operands in 64 bits each."""
    values = [
        value
        for thread in zip(*map(rows, KINDS), strict=True)
        for row in thread
        for value in row
    ]
    return struct.pack(f"<{len(values)}Q", *values)
