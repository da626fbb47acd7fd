// Suspending and stopping a thread of debuggable code, whose ATTEND macro calls in here.
//
// A block starts on fibers. Before the debugger sees it, each fiber moves to a host thread of its own, so that
// `info threads` lists them and `thread N` switches. They still run one at a time, in the same order.
#include "worker.h"

#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// Enough for the C library's own data. The thread runs on its fiber's stack.
#define HOST_STACK_SIZE (256 << 10)

// What the thread is to do next. Number 0 is nothing.
typedef struct {
    long number, first, second, third;
} SystemCall;

typedef struct {
    pthread_t handle;
    void *stack_pointer;
    u32 has_turn;
    bool has_arrived;
} HostThread;

static HostThread host_threads[MAX_THREADS];
static sem_t progress;

// Leaves the call in the registers that `syscall` takes.
__asm__(".text\n"
        ".globl cubreak_attend\n"
        ".type cubreak_attend, @function\n"
        "cubreak_attend:\n"
        "    .cfi_startproc\n"
        "    sub $40, %rsp\n"
        "    .cfi_adjust_cfa_offset 40\n"
        "    mov %rsp, %rdi\n"
        "    mov %rbx, %rsi\n"
        "    call next_system_call\n"
        "    mov (%rsp), %rax; mov 8(%rsp), %rdi; mov 16(%rsp), %rsi; mov 24(%rsp), %rdx; xor %r10d, %r10d\n"
        "    add $40, %rsp\n"
        "    .cfi_adjust_cfa_offset -40\n"
        "    ret\n"
        "    .cfi_endproc\n");

static SystemCall give_turn(u32 index) {
    __atomic_store_n(&host_threads[index].has_turn, true, __ATOMIC_RELEASE);
    return (SystemCall){SYS_futex, (long)&host_threads[index].has_turn, FUTEX_WAKE_PRIVATE, 1};
}

static SystemCall pass_turn(Thread *thread, Thread *next) {
    if (!thread->worker->has_threads) {
        switch_fiber(&thread->stack_pointer, fiber_of(next));
        return (SystemCall){0};
    }
    host_threads[thread->index].has_turn = false;
    return give_turn(next->index);
}

static Thread *stand_in;

// The debugger may call a function in a thread that is waiting for its turn. The call is made by a copy that is not.
EXPORT Thread *cubreak_caller(Thread *thread) {
    if (!thread->needs_attention) return thread;
    if (!stand_in) stand_in = map_zeros(THREADS_START + MAX_WORKERS * MAX_THREADS * sizeof(Thread), PAGE);
    *stand_in = *thread;
    stand_in->needs_attention = stand_in->must_stop = false;
    return stand_in;
}

static SystemCall stop_here(Thread *thread) {
    thread->must_stop = false;
    return (SystemCall){SYS_tgkill, getpid(), syscall(SYS_gettid), SIGTRAP};
}

__attribute__((used, noipa)) static SystemCall next_system_call(Thread *thread) {
    if (thread == stand_in) {
        thread->needs_attention = false;
        return thread->must_stop ? stop_here(thread) : (SystemCall){0};
    }
    Worker *worker = thread->worker;
    HostThread *host = &host_threads[thread->index];
    if (worker->has_threads && !__atomic_load_n(&host->has_turn, __ATOMIC_ACQUIRE)) {
        if (!host->has_arrived) sem_post(&progress);
        host->has_arrived = true;
        return (SystemCall){SYS_futex, (long)&host->has_turn, FUTEX_WAIT_PRIVATE, false};
    }
    if (worker->outcome != RUNNING) {
        if (worker->has_threads) sem_post(&progress);
        switch_fiber(&thread->stack_pointer, worker->has_threads ? host->stack_pointer : worker->stack_pointer);
    } else if (thread->wants_threads && !worker->has_threads) {
        worker->current = thread;
        switch_fiber(&thread->stack_pointer, worker->stack_pointer);
    } else if (thread->must_stop) {
        return stop_here(thread);
    } else if (thread->is_doomed) {
        worker->outcome = FAILED;
    } else if (thread->must_yield || state_of(thread) != RUNNABLE) {
        thread->must_yield = false;
        Thread *next = worker->detour ? worker->detour : choose_next(thread);
        worker->detour = NULL;
        if (next && next != thread) return pass_turn(thread, next);
    } else {
        thread->needs_attention = false;
    }
    return (SystemCall){0};
}

static void *host_thread_main(void *own) {
    Thread *thread = own;
    switch_fiber(&host_threads[thread->index].stack_pointer, fiber_of(thread));
    return NULL;
}

static void wait_for_progress(void) {
    while (sem_wait(&progress)) {}
}

static void wake(u32 index) {
    SystemCall call = give_turn(index);
    syscall(call.number, call.first, call.second, call.third);
}

void run_on_host_threads(Worker *worker) {
    u32 count = worker->launch->threads;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, HOST_STACK_SIZE);
    sem_init(&progress, 0, 0);
    worker->has_threads = true;
    for (Thread *thread = worker->threads; thread < worker->threads + count; thread++) {
        HostThread *host = &host_threads[thread->index];
        *host = (HostThread){0};
        int error = pthread_create(&host->handle, &attributes, host_thread_main, thread);
        // A program with much thread-local data needs a larger stack.
        if (error) error = pthread_create(&host->handle, NULL, host_thread_main, thread);
        if (error) give_up("cannot start a host thread for each of %u threads: %s", count, strerror(error));
        char name[48];
        snprintf(name, sizeof name, "(%u,%u,%u)", thread->thread_index.x, thread->thread_index.y,
                 thread->thread_index.z);
        pthread_setname_np(host->handle, name);
    }
    for (u32 arrived = 0; arrived < count; arrived++) wait_for_progress();
    wake(worker->current->index);
    wait_for_progress();

    for (u32 index = 0; index < count; index++) wake(index);
    for (u32 index = 0; index < count; index++) pthread_join(host_threads[index].handle, NULL);
    pthread_attr_destroy(&attributes);
    stop_stepping();
    worker->has_threads = false;
    worker->was_seen = true;
}
