/* Empties each module's buffer of rows after every launch, into a file of this process's in CUBREAK_ROWS.

   The file is a series of batches: how many passes there were, how many rows follow, and those rows. A launch that
   failed leaves a batch whose count of passes is all ones. */
#include <limits.h>

enum { CAPTURE_STATUS_NONE = 0, MAX_CAPTURED = 256, CHUNK_BYTES = 8 << 20 };

#define DRIVER(name, ...) ((Function)in_driver(#name))(UNPACKED(((intptr_t[12]){__VA_ARGS__})))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *folder;
static uint64_t row_bytes, rows_left;
/* The modules with a buffer whose kernels have gone into graphs. */
static intptr_t captured[MAX_CAPTURED];
static int captured_count;

__attribute__((constructor)) static void read_environment(void)
{
    /* The size of a row, the most rows to keep, and the folder. */
    const char *setting = getenv("CUBREAK_ROWS");
    if (setting) {
        row_bytes = strtoull(setting, &folder, 10);
        rows_left = strtoull(folder, &folder, 10);
        folder = strdup(folder + 1);
    }
}

static int find_buffer(intptr_t module, intptr_t *address, size_t *size)
{
    return module && !DRIVER(cuModuleGetGlobal_v2, (intptr_t)address, (intptr_t)size, module, (intptr_t) "cubreak_rows");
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

static FILE *open_rows(void)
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

static void drain(intptr_t module)
{
    static char chunk[CHUNK_BYTES];
    intptr_t buffer;
    size_t size;
    uint64_t head[2] = {0, 0};
    if (!find_buffer(module, &buffer, &size))
        return;
    if (DRIVER(cuCtxSynchronize, 0) || DRIVER(cuMemcpyDtoH_v2, (intptr_t)head, buffer, 8)) {
        head[0] = UINT64_MAX;
    } else if (head[0] == 0) {
        return;
    } else {
        head[1] = head[0] < (size - 8) / row_bytes ? head[0] : (size - 8) / row_bytes;
        head[1] = head[1] < rows_left ? head[1] : rows_left;
        rows_left -= head[1];
    }

    FILE *file = open_rows();
    int is_written = file && fwrite(head, sizeof head, 1, file);
    for (uint64_t done = 0, all = head[1] * row_bytes; is_written && done < all; done += CHUNK_BYTES) {
        uint64_t part = all - done < CHUNK_BYTES ? all - done : CHUNK_BYTES;
        is_written = !DRIVER(cuMemcpyDtoH_v2, (intptr_t)chunk, buffer + 8 + done, part) && fwrite(chunk, part, 1, file);
    }
    if ((file && fclose(file)) || !is_written) {
        /* What followed half a batch could not be read. */
        perror("cubreak: cannot keep the recorded rows");
        _exit(EXIT_FAILURE);
    }
    DRIVER(cuMemsetD8_v2, buffer, 0, 8);
    DRIVER(cuCtxSynchronize, 0);
}

static void remember(intptr_t module)
{
    intptr_t buffer;
    size_t size;
    int at = 0;
    while (at < captured_count && captured[at] != module)
        at++;
    if (at == captured_count && at < MAX_CAPTURED && find_buffer(module, &buffer, &size))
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
    if (!folder)
        return real(UNPACKED(word));
    /* Launches that overlapped would mix their rows and their numbers. */
    pthread_mutex_lock(&lock);
    int result = real(UNPACKED(word));
    if (result != 0) {
    } else if (name == AT_cuGraphAddKernelNode_v2) {
        KernelNode *node = (KernelNode *)word[4];
        remember(module_of(node->function ? node->function : node->kernel));
    } else if (name == AT_cuGraphLaunch || name == AT_cuGraphLaunch_ptsz) {
        for (int at = 0; at < captured_count && !is_capturing(word[1], name); at++)
            drain(captured[at]);
    } else {
        int has_config = name == AT_cuLaunchKernelEx || name == AT_cuLaunchKernelEx_ptsz;
        intptr_t stream = has_config ? ((LaunchConfig *)word[0])->stream : word[8];
        (is_capturing(stream, name) ? remember : drain)(module_of(word[has_config]));
    }
    pthread_mutex_unlock(&lock);
    return result;
}
