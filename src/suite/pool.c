// The supervisor's side of the workers.
#include "pool.h"
#include "vkrun/platform.h"
#include "vkrun/signals.h"
#include "vkrun/timing.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_WORKERS = 256, POLL_MS = 100, LONG_RUN_NS = 2000000000 };

typedef struct {
    pid_t pid; // 0 while there is no process
    int socket;
    bool busy;
    size_t ticket;
    uint64_t started_ns;
    char *crash_message; // shared with the process, for its crash handler
    Arena *arena;        // for one request
    FileUses uses;
} Worker;

struct Pool {
    Arena *arena;
    const SuiteOptions *options;
    Serve *serve;
    size_t size;
    bool chooses_size;
    Worker workers[MOST_WORKERS];
    const char *device;
    Arena *received; // the last message
};

static void close_pool(void *pool) {
    pool_close(pool);
}

Pool *pool_new(Arena *arena, const SuiteOptions *options, size_t workers, Serve *serve) {
    Pool *pool = NEW(arena, Pool);
    *pool = (Pool){.arena = arena,
                   .options = options,
                   .serve = serve,
                   .size = MIN(MAX(workers, 1), MOST_WORKERS),
                   .chooses_size = workers == 0,
                   .received = arena_new(arena)};
    // A parent that ignores this signal would leave nothing to wait for.
    signal(SIGCHLD, SIG_DFL);
    arena_defer(arena, close_pool, pool);
    return pool;
}

static size_t busy_workers(const Pool *pool) {
    size_t busy = 0;
    for (size_t index = 0; index < pool->size; index++)
        busy += pool->workers[index].busy;
    return busy;
}

bool pool_has_room(const Pool *pool) {
    return busy_workers(pool) < pool->size;
}

bool pool_is_busy(const Pool *pool) {
    return busy_workers(pool) > 0;
}

const char *pool_device(const Pool *pool) {
    return pool->device;
}

static void start_worker(Pool *pool, Worker *worker) {
    int sockets[2];
    if (!worker->crash_message)
        worker->crash_message =
            mmap(NULL, MESSAGE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (worker->crash_message == MAP_FAILED ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0 || (worker->pid = fork()) < 0) {
        *worker = (Worker){0};
        fail(STATUS_RUN, NOWHERE, "cannot start a worker: %s", strerror(errno));
    }
    worker->socket = sockets[0];
    if (worker->pid == 0) {
        for (const Worker *other = pool->workers; other < pool->workers + pool->size; other++)
            if (other->pid || other == worker)
                close(other->socket);
        *worker->crash_message = '\0';
        worker_main(sockets[1], worker->crash_message, pool->options, pool->serve);
    }
    close(sockets[1]);
}

void pool_warm_up(Pool *pool) {
    if (!pool->workers->pid)
        start_worker(pool, pool->workers);
}

// Gives the wait status.
static int reap(Worker *worker) {
    int status = 0;
    close(worker->socket);
    while (waitpid(worker->pid, &status, 0) < 0 && errno == EINTR) {
    }
    worker->pid = 0;
    return status;
}

void pool_submit(Pool *pool, size_t ticket, Blob request) {
    Worker *worker = pool->workers;
    while (worker->busy)
        worker++;
    if (!worker->pid)
        start_worker(pool, worker);
    worker->arena = worker->arena ? worker->arena : arena_new(pool->arena);
    arena_reset(worker->arena);
    worker->uses = (FileUses){0};
    worker->busy = true;
    worker->ticket = ticket;
    worker->started_ns = clock_ns();
    // If the worker has died, pool_wait finds that out.
    message_send(worker->socket, request.data, request.size);
}

static bool report_death(Worker *worker, Reply *reply) {
    int status = reap(worker);
    if (!*worker->crash_message)
        snprintf(worker->crash_message, MESSAGE_SIZE,
                 "vkrun: error: the worker ended without an answer: %s\n",
                 WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited");
    *reply = (Reply){.ticket = worker->ticket,
                     .status = STATUS_RUN,
                     .seconds = (double)(clock_ns() - worker->started_ns) / 1e9,
                     .file = "",
                     .message = worker->crash_message,
                     .printed = "",
                     .uses = worker->uses};
    bool was_busy = worker->busy;
    worker->busy = false;
    return was_busy;
}

// A GPU keeps one worker, as drivers open it for one process at a time. A CPU device gets one a core, as
// small jobs would leave its cores idle.
static void note_device(Pool *pool, Blob message) {
    if (pool->device)
        return;
    bool is_cpu = false;
    UNPACK(&message, is_cpu);
    pool->device = arena_strdup(pool->arena, unpack_string(&message));
    if (pool->chooses_size && is_cpu)
        pool->size = MIN(platform_cores(), MOST_WORKERS);
}

// False if what came is no reply.
static bool receive(Pool *pool, Worker *worker, Reply *reply) {
    Blob message;
    MessageKind kind = MESSAGE_REPLY;
    arena_reset(pool->received);
    if (!message_receive(worker->socket, pool->received, &message))
        return report_death(worker, reply);
    UNPACK(&message, kind);
    if (kind == MESSAGE_DEVICE) {
        note_device(pool, message);
        return false;
    }
    if (kind == MESSAGE_FILE) {
        FileUse use = use_unpack(&message);
        use.path = arena_strdup(worker->arena, use.path);
        *APPEND(worker->arena, worker->uses) = use;
        return false;
    }
    reply_unpack(pool->received, message, reply);
    reply->uses = worker->uses;
    reply->ticket = worker->ticket;
    worker->busy = false;
    if (kind == MESSAGE_LAST_REPLY)
        reap(worker);
    return true;
}

static bool is_outdated(const Worker *worker) {
    if (!worker->busy || clock_ns() - worker->started_ns < LONG_RUN_NS)
        return false;
    EACH (use, worker->uses)
        if (use->role == FILE_READ && use_has_changed(use))
            return true;
    return false;
}

// Without this, a mended shader would wait for the timeout of its endless loop. A short run is left to
// finish, which is faster than opening the device again.
static void stop_outdated(Pool *pool) {
    for (Worker *worker = pool->workers; worker < pool->workers + pool->size; worker++)
        if (is_outdated(worker)) {
            snprintf(worker->crash_message, MESSAGE_SIZE,
                     "vkrun: stopped, because the job or a shader has changed\n");
            kill(worker->pid, SIGTERM);
        }
}

PoolEvent pool_wait(Pool *pool, int input, Reply *reply) {
    if (pool->options->watch)
        stop_outdated(pool);
    struct pollfd waits[MOST_WORKERS + 1];
    size_t count = pool->size;
    for (size_t index = 0; index < count; index++)
        waits[index] =
            (struct pollfd){pool->workers[index].pid ? pool->workers[index].socket : -1, POLLIN, 0};
    waits[count] = (struct pollfd){input, POLLIN, 0};
    if (poll(waits, count + 1, POLL_MS) <= 0 || interruption())
        return POOL_NOTHING;
    for (size_t index = 0; index < count; index++)
        if (waits[index].revents && receive(pool, &pool->workers[index], reply))
            return POOL_REPLY;
    return waits[count].revents ? POOL_INPUT : POOL_NOTHING;
}

void pool_close(Pool *pool) {
    Worker *end = pool->workers + pool->size;
    for (Worker *worker = pool->workers; worker < end; worker++) {
        if (worker->pid && (worker->busy || interruption()))
            kill(worker->pid, SIGTERM);
        if (worker->pid)
            shutdown(worker->socket, SHUT_WR);
    }
    for (Worker *worker = pool->workers; worker < end; worker++)
        if (worker->pid)
            reap(worker);
}
