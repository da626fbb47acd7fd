#!/usr/bin/env python3
"""On a GPU, time `--if`, `--nan` and `--record` against what they replace, each from launch, in one run."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

RUNS = 3
CONDITION = """\
__global__ void fill(float *data)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    data[i] = i == 30000 * 256 + 5 ? -1 : 1;
}

__global__ void scale(float *data)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float value = data[i] * 2;
    data[i] = value;
}

int main()
{
    float *data;
    cudaMalloc(&data, 32768 * 256 * sizeof *data);
    fill<<<32768, 256>>>(data);
    scale<<<32768, 256>>>(data);
    return cudaDeviceSynchronize();
}
"""
PRODUCT = """\
__global__ void multiply(const float *a, const float *b, float *c, int n)
{
    int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y;
    float sum = 0;
    for (int k = 0; k < n; ++k)
        sum += a[y * n + k] * b[k * n + x];
    c[y * n + x] = sum;
}

int main()
{
    const int n = 4096;
    float *data;
    cudaMalloc(&data, 3ul * n * n * sizeof *data);
    cudaMemset(data, 0x3c, 3ul * n * n * sizeof *data);
    for (int round = 0; round < 4; ++round)
        multiply<<<dim3(n / 16, n / 16), dim3(16, 16)>>>(data, data + n * n, data + 2 * n * n, n);
    return cudaDeviceSynchronize();
}
"""
ROWS = """\
#include <cstdio>
__global__ void halve(float *data)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float value = i * 0.5f;
    data[i] = value;
#ifdef PRINT
    printf("%d,%d,%d,%g\\n", blockIdx.x, threadIdx.x, i, value);
#endif
}

int main()
{
    float *data;
#ifdef PRINT
    cudaDeviceSetLimit(cudaLimitPrintfFifoSize, 400 << 20);
#endif
    cudaMalloc(&data, 4096 * 256 * sizeof *data);
    halve<<<4096, 256>>>(data);
    return cudaDeviceSynchronize();
}
"""


def timed(command: list[str], folder: Path) -> tuple[float, str]:
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, stdout=output, check=True)
        seconds = time.perf_counter() - start
        output.seek(0)
        return seconds, output.read()


def timed_from_launch(command: list[str], folder: Path) -> tuple[float, float, str]:
    """A run of `cubreak debug -v` from the notice that it gives as it launches, and the whole of it."""
    start, pipe = time.perf_counter(), subprocess.PIPE
    with subprocess.Popen(
        command, cwd=folder, stdout=pipe, stderr=pipe, text=True
    ) as process:
        assert process.stderr
        if not any(line.startswith("Launching") for line in process.stderr):
            raise SystemExit(f"{' '.join(command)} launched nothing")
        launch = time.perf_counter()
        report, rest = process.communicate()
    end = time.perf_counter()
    if process.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed:\n{report}{rest}")
    return end - launch, end - start, report


def hunt(
    cubreak: str, options: list[str], folder: Path, runs: int
) -> tuple[float, str]:
    """The median time from launch. The first run also builds the copy."""
    command = [cubreak, "debug", "-v", "--batch", "--format=json", *options, "./app"]
    results = [timed_from_launch(command, folder) for _ in range(runs)]
    seconds = statistics.median(result[0] for result in results)
    wholes = ", ".join(f"{result[1]:.2f}" for result in results)
    print(
        f"  cubreak, from launch  {seconds:7.2f} s  (the whole commands: {wholes} s)",
        flush=True,
    )
    return seconds, results[-1][2]


def build(source: str, folder: Path, *flags: str, name: str = "app") -> None:
    (folder / "k.cu").write_text(source)
    timed(["nvcc", "-arch=native", *flags, "k.cu", "-o", name], folder)


def condition(cubreak: str, folder: Path, patience: float) -> None:
    build(CONDITION, folder, "-g", "-G")
    ours, report = hunt(
        cubreak, ["-b", "k.cu:11", "--if", "value < 0", "--print=i"], folder, RUNS
    )
    assert json.loads(report)["stops"][0]["values"]["i"] == "7680005", report
    limit = patience * ours
    script = [
        "set breakpoint pending on",
        "break k.cu:11 -force-condition if value < 0",
        "run",
        "print i",
    ]
    command = [
        "cuda-gdb",
        "-nx",
        "-batch",
        *(f"-ex={line}" for line in script),
        "./app",
    ]
    try:
        theirs, printed = timed(
            ["timeout", "--signal=KILL", str(limit), *command], folder
        )
    except subprocess.CalledProcessError as error:
        if error.returncode not in (-9, 137):
            raise
        print(
            f"  cuda-gdb's condition  not there after {limit:.0f} s: over {limit / ours:.1f} times as long"
        )
        return
    assert "$1 = 7680005" in printed, printed
    print(f"  cuda-gdb's condition  {theirs:7.2f} s  {theirs / ours:.1f} times as long")


def nan(cubreak: str, folder: Path, _: float) -> None:
    build(PRODUCT, folder, "-G")
    ours, _report = hunt(cubreak, ["--nan"], folder, 1)
    theirs, _report = timed(["./app"], folder)
    print(
        f"  the -G build alone    {theirs:7.2f} s  --nan takes {ours / theirs:.2f} times as long"
    )


def record(cubreak: str, folder: Path, _: float) -> None:
    build(ROWS, folder, "-G", "-DPRINT", name="printing")
    build(ROWS, folder, "-G")
    ours, report = hunt(
        cubreak,
        ["-b", "k.cu:6", "--print=i", "--print=value", "--record=rows.csv"],
        folder,
        RUNS,
    )
    theirs, printed = timed(["./printing"], folder)
    assert json.loads(report)["record"]["rows"] == printed.count("\n") == 4096 * 256, (
        report
    )
    print(f"  device printf         {theirs:7.2f} s  {theirs / ours:.1f} times as long")
    print(f"  the program alone     {timed(['./app'], folder)[0]:7.2f} s")


def main() -> None:
    benchmarks: dict[str, Callable[[str, Path, float], None]] = {
        "record": record,
        "nan": nan,
        "condition": condition,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cubreak", type=Path, help="a release build")
    parser.add_argument("--only", action="append", choices=benchmarks)
    parser.add_argument(
        "--patience",
        type=float,
        default=1000,
        help="how many times cubreak's time to wait for cuda-gdb's condition",
    )
    args = parser.parse_args()
    for name in args.only or benchmarks:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary) / "project"
            folder.mkdir()
            os.environ["CUBREAK_DIR"] = str(Path(temporary) / "cubreak")
            print(name, flush=True)
            benchmarks[name](str(args.cubreak.resolve()), folder, args.patience)


if __name__ == "__main__":
    main()
