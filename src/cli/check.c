#include "cli.h"

typedef struct {
    Invocation *invocation;
    const DeviceInfo *profile;
    Shaders *shaders;
    Arena *job_arena, *case_arena;
    Overrides common;
    const char *path;
    const Job *job;
    Inputs *inputs;
    Settings axes;
    Status worst;
    size_t passed;
} Checker;

static void read_job(void *context) {
    Checker *checker = context;
    checker->job = job_to_run(checker->job_arena, checker->path, &checker->common);
    job_case_count(checker->job, &checker->common.parameters);
}

static void check_case(void *context) {
    Checker *checker = context;
    Overrides overrides = overrides_for_case(checker->case_arena, &checker->common, &checker->axes);
    // Each case is a run of its own, whose outputs meet no other's.
    checker->inputs->files = files_new(checker->case_arena);
    files_observe(checker->inputs->files);
    check_job(checker->invocation->session, checker->profile, checker->shaders, checker->case_arena,
              &(RunRequest){.job = checker->job, .overrides = &overrides, .inputs = checker->inputs});
}

// A job that is wrong outranks one that does not fit, and a skip counts only if nothing else happened.
static bool try_part(Checker *checker, void (*part)(void *)) {
    Failure failure;
    if (attempt(part, checker, &failure))
        return true;
    Text *text = text_new(checker->case_arena);
    text_add(text, failure.message);
    if (checker->axes.count)
        text_printf(text, "  in %s\n", job_case_name(checker->case_arena, checker->path, &checker->axes));
    print_error_text(text);
    checker->worst = checker->worst ? MIN(checker->worst, failure.status) : failure.status;
    return false;
}

static void check_file(Checker *checker) {
    checker->axes = (Settings){0};
    checker->inputs = inputs_for(checker->job_arena, checker->path);
    checker->inputs->spares_stream = true;
    size_t cases =
        try_part(checker, read_job) ? job_case_count(checker->job, &checker->common.parameters) : 0;
    for (size_t index = 0; index < cases; index++) {
        checker->axes = job_case(checker->case_arena, checker->job, &checker->common.parameters, index);
        checker->passed += try_part(checker, check_case);
        arena_reset(checker->case_arena);
    }
    arena_reset(checker->job_arena);
}

Status command_check(Invocation *invocation) {
    Arena *arena = invocation->arena;
    GpuOptions gpu = gpu_options_of(invocation);
    gpu.describe_only = true;
    Checker checker = {.invocation = invocation, .common = overrides_of(invocation)};
    if (given(invocation, OPTION_PROFILE)) {
        // VKRUN_DEVICE chooses among the devices of this machine, not among those of another.
        checker.profile = device_of_profile(arena, value_of(invocation, OPTION_PROFILE),
                                            value_of(invocation, OPTION_DEVICE));
        checker.shaders = shaders_new(arena);
    } else {
        open_session(invocation, &gpu);
    }
    checker.job_arena = arena_new(arena);
    checker.case_arena = arena_new(arena);
    EACH (path, invocation->operands) {
        checker.path = *path;
        check_file(&checker);
    }
    return checker.worst == STATUS_SKIP && checker.passed ? STATUS_OK : checker.worst;
}
