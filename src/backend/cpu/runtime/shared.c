// Shared memory: its bounds, and races on it.
//
// Each word remembers its last write and two reads. Two accesses race unless a barrier, a meeting of their lanes, or
// a fence and an atomic operation come between them. Once further reads could add nothing to what a word remembers,
// it gets a stamp that lets translated code read it with no call to the runtime, until the next write or barrier.
//
// Reads alone cannot race. So where the code between two barriers has been seen only to read, optimised code checks
// nothing but bounds there. If it writes after all, the block is undone.
#include "worker.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

typedef enum { PLAIN, IS_PEEK, IS_VOLATILE, IS_ATOMIC } TouchKind;

// An access: from the highest bits down, its time, its thread, its kind and its line.
typedef u64 Touch;

INLINE Touch touch(u32 time, u32 thread, TouchKind kind, u32 line) {
    return (u64)time << 32 | thread << 22 | kind << 20 | (line < 1 << 20 ? line : 0);
}
INLINE u32 time_of(Touch touch) { return touch >> 32; }
INLINE u32 thread_of(Touch touch) { return (u32)touch >> 22; }
INLINE u32 warp_of(Touch touch) { return thread_of(touch) / 32; }
INLINE TouchKind kind_of(Touch touch) { return touch >> 20 & 3; }
INLINE u32 line_of_touch(Touch touch) { return touch & low_bits(20); }

typedef struct {
    Touch write, reads[2];
    // Until the next barrier after this time, each byte of the word has a cell of its own.
    u32 split_time;
} Cell;

// What the code from one barrier to the next does to shared memory.
typedef enum { UNSEEN, ONLY_READS, HAS_WRITES } Phase;

// Each time is that of the latest such event. An access is ordered by the events whose times are greater.
typedef struct History {
    u32 now, block_start, barrier, acquire;
    // The latest stamp, and the first since the barrier. A word with a lower one has not been touched since.
    u32 stamps, touched;
    // Whether reads go unrecorded until the next barrier.
    bool is_read_only;
    u8 *phase, unused_phase;
    // When the whole warp met, and when some of it did.
    u32 whole_warp[MAX_WARPS], part_of_warp[MAX_WARPS];
    // What a fence by one of its lanes has published of each warp's accesses, and each thread's own fence.
    u32 warp_release[MAX_WARPS], release[MAX_THREADS];
    // When each thread last heard from each lane of its warp.
    u32 heard[MAX_THREADS][32];
} History;

// Whether each byte of the window belongs to the running kernel.
static u8 *validity;
#define VALID_WORD 0x01010101

// From a word of shared memory to its stamp.
#define STAMP_DISTANCE ((1ul << 36) + SKEW + PAGE / 2)

#define CELLS_SIZE ((SHARED_WINDOW / 4 + SHARED_WINDOW) * sizeof(Cell))
#define CELLS_OFFSET ((sizeof(History) + PAGE - 1) / PAGE * PAGE)

static Cell *word_cell(History *history, u64 offset) { return (Cell *)((u8 *)history + CELLS_OFFSET) + offset / 4; }
static Cell *byte_cell(History *history, u64 offset) { return word_cell(history, SHARED_WINDOW) + offset; }
static u32 *stamp_of(const Thread *thread, u64 offset) { return (u32 *)(thread->shared + STAMP_DISTANCE) + offset / 4; }

void open_history(Worker *worker) {
    worker->history = map_zeros(0, CELLS_OFFSET + CELLS_SIZE);
    if (validity) return;
    validity = map_zeros(0, SHARED_WINDOW + PAGE);
    map_zeros((SHARED_START + STAMP_DISTANCE) / PAGE * PAGE, MAX_WORKERS * SHARED_STRIDE + PAGE);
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

// Starting again from zero can only miss a race.
COLD static void forget_history(Worker *worker) {
    madvise(worker->history, CELLS_OFFSET + CELLS_SIZE, MADV_DONTNEED);
    memset(stamp_of(worker->threads, 0), 0, SHARED_WINDOW);
    order_block(worker, 0);
}

static u32 advance(Worker *worker) {
    History *history = worker->history;
    if (UNLIKELY(history->now == ~0u || history->stamps > ~0u - 2 * MAX_WARPS)) forget_history(worker);
    return ++history->now;
}

void order_block(Worker *worker, u64 place) {
    History *history = worker->history;
    history->barrier = advance(worker);
    if (history->phase && *history->phase == UNSEEN) *history->phase = ONLY_READS;
    Kernel *kernel = worker->launch->kernel;
    history->phase = worker->is_optimized ? &kernel->phases[place % sizeof kernel->phases] : &history->unused_phase;
    history->is_read_only = !(enabled_checks & CHECK_RACES) || (worker->is_optimized && *history->phase == ONLY_READS);

    history->touched = ++history->stamps;
    u32 block_stamp = ++history->stamps;
    FOR_EACH_BIT (number, worker->alive_warps) {
        Warp *warp = &worker->warps[number];
        warp->block_stamp = history->is_read_only ? VALID_WORD : block_stamp;
        warp->warp_stamp = history->is_read_only ? VALID_WORD : ++history->stamps;
        warp->stamp_distance = history->is_read_only ? (u64)validity - worker->threads->shared : STAMP_DISTANCE;
    }
}

void start_shared_memory(Worker *worker) {
    fill_variables(worker->launch, (u8 *)worker->threads->shared, (u8)UNWRITTEN);
    order_block(worker, 0);
    worker->history->block_start = worker->history->barrier;
}

void order_lanes(Worker *worker, u32 warp, u32 lanes) {
    History *history = worker->history;
    u32 now = advance(worker);
    if (!history->is_read_only) worker->warps[warp].warp_stamp = ++history->stamps;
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
    History *history = thread->history;
    history->release[thread->index] = advance(thread->worker);
    history->warp_release[thread->index / 32] = history->part_of_warp[thread->index / 32];
}

void note_acquire(Thread *thread) { thread->history->acquire = thread->history->now; }

INLINE bool is_ordered(const History *history, const Thread *thread, Touch earlier) {
    u32 time = time_of(earlier), other = thread_of(earlier), warp = warp_of(earlier);
    if (time < history->barrier || other == thread->index) return true;
    if (warp == thread->index / 32 && time < history->part_of_warp[warp] &&
        (time < history->whole_warp[warp] || time < history->heard[thread->index][other % 32])) {
        return true;
    }
    return time < history->acquire && (time < history->release[other] || time < history->warp_release[warp]);
}

// Whether two unordered accesses are a fault. `other` may be a read or a write.
INLINE bool clash(const History *history, Touch write, Touch other) {
    if (kind_of(write) == PLAIN || kind_of(other) == PLAIN) return true;
    if (kind_of(other) == IS_PEEK) return kind_of(write) != IS_ATOMIC;
    if (kind_of(write) == IS_ATOMIC || kind_of(other) == IS_ATOMIC) return false;
    // Volatile accesses with no fence, within a warp, rely on its lanes being in lockstep.
    return warp_of(write) == warp_of(other) && history->release[thread_of(write)] < history->block_start &&
           history->release[thread_of(other)] < history->block_start;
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
    Index other = thread->worker->threads[thread_of(earlier)].thread_index;
    report(thread, "race",
           "a race: this thread %s byte %lu of %s, which thread (%u,%u,%u) %s on %s with no barrier between",
           writes ? "writes" : "reads", offset - variable.offset, variable_text(variable, name), other.x, other.y,
           other.z, did, line_text(thread, line_of_touch(earlier), place));
}

INLINE void race(Thread *thread, u64 offset, Access access, Touch earlier, const char *did) {
    if (access & OPTIMIZED) cubreak_abandon(thread);
    report_race(thread, offset, access & WRITES, earlier, did);
}

// Gives the stamp that the cell has earned.
INLINE u32 read_cell(Thread *thread, Cell *cell, u64 offset, Access access, Touch own) {
    const History *history = thread->history;
    Touch write = cell->write, first = cell->reads[0], second = cell->reads[1];
    if (UNLIKELY(!is_ordered(history, thread, write)) && clash(history, write, own))
        race(thread, offset, access, write, "wrote");
    if (is_ordered(history, thread, first)) {
        cell->reads[0] = own;
        return history->touched;
    }
    if (time_of(second) < history->barrier || warp_of(first) == warp_of(second)) cell->reads[1] = second = own;
    if (kind_of(own) >= IS_VOLATILE) return history->touched;
    if (time_of(write) < history->barrier)
        return warp_of(first) == warp_of(second) ? thread->warp->warp_stamp : thread->warp->block_stamp;
    bool has_met_writer = warp_of(write) == warp_of(own) && time_of(write) < history->whole_warp[warp_of(own)];
    return has_met_writer ? thread->warp->warp_stamp : history->touched;
}

INLINE void write_cell(Thread *thread, Cell *cell, u64 offset, Access access, Touch own, bool is_same_value) {
    const History *history = thread->history;
    if (UNLIKELY(!is_ordered(history, thread, cell->write)) && !is_same_value && clash(history, own, cell->write))
        race(thread, offset, access, cell->write, "wrote");
    for (Touch *read = cell->reads; read < cell->reads + 2; read++) {
        if (UNLIKELY(!is_ordered(history, thread, *read)) && !is_same_value && clash(history, own, *read))
            race(thread, offset, access, *read, "read");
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

static Touch touch_by(const Thread *thread, Access access) {
    TouchKind kind = access & ATOMIC ? IS_ATOMIC : access & VOLATILE ? IS_VOLATILE : access & PEEKS ? IS_PEEK : PLAIN;
    return touch(thread->history->now, thread->index, kind, access & OPTIMIZED ? 0 : thread->line);
}

// A store of what is already there leaves the same result in any order. `stored` is its first eight bytes at most.
static bool changes_nothing(const Thread *thread, u64 offset, u32 size, Access access, u64 stored) {
    u64 present = size == 4 ? *(u32 *)(thread->shared + offset) : *(u64 *)(thread->shared + offset);
    return !(access & READS) && ((present ^ stored) & low_bits(size * 8)) == 0;
}

OUTLINE void touch_bytes(Thread *thread, u64 offset, u32 size, Access access, u64 stored) {
    History *history = thread->history;
    Touch own = touch_by(thread, access);
    bool is_same_value = changes_nothing(thread, offset, size, access, stored);
    for (u64 byte = offset; byte < offset + size; byte++) {
        Cell *word = word_cell(history, byte);
        for (u32 part = 0; part < 4 && word->split_time < history->barrier; part++)
            *byte_cell(history, byte / 4 * 4 + part) = *word;
        word->split_time = history->now;
        *stamp_of(thread, byte) = history->touched;
        if (access & WRITES) write_cell(thread, byte_cell(history, byte), byte, access, own, is_same_value);
        else read_cell(thread, byte_cell(history, byte), byte, access, own);
    }
}

void access_shared(Thread *thread, u64 offset, u32 size, Access access, u64 stored) {
    // Variables are further apart than any access is long, so its two ends tell.
    if (UNLIKELY(!validity[offset] || !validity[offset + size - 1])) return fail_outside(thread, offset, size, access);
    History *history = thread->history;
    if (access & WRITES && UNLIKELY(*history->phase != HAS_WRITES)) *history->phase = HAS_WRITES;
    if (history->is_read_only || access & MAY_RACE) {
        if (access & WRITES && enabled_checks & CHECK_RACES) cubreak_abandon(thread);
        return;
    }
    if (!(access & (WRITES | OPTIMIZED)) && is_stamped(thread->warp, thread->shared + offset, size)) return;
    if (size < 4) return touch_bytes(thread, offset, size, access, stored);
    Touch own = touch_by(thread, access);
    for (u64 at = offset; at < offset + size; at += 4) {
        Cell *cell = word_cell(history, at);
        u32 *stamp = stamp_of(thread, at), earned = history->touched;
        if (*stamp < history->touched) {
            // It is seldom in the cache, and this way nothing waits for it.
            *cell = access & WRITES ? (Cell){.write = own} : (Cell){.reads = {own}};
        } else if (UNLIKELY(cell->split_time >= history->barrier)) {
            return touch_bytes(thread, offset, size, access, stored);
        } else if (access & WRITES) {
            write_cell(thread, cell, at, access, own, changes_nothing(thread, offset, size, access, stored));
        } else {
            earned = read_cell(thread, cell, at, access, own);
        }
        *stamp = earned;
    }
}
