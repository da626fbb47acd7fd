#ifndef COMMON_CUH
#define COMMON_CUH

#define EVERYWHERE __host__ __device__

EVERYWHERE inline int everywhere(int i)
{
    int tripled = i * 3; // => stops none
    return tripled + 1;
}

__device__ __forceinline__ int partly_debugged(int i)
{
    int halved = i / 2; // => uncertain copies-differ
    return halved;
}

inline int *buffer()
{
    int *data = nullptr;
    cudaMalloc(&data, 64 * sizeof(int));
    return data;
}

#endif
