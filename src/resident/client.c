// The back end of a command that uses residents: finding one, and learning about the device from it.
#include "internal.h"
#include "vkrun/cache.h"
#include "vkrun/timing.h"

#include <inttypes.h>
#include <unistd.h>

// A job through a resident costs a little more than one on the command's own device, and a resident takes one
// at a time, where a CPU device would take one a core. After so many, opening a device is the cheaper way.
enum { FEW_JOBS = 8, MOST_JOBS_ON_A_GPU = 500 };

void *client_own_device(Client *client) {
    if (!client->own) {
        GpuOptions options = client->options;
        options.backend = &vulkan_backend;
        options.chosen = client->info ? NULL : options.chosen;
        client->own = vulkan_backend.open(client->own_arena, &options);
    }
    return client->own;
}

void client_print_chatter(Blob text) {
    if (text.size)
        write_fully(STDERR_FILENO, text.data, text.size);
}

// Null also for a resident that a signal has stopped.
static Channel *ask(const Client *client, Arena *arena, const char *name, RequestKind kind) {
    Channel *channel =
        name ? folder_ask(arena, client->folder, name, (Request){kind, client->identity.linger_ms}) : NULL;
    if (!channel || !process_is_stopped(channel->watched))
        return channel;
    channel_close(channel);
    return NULL;
}

static const char *start(const Client *client, Arena *arena, bool joins) {
    return folder_start(arena, client->folder, client->prefix, client->options.selector,
                        client->identity.linger_ms, joins);
}

// A command that cannot say how many jobs it has may have very many, and would then pay for two openings.
static bool may_start(const Client *client) {
    return client->options.expected_jobs != 0;
}

// Commands spread over the residents by their process ids.
static Channel *ask_one_of(const Client *client, Arena *arena, const Strings *names, RequestKind kind) {
    Channel *channel = NULL;
    for (size_t turn = 0; !channel && turn < names->count; turn++)
        channel = ask(client, arena, names->items[((size_t)getpid() + turn) % names->count], kind);
    return channel;
}

static Channel *ask_new(const Client *client, Arena *arena, bool joins, RequestKind kind) {
    return may_start(client) ? ask(client, arena, start(client, arena, joins), kind) : NULL;
}

static Channel *ask_any(const Client *client, RequestKind kind) {
    Strings names = folder_names(client->arena, client->folder, client->prefix);
    Channel *channel = ask_one_of(client, client->arena, &names, kind);
    return channel ? channel : ask_new(client, client->arena, true, kind);
}

static bool receive_answer(Channel *channel, Frame *answer) {
    bool has_come = channel && channel_receive(channel, answer);
    if (channel)
        channel_close(channel);
    return has_come;
}

// A resident whose driver has been replaced leaves without an answer, so a second one is tried.
static bool await_answer(const Client *client, Channel *channel, RequestKind kind, Blob *answer) {
    Frame frame = {.kind = REPLY_BUSY};
    if (channel && !receive_answer(channel, &frame))
        receive_answer(ask_new(client, client->arena, true, kind), &frame);
    *answer = frame.payload;
    return frame.kind == REPLY_DONE;
}

bool client_find_resident(Client *client, Arena *arena, bool (*try_channel)(void *context, Channel *channel),
                          void *context) {
    bool has_few_ahead = client->info->type == DEVICE_CPU || !may_start(client);
    if (!client->folder || client->own || ++client->jobs > (has_few_ahead ? FEW_JOBS : MOST_JOBS_ON_A_GPU))
        return false;
    Strings names = folder_names(arena, client->folder, client->prefix);
    // An idle one is best. Failing that, it is worth waiting for one about as long as opening takes.
    for (size_t index = 0; names.count > 1 && index < names.count; index++) {
        Channel *idle = ask(client, arena, names.items[index], REQUEST_JOB_IF_IDLE);
        if (idle && try_channel(context, idle))
            return true;
    }
    Channel *queued = ask_one_of(client, arena, &names, REQUEST_JOB);
    if (queued && try_channel(context, queued))
        return true;
    Channel *fresh = ask_new(client, arena, !queued, REQUEST_JOB);
    return fresh && try_channel(context, fresh);
}

// Whether a suite gains from a resident depends on the kind of device, which is therefore remembered.
static bool is_worth_it(const Client *client) {
    Blob saved;
    uint64_t jobs = client->options.expected_jobs;
    return jobs <= FEW_JOBS ||
           (jobs <= MOST_JOBS_ON_A_GPU && cache_get(client->arena, client->identity.key, &saved));
}

static void remember_kind(const Client *client, const DeviceInfo *info) {
    Blob saved;
    if (client->identity.linger_ms && client->options.expected_jobs > FEW_JOBS && info->type != DEVICE_CPU &&
        !cache_get(client->arena, client->identity.key, &saved))
        cache_put(client->identity.key, "gpu", strlen("gpu"));
}

static Client *client_new(Arena *arena, const GpuOptions *options) {
    Client *client = NEW(arena, Client);
    *client = (Client){.own_arena = arena_new(arena), .options = *options, .opened_ns = clock_ns()};
    client->arena = arena_new(arena);
    client->identity = identity_of_command(client->arena, options->selector);
    client->prefix = arena_printf(client->arena, "%016" PRIx64 "%016" PRIx64 "-", client->identity.key.high,
                                  client->identity.key.low);
    if (client->identity.linger_ms && is_worth_it(client))
        client->folder = folder_open(client->arena, may_start(client));
    return client;
}

static void receive_description(Client *client) {
    Channel *channel = client->describing;
    Blob answer;
    client->describing = NULL;
    if (!await_answer(client, channel, REQUEST_DESCRIPTION, &answer)) {
        client_own_device(client);
        return;
    }
    client_print_chatter(unpack_bytes(&answer));
    DeviceInfo info = unpack_device(client->arena, &answer);
    client->info = arena_copy(client->arena, &info, sizeof info);
    phase_add("driver", arena_printf(client->arena, "reach the resident %s", info.name), client->opened_ns,
              clock_ns());
    if (client->options.chosen)
        client->options.chosen(client->info);
}

static void *open_device(Arena *arena, const GpuOptions *options) {
    Client *client = client_new(arena, options);
    client->describing = client->folder ? ask_any(client, REQUEST_DESCRIPTION) : NULL;
    if (!client->describing)
        client_own_device(client);
    else if (options->chosen)
        receive_description(client);
    return client;
}

static const DeviceInfo *describe(void *device, bool with_formats) {
    Client *client = device;
    if (client->describing)
        receive_description(client);
    if (client->info)
        return client->info;
    const DeviceInfo *info = vulkan_backend.describe(client->own, with_formats);
    if (client->jobs++ == 0)
        remember_kind(client, info);
    return info;
}

// All commands ask the same resident, so that only one holds glslang's built-in functions.
static bool compile(void *device, Arena *arena, const CompilerInput *input, Includer includer,
                    CompilerOutput *output) {
    const Client *client = device;
    Strings names = client->folder ? folder_names(arena, client->folder, client->prefix) : (Strings){0};
    Channel *channel = names.count ? ask(client, arena, names.items[0], REQUEST_COMPILE) : NULL;
    return channel && compile_remotely(channel, arena, input, includer, output);
}

static DeviceInfos list(Arena *arena, const GpuOptions *options) {
    Client *client = client_new(arena, options);
    Blob answer;
    if (!client->folder || !await_answer(client, ask_any(client, REQUEST_LIST), REQUEST_LIST, &answer))
        return vulkan_backend.list(arena, options);
    client_print_chatter(unpack_bytes(&answer));
    DeviceInfos devices = {0};
    while (answer.size) {
        DeviceInfo info = unpack_device(arena, &answer);
        *APPEND(arena, devices) = info;
    }
    return devices;
}

static bool delivers_printf(void *device) {
    (void)device;
    return false;
}

// A resident that loses its device leaves, and the next job finds another.
static bool is_lost(const void *device) {
    const Client *client = device;
    return client->own && vulkan_backend.is_lost(client->own);
}

static bool needs_closing(const void *device) {
    const Client *client = device;
    return client->own && vulkan_backend.needs_closing(client->own);
}

const Backend resident_backend = {.list = list,
                                  .open = open_device,
                                  .describe = describe,
                                  .delivers_printf = delivers_printf,
                                  .is_lost = is_lost,
                                  .needs_closing = needs_closing,
                                  .compile = compile,
                                  .begin = remote_begin,
                                  .adopt = remote_adopt,
                                  .zero = remote_zero,
                                  .write = remote_write,
                                  .write_with = remote_write_with,
                                  .dispatch = remote_dispatch,
                                  .copy = remote_copy,
                                  .swap = remote_swap,
                                  .undo_swaps = remote_undo_swaps,
                                  .read = remote_read,
                                  .read_later = remote_read_later,
                                  .view = remote_view,
                                  .finish = remote_finish,
                                  .time_commands = remote_time_commands};
