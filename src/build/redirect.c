/* Makes dlopen open the debug copy of a library. CUBREAK_REDIRECTS lists, between colons, the
   real path of each original and then its replacement. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Not inlined: its buffers would keep the call in dlopen from being a jump. */
__attribute__((noinline)) static const char *redirected(const char *path)
{
    static __thread char replacement[PATH_MAX];
    const char *redirects = getenv("CUBREAK_REDIRECTS");
    if (!path || !redirects)
        return path;

    /* A bare name, or one with $ORIGIN, is for the loader to find, so only the name can be compared. */
    int by_name = !strchr(path, '/') || strchr(path, '$');
    char real[PATH_MAX], *rest, *list = strdup(redirects);
    const char *result = path;
    if (list && (by_name || realpath(path, real))) {
        for (char *original = strtok_r(list, ":", &rest); original; original = strtok_r(NULL, ":", &rest)) {
            char *copy = strtok_r(NULL, ":", &rest);
            int is_it = by_name ? !strcmp(file_name(original), file_name(path)) : !strcmp(original, real);
            if (is_it && copy && strlen(copy) < sizeof replacement)
                result = strcpy(replacement, copy);
        }
    }
    free(list);
    return result;
}

void *dlopen(const char *path, int flags)
{
    void *(*next)(const char *, int) = (void *(*)(const char *, int))dlsym(RTLD_NEXT, "dlopen");
    /* A tail call, so that the loader sees the real caller and searches its RUNPATH. */
    return next(redirected(path), flags);
}
