#include <cstdio>
#include <cuda_runtime.h>

__global__ void clip(float *data, int n, float k)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    float x = data[i];
    float y = x * k + 1.0f; // BREAK
    data[i] = y + i;
}

extern "C" int run_clip()
{
    const int n = 64;
    float *data = nullptr;
    cudaMalloc(&data, n * sizeof(float));
    cudaMemset(data, 0, n * sizeof(float));
    clip<<<2, 32>>>(data, n, 2.0f);
    cudaError_t status = cudaDeviceSynchronize();
    std::printf("clip: %s\n", cudaGetErrorName(status));
    return status == cudaSuccess ? 0 : 1;
}
