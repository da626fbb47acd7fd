"""Runs a kernel of a library in a worker, with PyTorch loaded as it is in a training job."""

import ctypes
import multiprocessing
import os
import sys

import torch


def work(seed: int) -> None:
    torch.zeros(1, device="cuda")
    assert ctypes.CDLL(os.path.abspath("build/libfill.so")).run_fill(seed) == 0


def test_work() -> None:
    work(30)


if __name__ == "__main__":
    if "RANK" in os.environ:
        work(40 + int(os.environ["RANK"]))
    else:
        if sys.argv[1] == "spawn":
            torch.zeros(1, device="cuda")
        worker = multiprocessing.get_context(sys.argv[1]).Process(
            target=work, args=(20,)
        )
        worker.start()
        worker.join()
