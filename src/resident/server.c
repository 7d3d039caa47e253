// A resident's life. One thread opens the device and runs jobs on it, one at a time, since a job that crashes
// or loses the device must reach no other. Each run of the compiler gets a thread too. The main thread
// answers all else, keeps the queue, and ends the process when it is idle or when work goes on after its
// command has gone.
#include "internal.h"
#include "vkrun/cache.h"
#include "vkrun/platform.h"
#include "vkrun/signals.h"
#include "vkrun/thread.h"
#include "vkrun/timing.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MOST_VISITORS = 256, MOST_COMPILATIONS = 32, REST_AFTER_MS = 100, CLOSING_PATIENCE_S = 10 };
// How long work may take to wind up after its command has gone, and a visitor to say what it wants.
#define WIND_UP_NS (500 * MILLISECOND)
#define REQUEST_PATIENCE_NS (5000 * MILLISECOND)

// What the others tell the main thread. That sends the device's thread a job's socket, or ORDER_CLOSE.
typedef enum { EVENT_DESCRIBED, EVENT_READY, EVENT_FAILED, EVENT_COMPILED } Event;
enum { ORDER_CLOSE = -1 };

typedef struct {
    Arena *arena; // holds this, and the thread
    int socket, to_main;
    atomic_bool has_ended;
} Compiling;

typedef struct {
    int socket; // -1 once it has been dealt with
    bool has_request;
    Request request;
    uint64_t since_ns;
    Compiling *compiling; // or null
    uint64_t left_ns;     // when its command went while that was going on, or 0
} Visitor;

typedef struct {
    // These do not change once the device is described.
    const char *selector;
    int to_main, to_device; // the two ends of a socket pair
    void *device;
    const char *device_name;
    Text *opening_chatter, *description;
    DriverFiles files;

    // The rest is the main thread's.
    Arena *arena;
    Text *list, *out;
    enum { LOADING, OPENING, IDLE, BUSY } state;
    bool is_leaving;
    uint32_t linger_ms;
    uint64_t started_ns, opened_ns, used_ns, jobs;
    int job_socket; // a copy, by which the end of the job's command is seen
    uint64_t job_since_ns, job_left_ns;
    Visitor visitors[MOST_VISITORS];
    size_t visitor_count, compilations;
} Resident;

static const char *socket_path;

// No command finds this resident from now on.
static void withdraw(void) {
    unlink(socket_path);
}

static _Noreturn void leave_now(void) {
    withdraw();
    _exit(0);
}

static void tell(int to_main, Event event) {
    write_fully(to_main, &event, sizeof event);
}

// ---- The other threads

static void compiling_thread(void *context) {
    Compiling *compiling = context;
    serve_compilation(compiling->socket);
    atomic_store(&compiling->has_ended, true);
    tell(compiling->to_main, EVENT_COMPILED);
}

static void describe_device(Arena *arena, Resident *resident) {
    driver_files_add_manifests(arena, &resident->files);
    // The logical device is made afterwards, while the command that waits for this plans its job.
    resident->device =
        vulkan_backend.open(arena, &(GpuOptions){.selector = resident->selector, .describe_only = true});
    const DeviceInfo *info = vulkan_backend.describe(resident->device, true);
    driver_files_add_libraries(arena, &resident->files);
    resident->device_name = info->name;
    resident->opening_chatter = text_new(arena);
    resident->description = text_new(arena);
    take_chatter(resident->opening_chatter);
    pack_bytes(resident->description, resident->opening_chatter->data, resident->opening_chatter->size);
    pack_device(resident->description, info);
}

static void make_logical_device(Arena *scratch, void *device) {
    vulkan_backend.begin(scratch, device, NEW(scratch, Workload), NULL);
}

// Memory is given back only once no job has followed at once.
static int await_order(const Resident *resident) {
    if (poll(&(struct pollfd){resident->to_main, POLLIN, 0}, 1, REST_AFTER_MS) == 0) {
        vulkan_rest(resident->device);
        platform_trim_heap();
    }
    int order = ORDER_CLOSE;
    read_fully(resident->to_main, &order, sizeof order);
    return order;
}

static void run_device(void *context) {
    Resident *resident = context;
    Arena *arena = arena_new(NULL);
    describe_device(arena, resident);
    tell(resident->to_main, EVENT_DESCRIBED);
    with_scratch(make_logical_device, resident->device);
    tell(resident->to_main, EVENT_READY);
    for (int order = await_order(resident); order != ORDER_CLOSE; order = await_order(resident)) {
        serve_job(resident->device, order, withdraw);
        if (vulkan_backend.is_lost(resident->device))
            leave_now();
        tell(resident->to_main, EVENT_READY);
    }
    hang_alarm(CLOSING_PATIENCE_S, "the driver hung");
    end_process(arena, vulkan_backend.needs_closing(resident->device), STATUS_OK);
}

static void device_thread(void *context) {
    Resident *resident = context;
    Failure failure;
    attempt(run_device, resident, &failure);
    tell(resident->to_main, EVENT_FAILED);
}

// ---- The main thread

static void dismiss(Visitor *visitor) {
    close(visitor->socket);
    visitor->socket = -1;
}

// The socket's buffer is made large enough, so that a visitor that does not read holds up no other.
static void answer(Resident *resident, Visitor *visitor, FrameKind kind, const Text *payload) {
    Text *out = resident->out;
    out->size = 0;
    frame_add(out, kind, payload ? payload->data : "", payload ? payload->size : 0);
    if (out->size > LARGEST_INLINE / 2)
        setsockopt(visitor->socket, SOL_SOCKET, SO_SNDBUF, &(int){(int)MIN(out->size, INT32_MAX)},
                   sizeof(int));
    send(visitor->socket, out->data, out->size, MSG_DONTWAIT | MSG_NOSIGNAL);
    dismiss(visitor);
}

static void answer_status(Arena *scratch, Resident *resident, Visitor *visitor) {
    Text *status = text_new(scratch);
    int64_t pid = getpid();
    PACK(status, pid);
    PACK(status, resident->jobs);
    text_add(status, resident->device_name);
    answer(resident, visitor, REPLY_DONE, status);
}

static const Text *device_list(Resident *resident) {
    if (!resident->list) {
        resident->list = text_new(resident->arena);
        pack_bytes(resident->list, resident->opening_chatter->data, resident->opening_chatter->size);
        DeviceInfos devices = vulkan_list_beside(resident->arena, resident->device);
        EACH (device, devices)
            pack_device(resident->list, device);
    }
    return resident->list;
}

static void start_job(Resident *resident, Visitor *visitor) {
    int copy = fcntl(visitor->socket, F_DUPFD_CLOEXEC, 0);
    if (copy < 0) {
        dismiss(visitor);
        return;
    }
    resident->state = BUSY;
    resident->jobs++;
    resident->job_socket = copy;
    resident->job_since_ns = clock_ns();
    write_fully(resident->to_device, &visitor->socket, sizeof visitor->socket);
    visitor->socket = -1;
}

static void start_compiling(Resident *resident, Visitor *visitor) {
    if (resident->compilations == MOST_COMPILATIONS) {
        dismiss(visitor);
        return;
    }
    Arena *arena = arena_new(NULL);
    visitor->compiling = NEW(arena, Compiling);
    *visitor->compiling =
        (Compiling){.arena = arena, .socket = visitor->socket, .to_main = resident->to_main};
    resident->compilations++;
    task_start(arena, compiling_thread, visitor->compiling);
}

// When a visitor has waited, or the current job has run, as long as opening took, another device is the
// quicker way.
static uint64_t patience_ends_ns(const Resident *resident, const Visitor *visitor) {
    if (!visitor->has_request)
        return visitor->since_ns + REQUEST_PATIENCE_NS;
    if (visitor->left_ns)
        return visitor->left_ns + WIND_UP_NS;
    if (resident->state != BUSY || visitor->compiling)
        return UINT64_MAX;
    uint64_t since = MIN(MAX(visitor->since_ns, resident->opened_ns), resident->job_since_ns);
    return since + (resident->opened_ns - resident->started_ns);
}

static void consider_job(Resident *resident, Visitor *visitor) {
    if (resident->state == IDLE)
        start_job(resident, visitor);
    else if (visitor->request.kind == REQUEST_JOB_IF_IDLE ||
             clock_ns() >= patience_ends_ns(resident, visitor))
        answer(resident, visitor, REPLY_BUSY, NULL);
}

// Only the end of the process stops the compiler.
static void consider_compiling(Resident *resident, Visitor *visitor) {
    if (atomic_load(&visitor->compiling->has_ended)) {
        arena_free(visitor->compiling->arena);
        resident->compilations--;
        resident->used_ns = clock_ns();
        dismiss(visitor);
    } else if (clock_ns() >= patience_ends_ns(resident, visitor)) {
        leave_now();
    } else if (!visitor->left_ns && poll(&(struct pollfd){visitor->socket, POLLRDHUP, 0}, 1, 0) > 0) {
        visitor->left_ns = clock_ns();
    }
}

static bool is_idle(const Resident *resident) {
    return resident->state == IDLE && !resident->compilations;
}

static void begin_leaving(Resident *resident) {
    withdraw();
    resident->is_leaving = true;
}

// The visitor's socket stays open, and its end tells that this process has gone. A job that is running is
// repeated by its command.
static void consider_stop(Resident *resident, Visitor *visitor) {
    if (visitor->request.kind == REQUEST_STOP && !is_idle(resident))
        leave_now();
    bool agrees = is_idle(resident);
    if (agrees)
        begin_leaving(resident);
    if (visitor->request.kind == REQUEST_STOP)
        visitor->socket = -1;
    else
        answer(resident, visitor, agrees ? REPLY_DONE : REPLY_BUSY, NULL);
}

static void consider(Arena *scratch, Resident *resident, Visitor *visitor) {
    uint32_t kind = visitor->request.kind;
    if (kind == REQUEST_STOP || kind == REQUEST_STOP_IF_IDLE) {
        consider_stop(resident, visitor);
        return;
    }
    if (resident->state == LOADING) {
        if (kind == REQUEST_COMPILE)
            start_compiling(resident, visitor);
        return;
    }
    if (kind == REQUEST_STATUS) {
        answer_status(scratch, resident, visitor);
        return;
    }
    resident->linger_ms = visitor->request.linger_ms;
    resident->used_ns = clock_ns();
    // A job's command has asked for the description before.
    bool is_job = kind == REQUEST_JOB || kind == REQUEST_JOB_IF_IDLE;
    if (!is_job && driver_files_changed(&resident->files))
        begin_leaving(resident);
    if (resident->is_leaving || kind > REQUEST_JOB_IF_IDLE)
        dismiss(visitor);
    else if (kind == REQUEST_DESCRIPTION || kind == REQUEST_LIST)
        answer(resident, visitor, REPLY_DONE,
               kind == REQUEST_LIST ? device_list(resident) : resident->description);
    else if (kind == REQUEST_COMPILE)
        start_compiling(resident, visitor);
    else
        consider_job(resident, visitor);
}

// A request is so small that it comes whole or not at all.
static void read_request(Resident *resident, Visitor *visitor) {
    ssize_t size = recv(visitor->socket, &visitor->request, sizeof visitor->request, MSG_DONTWAIT);
    visitor->has_request = size == sizeof visitor->request;
    if (!visitor->has_request &&
        (size >= 0 || errno != EAGAIN || clock_ns() >= patience_ends_ns(resident, visitor)))
        dismiss(visitor);
}

static void admit_visitors(Resident *resident) {
    while (resident->visitor_count < MOST_VISITORS) {
        int socket = accept4(LISTENER_FD, NULL, NULL, SOCK_CLOEXEC);
        if (socket < 0 && errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
            leave_now();
        if (socket < 0)
            return;
        if (trusted_peer(socket) < 0)
            close(socket);
        else
            resident->visitors[resident->visitor_count++] =
                (Visitor){.socket = socket, .since_ns = clock_ns()};
    }
}

static void serve_visitors(Arena *scratch, void *context) {
    Resident *resident = context;
    size_t kept = 0;
    for (Visitor *visitor = resident->visitors; visitor < resident->visitors + resident->visitor_count;
         visitor++) {
        if (!visitor->has_request)
            read_request(resident, visitor);
        if (visitor->compiling)
            consider_compiling(resident, visitor);
        else if (visitor->has_request)
            consider(scratch, resident, visitor);
        if (visitor->socket >= 0)
            resident->visitors[kept++] = *visitor;
    }
    resident->visitor_count = kept;
}

// The commands that wait are told to open a device themselves, and so learn the reason first hand.
static _Noreturn void refuse_all(Resident *resident) {
    withdraw();
    admit_visitors(resident);
    for (size_t index = 0; index < resident->visitor_count; index++)
        if (!resident->visitors[index].compiling)
            answer(resident, &resident->visitors[index], REPLY_BUSY, NULL);
    _exit(0);
}

static void take_event(Resident *resident) {
    Event event = EVENT_FAILED;
    read_fully(resident->to_device, &event, sizeof event);
    if (event == EVENT_FAILED)
        refuse_all(resident);
    if (event == EVENT_COMPILED)
        return;
    resident->used_ns = clock_ns();
    resident->opened_ns = resident->state == BUSY ? resident->opened_ns : resident->used_ns;
    resident->state = event == EVENT_DESCRIBED ? OPENING : IDLE;
    if (resident->job_socket >= 0)
        close(resident->job_socket);
    resident->job_socket = -1;
    resident->job_left_ns = 0;
}

static uint64_t idle_ends_ns(const Resident *resident) {
    return is_idle(resident) ? resident->used_ns + resident->linger_ms * MILLISECOND : UINT64_MAX;
}

static void await_change(Resident *resident) {
    struct pollfd waited[3 + MOST_VISITORS] = {
        {resident->to_device, POLLIN, 0},
        {resident->job_left_ns ? -1 : resident->job_socket, POLLRDHUP, 0},
        {resident->visitor_count < MOST_VISITORS ? LISTENER_FD : -1, POLLIN, 0}};
    nfds_t count = 3;
    uint64_t until = resident->job_left_ns ? resident->job_left_ns + WIND_UP_NS : idle_ends_ns(resident);
    for (const Visitor *visitor = resident->visitors; visitor < resident->visitors + resident->visitor_count;
         visitor++) {
        until = MIN(until, patience_ends_ns(resident, visitor));
        if (!visitor->has_request)
            waited[count++] = (struct pollfd){visitor->socket, POLLIN, 0};
        else if (visitor->compiling && !visitor->left_ns)
            waited[count++] = (struct pollfd){visitor->socket, POLLRDHUP, 0};
    }
    poll(waited, count, (int)MIN(ceil_div(until - MIN(until, clock_ns()), MILLISECOND), INT32_MAX));
    if (waited[1].revents)
        resident->job_left_ns = clock_ns();
    if (waited[0].revents)
        take_event(resident);
    if (waited[2].revents)
        admit_visitors(resident);
}

static void live(void *context) {
    Resident *resident = context;
    task_start(resident->arena, device_thread, resident);
    while (!is_idle(resident) || !resident->is_leaving) {
        await_change(resident);
        with_scratch(serve_visitors, resident);
        // Only the end of the process stops work that a device has begun.
        if (resident->job_left_ns && clock_ns() >= resident->job_left_ns + WIND_UP_NS)
            leave_now();
        if (clock_ns() >= idle_ends_ns(resident))
            begin_leaving(resident);
    }
    close(LISTENER_FD);
    for (size_t index = 0; index < resident->visitor_count; index++)
        dismiss(&resident->visitors[index]);
    write_fully(resident->to_device, &(int){ORDER_CLOSE}, sizeof(int));
    for (;;)
        pause();
}

// The arguments are the socket's path, the time to linger, and perhaps the selector.
void resident_main(int count, char **arguments) {
    static Resident resident;
    int pair[2];
    int chatter = memfd_create("vkrun", 0);
    // Listening again makes this process, not the one that started it, the peer of those who connect.
    if (count < 3 || listen(LISTENER_FD, SOMAXCONN) != 0 || chatter < 0 ||
        fcntl(chatter, F_SETFL, O_APPEND) != 0 || dup2(chatter, STDERR_FILENO) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        _exit(STATUS_INPUT);
    prctl(PR_SET_NAME, RESIDENT_NAME);
    socket_path = arguments[1];
    signals_install();
    cache_enable();
    resident = (Resident){.selector = arguments[3],
                          .to_main = pair[0],
                          .to_device = pair[1],
                          .arena = arena_new(NULL),
                          .linger_ms = (uint32_t)strtoul(arguments[2], NULL, 10),
                          .started_ns = clock_ns(),
                          .job_socket = -1};
    resident.out = text_new(resident.arena);
    Failure failure;
    attempt(live, &resident, &failure);
    leave_now();
}
