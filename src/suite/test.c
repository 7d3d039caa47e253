// Running tests: in the worker, one test with its repeats; in the supervisor, all of them in order.
#include "pool.h"
#include "vkrun/signals.h"
#include "vkrun/timing.h"

#include <inttypes.h>

const char *const verdict_names[] = {"pass", "fail", "error", "skip", "xfail"};

Verdict verdict_of(Status status) {
    if (status == STATUS_SKIP)
        return VERDICT_SKIP;
    return status <= STATUS_MISMATCH ? (Verdict)status : VERDICT_ERROR;
}

typedef struct {
    Arena *arena;
    Suite *suite;
    const SuiteOptions *options;
    Pool *pool;
    size_t submitted, reported;
} Runner;

// One folder for each test, whatever its name holds.
static const char *artifact_folder(Arena *arena, const char *root, const char *name) {
    char *folder = arena_strdup(arena, name + strspn(name, "./"));
    for (char *c = folder; *c; c++)
        if (!is_word_character(*c) && (!strchr("/.=,[]-", *c) || (*c == '.' && c[1] == '.')))
            *c = '_';
    return root ? path_join(arena, root, folder) : NULL;
}

// Runs the job again, and compares what it writes with the first time.
static void run_again(Session *session, Arena *arena, RunRequest request, Outcome *outcome) {
    Arena *scratch = arena_new(arena);
    // A golden file that has just been written is to be read anew.
    request.inputs = outcome->updated
                         ? &(Inputs){.arena = scratch, .stdin_reader = request.inputs->stdin_reader}
                         : request.inputs;
    request.update = false;
    request.keep = NULL;
    Outcome next = run_job(session, scratch, &request);
    if (next.status) {
        text_printf(outcome->message, "%s\n%s", request.against->occasion, text_string(next.message));
        outcome->status = next.status;
        outcome->file = next.file ? arena_strdup(arena, next.file) : NULL;
        outcome->line = next.line;
    }
    arena_reset(scratch);
}

static void serve_test(const void *context, Sessions *sessions, Arena *arena, Blob ticket, Outcome *outcome,
                       Text *printed) {
    (void)printed;
    const Runner *runner = context;
    const SuiteOptions *options = runner->options;
    const Test *test = &runner->suite->tests.items[*(const size_t *)ticket.data];
    if (options->against && !sessions->second) {
        session_device(sessions->first);
        sessions->second = session_open(sessions->arena, &(GpuOptions){.backend = &vulkan_backend,
                                                                       .selector = options->against,
                                                                       .checks = options->gpu.checks});
    }
    Overrides overrides = options->overrides;
    overrides.parameters = test->settings;
    overrides = overrides_for_case(arena, &overrides, &test->axes);
    Snapshot first = {0};
    RunRequest request = {.job = job_read(arena, test->path),
                          .overrides = &overrides,
                          .inputs = &(Inputs){.arena = arena, .stdin_reader = "the test runner"},
                          .without_outputs = true,
                          .is_test = true,
                          .update = options->update,
                          .shared_files = &runner->suite->shared_files,
                          .artifacts = artifact_folder(arena, options->artifacts, test->name),
                          .keep = options->repeat > 1 || options->against ? &first : NULL};
    bool expects = request.job->has_expectations && !overrides.no_expect;
    if (expects || request.keep)
        *outcome = run_job(sessions->first, arena, &request);
    request.against = &first;
    first.label = "run 1 had";
    for (uint64_t run = 2; run <= options->repeat && !outcome->status; run++) {
        first.occasion = arena_printf(arena, "run %" PRIu64 " of %" PRIu64 " did not go as run 1 did:", run,
                                      options->repeat);
        run_again(sessions->first, arena, request, outcome);
    }
    if (options->against && !outcome->status) {
        first.label = arena_printf(arena, "%s had", session_device(sessions->first)->name);
        first.occasion = arena_printf(arena, "on %s:", session_device(sessions->second)->name);
        run_again(sessions->second, arena, request, outcome);
    }
    if (!outcome->reached_expectation && !options->against && !outcome->status) {
        outcome->status = STATUS_SKIP;
        text_add(outcome->message, expects ? NO_TURNS "\n" : "the job expects nothing\n");
    }
}

// A job that is wrong is wrong on every device, so that is never the failure that is expected.
static void apply_xfail(const Runner *runner, Test *test, Status status) {
    const char *reason =
        xfail_reason(&test->xfails, pool_device(runner->pool) ? pool_device(runner->pool) : "");
    if (!reason || status == STATUS_INPUT || status == STATUS_SKIP)
        return;
    test->verdict = status == STATUS_OK ? VERDICT_FAIL : VERDICT_XFAIL;
    test->message = arena_printf(
        runner->arena,
        status == STATUS_OK ? "it passed, but \"xfail\" expects it to fail here: %s\n" : "%s\n", reason);
}

static void finish(Runner *runner, const Reply *reply) {
    Test *test = &runner->suite->tests.items[reply->ticket];
    if (reply->has_no_device) {
        Failure failure = {.status = STATUS_DEVICE};
        failure_note(&failure, "%s", reply->message);
        fail_again(&failure);
    }
    test->finished = true;
    test->verdict = verdict_of(reply->status);
    test->seconds = reply->seconds;
    test->message = *reply->message ? arena_strdup(runner->arena, reply->message) : "";
    test->file = *reply->file ? arena_strdup(runner->arena, reply->file) : test->path;
    test->line = MAX(reply->line, 1);
    apply_xfail(runner, test, reply->status);
    runner->suite->counts[test->verdict]++;
}

static void submit_while_there_is_room(Runner *runner) {
    bool stops = runner->options->fail_fast && suite_failures(runner->suite);
    for (; !stops && runner->submitted < runner->suite->tests.count && pool_has_room(runner->pool);
         runner->submitted++)
        pool_submit(runner->pool, runner->submitted,
                    (Blob){.data = (const uint8_t *)&runner->submitted, .size = sizeof(size_t)});
}

// Those that were running count as errors, so that the reports of an interrupted run do not look green.
static void finish_interrupted(Runner *runner) {
    runner->suite->interrupted = true;
    for (size_t index = runner->reported; index < runner->submitted; index++) {
        runner->suite->tests.items[index].xfails.count = 0;
        if (!runner->suite->tests.items[index].finished)
            finish(runner, &(Reply){.ticket = index,
                                    .status = STATUS_RUN,
                                    .file = "",
                                    .message = "vkrun: error: interrupted\n"});
    }
}

void suite_run(Arena *arena, Suite *suite, const SuiteOptions *options, void (*report)(void *, const Test *),
               void *context) {
    uint64_t start = clock_ns();
    Runner *runner = NEW(arena, Runner);
    *runner = (Runner){.arena = arena, .suite = suite, .options = options};
    runner->pool = pool_new(arena, &options->gpu, options->workers, serve_test, runner);
    signals_defer_interruption();
    for (submit_while_there_is_room(runner); runner->reported < runner->submitted;) {
        Reply reply;
        if (pool_wait(runner->pool, -1, &reply) == POOL_REPLY)
            finish(runner, &reply);
        if (interruption())
            finish_interrupted(runner);
        else
            submit_while_there_is_room(runner);
        for (; runner->reported < runner->submitted && suite->tests.items[runner->reported].finished;
             runner->reported++)
            report(context, &suite->tests.items[runner->reported]);
        if (runner->reported < runner->submitted)
            progress_show("[%zu/%zu] %zu failed; %s", runner->reported, suite->tests.count,
                          suite_failures(suite), suite->tests.items[runner->reported].name);
    }
    progress_clear();
    suite->device = pool_device(runner->pool);
    suite->seconds = (double)(clock_ns() - start) / 1e9;
    pool_close(runner->pool);
}
