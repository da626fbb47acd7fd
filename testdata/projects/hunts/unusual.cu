// Statements of unusual shapes, on which a compiled condition must stop as often as the debugger's own.
#include <cstdio>

#include "lambdas.cu"

#define SWAP(a, b) do { int held = a; a = b; b = held; } while (0)
#define FOR_EACH(k, count) for (int k = 0; k < (count); ++k)

struct Tally {
    int *at;
    __device__ Tally(int *to)
        : at(to) // compare
    {
        *at += 1;
    }
    __device__ ~Tally() {
        *at += 2; // compare
    }
    __device__ explicit operator bool() const { return at != nullptr; } // compare
};

template <int N> __device__ int fold(int x)
{
    if constexpr (N == 0)
        return x; // compare
    else
        return fold<N - 1>(x) * 2; // compare
}

__global__ void unusual(int *data)
{
    int i = threadIdx.x, j = i + 1,
        sum = j * 2; // compare
    int list[3] = {i,
                   data[j], // compare
                   fold<2>(sum)};
    for (int value : list) { // compare: range
        sum += value;
    }
    switch (i) {
    case 0:
        sum += 3;
    case 1:
    case 2: // compare
        sum += 4;
    }
    SWAP(j, sum); // compare
    FOR_EACH(k, 2) // compare
        sum += k;
    if (Tally tally{data + 64 + i})
        sum += *tally.at;
    while (j > 0 &&
           sum > 0) // compare
        j /= 16;
    sum += [&] {
        if (i == 1)
            return sum;
        else
            return i + sum;
    }(); // compare
    for (int k = 0; k < 2; k++) for (int n = 0; n < 2; n++) // compare
        sum += n;
    sum += ({ int twice = 2 * i;
              twice + 1; }); // compare
    data[i] = sum;
}

int main()
{
    int values[512], *data;
    for (int at = 0; at < 512; ++at)
        values[at] = at % 97;
    cudaMalloc(&data, sizeof values);
    cudaMemcpy(data, values, sizeof values, cudaMemcpyHostToDevice);
    unusual<<<1, 4>>>(data);
    run_lambdas(data);
    unsigned result = cudaMemcpy(values, data, sizeof values, cudaMemcpyDeviceToHost);
    for (int value : values)
        result = result * 31 + value;
    std::printf("result %u\n", result);
}
