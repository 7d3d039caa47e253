// A job as a whole, and the keys that belong to no resource or step.
#include "reader.h"

#include <stdlib.h>

enum { DEFAULT_TIMEOUT = 60 };

const char *const check_names[] = {"race", "barrier", "bounds", "uninitialized", "undefined", NULL};
static const char *const job_keys[] = {"steps",       "params",   "matrix", "cases",    "extends",
                                       "abstract",    "requires", "xfail",  "suppress", "timeout",
                                       "description", "$schema",  NULL};

static Suppression suppression_of(Arena *arena, const Json *json) {
    json_check_keys(json, "a suppression", KEY_LISTS(WORDS("check", "at", "reason")));
    const char *reason = json_string(json_get(json, "reason"));
    if (!json_get(json, "check") || !reason || !*reason)
        refuse(json->span, "a suppression needs a \"check\", and a \"reason\" why its findings are harmless");
    const Json *at = json_get(json, "at");
    Suppression suppression = {(Check)json_choice(json_get(json, "check"), check_names), json_string(at), 0};
    if (!at)
        return suppression;
    const char *colon = strrchr(at->text, ':');
    char *end = NULL;
    unsigned long line = colon ? strtoul(colon + 1, &end, 10) : 0;
    if (!*at->text || (colon && (colon == at->text || *end || line == 0 || line > UINT32_MAX)))
        refuse(at->span, "\"at\" is a file, or a file and a line as in \"sort.comp:36\"");
    suppression.file = colon ? arena_copy(arena, at->text, (size_t)(colon - at->text)) : at->text;
    suppression.line = (uint32_t)line;
    return suppression;
}

bool job_is_meant(const Json *root) {
    const Json *abstract = json_get(root, "abstract");
    if (json_is(abstract, JSON_BOOL) && json_bool(abstract))
        return false;
    for (const char *const *key = WORDS("shader", "source", "steps", "buffers", "images", "extends", "each");
         *key; key++)
        if (json_get(root, *key))
            return true;
    return false;
}

static void read_conditions(Reader *reader, const Json *root) {
    Job *job = reader->job;
    const Json *requires = json_get(root, "requires");
    for (size_t index = 0; index < json_loose_count(requires); index++)
        json_expect(json_loose_at(requires, index), JSON_STRING);
    job->requires = read_list(reader, requires, FIXED);
    job->timeout = read_expr(reader, json_get(root, "timeout"), FIXED);
    const Json *xfails = json_expect(json_get(root, "xfail"), JSON_OBJECT);
    JSON_EACH (reason, xfails)
        *APPEND(reader->arena, job->xfails) = (Setting){reason->key, json_string(reason)};
    const Json *suppressions = json_expect(json_get(root, "suppress"), JSON_ARRAY);
    JSON_EACH (suppression, suppressions)
        *APPEND(reader->arena, job->suppressions) = suppression_of(reader->arena, suppression);
}

const Job *job_of(Arena *arena, const Json *root, const char *folder) {
    Job *job = NEW(arena, Job);
    *job = (Job){.name = root->span.source->name, .span = root->span};
    Reader reader = {.arena = arena, .job = job, .folder = folder};
    if (json_bool(json_get(root, "abstract")))
        refuse(json_get(root, "abstract")->key_span, "%s is abstract, so it is only for other jobs to extend",
               job->name);
    root = read_bases(&reader, root);
    json_check_keys(root, "a job", KEY_LISTS(resource_groups, job_keys, dispatch_keys));
    read_dispatch_defaults(&reader, root);
    read_resources(&reader, root);
    read_parameters(&reader, root);
    read_conditions(&reader, root);
    read_steps(&reader, root);
    return job;
}

const Json *job_parse(Arena *arena, const char *path) {
    return json_parse(arena, source_text_read(arena, path, JOB_MAX_BYTES, NOWHERE));
}

const Job *job_read(Arena *arena, const char *path) {
    if (word_index(WORDS("comp", "glsl", "hlsl", "spv", "spvasm"), path_extension(path)) >= 0)
        refuse(NOWHERE, "%s is a shader, not a job; \"vkrun init %s\" writes a job for it", path, path);
    // A job from a pipe, as in <(...), has no folder of its own.
    bool is_piped =
        path_is_stdin(path) || starts_with(path, "/dev/fd/") || starts_with(path, "/proc/self/fd/");
    return job_of(arena, job_parse(arena, path), is_piped ? "" : path_folder(arena, path));
}

Settings job_xfails(Arena *arena, const Job *job) {
    Settings xfails = {0};
    EACH (xfail, job->xfails)
        *APPEND(arena, xfails) =
            (Setting){arena_strdup(arena, xfail->name), arena_strdup(arena, xfail->value)};
    return xfails;
}

const char *xfail_reason(const Settings *xfails, const char *device_name) {
    EACH (xfail, *xfails)
        if (same_string(xfail->name, "*") || strcasestr(device_name, xfail->name))
            return xfail->value;
    return NULL;
}

double job_timeout(const Job *job, const Overrides *overrides, const Scope *scope) {
    double seconds = job->timeout ? expr_real(job->timeout, scope) : DEFAULT_TIMEOUT;
    if (job->timeout && !(seconds >= 0))
        refuse(job->timeout->span, "a timeout is a number of seconds, or 0 for none");
    return overrides->has_timeout ? overrides->timeout : seconds;
}
