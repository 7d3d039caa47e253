// Tracing one invocation. The simulator gives the same run every time, so a first one can find out whom to
// trace.
#include "execution.h"

typedef struct {
    const char *why;
    TraceRequest *trace;
} Question;

// The first scalar of what a path such as c[36, 0] or bodies[3].pos names.
static uint64_t scalar_named(Arena *arena, const Layout *layout, const Reference *path, const Scope *scope) {
    const Type *type = layout->is_image ? layout_shown_type(arena, layout) : path_type(arena, layout, path);
    uint64_t first = 0;
    EACH (selector, path->selectors) {
        uint64_t child = selected_child(arena, selector, type, scope);
        first += type_child_first(type, child);
        type = type_child(type, child);
    }
    return first;
}

static void run_steps(Execution *execution, void *unused) {
    (void)unused;
    PlanRequest wanted = plan_request(execution->session, execution->request);
    execution->plan = execution->plan ? execution->plan : plan_job(execution->arena, &wanted);
    execution->skips_expectations = true;
    execution_begin(execution, &execution->session->device);
    execution_steps(execution);
}

static void find_writer(Execution *execution, void *context) {
    const Question *question = context;
    Arena *arena = execution->arena;
    PlanRequest wanted = plan_request(execution->session, execution->request);
    const Plan *plan = execution->plan = plan_job(arena, &wanted);
    const Reference *path =
        expr_as_reference(expr_parse_path(arena, json_string_of(arena, question->why, NOWHERE)));
    const Resource *resource = path ? map_find(&plan->resources_by_name, path->name) : NULL;
    if (!resource)
        refuse(NOWHERE, "--why takes a scalar of one of the job's resources, such as 'c[36, 0]', not \"%s\"",
               question->why);
    uint64_t offset =
        type_place(resource->layout.type, scalar_named(arena, &resource->layout, path, &plan->names)).offset;
    run_steps(execution, NULL);
    Writer writer;
    if (!work_find_writer(execution->work, arena, resource, offset, &writer))
        fail(STATUS_MISMATCH, NOWHERE,
             "%s is never written by a shader, so there is no invocation to trace; "
             "look at the size of the dispatch and at the shader's early returns, or pick one with "
             "--invocation",
             question->why);
    if (!writer.dispatch)
        fail(STATUS_DEVICE, NOWHERE, "%s was %s", question->why, writer.text);
    memcpy(question->trace->invocation, writer.invocation, sizeof writer.invocation);
    question->trace->dispatch = writer.dispatch;
    question->trace->offset = offset;
}

Outcome debug_job(Session *session, Arena *arena, const RunRequest *request, const char *why,
                  TraceRequest *trace) {
    RunRequest own = *request;
    own.ignores_findings = true;
    Outcome first =
        why ? execute_guarded(session, arena, &own, find_writer, &(Question){why, trace}) : (Outcome){0};
    if (first.status)
        return first;
    trace->text = text_new(arena);
    return execute_guarded(session, arena, &own, run_steps, NULL);
}
