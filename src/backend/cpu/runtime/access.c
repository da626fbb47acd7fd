// Sends each access that translated code could not settle to the checks for its kind of memory.
#include "worker.h"

#include <stdio.h>

// What a read that may be waiting for another thread takes from the thread's turn.
#define POLL_COST 512

// A block that has looked at one word of global memory this often in a row is probably waiting for it to change.
#define POLLS_BEFORE_NOTICE 50000000

COLD static void notice_waiting(const Thread *thread) {
    static bool was_said;
    if (__atomic_exchange_n(&was_said, true, __ATOMIC_RELAXED)) return;
    Index block = thread->block_index;
    fprintf(stderr,
            "cubreak: block (%u,%u,%u) keeps looking at %#lx. On the CPU, no later block, other kernel or host code "
            "runs until it ends, so it may wait for ever\n",
            block.x, block.y, block.z, thread->worker->polled);
}

INLINE void note_poll(Thread *thread, u64 address, Access access) {
    if (LIKELY(!(access & (VOLATILE | ATOMIC)) || !(access & READS))) return;
    note_acquire(thread);
    thread->budget = thread->budget > POLL_COST ? thread->budget - POLL_COST : 0;
    if (address - thread->shared < SHARED_WINDOW) return;
    Worker *worker = thread->worker;
    worker->polls = address == worker->polled ? worker->polls + 1 : 0;
    worker->polled = address;
    if (UNLIKELY(worker->polls == POLLS_BEFORE_NOTICE)) notice_waiting(thread);
}

void cubreak_access(Thread *thread, u64 address, u32 size, Access access, u64 stored) {
    if (UNLIKELY(address & (size - 1))) {
        fail(thread, MISALIGNED_ADDRESS, "memory", "a %u-byte %s at %#lx, which is misaligned", size,
             access & WRITES ? "write" : "read", address);
        return;
    }
    if (address - thread->local_start < LOCAL_SIZE) return;
    note_poll(thread, address, access);
    if (address - thread->shared < SHARED_WINDOW) access_shared(thread, address - thread->shared, size, access, stored);
    else access_global(thread, address, size, access);
}

// Optimised code has a copy of the checks for each of the commonest kinds, with what does not apply to it left out.
// `extra` is what a write stores, or the purpose of a read.
#define WITH_PURPOSE(access, extra) ((access) == READS ? READS | (extra & PURPOSES) : (access))
#define DEFINE_ACCESS(name, size, access)                                                                              \
    OUTLINE __attribute__((flatten)) void name##_shared(Thread *thread, u64 address, u64 extra) {                      \
        note_poll(thread, address, access);                                                                            \
        access_shared(thread, address - thread->shared, size, WITH_PURPOSE(access, extra) | OPTIMIZED, extra);         \
    }                                                                                                                  \
    OUTLINE __attribute__((flatten)) void name##_global(Thread *thread, u64 address, u64 extra) {                      \
        note_poll(thread, address, access);                                                                            \
        access_global(thread, address, size, WITH_PURPOSE(access, extra) | OPTIMIZED);                                 \
    }                                                                                                                  \
    void name(Thread *thread, u64 address, u64 extra) {                                                                \
        if (is_aligned_within(address, size, GLOBAL_START, GLOBAL_SIZE)) name##_global(thread, address, extra);        \
        else if (!is_aligned_within(address, size, thread->shared, SHARED_WINDOW))                                     \
            cubreak_access(thread, address, size, WITH_PURPOSE(access, extra), extra);                                 \
        else if ((access) != READS || !is_stamped(thread->warp, address, size)) name##_shared(thread, address, extra); \
    }

DEFINE_ACCESS(cubreak_read_4, 4, READS)
DEFINE_ACCESS(cubreak_read_8, 8, READS)
DEFINE_ACCESS(cubreak_write_4, 4, WRITES)
DEFINE_ACCESS(cubreak_write_8, 8, WRITES)
DEFINE_ACCESS(cubreak_update_4, 4, ATOMIC | READS | WRITES)
