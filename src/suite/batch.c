// vkrun batch: one answer for each line of standard input, in order, as soon as it is known.
#include "pool.h"
#include "vkrun/signals.h"

#include <unistd.h>

#define READ_SIZE (64 * KIB)
// Answers wait here for earlier ones, so this bounds how far the workers may run ahead.
enum { WINDOW = 512 };

typedef struct {
    Text *text; // starts with the request's id
    bool complete;
} Pending;

typedef struct {
    Arena *scratch;
    Pool *pool;
    Text *input;
    size_t consumed, scanned; // of `input`
    bool input_ended, is_overlong;
    Pending window[WINDOW];
    size_t submitted, answered;
    Status status;
} Batch;

static const Json *parse_request(Arena *arena, Blob line) {
    return json_parse(arena, source_text_of(arena, "<request>", line.data, line.size));
}

static void add_settings(Arena *arena, Settings *settings, const Json *object, bool takes_numbers) {
    Settings all = {0};
    EACH (setting, *settings)
        if (!json_get(object, setting->name))
            *APPEND(arena, all) = *setting;
    JSON_EACH (value, json_expect(object, JSON_OBJECT)) {
        bool is_literal = takes_numbers && (value->kind == JSON_NUMBER || value->kind == JSON_BOOL);
        *APPEND(arena, all) = (Setting){value->key, is_literal ? arena_copy(arena, value->text, value->count)
                                                               : json_string(value)};
    }
    *settings = all;
}

static void serve_request(const void *context, Workshop *workshop, Arena *arena, Blob line, Outcome *outcome,
                          Text *printed) {
    if (line.size == 0)
        refuse(NOWHERE, "the request is longer than the limit of %d MiB", (int)(JOB_MAX_BYTES / MIB));
    const Json *request = parse_request(arena, line);
    json_check_keys(request, "a request", KEY_LISTS(WORDS("job", "set", "inputs", "outputs", "id")));
    const Json *job = json_get(request, "job");
    if (!json_is(job, JSON_STRING) && !json_is(job, JSON_OBJECT))
        refuse(job ? job->span : request->span, "a request needs \"job\": a path, or the job itself");
    Overrides overrides = *(const Overrides *)context;
    add_settings(arena, &overrides.parameters, json_get(request, "set"), true);
    add_settings(arena, &overrides.inputs, json_get(request, "inputs"), false);
    add_settings(arena, &overrides.outputs, json_get(request, "outputs"), false);
    *outcome = run_job(
        workshop->session, arena,
        &(RunRequest){.job = job->kind == JSON_STRING ? job_read(arena, job->text) : job_of(arena, job, ""),
                      .overrides = &overrides,
                      .inputs = &(Inputs){.arena = arena, .stdin_reader = "vkrun batch"},
                      .printed = printed});
}

typedef struct {
    Arena *arena;
    Blob line;
    Text *text;
} IdSearch;

static void write_id(void *context) {
    const IdSearch *search = context;
    const Json *id = json_get(parse_request(search->arena, search->line), "id");
    if (id)
        json_write(search->text, id);
}

// The supervisor reads the id itself, so that it has it even if the worker dies.
static void submit(Batch *batch, Blob line) {
    Pending *pending = &batch->window[batch->submitted % WINDOW];
    pool_submit(batch->pool, batch->submitted++, line);
    pending->complete = false;
    text_add(pending->text, "{\"id\": ");
    size_t start = pending->text->size;
    Failure ignored;
    if (!attempt(write_id, &(IdSearch){batch->scratch, line, pending->text}, &ignored) ||
        pending->text->size == start) {
        pending->text->size = start;
        text_add(pending->text, "null");
    }
    arena_reset(batch->scratch);
}

static bool is_blank(Blob line) {
    for (size_t index = 0; index < line.size; index++)
        if (!is_space((char)line.data[index]))
            return false;
    return true;
}

// False if there is no whole line yet. One that is too long is dropped as it comes, and submitted empty.
static bool submit_next_line(Batch *batch) {
    Text *input = batch->input;
    const char *newline = batch->scanned < input->size
                              ? memchr(input->data + batch->scanned, '\n', input->size - batch->scanned)
                              : NULL;
    batch->scanned = newline ? (size_t)(newline - input->data) + 1 : input->size;
    Blob line = {.data = (const uint8_t *)text_string(input) + batch->consumed,
                 .size = batch->scanned - batch->consumed};
    bool is_whole = newline || (batch->input_ended && (line.size || batch->is_overlong));
    batch->is_overlong |= line.size > JOB_MAX_BYTES;
    if (is_whole && (batch->is_overlong || !is_blank(line)))
        submit(batch, blob_slice(line, 0, batch->is_overlong ? 0 : line.size));
    if (is_whole || batch->is_overlong)
        batch->consumed = batch->scanned;
    batch->is_overlong &= !is_whole;
    return is_whole;
}

static void read_input(Batch *batch) {
    text_drop_front(batch->input, batch->consumed);
    batch->scanned -= batch->consumed;
    batch->consumed = 0;
    size_t got = read_some(STDIN_FILENO, text_reserve(batch->input, READ_SIZE), READ_SIZE);
    batch->input->size += got;
    batch->input_ended = got == 0;
}

static void complete(Batch *batch, const Reply *reply) {
    Pending *pending = &batch->window[reply->ticket % WINDOW];
    Verdict verdict = verdict_of(reply->status);
    text_printf(pending->text, ", \"status\": \"%s\", \"exit\": %d, \"message\": ", verdict_names[verdict],
                reply->status);
    text_json(pending->text, reply->message);
    text_add(pending->text, ", \"outputs\": ");
    text_add(pending->text, *reply->printed && reply->status <= STATUS_MISMATCH ? reply->printed : "{}");
    text_add(pending->text, "}\n");
    pending->complete = true;
    if (verdict == VERDICT_FAIL || verdict == VERDICT_ERROR)
        batch->status = MAX(batch->status, reply->has_no_device ? STATUS_DEVICE : STATUS_MISMATCH);
}

static void print_answers(Batch *batch) {
    for (; batch->answered < batch->submitted && batch->window[batch->answered % WINDOW].complete;
         batch->answered++) {
        Text *text = batch->window[batch->answered % WINDOW].text;
        print_text(text);
        text_release(text);
    }
}

// One worker unless asked otherwise, because a request may read what the one before it wrote.
Status batch_run(Arena *arena, const SuiteOptions *options) {
    Batch *batch = NEW(arena, Batch);
    batch->scratch = arena_new(arena);
    batch->input = text_new(arena);
    for (size_t index = 0; index < WINDOW; index++)
        batch->window[index].text = text_new(arena);
    batch->pool =
        pool_new(arena, &options->gpu, MAX(options->workers, 1), serve_request, &options->overrides);
    signals_defer_interruption();
    pool_warm_up(batch->pool);
    while (!interruption()) {
        bool wants_line = true;
        while ((wants_line = pool_has_room(batch->pool) && batch->submitted - batch->answered < WINDOW) &&
               submit_next_line(batch)) {
        }
        print_answers(batch);
        if (wants_line && batch->input_ended && !pool_is_busy(batch->pool))
            break;
        Reply reply;
        PoolEvent event =
            pool_wait(batch->pool, wants_line && !batch->input_ended ? STDIN_FILENO : -1, &reply);
        if (event == POOL_REPLY)
            complete(batch, &reply);
        else if (event == POOL_INPUT)
            read_input(batch);
    }
    pool_close(batch->pool);
    return batch->status;
}
