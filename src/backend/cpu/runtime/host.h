// What the CUDA APIs use of the part of the runtime that holds memory and runs kernels.
#pragma once
#include "module.h"

#include <stdbool.h>
#include <stddef.h>

#define MAX_THREADS 1024
#define DEFAULT_SHARED_LIMIT (48 << 10)

// The runtime API and the driver API give these the same numbers.
typedef enum {
    // Ours. It ends the program.
    REFUSED = -1,
    SUCCEEDED = 0,
    ILLEGAL_ADDRESS = 700,
    ASSERTION_FAILED = 710,
    ILLEGAL_INSTRUCTION = 715,
    MISALIGNED_ADDRESS = 716,
    INVALID_PC = 718,
    LAUNCH_FAILED = 719,
} Failure;

// allocation.c

typedef enum { DEVICE_MEMORY, HEAP_MEMORY, VARIABLE, CONSTANT, MANAGED, PINNED, REGISTERED } MemoryKind;

typedef struct {
    u64 start, size;
    MemoryKind kind;
    bool is_freed;
    unsigned flags;
    // Of a variable.
    const char *name;
} Allocation;

// 0 if there is no room. `name` is for a variable.
u64 allocate(u64 size, MemoryKind, const char *name);
void register_host_memory(u64 start, u64 size, const char *name);
void release(Allocation *);
void release_all_but_variables(void);
// The live one that holds an address. It is valid until the next is made.
Allocation *allocation_at(u64 address);
u64 total_memory(void);
u64 free_memory(void);
// While it is denied, this host thread faults on device memory as it would with a GPU.
void allow_device_memory(bool);

// global.c

void note_written(u64 start, u64 size);
void note_copied(u64 to, u64 from, u64 size);

// system_calls.c

extern u64 heap_limit;

// module.c

typedef struct Kernel {
    const KernelInfo *info;
    struct Module *module;
    u64 static_shared;
    // What cudaFuncSetAttribute has allowed.
    u64 dynamic_shared_limit;
    void (*optimized)(void **arguments);
    bool has_looked_in_cache, cannot_be_optimized;
    double debuggable_seconds;
    // How many of its launches had blocks that could not run side by side.
    u32 conflicts;
    u64 waves;
    // What is known of the code that follows each of its barriers, by a hash of its place. See shared.c.
    u8 phases[251];
} Kernel;

typedef struct Module {
    // Null if it could not be translated, for the reason in `complaint`.
    const ModuleInfo *info;
    char *complaint, *folder;
    // Of its variables, then of its functions.
    u64 *addresses;
    Kernel *kernels;
    // Whether the library that it came from has been closed.
    bool is_unregistered;
    struct Module *next;
} Module;

// From PTX or a fatbin. There are several images if they were compiled with -rdc.
Module *load_module(const void *const *images, size_t count);
void unload_module(Module *);
void reset_modules(void);
// Both refuse to go on if the module could not be translated.
Kernel *find_kernel(Module *, const char *name);
Allocation *find_variable(Module *, const char *name);

// launch.c

Failure run_kernel(Kernel *, Index grid, Index block, u64 dynamic_shared, void **arguments);
double seconds_now(void);

// stop.c

// Says that something is not supported, stops in the debugger if there is one, and ends the program.
__attribute__((noreturn, format(printf, 1, 2))) void refuse(const char *format, ...);
// As `refuse`, for a fault of the runtime's own or of the machine.
__attribute__((noreturn, format(printf, 1, 2))) void give_up(const char *format, ...);
void *checked(void *allocated);
