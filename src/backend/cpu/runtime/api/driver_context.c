// The driver API's device, contexts, streams and events. Every context is the primary one.
#include "api.h"

#include <stdio.h>

#define CONTEXT_STACK 32

static struct CUctx_st {
    char unused;
} primary;
static __thread CUcontext context_stack[CONTEXT_STACK] = {&primary};
static __thread int context_depth;

#define FOR_DEVICE(device) REQUIRE_DRIVER(device == 0, CUDA_ERROR_INVALID_DEVICE)

CUresult cuInit(unsigned flags) { return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int *version) { GIVE(version, CUDA_VERSION); }
CUresult cuDeviceGetCount(int *count) { GIVE(count, 1); }
CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    FOR_DEVICE(ordinal);
    GIVE(device, 0);
}
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
    FOR_DEVICE(device);
    GIVE(bytes, total_memory());
}
CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) {
    FOR_DEVICE(device);
    GIVE(uuid, (CUuuid){0});
}
CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer) {
    FOR_DEVICE((device | peer));
    GIVE(can, 0);
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    FOR_DEVICE(device);
    REQUIRE_DRIVER(name && size > 0, CUDA_ERROR_INVALID_VALUE);
    snprintf(name, size, DEVICE_NAME);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    FOR_DEVICE(device);
    return device_attribute(attribute, value) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceComputeCapability(int *major, int *minor, CUdevice device) {
    return cuDeviceGetAttribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device)
               ?: cuDeviceGetAttribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    FOR_DEVICE(device);
    GIVE(context, &primary);
}
CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    FOR_DEVICE(device);
    return CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxSetFlags(CUdevice device, unsigned flags) {
    FOR_DEVICE(device);
    return CUDA_SUCCESS;
}
CUresult cuDevicePrimaryCtxReset(CUdevice device) {
    FOR_DEVICE(device);
    return (CUresult)cudaDeviceReset();
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *is_active) {
    FOR_DEVICE(device);
    if (flags) *flags = 0;
    GIVE(is_active, true);
}

#if CUDA_VERSION >= 13000
CUresult cuCtxCreate(CUcontext *context, CUctxCreateParams *parameters, unsigned flags, CUdevice device) {
#else
CUresult cuCtxCreate(CUcontext *context, unsigned flags, CUdevice device) {
#endif
    return cuDevicePrimaryCtxRetain(context, device) ?: cuCtxPushCurrent(*context);
}

CUresult cuCtxDestroy(CUcontext context) {
    if (context_depth > 0) context_depth--;
    return context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuCtxPushCurrent(CUcontext context) {
    context_depth++;
    return cuCtxSetCurrent(context);
}

CUresult cuCtxPopCurrent(CUcontext *context) {
    if (context) cuCtxGetCurrent(context);
    return cuCtxDestroy(&primary);
}

CUresult cuCtxSetCurrent(CUcontext context) {
    context_stack[context_depth % CONTEXT_STACK] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) { GIVE(context, context_stack[context_depth % CONTEXT_STACK]); }
CUresult cuCtxGetDevice(CUdevice *device) { GIVE(device, 0); }
CUresult cuCtxGetApiVersion(CUcontext context, unsigned *version) { GIVE(version, 3020); }
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
    GIVE(status, CU_STREAM_CAPTURE_STATUS_NONE);
}
CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) { GIVE(context, &primary); }
#if CUDA_VERSION >= 12050
CUresult cuStreamGetCtx_v2(CUstream stream, CUcontext *context, CUgreenCtx *green) {
    if (green) *green = NULL;
    GIVE(context, &primary);
}
#endif

// These are the runtime API's, whose errors have the same numbers. The driver API does not keep a last one.
#define AS_RUNTIME(call)                                                                                               \
    cudaError_t earlier = cudaGetLastError(), error = call;                                                            \
    cudaGetLastError();                                                                                                \
    noted(earlier);                                                                                                    \
    return (CUresult)error

CUresult cuCtxSynchronize(void) { AS_RUNTIME(cudaDeviceSynchronize()); }
// These two are newer forms that stand beside the old ones.
EXPORT CUresult cuCtxSynchronize_v2(CUcontext context) { return cuCtxSynchronize(); }
EXPORT CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext context) { return cuCtxGetDevice(device); }
CUresult cuCtxSetCacheConfig(CUfunc_cache preference) {
    AS_RUNTIME(cudaDeviceSetCacheConfig((enum cudaFuncCache)preference));
}
CUresult cuDeviceGetPCIBusId(char *text, int size, CUdevice device) {
    AS_RUNTIME(cudaDeviceGetPCIBusId(text, size, device));
}
CUresult cuStreamGetFlags(CUstream stream, unsigned *flags) { AS_RUNTIME(cudaStreamGetFlags(stream, flags)); }
CUresult cuStreamGetPriority(CUstream stream, int *priority) { AS_RUNTIME(cudaStreamGetPriority(stream, priority)); }
CUresult cuStreamAddCallback(CUstream stream, CUstreamCallback callback, void *data, unsigned flags) {
    AS_RUNTIME(cudaStreamAddCallback(stream, (cudaStreamCallback_t)callback, data, flags));
}
CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags) {
    AS_RUNTIME(cudaEventRecordWithFlags(event, stream, flags));
}
CUresult cuCtxGetLimit(size_t *value, CUlimit limit) { AS_RUNTIME(cudaDeviceGetLimit(value, (enum cudaLimit)limit)); }
CUresult cuCtxSetLimit(CUlimit limit, size_t value) { AS_RUNTIME(cudaDeviceSetLimit((enum cudaLimit)limit, value)); }
CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest) {
    AS_RUNTIME(cudaDeviceGetStreamPriorityRange(least, greatest));
}
CUresult cuStreamCreate(CUstream *stream, unsigned flags) { AS_RUNTIME(cudaStreamCreateWithFlags(stream, flags)); }
CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) {
    AS_RUNTIME(cudaStreamCreateWithPriority(stream, flags, priority));
}
CUresult cuStreamDestroy(CUstream stream) { AS_RUNTIME(cudaStreamDestroy(stream)); }
CUresult cuStreamQuery(CUstream stream) { AS_RUNTIME(cudaStreamQuery(stream)); }
CUresult cuStreamSynchronize(CUstream stream) { AS_RUNTIME(cudaStreamSynchronize(stream)); }
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    AS_RUNTIME(cudaStreamWaitEvent(stream, event, flags));
}
CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data) {
    AS_RUNTIME(cudaLaunchHostFunc(stream, function, data));
}
CUresult cuEventCreate(CUevent *event, unsigned flags) { AS_RUNTIME(cudaEventCreateWithFlags(event, flags)); }
CUresult cuEventDestroy(CUevent event) { AS_RUNTIME(cudaEventDestroy(event)); }
CUresult cuEventRecord(CUevent event, CUstream stream) { AS_RUNTIME(cudaEventRecord(event, stream)); }
CUresult cuEventQuery(CUevent event) { AS_RUNTIME(cudaEventQuery(event)); }
CUresult cuEventSynchronize(CUevent event) { AS_RUNTIME(cudaEventSynchronize(event)); }
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    AS_RUNTIME(cudaEventElapsedTime(milliseconds, start, end));
}
CUresult cuMemGetInfo(size_t *available, size_t *total) { AS_RUNTIME(cudaMemGetInfo(available, total)); }
CUresult cuMemHostRegister(void *pointer, size_t size, unsigned flags) {
    AS_RUNTIME(cudaHostRegister(pointer, size, flags));
}
CUresult cuMemHostUnregister(void *pointer) { AS_RUNTIME(cudaHostUnregister(pointer)); }
CUresult cuMemHostGetDevicePointer(CUdeviceptr *on_device, void *pointer, unsigned flags) {
    AS_RUNTIME(cudaHostGetDevicePointer((void **)on_device, pointer, flags));
}
CUresult cuMemAllocPitch(CUdeviceptr *pointer, size_t *pitch, size_t width, size_t rows, unsigned element) {
    AS_RUNTIME(cudaMallocPitch((void **)pointer, pitch, width, rows));
}
