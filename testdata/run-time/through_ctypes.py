"""Opens NVRTC by its path and keeps a disk cache that cubreak knows nothing of. It needs no packages."""

import ctypes
import os
import sys
from pathlib import Path

SOURCE = """
extern "C" __global__ void fill({kind} *data) {{
    {kind} value = threadIdx.x;
    // no code
    data[threadIdx.x] = value;  // the store
}}
"""

cached = Path(os.environ["OWN_CACHE"], "fill.ptx")
if not cached.exists():
    ctypes.CDLL(str(min(Path(sys.argv[1]).glob("libnvrtc-builtins.so*"))))
    nvrtc = ctypes.CDLL(sys.argv[1] + "/libnvrtc.so")
    program, size = ctypes.c_void_p(), ctypes.c_size_t()
    source = SOURCE.format(kind=sys.argv[2]).encode()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source, b"/tmp/" + b"5f" * 20 + b".cubin.cu", 0, None, None)
    if nvrtc.nvrtcCompileProgram(program, 1, (ctypes.c_char_p * 1)(b"-arch=compute_90")):
        sys.exit(4)
    nvrtc.nvrtcGetPTXSize(program, ctypes.byref(size))
    ptx = ctypes.create_string_buffer(size.value)
    nvrtc.nvrtcGetPTX(program, ptx)
    cached.write_bytes(ptx.value)

load = ctypes.c_void_p()
ctypes.CDLL("libcuda.so.1").cuGetProcAddress_v2(b"cuModuleLoadData", ctypes.byref(load), 12000, 0, None)
ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.c_char_p)(load.value)(bytes(8), cached.read_bytes())
