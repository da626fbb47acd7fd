// Accesses to global memory: checking them, undoing them, and keeping blocks that run side by side apart.
//
// Each byte has a state. Each word also has a tag, by which the workers of a wave claim it: for one worker, or for
// all to read. If no claim fails, no worker saw another's writes, and the result is that of the blocks in order.
#include "worker.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

// The states of a page are filled in when it is first used. Those outside any allocation stay UNKNOWN.
enum { UNKNOWN, NEVER_WRITTEN = 1, WRITTEN = 3 };
#define EACH_BYTE(byte) (0x0101010101010101ul * (byte))

// A tag is the number of the wave, the worker or ALL_READ, and whether it has written.
#define TAG_WAVE 0xff80
#define TAG_ALL_READ (MAX_WORKERS << 1)
#define TAG_WRITTEN 1

#define NEARBY (1ul << 30)

static u8 *states_of(u64 address) { return (u8 *)(address + STATE_DISTANCE); }
static bool is_in_range(u64 address) { return address - GLOBAL_START < GLOBAL_SIZE; }

COLD static void fill_states(u64 address) {
    static pthread_mutex_t filling = PTHREAD_MUTEX_INITIALIZER;
    u64 page = address / PAGE * PAGE;
    pthread_mutex_lock(&filling);
    const Allocation *allocation = *states_of(page) == UNKNOWN ? allocation_at(page) : NULL;
    if (allocation) {
        // What the host writes by itself cannot be seen.
        u8 state = allocation->kind <= HEAP_MEMORY && enabled_checks & CHECK_UNWRITTEN ? NEVER_WRITTEN : WRITTEN;
        u64 size = clamp(allocation->start + allocation->size - page, 0, PAGE), at = 0;
        // Not memset, which may store twice: another worker may change a state as soon as it is there.
        for (; at + 8 <= size; at += 8) *(volatile u64 *)states_of(page + at) = EACH_BYTE(state);
        for (; at < size; at++) *(volatile u8 *)states_of(page + at) = state;
    }
    pthread_mutex_unlock(&filling);
}

void note_written(u64 start, u64 size) {
    if (!is_in_range(start) || !size) return;
    fill_states(start);
    fill_states(start + size - 1);
    memset(states_of(start), WRITTEN, size);
}

void note_copied(u64 to, u64 from, u64 size) {
    if (!is_in_range(to) || !is_in_range(from) || !size || allocation_at(to)->kind > HEAP_MEMORY) {
        note_written(to, size);
        return;
    }
    for (u64 page = from / PAGE * PAGE; page < from + size; page += PAGE) fill_states(page);
    fill_states(to);
    fill_states(to + size - 1);
    memmove(states_of(to), states_of(from), size);
}

u16 start_claims(void) {
    static u16 wave;
    wave += -TAG_WAVE;
    if (wave == 0) {
        madvise((void *)TAGS_START, GLOBAL_SIZE / 2, MADV_DONTNEED);
        wave += -TAG_WAVE;
    }
    return wave;
}

static inline void claim(Thread *thread, u64 address, bool writes) {
    u16 *place = (u16 *)TAGS_START + (address - GLOBAL_START) / 4, own = thread->worker->tag;
    u16 all_read = (own & TAG_WAVE) | TAG_ALL_READ, tag = __atomic_load_n(place, __ATOMIC_RELAXED);
    while (tag != (own | TAG_WRITTEN) && (writes || (tag != own && tag != all_read))) {
        bool is_free = (tag ^ own) & TAG_WAVE || tag == own;
        if (!is_free && (writes || tag & TAG_WRITTEN)) cubreak_abandon(thread);
        u16 wanted = is_free ? own | writes : all_read;
        if (__atomic_compare_exchange_n(place, &tag, wanted, false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)) return;
    }
}

static inline void remember(Thread *thread, u64 address, u32 size, u64 states) {
    Worker *worker = thread->worker;
    if (UNLIKELY(worker->undo_count == MAX_UNDO)) cubreak_abandon(thread);
    // Gathers one bit of each state.
    u64 unwritten = (~states >> 1 & EACH_BYTE(1)) * 0x0102040810204080 >> 56, bytes = 0;
    memcpy(&bytes, (void *)address, size);
    worker->undo[worker->undo_count++] = (Undo){address, size, unwritten, bytes};
}

void undo_writes(Worker *worker) {
    while (worker->undo_count) {
        Undo undo = worker->undo[--worker->undo_count];
        memcpy((void *)(u64)undo.address, &undo.bytes, undo.size);
        FOR_EACH_BIT (byte, undo.unwritten_bytes & low_bits(undo.size)) states_of(undo.address)[byte] = NEVER_WRITTEN;
    }
}

static const char *allocation_text(const Allocation *allocation, char text[static 256]) {
    static const char *const KINDS[] = {"allocation",         "allocation",        "variable",        "constant",
                                        "managed allocation", "pinned allocation", "registered range"};
    if (allocation->name) snprintf(text, 256, "the %lu-byte variable %s", allocation->size, allocation->name);
    else snprintf(text, 256, "the %lu-byte %s at %#lx", allocation->size, KINDS[allocation->kind], allocation->start);
    return text;
}

COLD static void fail_access(Thread *thread, u64 address, u32 size, Access access) {
    const char *verb = access & WRITES ? "write" : "read", *what = "not a valid address";
    const Allocation *near = allocation_near(address);
    s64 offset = near ? (s64)(address - near->start) : 0;
    char text[256];
    if (near && (is_in_range(address) ? offset + NEARBY < near->size + 2 * NEARBY : (u64)offset <= near->size)) {
        fail(thread, ILLEGAL_ADDRESS, "memory", "a %u-byte %s at byte %ld of %s, %s", size, verb, offset,
             allocation_text(near, text), near->is_freed ? "which has been freed" : "which is out of bounds");
        return;
    }
    if (address < PAGE) what = "a null pointer";
    else if (address - LOCAL_START < THREADS_START - LOCAL_START) what = "outside this thread's local memory";
    else if (address - SHARED_START + NEARBY < LOCAL_START - SHARED_START) what = "outside this block's shared memory";
    else if (is_in_range(address)) what = "far from any allocation";
    else if (msync((void *)(address / PAGE * PAGE), PAGE, MS_ASYNC) == 0) what = "a host pointer";
    fail(thread, ILLEGAL_ADDRESS, "memory", "a %u-byte %s at %#lx, which is %s", size, verb, address, what);
}

COLD static void report_unwritten(Thread *thread, u64 address, u32 size) {
    char text[256];
    const Allocation *allocation = allocation_at(address);
    report(thread, "unwritten", "a %u-byte read at byte %lu of %s, which was never written", size,
           address - allocation->start, allocation_text(allocation, text));
}

// Memory that the host has registered lies outside our range, and has no states or tags.
__attribute__((noinline)) static void access_registered(Thread *thread, u64 address, u32 size, Access access) {
    const Allocation *allocation = allocation_at(address);
    if (!allocation || address + size > allocation->start + allocation->size) {
        fail_access(thread, address, size, access);
    } else if (thread->is_optimized && access & WRITES) {
        if (thread->worker->is_parallel) cubreak_abandon(thread);
        for (u32 done = 0; done < size; done += 8)
            remember(thread, address + done, size < 8 ? size : 8, EACH_BYTE(WRITTEN));
    }
}

COLD static void access_first(Thread *thread, u64 address, u32 size, Access access) {
    access_global(thread, address, size, access);
}

INLINE bool is_any_written(u64 states) { return states & EACH_BYTE(WRITTEN - NEVER_WRITTEN); }

INLINE void access_sized(Thread *thread, u64 address, u32 size, Access access) {
    Worker *worker = thread->worker;
    u32 part = size < 8 ? size : 8;
    u8 *states = states_of(address);
    // Allocations are further apart than any access is long, so its two ends tell.
    if (UNLIKELY(!states[0] || !states[size - 1])) {
        if (access & OPTIMIZED) return access_first(thread, address, size, access & ~OPTIMIZED);
        fill_states(address);
        if (!states[0] || !states[size - 1]) return fail_access(thread, address, size, access);
    }
    for (u32 done = 0; done < size && worker->is_parallel; done += 4) claim(thread, address + done, access & WRITES);

    u64 any_state = 0;
    for (u32 done = 0; done < size; done += part) {
        u64 own = 0;
        memcpy(&own, states + done, part);
        any_state |= own;
        if (access & WRITES && thread->is_optimized) remember(thread, address + done, part, own);
    }
    // Padding is never written, but is copied with the rest of a struct. It shares eight bytes with some member.
    if (UNLIKELY(access & READS && !is_any_written(any_state)) &&
        !(access & COPIES && is_any_written(*(u64 *)states_of(address / 8 * 8)))) {
        if (access & OPTIMIZED) cubreak_abandon(thread);
        report_unwritten(thread, address, size);
    }
    if (access & WRITES) memset(states, WRITTEN, size);
}

void access_global(Thread *thread, u64 address, u32 size, Access access) {
    if (UNLIKELY(!is_in_range(address))) access_registered(thread, address, size, access);
    else if (size == 4) access_sized(thread, address, 4, access);
    else if (size == 8) access_sized(thread, address, 8, access);
    else if (size == 1) access_sized(thread, address, 1, access);
    else if (size == 2) access_sized(thread, address, 2, access);
    else access_sized(thread, address, size, access);
}
