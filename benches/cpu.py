#!/usr/bin/env python3
"""Time kernels on the CPU against the prototype of that back end, in one run. Exits with 1 if a target is missed."""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

TARGET_RATIO = 5
PROGRAMS = Path(__file__).with_name("cpu_programs")
MAKEFILE = "%: %.cu\n\tnvcc -O2 -arch=sm_90 $< -o $@\n"
STOP = "late_stop.cu:3"


def output(
    *command: str | Path, folder: Path, variables: dict[str, str] | None = None
) -> str:
    environment = {
        **os.environ,
        "CUBREAK_DIR": str(folder.parent / "cubreak"),
        **(variables or {}),
    }
    run = subprocess.run(
        command,
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    if run.returncode != 0:
        raise SystemExit(f"{command} failed:\n{run.stdout[-2000:]}{run.stderr[-2000:]}")
    return run.stdout


def build_prototype(source: Path, folder: Path) -> None:
    """As its own `demo` does."""
    shutil.copytree(source, folder, copy_function=shutil.copyfile)
    folder.chmod(0o700)
    (folder / "cache").mkdir()
    headers = Path(shutil.which("nvcc") or "").parent.parent / "include"
    flags = [
        "-w",
        "-O2",
        "-fno-omit-frame-pointer",
        "-fno-optimize-sibling-calls",
        f'-DHOME="{folder}"',
        f"-I{headers}",
    ]
    output("gcc", "-g", "-fPIC", "-c", "vars.c", folder=folder)
    output("gcc", *flags, "-fPIC", "-c", "rt.c", folder=folder)
    output(
        "gcc",
        "-shared",
        "rt.o",
        "vars.o",
        "-o",
        "libemu.so",
        "-lm",
        "-Wl,-Bsymbolic-functions",
        folder=folder,
    )


def for_prototype(name: str, project: Path, prototype: Path) -> Path:
    flags = ["-g", "-G", "-arch=compute_90", "--no-compress", "-cudart", "none"]
    output(
        "nvcc",
        *flags,
        project / f"{name}.cu",
        "-o",
        name,
        prototype / "libemu.so",
        folder=prototype,
    )
    return prototype / name


def seconds_to_stop(
    *command: str | Path, folder: Path, variables: dict[str, str] | None = None
) -> float:
    start = time.perf_counter()
    printed = output(*command, folder=folder, variables=variables)
    if "7680005" not in printed:
        raise SystemExit(f"{command} did not stop in the thread:\n{printed}")
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cubreak", type=Path)
    parser.add_argument("prototype", type=Path, help="the folder of its sources")
    parser.add_argument(
        "--runs",
        type=int,
        default=3,
        help="the best counts; the first fills each side's cache",
    )
    args = parser.parse_args()
    cubreak, is_met = args.cubreak.resolve(), True
    with tempfile.TemporaryDirectory() as temporary:
        project, prototype = Path(temporary, "project"), Path(temporary, "prototype")
        shutil.copytree(PROGRAMS, project)
        (project / "Makefile").write_text(
            "all: matrix_product sort late_stop\n" + MAKEFILE
        )
        build_prototype(args.prototype, prototype)

        for name in ("matrix_product", "sort"):
            copy = json.loads(
                output(
                    cubreak,
                    "build",
                    "--cpu",
                    "--format",
                    "json",
                    f"./{name}",
                    folder=project,
                )
            )
            peer, ours, theirs = for_prototype(name, project, prototype), [], []
            for _ in range(args.runs):
                ours.append(
                    float(
                        output(copy["program"], folder=project, variables=copy["env"])
                    )
                )
                theirs.append(float(output(peer, folder=prototype)))
            ratio = min(theirs) / min(ours)
            is_met &= ratio >= TARGET_RATIO
            print(
                f"{name}: {min(ours):.2f} s against {min(theirs):.2f} s, {ratio:.1f} times as fast",
                flush=True,
            )

        options = [
            "--batch",
            "-b",
            STOP,
            "--block",
            "30000",
            "--thread",
            "5",
            "--print",
            "i",
        ]
        script = [
            "tbreak emu_block_ready",
            "run",
            f"break {STOP} if threadIdx.x == 5",
            "continue",
            "print i",
        ]
        gdb = [
            "gdb",
            "-q",
            "-nx",
            "-batch",
            "-iex=set breakpoint pending on",
            *(f"-ex={line}" for line in script),
        ]
        peer, ours, theirs = for_prototype("late_stop", project, prototype), [], []
        for _ in range(args.runs):
            ours.append(
                seconds_to_stop(
                    cubreak,
                    "debug",
                    "--cpu",
                    *options,
                    "--",
                    "./late_stop",
                    folder=project,
                )
            )
            theirs.append(
                seconds_to_stop(
                    *gdb, peer, folder=prototype, variables={"EMU_BLOCK": "30000"}
                )
            )
        is_met &= min(ours) <= min(theirs)
        print(
            f"a stop in block 30,000 of 32,768: {min(ours):.2f} s against {min(theirs):.2f} s"
        )
    return int(not is_met)


if __name__ == "__main__":
    raise SystemExit(main())
