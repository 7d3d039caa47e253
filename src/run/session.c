#include "execution.h"

static Device open_device(Arena *arena, const GpuOptions *options) {
    return (Device){options->backend, options->backend->open(arena, options)};
}

static const DeviceInfo *describe(void *context, bool with_formats) {
    const Device *device = context;
    return device->backend->describe(device->handle, with_formats);
}

static bool is_lost(const Device *device) {
    return device->handle && device->backend->is_lost(device->handle);
}

Session *session_open(Arena *arena, const GpuOptions *options) {
    Session *session = NEW(arena, Session);
    // The printer is opened in the middle of a job, and must still be closed after that job has ended.
    *session = (Session){.arena = arena_new(arena), .options = *options, .shaders = shaders_new(arena)};
    session->device = open_device(arena, options);
    shaders_compile_elsewhere(session->shaders, options->backend->compile, session->device.handle);
    return session;
}

const DeviceInfo *session_device(Session *session) {
    return describe(&session->device, false);
}

const Device *session_printer(Session *session) {
    GpuOptions options = {
        .backend = session->options.backend, .selector = session->options.selector, .checks = CHECKS_PRINTF};
    if (!session->printer.handle)
        session->printer = open_device(session->arena, &options);
    describe(&session->printer, false);
    return &session->printer;
}

bool session_delivers_printf(const Session *session) {
    return session->device.backend->delivers_printf(session->device.handle);
}

void session_choose_subgroup_size(Session *session, uint32_t size) {
    session->device.backend->inspection->choose_subgroup_size(session->device.handle, size);
}

bool session_is_lost(const Session *session) {
    return is_lost(&session->device) || is_lost(&session->printer);
}

bool session_needs_closing(const Session *session) {
    return !session_is_lost(session) && session->device.backend->needs_closing(session->device.handle);
}

void session_tidy(Session *session) {
    shaders_trim(session->shaders);
}

PlanRequest plan_request(Session *session, const RunRequest *request) {
    return (PlanRequest){.job = request->job,
                         .overrides = request->overrides,
                         .shaders = session->shaders,
                         .inputs = request->inputs,
                         .device = {describe, &session->device},
                         .validating = session->options.checks != CHECKS_NONE,
                         .simulating = session->options.backend && session->options.backend->inspection,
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
        wanted.device = (DeviceSource){describe_profile, (void *)profile};
    plan_compute_values(plan_job(arena, &wanted), true);
}
