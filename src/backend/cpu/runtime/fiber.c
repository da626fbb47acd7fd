// Fibers: stacks, and switching between them.
#include "worker.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#define SAVED_REGISTERS 6

void start_fiber(void);

__asm__(".text\n"
        ".type switch_fiber, @function\n"
        "switch_fiber:\n"
        PUSH_REGISTERS("%")
        "    mov %rsp, (%rdi)\n"
        "    mov %rsi, %rsp\n"
        POP_REGISTERS("%")
        "    ret\n"
        ".type start_fiber, @function\n"
        "start_fiber:\n"
        "    .cfi_startproc\n"
        "    .cfi_undefined %rip\n"
        "    mov %rbx, %rdi\n"
        "    call run_threads\n"
        "    .cfi_endproc\n"
        ".type call_kernel, @function\n"
        "call_kernel:\n"
        "    .cfi_startproc\n"
        "    .cfi_undefined %rip\n"
        "    push %rbx\n"
        "    mov %rdi, %rbx\n"
        "    mov %rdx, %rdi\n"
        "    call *%rsi\n"
        "    pop %rbx\n"
        "    ret\n"
        "    .cfi_endproc\n");

void *map_zeros(u64 address, u64 size) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED_NOREPLACE : 0);
    void *mapped = mmap((void *)address, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (mapped == MAP_FAILED) {
        give_up(
            "cannot reserve %lu MiB of addresses: %s. `ulimit -v` must be unlimited, and vm.overcommit_memory not 2",
            size >> 20, strerror(errno));
    }
    madvise(mapped, size, MADV_DONTDUMP);
    madvise(mapped, size, MADV_NOHUGEPAGE);
    return mapped;
}

// Each is aligned to its size, so that the stack pointer alone tells how much is left.
void map_stacks(Worker *worker) {
    u64 start = (u64)map_zeros(0, (MAX_THREADS + 2) * STACK_SIZE);
    worker->stacks = (u8 *)(start / STACK_SIZE * STACK_SIZE + 2 * STACK_SIZE);
}

void *fiber_of(Thread *thread) {
    if (!thread->stack_pointer) {
        // The tops are staggered, or they would all compete for the same few entries of the cache and the TLB.
        u8 *top = thread->worker->stacks + (thread->index + 1) * STACK_SIZE - thread->index % 256 * (PAGE + 320);
        void **saved = (void **)top - SAVED_REGISTERS - 1;
        saved[4] = thread;
        saved[5] = NULL;
        saved[6] = start_fiber;
        thread->stack_pointer = saved;
    }
    return thread->stack_pointer;
}
