// How a translated module describes itself. emit/tables.rs fills these in, in this order.
#pragma once
#include "device.h"

#define LIST(type)                                                                                                     \
    struct {                                                                                                           \
        const type *items;                                                                                             \
        u64 count;                                                                                                     \
    }

typedef const char *Text;
typedef struct {
    u32 size, align;
} ParameterInfo;
typedef struct {
    Text name;
    u64 offset, size;
} SharedInfo;
typedef struct {
    u32 first_line, end_line;
} FunctionInfo;
// Optimised code tests a probed line for a breakpoint as it passes.
typedef struct {
    u32 file, number, is_probed;
} LineInfo;
typedef struct {
    u64 offset;
    u32 size, symbol;
    s64 addend;
    u32 shift;
} Relocation;

typedef struct {
    Text name;
    u32 function;
    LIST(ParameterInfo) parameters;
    // The functions and the shared variables that it can reach.
    LIST(u32) functions;
    LIST(u32) shared;
    u32 max_threads;
    Index required_block;
    // How much code it can reach.
    u64 operations;
} KernelInfo;

typedef struct {
    Text name;
    u64 size;
    u8 is_managed, is_constant;
    LIST(char) initial;
    LIST(Relocation) relocations;
    // Its place in the module's own library, if the debugger must find it by its symbol.
    u64 *storage;
} VariableInfo;

typedef struct {
    LIST(KernelInfo) kernels;
    LIST(VariableInfo) variables;
    LIST(SharedInfo) shared;
    LIST(FunctionInfo) functions;
    LIST(LineInfo) lines;
    LIST(Text) files;
    LIST(Text) refusals;
    const u64 *function_addresses;
    // From each of these numbers to the first instruction of its line.
    const s32 *line_distances;
    // Where the debugger looks for the variables' addresses.
    u64 *shown_addresses;
    u64 dynamic_shared;
    u32 target;
} ModuleInfo;

// From a function's symbol to where other device code enters it.
#define ENTRY_OFFSET 8
