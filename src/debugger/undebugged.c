/* Keeps the checks for NaNs from trapping in a process that has no debugger, and leaves a file if one finds any. */
static int is_wanted(void)
{
    static int answer = -1;
    return answer = answer < 0 ? !is_traced() : answer;
}

static void before_launch(intptr_t mode, size_t size)
{
    uint32_t value = QUIET;
    if (!DRIVER(cuMemcpyDtoH_v2, (intptr_t)&value, mode, size) && value == 0) {
        DRIVER(cuMemsetD8_v2, mode, QUIET, 1);
        DRIVER(cuCtxSynchronize, 0);
    }
}

static void after_launch(intptr_t mode, size_t size)
{
    static FILE *file;
    uint32_t value = 0;
    if (!file && !DRIVER(cuCtxSynchronize, 0) && !DRIVER(cuMemcpyDtoH_v2, (intptr_t)&value, mode, size) && value == MET)
        file = open_own_file();
}
