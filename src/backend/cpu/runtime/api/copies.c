// Copying and filling memory.
#include "api.h"

// Whether a range may take part in a copy. One that is on the device must lie within a single allocation.
static bool is_usable(const void *pointer, size_t size, bool must_be_known) {
    Allocation *allocation = allocation_at((u64)pointer);
    if (!allocation) return pointer && !must_be_known && (u64)pointer - GLOBAL_START >= GLOBAL_SIZE;
    return size <= allocation->start + allocation->size - (u64)pointer;
}

int copy_rows(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t rows,
              enum cudaMemcpyKind kind) {
    if (kind > cudaMemcpyDefault) return cudaErrorInvalidMemcpyDirection;
    if (!width || !rows) return cudaSuccess;
    if (width > to_pitch || width > from_pitch) return cudaErrorInvalidPitchValue;
    bool is_to_device = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
    bool is_from_device = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
    if (!is_usable(to, (rows - 1) * to_pitch + width, is_to_device) ||
        !is_usable(from, (rows - 1) * from_pitch + width, is_from_device)) {
        return cudaErrorInvalidValue;
    }
    for (size_t row = 0; row < rows; row++) {
        u64 destination = (u64)to + row * to_pitch, source = (u64)from + row * from_pitch;
        memmove((void *)destination, (void *)source, width);
        note_copied(destination, source, width);
    }
    return cudaSuccess;
}

int copy_memory(void *to, const void *from, size_t size, enum cudaMemcpyKind kind) {
    return copy_rows(to, size, from, size, size, 1, kind);
}

int fill_memory(void *to, u32 value, size_t width, size_t count) {
    if (!count) return cudaSuccess;
    if (count > GLOBAL_SIZE || !is_usable(to, width * count, true) || (u64)to % width) return cudaErrorInvalidValue;
    if (width == 1) memset(to, value, count);
    for (size_t at = 0; at < count && width > 1; at++) memcpy((u8 *)to + at * width, &value, width);
    note_written((u64)to, width * count);
    return cudaSuccess;
}

cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t rows,
                         enum cudaMemcpyKind kind) {
    ENTER();
    return noted(copy_rows(to, to_pitch, from, from_pitch, width, rows, kind));
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind) {
    return cudaMemcpy2D(to, size, from, size, size, 1, kind);
}

static u8 *corner(struct cudaPitchedPtr pointer, struct cudaPos position, size_t layer) {
    return (u8 *)pointer.ptr + ((position.z + layer) * pointer.ysize + position.y) * pointer.pitch + position.x;
}

cudaError_t cudaMemcpy3D(const struct cudaMemcpy3DParms *copy) {
    REQUIRE(copy && !copy->srcArray && !copy->dstArray, cudaErrorInvalidValue);
    cudaError_t error = cudaSuccess;
    for (size_t layer = 0; layer < copy->extent.depth && !error; layer++) {
        error = cudaMemcpy2D(corner(copy->dstPtr, copy->dstPos, layer), copy->dstPtr.pitch,
                             corner(copy->srcPtr, copy->srcPos, layer), copy->srcPtr.pitch, copy->extent.width,
                             copy->extent.height, copy->kind);
    }
    return error;
}

cudaError_t cudaMemcpyPeer(void *to, int to_device, const void *from, int from_device, size_t size) {
    return cudaSetDevice(to_device | from_device) ?: cudaMemcpy(to, from, size, cudaMemcpyDeviceToDevice);
}

cudaError_t cudaMemset(void *to, int value, size_t size) {
    ENTER();
    return noted(fill_memory(to, value, 1, size));
}

cudaError_t cudaMemset2D(void *to, size_t pitch, int value, size_t width, size_t rows) {
    REQUIRE(width <= pitch || rows <= 1, cudaErrorInvalidValue);
    cudaError_t error = cudaSuccess;
    for (size_t row = 0; row < rows && !error; row++) error = cudaMemset((u8 *)to + row * pitch, value, width);
    return error;
}

cudaError_t cudaMemset3D(struct cudaPitchedPtr to, int value, struct cudaExtent extent) {
    cudaError_t error = cudaSuccess;
    for (size_t layer = 0; layer < extent.depth && !error; layer++) {
        error = cudaMemset2D(corner(to, (struct cudaPos){0}, layer), to.pitch, value, extent.width, extent.height);
    }
    return error;
}

// Finds a part of a variable.
static cudaError_t locate(const void *symbol, size_t size, size_t offset, void **part) {
    ENTER();
    Allocation *variable = registered_variable(symbol);
    REQUIRE(variable, cudaErrorInvalidSymbol);
    REQUIRE(part && offset <= variable->size && size <= variable->size - offset, cudaErrorInvalidValue);
    *part = (void *)(variable->start + offset);
    return cudaSuccess;
}

cudaError_t cudaGetSymbolAddress(void **address, const void *symbol) { return locate(symbol, 0, 0, address); }

cudaError_t cudaGetSymbolSize(size_t *size, const void *symbol) {
    ENTER();
    REQUIRE(registered_variable(symbol), cudaErrorInvalidSymbol);
    *size = registered_variable(symbol)->size;
    return cudaSuccess;
}

cudaError_t cudaMemcpyToSymbol(const void *symbol, const void *from, size_t size, size_t offset,
                               enum cudaMemcpyKind kind) {
    void *to;
    REQUIRE(kind != cudaMemcpyDeviceToHost && kind != cudaMemcpyHostToHost, cudaErrorInvalidMemcpyDirection);
    return locate(symbol, size, offset, &to) ?: cudaMemcpy(to, from, size, kind);
}

cudaError_t cudaMemcpyFromSymbol(void *to, const void *symbol, size_t size, size_t offset, enum cudaMemcpyKind kind) {
    void *from;
    REQUIRE(kind != cudaMemcpyHostToDevice && kind != cudaMemcpyHostToHost, cudaErrorInvalidMemcpyDirection);
    return locate(symbol, size, offset, &from) ?: cudaMemcpy(to, from, size, kind);
}

#define ON_STREAM(call) return cudaStreamQuery(stream) ?: call

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind, cudaStream_t stream) {
    ON_STREAM(cudaMemcpy(to, from, size, kind));
}

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t rows,
                              enum cudaMemcpyKind kind, cudaStream_t stream) {
    ON_STREAM(cudaMemcpy2D(to, to_pitch, from, from_pitch, width, rows, kind));
}

cudaError_t cudaMemcpy3DAsync(const struct cudaMemcpy3DParms *copy, cudaStream_t stream) {
    ON_STREAM(cudaMemcpy3D(copy));
}

cudaError_t cudaMemcpyPeerAsync(void *to, int to_device, const void *from, int from_device, size_t size,
                                cudaStream_t stream) {
    ON_STREAM(cudaMemcpyPeer(to, to_device, from, from_device, size));
}

cudaError_t cudaMemcpyToSymbolAsync(const void *symbol, const void *from, size_t size, size_t offset,
                                    enum cudaMemcpyKind kind, cudaStream_t stream) {
    ON_STREAM(cudaMemcpyToSymbol(symbol, from, size, offset, kind));
}

cudaError_t cudaMemcpyFromSymbolAsync(void *to, const void *symbol, size_t size, size_t offset,
                                      enum cudaMemcpyKind kind, cudaStream_t stream) {
    ON_STREAM(cudaMemcpyFromSymbol(to, symbol, size, offset, kind));
}

cudaError_t cudaMemsetAsync(void *to, int value, size_t size, cudaStream_t stream) {
    ON_STREAM(cudaMemset(to, value, size));
}

cudaError_t cudaMemset2DAsync(void *to, size_t pitch, int value, size_t width, size_t rows, cudaStream_t stream) {
    ON_STREAM(cudaMemset2D(to, pitch, value, width, rows));
}

cudaError_t cudaMemset3DAsync(struct cudaPitchedPtr to, int value, struct cudaExtent extent, cudaStream_t stream) {
    ON_STREAM(cudaMemset3D(to, value, extent));
}
