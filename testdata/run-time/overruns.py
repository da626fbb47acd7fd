"""Writes one element past an array of the framework that the argument names, into the next array."""

import sys

import cupy

KERNEL = """
extern "C" __global__ void overrun(float *data) {
    data[threadIdx.x + 1] = 1;  // the store
}
"""

if sys.argv[1] == "torch":
    import torch

    arrays = [torch.zeros(128, device="cuda") for _ in range(2)]
    address = arrays[0].data_ptr()
elif sys.argv[1] == "jax":
    import jax

    arrays = [jax.numpy.zeros(128).block_until_ready() for _ in range(2)]
    address = arrays[0].unsafe_buffer_pointer()
else:
    arrays = [cupy.zeros(128, "float32") for _ in range(2)]
    address = arrays[0].data.ptr
cupy.RawKernel(KERNEL, "overrun")((1,), (128,), (cupy.uint64(address),))
cupy.cuda.runtime.deviceSynchronize()
