// The driver API's memory.
#include "api.h"

#define DO(work)                                                                                                       \
    ENTER_DRIVER();                                                                                                    \
    return (CUresult)(work)
#define DO_ON(stream, work) DO(is_stream(stream) ? (int)(work) : CUDA_ERROR_INVALID_HANDLE)

CUresult cuMemAlloc(CUdeviceptr *pointer, size_t size) {
    DO(size ? allocate_for(pointer, size, DEVICE_MEMORY, 0) : cudaErrorInvalidValue);
}
CUresult cuMemAllocAsync(CUdeviceptr *pointer, size_t size, CUstream stream) {
    DO_ON(stream, allocate_for(pointer, size, DEVICE_MEMORY, 0));
}
CUresult cuMemAllocManaged(CUdeviceptr *pointer, size_t size, unsigned flags) {
    DO(allocate_for(pointer, size, MANAGED, flags));
}
CUresult cuMemHostAlloc(void **pointer, size_t size, unsigned flags) { DO(allocate_for(pointer, size, PINNED, flags)); }
CUresult cuMemAllocHost(void **pointer, size_t size) { return cuMemHostAlloc(pointer, size, 0); }
CUresult cuMemFree(CUdeviceptr pointer) { DO(free_for((void *)pointer, false)); }
CUresult cuMemFreeAsync(CUdeviceptr pointer, CUstream stream) { DO_ON(stream, cuMemFree(pointer)); }
CUresult cuMemFreeHost(void *pointer) { DO(free_for(pointer, true)); }

#define DEFINE_COPY(name, To, From, kind)                                                                              \
    CUresult name(To to, From from, size_t size) { DO(copy_memory((void *)to, (const void *)from, size, kind)); }
#define DEFINE_ASYNC_COPY(name, To, From, kind)                                                                        \
    CUresult name(To to, From from, size_t size, CUstream stream) {                                                    \
        DO_ON(stream, copy_memory((void *)to, (const void *)from, size, kind));                                        \
    }

DEFINE_COPY(cuMemcpy, CUdeviceptr, CUdeviceptr, cudaMemcpyDefault)
DEFINE_COPY(cuMemcpyHtoD, CUdeviceptr, const void *, cudaMemcpyHostToDevice)
DEFINE_COPY(cuMemcpyDtoH, void *, CUdeviceptr, cudaMemcpyDeviceToHost)
DEFINE_COPY(cuMemcpyDtoD, CUdeviceptr, CUdeviceptr, cudaMemcpyDeviceToDevice)
DEFINE_ASYNC_COPY(cuMemcpyAsync, CUdeviceptr, CUdeviceptr, cudaMemcpyDefault)
DEFINE_ASYNC_COPY(cuMemcpyHtoDAsync, CUdeviceptr, const void *, cudaMemcpyHostToDevice)
DEFINE_ASYNC_COPY(cuMemcpyDtoHAsync, void *, CUdeviceptr, cudaMemcpyDeviceToHost)
DEFINE_ASYNC_COPY(cuMemcpyDtoDAsync, CUdeviceptr, CUdeviceptr, cudaMemcpyDeviceToDevice)

#define DEFINE_FILLS(name, async_name, Value)                                                                          \
    CUresult name(CUdeviceptr to, Value value, size_t count) {                                                         \
        DO(fill_memory((void *)to, value, sizeof value, count));                                                       \
    }                                                                                                                  \
    CUresult async_name(CUdeviceptr to, Value value, size_t count, CUstream stream) {                                  \
        DO_ON(stream, name(to, value, count));                                                                         \
    }

DEFINE_FILLS(cuMemsetD8, cuMemsetD8Async, u8)
DEFINE_FILLS(cuMemsetD16, cuMemsetD16Async, u16)
DEFINE_FILLS(cuMemsetD32, cuMemsetD32Async, u32)

CUresult cuMemcpy2D(const CUDA_MEMCPY2D *copy) {
    REQUIRE_DRIVER(copy && copy->srcMemoryType != CU_MEMORYTYPE_ARRAY && copy->dstMemoryType != CU_MEMORYTYPE_ARRAY,
                   CUDA_ERROR_INVALID_VALUE);
    const u8 *from = copy->srcMemoryType == CU_MEMORYTYPE_HOST ? copy->srcHost : (void *)copy->srcDevice;
    u8 *to = copy->dstMemoryType == CU_MEMORYTYPE_HOST ? copy->dstHost : (void *)copy->dstDevice;
    from += copy->srcY * copy->srcPitch + copy->srcXInBytes;
    to += copy->dstY * copy->dstPitch + copy->dstXInBytes;
    DO(copy_rows(to, copy->dstPitch, from, copy->srcPitch, copy->WidthInBytes, copy->Height, cudaMemcpyDefault)
           ? cudaErrorInvalidValue
           : 0);
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *copy, CUstream stream) { DO_ON(stream, cuMemcpy2D(copy)); }

CUresult cuMemGetAddressRange(CUdeviceptr *start, size_t *size, CUdeviceptr pointer) {
    ENTER_DRIVER();
    Allocation *allocation = allocation_at(pointer);
    REQUIRE_DRIVER(allocation, CUDA_ERROR_NOT_FOUND);
    if (start) *start = allocation->start;
    if (size) *size = allocation->size;
    return CUDA_SUCCESS;
}
