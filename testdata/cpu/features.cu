// Correct kernels that use what the CPU back end supports. features.txt has what a GPU printed for the -G build.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdio>

namespace cg = cooperative_groups;

constexpr int BLOCKS = 24, THREADS = 96, ALL = BLOCKS * THREADS;
#define KERNEL(name) __global__ void name(unsigned *out)
#define ID (blockIdx.x * blockDim.x + threadIdx.x)

__constant__ short weights[3] = {-3, 5, 700};
__device__ const char *names[] = {"zero", "one"};
__device__ unsigned ticket, arrivals;

KERNEL(tree_reduction) {
    extern __shared__ unsigned partial[];
    partial[threadIdx.x] = ID * weights[ID % 3];
    for (int stride = 64; stride; stride /= 2) {
        __syncthreads();
        if (threadIdx.x < stride && threadIdx.x + stride < THREADS) partial[threadIdx.x] += partial[threadIdx.x + stride];
    }
    __syncthreads();
    out[ID] = partial[0] + __syncthreads_count(ID % 5 == 0);
}

KERNEL(bytes_of_one_word) {
    __shared__ unsigned char bytes[THREADS];
    __shared__ int is_any_odd;
    bytes[threadIdx.x] = ID;
    if (ID % 2) is_any_odd = 1;
    __syncwarp();
    unsigned neighbour = bytes[threadIdx.x ^ 1];
    if (threadIdx.x >= 80) {
        out[ID] = neighbour;
        return;
    }
    __syncthreads();
    out[ID] = neighbour + is_any_odd + reinterpret_cast<unsigned *>(bytes)[threadIdx.x % 20];
}

KERNEL(warps) {
    unsigned value = __shfl_up_sync(~0u, ID, 3, 16) + __match_any_sync(~0u, ID / 5), odd = __ballot_sync(~0u, ID % 3 == 1);
    if (ID % 3 == 1) value += __reduce_max_sync(odd, ID) + __shfl_sync(odd, ID, __ffs(odd) - 1);
    out[ID] = value;
}

KERNEL(groups) {
    cg::thread_block block = cg::this_thread_block();
    auto tile = cg::tiled_partition<8>(block);
    auto part = cg::binary_partition(cg::tiled_partition<32>(block), ID % 3 == 0);
    out[ID] = cg::reduce(tile, ID, cg::plus<unsigned>()) + cg::inclusive_scan(tile, ID) * part.size() + part.thread_rank();
    block.sync();
}

KERNEL(atomics) {
    __shared__ int counts[4], largest, lock, guarded;
    if (threadIdx.x < 4) counts[threadIdx.x] = largest = lock = guarded = 0;
    __syncthreads();
    atomicAdd(&counts[ID % 7 % 4], ID);
    for (int seen = largest, assumed = -1; seen != assumed;) {
        assumed = seen;
        seen = atomicCAS(&largest, assumed, max(assumed, (int)(ID * 37 % 101)));
    }
    while (atomicCAS(&lock, 0, 1)) {}
    __threadfence_block();
    guarded += threadIdx.x;
    __threadfence_block();
    atomicExch(&lock, 0);
    __syncthreads();
    out[ID] = counts[ID % 4] + largest + guarded;
}

// Each block waits for the one before, as CUB's scans do.
KERNEL(chain) {
    __shared__ unsigned turn;
    if (threadIdx.x == 0) {
        turn = atomicAdd(&ticket, 1);
        while (*(volatile unsigned *)&arrivals != turn) {}
        __threadfence();
        atomicAdd(&arrivals, 1);
    }
    __syncthreads();
    out[turn * THREADS + threadIdx.x] = turn;
}

struct Shape {
    __device__ virtual unsigned area() const = 0;
    __device__ virtual ~Shape() {}
};
struct Square : Shape {
    unsigned side;
    __device__ Square(unsigned side) : side(side) {}
    __device__ unsigned area() const override { return side * side; }
};
struct Wide { double real; char small; long long rest[3]; };

__device__ unsigned fibonacci(unsigned n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ unsigned twice(unsigned n) { return 2 * n; }
__device__ Wide widened(Wide wide, signed char by) { return {wide.real * by, (char)(wide.small + by), {wide.rest[2], 1, by}}; }
__device__ unsigned (*functions[])(unsigned) = {fibonacci, twice};

KERNEL(calls) {
    Square square(ID);
    Shape *shape = ID == 100 ? new Square(3) : &square;
    Wide wide = widened({ID * 0.5, 3, {1, 2, ID}}, -2);
    int local[5];
    for (int at = 0; at < 5; at++) local[at] = at * ID;
    out[ID] = functions[ID % 2](ID % 7) + shape->area() + (int)wide.real + wide.small + wide.rest[0] + local[ID % 5];
    if (shape != &square) delete shape;
}

KERNEL(arithmetic) {
    float x = ID * 0.37f - 100;
    double y = sin(x * 1.0) + sqrt(ID + 0.1) / 3 + fmod(x * 1.0, 7.0);
    __half2 halves = __hfma2(__floats2half2_rn(x, 1 / x), __float2half2_rn(0.3f), __float2half2_rn(x));
    __nv_bfloat16 brain = __float2bfloat16(x) * __float2bfloat16(1.7f) + __float2bfloat16(0.1f);
    unsigned __int128 big = ((unsigned __int128)ID << 70) - 12345;
    unsigned lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    out[ID] = __float_as_uint(x * x + x / 3 + sinf(x)) ^ __double2loint(y) ^ __half_as_ushort(halves.x + halves.y) ^
              __bfloat16_as_ushort(brain) ^ (int)(x * 3e7f) ^ 1 << ID % 40 ^ lane ^ (unsigned)(big * big / 977 >> 60);
}

KERNEL(prints) {
    out[ID] = 0;
    if (ID != 200) return;
    out[ID] = printf("%d|%5u|%-4x|%lld|%c|%s|%.3f|%e|%g|%%|%hd\n", -1, ID, 255, -(1ll << 40), 'c', names[1], 1.0f / 3, 1e10, 0.5, (short)-2);
}

#define RUN(name) name<<<BLOCKS, THREADS, THREADS * sizeof(unsigned)>>>(out), report(#name, out)

static void report(const char *name, unsigned *out) {
    static unsigned copy[ALL];
    cudaError_t error = cudaMemcpy(copy, out, sizeof copy, cudaMemcpyDeviceToHost);
    unsigned sum = 0;
    for (unsigned value : copy) sum = sum * 16777619 + value;
    printf("%s: %s, %08x\n", name, cudaGetErrorName(error), sum);
}

int main() {
    unsigned *out;
    cudaMalloc(&out, ALL * sizeof *out);
    RUN(tree_reduction), RUN(bytes_of_one_word), RUN(warps), RUN(groups), RUN(atomics);
    RUN(chain), RUN(calls), RUN(arithmetic), RUN(prints);
}
