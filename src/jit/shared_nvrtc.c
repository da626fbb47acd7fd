/* Leads calls of a shared NVRTC to capture.c, whose text comes before this. A process may hold several
   NVRTCs, as when two frameworks each bring one, so each gets a slot with entry points of its own. */

#define SLOTS 4
static struct {
    void *base;
    Function functions[FUNCTION_COUNT];
} libraries[SLOTS];

#define SYMBOL(name, slot) "nvrtc" #name,
static const char *const symbols[] = {FUNCTIONS(SYMBOL, )};

#define ENTRY(name, slot) \
    static int name##slot(WORDS) { return nvrtc_call(libraries[slot].functions, name, (intptr_t[]){ARGUMENTS}); }
FUNCTIONS(ENTRY, 0) FUNCTIONS(ENTRY, 1) FUNCTIONS(ENTRY, 2) FUNCTIONS(ENTRY, 3)
#define ADDRESS(name, slot) name##slot,
static const Function entries[SLOTS][FUNCTION_COUNT] = {
    {FUNCTIONS(ADDRESS, 0)}, {FUNCTIONS(ADDRESS, 1)}, {FUNCTIONS(ADDRESS, 2)}, {FUNCTIONS(ADDRESS, 3)}};

static Dl_info holder_of(const void *address)
{
    Dl_info holder;
    return address && dladdr(address, &holder) ? holder : (Dl_info){0};
}

static int is_own(const void *address)
{
    return holder_of(address).dli_fbase == holder_of(symbols).dli_fbase;
}

/* The function in a loaded file or in what that links, or else the next one in the process. */
static void *as_seen_from(const char *file, int name)
{
    void *handle = file ? dlopen(file, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *found = handle ? next_dlsym()(handle, symbols[name]) : NULL;
    if (handle)
        dlclose(handle);
    /* Volatile, since after a tail call RTLD_NEXT would count from our caller. */
    void *volatile next = found && !is_own(found) ? found : next_dlsym()(RTLD_NEXT, symbols[name]);
    return next;
}

/* What stands in for a function of some NVRTC. */
static Function entry_for(void *function, int name)
{
    Dl_info holder = holder_of(function);
    if (!holder.dli_fbase)
        return (Function)function;
    Function functions[FUNCTION_COUNT];
    for (int at = 0; at < FUNCTION_COUNT; at++)
        functions[at] = (Function)(at == name ? function : as_seen_from(holder.dli_fname, at));
    /* Never closed, so that the slot stays true. */
    dlopen(holder.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    dlerror();

    pthread_mutex_lock(&lock);
    int slot = 0;
    while (slot < SLOTS && libraries[slot].base && libraries[slot].base != holder.dli_fbase)
        slot++;
    if (slot < SLOTS && !libraries[slot].base) {
        libraries[slot].base = holder.dli_fbase;
        memcpy(libraries[slot].functions, functions, sizeof functions);
    }
    pthread_mutex_unlock(&lock);
    return slot < SLOTS ? entries[slot][name] : (Function)function;
}

static int note_nvrtc(struct dl_phdr_info *loaded, size_t size, void *file)
{
    (void)size;
    int is_it = strstr(loaded->dlpi_name, "libnvrtc") && !strstr(loaded->dlpi_name, "builtins");
    if (is_it)
        *(const char **)file = loaded->dlpi_name;
    return is_it;
}

static int linked_call(const void *caller, int name, WORDS)
{
    void *function = as_seen_from(holder_of(caller).dli_fname, name);
    const char *file;
    /* After a tail call, the caller that we see is not the one that links NVRTC. */
    if (!function && dl_iterate_phdr(note_nvrtc, &file))
        function = as_seen_from(file, name);
    return function ? entry_for(function, name)(ARGUMENTS) : -1;
}

#define EXPORT(name, slot) \
    int nvrtc##name(WORDS) { return linked_call(__builtin_return_address(0), name, ARGUMENTS); }
FUNCTIONS(EXPORT, )

/* Not inlined: its buffers would keep the call in dlsym from being a jump. */
__attribute__((noinline)) static void *look_up_nvrtc(void *handle, int name, const void *caller)
{
    void *function = next_dlsym()(handle, symbols[name]);
    /* Our own exports must not pass for an NVRTC that is not loaded yet. */
    if (function && is_own(function))
        function = as_seen_from(handle == RTLD_DEFAULT ? holder_of(caller).dli_fname : NULL, name);
    return function && !is_inside ? (void *)entry_for(function, name) : function;
}

static int nvrtc_function(const char *symbol)
{
    for (int name = 0; name < FUNCTION_COUNT; name++)
        if (!strcmp(symbol, symbols[name]))
            return name;
    return -1;
}
