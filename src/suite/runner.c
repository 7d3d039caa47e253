// Handing tests to the workers, and reporting them in order. Only the supervisor writes their files, because
// only it knows what every test reads.
#include "runner.h"
#include "vkrun/signals.h"
#include "vkrun/timing.h"

const char *const verdict_names[] = {"pass", "fail", "error", "skip", "xfail"};

Verdict verdict_of(Status status) {
    if (status == STATUS_SKIP)
        return VERDICT_SKIP;
    return status <= STATUS_MISMATCH ? (Verdict)status : VERDICT_ERROR;
}

Pool *suite_workers(Arena *arena, const SuiteOptions *options) {
    return pool_new(arena, options, options->workers, serve_test);
}

Reply reply_of(Runner *runner, const Test *test) {
    Reply reply;
    reply_unpack(runner->scratch, test->reply, &reply);
    return reply;
}

static const char *xfail_here(const Runner *runner, const Test *test) {
    return xfail_reason(&test->xfails, pool_device(runner->pool) ? pool_device(runner->pool) : "");
}

bool is_expected_to_fail(const Runner *runner, const Test *test) {
    return xfail_here(runner, test) != NULL;
}

// A job that is wrong is wrong on every device, so that is never the failure that is expected.
static Verdict judge(const Runner *runner, const Test *test, Status status) {
    if (!is_expected_to_fail(runner, test) || status == STATUS_INPUT || status == STATUS_SKIP)
        return verdict_of(status);
    return status == STATUS_OK ? VERDICT_FAIL : VERDICT_XFAIL;
}

// Tests in different folders spell one include differently.
static void add_coverage(Runner *runner, const Coverage *coverage) {
    Suite *suite = runner->suite;
    const char *spelling = NULL;
    const char *file = NULL;
    EACH (count, *coverage) {
        if (!same_string(count->file, spelling))
            file = path_identity(runner->arena, spelling = count->file);
        const char *place =
            arena_printf(runner->scratch, "%u %u %u %s", count->line, count->branch, count->target, file);
        const size_t *index = map_find(&suite->coverage_places, place);
        if (!index) {
            map_set(runner->arena, &suite->coverage_places, place,
                    index = arena_copy(runner->arena, &suite->coverage.count, sizeof *index));
            *APPEND(runner->arena, suite->coverage) =
                (CoverageCount){file, count->line, count->branch, count->target, 0};
        }
        suite->coverage.items[*index].count += count->count;
    }
}

static void finish(Runner *runner, Test *test) {
    Reply reply = reply_of(runner, test);
    test->finished = true;
    test->verdict = judge(runner, test, reply.status);
    test->seconds = reply.seconds;
    test->message = reply.message;
    test->file = *reply.file ? reply.file : test->path;
    test->line = MAX(reply.line, 1);
    EACH (finding, reply.findings)
        *APPEND(runner->arena, test->findings) = *finding;
    add_coverage(runner, &reply.coverage);
    if (test->verdict != verdict_of(reply.status))
        test->message = arena_printf(runner->arena, "%s%s\n",
                                     reply.status ? "" : "it passed, but \"xfail\" expects it to fail here: ",
                                     xfail_here(runner, test));
    Text *message = text_new(runner->scratch);
    text_add(message, test->message);
    EACH (note, test->notes)
        text_add(message, *note);
    test->message = test->notes.count ? arena_strdup(runner->arena, text_string(message)) : test->message;
    runner->suite->counts[test->verdict]++;
    runner->report(runner->context, test);
    arena_reset(runner->scratch);
}

typedef struct {
    Files *files;
    FileUse destination;
    Blob content;
} Artifact;

static void write_artifact(void *argument) {
    const Artifact *artifact = argument;
    files_write(artifact->files, artifact->destination, artifact->content);
}

static void keep_artifact(Runner *runner, Test *test, const PendingFile *file) {
    const char *owner = arena_printf(runner->scratch, "an artifact of %s", test->name);
    Artifact artifact = {
        runner->suite->files, {.role = FILE_ARTIFACT, .path = file->path, .owner = owner}, file->content};
    Failure failure;
    if (!attempt(write_artifact, &artifact, &failure))
        *APPEND(runner->arena, test->notes) = arena_strdup(runner->arena, failure.message);
    else if (same_string(path_extension(file->path), "npy"))
        *APPEND(runner->arena, test->notes) =
            arena_printf(runner->arena, "  the result is kept in %s\n", file->path);
}

static void store_reply(Runner *runner, Test *test, Reply reply) {
    Text *packed = text_new(runner->scratch);
    reply.pending.count = 0;
    reply_pack(packed, &reply);
    test->reply = (Blob){.data = arena_copy(runner->arena, packed->data, packed->size), .size = packed->size};
}

static void take_reply(Runner *runner, const Reply *reply) {
    reply_check_device(reply);
    Test *test = &runner->suite->tests.items[reply->ticket];
    store_reply(runner, test, *reply);
    EACH (use, reply->uses)
        test_add_use(runner->arena, runner->suite, test, *use);
    test->notes.count = 0;
    EACH (file, reply->pending)
        (file->role == FILE_UPDATE ? updates_propose : keep_artifact)(runner, test, file);
    Verdict verdict = judge(runner, test, reply->status);
    runner->failures += verdict == VERDICT_FAIL || verdict == VERDICT_ERROR;
    arena_reset(runner->scratch);
}

static void submit(Runner *runner, size_t index) {
    const Test *test = &runner->suite->tests.items[index];
    UpdateStage stage = runner->updates ? updates_stage(runner->updates) : SETTLED;
    PendingFiles stand_ins =
        stage == MERGING || stage == TRYING ? updates_stand_ins(runner, test) : (PendingFiles){0};
    Text *request = text_new(runner->scratch);
    request_pack(request, test, stage <= MERGING, &stand_ins);
    pool_submit(runner->pool, index, text_blob(request));
    arena_reset(runner->scratch);
}

// Those that were running count as errors, so that the reports of an interrupted run do not look green.
static void note_interruption(Runner *runner, size_t submitted) {
    runner->suite->interrupted = true;
    for (Test *test = runner->suite->tests.items; test < runner->suite->tests.items + submitted; test++) {
        if (test->reply.size)
            continue;
        test->xfails.count = 0;
        store_reply(runner, test,
                    (Reply){.status = STATUS_RUN, .file = "", .message = "vkrun: error: interrupted\n"});
    }
}

static void report_in_order(Runner *runner) {
    Tests *tests = &runner->suite->tests;
    for (; runner->reported < tests->count && tests->items[runner->reported].reply.size; runner->reported++)
        finish(runner, &tests->items[runner->reported]);
}

// After --fail-fast has stopped the first run of an update, the later ones repeat only tests that had run.
void run_tests_without_reply(Runner *runner) {
    Tests *tests = &runner->suite->tests;
    bool is_first_run = !runner->updates || updates_stage(runner->updates) == PROPOSING;
    size_t end = is_first_run ? tests->count : runner->reached;
    size_t next = 0;
    for (size_t oldest = 0; !interruption();) {
        end = is_first_run && runner->options->fail_fast && runner->failures ? next : end;
        for (; next < end && (tests->items[next].reply.size || pool_has_room(runner->pool)); next++)
            if (!tests->items[next].reply.size)
                submit(runner, next);
        if (!runner->updates)
            report_in_order(runner);
        while (oldest < next && tests->items[oldest].reply.size)
            oldest++;
        if (oldest == next)
            break;
        progress_show("[%zu/%zu] %zu failed; %s", oldest, tests->count, runner->failures,
                      tests->items[oldest].name);
        Reply reply;
        if (pool_wait(runner->pool, -1, &reply) == POOL_REPLY)
            take_reply(runner, &reply);
    }
    runner->reached = is_first_run ? next : runner->reached;
    if (interruption())
        note_interruption(runner, runner->reached);
    progress_clear();
}

void suite_run(Arena *arena, Pool *pool, Suite *suite, const SuiteOptions *options, ReportTest *report,
               void *context) {
    uint64_t start = clock_ns();
    signals_defer_interruption();
    Runner runner = {.arena = arena,
                     .scratch = arena_new(arena),
                     .pool = pool,
                     .suite = suite,
                     .options = options,
                     .report = report,
                     .context = context,
                     .updates = options->update ? updates_new(arena) : NULL};
    run_tests_without_reply(&runner);
    if (runner.updates)
        updates_settle(&runner);
    report_in_order(&runner);
    suite->device = pool_device(pool);
    suite->seconds = (double)(clock_ns() - start) / 1e9;
}
