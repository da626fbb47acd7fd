/* Leads calls of the driver's functions in DRIVER_FUNCTIONS(X) to driver_call(), which the text after
   this defines. A program reaches them by linking, by dlsym or by cuGetProcAddress. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* No function that we intercept takes more than twelve words, so one type serves for all. */
#define WORDS intptr_t a, intptr_t b, intptr_t c, intptr_t d, intptr_t e, intptr_t f, intptr_t g, intptr_t h, \
    intptr_t i, intptr_t j, intptr_t k, intptr_t l
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l
#define UNPACKED(word) word[0], word[1], word[2], word[3], word[4], word[5], word[6], word[7], word[8], word[9], \
    word[10], word[11]
typedef int (*Function)(WORDS);
typedef void *(*Lookup)(void *, const char *);

#define INTERCEPTED(X) X(cuGetProcAddress) X(cuGetProcAddress_v2) DRIVER_FUNCTIONS(X)
#define DRIVER_NUMBER(name) AT_##name,
enum { INTERCEPTED(DRIVER_NUMBER) DRIVER_FUNCTION_COUNT };
#define DRIVER_SYMBOL(name) #name,
static const char *const driver_symbols[] = {INTERCEPTED(DRIVER_SYMBOL)};

enum { CUDA_ERROR_NOT_INITIALIZED = 3, PER_THREAD_DEFAULT_STREAM = 2 };

static int driver_call(int name, Function real, intptr_t *word);
static int intercept(int name, intptr_t *word);

#define DRIVER_ENTRY(name)                                                              \
    static int own_##name(WORDS) { return intercept(AT_##name, (intptr_t[]){ARGUMENTS}); } \
    int name(WORDS) { return own_##name(ARGUMENTS); }
INTERCEPTED(DRIVER_ENTRY)
#define DRIVER_ADDRESS(name) own_##name,
static const Function driver_entries[] = {INTERCEPTED(DRIVER_ADDRESS)};

/* The C library's dlsym, or that of the next library like this one. */
static Lookup next_dlsym(void)
{
    static const char *const versions[] = {"GLIBC_2.34", "GLIBC_2.2.5", "GLIBC_2.17"};
    static Lookup next;
    for (int at = 0; !next && at < 3; at++) {
        Lookup libc = (Lookup)dlvsym(RTLD_NEXT, "dlsym", versions[at]);
        next = libc ? (Lookup)libc(RTLD_NEXT, "dlsym") : NULL;
    }
    return next;
}

/* A symbol of the driver, if that is loaded. */
static void *in_driver(const char *symbol)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return driver ? next_dlsym()(driver, symbol) : NULL;
}

static inline int is_traced(void)
{
    char status[4096] = "";
    int file = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
    ssize_t size = read(file, status, sizeof status - 1);
    close(file);
    return size > 0 && !strstr(status, "TracerPid:\t0\n");
}

/* Whether an address is in this library or another of cubreak's. */
static int is_interposer(void *address)
{
    Dl_info holder;
    return address && dladdr(address, &holder) && strstr(holder.dli_fname, "libcubreak-");
}

/* Which of ours cuGetProcAddress is asked for, by a name that has no version. */
static int requested(const char *symbol, int cuda_version, int flags)
{
    if (!strcmp(symbol, "cuGetProcAddress"))
        return cuda_version < 12000 ? AT_cuGetProcAddress : AT_cuGetProcAddress_v2;
    size_t length = strlen(symbol);
    int found = -1;
    for (int name = 0; name < DRIVER_FUNCTION_COUNT; name++) {
        const char *own = driver_symbols[name];
        if (strncmp(own, symbol, length))
            continue;
        if (flags & PER_THREAD_DEFAULT_STREAM && !strcmp(own + length, "_ptsz"))
            return name;
        if (!own[length] || !strcmp(own + length, "_v2"))
            found = name;
    }
    return found;
}

static int intercept(int name, intptr_t *word)
{
    /* The next may be another library like this one, or a stub that loads the driver on its first call. */
    Function next = (Function)next_dlsym()(RTLD_NEXT, driver_symbols[name]);
    Function real = is_interposer((void *)next) ? next : (Function)in_driver(driver_symbols[name]);
    real = real ? real : next;
    if (!real)
        return CUDA_ERROR_NOT_INITIALIZED;
    if (name > AT_cuGetProcAddress_v2)
        return driver_call(name, real, word);
    int result = real(UNPACKED(word));
    int wanted = result == 0 && *(Function *)word[1] ? requested((char *)word[0], (int)word[2], (int)word[3]) : -1;
    if (wanted >= 0)
        *(Function *)word[1] = driver_entries[wanted];
    return result;
}

__attribute__((noinline)) static void *look_up_driver(void *handle, int name)
{
    /* Our own exports must not pass for a driver that is not loaded, nor hide a library's namesake. */
    void *real = in_driver(driver_symbols[name]), *found = next_dlsym()(handle, driver_symbols[name]);
    int is_own = is_interposer(found);
    return found && real && (found == real || is_own) ? (void *)driver_entries[name] : is_own ? NULL : found;
}

#ifdef SHARED_NVRTC
static int nvrtc_function(const char *symbol);
static void *look_up_nvrtc(void *handle, int name, const void *caller);
#endif

#ifdef ON_LOOKUP
__attribute__((noinline)) static void on_lookup(void);
#endif

void *dlsym(void *handle, const char *symbol)
{
#ifdef ON_LOOKUP
    on_lookup();
#endif
    for (int name = 0; handle != RTLD_NEXT && symbol[0] == 'c' && name < DRIVER_FUNCTION_COUNT; name++)
        if (!strcmp(symbol, driver_symbols[name]))
            return look_up_driver(handle, name);
#ifdef SHARED_NVRTC
    if (handle != RTLD_NEXT && symbol[0] == 'n' && nvrtc_function(symbol) >= 0)
        return look_up_nvrtc(handle, nvrtc_function(symbol), __builtin_return_address(0));
#endif
    /* A tail call, so that the loader sees the real caller and searches from there. */
    return next_dlsym()(handle, symbol);
}
