// What the files of this folder share, beside the protocol. Each thing belongs to one thread at a time.
#pragma once

#include "protocol.h"

enum { MOST_RESIDENTS = 8, LISTENER_FD = 3 };
#define MILLISECOND ((uint64_t)1000000)

// ---- One end of a connection

typedef struct {
    int socket;
    // A command gives up on a peer that a signal has stopped, and after the deadline if that is not 0.
    pid_t watched;
    uint64_t deadline_ns;
    Text *in;
    size_t taken; // of `in`
    int file;     // the last descriptor that came, or -1
    // Called when frames come while a send is waiting; may be null.
    void (*on_input)(void *context);
    void *context;
} Channel;

// The channel owns the socket, until the arena ends.
Channel *channel_new(Arena *arena, int socket);
void channel_close(Channel *channel);
// These are false if the peer has gone or is given up on. A descriptor, unless it is -1, goes with the bytes.
bool channel_send(Channel *channel, const void *data, size_t size, int file);
// The frame lasts until the channel next receives.
bool channel_receive(Channel *channel, Frame *frame);
// A frame that has come already, if there is one.
bool channel_take(Channel *channel, Frame *frame);
bool process_is_stopped(pid_t pid);
// The process at the other end if it is this user's, else -1.
pid_t trusted_peer(int socket);

// ---- Who may serve whom

typedef struct {
    Hash key;           // equal for commands that would open the same driver in the same way
    uint32_t linger_ms; // 0 if this command can have no resident
} Identity;
Identity identity_of_command(Arena *arena, const char *selector);
// Without the variables that do not count.
char **resident_environment(Arena *arena);

// The files that decide which driver opens, as they were when they were added.
typedef struct {
    Strings paths;
    Hash state;
} DriverFiles;
void driver_files_add_manifests(Arena *arena, DriverFiles *files);
void driver_files_add_libraries(Arena *arena, DriverFiles *files);
bool driver_files_changed(const DriverFiles *files);

// ---- The folder of sockets

typedef struct {
    const char *path;
    int fd;
} Folder;
// Null unless it is this user's alone.
const Folder *folder_open(Arena *arena, bool creates);
// The sockets whose names start with the prefix, in order.
Strings folder_names(Arena *arena, const Folder *folder, const char *prefix);
// Connects and sends the request; null if no resident of this user's is there.
Channel *folder_ask(Arena *arena, const Folder *folder, const char *name, Request request);
// Starts a resident, and gives its socket's name; null if that cannot be done. With `joins`, one that another
// command has just started will do.
const char *folder_start(Arena *arena, const Folder *folder, const char *prefix, const char *selector,
                         uint32_t linger_ms, bool joins);

// ---- In a command

typedef struct {
    Arena *arena;
    GpuOptions options;
    const Folder *folder; // null if it can have no resident
    Identity identity;
    const char *prefix; // of the sockets that serve it
    Channel *describing;
    const DeviceInfo *info;
    uint64_t opened_ns, jobs;
    Arena *own_arena;
    void *own; // a device of vulkan_backend, once one is needed
} Client;

// Starts opening it, unless that has been done.
void *client_own_device(Client *client);
// Tries residents in turn, and starts one if all are busy, until `try_channel` is true. False if it never is.
bool client_find_resident(Client *client, Arena *arena, bool (*try_channel)(void *context, Channel *channel),
                          void *context);
void client_print_chatter(Blob text);

void *remote_begin(Arena *arena, void *device, const Workload *workload, uint64_t *addresses);
void remote_adopt(void *handle, const Workload *workload, uint64_t *addresses);
void remote_zero(void *handle, uint32_t resource);
void remote_write(void *handle, uint32_t resource, Blob bytes);
void remote_write_with(void *handle, Arena *scratch, uint32_t resource, StoreBytes *store, void *context);
void remote_dispatch(void *handle, uint32_t command, const Launch *launch);
void remote_copy(void *handle, uint32_t command);
void remote_swap(void *handle, uint32_t a, uint32_t b);
void remote_undo_swaps(void *handle);
void remote_read(void *handle, uint32_t resource, uint64_t size, TakeBytes *take, void *context);
bool remote_read_later(void *handle, uint32_t resource, uint64_t size, uint8_t *into);
const uint8_t *remote_view(void *handle, uint32_t resource);
void remote_finish(void *handle);
void remote_time_commands(void *handle, ReportTime *report, void *context);

// Closes the channel. False if the resident has not answered.
bool compile_remotely(Channel *channel, Arena *arena, const CompilerInput *input, Includer includer,
                      CompilerOutput *output);

// ---- In a resident

// Serves one run of the compiler. Several threads may do so at once.
void serve_compilation(int socket);
// Takes what has been written to standard error since the last call.
void take_chatter(Text *into);
// Serves one job, until the command closes the socket. Calls `on_lost` before it reports a lost device.
void serve_job(void *device, int socket, void (*on_lost)(void));
