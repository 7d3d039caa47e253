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
// The greeting is sent by the thread that opens the device.
static pthread_mutex_t sending = PTHREAD_MUTEX_INITIALIZER;

static void send_frame(Frame frame, const char *const parts[PARTS]) {
    for (size_t part = 0; part < PARTS; part++)
        frame.sizes[part] = strlen(parts[part]) + 1;
    pthread_mutex_lock(&sending);
    bool sent = write_fully(supervisor, &frame, sizeof frame);
    for (size_t part = 0; part < PARTS && sent; part++)
        sent = write_fully(supervisor, parts[part], frame.sizes[part]);
    pthread_mutex_unlock(&sending);
    if (!sent)
        _exit(STATUS_RUN);
}

static void greet(const DeviceInfo *device) {
    send_frame((Frame){.is_greeting = true, .is_cpu = device->type == DEVICE_CPU},
               (const char *[]){"", device->name, ""});
}

typedef struct {
    Serve *serve;
    const void *context;
    Workshop workshop;
    Arena *arena; // for one request
    Blob request;
    Outcome outcome;
    Text *printed;
} Worker;

static void serve_request(void *argument) {
    Worker *worker = argument;
    worker->serve(worker->context, &worker->workshop, worker->arena, worker->request, &worker->outcome,
                  worker->printed);
}

static void ask_for_devices(void *argument) {
    const Workshop *workshop = argument;
    session_device(workshop->session);
    if (workshop->second)
        session_device(workshop->second);
}

static bool is_lost(const Workshop *workshop) {
    return session_is_lost(workshop->session) || (workshop->second && session_is_lost(workshop->second));
}

static void answer(Worker *worker) {
    uint64_t start = clock_ns();
    Outcome *outcome = &worker->outcome;
    *outcome = (Outcome){.message = text_new(worker->arena)};
    worker->printed = text_new(worker->arena);
    Failure failure;
    if (!attempt(serve_request, worker, &failure))
        outcome_add(worker->arena, outcome, &failure);
    Frame frame = {.status = outcome->status,
                   .seconds = (double)(clock_ns() - start) / 1e9,
                   .line = outcome->line,
                   .is_last = is_lost(&worker->workshop)};
    frame.has_no_device =
        outcome->status == STATUS_DEVICE && !attempt(ask_for_devices, &worker->workshop, &failure);
    send_frame(frame, (const char *[]){outcome->file ? outcome->file : "",
                                       frame.has_no_device ? failure.message : text_string(outcome->message),
                                       text_string(worker->printed)});
    if (frame.is_last)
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

void worker_main(int socket, char *last_words, const GpuOptions *gpu, Serve *serve, const void *context) {
    leave_terminal_and_input();
    crash_report_into(last_words);
    supervisor = socket;
    Arena *arena = arena_new(NULL);
    GpuOptions options = *gpu;
    options.chosen = greet;
    Worker worker = {.serve = serve, .context = context, .workshop = {.arena = arena_new(arena)}};
    worker.workshop.session = session_open(worker.workshop.arena, &options);
    worker.arena = arena_new(arena);
    for (size_t size = 0; read_fully(socket, &size, sizeof size) == sizeof size;) {
        uint8_t *request = arena_alloc(worker.arena, size + 1);
        worker.request = (Blob){.data = request, .size = read_fully(socket, request, size)};
        answer(&worker);
        arena_reset(worker.arena);
        session_tidy(worker.workshop.session);
        if (worker.workshop.second)
            session_tidy(worker.workshop.second);
    }
    end_process(arena, session_needs_closing(worker.workshop.session), STATUS_OK);
}
