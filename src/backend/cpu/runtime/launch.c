// Running a launch: which blocks run debuggable code, which optimised code, and which side by side.
//
// The result is always that of the blocks run one after the other, so these choices may depend on the clock.
#include "worker.h"

#include <fenv.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// About what the C compiler takes to optimise a kernel.
#define COMPILE_SECONDS 0.2
#define COMPILE_SECONDS_PER_OPERATION 50e-6
// Less work than this is not worth waking the other workers for.
#define PARALLEL_SECONDS 300e-6
// A kernel whose blocks got in each other's way this often is not tried side by side again.
#define MAX_CONFLICTS 3
// How often to look for breakpoints that were set while the program was interrupted.
#define RESCAN_SECONDS 0.05

typedef struct {
    Launch launch;
    Worker *worker;
    u64 next, total;
    // What the last block took.
    double block_seconds;
    bool has_wave_failed;
} Progress;

double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

static bool has_optimized_code(Progress *progress, u64 end) {
    Kernel *kernel = progress->launch.kernel;
    if (kernel->optimized || kernel->cannot_be_optimized) return kernel->optimized;
    const char *wish = getenv("CUBREAK_CPU_OPTIMIZE");
    if (wish && !strcmp(wish, "never")) return false;
    double at_stake = kernel->debuggable_seconds + progress->block_seconds * (end - progress->next);
    bool is_worth_compiling = (wish && !strcmp(wish, "always")) ||
                              at_stake > COMPILE_SECONDS + COMPILE_SECONDS_PER_OPERATION * kernel->info->operations;
    if (is_worth_compiling || !kernel->has_looked_in_cache)
        kernel->optimized = optimized_code(kernel, is_worth_compiling);
    kernel->has_looked_in_cache = true;
    kernel->cannot_be_optimized = is_worth_compiling && !kernel->optimized;
    return kernel->optimized;
}

// Runs some blocks before `end`. Says no if the next block must run debuggable code.
static bool run_optimized(Progress *progress, u64 end) {
    Kernel *kernel = progress->launch.kernel;
    u64 left = end - progress->next;
    if (left > 1 && progress->block_seconds * left > PARALLEL_SECONDS && !progress->has_wave_failed &&
        kernel->conflicts < MAX_CONFLICTS && worker_count() > 1) {
        u64 reached = run_wave(&progress->launch, progress->next, end);
        if (reached > progress->next) {
            progress->next = reached;
            return true;
        }
        kernel->conflicts++;
        progress->has_wave_failed = true;
    }
    Worker *worker = progress->worker;
    double start = seconds_now();
    if (run_block(worker, &progress->launch, progress->next, true) != FINISHED) {
        undo_writes(worker);
        worker->output_size = 0;
        return false;
    }
    worker->undo_count = 0;
    flush_output(worker);
    progress->block_seconds = seconds_now() - start;
    progress->next++;
    return true;
}

static Failure run_debuggable(Progress *progress) {
    double start = seconds_now();
    Outcome outcome = run_block(progress->worker, &progress->launch, progress->next++, false);
    if (!progress->worker->was_seen) {
        // The first block also pays for the pages that it touches first.
        double seconds = seconds_now() - start;
        progress->block_seconds = progress->next == 1 && seconds < 0.01 ? 0 : seconds;
        progress->launch.kernel->debuggable_seconds += seconds;
    }
    return outcome == FAILED ? progress->worker->failure : SUCCEEDED;
}

static Failure run_blocks(Progress *progress) {
    Watched watched = NO_BLOCK;
    Failure failure = SUCCEEDED;
    u64 chosen = chosen_block(&progress->launch);
    for (double scanned = 0; progress->next < progress->total && !failure;) {
        if (progress->worker->was_seen || seconds_now() > scanned + RESCAN_SECONDS) {
            watched = watched_blocks(&progress->launch);
            scanned = seconds_now();
        }
        u64 end = watched == CHOSEN_BLOCK && progress->next <= chosen ? chosen : progress->total;
        bool is_watched = watched == EVERY_BLOCK || progress->next == end || is_pause_requested();
        if (is_watched || !has_optimized_code(progress, end) || !run_optimized(progress, end))
            failure = run_debuggable(progress);
    }
    return failure;
}

Failure run_kernel(Kernel *kernel, Index grid, Index block, u64 dynamic_shared, void **arguments) {
    static u64 launches;
    open_global_memory();
    Progress progress = {
        .launch = {kernel->module->info->dynamic_shared, dynamic_shared, ++launches, grid, block,
                   block.x * block.y * block.z, arguments, kernel},
        .worker = worker_numbered(0),
        .total = (u64)grid.x * grid.y * grid.z,
    };
    // The program may have changed the rounding mode, or flush subnormals as -ffast-math does.
    fenv_t environment;
    fegetenv(&environment);
    fesetenv(FE_DFL_ENV);
    set_shared_bounds(&progress.launch, true);
    cubreak_kernel_is_running = true;
    Failure failure = run_blocks(&progress);
    cubreak_kernel_is_running = false;
    // The debugger is waiting for a stop, and the kernel has ended first.
    if (is_pause_requested()) raise(SIGTRAP);
    set_shared_bounds(&progress.launch, false);
    fesetenv(&environment);
    if (failure == REFUSED) _exit(2);
    return failure;
}
