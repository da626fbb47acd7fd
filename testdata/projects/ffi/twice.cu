#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;

__global__ void twice(const float *in, float *out)
{
    int i = threadIdx.x;
    out[i] = 2 * in[i];
}

static ffi::Error launch(cudaStream_t stream, ffi::Buffer<ffi::F32> in, ffi::ResultBuffer<ffi::F32> out)
{
    twice<<<1, in.element_count(), 0, stream>>>(in.typed_data(), out->typed_data());
    return ffi::Error::Success();
}

XLA_FFI_DEFINE_HANDLER_SYMBOL(
    Twice, launch,
    ffi::Ffi::Bind().Ctx<ffi::PlatformStream<cudaStream_t>>().Arg<ffi::Buffer<ffi::F32>>().Ret<ffi::Buffer<ffi::F32>>(),
    {xla::ffi::Traits::kCmdBufferCompatible});
