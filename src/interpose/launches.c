/* Calls the text after this around every launch from a module that has the variable VARIABLE. What that text finds
   goes to a file of this process's in the folder CUBREAK_LAUNCH_FILES. */
#include <limits.h>

enum { CAPTURE_STATUS_NONE = 0, MAX_CAPTURED = 256 };

#define DRIVER(name, ...) ((Function)in_driver(#name))(UNPACKED(((intptr_t[12]){__VA_ARGS__})))

typedef void Visitor(intptr_t address, size_t size);
static Visitor before_launch, after_launch;
static int is_wanted(void);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *folder;
/* The modules with the variable whose kernels have gone into graphs. */
static intptr_t captured[MAX_CAPTURED];
static int captured_count;

__attribute__((constructor)) static void find_folder(void)
{
    const char *setting = getenv("CUBREAK_LAUNCH_FILES");
    folder = setting ? strdup(setting) : NULL;
}

static FILE *open_own_file(void)
{
    static const char *const variables[] = {RANK_VARIABLES, NULL};
    char path[PATH_MAX], host[HOST_NAME_MAX + 1] = "", rank[32] = "";
    for (const char *const *name = variables; *name && !*rank; name++)
        if (getenv(*name))
            snprintf(rank, sizeof rank, "rank %d ", atoi(getenv(*name)));
    gethostname(host, HOST_NAME_MAX);
    snprintf(path, sizeof path, "%s/%s%s-%d", folder, rank, host, (int)getpid());
    return fopen(path, "abe");
}

/* A launch may name a function, or a kernel that belongs to no context. */
static intptr_t module_of(intptr_t function)
{
    intptr_t module = 0;
    if (DRIVER(cuFuncGetModule, (intptr_t)&module, function) && in_driver("cuKernelGetFunction") &&
        !DRIVER(cuKernelGetFunction, (intptr_t)&function, function))
        DRIVER(cuFuncGetModule, (intptr_t)&module, function);
    return module;
}

static int find_variable(intptr_t module, intptr_t *address, size_t *size)
{
    return module && !DRIVER(cuModuleGetGlobal_v2, (intptr_t)address, (intptr_t)size, module, (intptr_t)VARIABLE);
}

static void visit(const intptr_t *modules, int count, Visitor *visitor)
{
    intptr_t address;
    size_t size;
    for (int at = 0; at < count; at++)
        if (find_variable(modules[at], &address, &size))
            visitor(address, size);
}

static void remember(intptr_t module)
{
    intptr_t address;
    size_t size;
    int at = 0;
    while (at < captured_count && captured[at] != module)
        at++;
    if (at == captured_count && at < MAX_CAPTURED && find_variable(module, &address, &size))
        captured[captured_count++] = module;
}

static int is_capturing(intptr_t stream, int name)
{
    int status = CAPTURE_STATUS_NONE;
    if (strstr(driver_symbols[name], "_ptsz"))
        DRIVER(cuStreamIsCapturing_ptsz, stream, (intptr_t)&status);
    else
        DRIVER(cuStreamIsCapturing, stream, (intptr_t)&status);
    return status != CAPTURE_STATUS_NONE;
}

/* The start of CUlaunchConfig, and CUDA_KERNEL_NODE_PARAMS. */
typedef struct {
    unsigned sizes[7];
    intptr_t stream;
} LaunchConfig;
typedef struct {
    intptr_t function;
    unsigned sizes[7];
    intptr_t parameters, extra, kernel;
} KernelNode;

static int driver_call(int name, Function real, intptr_t *word)
{
    if (!folder || !is_wanted())
        return real(UNPACKED(word));
    /* Launches that overlapped would mix what they leave. */
    pthread_mutex_lock(&lock);
    intptr_t module = 0, *running = &module;
    int count = 0;
    if (name == AT_cuGraphAddKernelNode_v2) {
        KernelNode *node = (KernelNode *)word[4];
        remember(node ? module_of(node->function ? node->function : node->kernel) : 0);
    } else if (name == AT_cuGraphLaunch || name == AT_cuGraphLaunch_ptsz) {
        running = captured;
        count = is_capturing(word[1], name) ? 0 : captured_count;
    } else {
        int has_config = name == AT_cuLaunchKernelEx || name == AT_cuLaunchKernelEx_ptsz;
        module = module_of(word[has_config]);
        count = !is_capturing(has_config ? ((LaunchConfig *)word[0])->stream : word[8], name);
        if (count == 0)
            remember(module);
    }
    visit(running, count, before_launch);
    int result = real(UNPACKED(word));
    if (result == 0)
        visit(running, count, after_launch);
    pthread_mutex_unlock(&lock);
    return result;
}
