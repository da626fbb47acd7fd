#include <cstring>
#include <sys/wait.h>
#include <unistd.h>

extern "C" int run_fill(int seed);
__device__ volatile int ready;

__global__ void step(int *out, bool hangs)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (hangs && i == 300)
        while (!ready) {} // the loop
    __syncthreads(); // the barrier
    out[i] = i; // the step
}

int main(int count, char **words)
{
    const char *mode = count > 1 ? words[1] : "";
    if (!strcmp(mode, "fork") && fork())
        return wait(nullptr) < 0;
    int *out = nullptr;
    if (strcmp(mode, "crash"))
        cudaMalloc(&out, 1024 * sizeof(int));
    step<<<4, 256>>>(out, !strcmp(mode, "hang"));
    return cudaDeviceSynchronize() || run_fill(5);
}
