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

// As switch_fiber does, but with no call or return. A thread seldom goes on from where the last one stopped, so the
// processor would mispredict every return, and it does learn where this jump leads.
INLINE void switch_to(void *fiber) {
    if (!fiber) return;
    __asm__ volatile __inline__("lea 1f(%%rip), %%rcx; push %%rcx\n" PUSH_REGISTERS("%%")
                                "mov %%rsp, %c1(%%rbx); mov %0, %%rsp\n" POP_REGISTERS("%%")
                                "pop %%rax; jmp *%%rax\n1:"
                                : "+a"(fiber)
                                : "i"(__builtin_offsetof(Thread, stack_pointer))
                                : "memory", "cc", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "xmm0", "xmm1",
                                  "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11",
                                  "xmm12", "xmm13", "xmm14", "xmm15");
}

// Out of line, or no loop could keep anything in the registers that switch_to loses.
OUTLINE __attribute__((cold)) void end_turn(void) { switch_to(cubreak_next_turn(self)); }

INLINE void count_iteration(void) {
    if (UNLIKELY(--self->budget < 0)) end_turn();
}

// Only a function that may recur needs this.
INLINE void check_stack(void) {
    if (UNLIKELY(!((u64)__builtin_frame_address(0) & (STACK_SIZE - STACK_MARGIN)))) cubreak_abandon(self);
}

INLINE void open_local(u64 start, u64 size) {
    if (UNLIKELY(start + size > self->local_end)) cubreak_abandon(self);
    __builtin_memset((void *)start, (u8)UNWRITTEN, size);
}

// Each of these settles the commonest case of its kind of address, and leaves the rest to the runtime.

INLINE void check_global(u64 address, u32 size, Access access, u64 stored) {
    if ((access & ~PURPOSES) == READS && size == 4) cubreak_read_4(self, address, access & PURPOSES);
    else if ((access & ~PURPOSES) == READS && size == 8) cubreak_read_8(self, address, access & PURPOSES);
    else if (access == WRITES && size == 4) cubreak_write_4(self, address, stored);
    else if (access == WRITES && size == 8) cubreak_write_8(self, address, stored);
    else if (access == (ATOMIC | READS | WRITES) && size == 4) cubreak_update_4(self, address, stored);
    else cubreak_access(self, address, size, access, stored);
}

INLINE void check_shared(u64 window, u64 address, u32 size, Access access, u64 stored) {
    if ((access & ~PURPOSES) == READS && LIKELY(is_aligned_within(address, size, window, SHARED_WINDOW)) &&
        LIKELY(is_stamped(self->warp, address, size))) {
        return;
    }
    check_global(address, size, access, stored);
}

INLINE void check_unknown(u64 address, u32 size, Access access, u64 stored) {
    if (is_aligned_within(address, size, self->local_start, LOCAL_SIZE)) return;
    check_global(address, size, access, stored);
}
