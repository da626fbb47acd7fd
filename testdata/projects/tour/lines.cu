#include "common.cuh"

#include <cassert>

__device__ int called(int i)
{
    return i + 4; // => stops none
}

__device__ int never_called(int i)
{
    int lost = i + 5; // => misses never-called
    return lost;
}

template <typename T> __global__ void never_used(T *data)
{
    data[0] = 6; // => moves not-instantiated
}

static __global__ void walk(int *data, int limit) // => moves heading
{
    int i = threadIdx.x; // => stops none
    // => moves not-code
    int later; // => moves no-instructions
#ifdef NOT_DEFINED
    later = 0; // => moves inactive
#else
    later = called(i) + everywhere(i) + partly_debugged(i); // => stops none
#endif
    assert(later > 0);
    if (limit < 0)
        later = -later;
    data[i] = later;
}

template <typename F> __global__ void each(F function)
{
    function(threadIdx.x);
}

void run_lines(int threads)
{
    int *data = buffer(); // => stops none
    data += everywhere(0) - 1;
    walk<<<1, threads>>>(data, 1);
    each<<<1, 32>>>([=] __device__(int i) {
        data[i] = 2 * i; // => stops none
    });
}
