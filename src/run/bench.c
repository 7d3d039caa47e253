// Timing a job's steps with device timestamps.
#include "execution.h"
#include "vkrun/timing.h"

#include <stdlib.h>

// A GPU takes a while to raise its clocks, and lavapipe compiles inside the first dispatch.
#define WARM_UP_NS 100000000U
#define WANTED_NS 500000000U
#define PATIENCE_NS 5000000000U
enum {
    FEWEST_SAMPLES = 3,
    WANTED_SAMPLES = 15,
    MOST_SAMPLES = 301,
    WARM_UP_RUNS = 2,
    MOST_WARM_UP_RUNS = 200
};

typedef struct {
    Arena *result_arena;
    BenchCase *result;
    size_t sample;
    uint64_t (*times)[MOST_SAMPLES]; // by step; the last row is the sum
    uint64_t *runs;                  // by step, in the last sample
    size_t steps;
} Bench;

static void note_time(void *context, const Step *step, uint64_t start_ns, uint64_t end_ns) {
    Bench *bench = context;
    bench->times[step->index][bench->sample] += end_ns - start_ns;
    bench->times[bench->steps][bench->sample] += end_ns - start_ns;
    bench->runs[step->index]++;
    phase_add("device", step->label, start_ns, end_ns);
}

static void take_sample(Execution *execution, Bench *bench, bool checks) {
    work_undo_swaps(execution->work);
    EACH (resource, execution->plan->resources)
        if ((*resource)->written)
            execution_load(execution, *resource);
    for (size_t step = 0; step <= bench->steps; step++)
        bench->times[step][bench->sample] = 0;
    memset(bench->runs, 0, bench->steps * sizeof *bench->runs);
    execution->skips_expectations = !checks;
    execution_steps(execution);
    work_finish(execution->work);
    if (checks)
        check_final_expectations(execution);
}

static int ascending(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static Timing timing_of(uint64_t *times, size_t count) {
    qsort(times, count, sizeof *times, ascending);
    return (Timing){times[count / 2], times[0], times[count - 1], times[count * 3 / 4] - times[count / 4]};
}

static uint64_t bytes_of(const Step *step) {
    uint64_t bytes = step->kind == STEP_COPY ? 2 * step->source->layout.bytes : 0;
    EACH (descriptor, step->dispatch.descriptors)
        bytes += descriptor->bytes;
    return bytes;
}

static void summarise(Execution *execution, const Bench *bench) {
    BenchCase *result = bench->result;
    result->samples = bench->sample;
    result->time = timing_of(bench->times[bench->steps], bench->sample);
    EACH (item, execution->plan->all_steps) {
        const Step *step = *item;
        uint64_t runs = bench->runs[step->index];
        if (runs)
            *APPEND(bench->result_arena, result->steps) =
                (StepTiming){arena_strdup(bench->result_arena, step->label),
                             timing_of(bench->times[step->index], bench->sample),
                             runs,
                             runs * bytes_of(step),
                             (double)runs * step->dispatch.flops,
                             step->dispatch.kernel ? work_statistics(execution->work, bench->result_arena,
                                                                     step->dispatch.kernel)
                                                   : (Statistics){0}};
    }
}

static bool wants_more(size_t samples, uint64_t elapsed_ns) {
    return samples < FEWEST_SAMPLES ||
           (samples < MOST_SAMPLES && elapsed_ns < (samples < WANTED_SAMPLES ? PATIENCE_NS : WANTED_NS));
}

static void measure(Execution *execution, void *context) {
    Bench *bench = context;
    PlanRequest wanted = plan_request(execution->session, execution->request);
    Plan *plan = execution->plan = plan_job(execution->arena, &wanted);
    execution_begin(execution, &execution->session->device);
    plan_keep_initial_values(plan);
    bench->steps = plan->all_steps.count;
    bench->times = arena_alloc(execution->arena, (bench->steps + 1) * sizeof *bench->times);
    bench->runs = NEW_ARRAY(execution->arena, uint64_t, bench->steps);
    work_time_steps(execution->work, note_time, bench);
    take_sample(execution, bench, true);
    uint64_t start = clock_ns();
    for (int run = 1; !execution->outcome->status && run < MOST_WARM_UP_RUNS &&
                      (run < WARM_UP_RUNS || clock_ns() - start < WARM_UP_NS);
         run++)
        take_sample(execution, bench, false);
    for (start = clock_ns(); !execution->outcome->status && wants_more(bench->sample, clock_ns() - start);
         bench->sample++) {
        take_sample(execution, bench, false);
        progress_show("%s: %zu samples", bench->result->name, bench->sample + 1);
    }
    if (execution->outcome->status)
        return;
    // The last sample must be as right as the first, or the inputs were not restored.
    check_final_expectations(execution);
    summarise(execution, bench);
}

void bench_job(Session *session, Arena *arena, const RunRequest *request, BenchCase *result) {
    Arena *scratch = arena_new(arena);
    Outcome outcome = execute_guarded(session, scratch, request, measure,
                                      &(Bench){.result_arena = arena, .result = result});
    result->outcome = (Outcome){.status = outcome.status, .began = outcome.began, .message = text_new(arena)};
    text_add(result->outcome.message, text_string(outcome.message));
    arena_reset(scratch);
}

static int fastest_first(const void *first, const void *second) {
    const BenchCase *a = first;
    const BenchCase *b = second;
    uint64_t p = a->outcome.status ? UINT64_MAX : a->time.median_ns;
    uint64_t q = b->outcome.status ? UINT64_MAX : b->time.median_ns;
    return p != q ? (p > q) - (p < q) : strverscmp(a->name, b->name);
}

// Each is compared with the first of its rank, so that a chain of small steps does not make the ends a tie.
void bench_rank(BenchCases *cases) {
    qsort(cases->items, cases->count, sizeof(BenchCase), fastest_first);
    BenchCase *first = cases->items;
    EACH (result, *cases) {
        if (result->outcome.status)
            return;
        if (result->time.median_ns - first->time.median_ns >
            MAX(result->time.spread_ns, first->time.spread_ns))
            first = result;
        result->rank = (size_t)(first - cases->items) + 1;
        first->is_tied = result->is_tied = result != first;
    }
}
