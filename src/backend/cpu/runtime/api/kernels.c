// Launching kernels, and asking about them.
#include "api.h"

#include <limits.h>

// What ptxas would use is not known here. This many never limits a launch.
#define REGISTERS 32
#define MAX_NESTING 16

#define ENTER_FOR(kernel, function)                                                                                    \
    ENTER();                                                                                                           \
    Kernel *kernel = registered_kernel(function);                                                                      \
    REQUIRE(kernel, function ? cudaErrorInvalidResourceHandle : cudaErrorInvalidDeviceFunction)

typedef struct {
    dim3 grid, block;
    size_t shared;
    cudaStream_t stream;
} Configuration;

// The arguments of one launch may launch another.
static __thread Configuration configurations[MAX_NESTING];
static __thread int nesting;

static bool is_within(Index size, u32 x, u32 y, u32 z) { return size.x - 1 < x && size.y - 1 < y && size.z - 1 < z; }

static bool is_valid_size(Index grid, Index block) {
    return is_within(grid, INT_MAX, 65535, 65535) && is_within(block, 1024, 1024, 64) &&
           block.x * block.y * block.z <= MAX_THREADS;
}

int launch_checked(Kernel *kernel, Index grid, Index block, size_t dynamic_shared, void **arguments) {
    if (!is_valid_size(grid, block)) return cudaErrorInvalidValue;
    Index required = kernel->info->required_block;
    if (block.x * block.y * block.z > kernel->info->max_threads ||
        (required.x && memcmp(&required, &block, sizeof block)) || dynamic_shared > kernel->dynamic_shared_limit ||
        (kernel->info->parameters.count && !arguments)) {
        return cudaErrorInvalidValue;
    }
    note_failure(run_kernel(kernel, grid, block, dynamic_shared, arguments));
    return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments, size_t shared,
                             cudaStream_t stream) {
    cudaFunction_t handle;
    cudaError_t error = cudaGetFuncBySymbol(&handle, function);
    if (error) return error;
    bool fits = is_valid_size((Index){grid.x, grid.y, grid.z}, (Index){block.x, block.y, block.z});
    REQUIRE(fits || CUDART_VERSION >= 13000, cudaErrorInvalidConfiguration);
    REQUIRE(shared <= MAX_SHARED_LIMIT, cudaErrorInvalidValue);
    return noted(THROUGH_DRIVER(cuLaunchKernel)(handle, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared,
                                                stream, arguments, NULL));
}

EXPORT cudaError_t __cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments, size_t shared,
                                      cudaStream_t stream) {
    return cudaLaunchKernel(function, grid, block, arguments, shared, stream);
}

EXPORT cudaError_t cudaGetFuncBySymbol(cudaFunction_t *handle, const void *stub) {
    ENTER_FOR(kernel, stub);
    register_handle(kernel);
    *handle = (cudaFunction_t)kernel;
    return cudaSuccess;
}

EXPORT cudaError_t cudaGetKernel(struct CUkern_st **handle, const void *stub) {
    return cudaGetFuncBySymbol((cudaFunction_t *)handle, stub);
}

// nvcc's stubs keep this for ever, whatever it returns.
EXPORT cudaError_t __cudaGetKernel(const void **handle, const void *stub) {
    *handle = stub;
    return cudaSuccess;
}

EXPORT unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
    configurations[nesting++ % MAX_NESTING] = (Configuration){grid, block, shared, stream};
    return 0;
}

EXPORT cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, cudaStream_t *stream) {
    REQUIRE(nesting > 0, cudaErrorMissingConfiguration);
    Configuration own = configurations[--nesting % MAX_NESTING];
    *grid = own.grid, *block = own.block, *shared = own.shared, *stream = own.stream;
    return cudaSuccess;
}

#if CUDART_VERSION >= 11080
void refuse_launch_attribute(int attribute, bool is_set) {
    if (attribute == cudaLaunchAttributeCooperative && is_set)
        refuse("a cooperative launch is not supported on the CPU");
    if (attribute == cudaLaunchAttributeClusterDimension) refuse("a launch with clusters is not supported on the CPU");
    // Those up to here only say when the kernel may run, and what to keep in the caches.
    if (attribute > cudaLaunchAttributeProgrammaticStreamSerialization && attribute != cudaLaunchAttributePriority) {
        refuse("the launch attribute %d is not supported on the CPU", attribute);
    }
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *launch, const void *function, void **arguments) {
    REQUIRE(launch, cudaErrorInvalidValue);
    for (unsigned at = 0; at < launch->numAttrs; at++)
        refuse_launch_attribute(launch->attrs[at].id, launch->attrs[at].val.cooperative);
    return cudaLaunchKernel(function, launch->gridDim, launch->blockDim, arguments, launch->dynamicSmemBytes,
                            launch->stream);
}
#endif

int function_attribute(const Kernel *kernel, CUfunction_attribute attribute) {
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return kernel->info->max_threads;
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return kernel->static_shared;
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return REGISTERS;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION:
    case CU_FUNC_ATTRIBUTE_BINARY_VERSION: return kernel->module->info->target;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return kernel->dynamic_shared_limit;
    case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: return -1;
    default: return 0;
    }
}

int set_function_attribute(Kernel *kernel, int attribute, int value) {
    if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout)
        return value >= -1 && value <= 100 ? cudaSuccess : cudaErrorInvalidValue;
    if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize)
        refuse("the function attribute %d is not supported on the CPU", attribute);
    if (value < 0 || value + kernel->static_shared > MAX_SHARED_LIMIT) return cudaErrorInvalidValue;
    kernel->dynamic_shared_limit = value;
    return cudaSuccess;
}

int resident_blocks(const Kernel *kernel, int block_size, size_t dynamic_shared) {
    if (block_size > (int)kernel->info->max_threads || dynamic_shared > kernel->dynamic_shared_limit) return 0;
    u64 shared = (kernel->static_shared + dynamic_shared + 1024 + 127) / 128 * 128;
    return clamp(clamp(64 / ((block_size + 31) / 32), 0, 32), 0, (MAX_SHARED_LIMIT + 1024) / shared);
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *function) {
    ENTER_FOR(kernel, function);
    REQUIRE(attributes, cudaErrorInvalidValue);
    *attributes = (struct cudaFuncAttributes){
        .sharedSizeBytes = function_attribute(kernel, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
        .maxThreadsPerBlock = function_attribute(kernel, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
        .numRegs = function_attribute(kernel, CU_FUNC_ATTRIBUTE_NUM_REGS),
        .ptxVersion = function_attribute(kernel, CU_FUNC_ATTRIBUTE_PTX_VERSION),
        .binaryVersion = function_attribute(kernel, CU_FUNC_ATTRIBUTE_BINARY_VERSION),
        .maxDynamicSharedSizeBytes = function_attribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES),
        .preferredShmemCarveout = function_attribute(kernel, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT),
    };
    return cudaSuccess;
}

EXPORT cudaError_t cudaFuncGetName(const char **name, const void *function) {
    ENTER_FOR(kernel, function);
    ANSWER(name, kernel->info->name);
}

cudaError_t cudaFuncSetAttribute(const void *function, enum cudaFuncAttribute attribute, int value) {
    ENTER_FOR(kernel, function);
    return noted(set_function_attribute(kernel, attribute, value));
}

cudaError_t cudaFuncSetCacheConfig(const void *function, enum cudaFuncCache preference) {
    ENTER_FOR(kernel, function);
    return cudaSuccess;
}

cudaError_t cudaFuncSetSharedMemConfig(const void *function, enum cudaSharedMemConfig banks) {
    return cudaFuncSetCacheConfig(function, 0);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *function, int block_size,
                                                          size_t shared) {
    ENTER_FOR(kernel, function);
    REQUIRE(blocks && block_size > 0, cudaErrorInvalidValue);
    *blocks = resident_blocks(kernel, block_size, shared);
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *function, int block_size,
                                                                   size_t shared, unsigned flags) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, block_size, shared);
}
