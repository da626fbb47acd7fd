// The runtime API's libraries, which are the driver's.
#include "api.h"

#if CUDART_VERSION >= 12080
cudaError_t cudaLibraryLoadData(cudaLibrary_t *library, const void *image, enum cudaJitOption *options, void **values,
                                unsigned count, enum cudaLibraryOption *library_options, void **library_values,
                                unsigned library_count) {
    start_driver();
    return noted(THROUGH_DRIVER(cuLibraryLoadData)(library, image, (CUjit_option *)options, values, count,
                                                   (CUlibraryOption *)library_options, library_values, library_count));
}

cudaError_t cudaLibraryLoadFromFile(cudaLibrary_t *library, const char *path, enum cudaJitOption *options,
                                    void **values, unsigned count, enum cudaLibraryOption *library_options,
                                    void **library_values, unsigned library_count) {
    start_driver();
    return noted(THROUGH_DRIVER(cuLibraryLoadFromFile)(library, path, (CUjit_option *)options, values, count,
                                                       (CUlibraryOption *)library_options, library_values,
                                                       library_count));
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) { return noted(cuLibraryUnload(library)); }

cudaError_t cudaLibraryGetKernel(cudaKernel_t *kernel, cudaLibrary_t library, const char *name) {
    return noted(cuLibraryGetKernel(kernel, library, name));
}

cudaError_t cudaLibraryGetGlobal(void **address, size_t *size, cudaLibrary_t library, const char *name) {
    return noted(cuLibraryGetGlobal((CUdeviceptr *)address, size, library, name));
}
#endif
