// Prints what the runtime API reports for errors and limits. api.txt has what a GPU printed.
#include <cassert>
#include <cstdio>
#include <cstring>

#define SHOW(...) show(#__VA_ARGS__, __VA_ARGS__)
#define LAUNCH(...) (__VA_ARGS__, show(#__VA_ARGS__, cudaGetLastError()))
#define VALUE(...) printf("%s = %lld\n", #__VA_ARGS__, (long long)(__VA_ARGS__))

static void show(const char *call, cudaError_t error) {
    cudaError_t kept = cudaGetLastError();
    printf("%s: %s, %s; then %d\n", call, cudaGetErrorName(error), cudaGetErrorString(error), kept);
}

__device__ int table[4] = {1, 2, 3, 4};
__managed__ int managed = 7;
int on_host;

__global__ void nothing() {}
__global__ void __launch_bounds__(128) bounded() {}
__global__ void with_shared(int *out) {
    __shared__ int words[256];
    words[threadIdx.x % 256] = 1;
    if (out) *out = words[0];
}
__global__ void asserts(int value) { assert(value); }
__global__ void traps() { __trap(); }

static void launches() {
    LAUNCH(nothing<<<0, 1>>>());
    LAUNCH(nothing<<<1, 0>>>());
    LAUNCH(nothing<<<1, 1024>>>());
    LAUNCH(nothing<<<1, 1025>>>());
    LAUNCH(nothing<<<1, dim3(32, 33)>>>());
    LAUNCH(nothing<<<1, dim3(1, 1, 65)>>>());
    LAUNCH(nothing<<<dim3(1, 65536), 1>>>());
    LAUNCH(nothing<<<dim3(1, 1, 65536), 1>>>());
    LAUNCH(nothing<<<0x80000000u, 1>>>());
    LAUNCH(bounded<<<1, 128>>>());
    LAUNCH(bounded<<<1, 129>>>());
    LAUNCH(nothing<<<1, 1, 49152>>>());
    LAUNCH(nothing<<<1, 1, 49153>>>());
    LAUNCH(with_shared<<<1, 1, 48128>>>(nullptr));
    LAUNCH(with_shared<<<1, 1, 48129>>>(nullptr));
    SHOW(cudaFuncSetAttribute(with_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 231425));
    SHOW(cudaFuncSetAttribute(with_shared, cudaFuncAttributeMaxDynamicSharedMemorySize, 231424));
    LAUNCH(with_shared<<<1, 1, 231424>>>(nullptr));
    SHOW(cudaLaunchKernel((void *)show, 1, 1, nullptr));
    SHOW(cudaLaunchKernel((void *)nullptr, 1, 1, nullptr));
    cudaFuncAttributes attributes;
    SHOW(cudaFuncGetAttributes(&attributes, (void *)show));
    SHOW(cudaFuncGetAttributes(&attributes, with_shared));
    VALUE(attributes.sharedSizeBytes), VALUE(attributes.maxDynamicSharedSizeBytes), VALUE(attributes.ptxVersion);
    SHOW(cudaFuncGetAttributes(&attributes, bounded));
    VALUE(attributes.maxThreadsPerBlock);
    int blocks;
    VALUE((cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, nothing, 96, 0), blocks));
    VALUE((cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, nothing, 32, 0), blocks));
    VALUE((cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, with_shared, 64, 30000), blocks));
}

static void describe(const char *name, void *pointer) {
    cudaPointerAttributes found;
    cudaError_t error = cudaPointerGetAttributes(&found, pointer);
    printf("%s: %d, type %d, device %d, %d, %d\n", name, error, found.type, found.device, !!found.devicePointer, !!found.hostPointer);
}

static void memory() {
    static char host[4096], other[4096];
    char *device, *pinned, *both, *none = host;
    size_t size;
    SHOW(cudaMalloc(&none, 0));
    VALUE(none);
    SHOW(cudaMalloc(&none, 1ul << 50));
    SHOW(cudaMalloc((void **)nullptr, 4));
    SHOW(cudaMallocManaged(&none, 0));
    SHOW(cudaMalloc(&device, 1024));
    SHOW(cudaMallocHost(&pinned, 1024));
    SHOW(cudaMallocManaged(&both, 1024));
    VALUE((size_t)device % 256);
    describe("device", device + 1), describe("pinned", pinned), describe("managed", both), describe("host", host);
    SHOW(cudaMemcpy(device, host, 1025, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(host, device + 1, 1024, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(device, host, 8, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(host, device, 8, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(device, host, 8, cudaMemcpyDeviceToDevice));
    SHOW(cudaMemcpy(host, device, 8, cudaMemcpyDeviceToDevice));
    SHOW(cudaMemcpy(device, host, 8, cudaMemcpyHostToHost));
    SHOW(cudaMemcpy(host, other, 8, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(host, other, 8, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(device, device + 8, 8, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(device, device + 8, 8, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(pinned, device, 8, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(device, host, 8, cudaMemcpyDefault));
    SHOW(cudaMemcpy(device, host, 8, (cudaMemcpyKind)7));
    SHOW(cudaMemcpy(nullptr, host, 8, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy2D(device, 8, host, 16, 12, 2, cudaMemcpyHostToDevice));
    SHOW(cudaMemset(device, 0, 1025));
    SHOW(cudaMemset(host, 0, 8));
    SHOW(cudaMemset(pinned, 0, 8));
    SHOW(cudaMallocPitch(&none, &size, 100, 3));
    VALUE(size);
    SHOW(cudaMemcpyToSymbol(on_host, host, 4));
    SHOW(cudaMemcpyToSymbol(table, host, 17));
    SHOW(cudaMemcpyToSymbol(table, host, 8, 12));
    SHOW(cudaMemcpyToSymbol(table, host, 4, 0, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpyFromSymbol(&on_host, table, 4, 8));
    VALUE(on_host), VALUE(managed), VALUE((cudaGetSymbolSize(&size, table), size));
    SHOW(cudaMemcpyFromSymbol(&on_host, managed, 4));
    SHOW(cudaHostRegister(host, sizeof host, 0));
    SHOW(cudaHostRegister(host, sizeof host, 0));
    SHOW(cudaHostUnregister(host));
    SHOW(cudaHostUnregister(host));
    SHOW(cudaHostGetDevicePointer(&none, other, 0));
    SHOW(cudaFree(nullptr));
    SHOW(cudaFree(host));
    SHOW(cudaFree(device + 4));
    SHOW(cudaFree(pinned));
    SHOW(cudaFreeHost(device));
    SHOW(cudaFree(device));
    SHOW(cudaFree(device));
    SHOW(cudaMemset(device, 0, 8));
    SHOW(cudaFreeHost(pinned));
    SHOW(cudaFree(both));
}

static void streams() {
    cudaEvent_t timed, untimed, unused;
    cudaStream_t stream;
    float time;
    int least, greatest;
    SHOW(cudaStreamCreateWithFlags(&stream, 8));
    SHOW(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, -100));
    VALUE((cudaDeviceGetStreamPriorityRange(&least, &greatest), greatest));
    VALUE((cudaStreamGetPriority(stream, &least), least));
    SHOW(cudaEventCreateWithFlags(&timed, 64));
    cudaEventCreate(&timed), cudaEventCreate(&unused), cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming);
    cudaEventRecord(timed, stream), cudaEventRecord(untimed, stream), cudaStreamSynchronize(stream);
    SHOW(cudaEventQuery(unused));
    SHOW(cudaEventElapsedTime(&time, timed, unused));
    SHOW(cudaEventElapsedTime(&time, timed, untimed));
    SHOW(cudaEventElapsedTime(&time, timed, timed));
    SHOW(cudaEventRecord(nullptr));
    SHOW(cudaStreamDestroy(nullptr));
    SHOW(cudaStreamDestroy(stream));
}

static void device() {
    cudaDeviceProp own;
    int value;
    size_t limit;
    SHOW(cudaSetDevice(99));
    SHOW(cudaGetDeviceProperties(&own, 99));
    SHOW(cudaDeviceGetAttribute(&value, (cudaDeviceAttr)9999, 0));
    SHOW(cudaGetDeviceProperties(&own, 0));
    VALUE(own.major), VALUE(own.minor), VALUE(own.warpSize), VALUE(own.maxThreadsPerBlock), VALUE(own.maxThreadsDim[2]);
    VALUE(own.maxGridSize[0]), VALUE(own.maxGridSize[1]), VALUE(own.sharedMemPerBlock), VALUE(own.sharedMemPerBlockOptin);
    VALUE(own.sharedMemPerMultiprocessor), VALUE(own.reservedSharedMemPerBlock), VALUE(own.totalConstMem), VALUE(own.regsPerBlock);
    VALUE(own.maxThreadsPerMultiProcessor), VALUE(own.maxBlocksPerMultiProcessor), VALUE(own.memPitch), VALUE(own.managedMemory);
    VALUE((cudaDeviceGetLimit(&limit, cudaLimitStackSize), limit));
    VALUE((cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize), limit));
    SHOW(cudaDeviceGetLimit(&limit, (cudaLimit)99));
    SHOW((cudaError_t)12345);
}

int main(int count, char **words) {
    if (count == 1) {
        device(), launches(), memory(), streams();
        return 0;
    }
    if (!strcmp(words[1], "assert")) asserts<<<1, 1>>>(0);
    else traps<<<1, 1>>>();
    void *pointer;
    SHOW(cudaDeviceSynchronize());
    VALUE(cudaGetLastError());
    SHOW(cudaMalloc(&pointer, 4));
    LAUNCH(nothing<<<1, 1>>>());
}
