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
// From a word of shared memory to its stamp. See shared.c.
#define STAMP_DISTANCE ((1ul << 36) + 0x41800)
#define MULTIPROCESSORS 4
// What registers, locals and shared memory hold before they are written.
#define UNWRITTEN 0xcdcdcdcdcdcdcdcdul

typedef struct {
    u32 x, y, z;
} Index;

typedef enum { READS = 1, WRITES = 2, VOLATILE = 4, ATOMIC = 8 } Access;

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

typedef enum { RUNNABLE, AT_BARRIER, AT_MEETING, AT_ACTIVE_MASK, EXITED } ThreadState;

typedef struct __attribute__((aligned(64))) Thread {
    // Up to `addresses`, emit/macros.s and emit/layout.rs rely on this order.
    Index thread_index, block_index, block_size, grid_size;
    // One more than the place in the module's lines of the user's line that it is on. Optimised code leaves it 0.
    u32 line;
    u8 needs_attention, skips_breakpoint;
    u64 local_top, local_end;
    const u64 *addresses;

    u64 local_start, shared;
    // A word of shared memory with one of these stamps can be read with no further check.
    u32 warp_stamp, block_stamp;
    // How many more iterations of loops it may make before another thread runs.
    s32 budget;
    u32 index;
    u64 result;
    // Identifies the chain of calls that it is in, where `activemask` needs that.
    u64 path;
    const Launch *launch;

    // The rest is the runtime's own.
    struct Worker *worker;
    // Where its fiber is suspended, or null if it has not started.
    void *stack_pointer;
    u8 state, kind, must_yield, must_stop, is_doomed, wants_threads;
    // What it brings to a meeting of its warp.
    u32 mask, parameter;
    u64 value;
} Thread;

_Static_assert(__builtin_offsetof(Thread, line) == 48 && __builtin_offsetof(Thread, addresses) == 72, "see macros.s");

// Each of these may leave the thread to be suspended or stopped. Any result is then in its `result`.
EXPORT void cubreak_access(Thread *, u64 address, u32 size, Access, u64 stored);
EXPORT void cubreak_read_4(Thread *, u64 address, u64 stored);
EXPORT void cubreak_read_8(Thread *, u64 address, u64 stored);
EXPORT void cubreak_write_4(Thread *, u64 address, u64 stored);
EXPORT void cubreak_write_8(Thread *, u64 address, u64 stored);
EXPORT void cubreak_barrier(Thread *, BarrierKind, u32 barrier, u32 threads, u32 vote);
EXPORT void cubreak_meet(Thread *, Meeting, u32 mask, u64 value, u32 parameter);
EXPORT void cubreak_active_mask(Thread *, u64 place);
EXPORT void cubreak_fence(Thread *);
EXPORT void cubreak_next_turn(Thread *);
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
// Gives up an optimised run of a block, which is then undone and run again.
EXPORT __attribute__((noreturn, cold, noinline)) void cubreak_abandon(Thread *);
