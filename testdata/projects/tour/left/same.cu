#include "../common.cuh"

__global__ void left(int *data)
{
    int i = threadIdx.x;
    data[i] = partly_debugged(i); // => misses no-debug-info
}

void run_left()
{
    left<<<1, 32>>>(buffer());
}
