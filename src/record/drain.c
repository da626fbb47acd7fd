/* Empties a module's buffer of rows after every launch.

   The file is a series of batches: how many passes there were, how many rows follow, and those rows. A launch that
   failed leaves a batch whose count of passes is all ones. */
enum { CHUNK_BYTES = 8 << 20 };

static uint64_t row_bytes, rows_left;

__attribute__((constructor)) static void read_limits(void)
{
    char *setting = getenv("CUBREAK_ROWS");
    if (setting) {
        row_bytes = strtoull(setting, &setting, 10);
        rows_left = strtoull(setting, &setting, 10);
    }
}

static int is_wanted(void) { return row_bytes != 0; }

static void before_launch(intptr_t buffer, size_t size) { (void)buffer, (void)size; }

static void after_launch(intptr_t buffer, size_t size)
{
    static char chunk[CHUNK_BYTES];
    uint64_t head[2] = {0, 0};
    if (DRIVER(cuCtxSynchronize, 0) || DRIVER(cuMemcpyDtoH_v2, (intptr_t)head, buffer, 8)) {
        head[0] = UINT64_MAX;
    } else if (head[0] == 0) {
        return;
    } else {
        head[1] = head[0] < (size - 8) / row_bytes ? head[0] : (size - 8) / row_bytes;
        head[1] = head[1] < rows_left ? head[1] : rows_left;
        rows_left -= head[1];
    }

    FILE *file = open_own_file();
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
