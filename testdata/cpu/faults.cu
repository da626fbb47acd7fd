// One kernel for each check of the CPU back end, and one to step through. The argument chooses.
#include <cuda_fp16.h>

#include <cstdio>
#include <cstring>

__device__ float halved(float value) {
    return value / 2; // callee
}

__device__ __forceinline__ int mirrored(int index) {
    return 63 - index;
}

struct Scale {
    __half factor;
    __device__ float times(float value) const { return value * (float)factor; }
};

__global__ void walk(float *out, Scale scale) {
    __shared__ int numbers[64];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    numbers[threadIdx.x] = i;
    __syncthreads(); // stop
    int other = numbers[mirrored(threadIdx.x)];
    out[i] = halved(other);
    scale.times(0);
}

__global__ void overrun(char *bytes) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i <= 100) bytes[i] = 1; // overrun
}

__global__ void underrun(char *bytes) {
    bytes[threadIdx.x] = bytes[(int)threadIdx.x - 1]; // underrun
}

__global__ void shared(char *) {
    __shared__ char first[63], second[64];
    second[threadIdx.x] = 0;
    first[threadIdx.x] = second[threadIdx.x]; // shared
}

__global__ void freed(char *bytes) {
    *bytes = 1; // freed
}

__global__ void host(char *bytes) {
    *bytes = 1; // host
}

__global__ void unwritten(char *bytes) {
    bytes[threadIdx.x] += 1; // unwritten
}

__global__ void race(char *bytes) {
    __shared__ int numbers[64];
    numbers[threadIdx.x] = threadIdx.x; // race
    bytes[threadIdx.x] = numbers[63 - threadIdx.x];
}

__global__ void lockstep(char *) {
    __shared__ volatile int numbers[64];
    numbers[threadIdx.x] = 1;
    __syncthreads();
    if (threadIdx.x < 16) numbers[threadIdx.x] += numbers[threadIdx.x + 1]; // lockstep
}

__global__ void histogram(char *bytes) {
    __shared__ int counts[8];
    if (threadIdx.x < 8) counts[threadIdx.x] = 0;
    __syncthreads();
    atomicAdd(&counts[threadIdx.x % 8], 1);
    if (threadIdx.x == 63) *bytes = counts[0]; // histogram
}

// Only a late block writes where the others have been seen only to read.
__global__ void late(char *) {
    __shared__ int numbers[64];
    numbers[threadIdx.x] = threadIdx.x;
    __syncthreads();
    int first = numbers[0];
    if (blockIdx.x == 90 && threadIdx.x == 63) numbers[0] = first + 1; // late
}

struct Padded {
    char small;
    double large;
};

// The checks must not stop this one.
__global__ void correct(Padded *pairs, const float4 *same) {
    __shared__ int most;
    __shared__ float4 copy;
    copy = *same;
    pairs[threadIdx.x].small = pairs[threadIdx.x].large = most = 0;
    __syncthreads();
    pairs[threadIdx.x + 8] = pairs[threadIdx.x];
    memcpy(&pairs[threadIdx.x + 16], &pairs[threadIdx.x], 2 * blockDim.x);
    if ((int)threadIdx.x > most) atomicMax(&most, threadIdx.x);
}

__global__ void barrier(char *) {
    if (threadIdx.x == 40) __syncthreads(); // barrier
    else __syncwarp();
}

__global__ void instruction(char *bytes) {
    unsigned pair = threadIdx.x;
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(pair)); // instruction
    *bytes = pair;
}

__global__ void contended(unsigned *sum) {
    for (volatile int delay = 0; delay < 200;) delay = delay + 1;
    if (threadIdx.x == 0) *sum = *sum * 31 + blockIdx.x;
}

int main(int, char **words) {
    char *bytes, on_host[100];
    float *out;
    cudaGraph_t graph;
    cudaMalloc(&bytes, 100);
    cudaMalloc(&out, 1024);
    cudaMemset(bytes, 0, 37);
    auto is = [&](const char *name) { return !strcmp(words[1], name); };
    if (is("walk")) walk<<<4, 64>>>(out, {1.5f});
    if (is("overrun")) overrun<<<2, 64>>>(bytes);
    if (is("underrun")) underrun<<<1, 64>>>(bytes);
    if (is("shared")) shared<<<1, 64>>>(bytes);
    if (is("freed")) cudaFree(bytes), freed<<<1, 64>>>(bytes);
    if (is("host")) host<<<1, 64>>>(on_host);
    if (is("unwritten")) unwritten<<<1, 64>>>(bytes);
    if (is("race")) race<<<1, 64>>>(bytes);
    if (is("lockstep")) lockstep<<<1, 64>>>(bytes);
    if (is("histogram")) histogram<<<1, 64>>>(bytes);
    if (is("late")) late<<<100, 64>>>(bytes);
    if (is("correct")) cudaMemset(bytes, 1, 16), correct<<<1, 8>>>((Padded *)out, (float4 *)bytes);
    if (is("barrier")) barrier<<<1, 64>>>(bytes);
    if (is("instruction")) instruction<<<1, 64>>>(bytes);
    if (is("call")) cudaGraphCreate(&graph, 0); // call
    if (is("contended")) {
        unsigned sum;
        contended<<<4096, 8>>>((unsigned *)bytes);
        cudaMemcpy(&sum, bytes, sizeof sum, cudaMemcpyDeviceToHost);
        printf("%u\n", sum);
    }
    return cudaDeviceSynchronize();
}
