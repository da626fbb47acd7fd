// Sends each access that translated code could not settle to the checks for its kind of memory.
#include "worker.h"

// What a read that may be waiting for another thread takes from the thread's turn.
#define POLL_COST 512

INLINE void check_access(Thread *thread, u64 address, u32 size, Access access, u64 stored) {
    if (UNLIKELY(address & (size - 1))) {
        fail(thread, MISALIGNED_ADDRESS, "memory", "a %u-byte %s at %#lx, which is misaligned", size,
             access & WRITES ? "write" : "read", address);
        return;
    }
    if (address - thread->local_start < LOCAL_SIZE) return;
    if (UNLIKELY(access & (VOLATILE | ATOMIC)) && access & READS) {
        note_acquire(thread->worker);
        thread->budget = thread->budget > POLL_COST ? thread->budget - POLL_COST : 0;
    }
    if (address - thread->shared < SHARED_WINDOW) access_shared(thread, address - thread->shared, size, access, stored);
    else access_global(thread, address, size, access);
}

// The commonest kinds each get a copy of the checks, with what does not apply to them left out.
#define DEFINE_ACCESS(name, size, access)                                                                              \
    __attribute__((flatten)) void name(Thread *thread, u64 address, u64 stored) {                                      \
        check_access(thread, address, size, access, stored);                                                           \
    }

DEFINE_ACCESS(cubreak_read_4, 4, READS)
DEFINE_ACCESS(cubreak_read_8, 8, READS)
DEFINE_ACCESS(cubreak_write_4, 4, WRITES)
DEFINE_ACCESS(cubreak_write_8, 8, WRITES)

void cubreak_access(Thread *thread, u64 address, u32 size, Access access, u64 stored) {
    check_access(thread, address, size, access, stored);
}
