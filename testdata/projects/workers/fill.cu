__global__ void fill(int *out, int seed)
{
    int value = seed + threadIdx.x;
    out[threadIdx.x] = value; // the store
}

extern "C" int run_fill(int seed)
{
    int *out = nullptr;
    cudaMalloc(&out, 32 * sizeof(int));
    fill<<<1, 32>>>(out, seed);
    return cudaDeviceSynchronize();
}
