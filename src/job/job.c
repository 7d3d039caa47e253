// The keys that a job may have, and where.
#include "vkrun/job.h"
#include "vkrun/file.h"

#include <stdlib.h>

const char *const check_names[] = {"race", "barrier", "bounds", "uninitialized", "undefined", NULL};

static const char *const job_keys[] = {"buffers", "images",   "samplers", "steps",   "params",
                                       "matrix",  "requires", "xfail",    "timeout", "description",
                                       "$schema", "suppress", NULL};
static const char *const dispatch_keys[] = {"shader",         "source",         "entry",      "defines",
                                            "include_dirs",   "optimize",       "target",     "dispatch",
                                            "push_constants", "spec_constants", "local_size", "subgroup_size",
                                            "full_subgroups", "bind",           "name",       NULL};
static const char *const source_keys[] = {"data", "file", "fill", "random", NULL};
static const char *const slot_keys[] = {"binding", "set", NULL};
static const char *const result_keys[] = {"output", "expect", "uninitialized", NULL};
static const char *const buffer_keys[] = {"count", "bytes", "shape", "type", "format", NULL};
static const char *const image_keys[] = {"size", "layers", "mips", "format", "sampler", NULL};
static const char *const sampler_keys[] = {"filter",       "mipmap",  "address", "border",
                                           "unnormalized", "min_lod", "max_lod", NULL};
static const char *const expected_keys[] = {"data", "file", "fill", "equals", NULL};
static const char *const rule_keys[] = {"at",  "count", "atol", "rtol", "ulp",   "bits",
                                        "min", "max",   "rmse", "psnr", "allow", NULL};
// In the order of StepKind, from STEP_COPY on.
static const char *const step_verbs[] = {"copy", "write", "swap", "repeat", "expect", NULL};

typedef struct {
    Arena *arena;
    Job *job;
    Map names; // resources and parameters share them
} Checker;

StepKind job_step_kind(const Json *step) {
    for (int verb = 0; step_verbs[verb]; verb++)
        if (json_get(step, step_verbs[verb]))
            return (StepKind)(STEP_COPY + verb);
    return STEP_DISPATCH;
}

static size_t check_at_most_one(const Json *object, const char *const *keys) {
    const Json *first = NULL;
    JSON_EACH (member, object) {
        if (word_index(keys, member->key) < 0)
            continue;
        if (first)
            refuse(member->key_span, "\"%s\" and \"%s\" exclude each other; give one of them", first->key,
                   member->key);
        first = member;
    }
    return first != NULL;
}

static void check_dispatch(const Json *keys) {
    check_at_most_one(keys, WORDS("shader", "source"));
    for (const char *const *key = WORDS("defines", "spec_constants", "bind"); *key; key++)
        json_expect(json_get(keys, *key), JSON_OBJECT);
    for (const char *const *key = WORDS("shader", "entry", "target", "name"); *key; key++)
        json_expect(json_get(keys, *key), JSON_STRING);
}

static void require_key(const Json *step, const char *verb, const char *key) {
    if (!json_get(step, key))
        refuse(step->span, "a %s step needs \"%s\"", verb, key);
}

static void check_steps(Checker *checker, const Json *steps);

static void check_step(Checker *checker, const Json *step) {
    StepKind kind = job_step_kind(step);
    const char *verb = kind == STEP_DISPATCH ? "dispatch" : step_verbs[kind - STEP_COPY];
    const char *const *own = WORDS(verb, "name", "description");
    const char *owner = arena_printf(checker->arena, "%s %s step", kind == STEP_EXPECT ? "an" : "a", verb);
    json_string(json_get(step, "name"));
    switch (kind) {
    case STEP_DISPATCH:
        json_check_keys(step, "a step", KEY_LISTS(dispatch_keys, step_verbs, own));
        check_dispatch(step);
        break;
    case STEP_COPY:
        json_check_keys(step, owner, KEY_LISTS(own, WORDS("to")));
        require_key(step, verb, "to");
        break;
    case STEP_WRITE:
        json_check_keys(step, owner, KEY_LISTS(own, source_keys));
        if (!check_at_most_one(step, source_keys))
            refuse(step->span, "a write step needs \"data\", \"file\", \"fill\" or \"random\"");
        break;
    case STEP_SWAP:
        json_check_keys(step, owner, KEY_LISTS(own));
        if (json_expect(json_get(step, verb), JSON_ARRAY)->count != 2)
            refuse(json_get(step, verb)->span, "\"swap\" takes a list of two names");
        break;
    case STEP_REPEAT:
        json_check_keys(step, owner, KEY_LISTS(own, WORDS("index", "steps")));
        require_key(step, verb, "steps");
        check_steps(checker, json_get(step, "steps"));
        break;
    case STEP_EXPECT:
        json_check_keys(step, owner, KEY_LISTS(own, expected_keys, rule_keys));
        check_at_most_one(step, expected_keys);
        checker->job->has_expectations = true;
        break;
    }
}

static void check_steps(Checker *checker, const Json *steps) {
    if (json_expect(steps, JSON_ARRAY)->count == 0)
        refuse(steps->span, "this list of steps is empty");
    JSON_EACH (step, steps)
        check_step(checker, step);
}

static void claim_name(Checker *checker, const Json *member, const char *what) {
    if (!is_identifier(member->key))
        refuse(member->key_span,
               "\"%s\" cannot name %s: a name is letters, digits and _, and does not start with a digit",
               member->key, what);
    const char *earlier = map_find(&checker->names, member->key);
    if (earlier && !same_string(earlier, what))
        refuse(member->key_span, "\"%s\" is already the name of %s", member->key, earlier);
    map_set(checker->arena, &checker->names, member->key, what);
}

static void check_resources(Checker *checker, const Json *group, const char *what,
                            const char *const *own_keys) {
    JSON_EACH (resource, group) {
        claim_name(checker, resource, what);
        if (resource->kind == JSON_ARRAY)
            refuse(resource->span, "%s is an object; its values go under \"data\"", what);
        json_check_keys(resource, what, KEY_LISTS(source_keys, own_keys, slot_keys, result_keys));
        check_at_most_one(resource, source_keys);
        if (json_bool(json_get(resource, "uninitialized")))
            check_at_most_one(resource, WORDS("data", "file", "fill", "random", "uninitialized"));
        check_at_most_one(resource, WORDS("count", "shape"));
        const Json *expectation = json_get(resource, "expect");
        checker->job->has_expectations |= expectation != NULL;
        if (json_is(expectation, JSON_OBJECT)) {
            json_check_keys(expectation, "an expectation (whose values go under \"data\")",
                            KEY_LISTS(expected_keys, rule_keys));
            check_at_most_one(expectation, expected_keys);
        }
    }
}

static void check_parameter(Checker *checker, const Json *parameter, const Json *value) {
    claim_name(checker, parameter, "a parameter");
    if (same_string(parameter->key, "i"))
        refuse(parameter->key_span, "\"i\" is the index in \"fill\", and cannot be a parameter");
    if (value->kind == JSON_NULL || value->kind >= JSON_ARRAY)
        refuse(value->span, "the value of a parameter is a number, an expression or text, not %s",
               json_kind_name(value->kind));
}

static void check_parameters(Checker *checker) {
    JSON_EACH (parameter, checker->job->params)
        check_parameter(checker, parameter, parameter);
    JSON_EACH (axis, checker->job->matrix) {
        if (json_expect(axis, JSON_ARRAY)->count == 0)
            refuse(axis->span, "the matrix has no values for \"%s\"", axis->key);
        JSON_EACH (value, axis)
            check_parameter(checker, axis, value);
    }
}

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
    for (const char *const *key = WORDS("shader", "source", "steps", "buffers", "images"); *key; key++)
        if (json_get(root, *key))
            return true;
    return false;
}

static const Json *group(const Json *root, const char *key) {
    return json_expect(json_get(root, key), JSON_OBJECT);
}

const Job *job_of(Arena *arena, const Json *root, const char *folder) {
    json_check_keys(root, "a job", KEY_LISTS(job_keys, dispatch_keys));
    Job *job = NEW(arena, Job);
    *job = (Job){root,
                 root->span.source->name,
                 folder,
                 group(root, "buffers"),
                 group(root, "images"),
                 group(root, "samplers"),
                 group(root, "params"),
                 group(root, "matrix"),
                 false,
                 {0}};
    Checker checker = {.arena = arena, .job = job};
    check_dispatch(root);
    check_resources(&checker, job->buffers, "a buffer", buffer_keys);
    check_resources(&checker, job->images, "an image", image_keys);
    JSON_EACH (sampler, job->samplers) {
        claim_name(&checker, sampler, "a sampler");
        json_check_keys(sampler, "a sampler", KEY_LISTS(sampler_keys, slot_keys));
    }
    check_parameters(&checker);
    JSON_EACH (suppression, json_expect(json_get(root, "suppress"), JSON_ARRAY))
        *APPEND(arena, job->suppressions) = suppression_of(arena, suppression);
    JSON_EACH (reason, group(root, "xfail"))
        json_string(reason);
    if (json_get(root, "steps"))
        check_steps(&checker, json_get(root, "steps"));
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
    JSON_EACH (reason, json_get(job->root, "xfail"))
        *APPEND(arena, xfails) =
            (Setting){arena_strdup(arena, reason->key), arena_strdup(arena, reason->text)};
    return xfails;
}

const char *xfail_reason(const Settings *xfails, const char *device_name) {
    EACH (xfail, *xfails)
        if (same_string(xfail->name, "*") || strcasestr(device_name, xfail->name))
            return xfail->value;
    return NULL;
}

static void files_in(const Json *owners, void (*visit)(void *, const Json *), void *context) {
    JSON_EACH (owner, owners) {
        const Json *files[] = {json_get(owner, "file"), json_get(json_get(owner, "expect"), "file")};
        for (size_t index = 0; index < COUNT_OF(files); index++)
            if (files[index])
                visit(context, files[index]);
        files_in(json_get(owner, "steps"), visit, context);
    }
}

void job_files(const Job *job, void (*visit)(void *, const Json *), void *context) {
    files_in(job->buffers, visit, context);
    files_in(job->images, visit, context);
    files_in(json_get(job->root, "steps"), visit, context);
}
