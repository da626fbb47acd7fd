// Every kind of statement that a condition can be put on. Each marked line has `view` and `i`.
#include <cstdio>

#include "view.cuh"

class Secret {
    int hidden = 3;
};

__device__ __forceinline__ float2 pair(int number) { return make_float2(number, 0.5f); }
__device__ int brief(View<int> view, int i) { return i + 1; } // stop: brief
constexpr __device__ int twice(View<int> view, int i) {
    return 2 * i; // stop: constexpr
}

template <class Body> __global__ void each(Body body) { body(threadIdx.x); }

__global__ void step(View<int> view, int round)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    [[maybe_unused]] Secret secret;
    static_assert(twice({}, 2) == 4, "it is still a constant");
    int sum = twice(view, i); // stop: declaration
    if (i % 2)
        sum += 1; // stop: if
    else
        sum -= 1; // never: else
#pragma unroll
    for (int k = 0; k < 3; ++k) { // stop: for
        sum += k; // stop: body
    }
    do {
        sum -= 100;
    } while (sum > 0); // stop: while
    switch (i % 4) {
    case 1:
        sum += brief(view, i); // stop: case
        break;
    default:
        sum += 2; // never: default
    }
    sum += i < 64 &&
           view(i, 0) > 0 // stop: continued
               ? scaled(view, i, 2)
               : is_odd(view(0, 0)); // never: alternative
    view(i, 1) = sum + round; // stop: store
    if (i > 40)
        return;
    view(i, 0) += 0 * __popc(__activemask());
} // stop: end

int main(int count, char **)
{
    int values[128], *other, uncaptured = count;
    View<int> view;
    for (int at = 0; at < 128; ++at)
        values[at] = at;
    cudaMalloc(&view.data, sizeof values);
    cudaMalloc(&other, sizeof values);
    cudaMemset(other, 0, sizeof values);
    cudaMemcpy(view.data, values, sizeof values, cudaMemcpyHostToDevice);
    for (int round = 0; round < 3; ++round)
        step<<<2, 32>>>(view, round);
    each<<<1, 64>>>([=] __device__(int i) {
        other[i] = view(i, 1) + 1; // stop: lambda
    });
    cudaMemcpy(values, other, sizeof values, cudaMemcpyDeviceToHost);
    unsigned result = uncaptured;
    for (int value : values)
        result = result * 31 + value;
    std::printf("result %u\n", result);
}
