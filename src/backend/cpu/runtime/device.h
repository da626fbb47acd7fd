// What translated code sees of the runtime.
#pragma once
#include "arithmetic.h"

// Memory lies at fixed addresses, so that runs repeat and a range test is cheap.
#define GLOBAL_START 0x200000000000ul
#define GLOBAL_SIZE (1ul << 40)
#define SHARED_START 0x280000000000ul
#define LOCAL_START 0x290000000000ul
#define THREADS_START 0x2a0000000000ul
// Each worker has a window of shared memory, and each thread its own local memory.
#define SHARED_WINDOW (1ul << 28)
#define LOCAL_SIZE (1ul << 19)
// Each fiber's stack is aligned to its size. The runtime's own calls need the margin. emit/macros.s has these too.
#define STACK_SIZE (1ul << 21)
#define STACK_MARGIN (1ul << 16)
#define MULTIPROCESSORS 4
// What a suspended fiber has on its stack, below the address at which it goes on.
#define PUSH_REGISTERS(_) "push " _ "rbp; push " _ "rbx; push " _ "r12; push " _ "r13; push " _ "r14; push " _ "r15\n"
#define POP_REGISTERS(_) "pop " _ "r15; pop " _ "r14; pop " _ "r13; pop " _ "r12; pop " _ "rbx; pop " _ "rbp\n"
// What registers, locals and shared memory hold before they are written.
#define UNWRITTEN 0xcdcdcdcdcdcdcdcdul

typedef struct {
    u32 x, y, z;
} Index;

typedef enum {
    READS = 1,
    WRITES = 2,
    VOLATILE = 4,
    ATOMIC = 8,
    // What lower/reads.rs has found of a read.
    COPIES = 16,
    PEEKS = 32,
    MAY_RACE = 64,
    // It is made by optimised code, which never stops.
    OPTIMIZED = 128,
} Access;
#define PURPOSES (COPIES | PEEKS | MAY_RACE)

typedef enum { BARRIER_SYNC, BARRIER_ARRIVE, BARRIER_POPC, BARRIER_AND, BARRIER_OR } BarrierKind;

typedef enum {
    SYNC_WARP,
    ELECT_ONE,
    SHFL_UP,
    SHFL_DOWN,
    SHFL_BFLY,
    SHFL_IDX,
    VOTE_BALLOT,
    VOTE_ALL,
    VOTE_ANY,
    VOTE_UNI,
    MATCH_ANY,
    MATCH_ALL,
    REDUX_ADD,
    REDUX_MIN,
    REDUX_MAX,
    REDUX_AND,
    REDUX_OR,
    REDUX_XOR,
} Meeting;

typedef struct Launch {
    u64 dynamic_start, dynamic_size;
    // From 1.
    u64 number;
    Index grid_size, block_size;
    u32 threads;
    void **arguments;
    struct Kernel *kernel;
} Launch;

typedef struct {
    // Sets of lanes. One that is alive and in none of the others is at a barrier.
    u32 alive, runnable, meeting, at_active_mask;
    // A word of shared memory can be read with no further check if one of these stamps lies at this distance from it.
    u32 block_stamp, warp_stamp;
    u64 stamp_distance;
} Warp;

typedef struct __attribute__((aligned(64))) Thread {
    // Up to `shared`, emit/macros.s and emit/layout.rs rely on this order.
    Index thread_index, block_index, block_size, grid_size;
    // One more than the place in the module's lines of the user's line that it is on. Optimised code leaves it 0.
    u32 line;
    u8 needs_attention, skips_breakpoint;
    u64 local_top, local_end;
    const u64 *addresses;
    u64 shared;

    u64 local_start;
    const Launch *launch;
    // Identifies the chain of calls that it is in, where `activemask` needs that.
    u64 path;
    struct Worker *worker;
    struct History *history;

    // From here is all that changing threads touches, in one cache line.
    Warp *warp;
    // Where its fiber is suspended, or null if it has not started.
    void *stack_pointer;
    u64 result;
    // How many more iterations of loops it may make before another thread runs.
    s32 budget;
    u32 index, lane_bit;
    // What it brings to a barrier, or to a meeting of its warp.
    u32 kind, mask, parameter;
    u64 value;
    u8 is_optimized, must_yield, must_stop, is_doomed, wants_threads;
} Thread;

_Static_assert(__builtin_offsetof(Thread, line) == 48 && __builtin_offsetof(Thread, shared) == 80, "see macros.s");

// Whether an access is aligned, and within a range whose length is a power of two.
INLINE int is_aligned_within(u64 address, u32 size, u64 start, u64 length) {
    return ((address - start) & ~(length - size)) == 0;
}

INLINE int is_stamped(const Warp *warp, u64 address, u32 size) {
    for (u64 at = 0; at < size; at += 4) {
        u32 stamp = *(u32 *)((size < 4 ? address / 4 * 4 : address) + at + warp->stamp_distance);
        if (UNLIKELY(stamp != warp->block_stamp) && stamp != warp->warp_stamp) return 0;
    }
    return 1;
}

// Each of these may leave the thread to be suspended or stopped. Any result is then in its `result`.
EXPORT void cubreak_access(Thread *, u64 address, u32 size, Access, u64 stored);
EXPORT void cubreak_read_4(Thread *, u64 address, u64 purpose);
EXPORT void cubreak_read_8(Thread *, u64 address, u64 purpose);
EXPORT void cubreak_write_4(Thread *, u64 address, u64 stored);
EXPORT void cubreak_write_8(Thread *, u64 address, u64 stored);
EXPORT void cubreak_update_4(Thread *, u64 address, u64 stored);
EXPORT void cubreak_fence(Thread *);
EXPORT void cubreak_exit(Thread *);
EXPORT void cubreak_clock(Thread *);
EXPORT void cubreak_printf(Thread *, u64 format, u64 arguments);
EXPORT void cubreak_assert(Thread *, u64 condition, u64 file, u32 line, u64 function);
EXPORT void cubreak_malloc(Thread *, u64 size);
EXPORT void cubreak_free(Thread *, u64 address);
EXPORT void cubreak_trap(Thread *);
EXPORT void cubreak_break(Thread *);
EXPORT void cubreak_probe(Thread *, u32 line);
EXPORT void cubreak_refuse(Thread *, u32 refusal);
EXPORT void cubreak_check_callee(Thread *, u64 address);
EXPORT __attribute__((pure)) int cubreak_is_constant(Thread *, u64 address);
// These make the thread wait. To optimised code they give the fiber that it must switch to, if any.
EXPORT void *cubreak_barrier(Thread *, BarrierKind, u32 barrier, u32 threads, u32 vote);
EXPORT void *cubreak_meet(Thread *, Meeting, u32 mask, u64 value, u32 parameter);
EXPORT void *cubreak_active_mask(Thread *, u64 place);
EXPORT void *cubreak_next_turn(Thread *);
// Gives up an optimised run of a block, which is then undone and run again.
EXPORT __attribute__((noreturn, cold, noinline)) void cubreak_abandon(Thread *);
