// Running optimised blocks on every core, in waves that are kept or undone as a whole.
#include "worker.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>

// A wave ends when a worker has this much to undo, or has run this long, so that little is lost if it fails.
#define WAVE_WRITES (256 << 10)
#define FIRST_WAVE_SECONDS 0.025
// Each wave must claim again all that it reads, so they get longer as a kernel's waves succeed.
#define MAX_DOUBLINGS 4
#define MAX_CHUNK 16

static struct {
    const Launch *launch;
    u64 next, end, chunk;
    double deadline;
    bool is_closing, is_abandoned;
} wave;

static sem_t starts[MAX_WORKERS], finishes;
static u32 started_workers = 1;

static void forget_workers(void) { started_workers = 1; }

u32 worker_count(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) ? 1 : clamp(CPU_COUNT(&cores), 1, MAX_WORKERS);
}

bool is_wave_abandoned(void) { return __atomic_load_n(&wave.is_abandoned, __ATOMIC_RELAXED); }

// A chunk that has been taken is always finished, so the blocks that are done have no gap.
static void work(Worker *worker) {
    while (!__atomic_load_n(&wave.is_closing, __ATOMIC_RELAXED) && !is_wave_abandoned()) {
        u64 first = __atomic_fetch_add(&wave.next, wave.chunk, __ATOMIC_RELAXED);
        if (first >= wave.end) return;
        for (u64 block = first; block < first + wave.chunk && block < wave.end && !is_wave_abandoned(); block++) {
            if (run_block(worker, wave.launch, block, true) != FINISHED)
                __atomic_store_n(&wave.is_abandoned, true, __ATOMIC_RELAXED);
        }
        if (worker->undo_count > WAVE_WRITES || seconds_now() > wave.deadline)
            __atomic_store_n(&wave.is_closing, true, __ATOMIC_RELAXED);
    }
}

static void *worker_main(void *own) {
    Worker *worker = own;
    // The program's signals are for its own threads.
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    for (;;) {
        while (sem_wait(&starts[worker->number])) {}
        work(worker);
        sem_post(&finishes);
    }
    return NULL;
}

// Gives how many there are. A new thread inherits the rounding mode and the access to device memory.
static u32 start_workers(u32 wanted) {
    if (started_workers == 1) {
        sem_init(&finishes, 0, 0);
        pthread_atfork(NULL, NULL, forget_workers);
    }
    for (pthread_t thread; started_workers < wanted; started_workers++) {
        sem_init(&starts[started_workers], 0, 0);
        if (pthread_create(&thread, NULL, worker_main, worker_numbered(started_workers))) return started_workers;
        pthread_setname_np(thread, "cubreak worker");
    }
    return wanted;
}

u64 run_wave(const Launch *launch, u64 first, u64 end) {
    u32 count = start_workers(clamp(end - first, 1, worker_count()));
    u64 chunk = clamp((end - first) / count / 64, 1, MAX_CHUNK);
    double deadline = seconds_now() + FIRST_WAVE_SECONDS * (1 << clamp(launch->kernel->waves++, 0, MAX_DOUBLINGS));
    wave = (__typeof__(wave)){.launch = launch, .next = first, .end = end, .chunk = chunk, .deadline = deadline};
    u16 tag = start_claims();
    for (u32 number = 0; number < count; number++) {
        Worker *worker = worker_numbered(number);
        worker->tag = tag | number << 1;
        worker->is_parallel = true;
        if (number) sem_post(&starts[number]);
    }
    work(worker_numbered(0));
    for (u32 finished = 1; finished < count;) finished += sem_wait(&finishes) == 0;

    bool is_kept = !wave.is_abandoned;
    wave.is_abandoned = false;
    for (u32 number = 0; number < count; number++) {
        Worker *worker = worker_numbered(number);
        if (!is_kept) undo_writes(worker);
        worker->undo_count = 0;
        worker->is_parallel = false;
    }
    return !is_kept ? first : wave.next < end ? wave.next : end;
}
