// Finding out where the debugger has put breakpoints, which shows in the code itself.
//
// The debugger's own condition decides whether a thread stops. It is slow, so the threads that `--block` and
// `--thread` rule out are kept away from the lines that those were given for.
#include "worker.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOP 0x90

// The debugger sets these. The first says that there is a watchpoint, which may fire in any block.
EXPORT volatile int cubreak_is_watching;
// While the user steps this thread, the others pass breakpoints by.
EXPORT Thread *volatile cubreak_stepping;

typedef struct {
    bool is_given;
    Index index;
} Choice;

static Choice block_choice, thread_choice;
// Such as `/k.cu:11/other.cu:4/`.
static const char *chosen_lines;

static Choice read_choice(const char *variable) {
    const char *text = getenv(variable);
    Choice choice = {0};
    choice.is_given = text && sscanf(text, "(%u,%u,%u)", &choice.index.x, &choice.index.y, &choice.index.z) == 3;
    return choice;
}

__attribute__((constructor)) static void read_choices(void) {
    block_choice = read_choice("CUBREAK_CPU_BLOCK");
    thread_choice = read_choice("CUBREAK_CPU_THREAD");
    chosen_lines = getenv("CUBREAK_CPU_LINES");
}

// A choice outside the launch becomes its last block or thread, where the debugger can see the real size.
static Index aimed(Choice choice, Index size) {
    Index index = choice.index;
    return (Index){clamp(index.x, 0, size.x - 1), clamp(index.y, 0, size.y - 1), clamp(index.z, 0, size.z - 1)};
}

static bool is_chosen(Choice choice, Index index, Index size) {
    Index aim = aimed(choice, size);
    return !choice.is_given || (index.x == aim.x && index.y == aim.y && index.z == aim.z);
}

u64 chosen_block(const Launch *launch) {
    Index size = launch->grid_size, aim = aimed(block_choice, size);
    return ((u64)aim.z * size.y + aim.y) * size.x + aim.x;
}

static bool has_breakpoint(const ModuleInfo *module, u32 line) {
    const s32 *distance = &module->line_distances[line];
    return *((const volatile u8 *)distance + *distance) != NOP;
}

static bool is_for_chosen_threads(const ModuleInfo *module, u32 line) {
    if (!chosen_lines) return false;
    const char *file = module->files.items[module->lines.items[line].file], *slash = strrchr(file, '/');
    char entry[300];
    snprintf(entry, sizeof entry, "/%s:%u/", slash ? slash + 1 : file, module->lines.items[line].number);
    return strstr(chosen_lines, entry);
}

Watched watched_blocks(const Launch *launch) {
    if (cubreak_is_watching) return EVERY_BLOCK;
    const ModuleInfo *module = launch->kernel->module->info;
    const KernelInfo *kernel = launch->kernel->info;
    Watched watched = NO_BLOCK;
    for (u64 at = 0; at < kernel->functions.count; at++) {
        FunctionInfo function = module->functions.items[kernel->functions.items[at]];
        for (u32 line = function.first_line; line < function.end_line; line++) {
            if (!has_breakpoint(module, line) || module->lines.items[line].is_probed) continue;
            if (!block_choice.is_given || !is_for_chosen_threads(module, line)) return EVERY_BLOCK;
            watched = CHOSEN_BLOCK;
        }
    }
    return watched;
}

static bool is_ruled_out(const Thread *thread, u32 line) {
    return !(is_chosen(block_choice, thread->block_index, thread->grid_size) &&
             is_chosen(thread_choice, thread->thread_index, thread->block_size)) &&
           is_for_chosen_threads(thread->launch->kernel->module->info, line);
}

void cubreak_probe(Thread *thread, u32 line) {
    if (!thread->is_optimized || !has_breakpoint(thread->launch->kernel->module->info, line)) return;
    if (!is_ruled_out(thread, line)) cubreak_abandon(thread);
}

EXPORT void cubreak_breakpoint_ahead(Thread *thread, u32 line) {
    Worker *worker = thread->worker;
    Thread *stepping = cubreak_stepping;
    // A step in host code leaves some other value there.
    bool is_step = worker->has_threads && stepping >= worker->threads && stepping < worker->threads + MAX_THREADS &&
                   state_of(stepping) != EXITED;
    thread->skips_breakpoint = is_step ? stepping != thread : is_ruled_out(thread, line);
    if (!thread->skips_breakpoint && !worker->has_threads) thread->wants_threads = thread->needs_attention = true;
}

void stop_stepping(void) { cubreak_stepping = NULL; }
