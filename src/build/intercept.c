/* Hands each compiler that a build starts over to cubreak, which CUBREAK_INTERCEPTOR names. As this
   runs inside the compiler's own process, no absolute path and no wrapper gets round it. */
#define _GNU_SOURCE
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

/* `g++` for `/usr/bin/x86_64-linux-gnu-g++-12`. */
static const char *tool_name(char *path)
{
    const char *name = "";
    char *rest, *file = strrchr(path, '/');
    for (char *part = strtok_r(file ? file + 1 : path, "-.", &rest); part; part = strtok_r(NULL, "-.", &rest))
        if (*part < '0' || *part > '9')
            name = part;
    return name;
}

static int is_among(const char *word, const char *const *list)
{
    while (*list && strcmp(word, *list))
        list++;
    return *list != NULL;
}

static int preprocesses_for_device(char **arguments)
{
    static const char definition[] = "-D__CUDA_ARCH__=";
    char **word = arguments;
    while (*word && strncmp(*word, definition, sizeof definition - 1))
        word++;
    return *word && is_among("-E", (const char *const *)arguments);
}

__attribute__((constructor)) static void intercept(int count, char **arguments)
{
    static const char *const compilers[] = {"nvcc", "gcc", "g++", "cc", "c++", "clang", "clang++", NULL};
    char path[PATH_MAX] = "";
    if (count < 1 || readlink("/proc/self/exe", path, sizeof path - 1) < 0)
        return;

    const char *name = tool_name(path);
    int makes_ptx = !strcmp(name, "cicc");
    int is_device_step = makes_ptx || (getenv("CUBREAK_PTX_EDITOR") && preprocesses_for_device(arguments));
    char *interceptor = getenv(is_device_step ? "CUBREAK_PTX_EDITOR" : "CUBREAK_INTERCEPTOR");
    if (!interceptor)
        return;
    if (!strcmp(name, "strip") && !is_among("-o", (const char *const *)arguments))
        _exit(0);
    if (!makes_ptx && !is_among(name, compilers))
        return;

    /* The path as it was called, since `clang++` is a link to `clang`. */
    char **handed = calloc(count + 3, sizeof *handed);
    if (handed) {
        handed[0] = interceptor;
        handed[1] = "intercepted-compiler";
        handed[2] = (char *)getauxval(AT_EXECFN);
        memcpy(handed + 3, arguments + 1, (count - 1) * sizeof *handed);
        execv(interceptor, handed);
    }
    perror(interceptor);
    _exit(127);
}
