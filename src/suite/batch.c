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
} Requests;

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

static void serve_request(Service *service) {
    Arena *arena = service->arena;
    Blob line = service->request;
    if (line.size == 0)
        refuse(NOWHERE, "the request is longer than the limit of %d MiB", (int)(JOB_MAX_BYTES / MIB));
    const Json *request = parse_request(arena, line);
    json_check_keys(request, "a request", KEY_LISTS(WORDS("job", "set", "inputs", "outputs", "id")));
    const Json *job = json_get(request, "job");
    if (!json_is(job, JSON_STRING) && !json_is(job, JSON_OBJECT))
        refuse(job ? job->span : request->span, "a request needs \"job\": a path, or the job itself");
    Overrides overrides = service->options->overrides;
    add_settings(arena, &overrides.parameters, json_get(request, "set"), true);
    add_settings(arena, &overrides.inputs, json_get(request, "inputs"), false);
    add_settings(arena, &overrides.outputs, json_get(request, "outputs"), false);
    service->inputs->stdin_reader = "vkrun batch";
    RunRequest run = {.job = job->kind == JSON_STRING ? job_read(arena, job->text) : job_of(arena, job, ""),
                      .overrides = &overrides,
                      .inputs = service->inputs,
                      .printed = service->printed};
    limit_waiting(arena, run.job, &overrides);
    service->outcome = run_job(service->sessions->first, arena, &run);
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
static void submit(Requests *requests, Blob line) {
    Pending *pending = &requests->window[requests->submitted % WINDOW];
    pool_submit(requests->pool, requests->submitted++, line);
    pending->complete = false;
    text_add(pending->text, "{\"id\": ");
    size_t start = pending->text->size;
    Failure ignored;
    if (!attempt(write_id, &(IdSearch){requests->scratch, line, pending->text}, &ignored) ||
        pending->text->size == start) {
        pending->text->size = start;
        text_add(pending->text, "null");
    }
    arena_reset(requests->scratch);
}

static bool is_blank(Blob line) {
    for (size_t index = 0; index < line.size; index++)
        if (!is_space((char)line.data[index]))
            return false;
    return true;
}

// False if there is no whole line yet. One that is too long is dropped as it comes, and submitted empty.
static bool submit_next_line(Requests *requests) {
    Text *input = requests->input;
    const char *newline = requests->scanned < input->size
                              ? memchr(input->data + requests->scanned, '\n', input->size - requests->scanned)
                              : NULL;
    requests->scanned = newline ? (size_t)(newline - input->data) + 1 : input->size;
    Blob line = {.data = (const uint8_t *)text_string(input) + requests->consumed,
                 .size = requests->scanned - requests->consumed};
    bool is_whole = newline || (requests->input_ended && (line.size || requests->is_overlong));
    requests->is_overlong |= line.size > JOB_MAX_BYTES;
    if (is_whole && (requests->is_overlong || !is_blank(line)))
        submit(requests, blob_slice(line, 0, requests->is_overlong ? 0 : line.size));
    if (is_whole || requests->is_overlong)
        requests->consumed = requests->scanned;
    requests->is_overlong &= !is_whole;
    return is_whole;
}

static void read_input(Requests *requests) {
    text_drop_front(requests->input, requests->consumed);
    requests->scanned -= requests->consumed;
    requests->consumed = 0;
    size_t got = read_some(STDIN_FILENO, text_reserve(requests->input, READ_SIZE), READ_SIZE);
    requests->input->size += got;
    requests->input_ended = got == 0;
}

static void complete(Requests *requests, const Reply *reply) {
    Pending *pending = &requests->window[reply->ticket % WINDOW];
    Verdict verdict = verdict_of(reply->status);
    text_printf(pending->text, ", \"status\": \"%s\", \"exit\": %d, \"message\": ", verdict_names[verdict],
                reply->status);
    text_json(pending->text, reply->message);
    text_add(pending->text, ", \"outputs\": ");
    text_add(pending->text, *reply->printed && reply->status <= STATUS_MISMATCH ? reply->printed : "{}");
    text_add(pending->text, "}\n");
    pending->complete = true;
    if (verdict == VERDICT_FAIL || verdict == VERDICT_ERROR)
        requests->status = MAX(requests->status, reply->has_no_device ? STATUS_DEVICE : STATUS_MISMATCH);
}

static void print_answers(Requests *requests) {
    for (; requests->answered < requests->submitted && requests->window[requests->answered % WINDOW].complete;
         requests->answered++) {
        Text *text = requests->window[requests->answered % WINDOW].text;
        print_text(text);
        text_release(text);
    }
}

// One worker unless asked otherwise, because a request may read what the one before it wrote.
Status batch_run(Arena *arena, const SuiteOptions *options) {
    Requests *requests = NEW(arena, Requests);
    requests->scratch = arena_new(arena);
    requests->input = text_new(arena);
    for (size_t index = 0; index < WINDOW; index++)
        requests->window[index].text = text_new(arena);
    requests->pool = pool_new(arena, options, MAX(options->workers, 1), serve_request);
    signals_defer_interruption();
    pool_warm_up(requests->pool);
    while (!interruption()) {
        bool wants_line = true;
        while ((wants_line =
                    pool_has_room(requests->pool) && requests->submitted - requests->answered < WINDOW) &&
               submit_next_line(requests)) {
        }
        print_answers(requests);
        if (wants_line && requests->input_ended && !pool_is_busy(requests->pool))
            break;
        Reply reply;
        PoolEvent event =
            pool_wait(requests->pool, wants_line && !requests->input_ended ? STDIN_FILENO : -1, &reply);
        if (event == POOL_REPLY)
            complete(requests, &reply);
        else if (event == POOL_INPUT)
            read_input(requests);
    }
    pool_close(requests->pool);
    return requests->status;
}
