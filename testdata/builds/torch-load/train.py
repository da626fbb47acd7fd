import ctypes

from torch.utils.cpp_extension import load

library = load(name="op", sources=["op.cu"], extra_cuda_cflags=["-O3"], is_python_module=False)
print("status", ctypes.CDLL(library).run_op())
