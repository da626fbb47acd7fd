// Looking calls up by name, and refusing those that are not supported.
#include "api.h"

#include <stdio.h>

#define NEWEST_VERSION 5

// `unsupported.s` jumps here from each call that has no other definition.
__attribute__((used)) void refuse_call(const char *name) { refuse("%s is not supported on the CPU", name); }

// Only NVIDIA's own libraries, and its runtime where that is linked in, use the driver's private tables.
CUresult cuGetExportTable(const void **table, const CUuuid *id) {
    Dl_info caller = {.dli_fname = "a library"};
    dladdr(__builtin_return_address(0), &caller);
    // NVRTC only looks for the driver's cache, and does without.
    if (strstr(caller.dli_fname, "/libnvrtc")) return CUDA_ERROR_NOT_SUPPORTED;
    refuse("%s is not supported on the CPU: it is one of NVIDIA's libraries, or still has NVIDIA's runtime linked in",
           caller.dli_fname);
}

// The newest version of a call, which is the one that the toolkit's headers mean.
static void *entry_point(const char *name, int cuda_version) {
    Dl_info own;
    dladdr(entry_point, &own);
    void *library = dlopen(own.dli_fname, RTLD_NOW | RTLD_NOLOAD), *found = NULL;
    // These two got more parameters in CUDA 12.5, which a caller of the older form would not give.
    bool wants_first = cuda_version < 12050 && (!strcmp(name, "cuStreamGetCtx") || !strcmp(name, "cuCtxCreate"));
    for (int version = NEWEST_VERSION; version > 1 && !found && !wants_first; version--) {
        char versioned[128];
        snprintf(versioned, sizeof versioned, "%s_v%d", name, version);
        found = dlsym(library, versioned);
    }
    return found ?: dlsym(library, name);
}

#if CUDA_VERSION >= 12000
CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *status) {
    *function = entry_point(name, version);
    if (status) *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

EXPORT cudaError_t cudaGetDriverEntryPoint(const char *name, void **function, unsigned long long flags,
                                           enum cudaDriverEntryPointQueryResult *status) {
    return (cudaError_t)cuGetProcAddress(name, function, CUDA_VERSION, flags, (CUdriverProcAddressQueryResult *)status);
}

EXPORT cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version,
                                                    unsigned long long flags,
                                                    enum cudaDriverEntryPointQueryResult *status) {
    return (cudaError_t)cuGetProcAddress(name, function, version, flags, (CUdriverProcAddressQueryResult *)status);
}
#endif
