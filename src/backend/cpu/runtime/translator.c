// Runs cubreak to translate a module, in a way that the debugger and the program's own handlers do not notice.
#include "worker.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

// What the translator starts a complaint with.
#define PREFIX "cubreak: "

typedef struct {
    char **words, **environment;
    int output;
} Command;

static int execute(void *own) {
    Command *command = own;
    // Ctrl-C at the debugger's prompt is not for it.
    setpgid(0, 0);
    dup2(command->output, STDOUT_FILENO);
    dup2(command->output, STDERR_FILENO);
    execve(command->words[0], command->words, command->environment);
    _exit(127);
}

char *setting(const char *variable) {
    char *value = getenv(variable);
    if (!value)
        give_up("%s is not set. Run the program with the environment that `cubreak build --cpu` gives", variable);
    return value;
}

char *run_translator(const char *folder, const char *kernel) {
    char *program = setting("CUBREAK_CPU_TRANSLATOR");
    int pipe_ends[2];
    if (pipe2(pipe_ends, O_CLOEXEC)) give_up("cannot make a pipe: %s", strerror(errno));
    // The program's own environment would preload this library, and may have lost its PATH.
    char *words[] = {program, "translate-ptx", (char *)folder, (char *)kernel, NULL}, *environment[] = {NULL};
    Command command = {words, environment, pipe_ends[1]};

    static char stack[64 << 10] __attribute__((aligned(16)));
    pid_t child = clone(execute, stack + sizeof stack, CLONE_VM | CLONE_VFORK | CLONE_UNTRACED | SIGCHLD, &command);
    if (child < 0) give_up("cannot start %s: %s", program, strerror(errno));
    close(pipe_ends[1]);
    char said[1200];
    size_t length = 0;
    for (char byte; TEMP_FAILURE_RETRY(read(pipe_ends[0], &byte, 1)) == 1;) {
        if (length < sizeof said - 1) said[length++] = byte;
    }
    close(pipe_ends[0]);
    TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    while (length && said[length - 1] == '\n') length--;
    said[length] = 0;
    return length ? checked(strdup(strncmp(said, PREFIX, strlen(PREFIX)) ? said : said + strlen(PREFIX))) : NULL;
}
