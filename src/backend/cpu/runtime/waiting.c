// Saying where the threads of a block are, when none can go on or when the user asks.
#include "worker.h"

#include <stdio.h>
#include <stdlib.h>

// How long a block is given to get back to where it was, after a pause has undone its optimised run.
#define CATCH_UP_SECONDS 1.0

// The debugger reads the first and sets the second.
EXPORT volatile int cubreak_kernel_is_running, cubreak_pause_requested;
// At a stop for either reason, each `Thread`'s state and line are grouped here, fewest first.
EXPORT char cubreak_waiting[8192];

typedef struct {
    Thread *first;
    u32 count;
} Group;

static double catch_up_until;

bool is_pause_requested(void) { return cubreak_pause_requested; }

static int fewest_first(const void *left, const void *right) {
    const Group *a = left, *b = right;
    return a->count != b->count ? (int)a->count - (int)b->count : (int)a->first->index - (int)b->first->index;
}

static LineInfo line_of(const Thread *thread) {
    return thread->line ? thread->launch->kernel->module->info->lines.items[thread->line - 1] : (LineInfo){0};
}

static u32 group_threads(Worker *worker, Group groups[static MAX_THREADS]) {
    u32 count = 0;
    for (Thread *thread = worker->threads; thread < worker->threads + worker->launch->threads; thread++) {
        if (state_of(thread) == EXITED) continue;
        u32 at = 0;
        for (LineInfo own = line_of(thread); at < count; at++) {
            LineInfo other = line_of(groups[at].first);
            bool is_on_same_line = other.file == own.file && other.number == own.number;
            if (is_on_same_line && state_of(groups[at].first) == state_of(thread)) break;
        }
        if (at == count) groups[count++] = (Group){thread, 0};
        groups[at].count++;
    }
    qsort(groups, count, sizeof *groups, fewest_first);
    return count;
}

// Gives the first thread of the smallest group, and describes the groups in `text`.
static Thread *describe_groups(Worker *worker, char *text, size_t size) {
    static Group groups[MAX_THREADS];
    static const char *const STATES[] = {"running", "at a barrier", "waiting for their warp"};
    FILE *words = checked(fmemopen(text, size, "w"));
    FILE *table = checked(fmemopen(cubreak_waiting, sizeof cubreak_waiting, "w"));
    u32 count = group_threads(worker, groups);
    for (u32 at = 0; at < count; at++) {
        const Thread *first = groups[at].first;
        char place[256];
        fprintf(words, "%s%u %s on %s", at ? "; " : "", groups[at].count, STATES[state_of(first)],
                line_text(first, first->line, place));
        Index index = first->thread_index;
        fprintf(table, "%u %u (%u,%u,%u)\n", groups[at].count, state_of(first), index.x, index.y, index.z);
    }
    fclose(words);
    fclose(table);
    return groups[0].first;
}

Thread *report_deadlock(Worker *worker) {
    if (worker->is_optimized) cubreak_abandon(worker->threads);
    char text[600];
    Thread *odd = describe_groups(worker, text, sizeof text);
    fail(odd, LAUNCH_FAILED, "barrier", "a barrier can never complete. Threads: %s", text);
    return odd;
}

void pause_if_due(Thread *thread) {
    if (LIKELY(!cubreak_pause_requested)) return;
    if (!catch_up_until) catch_up_until = seconds_now() + CATCH_UP_SECONDS;
    // The threads that are not stuck need a turn each, to get to where they wait.
    Worker *worker = thread->worker;
    bool has_each_run = worker->turns >= worker->launch->threads;
    if (seconds_now() < catch_up_until + (has_each_run ? 0 : CATCH_UP_SECONDS)) return;
    cubreak_pause_requested = false;
    catch_up_until = 0;
    char text[600];
    worker->detour = describe_groups(worker, text, sizeof text);
    stop_thread(worker->detour, "pause", text);
}
