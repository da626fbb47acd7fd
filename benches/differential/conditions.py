#!/usr/bin/env python3
"""Put a condition on every line of the differential kernels, compiled in and as the debugger's own, and compare."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from corpus import ARCH, KERNELS, NEEDS_DEVICE_LINK, lines_of

CONDITION = "threadIdx.x == 1"
# The dollar sign keeps it from the compiler.
FOR_GDB = f"{CONDITION} && $_isvoid($unset)"
MAIN = """#include <cstdio>
#include <cuda_runtime.h>

void run_%s(int *);

int main()
{
    int values[4096], *data;
    for (int i = 0; i < 4096; ++i)
        values[i] = i %% 97;
    cudaMalloc(&data, sizeof values);
    cudaMemcpy(data, values, sizeof values, cudaMemcpyHostToDevice);
    run_%s(data);
    unsigned sum = cudaMemcpy(values, data, sizeof values, cudaMemcpyDeviceToHost);
    for (int value : values)
        sum = sum * 31 + value;
    std::printf("checksum %%u\\n", sum);
}
"""


def prepare(name: str, work: Path) -> Path:
    folder = Path(shutil.copytree(KERNELS / name, work / name))
    (folder / "main.cpp").write_text(MAIN % (name, name))
    flags = f"-G -w -std=c++17 --extended-lambda -arch={ARCH}{' -rdc=true' * (name == NEEDS_DEVICE_LINK)}"
    sources = " ".join(file.name for file in sorted(folder.glob("*.cu")))
    (folder / "Makefile").write_text(
        f"app: {sources} main.cpp\n\tnvcc {flags} $^ -o $@\n"
    )
    subprocess.run(["make", "-s"], cwd=folder, check=True)
    return folder


def run(command: list[str], folder: Path) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    if not done.stdout:
        raise SystemExit(f"{folder.name}: {done.stderr}")
    return done


def compare(name: str, work: Path, cubreak: str, options: list[str]) -> bool:
    folder = prepare(name, work)
    lines = [
        f"{line.file.name}:{line.number}"
        for line in lines_of(KERNELS / name)
        if line.side == "gpu"
    ]
    answers = (
        json.loads(
            run(
                [cubreak, "why", "--format=json", f"--arch={ARCH}", at, "app"], folder
            ).stdout
        )
        for at in lines
    )
    lines = [
        answer["location"]
        for answer in answers
        if answer["verdict"] == "stops" and answer["device"]
    ]

    def stops(condition: str) -> tuple[Counter[str], list[str], list[str]]:
        debug = [
            cubreak,
            "debug",
            "--batch",
            "--format=json",
            "--hits=9999",
            *options,
            f"--if={condition}",
        ]
        done = run([*debug, *(f"-b{line}" for line in lines), "app"], folder)
        on_device = [
            stop for stop in json.loads(done.stdout)["stops"] if stop["device"]
        ]
        places = Counter(
            f"{stop['location']} {stop['block']} {stop['thread']}" for stop in on_device
        )
        return (
            places,
            re.findall(r"checksum \d+", done.stderr),
            re.findall(r"not compiled in at (\S+)", done.stderr),
        )

    (ours, our_result, left), (theirs, their_result, _) = (
        stops(CONDITION),
        stops(FOR_GDB),
    )
    is_same = our_result == their_result != []
    report = [
        f"{name}: {len(lines)} lines, {len(left)} left to the debugger, {theirs.total()} stops"
    ]
    report += [] if is_same else [f"  results: {our_result} and {their_result}"]
    places = sorted((ours - theirs) + (theirs - ours))
    report += [
        f"  {place}: {ours[place]} compiled in, {theirs[place]} by the debugger"
        for place in places
    ]
    print("\n".join(report), flush=True)
    return is_same and ours == theirs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cubreak", type=Path)
    parser.add_argument(
        "folders", nargs="*", help="of testdata/differential [default: all]"
    )
    parser.add_argument("--cpu", action="store_true", help="run the kernels on the CPU")
    parser.add_argument("--jobs", type=int, default=4)
    parser.add_argument(
        "--timeout", type=int, default=120, help="seconds for each session"
    )
    args = parser.parse_args()
    cubreak, options = (
        str(args.cubreak.resolve()),
        [f"--timeout={args.timeout}", *["--cpu"] * args.cpu],
    )
    with (
        tempfile.TemporaryDirectory() as temporary,
        ThreadPoolExecutor(args.jobs) as pool,
    ):
        os.environ["CUBREAK_DIR"] = str(Path(temporary) / "cubreak")
        names = args.folders or sorted(folder.name for folder in KERNELS.iterdir())
        agreed = list(
            pool.map(
                lambda name: compare(name, Path(temporary), cubreak, options), names
            )
        )
    print(f"{sum(agreed)} of {len(agreed)} folders agree")
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
