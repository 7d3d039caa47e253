// The order of planning. It decides which mistake is reported when a job has several: a misspelt key comes
// before the missing value that follows from it.
#include "planner.h"

enum { DEFAULT_TIMEOUT = 60 };

Planner *planner_new(Arena *arena, const PlanRequest *request) {
    Planner *planner = NEW(arena, Planner);
    planner->arena = arena;
    planner->request = arena_copy(arena, request, sizeof *request);
    planner->job = request->job;
    planner->plan = NEW(arena, Plan);
    planner->plan->job = request->job;
    planner->plan->suppressions = request->job->suppressions;
    planner->plan->planner = planner;
    planner->scope =
        resource_scope(planner, job_parameters(arena, request->job, &request->overrides->parameters));
    declare_entries(planner);
    return planner;
}

const DeviceInfo *planner_device(Planner *planner) {
    const DeviceSource *source = &planner->request->device;
    if (!planner->plan->device)
        planner->plan->device = source->describe(source->context, false);
    return planner->plan->device;
}

static double timeout_of(Planner *planner) {
    const Json *given = json_get(planner->job->root, "timeout");
    double seconds = given ? evaluate_real(given, &planner->scope) : DEFAULT_TIMEOUT;
    if (given && !(seconds >= 0))
        refuse(given->span, "a timeout is a number of seconds, or 0 for none");
    return planner->request->overrides->has_timeout ? planner->request->overrides->timeout : seconds;
}

static void settle_final_expectations(Planner *planner) {
    EACH (entry, planner->entries) {
        const Json *keys = json_get((*entry)->spec, "expect");
        if (keys && !planner->request->overrides->no_expect)
            *APPEND(planner->arena, planner->plan->final_expectations) =
                plan_expectation(planner, *entry, keys, &planner->scope);
    }
}

Plan *plan_job(Arena *arena, const PlanRequest *request) {
    Planner *planner = planner_new(arena, request);
    const Json *requires = json_get(request->job->root, "requires");
    if (requires)
        device_check_requires(arena, planner_device(planner), requires, planner->scope.outer);
    draft_steps(planner);
    check_job_level_keys(planner);
    EACH (draft, planner->drafts)
        check_links(*draft);
    check_all_referred(planner);
    infer_targets(planner);
    for (size_t index = 0; index < planner->entries.count; index++)
        if (!planner->entries.items[index]->is_sampler)
            entry_layout(planner, planner->entries.items[index]);
    check_assumed_counts(planner);
    settle_outputs(planner);
    settle_final_expectations(planner);
    settle_steps(planner);
    check_resource_limits(planner);
    check_uniform_values(planner);
    check_varying_steps(planner);
    planner->plan->timeout = timeout_of(planner);
    return planner->plan;
}
