#include "cli.h"

Status command_run(Invocation *invocation) {
    Arena *arena = invocation->arena;
    const char *path = invocation->operands.items[0];
    Overrides *overrides = NEW(arena, Overrides);
    *overrides = overrides_of(invocation);
    GpuOptions gpu = gpu_options_of(invocation);
    Session *session = open_session(invocation, &gpu);
    uint64_t start = clock_ns();
    RunRequest *request = NEW(arena, RunRequest);
    *request = (RunRequest){.job = job_read(arena, path),
                            .overrides = overrides,
                            .inputs = inputs_for(arena, path),
                            .traced = given(invocation, OPTION_TRACE),
                            .is_last = true};
    phase_end("read the job", start);
    Outcome outcome = run_job(session, arena, request);
    if (outcome.status != STATUS_SKIP || !given(invocation, OPTION_QUIET))
        print_error_text(outcome.message);
    return outcome.status;
}
