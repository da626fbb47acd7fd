#include "../common.cuh"

__global__ void plugin(int *data)
{
    int i = threadIdx.x;
    data[i] = i + 4; // => stops none
}

extern "C" void run_plugin()
{
    plugin<<<1, 32>>>(buffer());
}
