// Loading modules. Each has a folder in the cache, named for its images, where the translator leaves its libraries.
#include "worker.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utime.h>

#define FATBIN_MAGIC 0xba55ed50
#define FATBIN_WRAPPER_MAGIC 0x466243b1
#define FATBIN_HEADER 16

static Module *modules;

typedef struct {
    const u8 *bytes;
    u64 size;
} Image;

static Image image_at(const u8 *bytes) {
    if (!memcmp(bytes, &(u32){FATBIN_WRAPPER_MAGIC}, 4)) bytes = ((const u8 *const *)bytes)[1];
    if (!memcmp(bytes, &(u32){FATBIN_MAGIC}, 4)) return (Image){bytes, FATBIN_HEADER + *(const u64 *)(bytes + 8)};
    // Machine code is refused, so its header is enough.
    return (Image){bytes, memcmp(bytes, ELFMAG, SELFMAG) ? strlen((const char *)bytes) : sizeof(Elf64_Ehdr)};
}

// FNV-1a with 128 bits.
static u128 hash_image(u128 hash, Image image) {
    for (u64 at = 0; at < image.size; at++) hash = (hash ^ image.bytes[at]) * ((u128)1 << 88 | 0x13b);
    return hash;
}

static char *folder_for(const void *const *images, size_t count) {
    u128 hash = (u128)0x6c62272e07bb0142 << 64 | 0x62b821756295c58d;
    for (size_t at = 0; at < count; at++) hash = hash_image(hash, image_at(images[at]));
    char *folder;
    if (asprintf(&folder, "%s/%016lx%016lx", setting("CUBREAK_CPU_CACHE"), (u64)(hash >> 64), (u64)hash) < 0)
        checked(NULL);
    return folder;
}

static void save_image(const char *folder, size_t number, Image image) {
    char path[PATH_MAX], fresh[PATH_MAX + 8];
    snprintf(path, sizeof path, "%s/image-%zu", folder, number);
    snprintf(fresh, sizeof fresh, "%s.XXXXXX", path);
    mkdir(folder, 0700);
    FILE *file = fdopen(mkstemp(fresh), "w");
    if (!file || fwrite(image.bytes, 1, image.size, file) != image.size || fclose(file) || rename(fresh, path)) {
        give_up("cannot write %s: %s", path, strerror(errno));
    }
}

static void initialize_variables(Module *module) {
    for (u64 at = 0; at < module->info->variables.count; at++) {
        const VariableInfo *variable = &module->info->variables.items[at];
        u8 *bytes = (u8 *)module->addresses[at];
        memcpy(bytes, variable->initial.items, variable->initial.count);
        for (u64 number = 0; number < variable->relocations.count; number++) {
            Relocation relocation = variable->relocations.items[number];
            u64 value = (module->addresses[relocation.symbol] + relocation.addend) >> relocation.shift;
            memcpy(bytes + relocation.offset, &value, relocation.size);
        }
    }
}

static void instantiate(Module *module) {
    const ModuleInfo *info = module->info;
    u64 variables = info->variables.count, functions = info->functions.count;
    module->addresses = checked(calloc(variables + functions + 1, sizeof(u64)));
    for (u64 at = 0; at < variables; at++) {
        const VariableInfo *variable = &info->variables.items[at];
        MemoryKind kind = variable->is_managed ? MANAGED : variable->is_constant ? CONSTANT : VARIABLE;
        if (variable->storage) register_host_memory((u64)variable->storage, variable->size, variable->name);
        module->addresses[at] =
            variable->storage ? (u64)variable->storage : allocate(variable->size ?: 1, kind, variable->name);
        if (!module->addresses[at]) give_up("there is no memory for the variable %s", variable->name);
    }
    for (u64 at = 0; at < functions; at++) module->addresses[variables + at] = info->function_addresses[at];
    memcpy(info->shown_addresses, module->addresses, (variables + functions) * sizeof(u64));
    initialize_variables(module);

    module->kernels = checked(calloc(info->kernels.count + 1, sizeof(Kernel)));
    for (u64 at = 0; at < info->kernels.count; at++) {
        Kernel *kernel = &module->kernels[at];
        *kernel = (Kernel){.info = &info->kernels.items[at], .module = module};
        for (u64 number = 0; number < kernel->info->shared.count; number++) {
            const SharedInfo *shared = &info->shared.items[kernel->info->shared.items[number]];
            if (strcmp(shared->name, "reserved shared memory")) kernel->static_shared += shared->size;
        }
        kernel->dynamic_shared_limit =
            clamp((s128)DEFAULT_SHARED_LIMIT - kernel->static_shared, 0, DEFAULT_SHARED_LIMIT);
    }
}

// Says what the module has that is not supported, before any of it runs.
static void show_notice(const Module *module) {
    char path[PATH_MAX], text[4096];
    snprintf(path, sizeof path, "%s/notice.txt", module->folder);
    FILE *file = fopen(path, "re");
    if (!file) return;
    fwrite(text, 1, fread(text, 1, sizeof text, file), stderr);
    fclose(file);
}

// The debugger may break here.
EXPORT __attribute__((noipa)) void cubreak_module_loaded(void) { __asm__ volatile(""); }

Module *load_module(const void *const *images, size_t count) {
    Module *module = checked(calloc(1, sizeof *module));
    module->folder = folder_for(images, count);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/debuggable.so", module->folder);
    if (access(path, R_OK)) {
        for (size_t at = 0; at < count; at++) save_image(module->folder, at, image_at(images[at]));
        if ((module->complaint = run_translator(module->folder, NULL))) return module;
    }
    // What has not been used for long is deleted.
    utime(module->folder, NULL);
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        give_up("cannot load the translation of a module: %s",
                access(path, R_OK) ? "cubreak did not make it" : dlerror());
    module->info = dlsym(library, "cubreak_module");
    instantiate(module);
    show_notice(module);
    cubreak_module_loaded();
    module->next = modules;
    return modules = module;
}

void unload_module(Module *module) {
    for (Module **link = &modules; *link; link = &(*link)->next) {
        if (*link != module) continue;
        for (u64 at = 0; at < module->info->variables.count; at++) {
            Allocation *variable = allocation_at(module->addresses[at]);
            if (variable) release(variable);
        }
        *link = module->next;
        return;
    }
}

void reset_modules(void) {
    for (Module *module = modules; module; module = module->next) {
        for (u64 at = 0; at < module->info->variables.count; at++) {
            memset((void *)module->addresses[at], 0, module->info->variables.items[at].size);
        }
        initialize_variables(module);
    }
}

static const ModuleInfo *info_for(const Module *module, const char *name) {
    if (!module->info) refuse("%s cannot be used on the CPU: %s", name, module->complaint);
    return module->info;
}

Kernel *find_kernel(Module *module, const char *name) {
    for (u64 at = 0; at < info_for(module, name)->kernels.count; at++) {
        if (!strcmp(module->kernels[at].info->name, name)) return &module->kernels[at];
    }
    return NULL;
}

Allocation *find_variable(Module *module, const char *name) {
    for (u64 at = 0; at < info_for(module, name)->variables.count; at++) {
        if (!strcmp(module->info->variables.items[at].name, name)) return allocation_at(module->addresses[at]);
    }
    return NULL;
}

void *optimized_code(Kernel *kernel, bool may_compile) {
    char number[16], path[PATH_MAX];
    snprintf(number, sizeof number, "%u", kernel->info->function);
    snprintf(path, sizeof path, "%s/kernel-%s.so", kernel->module->folder, number);
    if (access(path, R_OK)) {
        if (!may_compile) return NULL;
        char *complaint = run_translator(kernel->module->folder, number);
        if (complaint)
            fprintf(stderr, "cubreak: %s stays slow, since it could not be optimised: %s\n", kernel->info->name,
                    complaint);
        free(complaint);
    }
    void *library = dlopen(path, RTLD_NOW);
    return library ? dlsym(library, "cubreak_kernel") : NULL;
}
