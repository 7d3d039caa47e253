// Worker processes, each with its own open device, and the messages to and from them. A pool belongs to one
// thread, in a process that has no other, since it forks.
#pragma once

#include "vkrun/pack.h"
#include "vkrun/suite.h"

#include <sys/types.h>

// The job that a worker read last. The tests of a long matrix would else each read all of it again.
typedef struct {
    Arena *arena;
    const char *path;
    const Job *job;
    FileUses uses; // the job and those that it extends
} LastJob;

// A worker's open devices, and what else it keeps between requests.
typedef struct {
    Arena *arena; // for the life of the worker
    Session *first;
    Session *second; // for --against
    LastJob last_job;
} Sessions;

// One request, in its worker.
typedef struct {
    const SuiteOptions *options;
    Sessions *sessions;
    Arena *arena;
    Blob request;
    Inputs *inputs;
    Outcome outcome;
    Text *printed;
} Service;
// Runs in a worker. It may fail, and then that is the outcome.
typedef void Serve(Service *service);
// Keeps a pipe that nobody opens from holding the job up for longer than its timeout. The job may be null.
void limit_waiting(Arena *arena, const Job *job, const Overrides *overrides);

typedef struct {
    size_t ticket;
    Status status;
    bool has_no_device;
    double seconds;
    size_t line;
    // These last until the pool is next used.
    const char *file, *message, *printed;
    Strings failed_goldens;
    Findings findings;
    Coverage coverage;
    PendingFiles pending;
    FileUses uses; // if the options track files; also of a worker that died
} Reply;

// With `workers` 0, there is one for a GPU and one a core for a CPU device.
Pool *pool_new(Arena *arena, const SuiteOptions *options, size_t workers, Serve *serve);
bool pool_has_room(const Pool *pool);
bool pool_is_busy(const Pool *pool);
// Starts a worker ahead of the first request, so that its device opens meanwhile.
void pool_warm_up(Pool *pool);
void pool_submit(Pool *pool, size_t ticket, Blob request);
typedef enum { POOL_REPLY, POOL_INPUT, POOL_NOTHING } PoolEvent;
// Waits a short while for a reply, or for `input` to be readable, if that is not negative.
PoolEvent pool_wait(Pool *pool, int input, Reply *reply);
// Null until a worker has chosen it.
const char *pool_device(const Pool *pool);
// Ends every worker; those that are busy at once.
void pool_close(Pool *pool);

// Fails if the reply says that there is no device, since every other request would get the same.
void reply_check_device(const Reply *reply);

// Whether a file that was read is no longer as it was then.
bool use_has_changed(const FileUse *use);

// ---- Between pool.c and worker.c

// Each message is its size and then its packed values, the first of which is its kind.
typedef enum { MESSAGE_DEVICE, MESSAGE_FILE, MESSAGE_REPLY, MESSAGE_LAST_REPLY } MessageKind;
bool message_send(int socket, const void *data, size_t size);
// False if the other process has gone.
bool message_receive(int socket, Arena *arena, Blob *message);
// All but `uses`, each of which has had a message of its own.
void reply_pack(Text *out, const Reply *reply);
void reply_unpack(Arena *arena, Blob in, Reply *reply);
void pending_pack(Text *out, const PendingFiles *files);
PendingFiles pending_unpack(Arena *arena, Blob *in);
void use_pack(Text *out, const FileUse *use);
FileUse use_unpack(Blob *in);

_Noreturn void worker_main(int socket, char *crash_message, const SuiteOptions *options, Serve *serve);
