"""Calls a kernel through JAX's foreign function interface."""

import ctypes
import os

import jax

library = ctypes.cdll.LoadLibrary(
    os.path.join(os.path.dirname(__file__), "build", "libtwice.so")
)
jax.ffi.register_ffi_target("twice", jax.ffi.pycapsule(library.Twice), platform="CUDA")
ones = jax.numpy.ones(8)
print(
    jax.jit(jax.ffi.ffi_call("twice", jax.ShapeDtypeStruct(ones.shape, ones.dtype)))(
        ones
    )
)
