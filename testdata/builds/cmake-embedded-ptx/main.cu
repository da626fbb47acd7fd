#include <cstdio>
#include <cuda_runtime.h>

#include "shift_ptx.h"

int main()
{
    cudaLibrary_t library;
    cudaKernel_t kernel;
    cudaLibraryLoadData(&library, shift_ptx, nullptr, nullptr, 0, nullptr, nullptr, 0);
    cudaLibraryGetKernel(&kernel, library, "shift");

    int n = 64;
    float k = 2.0f, *data = nullptr;
    cudaMalloc(&data, n * sizeof(float));
    void *arguments[] = {&data, &n, &k};
    cudaLaunchKernel(kernel, dim3(2), dim3(32), arguments);
    cudaError_t status = cudaDeviceSynchronize();
    std::printf("shift: %s\n", cudaGetErrorName(status));
    return status == cudaSuccess ? 0 : 1;
}
