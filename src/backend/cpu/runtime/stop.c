// Failed checks and refusals: saying so, and stopping where the debugger can show why.
#include "worker.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK_FAILED 1
#define COULD_NOT_RUN 2
#define MAX_REPORTED 256

// cubreak reads these after a SIGTRAP.
EXPORT char cubreak_stop_kind[16], cubreak_stop_message[2048];

Check enabled_checks = CHECK_MEMORY | CHECK_UNWRITTEN | CHECK_RACES;

__attribute__((constructor)) static void read_checks(void) {
    const char *names = getenv("CUBREAK_CPU_CHECKS");
    if (!names) return;
    enabled_checks = CHECK_MEMORY | (strstr(names, "initcheck") ? CHECK_UNWRITTEN : 0) |
                     (strstr(names, "racecheck") ? CHECK_RACES : 0);
}

bool is_debugged(void) {
    FILE *status = fopen("/proc/thread-self/status", "re");
    int tracer = 0;
    for (char line[256]; status && fgets(line, sizeof line, status);) sscanf(line, "TracerPid: %d", &tracer);
    if (status) fclose(status);
    return tracer != 0;
}

static void note_stop(const char *kind, const char *message) {
    snprintf(cubreak_stop_kind, sizeof cubreak_stop_kind, "%s", kind);
    snprintf(cubreak_stop_message, sizeof cubreak_stop_message, "%s", message);
    fflush(stdout);
}

#define FORMAT(message, format)                                                                                        \
    char message[1500];                                                                                                \
    va_list arguments;                                                                                                 \
    va_start(arguments, format);                                                                                       \
    vsnprintf(message, sizeof message, format, arguments);                                                             \
    va_end(arguments)

__attribute__((noreturn)) static void end_on_host(const char *kind, const char *message) {
    note_stop(kind, message);
    fprintf(stderr, "cubreak: %s\n", message);
    if (is_debugged()) raise(SIGTRAP);
    _exit(COULD_NOT_RUN);
}

void refuse(const char *format, ...) {
    FORMAT(message, format);
    end_on_host("unsupported", message);
}

void give_up(const char *format, ...) {
    FORMAT(message, format);
    end_on_host("error", message);
}

void *checked(void *allocated) {
    if (!allocated) give_up("out of memory");
    return allocated;
}

const char *line_text(const Thread *thread, u32 line, char text[static 256]) {
    const ModuleInfo *module = thread->launch->kernel->module->info;
    if (line == 0 || line > module->lines.count) return "an unknown line";
    const char *file = module->files.items[module->lines.items[line - 1].file], *slash = strrchr(file, '/');
    snprintf(text, 256, "%s:%u", slash ? slash + 1 : file, module->lines.items[line - 1].number);
    return text;
}

void stop_thread(Thread *thread, const char *kind, const char *message) {
    if (thread->is_optimized) cubreak_abandon(thread);
    if (!is_debugged()) return;
    note_stop(kind, message);
    thread->must_stop = thread->wants_threads = thread->needs_attention = true;
}

static void announce(Thread *thread, const char *kind, const char *message, int exit_code) {
    if (thread->is_optimized) cubreak_abandon(thread);
    char place[256];
    Index block = thread->block_index, own = thread->thread_index;
    fflush(stdout);
    fprintf(stderr, "cubreak: %s, block (%u,%u,%u), thread (%u,%u,%u): %s\n", line_text(thread, thread->line, place),
            block.x, block.y, block.z, own.x, own.y, own.z, message);
    if (!is_debugged()) _exit(exit_code);
    stop_thread(thread, kind, message);
}

static void doom(Thread *thread, Failure failure) {
    thread->worker->failure = failure;
    thread->is_doomed = thread->needs_attention = true;
}

void report(Thread *thread, const char *kind, const char *format, ...) {
    static struct {
        const Module *module;
        const char *kind;
        u32 line;
    } reported[MAX_REPORTED];
    static u32 count;
    if (thread->is_optimized) cubreak_abandon(thread);
    const Module *module = thread->launch->kernel->module;
    for (u32 at = 0; at < count && at < MAX_REPORTED; at++) {
        if (reported[at].module == module && reported[at].kind == kind && reported[at].line == thread->line) return;
    }
    reported[count++ % MAX_REPORTED] = (__typeof__(*reported)){module, kind, thread->line};
    FORMAT(message, format);
    announce(thread, kind, message, CHECK_FAILED);
}

void fail(Thread *thread, Failure failure, const char *kind, const char *format, ...) {
    FORMAT(message, format);
    announce(thread, kind, message, CHECK_FAILED);
    doom(thread, failure);
}

void fail_as_on_gpu(Thread *thread, Failure failure, const char *kind, const char *message) {
    stop_thread(thread, kind, message);
    doom(thread, failure);
}

void cubreak_trap(Thread *thread) { fail_as_on_gpu(thread, LAUNCH_FAILED, "trap", "the kernel executed a trap"); }

void cubreak_break(Thread *thread) {
    stop_thread(thread, "breakpoint", "");
    if (!thread->must_stop) doom(thread, LAUNCH_FAILED);
}

void cubreak_refuse(Thread *thread, u32 refusal) {
    char message[1024];
    snprintf(message, sizeof message, "%s is not supported on the CPU",
             thread->launch->kernel->module->info->refusals.items[refusal]);
    announce(thread, "unsupported", message, COULD_NOT_RUN);
    doom(thread, REFUSED);
}

EXPORT void cubreak_overflow(Thread *thread) {
    fail(thread, ILLEGAL_ADDRESS, "memory", "the thread's stack has overflowed");
}

EXPORT void cubreak_cannot_call(void) {
    refuse("the debugger cannot call this function, since its debug info does not say how its arguments are passed");
}

void cubreak_check_callee(Thread *thread, u64 address) {
    if (thread->is_optimized) return;
    const ModuleInfo *module = thread->launch->kernel->module->info;
    for (u64 at = 0; at < module->functions.count; at++) {
        if (module->function_addresses[at] == address) return;
    }
    fail(thread, INVALID_PC, "memory", "a call to %#lx, which is not a device function of this module", address);
}
