#!/usr/bin/env python3
"""Time a one-line debug copy of a CMake project against a fresh Debug build with -G, in one run."""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path


def seconds(*commands: list[str], folder: Path) -> float:
    """How long the commands take, one after another."""
    environment = {**os.environ, "CUBREAK_DIR": str(folder.parent / "cubreak"), "CCACHE_DISABLE": "1"}
    start = time.perf_counter()
    for command in commands:
        run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
        if run.returncode != 0:
            raise SystemExit(f"{' '.join(command)} failed:\n{run.stdout[-2000:]}{run.stderr[-2000:]}")
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cubreak", type=Path, help="a release build")
    parser.add_argument("source", type=Path, help="the project, which is copied and left as it is")
    parser.add_argument("location", help="a kernel line, as file:line")
    parser.add_argument("program", type=Path, help="its path inside a build folder")
    parser.add_argument("--arch", default="90")
    parser.add_argument("-D", dest="definitions", action="append", default=[], help="a CMake cache entry")
    args = parser.parse_args()

    def build(name: str, *definitions: str) -> list[list[str]]:
        entries = [f"CMAKE_CUDA_ARCHITECTURES={args.arch}", *args.definitions, *definitions]
        configure = ["cmake", "-G", "Ninja", "-B", name, *(f"-D{entry}" for entry in entries)]
        return [configure, ["ninja", "-C", name, str(args.program)]]

    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(shutil.copytree(args.source, Path(temporary) / "project", symlinks=True))
        seconds(*build("release", "CMAKE_BUILD_TYPE=Release"), folder=folder)
        copy = [str(args.cubreak.resolve()), "build", "--arch", args.arch, "-b", args.location]
        first, second = (seconds([*copy, f"release/{args.program}"], folder=folder) for _ in range(2))
        fresh = seconds(*build("debug", "CMAKE_BUILD_TYPE=Debug", "CMAKE_CUDA_FLAGS=-G"), folder=folder)
    print(f"fresh Debug build with -G  {fresh:7.2f} s")
    print(f"debug copy                 {first:7.2f} s  {fresh / first:5.1f} times faster")
    print(f"unchanged second run       {second:7.2f} s  {first / second:5.1f} times faster again")


if __name__ == "__main__":
    main()
