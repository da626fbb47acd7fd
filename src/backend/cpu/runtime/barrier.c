// The barriers of a block. As on a GPU they count whole warps, and threads that have exited are not waited for.
#include "worker.h"

static void open_barrier(Worker *worker, u32 number) {
    Barrier *barrier = &worker->barriers[number];
    order_block(worker, barrier->place);
    FOR_EACH_BIT (warp, barrier->complete_warps) {
        FOR_EACH_BIT (lane, barrier->voters ? barrier->arrived[warp] : 0) {
            Thread *thread = &worker->threads[warp * 32 + lane];
            u32 votes = barrier->votes;
            thread->result = thread->kind == BARRIER_POPC ? votes
                             : thread->kind == BARRIER_OR ? votes > 0
                                                          : votes == barrier->voters;
        }
        make_runnable(worker, warp, barrier->arrived[warp]);
        barrier->arrived[warp] = 0;
    }
    barrier->complete_warps = barrier->votes = barrier->voters = 0;
    worker->has_barrier_opened = true;

    u32 waiting = 0;
    FOR_EACH_BIT (warp, worker->alive_warps) waiting |= barrier->arrived[warp];
    if (!waiting) worker->used_barriers &= ~(1u << number);
}

__attribute__((noinline)) static void review_barrier(Worker *worker, u32 number, u32 warp) {
    Barrier *barrier = &worker->barriers[number];
    u32 arrived = barrier->arrived[warp];
    if (arrived != worker->warps[warp].alive) return;
    if (arrived) {
        barrier->complete_warps |= 1u << warp;
        // `bar.arrive` waits for its own warp alone.
        if (worker->threads[warp * 32 + __builtin_ctz(arrived)].kind == BARRIER_ARRIVE) {
            make_runnable(worker, warp, arrived);
            barrier->arrived[warp] = 0;
        }
    }
    bool has_all = !(worker->alive_warps & ~barrier->complete_warps);
    u32 count = __builtin_popcount(barrier->complete_warps) * 32;
    if (count && (barrier->expected_threads ? count >= barrier->expected_threads : has_all))
        open_barrier(worker, number);
}

void review_barriers(Worker *worker, u32 warp) {
    FOR_EACH_BIT (number, worker->used_barriers) review_barrier(worker, number, warp);
}

COLD static void *fail_barrier(Thread *thread, u32 number, u32 threads) {
    fail(thread, ILLEGAL_INSTRUCTION, "barrier", "there is no barrier %u for %u threads", number, threads);
    return NULL;
}

OUTLINE void *arrive_last(Thread *thread, u32 number) {
    review_barrier(thread->worker, number, thread->index / 32);
    return yield(thread);
}

__attribute__((flatten)) void *cubreak_barrier(Thread *thread, BarrierKind kind, u32 number, u32 threads, u32 vote) {
    if (UNLIKELY(number >= BARRIERS || threads % 32)) return fail_barrier(thread, number, threads);
    Worker *worker = thread->worker;
    Barrier *barrier = &worker->barriers[number];
    worker->used_barriers |= 1u << number;
    barrier->expected_threads = threads;
    barrier->place = (u64)__builtin_return_address(0);
    if (UNLIKELY(kind >= BARRIER_POPC)) barrier->votes += vote, barrier->voters++;
    thread->kind = kind;
    make_waiting(thread);
    u32 arrived = barrier->arrived[thread->index / 32] |= thread->lane_bit;
    return UNLIKELY(arrived == thread->warp->alive) ? arrive_last(thread, number) : yield(thread);
}
