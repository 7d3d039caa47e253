#include "cli.h"

enum { DEFAULT_MAX_SLOWDOWN = 10 };

// A case is known by its matrix values and by what -s sets besides.
static Settings identity_of(Arena *arena, const Overrides *overrides) {
    Settings settings = {0};
    EACH (setting, overrides->parameters)
        if (!setting_value(&settings, setting->name))
            *APPEND(arena, settings) =
                (Setting){setting->name, setting_value(&overrides->parameters, setting->name)};
    return settings;
}

// A case that does not fit the device is only listed. Any other failure is printed at once, and all but a
// failed expectation end the sweep.
static BenchCases run_cases(Invocation *invocation, Session *session, Status *status) {
    Arena *arena = invocation->arena;
    const char *path = invocation->operands.items[0];
    Overrides common = overrides_of(invocation);
    const Job *job = job_to_run(arena, path, &common);
    Inputs *inputs = inputs_for(arena, path);
    inputs->files = invocation->files;
    BenchCases cases = {0};
    for (size_t index = 0; index < job_case_count(job, &common.parameters) && *status <= STATUS_MISMATCH;
         index++) {
        Settings axes = job_case(arena, job, &common.parameters, index);
        Overrides overrides = overrides_for_case(arena, &common, &axes);
        protect_from_trace(invocation, job, &overrides);
        BenchCase *result = APPEND(arena, cases);
        *result = (BenchCase){.name = job_case_name(arena, job->name, &axes),
                              .parameters = identity_of(arena, &overrides)};
        bench_job(
            session, arena,
            &(RunRequest){.job = job, .overrides = &overrides, .inputs = inputs, .without_outputs = true},
            result);
        session_tidy(session);
        if (result->outcome.status == STATUS_OK || case_does_not_fit(result))
            continue;
        *status = result->outcome.status;
        if (axes.count)
            text_printf(result->outcome.message, "  in %s\n", result->name);
        print_error_text(result->outcome.message);
    }
    assert(cases.items);
    bench_rank(&cases);
    return cases;
}

Status command_bench(Invocation *invocation) {
    Arena *arena = invocation->arena;
    if (given(invocation, OPTION_MAX_SLOWDOWN) && !given(invocation, OPTION_BASELINE))
        refuse(NOWHERE, "--max-slowdown needs a --baseline to compare with");
    double allowed = number_of(invocation, OPTION_MAX_SLOWDOWN, 0, DEFAULT_MAX_SLOWDOWN);
    const Json *baseline =
        given(invocation, OPTION_BASELINE) ? job_parse(arena, value_of(invocation, OPTION_BASELINE)) : NULL;
    GpuOptions gpu = gpu_options_of(invocation);
    gpu.with_statistics = true;
    Session *session = open_session(invocation, &gpu);
    Status status = STATUS_OK;
    BenchCases cases = run_cases(invocation, session, &status);
    if (status > STATUS_MISMATCH || cases.items->outcome.status) {
        if (!status)
            print_error_text(cases.items->outcome.message);
        return status ? status : cases.items->outcome.status;
    }
    Text *text = text_new(arena);
    if (given(invocation, OPTION_JSON))
        bench_json(text, session_device(session)->name, &cases);
    else
        bench_table(text, session_device(session)->name, &cases, stdout_is_terminal());
    print_text(text);
    bool regressed = baseline && bench_regressions(text, baseline, &cases, allowed);
    print_error_text(text);
    return regressed ? STATUS_MISMATCH : status;
}
