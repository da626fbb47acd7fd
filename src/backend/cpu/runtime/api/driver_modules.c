// The driver API's modules and launches. A module is also a library, and a kernel also a function.
#include "api.h"

#include <stdio.h>

// The options only guide ptxas, or ask for its log.
CUresult cuModuleLoadDataEx(CUmodule *handle, const void *image, unsigned count, CUjit_option *options, void **values) {
    ENTER_DRIVER();
    REQUIRE_DRIVER(handle && image, CUDA_ERROR_INVALID_VALUE);
    for (unsigned at = 0; at < count; at++) {
        if ((options[at] == CU_JIT_INFO_LOG_BUFFER || options[at] == CU_JIT_ERROR_LOG_BUFFER) && values[at])
            *(char *)values[at] = 0;
    }
    Module *module = load_module(&image, 1);
    if (!module->info) refuse("the module cannot be loaded on the CPU: %s", module->complaint);
    *handle = (CUmodule)module;
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *handle, const void *image) {
    return cuModuleLoadDataEx(handle, image, 0, NULL, NULL);
}
CUresult cuModuleLoadFatBinary(CUmodule *handle, const void *image) { return cuModuleLoadData(handle, image); }

CUresult cuModuleLoad(CUmodule *handle, const char *path) {
    FILE *file = fopen(path, "re");
    REQUIRE_DRIVER(file, CUDA_ERROR_FILE_NOT_FOUND);
    long size = fseek(file, 0, SEEK_END) ? 0 : ftell(file);
    // The zeros end PTX, and stand for the header that a file which is too short lacks.
    char *image = checked(calloc(size + 64, 1));
    rewind(file);
    CUresult result = fread(image, size, 1, file) == 1 ? cuModuleLoadData(handle, image) : CUDA_ERROR_INVALID_IMAGE;
    free(image);
    fclose(file);
    return result;
}

CUresult cuModuleUnload(CUmodule handle) {
    ENTER_DRIVER();
    REQUIRE_DRIVER(handle, CUDA_ERROR_INVALID_HANDLE);
    unload_module((Module *)handle);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule handle, const char *name) {
    ENTER_DRIVER();
    REQUIRE_DRIVER(function && handle && name, CUDA_ERROR_INVALID_VALUE);
    Kernel *kernel = find_kernel((Module *)handle, name);
    REQUIRE_DRIVER(kernel, CUDA_ERROR_NOT_FOUND);
    register_handle(kernel);
    *function = (CUfunction)kernel;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *size, CUmodule handle, const char *name) {
    ENTER_DRIVER();
    REQUIRE_DRIVER(handle && name, CUDA_ERROR_INVALID_VALUE);
    Allocation *variable = find_variable((Module *)handle, name);
    return variable ? cuMemGetAddressRange(address, size, variable->start) : CUDA_ERROR_NOT_FOUND;
}

#if CUDA_VERSION >= 12000
CUresult cuLibraryLoadData(CUlibrary *library, const void *image, CUjit_option *options, void **values, unsigned count,
                           CUlibraryOption *library_options, void **library_values, unsigned library_count) {
    return cuModuleLoadDataEx((CUmodule *)library, image, count, options, values);
}

CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *path, CUjit_option *options, void **values,
                               unsigned count, CUlibraryOption *library_options, void **library_values,
                               unsigned library_count) {
    return cuModuleLoad((CUmodule *)library, path);
}

CUresult cuLibraryUnload(CUlibrary library) { return cuModuleUnload((CUmodule)library); }
CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
    return cuModuleGetFunction((CUfunction *)kernel, (CUmodule)library, name);
}
CUresult cuLibraryGetGlobal(CUdeviceptr *address, size_t *size, CUlibrary library, const char *name) {
    return cuModuleGetGlobal(address, size, (CUmodule)library, name);
}
CUresult cuLibraryGetModule(CUmodule *module, CUlibrary library) { GIVE(module, (CUmodule)library); }
CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel) { GIVE(function, (CUfunction)kernel); }
#endif

#define ENTER_DRIVER_FOR(kernel, function)                                                                             \
    ENTER_DRIVER();                                                                                                    \
    Kernel *kernel = registered_kernel(function);                                                                      \
    REQUIRE_DRIVER(kernel, CUDA_ERROR_INVALID_HANDLE)

// The buffer of CU_LAUNCH_PARAM_BUFFER_POINTER.
static u8 *packed_arguments(void **extra) {
    for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
        if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) return extra[1];
    }
    return NULL;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void **arguments,
                        void **extra) {
    ENTER_DRIVER_FOR(kernel, function);
    REQUIRE_DRIVER(is_stream(stream), CUDA_ERROR_INVALID_HANDLE);
    u8 *packed = packed_arguments(extra);
    void *unpacked[kernel->info->parameters.count + 1];
    for (u64 at = 0, offset = 0; packed && at < kernel->info->parameters.count; at++) {
        ParameterInfo parameter = kernel->info->parameters.items[at];
        offset = (offset + parameter.align - 1) / parameter.align * parameter.align;
        unpacked[at] = packed + offset;
        offset += parameter.size;
    }
    Index grid = {grid_x, grid_y, grid_z}, block = {block_x, block_y, block_z};
    return launch_checked(kernel, grid, block, shared, packed ? unpacked : arguments);
}

#if CUDA_VERSION >= 11080
CUresult cuLaunchKernelEx(const CUlaunchConfig *launch, CUfunction function, void **arguments, void **extra) {
    REQUIRE_DRIVER(launch, CUDA_ERROR_INVALID_VALUE);
    for (unsigned at = 0; at < launch->numAttrs; at++)
        refuse_launch_attribute(launch->attrs[at].id, launch->attrs[at].value.cooperative);
    return cuLaunchKernel(function, launch->gridDimX, launch->gridDimY, launch->gridDimZ, launch->blockDimX,
                          launch->blockDimY, launch->blockDimZ, launch->sharedMemBytes, launch->hStream, arguments,
                          extra);
}
#endif

EXPORT CUresult cuFuncGetModule(CUmodule *module, CUfunction function) {
    ENTER_DRIVER_FOR(kernel, function);
    GIVE(module, (CUmodule)kernel->module);
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
    ENTER_DRIVER_FOR(kernel, function);
    GIVE(value, function_attribute(kernel, attribute));
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    ENTER_DRIVER_FOR(kernel, function);
    return set_function_attribute(kernel, attribute, value);
}

EXPORT CUresult cuFuncGetName(const char **name, CUfunction function) {
    ENTER_DRIVER_FOR(kernel, function);
    GIVE(name, kernel->info->name);
}

#if CUDA_VERSION >= 12000
CUresult cuKernelGetAttribute(int *value, CUfunction_attribute attribute, CUkernel kernel, CUdevice device) {
    return cuFuncGetAttribute(value, attribute, (CUfunction)kernel);
}
CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel, CUdevice device) {
    return cuFuncSetAttribute((CUfunction)kernel, attribute, value);
}
#endif

CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache preference) {
    ENTER_DRIVER_FOR(kernel, function);
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int block_size, size_t shared) {
    ENTER_DRIVER_FOR(kernel, function);
    REQUIRE_DRIVER(block_size > 0, CUDA_ERROR_INVALID_VALUE);
    GIVE(blocks, resident_blocks(kernel, block_size, shared));
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, CUfunction function, int block_size,
                                                              size_t shared, unsigned flags) {
    return cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, block_size, shared);
}

CUresult cuOccupancyMaxPotentialBlockSize(int *grid_size, int *block_size, CUfunction function,
                                          CUoccupancyB2DSize shared_for, size_t shared, int limit) {
    ENTER_DRIVER_FOR(kernel, function);
    REQUIRE_DRIVER(grid_size && block_size && limit >= 0, CUDA_ERROR_INVALID_VALUE);
    int largest = limit ? clamp(limit, 1, kernel->info->max_threads) : kernel->info->max_threads, most_threads = 0;
    *grid_size = *block_size = 0;
    for (int size = largest; size > 0; size = (size - 1) / 32 * 32) {
        int blocks = resident_blocks(kernel, size, shared_for ? shared_for(size) : shared);
        if (blocks * size > most_threads)
            most_threads = blocks * size, *grid_size = blocks * MULTIPROCESSORS, *block_size = size;
    }
    return CUDA_SUCCESS;
}
