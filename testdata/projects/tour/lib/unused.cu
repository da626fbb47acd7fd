#include "../common.cuh"

__global__ void unused(int *data)
{
    int i = threadIdx.x;
    data[i] = i + 2; // => misses not-linked
}

void run_unused()
{
    unused<<<1, 32>>>(buffer());
}
