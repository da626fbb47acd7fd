#!/usr/bin/env python3
"""Runs each instruction form of recorded.txt through the driver API, and compares the results with a GPU's.

forms.py [REGEX]    compares, and exits with 1 if any form differs
forms.py --list     prints the forms that ptxas accepts
forms.py --record   reads such a list, and prints a new recorded.txt. It needs an sm_90 GPU

An exact form is recorded as a checksum of all its results, and an approximate one as a sample of them.
"""

import ctypes
import re
import struct
import subprocess
import sys
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import kernels
import operands
from candidates import candidates

GROUP = 64
RESULT_BYTES = kernels.ROW_BYTES * operands.THREADS
# One thread for each edge value, and some of the random ones.
SAMPLE = [*range(5, 1024, 32), *range(1024, 1056)]
JIT_OPTIMIZATION_LEVEL, JIT_GENERATE_DEBUG_INFO = 7, 11


def accepted(opcodes: list[str]) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        while True:
            lines = kernels.module([opcodes]).splitlines()
            Path(folder, "a.ptx").write_text("\n".join(lines))
            done = subprocess.run(
                ["ptxas", "-O0", "-arch=sm_90", "a.ptx"],
                cwd=folder,
                capture_output=True,
                text=True,
                check=False,
            )
            faulty = {
                lines[int(number) - 1].split("// ")[1]
                for number in re.findall(r"line (\d+); (?:error|fatal)", done.stderr)
            }
            if not faulty:
                done.check_returncode()
                return opcodes
            opcodes = [opcode for opcode in opcodes if opcode not in faulty]


def results(opcodes: list[str]) -> Iterator[bytes]:
    driver = ctypes.CDLL("libcuda.so.1")

    def call(name: str, *arguments: object) -> None:
        if error := getattr(driver, name)(*arguments):
            raise OSError(f"{name} gave error {error}")

    context, module, function, given, taken = (ctypes.c_void_p() for _ in range(5))
    table, size = operands.table(), GROUP * RESULT_BYTES
    groups = [opcodes[at : at + GROUP] for at in range(0, len(opcodes), GROUP)]
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    options, values = (
        (ctypes.c_int * 2)(JIT_OPTIMIZATION_LEVEL, JIT_GENERATE_DEBUG_INFO),
        (ctypes.c_size_t * 2)(0, 1),
    )
    call(
        "cuModuleLoadDataEx",
        ctypes.byref(module),
        kernels.module(groups).encode(),
        2,
        options,
        values,
    )
    call("cuMemAlloc_v2", ctypes.byref(given), ctypes.c_size_t(len(table)))
    call("cuMemAlloc_v2", ctypes.byref(taken), ctypes.c_size_t(size))
    call("cuMemcpyHtoD_v2", given, table, ctypes.c_size_t(len(table)))
    arguments, output = (
        (ctypes.c_void_p * 2)(ctypes.addressof(given), ctypes.addressof(taken)),
        ctypes.create_string_buffer(size),
    )
    for number, group in enumerate(groups):
        call(
            "cuModuleGetFunction",
            ctypes.byref(function),
            module,
            f"group{number}".encode(),
        )
        call(
            "cuLaunchKernel",
            function,
            operands.THREADS // 256,
            1,
            1,
            256,
            1,
            1,
            0,
            None,
            arguments,
            None,
        )
        call("cuMemcpyDtoH_v2", output, taken, ctypes.c_size_t(size))
        copied = output.raw
        yield from (
            copied[at * RESULT_BYTES :][:RESULT_BYTES] for at in range(len(group))
        )


def is_approximate(opcode: str) -> bool:
    return ".approx" in opcode or ".full" in opcode


def summary(opcode: str, output: bytes) -> list[str]:
    if is_approximate(opcode):
        return [
            f"{struct.unpack_from('<Q', output, thread * kernels.ROW_BYTES)[0]:x}"
            for thread in SAMPLE
        ]
    return [f"{zlib.crc32(output):08x}"]


def value_of(bits: int, kind: str) -> float:
    layout = {"f16": "<e", "bf16": "<f", "f32": "<f", "f64": "<d"}[kind]
    data = (bits << 16 * (kind == "bf16")).to_bytes(8, "little")
    return float(struct.unpack_from(layout, data)[0])


def is_close(opcode: str, operand: int, ours: int, theirs: int) -> bool:
    kind = opcode.rsplit(".", 1)[1]
    if kind.endswith("x2"):
        return all(
            is_close(opcode[:-2], 0, ours >> shift & 0xFFFF, theirs >> shift & 0xFFFF)
            for shift in (0, 16)
        )
    if opcode.startswith(("sin", "cos")) and 100 < abs(value_of(operand, kind)) < float(
        "inf"
    ):
        # PTX gives no bound on the error this far out.
        return True
    if (
        opcode.startswith(("sin", "cos", "lg2", "tanh"))
        and abs(value_of(ours, kind) - value_of(theirs, kind)) < 2**-16
    ):
        return True
    # In units of the last place. `.ftz.f64` gives only the high word.
    return abs(ours - theirs) <= (
        2 << 32
        if opcode.endswith("ftz.f64")
        else 256
        if opcode == "tanh.approx.f32"
        else 2
    )


def agrees(opcode: str, ours: list[str], theirs: list[str]) -> bool:
    if not is_approximate(opcode):
        return ours == theirs
    rows = operands.rows("f32")
    triples = zip(SAMPLE, ours, theirs, strict=True)
    return all(
        is_close(opcode, rows[thread][0], int(a, 16), int(b, 16))
        for thread, a, b in triples
    )


def main() -> int:
    choice = sys.argv[1] if sys.argv[1:] else ""
    if choice == "--list":
        print("\n".join(accepted(candidates())))
        return 0
    if choice == "--record":
        opcodes = [line.split()[0] for line in sys.stdin]
        for opcode, output in zip(opcodes, results(opcodes), strict=True):
            print(opcode, *summary(opcode, output))
        return 0
    lines = [
        line.split()
        for line in Path(__file__).with_name("recorded.txt").read_text().splitlines()
    ]
    recorded = {opcode: rest for opcode, *rest in lines if re.search(choice, opcode)}
    outputs = zip(recorded, results(list(recorded)), strict=True)
    different = [
        opcode
        for opcode, output in outputs
        if not agrees(opcode, summary(opcode, output), recorded[opcode])
    ]
    print(f"{len(recorded)} forms, of which {len(different)} differ", *different)
    return int(bool(different))


if __name__ == "__main__":
    sys.exit(main())
