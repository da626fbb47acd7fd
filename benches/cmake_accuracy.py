#!/usr/bin/env python3
"""Compare what `cubreak check` predicts from CMake files with the commands that CMake really writes.

Each project is copied, configured with Ninja in Debug and in Release, and the debug level of every
nvcc command that Ninja lists is held against the prediction for that source. Both are timed.

    benches/cmake_accuracy.py target/release/cubreak PROJECT ['PROJECT -DNAME=VALUE ...']...
"""

import argparse
import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

# A source and its target. A custom command has no target.
Key = tuple[Path, str | None]


@dataclass
class Comparison:
    tally: Counter[str]
    check_seconds: float
    cmake_seconds: float


def level_of(words: list[str]) -> str:
    """The debug level of an nvcc command, worked out apart from cubreak's own model."""
    if {"-G", "--device-debug"} & set(words):
        return "lines" if any(word.lstrip("-").startswith("dopt") for word in words) else "full"
    return "lines" if {"-lineinfo", "--generate-line-info"} & set(words) else "none"


def real_levels(build: Path) -> dict[Key, str]:
    listing = subprocess.run(["ninja", "-C", build, "-t", "compdb"], capture_output=True, text=True, check=True)
    levels: dict[Key, str] = {}
    for entry in json.loads(listing.stdout):
        for call in entry["command"].split("&&"):
            words = shlex.split(call)
            if not any(Path(word).name == "nvcc" for word in words[:2]):
                continue
            sources = [words[words.index("-c") + 1]] if "-x" in words else [w for w in words if w.endswith(".cu")]
            target = re.search(r"CMakeFiles/([^/]+)\.dir/", entry["output"])
            for source in sources:
                levels[(build / source).resolve(), target[1] if target else None] = level_of(words)
    return levels


def compare(cubreak: Path, project: Path, definitions: list[str], configuration: str) -> Comparison:
    with tempfile.TemporaryDirectory() as scratch:
        source, build = Path(scratch).resolve() / "source", Path(scratch).resolve() / "build"
        shutil.copytree(project, source, symlinks=True)
        options = [*definitions, f"-DCMAKE_BUILD_TYPE={configuration}"]
        start = time.perf_counter()
        check = subprocess.run(
            [cubreak, "check", "--format", "json", *options], cwd=source, capture_output=True, check=False
        )
        checked = time.perf_counter()
        cmake = subprocess.run(
            ["cmake", "-G", "Ninja", "-S", source, "-B", build, *options], capture_output=True, check=False
        )
        configured = time.perf_counter()
        if cmake.returncode or not check.stdout:
            sys.exit(f"{project}: {(cmake.stderr + check.stderr).decode()}")
        sources = json.loads(check.stdout)["sources"]
        predicted = {((source / unit["file"]).resolve(), unit["target"]): unit["level"] for unit in sources}
        tally: Counter[str] = Counter()
        for key, level in real_levels(build).items():
            outcome = "unknown" if predicted.get(key) is None else "right" if predicted[key] == level else "wrong"
            tally[outcome] += 1
            if outcome != "right":
                print(f"{outcome}: {key[0]} in {key[1]} is {level}", file=sys.stderr)
        return Comparison(tally, checked - start, configured - checked)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cubreak", type=Path)
    parser.add_argument("projects", nargs="+", help="a source folder, and in the same word any -D options")
    args = parser.parse_args()
    print("| Project | Configuration | Compiles | Right | Wrong | Unknown | check | CMake | Ratio |")
    print("|---|---|---|---|---|---|---|---|---|")
    is_met = True
    for folder, *definitions in map(shlex.split, args.projects):
        for configuration in ("Debug", "Release"):
            result = compare(args.cubreak.resolve(), Path(folder), definitions, configuration)
            tally, ours, theirs = result.tally, result.check_seconds, result.cmake_seconds
            counts = f"{tally.total()} | {tally['right']} | {tally['wrong']} | {tally['unknown']}"
            times = f"{ours:.2f} s | {theirs:.1f} s | {ours / theirs:.3f}"
            print(f"| {Path(folder).name} | {configuration} | {counts} | {times} |", flush=True)
            is_met &= not tally["wrong"] and tally["right"] >= 0.95 * tally.total() > 0
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
