import numpy

# Numba still asks for this name, which NumPy 2.5 has dropped.
numpy.row_stack = numpy.vstack

from numba import cuda


@cuda.jit(device=True)
def doubled(value):
    twice = value * 2
    return twice  # the return


@cuda.jit
def fill(data):
    i = cuda.grid(1)
    shifted = i + 40
    data[i] = doubled(shifted)  # the store


data = cuda.to_device(numpy.zeros(64, dtype=numpy.int32))
fill[2, 32](data)
print("result", data.copy_to_host()[3])
