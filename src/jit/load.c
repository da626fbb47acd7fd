/* Gives the driver the debug variant of what NVRTC compiled. The program itself keeps the original code,
   so no cache of its own can come to hold debug code. variant.rs writes the files. */

enum { CU_JIT_INPUT_PTX = 1 };

static uint64_t checksum(const unsigned char *image)
{
    /* A cubin up to its section table, or PTX less the space at its end. */
    uint64_t size, sum = 0xcbf29ce484222325;
    if (!strncmp((const char *)image, ELFMAG, SELFMAG))
        memcpy(&size, image + offsetof(Elf64_Ehdr, e_shoff), sizeof size);
    else
        for (size = strlen((const char *)image); size && image[size - 1] <= ' ';)
            size--;
    for (uint64_t at = 0; at < size; at++)
        sum = (sum ^ image[at]) * 0x100000001b3;
    return sum;
}

/* A file's bytes with a NUL after them. */
static char *read_file(const char *path, size_t *size)
{
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    char *bytes = file ? calloc(status.st_size + 1, 1) : NULL;
    if (bytes)
        *size = fread(bytes, 1, status.st_size, file);
    if (file)
        fclose(file);
    return bytes;
}

/* Finds the file of an image's variant, and notes that it was loaded. */
static int find_variant(const void *image, char path[PATH_MAX])
{
    char mark[PATH_MAX + 8];
    if (!variants || !image)
        return 0;
    snprintf(path, PATH_MAX, "%s/%016llx", variants, (unsigned long long)checksum(image));
    if (access(path, R_OK))
        return 0;
    snprintf(mark, sizeof mark, "%s.loaded", path);
    close(open(mark, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    return 1;
}

static int driver_call(int name, Function real, intptr_t *word)
{
    int is_link = name == AT_cuLinkAddData_v2 || name == AT_cuLinkAddFile_v2;
    intptr_t *code = &word[is_link ? 2 : 1];
    char path[PATH_MAX];
    size_t size = 0;
    if (name == AT_cuModuleLoad || name == AT_cuLibraryLoadFromFile || name == AT_cuLinkAddFile_v2) {
        char *image = *code ? read_file((char *)*code, &size) : NULL;
        int is_whole = size >= sizeof(Elf64_Ehdr) && (memcmp(image, ELFMAG, SELFMAG) || ((Elf64_Ehdr *)image)->e_shoff <= size);
        if (is_whole && find_variant(image, path))
            *code = (intptr_t)path;
        free(image);
    } else if (find_variant((void *)*code, path)) {
        /* Never freed: the driver may load it lazily. */
        char *variant = read_file(path, &size);
        if (variant)
            *code = (intptr_t)variant;
        if (variant && is_link)
            word[3] = size + 1;
        if (variant && is_link && strncmp(variant, ELFMAG, SELFMAG))
            word[1] = CU_JIT_INPUT_PTX;
    }
    return real(UNPACKED(word));
}
