
/* Holds a process of the debugged program until cubreak has given it a debugger: before it starts CUDA, and
   once it has loaded a file with a host breakpoint. */
#include <limits.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/un.h>

extern char **environ;

/* The debugger stops here, before the process goes on. */
__attribute__((noinline)) void cubreak_released(void) { __asm__ volatile("" ::: "memory"); }

static pid_t announced;

static void wait_for_debugger(void)
{
    const char *name = getenv("CUBREAK_CHILDREN");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!name || strlen(name) + 1 >= sizeof address.sun_path || announced == getpid())
        return;
    announced = getpid();
    int saved = errno, channel = is_traced() ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct ucred peer;
    socklen_t size = sizeof peer;
    strcpy(address.sun_path + 1, name);
    if (!connect(channel, (struct sockaddr *)&address, offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name))
        && !getsockopt(channel, SOL_SOCKET, SO_PEERCRED, &peer, &size) && peer.uid == geteuid()) {
        /* Yama then lets cubreak's debuggers attach. */
        prctl(PR_SET_PTRACER, peer.pid);
        /* The rank is among these, perhaps set since the process started. */
        for (char **variable = environ; *variable; variable++)
            send(channel, *variable, strlen(*variable) + 1, MSG_NOSIGNAL);
        shutdown(channel, SHUT_WR);
        char end;
        while (read(channel, &end, 1) < 0 && errno == EINTR) {}
        cubreak_released();
    }
    if (channel >= 0)
        close(channel);
    errno = saved;
}

static int driver_call(int name, Function real, intptr_t *word)
{
    (void)name;
    if (getenv("CUBREAK_WAIT_FOR_DEVICE"))
        wait_for_debugger();
    return real(UNPACKED(word));
}

/* Whether a loaded file is named in a list of the form /name/name/. */
static int is_listed(struct dl_phdr_info *loaded, size_t size, void *list)
{
    (void)size;
    char real[PATH_MAX], name[NAME_MAX + 3];
    if (!realpath(*loaded->dlpi_name ? loaded->dlpi_name : "/proc/self/exe", real))
        return 0;
    snprintf(name, sizeof name, "%s/", strrchr(real, '/'));
    return strstr(list, name) != NULL;
}

static void wait_for_host_code(void)
{
    char *list = getenv("CUBREAK_WAIT_FOR_FILES");
    int saved = errno;
    if (list && announced != getpid() && dl_iterate_phdr(is_listed, list))
        wait_for_debugger();
    errno = saved;
}

/* Whoever opens a library looks something up in it before its code is called. */
static void on_lookup(void) { wait_for_host_code(); }

__attribute__((constructor)) static void start(int count, char **words)
{
    (void)count;
    const char *original = getenv("CUBREAK_ORIGINAL"), *copy = getenv("CUBREAK_COPY");
    char own[PATH_MAX];
    if (original && copy && realpath("/proc/self/exe", own) && !strcmp(own, original)) {
        execv(copy, words);
        perror(copy);
        _exit(127);
    }
    /* cuda-gdb never sees a kernel if JAX's stand-in for the driver is loaded before the driver. This starts no CUDA. */
    if (getenv("CUBREAK_LOAD_DRIVER") && is_traced() && !dlopen("libcuda.so.1", RTLD_LAZY))
        dlerror();
    pthread_atfork(NULL, NULL, wait_for_host_code);
    wait_for_host_code();
}
