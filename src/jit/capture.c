/* Stands between a program and NVRTC. Each source is first compiled exactly as the program asked, so
   that its result code, log and code are NVRTC's own. Then cubreak (compile.rs) has a variant with
   debug info compiled. load.c gives that to the driver; only code for a linker goes to the program.

   Calls arrive through shared_nvrtc.c or else from the debugger's hooks. */
#include <limits.h>
#include <spawn.h>
#include <stddef.h>
#include <sys/wait.h>

/* FUNCTIONS(X, slot) lists NVRTC's functions, and is defined before this text by shim.rs. */
#define NUMBER(name, slot) name,
enum { FUNCTIONS(NUMBER, ) FUNCTION_COUNT };

#define CALL(nvrtc, name, ...) invoke((nvrtc)[name], (intptr_t[12]){__VA_ARGS__})

typedef struct {
    uint64_t count, *sizes;
    char **items;
} List;

typedef struct Program {
    intptr_t original, variant;
    /* The source, then the headers. */
    List names, texts;
    List expressions;
    /* The variant's PTX and cubin, which cubreak may have changed. */
    List code;
    struct Program *next;
} Program;

static Program *programs;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *helper, *config, *variants;
/* Set while NVRTC runs, which may be a wrapper that looks up the real one. */
static __thread int is_inside;

__attribute__((constructor)) static void read_environment(void)
{
    if (getenv("CUBREAK_CAPTURER") && getenv("CUBREAK_CAPTURE") && getenv("CUBREAK_VARIANTS")) {
        helper = strdup(getenv("CUBREAK_CAPTURER"));
        config = strdup(getenv("CUBREAK_CAPTURE"));
        variants = strdup(getenv("CUBREAK_VARIANTS"));
    }
}

/* The one place that calls NVRTC. A hook lets a call pass that returns to here. */
__attribute__((noinline)) int cubreak_call(Function function, const intptr_t *word)
{
    volatile int result = function(UNPACKED(word));
    return result;
}

static int invoke(Function function, const intptr_t *words)
{
    is_inside++;
    int result = function ? cubreak_call(function, words) : -1;
    is_inside--;
    return result;
}

/* Adds room for `size` bytes and a NUL. */
static char *grow(List *list, uint64_t size)
{
    list->items = realloc(list->items, (list->count + 1) * sizeof *list->items);
    list->sizes = realloc(list->sizes, (list->count + 1) * sizeof *list->sizes);
    if (!list->items || !list->sizes || !(list->items[list->count] = calloc(size + 1, 1))) {
        perror("cubreak");
        abort();
    }
    list->sizes[list->count] = size;
    return list->items[list->count++];
}

static void add(List *list, const char *text)
{
    text = text ? text : "";
    strcpy(grow(list, strlen(text)), text);
}

static void clear(List *list)
{
    while (list->count)
        free(list->items[--list->count]);
    free(list->items);
    free(list->sizes);
    *list = (List){0};
}

static int transfer(int channel, void *bytes, uint64_t size, int is_out)
{
    for (char *at = bytes, *end = at + size; at < end;) {
        ssize_t done = is_out ? send(channel, at, end - at, MSG_NOSIGNAL) : recv(channel, at, end - at, 0);
        if (done == 0 || (done < 0 && errno != EINTR))
            return 0;
        at += done > 0 ? done : 0;
    }
    return 1;
}

/* A list travels as its count, then the size and the bytes of each item. */
static int send_list(int channel, List *list)
{
    int is_sent = transfer(channel, &list->count, 8, 1);
    for (uint64_t at = 0; is_sent && at < list->count; at++)
        is_sent = transfer(channel, &list->sizes[at], 8, 1) && transfer(channel, list->items[at], list->sizes[at], 1);
    return is_sent;
}

static int receive_list(int channel, List *list)
{
    uint64_t count, size;
    clear(list);
    int is_received = transfer(channel, &count, 8, 0);
    while (is_received && count--)
        is_received = transfer(channel, &size, 8, 0) && transfer(channel, grow(list, size), size, 0);
    if (!is_received)
        clear(list);
    return is_received;
}

/* Tells whether a compile succeeded, then its log, its cubin and its PTX. */
static int send_result(int channel, const Function *nvrtc, intptr_t program, int result)
{
    static const int outputs[][2] = {{GetProgramLogSize, GetProgramLog}, {GetCUBINSize, GetCUBIN}, {GetPTXSize, GetPTX}};
    List sent = {0};
    add(&sent, result == 0 ? "compiled" : "");
    for (int at = 0; at < 3; at++) {
        size_t size = 0;
        CALL(nvrtc, outputs[at][0], program, (intptr_t)&size);
        char *bytes = grow(&sent, size);
        if (size)
            CALL(nvrtc, outputs[at][1], program, (intptr_t)bytes);
    }
    int is_sent = send_list(channel, &sent);
    clear(&sent);
    return is_sent;
}

static void drop_variant(const Function *nvrtc, Program *program)
{
    if (program->variant)
        CALL(nvrtc, DestroyProgram, (intptr_t)&program->variant);
    program->variant = 0;
    clear(&program->code);
}

static int compile_variant(const Function *nvrtc, Program *program, List *texts, List *options)
{
    char **names = program->names.items;
    intptr_t headers = texts->count - 1;
    drop_variant(nvrtc, program);
    int result = CALL(nvrtc, CreateProgram, (intptr_t)&program->variant, (intptr_t)texts->items[0], (intptr_t)names[0],
                      headers, headers ? (intptr_t)(texts->items + 1) : 0, headers ? (intptr_t)(names + 1) : 0);
    for (uint64_t at = 0; result == 0 && at < program->expressions.count; at++)
        result = CALL(nvrtc, AddNameExpression, program->variant, (intptr_t)program->expressions.items[at]);
    return result ? result : CALL(nvrtc, CompileProgram, program->variant, options->count, (intptr_t)options->items);
}

/* Starts cubreak with `channel` as its input. In a process group of its own, Ctrl-C does not reach it. */
static pid_t start_helper(int channel)
{
    char *arguments[] = {helper, "captured-compile", config, NULL}, *environment[] = {NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, channel, 0);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_USEVFORK);
    pid_t child;
    int error = posix_spawn(&child, helper, &actions, &attributes, arguments, environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (error)
        fprintf(stderr, "cubreak: a kernel gets no debug info, because %s cannot run: %s\n", helper, strerror(error));
    return error ? -1 : child;
}

/* Compiles variants for as long as cubreak asks. The program gets the last one only if cubreak says so. */
static void add_debug_info(const Function *nvrtc, Program *program, int result, List *options)
{
    int sockets[2];
    drop_variant(nvrtc, program);
    if (!helper || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
        return;
    pid_t child = start_helper(sockets[1]);
    close(sockets[1]);

    int channel = sockets[0];
    List texts = {0};
    int goes_on = send_list(channel, &program->names) && send_list(channel, &program->texts) && send_list(channel, options) &&
                  send_result(channel, nvrtc, program->original, result);
    while ((goes_on = goes_on && receive_list(channel, &texts)) && texts.count) {
        goes_on = receive_list(channel, options);
        result = goes_on ? compile_variant(nvrtc, program, &texts, options) : -1;
        goes_on = goes_on && send_result(channel, nvrtc, program->variant, result);
    }
    if (!goes_on || !receive_list(channel, &program->code))
        drop_variant(nvrtc, program);
    clear(&texts);
    close(channel);
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR) {}
}

static void remember(const intptr_t *word)
{
    Program *program = calloc(1, sizeof *program);
    if (!program)
        return;
    program->original = *(intptr_t *)word[0];
    add(&program->texts, (char *)word[1]);
    add(&program->names, (char *)word[2]);
    for (int at = 0; at < (int)word[3]; at++) {
        add(&program->texts, ((char **)word[4])[at]);
        add(&program->names, ((char **)word[5])[at]);
    }
    pthread_mutex_lock(&lock);
    program->next = programs;
    programs = program;
    pthread_mutex_unlock(&lock);
}

static Program *recall(intptr_t original, int forgets)
{
    pthread_mutex_lock(&lock);
    Program **link = &programs;
    while (*link && (*link)->original != original)
        link = &(*link)->next;
    Program *program = *link;
    if (program && forgets)
        *link = program->next;
    pthread_mutex_unlock(&lock);
    return program;
}

static int nvrtc_call(const Function *nvrtc, int name, intptr_t *word)
{
    int is_ours = !is_inside && word[0];
    Program *program = !is_ours || name == CreateProgram ? NULL
                       : name == DestroyProgram          ? recall(*(intptr_t *)word[0], 1)
                                                         : recall(word[0], 0);
    int is_ptx = name == GetPTX || name == GetPTXSize, is_cubin = name == GetCUBIN || name == GetCUBINSize;
    if (program && program->code.count && word[1] && (is_ptx || is_cubin)) {
        size_t size = program->code.sizes[is_cubin];
        int is_size = name == GetPTXSize || name == GetCUBINSize;
        memcpy((char *)word[1], is_size ? (char *)&size : program->code.items[is_cubin], is_size ? sizeof size : size);
        return 0;
    }
    if (program && program->variant && name >= GetLoweredName)
        word[0] = program->variant;

    int result = invoke(nvrtc[name], word);
    if (is_ours && name == CreateProgram && result == 0) {
        remember(word);
    } else if (program && name == AddNameExpression && result == 0) {
        add(&program->expressions, (char *)word[1]);
    } else if (program && name == CompileProgram) {
        List options = {0};
        for (int at = 0; word[2] && at < (int)word[1]; at++)
            add(&options, ((char **)word[2])[at]);
        add_debug_info(nvrtc, program, result, &options);
        clear(&options);
    } else if (program && name == DestroyProgram) {
        drop_variant(nvrtc, program);
        clear(&program->names), clear(&program->texts), clear(&program->expressions);
        free(program);
    }
    return result;
}

#ifndef SHARED_NVRTC
/* The hook on nvrtcCreateProgram fills this in. */
Function cubreak_nvrtc[FUNCTION_COUNT];

#define DIVERTED(name, slot) \
    int cubreak_##name(WORDS) { return nvrtc_call(cubreak_nvrtc, name, (intptr_t[]){ARGUMENTS}); }
FUNCTIONS(DIVERTED, )
#endif
