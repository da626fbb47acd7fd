#include "../common.cuh"

__global__ void right(int *data)
{
    int i = threadIdx.x;
    data[i] = i + 1; // => stops none
}

void run_right()
{
    right<<<1, 32>>>(buffer());
}
