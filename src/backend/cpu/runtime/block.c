// Running one block: which thread goes next. The order depends on the program alone.
#include "worker.h"

#include <string.h>

// How many iterations of loops a thread makes in one turn.
#define BUDGET 16384
// Not a power of two, for the sake of the cache and the TLB.
#define LOCAL_STRIDE (LOCAL_SIZE + PAGE + 448)

static Worker workers[MAX_WORKERS];

Worker *worker_numbered(u32 number) {
    Worker *worker = &workers[number];
    if (worker->threads) return worker;
    u64 shared = (u64)map_zeros(SHARED_START + number * SHARED_STRIDE, SHARED_WINDOW);
    u64 local = (u64)map_zeros(LOCAL_START + number * MAX_THREADS * LOCAL_STRIDE, MAX_THREADS * LOCAL_STRIDE);
    worker->number = number;
    worker->threads = map_zeros(THREADS_START + number * MAX_THREADS * sizeof(Thread), MAX_THREADS * sizeof(Thread));
    worker->undo = map_zeros(0, MAX_UNDO * sizeof(Undo));
    map_stacks(worker);
    open_history(worker);
    for (u32 index = 0; index < MAX_THREADS; index++) {
        u64 start = local + index * LOCAL_STRIDE;
        worker->threads[index] = (Thread){
            .index = index,
            .lane_bit = 1u << index % 32,
            .warp = &worker->warps[index / 32],
            .worker = worker,
            .history = worker->history,
            .shared = shared,
            .local_start = start,
            .local_end = start + LOCAL_SIZE,
        };
    }
    return worker;
}

static Index index_within(Index size, u64 number) {
    return (Index){number % size.x, number / size.x % size.y, number / size.x / size.y};
}

static void prepare_threads(Worker *worker, const Launch *launch) {
    worker->launch = launch;
    worker->prepared_for = launch->number;
    for (Thread *thread = worker->threads; thread < worker->threads + launch->threads; thread++) {
        thread->thread_index = index_within(launch->block_size, thread->index);
        thread->block_size = launch->block_size;
        thread->grid_size = launch->grid_size;
        thread->addresses = launch->kernel->module->addresses;
        thread->launch = launch;
    }
}

static void start_block(Worker *worker, const Launch *launch, u64 block) {
    if (worker->prepared_for != launch->number) prepare_threads(worker, launch);
    Index block_index = worker->block_index = index_within(launch->grid_size, block);
    for (Thread *thread = worker->threads; thread < worker->threads + launch->threads; thread++) {
        thread->block_index = block_index;
        thread->line = 0;
        thread->needs_attention = !worker->is_optimized;
        thread->local_top = thread->local_start;
        thread->budget = BUDGET;
        thread->path = 0;
        thread->stack_pointer = NULL;
        thread->is_optimized = worker->is_optimized;
        thread->must_yield = thread->must_stop = thread->is_doomed = thread->wants_threads = false;
    }
    u32 warps = (launch->threads + 31) / 32;
    for (u32 warp = 0; warp < warps; warp++) {
        u32 lanes = low_bits(launch->threads - warp * 32);
        worker->warps[warp] = (Warp){.alive = lanes, .runnable = lanes};
    }
    worker->alive_warps = worker->runnable_warps = low_bits(warps);
    FOR_EACH_BIT (barrier, worker->used_barriers) worker->barriers[barrier] = (Barrier){0};
    worker->used_barriers = 0;
    worker->has_barrier_opened = worker->was_seen = false;
    worker->clock = worker->turns = worker->polls = 0;
    worker->outcome = RUNNING;
    start_shared_memory(worker);
}

Outcome run_block(Worker *worker, const Launch *launch, u64 block, bool is_optimized) {
    worker->is_optimized = is_optimized;
    start_block(worker, launch, block);
    switch_fiber(&worker->stack_pointer, fiber_of(worker->threads));
    if (worker->outcome == RUNNING) run_on_host_threads(worker);
    return worker->outcome;
}

void cubreak_abandon(Thread *thread) {
    thread->worker->outcome = ABANDONED;
    switch_fiber(&thread->stack_pointer, thread->worker->stack_pointer);
    __builtin_unreachable();
}

void make_runnable(Worker *worker, u32 warp, u32 lanes) {
    worker->warps[warp].runnable |= lanes;
    worker->runnable_warps |= (u32)(lanes != 0) << warp;
}

void make_waiting(Thread *thread) {
    if (UNLIKELY(!(thread->warp->runnable &= ~thread->lane_bit)))
        thread->worker->runnable_warps &= ~(1u << thread->index / 32);
}

ThreadState state_of(const Thread *thread) {
    const Warp *warp = thread->warp;
    if (warp->runnable & thread->lane_bit) return RUNNABLE;
    if ((warp->meeting | warp->at_active_mask) & thread->lane_bit) return AT_MEETING;
    return warp->alive & thread->lane_bit ? AT_BARRIER : EXITED;
}

// The next runnable lane of its warp, or null.
INLINE Thread *later_lane(Thread *thread) {
    u32 later = thread->warp->runnable >> thread->index % 32 >> 1;
    // With a branch for the usual case, the processor need not wait for the set to know where to go on.
    if (LIKELY(later & 1)) return thread + 1;
    return later ? thread + 1 + __builtin_ctz(later) : NULL;
}

// The first bit of a set after this one, going round.
static u32 next_bit(u32 set, u32 bit) {
    u32 later = set & ~1u << bit;
    return __builtin_ctz(later ? later : set);
}

Thread *choose_next(Thread *thread) {
    Worker *worker = thread->worker;
    u32 warp = thread->index / 32;
    Warp *own = thread->warp;
    bool is_turn_over = thread->budget < 0;
    if (UNLIKELY(is_turn_over)) thread->budget = BUDGET;
    if (later_lane(thread)) return later_lane(thread);

    if (own->at_active_mask && (!own->runnable || is_turn_over)) release_active_masks(worker, warp);
    if (UNLIKELY(!worker->runnable_warps)) {
        if (worker->alive_warps) return report_deadlock(worker);
        worker->outcome = FINISHED;
        return NULL;
    }
    // A warp goes on while it can, unless one of its lanes has used up its turn or a barrier has just opened.
    if (!own->runnable || is_turn_over || worker->has_barrier_opened) warp = next_bit(worker->runnable_warps, warp);
    worker->has_barrier_opened = false;
    return &worker->threads[warp * 32 + __builtin_ctz(worker->warps[warp].runnable)];
}

OUTLINE void *yield_to_any(Thread *thread) {
    if (!thread->is_optimized) {
        thread->must_yield = thread->needs_attention = true;
        return NULL;
    }
    Thread *next = choose_next(thread);
    return next == thread ? NULL : fiber_of(next);
}

void *yield(Thread *thread) {
    Thread *next = later_lane(thread);
    return LIKELY(thread->is_optimized && next && next->stack_pointer) ? next->stack_pointer : yield_to_any(thread);
}

void *cubreak_next_turn(Thread *thread) {
    thread->worker->turns++;
    if (thread->is_optimized && (is_pause_requested() || is_wave_abandoned())) cubreak_abandon(thread);
    if (!thread->is_optimized) pause_if_due(thread);
    thread->budget = -1;
    return yield_to_any(thread);
}

INLINE void retire(Thread *thread) {
    Worker *worker = thread->worker;
    u32 warp = thread->index / 32;
    make_waiting(thread);
    if (!(thread->warp->alive &= ~thread->lane_bit)) worker->alive_warps &= ~(1u << warp);
    // Nothing waits for a thread that has exited.
    if (thread->warp->meeting) review_meetings(worker, warp);
    if (worker->used_barriers) review_barriers(worker, warp);
}

static void leave_fiber(Thread *thread, Thread *next) {
    switch_fiber(&thread->stack_pointer, next ? fiber_of(next) : thread->worker->stack_pointer);
}

void cubreak_exit(Thread *thread) {
    if (thread->is_optimized) {
        retire(thread);
        leave_fiber(thread, choose_next(thread));
    }
    // It stays suspended until the block ends, so that the debugger can still show it.
    pause_if_due(thread);
    retire(thread);
    yield(thread);
}

__attribute__((used)) void run_threads(Thread *thread) {
    const Launch *launch = thread->launch;
    const Kernel *kernel = launch->kernel;
    if (!thread->is_optimized) {
        u64 entry = kernel->module->info->function_addresses[kernel->info->function] + ENTRY_OFFSET;
        call_kernel(thread, (void *)entry, launch->arguments);
    }
    // A thread that never waits needs no fiber of its own, and takes over that of the one before.
    for (;;) {
        call_kernel(thread, kernel->optimized, launch->arguments);
        retire(thread);
        Thread *next = later_lane(thread) ?: choose_next(thread);
        if (!next || next->stack_pointer) leave_fiber(thread, next);
        thread = next;
    }
}

// Time is a count of how often the block has asked for it, so that runs repeat and a timed wait ends.
void cubreak_clock(Thread *thread) { thread->result = thread->worker->clock += 256; }
