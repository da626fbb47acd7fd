// What the files of the runtime API and the driver API share.
//
// All work is done before its call returns, under one lock, so a stream or an event is little more than a name.
// A call that is not defined in this folder is given a definition that refuses it.
#pragma once
#include "../host.h"

#pragma GCC visibility push(default)
#include <cuda.h>
#include <cuda_runtime_api.h>
#pragma GCC visibility pop

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

// errors.c

// Gives the failure of an earlier kernel, after which no call works.
int enter_api(void);
void leave_api(int *);
// Keeps an error for cudaGetLastError, and gives it.
cudaError_t noted(int error);
// Kernels seem to run later, so the program hears of a failure only from the calls that follow.
void note_failure(Failure);

#define LOCK() __attribute__((cleanup(leave_api))) int failed = enter_api()
// A driver call as the program would find it. cubreak's other libraries watch these, as they do with a GPU.
#define THROUGH_DRIVER(name)                                                                                           \
    ({                                                                                                                 \
        static __typeof__(name) *found;                                                                                \
        found ?: (found = dlsym(RTLD_DEFAULT, #name) ?: name);                                                         \
    })
// Calls cuInit once in each process.
void start_driver(void);

// One of these starts each call that needs a working device.
#define ENTER()                                                                                                        \
    start_driver();                                                                                                    \
    LOCK();                                                                                                            \
    if (failed) return noted(failed)
#define ENTER_DRIVER()                                                                                                 \
    LOCK();                                                                                                            \
    if (failed) return (CUresult)failed
#define REQUIRE(condition, error)                                                                                      \
    if (!(condition)) return noted(error)
#define REQUIRE_DRIVER(condition, error)                                                                               \
    if (!(condition)) return error
// Each stores what was asked for, and returns.
#define ANSWER(place, value)                                                                                           \
    REQUIRE(place, cudaErrorInvalidValue);                                                                             \
    *place = value;                                                                                                    \
    return cudaSuccess
#define GIVE(place, value)                                                                                             \
    REQUIRE_DRIVER(place, CUDA_ERROR_INVALID_VALUE);                                                                   \
    *place = value;                                                                                                    \
    return CUDA_SUCCESS

// device.c

#define DEVICE_NAME "CPU (cubreak)"
#define MAX_SHARED_LIMIT 232448
// False if there is no such attribute.
bool device_attribute(int attribute, int *value);

// memory.c and copies.c. Each gives an error that has the same number in both APIs.

int allocate_for(void *pointer, size_t size, MemoryKind, unsigned flags);
int free_for(const void *pointer, bool is_pinned);
int copy_memory(void *to, const void *from, size_t size, enum cudaMemcpyKind);
int copy_rows(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t rows,
              enum cudaMemcpyKind);
int fill_memory(void *to, u32 value, size_t width, size_t count);

// kernels.c

int launch_checked(Kernel *, Index grid, Index block, size_t dynamic_shared, void **arguments);
int function_attribute(const Kernel *, CUfunction_attribute);
int set_function_attribute(Kernel *, int attribute, int value);
int resident_blocks(const Kernel *, int block_size, size_t dynamic_shared);
void refuse_launch_attribute(int attribute, bool is_set);

// registration.c

// By what the host code knows it as: its stub, or a handle that was given for it.
Kernel *registered_kernel(const void *);
Allocation *registered_variable(const void *);
void register_handle(Kernel *);

// streams.c

bool is_stream(cudaStream_t);
