// Shared memory: its bounds, and races on it.
//
// Each word remembers its last write and two reads. Two accesses race unless a barrier, a meeting of their lanes, or
// a fence and an atomic operation come between them. Once further reads could add nothing to what a word remembers,
// it gets a stamp that lets translated code read it with no call to the runtime, until the next write or barrier.
#include "worker.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

typedef enum { PLAIN, IS_VOLATILE, IS_ATOMIC } TouchKind;

typedef struct {
    u32 time;
    u32 thread : 10, kind : 2, line : 20;
} Touch;

typedef struct {
    Touch write, reads[2];
    // Until the next barrier after this time, each byte of the word has a cell of its own.
    u32 split_time;
} Cell;

// Each time is that of the latest such event. An access is ordered by the events whose times are greater.
typedef struct History {
    u32 now, block_start, barrier, acquire;
    u32 stamps, block_stamp, warp_stamps[MAX_WARPS];
    // When the whole warp met, and when some of it did.
    u32 whole_warp[MAX_WARPS], part_of_warp[MAX_WARPS];
    // What a fence by one of its lanes has published of each warp's accesses, and each thread's own fence.
    u32 warp_release[MAX_WARPS], release[MAX_THREADS];
    // When each thread last heard from each lane of its warp.
    u32 heard[MAX_THREADS][32];
} History;

// Whether each byte of the window belongs to the running kernel.
static u8 *validity;

#define CELLS_SIZE ((SHARED_WINDOW / 4 + SHARED_WINDOW) * sizeof(Cell))
#define CELLS_OFFSET ((sizeof(History) + PAGE - 1) / PAGE * PAGE)

static Cell *word_cell(History *history, u64 offset) { return (Cell *)((u8 *)history + CELLS_OFFSET) + offset / 4; }
static Cell *byte_cell(History *history, u64 offset) { return word_cell(history, SHARED_WINDOW) + offset; }
static u32 *stamp_of(const Thread *thread, u64 offset) { return (u32 *)(thread->shared + STAMP_DISTANCE) + offset / 4; }

void open_history(Worker *worker) {
    worker->history = map_zeros(0, CELLS_OFFSET + CELLS_SIZE);
    if (validity) return;
    validity = map_zeros(0, SHARED_WINDOW + PAGE);
    map_zeros((SHARED_START + STAMP_DISTANCE) / PAGE * PAGE, MAX_WORKERS * SHARED_WINDOW + PAGE);
}

// Sets every byte of the launch's shared memory, in something that is laid out as the window is.
static void fill_variables(const Launch *launch, u8 *window, u8 byte) {
    const KernelInfo *kernel = launch->kernel->info;
    for (u64 at = 0; at < kernel->shared.count; at++) {
        SharedInfo variable = launch->kernel->module->info->shared.items[kernel->shared.items[at]];
        memset(window + variable.offset, byte, variable.size);
    }
    memset(window + launch->dynamic_start, byte, launch->dynamic_size);
}

void set_shared_bounds(const Launch *launch, bool is_valid) { fill_variables(launch, validity, is_valid); }

static u32 advance(Worker *worker) {
    History *history = worker->history;
    if (UNLIKELY(history->now == ~0u || history->stamps > ~0u - 2 * MAX_WARPS)) {
        // Starting again from zero can only miss a race.
        madvise(history, CELLS_OFFSET + CELLS_SIZE, MADV_DONTNEED);
        memset(stamp_of(worker->threads, 0), 0, SHARED_WINDOW);
        order_block(worker);
    }
    return ++history->now;
}

void order_block(Worker *worker) {
    History *history = worker->history;
    history->barrier = advance(worker);
    history->block_stamp = ++history->stamps;
    FOR_EACH_BIT (warp, worker->alive_warps) history->warp_stamps[warp] = ++history->stamps;
}

void start_shared_memory(Worker *worker) {
    fill_variables(worker->launch, (u8 *)worker->threads->shared, (u8)UNWRITTEN);
    order_block(worker);
    worker->history->block_start = worker->history->barrier;
}

void give_stamps(Thread *thread) {
    thread->block_stamp = thread->worker->history->block_stamp;
    thread->warp_stamp = thread->worker->history->warp_stamps[thread->index / 32];
}

void order_lanes(Worker *worker, u32 warp, u32 lanes) {
    History *history = worker->history;
    u32 now = advance(worker);
    history->warp_stamps[warp] = ++history->stamps;
    history->part_of_warp[warp] = now;
    if (lanes == worker->warps[warp].alive) {
        history->whole_warp[warp] = now;
        return;
    }
    u32 known[32] = {0}, (*heard)[32] = &history->heard[warp * 32];
    FOR_EACH_BIT (lane, lanes) {
        for (u32 other = 0; other < 32; other++)
            known[other] = heard[lane][other] > known[other] ? heard[lane][other] : known[other];
    }
    FOR_EACH_BIT (lane, lanes) known[lane] = now;
    FOR_EACH_BIT (lane, lanes) memcpy(heard[lane], known, sizeof known);
}

void cubreak_fence(Thread *thread) {
    History *history = thread->worker->history;
    history->release[thread->index] = advance(thread->worker);
    history->warp_release[thread->index / 32] = history->part_of_warp[thread->index / 32];
}

void note_acquire(Worker *worker) { worker->history->acquire = worker->history->now; }

static inline bool is_ordered(const History *history, const Thread *thread, Touch earlier) {
    if (earlier.time < history->barrier || earlier.thread == thread->index) return true;
    u32 warp = earlier.thread / 32, time = earlier.time;
    if (warp == thread->index / 32 && time < history->part_of_warp[warp] &&
        (time < history->whole_warp[warp] || time < history->heard[thread->index][earlier.thread % 32])) {
        return true;
    }
    return time < history->acquire && (time < history->release[earlier.thread] || time < history->warp_release[warp]);
}

// Whether two unordered accesses are a fault. `other` may be a read or a write.
static bool clash(const History *history, Touch write, Touch other, bool is_other_a_read) {
    // Correct code often looks at a word before it tries an atomic operation on it.
    if (write.kind == IS_ATOMIC && is_other_a_read) return false;
    if (write.kind == PLAIN || other.kind == PLAIN) return true;
    // Volatile accesses with no fence, within a warp, rely on its lanes being in lockstep.
    bool is_fenced = history->release[write.thread] >= history->block_start ||
                     history->release[other.thread] >= history->block_start;
    return write.kind == IS_VOLATILE && other.kind == IS_VOLATILE && write.thread / 32 == other.thread / 32 &&
           !is_fenced;
}

// The variable that an offset is in, or is nearest to.
static SharedInfo nearest_variable(const Launch *launch, u64 offset) {
    const KernelInfo *kernel = launch->kernel->info;
    SharedInfo nearest = {NULL, launch->dynamic_start, launch->dynamic_size};
    u64 least = offset < nearest.offset ? nearest.offset - offset : 0;
    for (u64 at = 0; at < kernel->shared.count; at++) {
        SharedInfo variable = launch->kernel->module->info->shared.items[kernel->shared.items[at]];
        u64 distance = __builtin_labs((s64)(clamp(offset, variable.offset, variable.offset + variable.size) - offset));
        if (distance <= least) nearest = variable, least = distance;
    }
    return nearest;
}

static const char *variable_text(SharedInfo variable, char text[static 256]) {
    if (!variable.name) return "dynamic shared memory";
    snprintf(text, 256, "the shared variable %s", variable.name);
    return text;
}

COLD static void report_race(Thread *thread, u64 offset, bool writes, Touch earlier, const char *did) {
    char name[256], place[256];
    SharedInfo variable = nearest_variable(thread->launch, offset);
    Index other = thread->worker->threads[earlier.thread].thread_index;
    report(thread, "race",
           "a race: this thread %s byte %lu of %s, which thread (%u,%u,%u) %s on %s with no barrier between",
           writes ? "writes" : "reads", offset - variable.offset, variable_text(variable, name), other.x, other.y,
           other.z, did, line_text(thread, earlier.line, place));
}

// Gives the stamp that the cell has earned, or 0.
static inline u32 read_cell(History *history, Thread *thread, Cell *cell, Touch own, u64 offset) {
    if (UNLIKELY(!is_ordered(history, thread, cell->write)) && clash(history, cell->write, own, true)) {
        report_race(thread, offset, false, cell->write, "wrote");
    }
    Touch *reads = cell->reads;
    if (is_ordered(history, thread, reads[0])) {
        reads[0] = own;
        return 0;
    }
    u32 warp = thread->index / 32;
    if (reads[1].time < history->barrier || reads[0].thread / 32 == reads[1].thread / 32) reads[1] = own;
    if (own.kind != PLAIN) return 0;
    if (cell->write.time < history->barrier) {
        return reads[0].thread / 32 == reads[1].thread / 32 ? thread->warp_stamp : thread->block_stamp;
    }
    return cell->write.thread / 32 == warp && cell->write.time < history->whole_warp[warp] ? thread->warp_stamp : 0;
}

static inline void write_cell(History *history, Thread *thread, Cell *cell, Touch own, u64 offset, bool is_same_value) {
    if (UNLIKELY(!is_ordered(history, thread, cell->write)) && !is_same_value &&
        clash(history, own, cell->write, false)) {
        report_race(thread, offset, true, cell->write, "wrote");
    }
    for (Touch *read = cell->reads; read < cell->reads + 2; read++) {
        if (UNLIKELY(!is_ordered(history, thread, *read)) && !is_same_value && clash(history, own, *read, true)) {
            report_race(thread, offset, true, *read, "read");
        }
    }
    cell->write = own;
}

COLD static void fail_outside(Thread *thread, u64 offset, u32 size, Access access) {
    char name[256];
    SharedInfo variable = nearest_variable(thread->launch, offset);
    fail(thread, ILLEGAL_ADDRESS, "memory", "a %u-byte %s at byte %ld of %s, which has %lu bytes", size,
         access & WRITES ? "write" : "read", (s64)(offset - variable.offset), variable_text(variable, name),
         variable.size);
}

OUTLINE void touch_bytes(History *history, Thread *thread, u64 offset, u32 size, Touch own, bool writes,
                         bool is_same_value) {
    Cell *word = word_cell(history, offset);
    for (u32 byte = 0; byte < 4 && word->split_time < history->barrier; byte++)
        *byte_cell(history, offset / 4 * 4 + byte) = *word;
    word->split_time = history->now;
    for (u64 byte = offset; byte < offset + size; byte++) {
        if (writes) write_cell(history, thread, byte_cell(history, byte), own, byte, is_same_value);
        else read_cell(history, thread, byte_cell(history, byte), own, byte);
    }
}

static inline void touch_word(History *history, Thread *thread, u64 offset, u32 size, Touch own, bool writes,
                              bool is_same_value) {
    Cell *word = word_cell(history, offset);
    u32 *stamp = stamp_of(thread, offset);
    if (!writes && (*stamp == thread->block_stamp || *stamp == thread->warp_stamp)) return;
    *stamp = 0;
    bool is_split = word->split_time >= history->barrier;
    if (UNLIKELY(size < 4 || is_split)) touch_bytes(history, thread, offset, size, own, writes, is_same_value);
    else if (writes) write_cell(history, thread, word, own, offset, is_same_value);
    else *stamp = read_cell(history, thread, word, own, offset);
}

void access_shared(Thread *thread, u64 offset, u32 size, Access access, u64 stored) {
    // Variables are further apart than any access is long, so its two ends tell.
    if (UNLIKELY(!validity[offset] || !validity[offset + size - 1])) {
        fail_outside(thread, offset, size, access);
        return;
    }
    if (!(enabled_checks & CHECK_RACES)) return;
    History *history = thread->worker->history;
    TouchKind kind = access & ATOMIC ? IS_ATOMIC : access & VOLATILE ? IS_VOLATILE : PLAIN;
    Touch own = {history->now, thread->index, kind, thread->line};
    // A store of what is already there leaves the same result in any order.
    bool is_same_value =
        !(access & READS) && size <= 8 && ((*(u64 *)(thread->shared + offset) ^ stored) & low_bits(size * 8)) == 0;
    for (u64 word = offset; word < offset + size; word += 4) {
        touch_word(history, thread, word, size < 4 ? size : 4, own, access & WRITES, is_same_value);
    }
}
