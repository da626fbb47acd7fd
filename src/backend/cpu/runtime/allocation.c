// The allocations of global memory.
//
// Each has unused addresses on both sides, and its addresses are not used again until all others have been, so that
// an overrun or a use after free cannot land in another. The lower half of the range is for the device alone.
#include "worker.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HALF (GLOBAL_SIZE / 2)
#define MIN_GAP (16 * PAGE)
#define MAX_GAP (4ul << 30)
#define HUGE_PAGE (2ul << 20)

// In the order of their addresses.
static Allocation *allocations;
static size_t allocation_count, allocation_room;
static u64 next_address[2], used_memory;
// A protection key, or -1 where the processor has none.
static int device_key = -1;

void open_global_memory(void) {
    if (next_address[0]) return;
    map_zeros(GLOBAL_START, GLOBAL_SIZE);
    map_zeros(GLOBAL_START + STATE_DISTANCE, STATE_DISTANCE + GLOBAL_SIZE / 2);
    next_address[0] = GLOBAL_START + HUGE_PAGE;
    next_address[1] = GLOBAL_START + HALF + HUGE_PAGE;
    if (device_key >= 0) pkey_mprotect((void *)GLOBAL_START, HALF, PROT_READ | PROT_WRITE, device_key);
}

__attribute__((constructor)) static void reserve_key(void) { device_key = pkey_alloc(0, PKEY_DISABLE_ACCESS); }

void allow_device_memory(bool is_allowed) {
    if (device_key >= 0) pkey_set(device_key, is_allowed ? 0 : PKEY_DISABLE_ACCESS);
}

u64 total_memory(void) { return (u64)sysconf(_SC_PHYS_PAGES) * PAGE; }
u64 free_memory(void) { return total_memory() - used_memory; }

// How many start at or before an address.
static size_t count_up_to(u64 address) {
    size_t low = 0, high = allocation_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (allocations[middle].start <= address) low = middle + 1;
        else high = middle;
    }
    return low;
}

Allocation *allocation_at(u64 address) {
    size_t count = count_up_to(address);
    Allocation *found = count ? &allocations[count - 1] : NULL;
    return found && !found->is_freed && address - found->start < found->size ? found : NULL;
}

Allocation *allocation_near(u64 address) {
    size_t count = count_up_to(address);
    Allocation *before = count ? &allocations[count - 1] : NULL,
               *after = count < allocation_count ? &allocations[count] : NULL;
    if (!before || !after) return before ? before : after;
    u64 end = before->start + before->size;
    return address < end || address - end <= after->start - address ? before : after;
}

static void insert_allocation(Allocation allocation) {
    if (allocation_count == allocation_room) {
        allocation_room = allocation_room * 2 + 64;
        allocations = checked(realloc(allocations, allocation_room * sizeof *allocations));
    }
    size_t at = count_up_to(allocation.start);
    memmove(&allocations[at + 1], &allocations[at], (allocation_count++ - at) * sizeof *allocations);
    allocations[at] = allocation;
}

static void forget_freed(bool only_registered) {
    size_t kept = 0;
    for (size_t at = 0; at < allocation_count; at++) {
        bool is_dropped = allocations[at].is_freed && (!only_registered || allocations[at].kind == REGISTERED);
        if (!is_dropped) allocations[kept++] = allocations[at];
    }
    allocation_count = kept;
}

static u64 round_up(u64 value, u64 unit) { return (value + unit - 1) / unit * unit; }
static u64 footprint(u64 size) { return round_up(size + clamp(16 * size, MIN_GAP, MAX_GAP), PAGE); }

// The first place from `start` where it fits, or 0.
static u64 find_room(u64 start, u64 end, u64 size) {
    size_t at = count_up_to(start - 1);
    for (;; at++) {
        start = round_up(start, size >= HUGE_PAGE ? HUGE_PAGE : PAGE);
        if (start + footprint(size) > end) return 0;
        if (at == allocation_count || start + footprint(size) <= allocations[at].start) return start;
        start = allocations[at].start + footprint(allocations[at].size);
    }
}

u64 allocate(u64 size, MemoryKind kind, const char *name) {
    open_global_memory();
    if (size > free_memory()) return 0;
    bool is_for_host = kind >= MANAGED;
    u64 half = GLOBAL_START + is_for_host * HALF, start = find_room(next_address[is_for_host], half + HALF, size);
    if (!start) {
        forget_freed(false);
        if (!(start = find_room(half + HUGE_PAGE, half + HALF, size))) return 0;
    }
    next_address[is_for_host] = start + footprint(size);
    used_memory += size;
    insert_allocation((Allocation){.start = start, .size = size, .kind = kind, .name = name});
    return start;
}

void register_host_memory(u64 start, u64 size, const char *name) {
    insert_allocation((Allocation){.start = start, .size = size, .kind = REGISTERED, .name = name});
}

static void release_memory(Allocation *allocation) {
    allocation->is_freed = true;
    if (allocation->kind == REGISTERED) return;
    u64 size = round_up(allocation->size, PAGE);
    madvise((void *)allocation->start, size, MADV_DONTNEED);
    madvise((void *)(allocation->start + STATE_DISTANCE), size, MADV_DONTNEED);
    used_memory -= allocation->size;
}

void release(Allocation *allocation) {
    release_memory(allocation);
    if (allocation->kind == REGISTERED) forget_freed(true);
}

void release_all_but_variables(void) {
    for (Allocation *allocation = allocations; allocation < allocations + allocation_count; allocation++) {
        if (!allocation->is_freed && !allocation->name) release_memory(allocation);
    }
    forget_freed(true);
}

int cubreak_is_constant(Thread *thread, u64 address) {
    (void)thread;
    const Allocation *allocation = allocation_at(address);
    return allocation && allocation->kind == CONSTANT;
}
