// The one device. Its limits are an H100's, and what is not supported here is reported as absent.
#include "api.h"

#include <limits.h>
#include <stdio.h>

static unsigned device_flags = cudaDeviceMapHost;
static size_t limits[] = {[cudaLimitStackSize] = 1024,
                          [cudaLimitPrintfFifoSize] = 8650752,
                          [cudaLimitDevRuntimePendingLaunchCount] = 2048,
                          [cudaLimitMaxL2FetchGranularity] = 64,
                          [cudaLimitPersistingL2CacheSize] = 0};
static enum cudaFuncCache cache_preference;

static int architecture(void) {
    const char *number = getenv("CUBREAK_CPU_ARCH");
    return number ? atoi(number) : 90;
}

bool device_attribute(int attribute, int *value) {
    static const int VALUES[cudaDevAttrMax] = {
        [cudaDevAttrMaxThreadsPerBlock] = MAX_THREADS,
        [cudaDevAttrMaxBlockDimX] = 1024,
        [cudaDevAttrMaxBlockDimY] = 1024,
        [cudaDevAttrMaxBlockDimZ] = 64,
        [cudaDevAttrMaxGridDimX] = INT_MAX,
        [cudaDevAttrMaxGridDimY] = 65535,
        [cudaDevAttrMaxGridDimZ] = 65535,
        [cudaDevAttrMaxSharedMemoryPerBlock] = DEFAULT_SHARED_LIMIT,
        [cudaDevAttrMaxSharedMemoryPerBlockOptin] = MAX_SHARED_LIMIT,
        [cudaDevAttrMaxSharedMemoryPerMultiprocessor] = MAX_SHARED_LIMIT + 1024,
        [cudaDevAttrReservedSharedMemoryPerBlock] = 1024,
        [cudaDevAttrTotalConstantMemory] = 65536,
        [cudaDevAttrWarpSize] = 32,
        [cudaDevAttrMaxPitch] = INT_MAX,
        [cudaDevAttrMaxRegistersPerBlock] = 65536,
        [cudaDevAttrMaxRegistersPerMultiprocessor] = 65536,
        [cudaDevAttrMultiProcessorCount] = MULTIPROCESSORS,
        [cudaDevAttrMaxThreadsPerMultiProcessor] = 2048,
        [cudaDevAttrMaxBlocksPerMultiprocessor] = 32,
        [cudaDevAttrTextureAlignment] = 512,
        [cudaDevAttrTexturePitchAlignment] = 32,
        [cudaDevAttrSurfaceAlignment] = 512,
        // Programs divide by these.
        [cudaDevAttrClockRate] = 1000000,
        [cudaDevAttrMemoryClockRate] = 1000000,
        [cudaDevAttrGlobalMemoryBusWidth] = 64,
        [cudaDevAttrL2CacheSize] = 1 << 20,
        [cudaDevAttrSingleToDoublePrecisionPerfRatio] = 2,
        [cudaDevAttrGpuOverlap] = 1,
        [cudaDevAttrAsyncEngineCount] = 1,
        [cudaDevAttrConcurrentKernels] = 1,
        [cudaDevAttrCanMapHostMemory] = 1,
        [cudaDevAttrUnifiedAddressing] = 1,
        [cudaDevAttrManagedMemory] = 1,
        [cudaDevAttrConcurrentManagedAccess] = 1,
        [cudaDevAttrHostRegisterSupported] = 1,
        [cudaDevAttrCanUseHostPointerForRegisteredMem] = 1,
        [cudaDevAttrMemoryPoolsSupported] = 1,
        [cudaDevAttrStreamPrioritiesSupported] = 1,
        [cudaDevAttrComputePreemptionSupported] = 1,
        [cudaDevAttrGlobalL1CacheSupported] = 1,
        [cudaDevAttrLocalL1CacheSupported] = 1,
    };
    if (!value || attribute <= 0 || attribute >= cudaDevAttrMax) return false;
    *value = attribute == cudaDevAttrComputeCapabilityMajor   ? architecture() / 10
             : attribute == cudaDevAttrComputeCapabilityMinor ? architecture() % 10
                                                              : VALUES[attribute];
    return true;
}

static int attribute_of(int attribute) {
    int value = 0;
    device_attribute(attribute, &value);
    return value;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device) {
    REQUIRE(device == 0, cudaErrorInvalidDevice);
    return noted(device_attribute(attribute, value) ? cudaSuccess : cudaErrorInvalidValue);
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
    REQUIRE(properties, cudaErrorInvalidValue);
    REQUIRE(device == 0, cudaErrorInvalidDevice);
#define OF(name) attribute_of(cudaDevAttr##name)
    *properties = (struct cudaDeviceProp){
        .name = DEVICE_NAME,
        .totalGlobalMem = total_memory(),
        .major = OF(ComputeCapabilityMajor),
        .minor = OF(ComputeCapabilityMinor),
        .maxThreadsPerBlock = OF(MaxThreadsPerBlock),
        .maxThreadsDim = {OF(MaxBlockDimX), OF(MaxBlockDimY), OF(MaxBlockDimZ)},
        .maxGridSize = {OF(MaxGridDimX), OF(MaxGridDimY), OF(MaxGridDimZ)},
        .sharedMemPerBlock = OF(MaxSharedMemoryPerBlock),
        .sharedMemPerBlockOptin = OF(MaxSharedMemoryPerBlockOptin),
        .sharedMemPerMultiprocessor = OF(MaxSharedMemoryPerMultiprocessor),
        .reservedSharedMemPerBlock = OF(ReservedSharedMemoryPerBlock),
        .totalConstMem = OF(TotalConstantMemory),
        .warpSize = OF(WarpSize),
        .memPitch = OF(MaxPitch),
        .regsPerBlock = OF(MaxRegistersPerBlock),
        .regsPerMultiprocessor = OF(MaxRegistersPerMultiprocessor),
        .multiProcessorCount = OF(MultiProcessorCount),
        .maxThreadsPerMultiProcessor = OF(MaxThreadsPerMultiProcessor),
        .maxBlocksPerMultiProcessor = OF(MaxBlocksPerMultiprocessor),
        .textureAlignment = OF(TextureAlignment),
        .texturePitchAlignment = OF(TexturePitchAlignment),
        .surfaceAlignment = OF(SurfaceAlignment),
        .memoryBusWidth = OF(GlobalMemoryBusWidth),
        .l2CacheSize = OF(L2CacheSize),
        .asyncEngineCount = OF(AsyncEngineCount),
        .concurrentKernels = OF(ConcurrentKernels),
        .canMapHostMemory = OF(CanMapHostMemory),
        .unifiedAddressing = OF(UnifiedAddressing),
        .managedMemory = OF(ManagedMemory),
        .concurrentManagedAccess = OF(ConcurrentManagedAccess),
        .hostRegisterSupported = OF(HostRegisterSupported),
        .canUseHostPointerForRegisteredMem = OF(CanUseHostPointerForRegisteredMem),
        .memoryPoolsSupported = OF(MemoryPoolsSupported),
        .streamPrioritiesSupported = OF(StreamPrioritiesSupported),
        .computePreemptionSupported = OF(ComputePreemptionSupported),
        .globalL1CacheSupported = OF(GlobalL1CacheSupported),
        .localL1CacheSupported = OF(LocalL1CacheSupported),
#if CUDART_VERSION < 13000
        .clockRate = OF(ClockRate),
        .memoryClockRate = OF(MemoryClockRate),
        .deviceOverlap = OF(GpuOverlap),
        .singleToDoublePrecisionPerfRatio = OF(SingleToDoublePrecisionPerfRatio),
#endif
    };
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) { ANSWER(count, 1); }
cudaError_t cudaGetDevice(int *device) { ANSWER(device, 0); }
cudaError_t cudaDriverGetVersion(int *version) { ANSWER(version, CUDA_VERSION); }
cudaError_t cudaRuntimeGetVersion(int *version) { ANSWER(version, CUDART_VERSION); }
cudaError_t cudaGetDeviceFlags(unsigned *flags) { ANSWER(flags, device_flags); }
cudaError_t cudaDeviceGetCacheConfig(enum cudaFuncCache *preference) { ANSWER(preference, cache_preference); }
cudaError_t cudaSetDevice(int device) { return noted(device == 0 ? cudaSuccess : cudaErrorInvalidDevice); }

cudaError_t cudaChooseDevice(int *device, const struct cudaDeviceProp *wanted) { ANSWER(device, 0); }

cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer) {
    REQUIRE(device == 0 && peer == 0, cudaErrorInvalidDevice);
    ANSWER(can, 0);
}

cudaError_t cudaDeviceGetPCIBusId(char *text, int size, int device) {
    REQUIRE(text && size > 0, cudaErrorInvalidValue);
    snprintf(text, size, "0000:00:00.0");
    return cudaSetDevice(device);
}

cudaError_t cudaSetDeviceFlags(unsigned flags) {
    REQUIRE(!(flags & ~cudaDeviceMask), cudaErrorInvalidValue);
    device_flags = flags | cudaDeviceMapHost;
    return cudaSuccess;
}

cudaError_t cudaDeviceSetCacheConfig(enum cudaFuncCache preference) {
    cache_preference = preference;
    return cudaSuccess;
}

cudaError_t cudaDeviceSetSharedMemConfig(enum cudaSharedMemConfig banks) { return cudaSuccess; }

cudaError_t cudaDeviceGetLimit(size_t *value, enum cudaLimit limit) {
    REQUIRE(limit < sizeof limits / sizeof *limits, cudaErrorInvalidValue);
    ANSWER(value, limit == cudaLimitMallocHeapSize ? heap_limit : limits[limit]);
}

cudaError_t cudaDeviceSetLimit(enum cudaLimit limit, size_t value) {
    REQUIRE(limit < sizeof limits / sizeof *limits, cudaErrorInvalidValue);
    *(limit == cudaLimitMallocHeapSize ? &heap_limit : &limits[limit]) = value;
    return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize(void) {
    ENTER();
    return cudaSuccess;
}

EXPORT cudaError_t cudaInitDevice(int device, unsigned flags, unsigned use) { return cudaSetDevice(device); }

// The one device has no peer.
cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) { return noted(cudaErrorInvalidDevice); }
cudaError_t cudaDeviceDisablePeerAccess(int peer) { return noted(cudaErrorInvalidDevice); }

#if CUDART_VERSION < 13000
// The old names, which much code still has.
cudaError_t cudaThreadSynchronize(void) { return cudaDeviceSynchronize(); }
cudaError_t cudaThreadExit(void) { return cudaDeviceReset(); }
cudaError_t cudaThreadGetLimit(size_t *value, enum cudaLimit limit) { return cudaDeviceGetLimit(value, limit); }
cudaError_t cudaThreadSetLimit(enum cudaLimit limit, size_t value) { return cudaDeviceSetLimit(limit, value); }
cudaError_t cudaThreadSetCacheConfig(enum cudaFuncCache preference) { return cudaDeviceSetCacheConfig(preference); }
#endif

// There is no profiler to hear these.
EXPORT cudaError_t cudaProfilerStart(void) { return cudaSuccess; }
EXPORT cudaError_t cudaProfilerStop(void) { return cudaSuccess; }
