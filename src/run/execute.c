#include "execution.h"
#include "vkrun/timing.h"

void outcome_add(Arena *arena, Outcome *outcome, const Failure *failure) {
    if (failure->line && (!outcome->file || failure->status > outcome->status)) {
        outcome->file = arena_strdup(arena, failure->file);
        outcome->line = failure->line;
    }
    outcome->status = MAX(outcome->status, failure->status);
    text_add(outcome->message, failure->message);
}

typedef struct {
    Execution *execution;
    void (*body)(Execution *, void *);
    void *context;
} Guarded;

static void run_body(void *argument) {
    const Guarded *guarded = argument;
    guarded->body(guarded->execution, guarded->context);
}

Outcome execute_guarded(Session *session, Arena *arena, const RunRequest *request,
                        void (*body)(Execution *, void *), void *context) {
    Outcome *outcome = NEW(arena, Outcome);
    Execution *execution = NEW(arena, Execution);
    outcome->message = text_new(arena);
    *execution = (Execution){.session = session,
                             .request = request,
                             .outcome = outcome,
                             .arena = arena,
                             .device_arena = arena_new(arena),
                             .scratch = arena_new(arena)};
    Failure failure;
    if (!attempt(run_body, &(Guarded){execution, body, context}, &failure))
        outcome_add(arena, outcome, &failure);
    report_findings(execution);
    progress_clear();
    arena_reset(execution->scratch);
    // The system frees the device's memory faster when the process ends.
    if (!request->is_last)
        arena_reset(execution->device_arena);
    return *outcome;
}

typedef struct {
    Arena *scratch;
    const Resource *resource;
    const Values *values;
    const Turn *turn;
} Store;

static void store(void *context, uint8_t *bytes) {
    const Store *what = context;
    resource_store(what->scratch, what->resource, what->values, what->turn, bytes);
}

void execution_load(Execution *execution, const Resource *resource) {
    const Blob *ready = resource_ready_bytes(resource);
    if (resource->source.kind == SOURCE_ZERO && !resource->uninitialized)
        work_zero(execution->work, resource);
    else if (ready)
        work_write(execution->work, resource, *ready);
    else
        work_write_with(execution->work, execution->scratch, resource, store,
                        &(Store){execution->scratch, resource, NULL, NULL});
    arena_reset(execution->scratch);
}

static void trace_step(void *context, const Step *step, uint64_t start_ns, uint64_t end_ns) {
    (void)context;
    phase_add("device", step->label, start_ns, end_ns);
}

void execution_begin(Execution *execution, const Device *device) {
    uint64_t start = clock_ns();
    execution->work = work_begin(execution->device_arena, device, execution->plan);
    start = phase_end("make pipelines and memory", start);
    plan_compute_values(execution->plan, false);
    EACH (resource, execution->plan->resources)
        execution_load(execution, *resource);
    phase_end("load the data", start);
    execution->outcome->began = true;
    if (execution->request->traced)
        work_time_steps(execution->work, trace_step, NULL);
}

void execution_write(Execution *execution, const Resource *resource, const Values *values, const Turn *turn) {
    const Blob *ready = source_bytes(&values->source, &values->layout);
    if (resource->image.mips <= 1 && (ready || values->bytes))
        work_write(execution->work, resource,
                   ready ? *ready : (Blob){.data = values->bytes, .size = values->layout.bytes});
    else
        work_write_with(execution->work, execution->scratch, resource, store,
                        &(Store){execution->scratch, resource, values, turn});
}

static void run_step(void *context, const Step *step, const Turn *turn) {
    Execution *execution = context;
    switch (step->kind) {
    case STEP_DISPATCH: {
        Launch launch = step->varies ? step_launch(execution->scratch, step, turn) : step->dispatch.launch;
        work_dispatch(execution->work, step, &launch);
        break;
    }
    case STEP_COPY: work_copy(execution->work, step); break;
    case STEP_SWAP: work_swap(execution->work, step->source, step->target); break;
    case STEP_WRITE: execution_write(execution, step->target, &step->values, turn); break;
    default:
        if (step->expectation && !execution->skips_expectations)
            check_expectation(execution, step->expectation, turn);
    }
    arena_reset(execution->scratch);
}

void execution_steps(Execution *execution) {
    plan_walk(execution->plan, run_step, execution);
}

// Layer 1.3.239 cannot print and check accesses at once, so the steps first run once only to print.
static void run_to_print(Execution *execution, const PlanRequest *wanted) {
    if (execution->plan->streamed)
        fail(STATUS_DEVICE, NOWHERE,
             "a stream cannot run twice, so with debugPrintfEXT it needs validation layer 1.4 or later");
    execution->skips_expectations = true;
    execution_begin(execution, session_printer(execution->session));
    execution_steps(execution);
    work_finish(execution->work);
    arena_reset(execution->device_arena);
    execution->work = NULL;
    execution->skips_expectations = false;
    execution->plan = plan_job(execution->arena, wanted);
}

static void check_printable(const Execution *execution) {
    EACH (resource, execution->plan->outputs)
        if (execution->request->printed && is_printed(*resource) &&
            (*resource)->output.format != &format_json)
            refuse((*resource)->output.span, "an answer holds only JSON, so \"%s\" as %s must go to a file",
                   (*resource)->layout.name, format_name((*resource)->output.format));
}

// An empty stream has nothing to compare. `test` reports such a job as one that expects nothing.
static void check_something_was_compared(const Execution *execution) {
    if (execution->outcome->reached_expectation || execution->request->is_test ||
        (execution->plan->streamed && !execution->records))
        return;
    EACH (step, execution->plan->all_steps)
        if ((*step)->expectation)
            refuse((*step)->span, NO_TURNS "; --no-expect runs the job all the same");
}

static void run_whole(Execution *execution, void *unused) {
    (void)unused;
    const RunRequest *request = execution->request;
    Session *session = execution->session;
    uint64_t start = clock_ns();
    PlanRequest wanted = plan_request(session, request);
    execution->plan = plan_job(execution->arena, &wanted);
    check_printable(execution);
    phase_end("plan", start);
    if (session->options.checks && execution->plan->prints && !session_delivers_printf(session))
        run_to_print(execution, &wanted);
    execution_begin(execution, &session->device);
    start = clock_ns();
    if (execution->plan->streamed)
        run_stream(execution);
    else
        execution_steps(execution);
    // Only timing needs this wait. Without it, the first read shares a submission with the last steps.
    if (phases_are_recorded()) {
        work_finish(execution->work);
        start = phase_end("run the steps", start);
    }
    check_final_expectations(execution);
    check_something_was_compared(execution);
    if (request->keep)
        keep_snapshot(execution, request->keep);
    if (request->against)
        compare_with_snapshot(execution, request->against);
    start = phase_end("check the expectations", start);
    write_files(execution);
    if (request->overrides->stream != STREAM_EACH)
        print_results(execution, execution->scratch, execution->plan, NULL, false);
    work_finish(execution->work);
    phase_end("write the outputs", start);
}

Outcome run_job(Session *session, Arena *arena, const RunRequest *request) {
    return execute_guarded(session, arena, request, run_whole, NULL);
}
