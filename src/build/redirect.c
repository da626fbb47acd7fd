/* Leads a program to the debug copy of a library that it opens and, with DEVICE_FILES, of a file of device code that
   it reads. CUBREAK_REDIRECTS lists, between colons, the real path of each original and then its replacement. */
#undef _FORTIFY_SOURCE
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <linux/fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#define NEXT(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* As realpath, but the file itself may be missing: the user's own build need not have made it. */
static int resolve(const char *path, char *real)
{
    const char *name = file_name(path);
    if (realpath(path, real))
        return 1;
    char *folder = name == path ? strdup(".") : strndup(path, name - path);
    int is_found = folder && realpath(folder, real) && strlen(real) + strlen(name) + 1 < PATH_MAX;
    free(folder);
    return is_found && strcat(strcat(real, "/"), name);
}

/* Not inlined: its buffers would keep the call in dlopen from being a jump. */
__attribute__((noinline)) static const char *redirected(const char *path, int is_library)
{
    static __thread char replacement[PATH_MAX];
    const char *redirects = getenv("CUBREAK_REDIRECTS");
    if (!path || !redirects || (!is_library && (strstr(file_name(path), ".so") || !strstr(redirects, file_name(path)))))
        return path;

    /* A library's bare name, or one with $ORIGIN, is for the loader to find, so only the name can be compared. */
    int by_name = is_library && (!strchr(path, '/') || strchr(path, '$')), error = errno;
    char real[PATH_MAX], *rest, *list = strdup(redirects);
    const char *result = path;
    if (list && (by_name || resolve(path, real))) {
        for (char *original = strtok_r(list, ":", &rest); original; original = strtok_r(NULL, ":", &rest)) {
            char *copy = strtok_r(NULL, ":", &rest);
            int is_it = by_name ? !strcmp(file_name(original), file_name(path)) : !strcmp(original, real);
            if (is_it && copy && strlen(copy) < sizeof replacement)
                result = strcpy(replacement, copy);
        }
    }
    free(list);
    errno = error;
    return result;
}

void *dlopen(const char *path, int flags)
{
    /* A tail call, so that the loader sees the real caller and searches its RUNPATH. */
    return NEXT(dlopen)(redirected(path, 1), flags);
}

#ifdef DEVICE_FILES
static const char *to_read(int folder, const char *path, int flags)
{
    int is_plain = path && (folder == AT_FDCWD || *path == '/') && (flags & O_ACCMODE) == O_RDONLY;
    return is_plain ? redirected(path, 0) : path;
}

#define MODE(last) ({ va_list rest; va_start(rest, last); int mode = va_arg(rest, int); va_end(rest); mode; })
#define OPEN(name) \
    int name(const char *path, int flags, ...) { return NEXT(name)(to_read(AT_FDCWD, path, flags), flags, MODE(flags)); }
#define OPENAT(name) \
    int name(int at, const char *path, int flags, ...) { return NEXT(name)(at, to_read(at, path, flags), flags, MODE(flags)); }
#define FOPEN(name) \
    void *name(const char *path, const char *mode) \
    { return NEXT(name)(to_read(AT_FDCWD, path, strpbrk(mode, "wa+") ? O_RDWR : O_RDONLY), mode); }
/* The size of what will be read, and whether it is there. */
#define ASK(name, type) \
    int name(const char *path, type answer) { return NEXT(name)(to_read(AT_FDCWD, path, O_RDONLY), answer); }
#define XSTAT(name) \
    int name(int version, const char *path, void *answer) { return NEXT(name)(version, to_read(AT_FDCWD, path, O_RDONLY), answer); }

OPEN(open) OPEN(open64) OPEN(__open_2) OPEN(__open64_2) OPENAT(openat) OPENAT(openat64) FOPEN(fopen) FOPEN(fopen64)
ASK(stat, void *) ASK(stat64, void *) ASK(access, int) XSTAT(__xstat) XSTAT(__xstat64)
#endif
