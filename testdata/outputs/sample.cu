#include "sample.cuh"

__device__ __noinline__ float shift(float x)
{
    return x + 3.0f;
}

__device__ float never_called(float x)
{
    return x * 7.0f;
}

extern "C" __global__ void __launch_bounds__(128) scale(float *v)
{
    int i = threadIdx.x;
    v[i] = twice(v[i]) * shift(v[i]);
}
