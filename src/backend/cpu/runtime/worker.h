// The part of the runtime that runs blocks.
//
// A worker runs one block at a time, and one of its threads at a time, each on a fiber. Worker 0 is the host thread
// that launched the kernel. Only it runs debuggable code; the others only ever run optimised code.
#pragma once
#include "host.h"

#define MAX_WORKERS 63
#define MAX_WARPS (MAX_THREADS / 32)
#define BARRIERS 16
#define PAGE 4096ul
// Keeps things that are used together from lying a power of two apart, where they would compete for the cache.
#define SKEW (0x45 * PAGE)
#define SHARED_STRIDE (SHARED_WINDOW + 2 * SKEW)
#define FOR_EACH_BIT(bit, mask)                                                                                        \
    for (u32 rest_ = (mask), bit; rest_ && (bit = __builtin_ctz(rest_), 1); rest_ &= rest_ - 1)

typedef enum { RUNNING, FINISHED, FAILED, ABANDONED } Outcome;

// stops.rs knows the first of these.
typedef enum { RUNNABLE, AT_BARRIER, AT_MEETING, EXITED } ThreadState;

typedef struct {
    u32 arrived[MAX_WARPS];
    u32 complete_warps, expected_threads, votes, voters;
    // Where in the code the last thread came to it.
    u64 place;
} Barrier;

// What a write to global memory replaced.
typedef struct {
    u64 address : 48, size : 8, unwritten_bytes : 8;
    u64 bytes;
} Undo;
#define MAX_UNDO (16ul << 20)

typedef struct Worker {
    u32 number;
    const Launch *launch;
    Thread *threads;
    Index block_index;
    bool is_optimized, is_parallel;
    // Whether the block is on host threads now, and whether it has been.
    bool has_threads, was_seen;
    Outcome outcome;
    Failure failure;

    u32 alive_warps, runnable_warps;
    Warp warps[MAX_WARPS];
    Barrier barriers[BARRIERS];
    // Those at which some thread has arrived.
    u32 used_barriers;
    bool has_barrier_opened;
    u64 clock, turns;
    // The word of global memory that the block last polled, and how often in a row.
    u64 polled, polls;
    // Where the worker itself is suspended, and the thread that suspended it.
    void *stack_pointer;
    Thread *current;
    // A thread that is to stop, and so runs next whether it can go on or not.
    Thread *detour;
    u8 *stacks;
    // The launch for which its threads were last set up.
    u64 prepared_for;

    struct History *history;
    Undo *undo;
    u64 undo_count;
    // What its claims on global memory are marked with.
    u16 tag;
    // What an optimised block has printed.
    char *output;
    size_t output_size;
} Worker;

// fiber.c

void switch_fiber(void **suspended, void *resumed);
// Where a thread is suspended, or will start.
void *fiber_of(Thread *);
void call_kernel(Thread *, const void *entry, void **arguments);
COLD void *map_zeros(u64 address, u64 size);
void map_stacks(Worker *);

// block.c

Worker *worker_numbered(u32 number);
Outcome run_block(Worker *, const Launch *, u64 block, bool is_optimized);
// The body of a fiber.
void run_threads(Thread *);
void make_runnable(Worker *, u32 warp, u32 lanes);
// Until something else makes it runnable again.
void make_waiting(Thread *);
// Lets others run. Gives the fiber that optimised code must switch to, if any.
void *yield(Thread *);
ThreadState state_of(const Thread *);
// Null if the block has ended.
Thread *choose_next(Thread *);

// barrier.c and warp.c

void review_barriers(Worker *, u32 warp);
void review_meetings(Worker *, u32 warp);
COLD void release_active_masks(Worker *, u32 warp);

// attention.c

void run_on_host_threads(Worker *);

// breakpoints.c

// Which blocks of a launch must run debuggable code.
typedef enum { NO_BLOCK, CHOSEN_BLOCK, EVERY_BLOCK } Watched;
Watched watched_blocks(const Launch *);
u64 chosen_block(const Launch *);
void stop_stepping(void);

// waiting.c

extern volatile int cubreak_kernel_is_running;
bool is_pause_requested(void);
// Stops a thread if the user wants to know where they all are.
void pause_if_due(Thread *);
// Stops the thread that stands out most, and gives it.
COLD Thread *report_deadlock(Worker *);

// shared.c

void open_history(Worker *);
void set_shared_bounds(const Launch *, bool is_valid);
void start_shared_memory(Worker *);
void access_shared(Thread *, u64 offset, u32 size, Access, u64 stored);
// `place` identifies the barrier in optimised code.
void order_block(Worker *, u64 place);
void order_lanes(Worker *, u32 warp, u32 lanes);
void note_acquire(Thread *);

// allocation.c and global.c

#define STATE_DISTANCE (GLOBAL_SIZE + SKEW)
#define TAGS_START (GLOBAL_START + 2 * STATE_DISTANCE)
void open_global_memory(void);
// The nearest to an address, freed or not.
Allocation *allocation_near(u64 address);
void access_global(Thread *, u64 address, u32 size, Access);
void undo_writes(Worker *);
// Makes all claims void, and gives the tag of worker 0.
u16 start_claims(void);

// workers.c

// Runs blocks side by side from `first`, and gives where it got to. Gives `first` if they had to be undone.
u64 run_wave(const Launch *, u64 first, u64 end);
u32 worker_count(void);
bool is_wave_abandoned(void);

// system_calls.c

void flush_output(Worker *);

// module.c

// Null if it is not in the cache and `may_compile` is false, or if it cannot be compiled.
void *optimized_code(Kernel *, bool may_compile);

// translator.c

// A variable of the environment that must be there.
char *setting(const char *variable);
// Runs cubreak on the folder of a module. Gives its complaint, or null.
char *run_translator(const char *folder, const char *kernel);

// stop.c

typedef enum { CHECK_MEMORY = 1, CHECK_UNWRITTEN = 2, CHECK_RACES = 4 } Check;
extern Check enabled_checks;
bool is_debugged(void);
const char *line_text(const Thread *, u32 line, char text[static 256]);
// Stops the thread if there is a debugger. `kind` is a word for cubreak.
void stop_thread(Thread *, const char *kind, const char *message);
// A failed check after which the thread can go on. Each line is reported once.
__attribute__((cold, noinline, format(printf, 3, 4))) void report(Thread *, const char *kind, const char *format, ...);
// One that ends the launch.
__attribute__((cold, noinline, format(printf, 4, 5))) void fail(Thread *, Failure, const char *kind, const char *format,
                                                                ...);
// One that a GPU has too, so that the program hears of it and goes on even with no debugger.
void fail_as_on_gpu(Thread *, Failure, const char *kind, const char *message);
