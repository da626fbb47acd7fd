/* Statically linked helpers for the tests of the sandbox, which no preloaded library can reach.
     write FILE         appends to a file by a bare system call
     deny WHAT CMD...   runs a command with user namespaces denied, and "landlock" or "ptrace" as well */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define FAIL_IF(test, value, error) \
    BPF_JUMP(BPF_JMP | test | BPF_K, value, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error)

int main(int count, char **arguments)
{
    if (count == 3 && !strcmp(arguments[1], "write")) {
        long file = syscall(SYS_openat, AT_FDCWD, arguments[2], O_WRONLY | O_CREAT | O_APPEND, 0644);
        return file < 0 || write(file, "static\n", 7) != 7;
    }
    if (count < 4)
        return 2;
    struct sock_filter steps[] = {
        LOAD(nr),
        FAIL_IF(BPF_JEQ, SYS_unshare, EPERM),
        FAIL_IF(BPF_JEQ, SYS_clone3, ENOSYS),
        FAIL_IF(BPF_JEQ, strstr(arguments[2], "landlock") ? SYS_landlock_create_ruleset : SYS_unshare, ENOSYS),
        FAIL_IF(BPF_JEQ, strstr(arguments[2], "ptrace") ? SYS_ptrace : SYS_unshare, EPERM),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 3),
        LOAD(args[0]),
        FAIL_IF(BPF_JSET, CLONE_NEWUSER, EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof steps / sizeof *steps, steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
        return 2;
    execvp(arguments[3], arguments + 3);
    return 127;
}
