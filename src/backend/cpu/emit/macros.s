# What the debuggable code is made of. %rbx holds the running Thread, whose fields device.h lays out.
.set LINE, 48
.set NEEDS_ATTENTION, 52
.set SKIPS_BREAKPOINT, 53
.set LOCAL_TOP, 56
.set LOCAL_END, 64
.set ADDRESSES, 72
.set SHARED, 80
.set STACK_SIZE, 1 << 21
.set STACK_MARGIN, 1 << 16

# Lets the runtime suspend or stop the thread. The runtime only prepares the system call that does so: it is made
# here, so that the debugger finds the thread in the user's own frame.
.macro ATTEND
1:  cmpb $0, NEEDS_ATTENTION(%rbx)
    je 2f
    call .Lto_attend
    test %eax, %eax
    jz 1b
    syscall
    jmp 1b
2:
.endm

# Goes to the start of a line, which is a one-byte nop unless the debugger has put a breakpoint there.
.macro ENTER_LINE index
    cmpb $0x90, .Lline_\index(%rip)
    je .Lline_\index
    mov $\index, %esi
    mov %rbx, %rdi
    call .Lto_breakpoint_ahead
    ATTEND
    cmpb $0, SKIPS_BREAKPOINT(%rbx)
    jne .Lline_\index + 1
.endm

# gdb's `step` finds the end of a prologue only if the function starts like this.
.macro OPEN_FRAME
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
.endm

.macro CHECK_STACK
    test $STACK_SIZE - STACK_MARGIN, %esp
    jnz 3f
    mov %rbx, %rdi
    call .Lto_overflow
    ATTEND
3:
.endm

# For a call from the debugger, which puts %rbx back afterwards.
.macro CHOOSE_CALLER
    push %rdi
    push %rsi
    mov %rbx, %rdi
    call .Lto_caller
    mov %rax, %rbx
    pop %rsi
    pop %rdi
.endm

.macro CLOSE_FRAME
    .cfi_remember_state
    leave
    .cfi_def_cfa %rsp, 8
    ret
    .cfi_restore_state
.endm

# Code that has no lines is called by way of a jump, which the debug info describes as a function. Without that, gdb's
# `finish` out of a function that is inlined in a kernel does not see that it is a call, and stops inside it.
.macro EXIT label, target
\label:
    jmp \target
.endm

.section .note.GNU-stack, "", @progbits
