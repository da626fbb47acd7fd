// NVRTC works with no GPU. It only has to be asked for debug info, and for PTX in place of machine code.
#include "api.h"

#include <link.h>

static int open_if_nvrtc(struct dl_phdr_info *library, size_t size, void *handle) {
    if (strstr(library->dlpi_name, "/libnvrtc.")) *(void **)handle = dlopen(library->dlpi_name, RTLD_NOW | RTLD_NOLOAD);
    return *(void **)handle != NULL;
}

// What follows this library may be another that stands in for NVRTC. A plugin's own NVRTC does not follow it.
static void *next_nvrtc(const char *name) {
    void *function = dlsym(RTLD_NEXT, name), *library = NULL;
    if (!function && dl_iterate_phdr(open_if_nvrtc, &library)) function = dlsym(library, name);
    if (!function) give_up("cannot find %s in NVRTC", name);
    return function;
}

#define NEXT(name) ((__typeof__(name) *)next_nvrtc(#name))

static bool is_any_of(const char *option, const char *const *starts) {
    while (*starts && strncmp(option, *starts, strlen(*starts))) starts++;
    return *starts;
}

EXPORT int nvrtcCompileProgram(void *program, int count, const char *const *options) {
    static const char *const AGAINST_DEBUG[] = {"-G",    "--device-debug", "-lineinfo", "--generate-line-info",
                                                "-dopt", "--dopt",         NULL};
    const char *kept[count + 1];
    int length = 0;
    for (int at = 0; at < count; at++) {
        if (!is_any_of(options[at], AGAINST_DEBUG)) kept[length++] = options[at];
    }
    kept[length++] = "-G";
    return NEXT(nvrtcCompileProgram)(program, length, kept);
}

EXPORT int nvrtcGetCUBINSize(void *program, size_t *size) {
    return ((__typeof__(nvrtcGetCUBINSize) *)next_nvrtc("nvrtcGetPTXSize"))(program, size);
}
EXPORT int nvrtcGetCUBIN(void *program, char *image) {
    return ((__typeof__(nvrtcGetCUBIN) *)next_nvrtc("nvrtcGetPTX"))(program, image);
}
