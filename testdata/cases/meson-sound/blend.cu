#include <cuda_runtime.h>

__global__ void blend(float *data, float k)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = data[i];
    data[i] = x * k + i; // BREAK
}

extern "C" int run_blend()
{
    float *data = nullptr;
    if (cudaMalloc(&data, 64 * sizeof(float)) != cudaSuccess)
        return 1;
    blend<<<2, 32>>>(data, 2.0f);
    return cudaDeviceSynchronize() == cudaSuccess ? 0 : 1;
}
