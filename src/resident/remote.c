// One job on a resident, from the command's side.
//
// A resident may be killed at any moment, and that must cost only time. So the calls are kept in a journal,
// from which they can be repeated on a device of the command's own. The journal must not grow with a long job
// either. Such a job no longer minds opening a device, so it takes its resources over to one and goes on
// there.
#include "internal.h"
#include "vkrun/timing.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

// Calls are sent once there are so many bytes of them, or when an answer is needed.
#define SEND_SIZE (32 * KIB)
// A job is long once it has added this much to the journal after loading its data, or has had so many
// answers.
#define LONG_JOB_BYTES (8 * MIB)
enum { LONG_JOB_ANSWERS = 1000, MOST_FILES = 64 };
// Beyond these, copying takes longer than opening: all resources on a CPU device, where the command could
// reach them in place, and on any device the data that is not in a file.
#define MOST_BYTES_ON_A_CPU (192 * MIB)
#define MOST_BYTES_LOADED (128 * MIB)
#define MOST_BYTES_LOADED_ON_A_CPU (24 * MIB)

typedef struct {
    Client *client;
    Arena *arena;
    const Workload *first, *current;
    void *own; // the work on the command's own device; once it is set, all goes there

    Arena *remote_arena; // all that follows
    Channel *channel;
    Text *journal;
    size_t sent;
    size_t finished; // the journal's size when the device was last known to have done all of it
    LIST(int) files; // of the journal's calls
    size_t files_replayed;
    uint64_t file_bytes, loaded_bytes, answers; // the first counts only files in memory
    bool has_run;
    const uint8_t *ring;
    uint64_t pieces;
} Remote;

// ---- Talking to the resident

static _Noreturn void fail_at_place(const Remote *remote, Status status, size_t place, const char *cause) {
    fail(status, workload_place(remote->current, place), "%s", cause);
}

// Deals with a frame that may come at any time; false for any other.
static bool take_notice(Remote *remote, Frame frame) {
    if (frame.kind == REPLY_FAILURE) {
        Status status = STATUS_RUN;
        size_t place = 0;
        UNPACK(&frame.payload, status);
        UNPACK(&frame.payload, place);
        channel_close(remote->channel);
        fail_at_place(remote, status, place, unpack_string(&frame.payload));
    }
    if (frame.kind == REPLY_PROGRESS)
        progress_show("%.*s", (int)frame.payload.size, (const char *)frame.payload.data);
    if (frame.kind == REPLY_CHATTER)
        client_print_chatter(frame.payload);
    return frame.kind == REPLY_PROGRESS || frame.kind == REPLY_CHATTER;
}

static void take_notices(void *context) {
    Remote *remote = context;
    for (Frame frame; channel_take(remote->channel, &frame);)
        if (!take_notice(remote, frame))
            channel_close(remote->channel);
}

static bool await_reply(Remote *remote, Frame *frame) {
    while (channel_receive(remote->channel, frame))
        if (!take_notice(remote, *frame))
            return true;
    return false;
}

static bool await_done(Remote *remote) {
    Frame frame;
    return await_reply(remote, &frame) && frame.kind == REPLY_DONE;
}

static bool send_journal(Remote *remote, int file) {
    size_t start = remote->sent;
    remote->sent = remote->journal->size;
    return channel_send(remote->channel, remote->journal->data + start, remote->sent - start, file);
}

static void add_call(Remote *remote, FrameKind kind, Call call, Blob rest) {
    size_t start = frame_begin(remote->journal, kind);
    PACK(remote->journal, call);
    text_append(remote->journal, rest.data, rest.size);
    frame_end(remote->journal, start);
}

static void unmap_ring(void *ring) {
    munmap(ring, RING_SIZE);
}

static bool take_piece(Remote *remote, Frame frame, TakeBytes *take, void *context) {
    size_t size = 0;
    UNPACK(&frame.payload, size);
    if (!remote->ring) {
        void *ring = mmap(NULL, RING_SIZE, PROT_READ, MAP_SHARED | MAP_POPULATE, remote->channel->file, 0);
        if (ring == MAP_FAILED)
            return false;
        arena_defer(remote->remote_arena, unmap_ring, ring);
        remote->ring = ring;
    }
    take(context, remote->ring + remote->pieces++ % RING_PIECES * PIECE_SIZE, MIN(size, PIECE_SIZE));
    // Only as many of these are on their way as the ring has pieces, so sending one never has to wait.
    FrameHeader taken = {CALL_PIECE_TAKEN, 0};
    return write_fully(remote->channel->socket, &taken, sizeof taken);
}

static bool read_remotely(Remote *remote, uint32_t resource, uint64_t size, TakeBytes *take, void *context) {
    add_call(remote, CALL_READ, (Call){.subject = resource, .numbers = {size}}, (Blob){0});
    remote->answers++;
    remote->finished = remote->journal->size;
    Frame frame;
    bool is_there = send_journal(remote, -1) && await_reply(remote, &frame);
    while (is_there && frame.kind == REPLY_PIECE)
        is_there = take_piece(remote, frame, take, context) && await_reply(remote, &frame);
    if (is_there && frame.payload.size)
        take(context, frame.payload.data, frame.payload.size);
    return is_there;
}

// ---- Going on without it

static void begin_on_own_device(Remote *remote, uint64_t *addresses) {
    void *device = client_own_device(remote->client);
    vulkan_backend.describe(device, false);
    remote->own = vulkan_backend.begin(remote->arena, device, remote->first, addresses);
}

static int next_journal_file(void *context) {
    Remote *remote = context;
    return remote->files.items[remote->files_replayed++];
}

static void repeat_calls(void *context) {
    Remote *remote = context;
    Callee callee = {remote->arena, &vulkan_backend,   remote->own, remote->first,
                     remote->first, next_journal_file, NULL,        remote};
    Blob calls = {.data = (const uint8_t *)remote->journal->data, .size = remote->journal->size};
    for (Frame frame; frame_take(&calls, &frame);)
        perform_call(&callee, frame);
    vulkan_backend.finish(remote->own);
}

static void end_remote(Remote *remote) {
    if (remote->current != remote->first)
        vulkan_backend.adopt(remote->own, remote->current, NULL);
    arena_reset(remote->remote_arena);
}

static void replay_journal(Remote *remote) {
    channel_close(remote->channel);
    if (!remote->own)
        begin_on_own_device(remote, NULL);
    Failure failure;
    bool is_done = attempt(repeat_calls, remote, &failure);
    if (!is_done && !failure.span.source)
        fail_at_place(remote, failure.status, failure.span.offset, failure_cause(&failure));
    if (!is_done)
        fail_again(&failure);
    end_remote(remote);
}

typedef struct {
    Remote *remote;
    uint32_t resource;
    uint8_t *next;
    bool is_whole;
} Move;

static void copy_onward(void *context, const uint8_t *bytes, size_t size) {
    Move *move = context;
    memcpy(move->next, bytes, size);
    move->next += size;
}

static void store_from_resident(void *context, uint8_t *bytes) {
    Move *move = context;
    move->next = bytes;
    move->is_whole =
        read_remotely(move->remote, move->resource,
                      move->remote->first->resources.items[move->resource].bytes, copy_onward, move);
}

static void move_resource(Arena *scratch, void *context) {
    const Move *move = context;
    vulkan_backend.write_with(move->remote->own, scratch, move->resource, store_from_resident, context);
}

static void move_to_own_device(Remote *remote) {
    Move move = {.remote = remote, .is_whole = remote->has_run};
    if (move.is_whole && send_journal(remote, -1))
        begin_on_own_device(remote, NULL);
    move.is_whole = remote->own != NULL;
    for (; move.is_whole && move.resource < remote->first->resources.count; move.resource++)
        with_scratch(move_resource, &move);
    if (move.is_whole)
        end_remote(remote);
    else
        replay_journal(remote);
}

// Whether the resident is to get the next call, which adds so many bytes to the journal.
static bool stays_remote(Remote *remote, uint64_t bytes) {
    if (remote->own)
        return false;
    uint64_t added = saturating_add(remote->journal->size + remote->file_bytes - remote->loaded_bytes, bytes);
    const DeviceInfo *device = remote->client->info;
    uint64_t loadable = device && device->type == DEVICE_CPU ? MOST_BYTES_LOADED_ON_A_CPU : MOST_BYTES_LOADED;
    uint64_t allowed = remote->has_run ? LONG_JOB_BYTES : loadable;
    // The device opens in the background while the second half is used up.
    if (remote->answers > LONG_JOB_ANSWERS / 2 || (remote->has_run && added > allowed / 2))
        client_own_device(remote->client);
    if (added > allowed || remote->answers > LONG_JOB_ANSWERS || remote->files.count == MOST_FILES)
        move_to_own_device(remote);
    return !remote->own;
}

// False if the call is to be made on the command's own device instead.
static bool call_remotely(Remote *remote, FrameKind kind, Call call, Blob rest) {
    if (!stays_remote(remote, rest.size))
        return false;
    if (!remote->has_run && (kind == CALL_DISPATCH || kind == CALL_COPY)) {
        remote->has_run = true;
        remote->loaded_bytes = remote->journal->size + remote->file_bytes;
    }
    add_call(remote, kind, call, rest);
    if (remote->journal->size - remote->sent >= SEND_SIZE && !send_journal(remote, -1))
        replay_journal(remote);
    return true;
}

// ---- The back end's functions

// Addresses would not survive a change of device. Keeping them out also keeps a wild one away from other
// jobs.
static bool suits_a_resident(const Client *client, const Workload *workload) {
    uint64_t bytes = 0;
    bool has_addresses = false;
    EACH (resource, workload->resources) {
        bytes = saturating_add(bytes, resource->bytes);
        has_addresses |= resource->addressed;
    }
    EACH (kernel, workload->kernels)
        has_addresses |= kernel->follows_addresses;
    return client->info && !has_addresses &&
           (client->info->type != DEVICE_CPU || bytes <= MOST_BYTES_ON_A_CPU);
}

static bool try_resident(void *context, Channel *channel) {
    Remote *remote = context;
    remote->channel = channel;
    channel->on_input = take_notices;
    channel->context = remote;
    // The resident bounds the wait in its queue, and after that the job's own timeout applies.
    channel->deadline_ns = 0;
    remote->sent = 0;
    bool has_begun = send_journal(remote, -1) && await_done(remote);
    if (!has_begun)
        channel_close(channel);
    return has_begun;
}

static void close_files(void *context) {
    const Remote *remote = context;
    EACH (file, remote->files)
        close(*file);
}

void *remote_begin(Arena *arena, void *device, const Workload *workload, uint64_t *addresses) {
    Remote *remote = NEW(arena, Remote);
    *remote = (Remote){.client = device,
                       .arena = arena,
                       .first = workload,
                       .current = workload,
                       .remote_arena = arena_new(arena)};
    resident_backend.describe(device, false);
    if (suits_a_resident(device, workload) && !remote->client->own) {
        arena_defer(remote->remote_arena, close_files, remote);
        remote->journal = text_new(remote->remote_arena);
        size_t start = frame_begin(remote->journal, CALL_BEGIN);
        pack_workload(remote->journal, workload);
        frame_end(remote->journal, start);
        bool has_begun = client_find_resident(device, remote->remote_arena, try_resident, remote);
        remote->journal->size = remote->sent = 0;
        if (has_begun)
            return remote;
    }
    begin_on_own_device(remote, addresses);
    return remote;
}

void remote_adopt(void *handle, const Workload *workload, uint64_t *addresses) {
    Remote *remote = handle;
    remote_finish(remote);
    remote->current = workload;
    if (remote->own) {
        vulkan_backend.adopt(remote->own, workload, addresses);
        return;
    }
    size_t start = frame_begin(remote->journal, CALL_ADOPT);
    pack_workload(remote->journal, workload);
    frame_end(remote->journal, start);
}

void remote_zero(void *handle, uint32_t resource) {
    Remote *remote = handle;
    if (!call_remotely(remote, CALL_ZERO, (Call){.subject = resource}, (Blob){0}))
        vulkan_backend.zero(remote->own, resource);
}

// Takes the descriptor over. The resident reads the file straight into the device's memory.
static void write_from_file(Remote *remote, uint32_t resource, int file, uint64_t offset, uint64_t size) {
    *APPEND(remote->remote_arena, remote->files) = file;
    add_call(remote, CALL_WRITE_FILE, (Call){.subject = resource, .numbers = {size, offset}}, (Blob){0});
    if (!send_journal(remote, file) || !await_done(remote))
        replay_journal(remote);
}

static void unmap(void *mapping) {
    munmap((void *)((Blob *)mapping)->data, ((Blob *)mapping)->size);
}

typedef struct {
    Remote *remote;
    uint32_t resource;
    uint64_t size;
    StoreBytes *store;
    void *context;
} SharedWrite;

static void close_file(void *file) {
    if (*(int *)file >= 0)
        close(*(int *)file);
}

// Where shared memory cannot be had, the job moves to the command's own device.
static void write_through_memory(Arena *scratch, void *context) {
    const SharedWrite *write = context;
    int *file = NEW(scratch, int);
    *file = memfd_create("vkrun", MFD_CLOEXEC);
    arena_defer(scratch, close_file, file);
    void *memory = *file < 0 || fallocate(*file, 0, 0, (off_t)write->size) != 0
                       ? MAP_FAILED
                       : mmap(NULL, write->size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, *file, 0);
    if (memory == MAP_FAILED) {
        move_to_own_device(write->remote);
        vulkan_backend.write_with(write->remote->own, scratch, write->resource, write->store, write->context);
        return;
    }
    arena_defer(scratch, unmap,
                arena_copy(scratch, &(Blob){.data = memory, .size = write->size}, sizeof(Blob)));
    write->store(write->context, memory);
    write->remote->file_bytes += write->size;
    int kept = *file;
    *file = -1;
    write_from_file(write->remote, write->resource, kept, 0, write->size);
}

static void store_blob(void *blob, uint8_t *bytes) {
    blob_copy(*(Blob *)blob, bytes);
}

void remote_write(void *handle, uint32_t resource, Blob bytes) {
    Remote *remote = handle;
    bool is_large = bytes.size > LARGEST_INLINE;
    if (!is_large && call_remotely(remote, CALL_WRITE, (Call){.subject = resource}, bytes))
        return;
    if (!stays_remote(remote, bytes.fd > 0 ? 0 : bytes.size)) {
        vulkan_backend.write(remote->own, resource, bytes);
        return;
    }
    int file = bytes.fd > 0 ? fcntl(bytes.fd, F_DUPFD_CLOEXEC, 3) : -1;
    if (file >= 0)
        write_from_file(remote, resource, file, bytes.fd_offset, bytes.size);
    else
        with_scratch(write_through_memory, &(SharedWrite){remote, resource, bytes.size, store_blob, &bytes});
}

void remote_write_with(void *handle, Arena *scratch, uint32_t resource, StoreBytes *store, void *context) {
    Remote *remote = handle;
    uint64_t size = remote->current->resources.items[resource].bytes;
    if (!stays_remote(remote, size)) {
        vulkan_backend.write_with(remote->own, scratch, resource, store, context);
    } else if (size > LARGEST_INLINE) {
        with_scratch(write_through_memory, &(SharedWrite){remote, resource, size, store, context});
    } else {
        uint8_t *bytes = arena_alloc(scratch, size);
        store(context, bytes);
        remote_write(remote, resource, (Blob){.data = bytes, .size = size});
    }
}

void remote_dispatch(void *handle, uint32_t command, const Launch *launch) {
    Remote *remote = handle;
    const Workload *workload = remote->current;
    Blob push = {.data = launch->push,
                 .size = workload->kernels.items[workload->commands.items[command].kernel].push_bytes};
    Call call = {.subject = command, .numbers = {launch->groups[0], launch->groups[1], launch->groups[2]}};
    if (!call_remotely(remote, CALL_DISPATCH, call, push))
        vulkan_backend.dispatch(remote->own, command, launch);
}

void remote_copy(void *handle, uint32_t command) {
    Remote *remote = handle;
    if (!call_remotely(remote, CALL_COPY, (Call){.subject = command}, (Blob){0}))
        vulkan_backend.copy(remote->own, command);
}

void remote_swap(void *handle, uint32_t a, uint32_t b) {
    Remote *remote = handle;
    if (!call_remotely(remote, CALL_SWAP, (Call){.subject = a, .other = b}, (Blob){0}))
        vulkan_backend.swap(remote->own, a, b);
}

// A move would forget which memory was whose, so a job that undoes swaps is repeated on its own device.
void remote_undo_swaps(void *handle) {
    Remote *remote = handle;
    if (!remote->own)
        replay_journal(remote);
    vulkan_backend.undo_swaps(remote->own);
}

// Passes on each byte once, however often the read is begun.
typedef struct {
    TakeBytes *take;
    void *context;
    uint64_t position, passed;
} Reading;

static void pass_on(void *context, const uint8_t *bytes, size_t size) {
    Reading *reading = context;
    size_t known = MIN(size, reading->passed - reading->position);
    reading->position += size;
    reading->passed = MAX(reading->passed, reading->position);
    if (known < size)
        reading->take(reading->context, bytes + known, size - known);
}

void remote_read(void *handle, uint32_t resource, uint64_t size, TakeBytes *take, void *context) {
    Remote *remote = handle;
    Reading reading = {take, context, 0, 0};
    if (stays_remote(remote, 0) && read_remotely(remote, resource, size, pass_on, &reading))
        return;
    if (!remote->own)
        replay_journal(remote);
    reading.position = 0;
    vulkan_backend.read(remote->own, resource, size, pass_on, &reading);
}

bool remote_read_later(void *handle, uint32_t resource, uint64_t size, uint8_t *into) {
    const Remote *remote = handle;
    return remote->own && vulkan_backend.read_later(remote->own, resource, size, into);
}

const uint8_t *remote_view(void *handle, uint32_t resource) {
    const Remote *remote = handle;
    return remote->own ? vulkan_backend.view(remote->own, resource) : NULL;
}

void remote_finish(void *handle) {
    Remote *remote = handle;
    if (!remote->own && remote->finished == remote->journal->size)
        return;
    if (!remote->own) {
        add_call(remote, CALL_FINISH, (Call){0}, (Blob){0});
        remote->finished = remote->journal->size;
        if (send_journal(remote, -1) && await_done(remote))
            return;
        replay_journal(remote);
    }
    vulkan_backend.finish(remote->own);
}

void remote_time_commands(void *handle, ReportTime *report, void *context) {
    Remote *remote = handle;
    if (!remote->own)
        replay_journal(remote);
    vulkan_backend.time_commands(remote->own, report, context);
}
