// What the translator's C is made of, beyond arithmetic.
#pragma once
#include "device.h"

register Thread *self __asm__("rbx");

#define AT(type, address) (((struct __attribute__((packed, may_alias)) { type value; } *)(address))->value)
#define SLOT(name, size)                                                                                               \
    u8 name[size] __attribute__((aligned(8)));                                                                         \
    __builtin_memset(name, (u8)UNWRITTEN, size)
#define READ_WORD(address, size)                                                                                       \
    ({                                                                                                                 \
        u64 word = 0;                                                                                                  \
        __builtin_memcpy(&word, address, size);                                                                        \
        word;                                                                                                          \
    })
#define WRITE_WORD(address, size, value)                                                                               \
    ({                                                                                                                 \
        u64 word = value;                                                                                              \
        __builtin_memcpy(address, &word, size);                                                                        \
    })

INLINE int is_shared(u64 address) { return address - self->shared < SHARED_WINDOW; }
INLINE int is_local(u64 address) { return address - self->local_start < LOCAL_SIZE; }

INLINE void count_iteration(void) {
    if (UNLIKELY(--self->budget < 0)) cubreak_next_turn(self);
}

// Only a function that may recur needs this.
INLINE void check_stack(void) {
    if (UNLIKELY(!((u64)__builtin_frame_address(0) & (STACK_SIZE - STACK_MARGIN)))) cubreak_abandon(self);
}

INLINE void open_local(u64 start, u64 size) {
    if (UNLIKELY(start + size > self->local_end)) cubreak_abandon(self);
    __builtin_memset((void *)start, (u8)UNWRITTEN, size);
}

// Whether an access is aligned, and within a range whose length is a power of two.
INLINE int is_aligned_within(u64 address, u32 size, u64 start, u64 length) {
    return ((address - start) & ~(length - size)) == 0;
}

INLINE int is_stamped(u64 word) {
    u32 stamp = *(u32 *)(word + STAMP_DISTANCE);
    return (u64)(stamp - self->block_stamp) * (stamp - self->warp_stamp) == 0;
}

// Each of these settles the commonest case of its kind of address, and leaves the rest to the runtime.

INLINE void check_global(u64 address, u32 size, Access access, u64 stored) {
    if (access == READS && size == 4) cubreak_read_4(self, address, stored);
    else if (access == READS && size == 8) cubreak_read_8(self, address, stored);
    else if (access == WRITES && size == 4) cubreak_write_4(self, address, stored);
    else if (access == WRITES && size == 8) cubreak_write_8(self, address, stored);
    else cubreak_access(self, address, size, access, stored);
}

INLINE void check_shared(u64 address, u32 size, Access access, u64 stored) {
    if (access == READS && (size == 4 || size == 8) &&
        LIKELY(is_aligned_within(address, size, self->shared, SHARED_WINDOW)) && LIKELY(is_stamped(address)) &&
        LIKELY(is_stamped(address + size - 4))) {
        return;
    }
    check_global(address, size, access, stored);
}

INLINE void check_unknown(u64 address, u32 size, Access access, u64 stored) {
    if (is_aligned_within(address, size, self->local_start, LOCAL_SIZE)) return;
    check_global(address, size, access, stored);
}
