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
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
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


@dataclass
class Session:
    """What one run of the debugger saw."""

    stops: Counter[str]
    checksums: list[str]
    left_to_debugger: list[str]


@dataclass
class Comparison:
    cubreak: str
    options: list[str]
    sessions: int
    work: Path
    device: AbstractContextManager[object]

    def run(self, name: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = [self.cubreak, *arguments, "--format=json", f"--arch={ARCH}", "app"]
        done = subprocess.run(
            command, cwd=self.work / name, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
        )
        if not done.stdout:
            raise RuntimeError(done.stderr)
        return done

    def build(self, name: str) -> None:
        folder = Path(shutil.copytree(KERNELS / name, self.work / name))
        (folder / "main.cpp").write_text(MAIN % (name, name))
        flags = f"-G -w -std=c++17 --extended-lambda -arch={ARCH}{' -rdc=true' * (name == NEEDS_DEVICE_LINK)}"
        sources = " ".join(file.name for file in sorted(folder.glob("*.cu")))
        (folder / "Makefile").write_text(f"app: {sources} main.cpp\n\tnvcc {flags} $^ -o $@\n")
        subprocess.run(["make", "-s"], cwd=folder, check=True)

    def stopping_lines(self, name: str) -> list[str]:
        lines = [f"{line.file.name}:{line.number}" for line in lines_of(KERNELS / name) if line.side == "gpu"]
        answers = [json.loads(self.run(name, "why", line).stdout) for line in lines]
        return [answer["location"] for answer in answers if answer["verdict"] == "stops" and answer["device"]]

    def session(self, name: str, lines: list[str], condition: str) -> Session:
        breaks = [f"-b{line}" for line in lines]
        with self.device:
            done = self.run(name, "debug", "--batch", "--hits=9999", *self.options, f"--if={condition}", *breaks)
        stops = [stop for stop in json.loads(done.stdout)["stops"] if stop["device"]]
        return Session(
            Counter(f"{stop['location']} {stop['block']} {stop['thread']}" for stop in stops),
            re.findall(r"checksum \d+", done.stderr),
            re.findall(r"not compiled in at (\S+)", done.stderr),
        )

    def agrees(self, name: str) -> bool:
        try:
            self.build(name)
            lines = self.stopping_lines(name)
            theirs = self.session(name, lines, FOR_GDB)
            # A guard on the next line would hide a breakpoint that slips past its own.
            shares = [lines[first :: self.sessions] for first in range(min(self.sessions, len(lines)))]
            ours = [self.session(name, share, CONDITION) for share in shares]
        except RuntimeError as error:
            print(f"{name}: {error}", flush=True)
            return False
        stops = sum((session.stops for session in ours), Counter[str]())
        faults = [
            f"  {place}: {stops[place]} compiled in, {theirs.stops[place]} by the debugger"
            for place in sorted((stops - theirs.stops) + (theirs.stops - stops))
        ]
        faults += [
            f"  results: {session.checksums} compiled in, {theirs.checksums} by the debugger"
            for session in ours
            if not session.checksums or session.checksums != theirs.checksums
        ]
        left = [f"  {line}: left to the debugger" for session in ours for line in session.left_to_debugger]
        print("\n".join([f"{name}: {len(lines)} lines, {theirs.stops.total()} stops", *left, *faults]), flush=True)
        return not faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cubreak", type=Path)
    parser.add_argument("folders", nargs="*", help="of testdata/differential [default: all]")
    parser.add_argument("--cpu", action="store_true", help="run the kernels on the CPU")
    parser.add_argument("--sessions", type=int, default=2, help="how many a folder's compiled conditions are dealt to")
    parser.add_argument("--jobs", type=int, default=4)
    parser.add_argument("--timeout", type=int, default=120, help="seconds for each session")
    args = parser.parse_args()
    options = [f"--timeout={args.timeout}", *["--cpu"] * args.cpu]
    with tempfile.TemporaryDirectory() as temporary, ThreadPoolExecutor(args.jobs) as pool:
        os.environ.setdefault("CUBREAK_DIR", str(Path(temporary) / "cubreak"))
        # Debuggers that share a GPU can stall each other's single steps.
        device = nullcontext() if args.cpu else threading.Lock()
        comparison = Comparison(str(args.cubreak.resolve()), options, args.sessions, Path(temporary), device)
        agreed = list(pool.map(comparison.agrees, args.folders or sorted(folder.name for folder in KERNELS.iterdir())))
    print(f"{sum(agreed)} of {len(agreed)} folders agree")
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
