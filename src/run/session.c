#include "execution.h"
#include "vkrun/cache.h"

// More turns than the cap of lavapipe 22.3 allows, in a loop that no compiler can see through.
static const char probe_job[] =
    "{\"source\": \"#version 450\\n layout(binding = 0) buffer V { uint v[]; };"
    " void main() { uint n = 0, x = 1; for (; n < v[0]; n++) x = x * 3 + n; v[1] = n; v[2] = x; }\","
    " \"buffers\": {\"v\": {\"data\": [70000, 0, 0], \"expect\": {\"at\": 1, \"data\": [70000]}}}, "
    "\"dispatch\": 1}";

Session *session_open(Arena *arena, const GpuOptions *options) {
    Session *session = NEW(arena, Session);
    *session = (Session){.arena = arena, .options = *options, .shaders = shaders_new(arena)};
    session->gpu = gpu_open(arena, options);
    return session;
}

const DeviceInfo *session_device(Session *session) {
    return gpu_describe(session->gpu, false);
}

Gpu *session_printer(Session *session) {
    if (!session->printer)
        session->printer = gpu_open(
            session->arena, &(GpuOptions){.selector = session->options.selector, .checks = CHECKS_PRINTF});
    gpu_describe(session->printer, false);
    return session->printer;
}

bool session_is_lost(const Session *session) {
    return gpu_is_lost(session->gpu) || (session->printer && gpu_is_lost(session->printer));
}

bool session_needs_closing(const Session *session) {
    return !session_is_lost(session) && gpu_has_unsaved_code(session->gpu);
}

void session_tidy(Session *session) {
    shaders_trim(session->shaders);
}

static bool probe_for_cap(Session *session) {
    Arena *arena = arena_new(session->arena);
    const Job *job = job_of(
        arena, json_parse(arena, source_text_of(arena, "<loop probe>", probe_job, strlen(probe_job))), "");
    session->loops = LOOPS_PROBING;
    Outcome outcome =
        run_job(session, arena,
                &(RunRequest){.job = job, .overrides = &(Overrides){0}, .inputs = &(Inputs){.arena = arena}});
    session->loops = LOOPS_UNKNOWN;
    if (outcome.status > STATUS_MISMATCH)
        fail(outcome.status, NOWHERE, "cannot find out whether this driver runs long loops to their end:\n%s",
             text_string(outcome.message));
    arena_reset(arena);
    return outcome.status == STATUS_MISMATCH;
}

// No version number tells which drivers have the cap, so each CPU driver is tried once.
static bool caps_loops(void *context) {
    Session *session = context;
    if (session->loops != LOOPS_UNKNOWN || session_device(session)->type != DEVICE_CPU)
        return session->loops == LOOPS_CAPPED;
    Hash parts[] = {gpu_driver_identity(session->gpu), hash_bytes(probe_job, sizeof probe_job)};
    Hash key = hash_bytes(parts, sizeof parts);
    Blob saved;
    bool was_saved = cache_get(session->arena, key, &saved);
    bool capped = was_saved ? saved.size != 0 : probe_for_cap(session);
    if (!was_saved)
        cache_put(key, "capped", capped ? strlen("capped") : 0);
    session->loops = capped ? LOOPS_CAPPED : LOOPS_WHOLE;
    return capped;
}

static const DeviceInfo *describe(void *session, bool with_formats) {
    return gpu_describe(((Session *)session)->gpu, with_formats);
}

PlanRequest plan_request(Session *session, const RunRequest *request) {
    return (PlanRequest){.job = request->job,
                         .overrides = request->overrides,
                         .shaders = session->shaders,
                         .inputs = request->inputs,
                         .device = {describe, session->options.describe_only ? NULL : caps_loops, session},
                         .validating = session->options.checks != CHECKS_NONE,
                         .updating = request->update,
                         .without_outputs = request->without_outputs};
}

static const DeviceInfo *describe_profile(void *profile, bool with_formats) {
    (void)with_formats;
    return profile;
}

void check_job(Session *session, const DeviceInfo *profile, Shaders *shaders, Arena *arena,
               const RunRequest *request) {
    PlanRequest wanted = plan_request(session ? session : &(Session){.shaders = shaders}, request);
    if (profile)
        wanted.device = (DeviceSource){describe_profile, NULL, (void *)profile};
    plan_rehearse(plan_job(arena, &wanted), true);
}
