// The lock round every call, and errors as CUDA keeps them.
#include "api.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static __thread int depth;
static __thread cudaError_t last_error;
static Failure failure;
static bool has_started;

static void start_afresh(void) {
    lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    has_started = false;
}

__attribute__((constructor)) static void prepare_for_fork(void) { pthread_atfork(NULL, NULL, start_afresh); }

void start_driver(void) {
    if (!has_started) THROUGH_DRIVER(cuInit)(0);
    has_started = true;
}

int enter_api(void) {
    pthread_mutex_lock(&lock);
    if (depth++ == 0) allow_device_memory(true);
    return failure;
}

void leave_api(int *failed) {
    (void)failed;
    if (--depth == 0) allow_device_memory(false);
    pthread_mutex_unlock(&lock);
}

cudaError_t noted(int error) {
    if (error) last_error = error;
    return error;
}

void note_failure(Failure own) { failure = own; }

cudaError_t cudaPeekAtLastError(void) { return last_error; }

cudaError_t cudaGetLastError(void) {
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

cudaError_t cudaDeviceReset(void) {
    LOCK();
    release_all_but_variables();
    reset_modules();
    failure = SUCCEEDED;
    return last_error = cudaSuccess;
}

// `error_names.h` is made from the toolkit's headers.
#include "error_names.h"
#define NAME_OF(name)                                                                                                  \
    if ((int)error == (int)name) return #name;

static const char *driver_error_name(CUresult error) {
    DRIVER_ERRORS(NAME_OF)
    return NULL;
}

const char *cudaGetErrorName(cudaError_t error) {
    RUNTIME_ERRORS(NAME_OF)
    return "unrecognized error code";
}

// Of the errors that can happen here. Any other is described by its name.
static const char *description(int error) {
    switch (error) {
    case cudaSuccess: return "no error";
    case cudaErrorInvalidValue: return "invalid argument";
    case cudaErrorMemoryAllocation: return "out of memory";
    case cudaErrorInvalidConfiguration: return "invalid configuration argument";
    case cudaErrorInvalidPitchValue: return "invalid pitch argument";
    case cudaErrorInvalidSymbol: return "invalid device symbol";
    case cudaErrorInvalidMemcpyDirection: return "invalid copy direction for memcpy";
    case cudaErrorInvalidDeviceFunction: return "invalid device function";
    case cudaErrorInvalidDevice: return "invalid device ordinal";
    case cudaErrorFileNotFound: return "file not found";
    case cudaErrorInvalidResourceHandle: return "invalid resource handle";
    case cudaErrorSymbolNotFound: return "named symbol not found";
    case cudaErrorIllegalAddress: return "an illegal memory access was encountered";
    case cudaErrorLaunchOutOfResources: return "too many resources requested for launch";
    case cudaErrorAssert: return "device-side assert triggered";
    case cudaErrorHostMemoryAlreadyRegistered: return "part or all of the requested memory range is already mapped";
    case cudaErrorHostMemoryNotRegistered: return "pointer does not correspond to a registered memory region";
    case cudaErrorIllegalInstruction: return "an illegal instruction was encountered";
    case cudaErrorMisalignedAddress: return "misaligned address";
    case cudaErrorInvalidPc: return "invalid program counter";
    case cudaErrorLaunchFailure: return "unspecified launch failure";
    default: return NULL;
    }
}

const char *cudaGetErrorString(cudaError_t error) { return description(error) ?: cudaGetErrorName(error); }

CUresult cuGetErrorName(CUresult error, const char **name) {
    return (*name = driver_error_name(error)) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char **text) {
    return (*text = description(error) ?: driver_error_name(error)) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
