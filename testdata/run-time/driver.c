/* A stand-in for libcuda.so.1 that saves the code which it is given, as LOADED/0, LOADED/1 and so on. */
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int cuModuleLoadData(void **module, const char *image)
{
    static int count;
    const Elf64_Ehdr *cubin = (const Elf64_Ehdr *)image;
    char path[4096];
    snprintf(path, sizeof path, "%s/%d", getenv("LOADED"), count++);
    FILE *file = fopen(path, "w");
    fwrite(image, 1, image[0] == 0x7f ? cubin->e_phoff + cubin->e_phnum * cubin->e_phentsize : strlen(image), file);
    *module = NULL;
    return fclose(file);
}

int cuGetProcAddress_v2(const char *symbol, void **function)
{
    *function = strcmp(symbol, "cuModuleLoadData") ? NULL : (void *)cuModuleLoadData;
    return 0;
}

/* NVRTC asks, to use the driver's cache. */
int cuGetExportTable(void) { return 1; }

#define SUCCEEDS(name) int name(void) { return 0; }
SUCCEEDS(cuInit) SUCCEEDS(cuDevicePrimaryCtxRetain) SUCCEEDS(cuCtxSetCurrent) SUCCEEDS(cuMemAlloc_v2)
SUCCEEDS(cuModuleGetFunction) SUCCEEDS(cuLaunchKernel) SUCCEEDS(cuMemcpyDtoH_v2)
