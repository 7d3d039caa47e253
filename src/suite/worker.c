// A worker's life: answer requests until the supervisor closes the socket, or the device is lost.
#include "pool.h"
#include "vkrun/platform.h"
#include "vkrun/signals.h"
#include "vkrun/timing.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static int supervisor;
// The thread that opens the device sends its name, perhaps while the main thread sends a reply.
static pthread_mutex_t sending = PTHREAD_MUTEX_INITIALIZER;

static void send_to_supervisor(const Text *message) {
    pthread_mutex_lock(&sending);
    bool sent = message_send(supervisor, message->data, message->size);
    pthread_mutex_unlock(&sending);
    if (!sent)
        _exit(STATUS_RUN);
}

static Text *message_new(Arena *arena, MessageKind kind) {
    Text *message = text_new(arena);
    PACK(message, kind);
    return message;
}

static void send_device(const DeviceInfo *device) {
    Arena *arena = arena_new(NULL);
    Text *message = message_new(arena, MESSAGE_DEVICE);
    bool is_cpu = device->type == DEVICE_CPU;
    PACK(message, is_cpu);
    pack_string(message, device->name);
    send_to_supervisor(message);
    arena_free(arena);
}

// Each is sent at once, so that the supervisor knows of it even if the job then crashes the driver.
static void send_use(void *arena, const FileUse *use) {
    Text *message = message_new(arena, MESSAGE_FILE);
    use_pack(message, use);
    send_to_supervisor(message);
}

typedef struct {
    Arena *arena;
    const Job *job;
    const Overrides *overrides;
} Limit;

static void limit_by_job(void *argument) {
    const Limit *limit = argument;
    const Scope *parameters = job_parameters(limit->arena, limit->job, &limit->overrides->parameters);
    file_limit_waiting(job_timeout(limit->job, limit->overrides, parameters));
}

// A timeout that follows from the size of a resource is not known before that resource is read.
void limit_waiting(Arena *arena, const Job *job, const Overrides *overrides) {
    Failure ignored;
    if (!job || !attempt(limit_by_job, &(Limit){arena, job, overrides}, &ignored))
        file_limit_waiting(job_timeout(&(Job){0}, overrides, NULL));
}

typedef struct {
    Serve *serve;
    GpuOptions gpu;
    Sessions sessions;
    Service service;
} Worker;

static void serve_request(void *argument) {
    Worker *worker = argument;
    Service *service = &worker->service;
    service->inputs = NEW(service->arena, Inputs);
    *service->inputs = (Inputs){.arena = service->arena, .files = files_new(service->arena)};
    files_observe(service->inputs->files);
    if (service->options->tracks_files)
        files_listen(service->inputs->files, send_use, service->arena);
    limit_waiting(service->arena, NULL, &service->options->overrides);
    worker->serve(service);
}

static void ask_for_devices(void *argument) {
    const Sessions *sessions = argument;
    session_device(sessions->first);
    if (sessions->second)
        session_device(sessions->second);
}

static bool is_lost(const Sessions *sessions) {
    return session_is_lost(sessions->first) || (sessions->second && session_is_lost(sessions->second));
}

static void answer(Worker *worker) {
    uint64_t start = clock_ns();
    Outcome *outcome = &worker->service.outcome;
    *outcome = (Outcome){.message = text_new(worker->service.arena)};
    worker->service.printed = text_new(worker->service.arena);
    Failure failure;
    if (!attempt(serve_request, worker, &failure))
        outcome_add(worker->service.arena, outcome, &failure);
    Reply reply = {.status = outcome->status,
                   .seconds = (double)(clock_ns() - start) / 1e9,
                   .line = outcome->line,
                   .file = outcome->file ? outcome->file : "",
                   .failed_goldens = outcome->failed_goldens,
                   .pending = outcome->pending,
                   .findings = outcome->findings,
                   .coverage = outcome->coverage,
                   .printed = text_string(worker->service.printed)};
    bool is_last = is_lost(&worker->sessions);
    reply.has_no_device =
        outcome->status == STATUS_DEVICE && !attempt(ask_for_devices, &worker->sessions, &failure);
    reply.message = reply.has_no_device ? failure.message : text_string(outcome->message);
    Text *message = message_new(worker->service.arena, is_last ? MESSAGE_LAST_REPLY : MESSAGE_REPLY);
    reply_pack(message, &reply);
    send_to_supervisor(message);
    if (is_last)
        _exit(STATUS_RUN);
}

static void leave_terminal_and_input(void) {
    platform_end_with_parent();
    signals_install();
    // Ctrl-C reaches the whole process group, and it is the supervisor's to act on.
    signal(SIGINT, SIG_IGN);
    progress_disable();
    int null = open("/dev/null", O_RDONLY);
    dup2(null, STDIN_FILENO);
    close(null);
}

static void answer_all(void *argument) {
    Worker *worker = argument;
    Arena *arena = arena_new(NULL);
    worker->sessions.arena = arena_new(arena);
    worker->sessions.first = session_open(worker->sessions.arena, &worker->gpu);
    worker->service.arena = arena_new(arena);
    while (message_receive(supervisor, worker->service.arena, &worker->service.request)) {
        answer(worker);
        arena_reset(worker->service.arena);
        session_tidy(worker->sessions.first);
        if (worker->sessions.second)
            session_tidy(worker->sessions.second);
    }
    end_process(arena, session_needs_closing(worker->sessions.first), STATUS_OK);
}

void worker_main(int socket, char *crash_message, const SuiteOptions *options, Serve *serve) {
    leave_terminal_and_input();
    crash_report_into(crash_message);
    supervisor = socket;
    Worker worker = {
        .serve = serve, .gpu = options->gpu, .service = {.options = options, .sessions = &worker.sessions}};
    worker.gpu.chosen = send_device;
    // The fork has copied the supervisor's attempts. A failure that reached one of them would run the
    // supervisor's clean-up in this process, which ends the other workers.
    Failure failure;
    attempt(answer_all, &worker, &failure);
    memcpy(crash_message, failure.message, MESSAGE_SIZE);
    _exit(STATUS_RUN);
}
