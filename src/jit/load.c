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

/* The section of this name in a cubin, or NULL. */
static const Elf64_Shdr *section_of(const Elf64_Ehdr *cubin, const char *name)
{
    const Elf64_Shdr *sections = (const void *)((const char *)cubin + cubin->e_shoff);
    for (int at = 0; at < cubin->e_shnum; at++)
        if (!strcmp((const char *)cubin + sections[cubin->e_shstrndx].sh_offset + sections[at].sh_name, name))
            return &sections[at];
    return NULL;
}

/* A cubin that the program has linked itself, or a copy with the repair that device/call_frames.rs explains. */
static const void *with_readable_frames(const Elf64_Ehdr *cubin)
{
    if (!cubin || strncmp((const char *)cubin, ELFMAG, SELFMAG) || cubin->e_type != ET_EXEC)
        return cubin;
    const Elf64_Shdr *table = section_of(cubin, ".debug_frame");
    if (!table || !section_of(cubin, ".debug_info"))
        return cubin;
    size_t sections_end = cubin->e_shoff + cubin->e_shnum * sizeof(Elf64_Shdr);
    size_t segments_end = cubin->e_phoff + cubin->e_phnum * sizeof(Elf64_Phdr);
    size_t size = sections_end > segments_end ? sections_end : segments_end;
    struct __attribute__((packed)) {
        uint32_t format;
        uint64_t length, pointer;
    } entry;
    /* Never freed: the driver may load it lazily. */
    char *copy = NULL;
    for (uint64_t at = 0, cie = 0; at + sizeof entry <= table->sh_size; at += offsetof(__typeof__(entry), pointer) + entry.length) {
        memcpy(&entry, (const char *)cubin + table->sh_offset + at, sizeof entry);
        if (entry.format != UINT32_MAX)
            break;
        if (entry.pointer == UINT64_MAX) {
            cie = at;
        } else if (entry.pointer != cie && table->sh_offset + table->sh_size <= size) {
            if (!copy && (copy = malloc(size)))
                memcpy(copy, cubin, size);
            entry.pointer = cie;
            if (copy)
                memcpy(copy + table->sh_offset + at, &entry, sizeof entry);
        }
    }
    return copy ? (const void *)copy : cubin;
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
    } else if (!is_link) {
        *code = (intptr_t)with_readable_frames((void *)*code);
    }
    return real(UNPACKED(word));
}
