// Streams and events. Whatever was put on one has already been done.
#include "api.h"

#include <search.h>

#define HIGHEST_PRIORITY -5

struct CUstream_st {
    unsigned flags;
    int priority;
    unsigned long long id;
};
struct CUevent_st {
    unsigned flags;
    double time;
};

// The live ones, as trees.
static void *streams, *events;

static int by_address(const void *a, const void *b) { return (a > b) - (a < b); }
static bool is_default(cudaStream_t stream) {
    return !stream || stream == cudaStreamLegacy || stream == cudaStreamPerThread;
}
static bool is_event(cudaEvent_t event) { return tfind(event, &events, by_address); }
bool is_stream(cudaStream_t stream) { return is_default(stream) || tfind(stream, &streams, by_address); }

cudaError_t cudaStreamCreateWithPriority(cudaStream_t *stream, unsigned flags, int priority) {
    static unsigned long long created;
    ENTER();
    REQUIRE(stream && flags <= cudaStreamNonBlocking, cudaErrorInvalidValue);
    *stream = checked(malloc(sizeof **stream));
    **stream = (struct CUstream_st){flags, clamp(priority, HIGHEST_PRIORITY, 0), ++created};
    checked(tsearch(*stream, &streams, by_address));
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    return cudaStreamCreateWithPriority(stream, flags, 0);
}
cudaError_t cudaStreamCreate(cudaStream_t *stream) { return cudaStreamCreateWithFlags(stream, 0); }

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    ENTER();
    REQUIRE(tdelete(stream, &streams, by_address), cudaErrorInvalidResourceHandle);
    free(stream);
    return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
    ENTER();
    REQUIRE(is_stream(stream), cudaErrorInvalidResourceHandle);
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return cudaStreamQuery(stream); }
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
    return cudaStreamQuery(stream) ?: cudaEventQuery(event);
}

// Stores something about a stream, which is 0 for a default one.
#define DESCRIBE(place, value)                                                                                         \
    cudaError_t error = cudaStreamQuery(stream);                                                                       \
    if (!error && place) *place = is_default(stream) ? 0 : value;                                                      \
    return error

cudaError_t cudaStreamGetFlags(cudaStream_t stream, unsigned *flags) { DESCRIBE(flags, stream->flags); }
cudaError_t cudaStreamGetPriority(cudaStream_t stream, int *priority) { DESCRIBE(priority, stream->priority); }
cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long *id) { DESCRIBE(id, stream->id); }
cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status) {
    DESCRIBE(status, cudaStreamCaptureStatusNone);
}
EXPORT cudaError_t cudaStreamGetDevice(cudaStream_t stream, int *device) { DESCRIBE(device, 0); }

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
    if (least) *least = 0;
    if (greatest) *greatest = HIGHEST_PRIORITY;
    return cudaSuccess;
}

// Libraries call this round their allocations. It matters only while a graph is being captured.
cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode) {
    static __thread enum cudaStreamCaptureMode current;
    REQUIRE(mode, cudaErrorInvalidValue);
    enum cudaStreamCaptureMode earlier = current;
    current = *mode;
    ANSWER(mode, earlier);
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *data) {
    cudaError_t error = cudaStreamQuery(stream);
    if (!error) function(data);
    return error;
}

cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void *data, unsigned flags) {
    cudaError_t error = cudaStreamQuery(stream);
    if (!error) callback(stream, cudaSuccess, data);
    return error;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    ENTER();
    REQUIRE(event && flags <= (cudaEventBlockingSync | cudaEventDisableTiming | cudaEventInterprocess),
            cudaErrorInvalidValue);
    *event = checked(calloc(1, sizeof **event));
    (*event)->flags = flags;
    checked(tsearch(*event, &events, by_address));
    return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t *event) { return cudaEventCreateWithFlags(event, 0); }

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    ENTER();
    REQUIRE(tdelete(event, &events, by_address), cudaErrorInvalidResourceHandle);
    free(event);
    return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
    ENTER();
    REQUIRE(is_event(event), cudaErrorInvalidResourceHandle);
    return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) { return cudaEventQuery(event); }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    cudaError_t error = cudaStreamWaitEvent(stream, event, 0);
    if (!error) event->time = seconds_now();
    return error;
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
    return cudaEventRecord(event, stream);
}

static bool has_time(cudaEvent_t event) {
    return is_event(event) && event->time && !(event->flags & cudaEventDisableTiming);
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end) {
    ENTER();
    REQUIRE(milliseconds, cudaErrorInvalidValue);
    REQUIRE(has_time(start) && has_time(end), cudaErrorInvalidResourceHandle);
    *milliseconds = (end->time - start->time) * 1e3;
    return cudaSuccess;
}
