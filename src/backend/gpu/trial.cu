#include <cstdio>

__device__ int result;

__global__ void trial(int half)
{
    int answer = half * 2;
    result = answer; // the breakpoint
    result += answer;
}

int main()
{
    trial<<<1, 1>>>(21);
    cudaError_t status = cudaGetLastError();
    if (status == cudaSuccess)
        status = cudaDeviceSynchronize();
    if (status != cudaSuccess)
        std::fprintf(stderr, "the test kernel failed: %s\n", cudaGetErrorString(status));
    return status != cudaSuccess;
}
