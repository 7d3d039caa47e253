// One test in its worker, with its repeats.
#include "runner.h"

#include <inttypes.h>

static void settings_pack(Text *out, const Settings *settings) {
    EACH (setting, *settings) {
        pack_string(out, setting->name);
        pack_string(out, setting->value);
    }
}

void request_pack(Text *out, const Test *test, bool update, const PendingFiles *stand_ins) {
    pack_string(out, test->path);
    pack_string(out, test->artifacts);
    PACK(out, update);
    pending_pack(out, stand_ins);
    settings_pack(out, &test->settings);
    settings_pack(out, &test->axes);
}

static bool is_unchanged(const LastJob *last, const char *path) {
    EACH (use, last->uses) {
        FileStamp now = file_stamp(use->path);
        if (memcmp(&now, &use->stamp, sizeof now) != 0)
            return false;
    }
    return last->job && same_string(last->path, path);
}

static const Job *job_at(Service *service, const char *path) {
    LastJob *last = &service->sessions->last_job;
    Files *files = service->inputs->files;
    if (is_unchanged(last, path)) {
        EACH (use, last->uses)
            files_add(files, *use);
        return last->job;
    }
    Arena *arena = last->arena ? last->arena : arena_new(service->sessions->arena);
    arena_reset(arena);
    *last = (LastJob){.arena = arena, .path = arena_strdup(arena, path)};
    last->job = job_read(arena, last->path);
    EACH (use, *files_uses(files))
        *APPEND(arena, last->uses) =
            (FileUse){.role = use->role, .path = arena_strdup(arena, use->path), .stamp = use->stamp};
    return last->job;
}

static RunRequest request_unpack(Service *service) {
    Arena *arena = service->arena;
    Blob in = service->request;
    Overrides *overrides = arena_copy(arena, &service->options->overrides, sizeof *overrides);
    RunRequest request = {
        .overrides = overrides, .inputs = service->inputs, .without_outputs = true, .is_test = true};
    service->inputs->stdin_reader = "the test runner";
    const char *path = unpack_string(&in);
    request.artifacts = unpack_string(&in);
    UNPACK(&in, request.update);
    PendingFiles stand_ins = pending_unpack(arena, &in);
    EACH (file, stand_ins)
        inputs_set(service->inputs, file->path, file->content);
    for (overrides->parameters = (Settings){0}; in.size;) {
        Setting *setting = APPEND(arena, overrides->parameters);
        setting->name = unpack_string(&in);
        setting->value = unpack_string(&in);
    }
    request.job = job_at(service, path);
    limit_waiting(arena, request.job, overrides);
    return request;
}

// Runs the job again, and compares what it writes with the first time.
static void run_again(Session *session, Arena *arena, RunRequest request, Outcome *outcome) {
    Arena *scratch = arena_new(arena);
    request.update = false;
    request.keep = NULL;
    Outcome next = run_job(session, scratch, &request);
    if (!next.status) {
        arena_reset(scratch);
        return;
    }
    text_printf(outcome->message, "%s\n%s", request.against->occasion, text_string(next.message));
    next.message = outcome->message;
    next.coverage = outcome->coverage;
    *outcome = next;
}

static void compare_runs(Service *service, RunRequest request) {
    const SuiteOptions *options = service->options;
    const Sessions *sessions = service->sessions;
    Arena *arena = service->arena;
    Snapshot *first = request.keep;
    request.against = first;
    first->label = "run 1 had";
    for (uint64_t run = 2; run <= options->repeat && !service->outcome.status; run++) {
        first->occasion = arena_printf(arena, "run %" PRIu64 " of %" PRIu64 " did not go as run 1 did:", run,
                                       options->repeat);
        run_again(sessions->first, arena, request, &service->outcome);
    }
    if (options->against && !service->outcome.status) {
        first->label = arena_printf(arena, "%s had", session_device(sessions->first)->name);
        first->occasion = arena_printf(arena, "on %s:", session_device(sessions->second)->name);
        run_again(sessions->second, arena, request, &service->outcome);
    }
}

static Outcome run_at_size(Service *service, const RunRequest *request, uint32_t size) {
    Outcome outcome = {.message = text_new(service->arena)};
    session_choose_subgroup_size(service->sessions->first, size);
    Outcome own = run_job(service->sessions->first, service->arena, request);
    if (own.status && own.uses_subgroups && !outcome_does_not_fit(&own))
        text_printf(outcome.message, "with --subgroup-size %" PRIu32 ":\n", size);
    text_add(outcome.message, text_string(own.message));
    own.message = outcome.message;
    return own;
}

// A comparison with a real device starts at that device's size, as results may rightly depend on it.
static SimulatorOptions sizes_to_try(const Service *service) {
    SimulatorOptions simulator = service->options->gpu.simulator;
    if (!service->sessions->second || simulator.has_stated_sizes)
        return simulator;
    uint32_t size = (uint32_t)device_limit(session_device(service->sessions->second), "subgroupSize", 0);
    uint32_t *place = simulator.subgroup_sizes;
    while (*place && *place != size)
        place++;
    *place = simulator.subgroup_sizes[0];
    simulator.subgroup_sizes[0] = size;
    return simulator;
}

// A size that the job does not fit is passed over. Repeats and comparisons get the first size that ran.
static void run_at_each_size(Service *service, RunRequest request) {
    SimulatorOptions simulator = sizes_to_try(service);
    Coverage coverage = {0};
    uint32_t first = 0;
    for (const uint32_t *size = simulator.subgroup_sizes; *size; size++) {
        Outcome outcome = run_at_size(service, &request, *size);
        if (size == simulator.subgroup_sizes || !outcome_does_not_fit(&outcome))
            service->outcome = outcome;
        if (outcome_does_not_fit(&outcome))
            continue;
        EACH (count, outcome.coverage)
            *APPEND(service->arena, coverage) = *count;
        first = first ? first : *size;
        request.keep = NULL;
        if (outcome.status || outcome.pending.count || !outcome.uses_subgroups)
            break;
    }
    service->outcome.coverage = coverage;
    if (first)
        session_choose_subgroup_size(service->sessions->first, first);
}

void serve_test(Service *service) {
    const SuiteOptions *options = service->options;
    Sessions *sessions = service->sessions;
    Outcome *outcome = &service->outcome;
    if (options->against && !sessions->second) {
        session_device(sessions->first);
        sessions->second = session_open(sessions->arena, &(GpuOptions){.backend = &vulkan_backend,
                                                                       .selector = options->against,
                                                                       .checks = options->gpu.checks});
    }
    RunRequest request = request_unpack(service);
    request.keep = options->repeat > 1 || options->against ? NEW(service->arena, Snapshot) : NULL;
    bool expects = request.job->has_expectations && !request.overrides->no_expect;
    if ((expects || request.keep) && options->gpu.backend->inspection)
        run_at_each_size(service, request);
    else if (expects || request.keep)
        *outcome = run_job(sessions->first, service->arena, &request);
    // A test that proposes golden files is run again with them, and is repeated then.
    if (request.keep && !outcome->pending.count)
        compare_runs(service, request);
    if (!outcome->reached_expectation && !options->against && !outcome->status) {
        outcome->status = STATUS_SKIP;
        text_add(outcome->message, expects ? NO_TURNS "\n" : "the job expects nothing\n");
    }
}
