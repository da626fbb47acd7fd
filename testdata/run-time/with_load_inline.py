import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
extern "C" __global__ void twice(float *data) {
    int i = threadIdx.x;
    data[i] *= 2;  // the store
}
extern "C" void launch(float *data) { twice<<<1, 8>>>(data); }
"""
# With no PyTorch header, it compiles in seconds.
BINDING = """
extern "C" void launch(float *data);
"""

if __name__ == "__main__":
    import ctypes

    options = {"is_python_module": False, "no_implicit_headers": True}
    library = load_inline("doubling", cpp_sources=BINDING, cuda_sources=SOURCE, **options)
    data = torch.ones(8, device="cuda")
    ctypes.CDLL(library).launch(ctypes.c_void_p(data.data_ptr()))
    print("result", data.sum().item())
