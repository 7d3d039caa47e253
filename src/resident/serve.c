// One job, from the resident's side.
#include "internal.h"
#include "vkrun/timing.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

typedef struct {
    Arena *arena;
    void *device;
    Channel *channel;
    Text *out, *chatter;
    Text *result; // of a small read
    bool is_large_read;
    int ring_file;
    uint8_t *ring;
    uint64_t pieces_sent, pieces_taken;
} Service;

void take_chatter(Text *into) {
    enum { LONGEST = 64 * 1024 };
    ssize_t size = pread(STDERR_FILENO, text_reserve(into, LONGEST), LONGEST, 0);
    if (size > 0 && ftruncate(STDERR_FILENO, 0) == 0)
        into->size += (size_t)size;
}

// The command hears nothing of this failure, and repeats the job on a device of its own.
static _Noreturn void give_up(Service *service) {
    shutdown(service->channel->socket, SHUT_RDWR);
    fail(STATUS_RUN, NOWHERE, "the resident gave a job up");
}

static bool try_reply(Service *service, FrameKind kind, const void *payload, size_t size, int file) {
    service->out->size = service->chatter->size = 0;
    take_chatter(service->chatter);
    if (service->chatter->size)
        frame_add(service->out, REPLY_CHATTER, service->chatter->data, service->chatter->size);
    frame_add(service->out, kind, payload, size);
    return channel_send(service->channel, service->out->data, service->out->size, file);
}

static void reply(Service *service, FrameKind kind, const void *payload, size_t size, int file) {
    if (!try_reply(service, kind, payload, size, file))
        give_up(service);
}

static void send_progress(void *service, const char *line) {
    try_reply(service, REPLY_PROGRESS, line, strlen(line), -1);
}

static void release_ring(void *context) {
    const Service *service = context;
    if (service->ring != MAP_FAILED)
        munmap(service->ring, RING_SIZE);
    close(service->ring_file);
}

static void make_ring(Service *service) {
    service->ring_file = memfd_create("vkrun", MFD_CLOEXEC);
    service->ring =
        service->ring_file < 0 || ftruncate(service->ring_file, RING_SIZE) != 0
            ? MAP_FAILED
            : mmap(NULL, RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, service->ring_file, 0);
    arena_defer(service->arena, release_ring, service);
    if (service->ring == MAP_FAILED)
        give_up(service);
}

static void await_pieces_taken(Service *service, uint64_t count) {
    for (Frame frame; service->pieces_taken < count; service->pieces_taken++)
        if (!channel_receive(service->channel, &frame) || frame.kind != CALL_PIECE_TAKEN)
            give_up(service);
}

// A back end hands a small result over in one piece.
static void take_result(void *context, const uint8_t *bytes, size_t size) {
    Service *service = context;
    if (!service->is_large_read && size <= LARGEST_INLINE) {
        text_append(service->result, bytes, size);
        return;
    }
    service->is_large_read = true;
    if (!service->ring)
        make_ring(service);
    for (size_t done = 0; done < size; done += PIECE_SIZE) {
        size_t piece = MIN(PIECE_SIZE, size - done);
        await_pieces_taken(service, MAX(service->pieces_sent + 1, RING_PIECES) - RING_PIECES);
        memcpy(service->ring + service->pieces_sent % RING_PIECES * PIECE_SIZE, bytes + done, piece);
        reply(service, REPLY_PIECE, &piece, sizeof piece, service->pieces_sent ? -1 : service->ring_file);
        service->pieces_sent++;
    }
}

static int next_file(void *service) {
    return ((Service *)service)->channel->file;
}

static void answer(Service *service) {
    Channel *channel = service->channel;
    await_pieces_taken(service, service->pieces_sent);
    // A user's file is not held for longer than it takes to read it.
    if (channel->file >= 0)
        close(channel->file);
    channel->file = -1;
    reply(service, REPLY_DONE, service->result->data, service->result->size, -1);
    service->result->size = 0;
    service->is_large_read = false;
}

static void serve_calls(void *context) {
    Service *service = context;
    Arena *arena = service->arena;
    Frame frame;
    if (!channel_receive(service->channel, &frame) || frame.kind != CALL_BEGIN)
        give_up(service);
    const Workload *workload = unpack_workload(arena, frame.payload);
    void *work = vulkan_backend.begin(arena, service->device, workload,
                                      NEW_ARRAY(arena, uint64_t, workload->resources.count));
    Callee callee = {arena, &vulkan_backend, work, workload, workload, next_file, take_result, service};
    answer(service);
    while (channel_receive(service->channel, &frame)) {
        perform_call(&callee, frame);
        if (frame.kind == CALL_READ || frame.kind == CALL_FINISH || frame.kind == CALL_WRITE_FILE)
            answer(service);
    }
}

void serve_job(void *device, int socket, void (*on_lost)(void)) {
    Arena *arena = arena_new(NULL);
    Service service = {.arena = arena,
                       .device = device,
                       .channel = channel_new(arena, socket),
                       .out = text_new(arena),
                       .chatter = text_new(arena),
                       .result = text_new(arena)};
    progress_redirect(send_progress, &service);
    Failure failure;
    if (!attempt(serve_calls, &service, &failure)) {
        if (vulkan_backend.is_lost(device))
            on_lost();
        service.result->size = 0;
        PACK(service.result, failure.status);
        PACK(service.result, failure.span.offset);
        pack_string(service.result, failure_cause(&failure));
        try_reply(&service, REPLY_FAILURE, service.result->data, service.result->size, -1);
    }
    progress_disable();
    // The main thread holds the socket too, so closing it would not tell the command.
    shutdown(socket, SHUT_RDWR);
    arena_free(arena);
}
