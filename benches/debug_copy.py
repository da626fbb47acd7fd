#!/usr/bin/env python3
"""Time the debug copy of one real file against nvcc and ptxas alone, in one run. Exits with 1 if a target is missed."""

import argparse
import os
import shlex
import subprocess
import tempfile
import time
from pathlib import Path

TARGET_RATIO = 1.3
LISTS = """cmake_minimum_required(VERSION 3.18)
project(benchmark CUDA)
add_library(kernels SHARED [==[{source}]==])
"""


def seconds(*command: str | Path, folder: Path) -> float:
    environment = {**os.environ, "CUBREAK_DIR": str(folder.parent / "cubreak"), "CCACHE_DISABLE": "1"}
    start = time.perf_counter()
    run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    if run.returncode != 0:
        raise SystemExit(f"{shlex.join(map(str, command))} failed:\n{run.stdout[-2000:]}{run.stderr[-2000:]}")
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cubreak", type=Path, help="a release build")
    parser.add_argument("source", type=Path, help="a .cu file, which is built into a library with CMake in Release")
    parser.add_argument("first", help="a kernel line, as file:line")
    parser.add_argument("second", help="another, which gets the guard")
    parser.add_argument("--flags", default="", help="what else nvcc needs, such as include folders")
    parser.add_argument("--arch", default="90")
    args = parser.parse_args()
    source, arch = args.source.resolve(), f"sm_{args.arch}"

    def copy(location: str, *options: str) -> float:
        file, line = location.rsplit(":", 1)
        where = ["-b", f"{Path(file).resolve()}:{line}", *options, "build/libkernels.so"]
        return seconds(args.cubreak.resolve(), "build", "--arch", arch, *where, folder=folder)

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary) / "project"
        folder.mkdir()
        (folder / "CMakeLists.txt").write_text(LISTS.format(source=source), encoding="utf-8")
        entries = ["BUILD_TYPE=Release", f"CUDA_ARCHITECTURES={args.arch}", f"CUDA_FLAGS={args.flags}"]
        seconds("cmake", "-B", "build", "-G", "Ninja", *(f"-DCMAKE_{entry}" for entry in entries), folder=folder)
        seconds("cmake", "--build", "build", folder=folder)

        flags = ["-O3", "-DNDEBUG", *shlex.split(args.flags), f"-arch={arch}"]
        nvcc = seconds("nvcc", *flags, "-G", "-cubin", "--keep", source, folder=folder)
        debug = ["-g", "--dont-merge-basicblocks", "--return-at-end"]
        ptxas = seconds("ptxas", f"-arch={arch}", *debug, f"{source.stem}.ptx", "-o", "alone.cubin", folder=folder)
        first, guard = copy(args.first), copy(args.second, "--thread", "5")

    print(f"{source.name}: nvcc -G -cubin {nvcc:.2f} s, first copy {first:.2f} s, {first / nvcc:.2f} times")
    print(f"{source.name}: ptxas {ptxas:.2f} s, guard on another line {guard:.2f} s, {guard / ptxas:.2f} times")
    return int(max(first / nvcc, guard / ptxas) > TARGET_RATIO)


if __name__ == "__main__":
    raise SystemExit(main())
