// Allocating and freeing.
#include "api.h"

#define PITCH_ALIGNMENT 512

int allocate_for(void *pointer, size_t size, MemoryKind kind, unsigned flags) {
    if (!pointer) return cudaErrorInvalidValue;
    u64 start = size ? allocate(size, kind, NULL) : 0;
    memcpy(pointer, &start, sizeof start);
    if (start) allocation_at(start)->flags = flags;
    return size && !start ? cudaErrorMemoryAllocation : cudaSuccess;
}

int free_for(const void *pointer, bool is_pinned) {
    if (!pointer) return cudaSuccess;
    Allocation *allocation = allocation_at((u64)pointer);
    if (!allocation || allocation->start != (u64)pointer || allocation->name) return cudaErrorInvalidValue;
    if (is_pinned ? allocation->kind != PINNED : allocation->kind != DEVICE_MEMORY && allocation->kind != MANAGED) {
        return cudaErrorInvalidValue;
    }
    release(allocation);
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **pointer, size_t size) {
    ENTER();
    return noted(allocate_for(pointer, size, DEVICE_MEMORY, 0));
}

cudaError_t cudaMallocManaged(void **pointer, size_t size, unsigned flags) {
    ENTER();
    REQUIRE(flags == cudaMemAttachGlobal || flags == cudaMemAttachHost, cudaErrorInvalidValue);
    return noted(allocate_for(pointer, size, MANAGED, flags));
}

cudaError_t cudaHostAlloc(void **pointer, size_t size, unsigned flags) {
    ENTER();
    return noted(allocate_for(pointer, size, PINNED, flags | cudaHostAllocMapped));
}

cudaError_t cudaMallocHost(void **pointer, size_t size) { return cudaHostAlloc(pointer, size, 0); }

cudaError_t cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t rows) {
    REQUIRE(pitch, cudaErrorInvalidValue);
    *pitch = (width + PITCH_ALIGNMENT - 1) / PITCH_ALIGNMENT * PITCH_ALIGNMENT;
    size_t size;
    REQUIRE(!__builtin_mul_overflow(*pitch, rows, &size), cudaErrorMemoryAllocation);
    return cudaMalloc(pointer, size);
}

cudaError_t cudaMalloc3D(struct cudaPitchedPtr *pointer, struct cudaExtent extent) {
    REQUIRE(pointer, cudaErrorInvalidValue);
    *pointer = (struct cudaPitchedPtr){.xsize = extent.width, .ysize = extent.height};
    return cudaMallocPitch(&pointer->ptr, &pointer->pitch, extent.width, extent.height * extent.depth);
}

cudaError_t cudaFree(void *pointer) {
    ENTER();
    return noted(free_for(pointer, false));
}

cudaError_t cudaFreeHost(void *pointer) {
    ENTER();
    return noted(free_for(pointer, true));
}

cudaError_t cudaMallocAsync(void **pointer, size_t size, cudaStream_t stream) {
    return cudaStreamQuery(stream) ?: cudaMalloc(pointer, size);
}
cudaError_t cudaFreeAsync(void *pointer, cudaStream_t stream) { return cudaStreamQuery(stream) ?: cudaFree(pointer); }

// The default pool is the only one. It keeps nothing that has been freed, whatever it is told.
static char default_pool;

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int device) {
    *pool = (cudaMemPool_t)&default_pool;
    return cudaSetDevice(device);
}

cudaError_t cudaDeviceGetMemPool(cudaMemPool_t *pool, int device) { return cudaDeviceGetDefaultMemPool(pool, device); }
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value) {
    return cudaSuccess;
}
cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t size) { return cudaSuccess; }

cudaError_t cudaMallocFromPoolAsync(void **pointer, size_t size, cudaMemPool_t pool, cudaStream_t stream) {
    return cudaMallocAsync(pointer, size, stream);
}

cudaError_t cudaHostRegister(void *pointer, size_t size, unsigned flags) {
    ENTER();
    REQUIRE(pointer && size, cudaErrorInvalidValue);
    REQUIRE(!allocation_at((u64)pointer) && !allocation_at((u64)pointer + size - 1),
            cudaErrorHostMemoryAlreadyRegistered);
    register_host_memory((u64)pointer, size, NULL);
    return cudaSuccess;
}

cudaError_t cudaHostUnregister(void *pointer) {
    ENTER();
    Allocation *allocation = allocation_at((u64)pointer);
    REQUIRE(allocation && allocation->kind == REGISTERED, cudaErrorHostMemoryNotRegistered);
    release(allocation);
    return cudaSuccess;
}

cudaError_t cudaHostGetFlags(unsigned *flags, void *pointer) {
    ENTER();
    Allocation *allocation = allocation_at((u64)pointer);
    REQUIRE(flags && allocation && allocation->kind >= PINNED, cudaErrorInvalidValue);
    *flags = allocation->flags;
    return cudaSuccess;
}

cudaError_t cudaHostGetDevicePointer(void **on_device, void *pointer, unsigned flags) {
    cudaError_t error = cudaHostGetFlags(&flags, pointer);
    if (!error) *on_device = pointer;
    return error;
}

cudaError_t cudaMemGetInfo(size_t *available, size_t *total) {
    ENTER();
    if (available) *available = free_memory();
    if (total) *total = total_memory();
    return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *pointer) {
    ENTER();
    REQUIRE(attributes, cudaErrorInvalidValue);
    Allocation *allocation = allocation_at((u64)pointer);
    bool is_on_device = allocation && allocation->kind < MANAGED;
    *attributes = (struct cudaPointerAttributes){
        .type = !allocation                   ? cudaMemoryTypeUnregistered
                : is_on_device                ? cudaMemoryTypeDevice
                : allocation->kind == MANAGED ? cudaMemoryTypeManaged
                                              : cudaMemoryTypeHost,
        .device = allocation ? 0 : cudaInvalidDeviceId,
        .devicePointer = allocation ? (void *)pointer : NULL,
        .hostPointer = is_on_device ? NULL : (void *)pointer,
    };
    return cudaSuccess;
}

// Managed memory is in one place here, so there is nothing to move.
static cudaError_t advise(const void *pointer, size_t size) {
    ENTER();
    Allocation *allocation = allocation_at((u64)pointer);
    REQUIRE(allocation && allocation->kind == MANAGED && size <= allocation->start + allocation->size - (u64)pointer,
            cudaErrorInvalidValue);
    return cudaSuccess;
}

cudaError_t cudaStreamAttachMemAsync(cudaStream_t stream, void *pointer, size_t size, unsigned flags) {
    return advise(pointer, size);
}

#if CUDART_VERSION >= 13000
cudaError_t cudaMemAdvise(const void *pointer, size_t size, enum cudaMemoryAdvise advice,
                          struct cudaMemLocation place) {
    return advise(pointer, size);
}
cudaError_t cudaMemPrefetchAsync(const void *pointer, size_t size, struct cudaMemLocation place, unsigned flags,
                                 cudaStream_t stream) {
    return advise(pointer, size);
}
#else
cudaError_t cudaMemAdvise(const void *pointer, size_t size, enum cudaMemoryAdvise advice, int device) {
    return advise(pointer, size);
}
cudaError_t cudaMemPrefetchAsync(const void *pointer, size_t size, int device, cudaStream_t stream) {
    return advise(pointer, size);
}
#endif
