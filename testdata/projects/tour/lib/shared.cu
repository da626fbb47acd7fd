#include "../common.cuh"

__global__ void shared(int *data)
{
    int i = threadIdx.x;
    data[i] = i + 3; // => stops none
}

void run_shared()
{
    shared<<<1, 32>>>(buffer());
}
