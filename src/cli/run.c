#include "cli.h"

#include <unistd.h>

static void report_run(void *context, Status status, const char *message) {
    const Invocation *invocation = context;
    if (status != STATUS_SKIP || !given(invocation, OPTION_QUIET))
        write_fully(STDERR_FILENO, message, strlen(message));
    say_watching(invocation, status);
}

static Status watch(Invocation *invocation) {
    check_watch(invocation);
    if (!given(invocation, OPTION_EACH))
        file_read(invocation->arena, invocation->operands.items[0], JOB_MAX_BYTES, NOWHERE);
    watch_job(invocation->arena, suite_options_of(invocation), report_run, invocation);
    return STATUS_OK;
}

Status command_run(Invocation *invocation) {
    if (given(invocation, OPTION_WATCH))
        return watch(invocation);
    Arena *arena = invocation->arena;
    const char *path = invocation->operands.items[0];
    Overrides *overrides = NEW(arena, Overrides);
    *overrides = overrides_of(invocation);
    GpuOptions gpu = gpu_options_of(invocation);
    Session *session = open_session(invocation, &gpu);
    uint64_t start = clock_ns();
    RunRequest *request = NEW(arena, RunRequest);
    *request = (RunRequest){.job = job_to_run(arena, path, overrides),
                            .overrides = overrides,
                            .inputs = inputs_for(arena, path),
                            .traced = given(invocation, OPTION_TRACE),
                            .is_last = true};
    request->inputs->files = invocation->files;
    protect_from_trace(invocation, request->job, overrides);
    phase_end("read the job", start);
    Outcome outcome = run_job(session, arena, request);
    if (outcome.status != STATUS_SKIP || !given(invocation, OPTION_QUIET))
        print_error_text(outcome.message);
    return outcome.status;
}
