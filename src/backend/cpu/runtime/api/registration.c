// The hooks that nvcc's host code calls as a program starts, to say which kernels and variables it has.
#include "api.h"

#include <search.h>

typedef struct {
    int magic, version;
    const void *fatbin;
    // In version 2, which a device link makes: the objects' own fatbins, which have the PTX. Null ends them.
    const void *const *linked;
} FatbinWrapper;

typedef struct {
    const void *host_address;
    Module *module;
    const char *name;
    Kernel *kernel;
} Registered;

static void *kernel_tree, *variable_tree;

static int by_host_address(const void *left, const void *right) {
    const void *a = ((const Registered *)left)->host_address, *b = ((const Registered *)right)->host_address;
    return (a > b) - (a < b);
}

// A template's kernel is registered by each file that has it, and the first is kept unless it cannot run.
static void add_registered(void **tree, Registered entry) {
    LOCK();
    Registered *copy = checked(memcpy(checked(malloc(sizeof entry)), &entry, sizeof entry));
    Registered *kept = *(Registered **)checked(tsearch(copy, tree, by_host_address));
    if (kept == copy) return;
    if (!kept->module->info || kept->module->is_unregistered) *kept = entry;
    free(copy);
}

static Registered *find_registered(void **tree, const void *host_address) {
    Registered **found = tfind(&(Registered){.host_address = host_address}, tree, by_host_address);
    return found ? *found : NULL;
}

void register_handle(Kernel *kernel) {
    add_registered(&kernel_tree, (Registered){kernel, kernel->module, NULL, kernel});
}

Kernel *registered_kernel(const void *host_address) {
    Registered *entry = find_registered(&kernel_tree, host_address);
    if (entry && !entry->kernel) entry->kernel = find_kernel(entry->module, entry->name);
    return entry ? entry->kernel : NULL;
}

Allocation *registered_variable(const void *host_address) {
    Registered *entry = find_registered(&variable_tree, host_address);
    if (entry) return find_variable(entry->module, entry->name);
    // The host's name for a managed variable stands for the variable itself.
    Allocation *managed = allocation_at((u64)host_address);
    return managed && managed->name && managed->kind == MANAGED && managed->start == (u64)host_address ? managed : NULL;
}

// It is loaded at once, so that breakpoints find its lines before any host code runs.
EXPORT Module *__cudaRegisterFatBinary(const FatbinWrapper *wrapper) {
    LOCK();
    size_t count = 0;
    while (wrapper->version == 2 && wrapper->linked && wrapper->linked[count]) count++;
    return count ? load_module(wrapper->linked, count) : load_module(&wrapper->fatbin, 1);
}

EXPORT void __cudaRegisterFunction(Module *module, const void *stub, char *device_function, const char *name) {
    add_registered(&kernel_tree, (Registered){stub, module, name, NULL});
}

EXPORT void __cudaRegisterVar(Module *module, const void *shadow, char *device_address, const char *name) {
    add_registered(&variable_tree, (Registered){shadow, module, name, NULL});
}

EXPORT void __cudaRegisterManagedVar(Module *module, void **pointer, char *device_address, const char *name) {
    LOCK();
    Allocation *variable = find_variable(module, name);
    if (variable) *pointer = (void *)variable->start;
}

// It stays loaded, since the destructors that follow may still launch its kernels.
EXPORT void __cudaUnregisterFatBinary(Module *module) { module->is_unregistered = true; }
EXPORT void __cudaRegisterFatBinaryEnd(Module *module) {}
EXPORT char __cudaInitModule(Module *module) { return true; }
