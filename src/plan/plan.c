// The order of planning. It decides which mistake is reported when a job has several: a misspelt key comes
// before the missing value that follows from it.
#include "planner.h"

Planner *planner_new(Arena *arena, const PlanRequest *request) {
    Planner *planner = NEW(arena, Planner);
    planner->arena = arena;
    planner->request = arena_copy(arena, request, sizeof *request);
    planner->job = request->job;
    planner->plan = NEW(arena, Plan);
    planner->plan->arena = arena;
    planner->plan->suppressions = request->job->suppressions;
    planner->stack_start = (uintptr_t)__builtin_frame_address(0);
    planner->shortfalls.arena = arena;
    const Scope *parameters = job_parameters(arena, request->job, &request->overrides->parameters);
    planner->scope = planner_scope(planner, parameters);
    planner->plan->names = plan_scope(planner->plan, parameters);
    declare_entries(planner);
    return planner;
}

const DeviceInfo *planner_device(Planner *planner) {
    const DeviceSource *source = &planner->request->device;
    if (!planner->plan->device)
        planner->plan->device = source->describe(source->context, false);
    return planner->plan->device;
}

// A name such as GL_KHR_cooperative_matrix is a question to the compiler, not to the device.
static bool look_up_glsl_extension(const void *planner, const Query *query, Answer *answer) {
    if (query->suggestion || query->ask != ASK_VALUE || !starts_with(query->name, "GL_"))
        return false;
    const Planner *own = planner;
    const char *lack = shaders_lack_extension(own->request->shaders, own->arena, query->name);
    if (lack)
        fail(STATUS_SKIP, query->span, "%s", lack);
    answer->value = number_integer(1);
    return true;
}

static void check_requires(Planner *planner) {
    const ExprList *requires = &planner->job->requires;
    Scope extensions = {.lookup = look_up_glsl_extension, .context = planner, .outer = planner->scope.outer};
    if (requires->count)
        device_check_requires(planner->arena, planner_device(planner), requires->items, requires->count,
                              &extensions);
    for (size_t index = 0; index < requires->count; index++) {
        Dependencies dependencies = {0};
        expr_dependencies(planner->arena, requires->items[index], &dependencies);
        if (depends_on_value(&dependencies, "subgroupSize"))
        planner->subgroup_condition = requires->items[index];
    }
}

static void settle_formulas(Planner *planner) {
    EACH (entry, planner->entries) {
        Resource *resource = (*entry)->resource;
        add_formula_inputs(planner, &resource->source, &(*entry)->spec->source.dependencies);
        resource->scope = scope_with_axes(planner, *entry, &resource->source, 0, resource->scope);
    }
}

static void settle_final_expectations(Planner *planner) {
    EACH (entry, planner->entries) {
        const JobExpectation *spec = (*entry)->spec->expectation;
        if (spec && !planner->request->overrides->no_expect)
            *APPEND(planner->arena, planner->plan->final_expectations) =
                plan_expectation(planner, *entry, spec, NULL);
    }
}

Plan *plan_job(Arena *arena, const PlanRequest *request) {
    Planner *planner = planner_new(arena, request);
    check_requires(planner);
    add_steps(planner);
    link_each_steps(planner);
    check_keys_served(planner, NULL);
    EACH (pending, planner->steps)
        check_links(*pending);
    open_sources(planner);
    check_all_referred(planner);
    infer_targets(planner);
    for (size_t index = 0; index < planner->entries.count; index++)
        if (!planner->entries.items[index]->is_sampler)
            entry_layout(planner, planner->entries.items[index]);
    check_assumed_counts(planner);
    settle_outputs(planner);
    settle_formulas(planner);
    settle_final_expectations(planner);
    // The shaders were compiled while the device opened, for the version that nearly every device has.
    if (!request->is_for_oldest && planner_device(planner)->minor < DEFAULT_VULKAN_MINOR) {
        PlanRequest older = *request;
        older.is_for_oldest = true;
        return plan_job(arena, &older);
    }
    settle_steps(planner);
    check_resource_limits(planner);
    report_shortfalls(&planner->shortfalls);
    check_uniform_values(planner);
    check_varying_steps(planner->plan);
    planner->plan->timeout = job_timeout(request->job, request->overrides, &planner->plan->names);
    if (request->inputs->files)
        files_check(request->inputs->files);
    return planner->plan;
}
