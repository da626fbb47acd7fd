// The instructions in which the lanes of a warp meet. The last lane to arrive works out every lane's result.
#include "worker.h"

// The `p` of a destination `d|p`.
#define PREDICATE(holds) ((u64)(holds) << 32)

static u64 shuffle(const Thread *warp, u32 lanes, int lane) {
    const Thread *own = &warp[lane];
    int operand = own->parameter & 31, clamp = own->parameter >> 8 & 31, segment = own->parameter >> 16 & 31;
    int first = lane & segment, limit = first | (clamp & ~segment);
    int source = own->kind == SHFL_UP     ? lane - operand
                 : own->kind == SHFL_DOWN ? lane + operand
                 : own->kind == SHFL_BFLY ? lane ^ operand
                                          : first | (operand & ~segment);
    if (own->kind == SHFL_UP ? source < limit : source > limit) return own->value;
    // What a lane that takes no part gives is undefined.
    return (lanes >> source & 1 ? warp[source].value : 0) | PREDICATE(true);
}

static u32 lanes_with(const Thread *warp, u32 lanes, u64 value) {
    u32 found = 0;
    FOR_EACH_BIT (lane, lanes) found |= -(u32)(warp[lane].value == value) & warp[lane].lane_bit;
    return found;
}

// Values have been extended as their type has it, so one comparison serves signed and unsigned.
static u32 reduce(const Thread *warp, u32 lanes, Meeting kind) {
    s64 total = warp[__builtin_ctz(lanes)].value;
    FOR_EACH_BIT (lane, lanes & (lanes - 1)) {
        s64 value = warp[lane].value;
        switch (kind) {
        case REDUX_ADD: total += value; break;
        case REDUX_MIN: total = value < total ? value : total; break;
        case REDUX_MAX: total = value > total ? value : total; break;
        case REDUX_AND: total &= value; break;
        case REDUX_OR: total |= value; break;
        default: total ^= value; break;
        }
    }
    return total;
}

static u64 common_result(const Thread *warp, u32 lanes) {
    const Thread *first = &warp[__builtin_ctz(lanes)];
    switch (first->kind) {
    case VOTE_BALLOT: return lanes_with(warp, lanes, 1);
    case VOTE_ALL: return lanes_with(warp, lanes, 1) == lanes;
    case VOTE_ANY: return lanes_with(warp, lanes, 1) != 0;
    case VOTE_UNI: return lanes_with(warp, lanes, first->value) == lanes;
    case MATCH_ALL: return lanes_with(warp, lanes, first->value) == lanes ? lanes | PREDICATE(true) : 0;
    case REDUX_ADD ... REDUX_XOR: return reduce(warp, lanes, first->kind);
    default: return __builtin_ctz(lanes);
    }
}

// Ends a meeting if every lane that it names has come to it, or has exited.
__attribute__((noinline)) static void review_meeting(Worker *worker, u32 number, const Thread *member) {
    Thread *warp = &worker->threads[number * 32];
    u32 alive = member->warp->alive, lanes = member->mask & alive, kind = member->kind;
    if (lanes & ~worker->warps[number].meeting) return;
    FOR_EACH_BIT (lane, lanes) {
        if ((warp[lane].mask & alive) != lanes || warp[lane].kind != kind) return;
    }
    u64 common = common_result(warp, lanes);
    switch (kind) {
    case SHFL_UP ... SHFL_IDX: FOR_EACH_BIT (lane, lanes) warp[lane].result = shuffle(warp, lanes, lane); break;
    case MATCH_ANY: FOR_EACH_BIT (lane, lanes) warp[lane].result = lanes_with(warp, lanes, warp[lane].value); break;
    case ELECT_ONE: FOR_EACH_BIT (lane, lanes) warp[lane].result = common | PREDICATE(lane == common); break;
    default: FOR_EACH_BIT (lane, lanes) warp[lane].result = common; break;
    }
    worker->warps[number].meeting &= ~lanes;
    make_runnable(worker, number, lanes);
    order_lanes(worker, number, lanes);
}

void review_meetings(Worker *worker, u32 warp) {
    FOR_EACH_BIT (lane, worker->warps[warp].meeting) {
        Thread *member = &worker->threads[warp * 32 + lane];
        if (member->warp->meeting & member->lane_bit) review_meeting(worker, warp, member);
    }
}

COLD static void *fail_mask(Thread *thread, u32 mask) {
    fail(thread, ILLEGAL_INSTRUCTION, "barrier", "lane %u is not in its own mask, %#x", thread->index % 32, mask);
    return NULL;
}

OUTLINE void *meet_last(Thread *thread) {
    review_meeting(thread->worker, thread->index / 32, thread);
    return yield(thread);
}

__attribute__((flatten)) void *cubreak_meet(Thread *thread, Meeting kind, u32 mask, u64 value, u32 parameter) {
    if (UNLIKELY(!(mask & thread->lane_bit))) return fail_mask(thread, mask);
    thread->kind = kind;
    thread->mask = mask;
    thread->value = value;
    thread->parameter = parameter;
    Warp *warp = thread->warp;
    u32 missing = mask & warp->alive & ~(warp->meeting |= thread->lane_bit);
    make_waiting(thread);
    return LIKELY(missing) ? yield(thread) : meet_last(thread);
}

// The active lanes are those that stand at the same place once their warp can go no further.
void *cubreak_active_mask(Thread *thread, u64 place) {
    thread->value = place;
    thread->warp->at_active_mask |= thread->lane_bit;
    make_waiting(thread);
    return yield(thread);
}

void release_active_masks(Worker *worker, u32 number) {
    Thread *warp = &worker->threads[number * 32];
    u32 lanes = worker->warps[number].at_active_mask;
    for (u32 left = lanes; left;) {
        u32 together = lanes_with(warp, left, warp[__builtin_ctz(left)].value);
        FOR_EACH_BIT (lane, together) warp[lane].result = together;
        left &= ~together;
    }
    worker->warps[number].at_active_mask = 0;
    make_runnable(worker, number, lanes);
}
