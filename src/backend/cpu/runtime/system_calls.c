// The functions that the driver gives device code: printf, assert, malloc and free.
#include "worker.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

u64 heap_limit = 8 << 20;
static u64 heap_used;

// Says whether device code may read a string. If not, the thread has failed.
static bool check_string(Thread *thread, u64 address) {
    for (; !thread->is_doomed; address++) {
        cubreak_access(thread, address, 1, READS, 0);
        if (!thread->is_doomed && !*(char *)address) return true;
    }
    return false;
}

// Arguments lie one after the other, each aligned to its own size.
static u64 take_argument(Thread *thread, u64 *cursor, u32 size) {
    u64 address = (*cursor + size - 1) / size * size;
    *cursor = address + size;
    if (!thread->is_doomed) cubreak_access(thread, address, size, READS, 0);
    return thread->is_doomed ? 0 : size == 8 ? *(u64 *)address : *(u32 *)address;
}

// Writes the conversion that starts at `format`. Gives its length, or 0 if it is not one.
static size_t convert(Thread *thread, FILE *out, const char *format, u64 *cursor, u32 *count) {
    size_t length = 1 + strspn(format + 1, "#0- +123456789.*hlzjt");
    char kind = format[length], specification[96], *end = specification;
    if (!kind || !strchr("diouxXcspfFeEgGaA", kind) || length > 24) return 0;
    for (size_t at = 0; at <= length; at++) {
        if (format[at] != '*') *end++ = format[at];
        else if (end < specification + 48) end += sprintf(end, "%d", (int)take_argument(thread, cursor, 4)), ++*count;
    }
    *end = 0;
    bool is_float = strchr("fFeEgGaA", kind);
    u64 value = take_argument(thread, cursor, is_float || strpbrk(specification, "lzjtsp") ? 8 : 4);
    if (is_float) fprintf(out, specification, to_f64(value));
    else if (kind != 's' || !value || check_string(thread, value)) fprintf(out, specification, value);
    ++*count;
    return length + 1;
}

void cubreak_printf(Thread *thread, u64 address, u64 arguments) {
    Worker *worker = thread->worker;
    // Lines must come out in the order of the blocks.
    if (worker->is_parallel) cubreak_abandon(thread);
    thread->result = (u32)-1;
    if (!address || !check_string(thread, address)) return;

    static char *text;
    static size_t size;
    static FILE *out;
    if (!out) out = checked(open_memstream(&text, &size));
    rewind(out);
    u32 count = 0;
    for (const char *format = (const char *)address; *format;) {
        size_t length = *format == '%' ? convert(thread, out, format, &arguments, &count) : 0;
        if (!length) fputc(*format, out);
        format += length ? length : format[0] == '%' && format[1] == '%' ? 2 : 1;
    }
    fflush(out);
    thread->result = count;
    worker->output = checked(realloc(worker->output, worker->output_size + size + 1));
    memcpy(worker->output + worker->output_size, text, size);
    worker->output_size += size;
    if (!worker->is_optimized) flush_output(worker);
}

void flush_output(Worker *worker) {
    if (worker->output_size) fwrite(worker->output, 1, worker->output_size, stdout);
    worker->output_size = 0;
}

void cubreak_assert(Thread *thread, u64 condition, u64 file, u32 line, u64 function) {
    if (thread->is_optimized) cubreak_abandon(thread);
    if (!check_string(thread, condition) || !check_string(thread, file) || !check_string(thread, function)) return;
    Index block = thread->block_index, own = thread->thread_index;
    char message[1024];
    snprintf(message, sizeof message, "Assertion `%s` failed.", (char *)condition);
    fflush(stdout);
    fprintf(stderr, "%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] %s\n", (char *)file, line, (char *)function,
            block.x, block.y, block.z, own.x, own.y, own.z, message);
    fail_as_on_gpu(thread, ASSERTION_FAILED, "assert", message);
}

// Neither of these can be undone.

void cubreak_malloc(Thread *thread, u64 size) {
    if (thread->is_optimized) cubreak_abandon(thread);
    thread->result = size <= heap_limit && heap_used <= heap_limit - size ? allocate(size, HEAP_MEMORY, NULL) : 0;
    if (thread->result) heap_used += size;
}

void cubreak_free(Thread *thread, u64 address) {
    if (!address) return;
    if (thread->is_optimized) cubreak_abandon(thread);
    Allocation *allocation = allocation_near(address);
    if (!allocation || allocation->start != address || allocation->kind != HEAP_MEMORY || allocation->is_freed) {
        fail(thread, ILLEGAL_ADDRESS, "memory", "a free of %#lx, which malloc did not give or which has been freed",
             address);
        return;
    }
    heap_used -= allocation->size;
    release(allocation);
}
