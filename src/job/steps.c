// The tree of steps.
#include "reader.h"

// In the order of StepKind, from STEP_COPY on.
static const char *const step_verbs[] = {"copy", "write", "swap", "repeat", "expect", NULL};

static StepKind kind_of(const Json *step) {
    for (int verb = 0; step_verbs[verb]; verb++)
        if (json_get(step, step_verbs[verb]))
            return (StepKind)(STEP_COPY + verb);
    return STEP_DISPATCH;
}

static void check_keys(const Json *json, StepKind kind) {
    const struct {
        const char *what;
        const char *const *keys;
        const char *required;
    } kinds[] = {[STEP_DISPATCH] = {"a step", dispatch_keys, NULL},
                 [STEP_COPY] = {"a copy step", WORDS("to"), "to"},
                 [STEP_WRITE] = {"a write step", source_keys, NULL},
                 [STEP_SWAP] = {"a swap step", WORDS("swap"), NULL},
                 [STEP_REPEAT] = {"a repeat step", WORDS("index", "steps"), "steps"},
                 [STEP_EXPECT] = {"an expect step", expectation_keys, NULL}};
    const char *const *verbs = kind == STEP_DISPATCH ? step_verbs : WORDS(step_verbs[kind - STEP_COPY]);
    json_check_keys(json, kinds[kind].what, KEY_LISTS(kinds[kind].keys, verbs, WORDS("name", "description")));
    if (kinds[kind].required && !json_get(json, kinds[kind].required))
        refuse(json->span, "%s needs \"%s\"", kinds[kind].what, kinds[kind].required);
}

static JobSteps read_list_of_steps(Reader *reader, const Json *list);

static void read_loop(Reader *reader, const Json *json, JobStep *step) {
    step->index = read_name(json_get(json, "index"));
    const char *index = step->index.text;
    bool is_taken = same_string(index, "i") || map_find(&reader->names, index);
    for (const OpenLoop *loop = reader->loops; loop && index; loop = loop->outer)
        is_taken |= same_string(loop->step->index.text, index);
    if (index && (is_taken || !is_identifier(index)))
        refuse(step->index.span, "\"%s\" cannot be this loop's index: %s", index,
               is_taken ? "the name already has a meaning" : "it is not an identifier");
    step->is_unrolled = map_find(&reader->fixing_names, index) != NULL;
    OpenLoop loop = {step, reader->loops};
    reader->loops = &loop;
    step->body = read_list_of_steps(reader, json_get(json, "steps"));
    reader->loops = loop.outer;
    step->turns = read_expr(reader, json_get(json, "repeat"), step->is_unrolled ? FIXED : EACH_TURN);
}

static void read_step(Reader *reader, const Json *json, JobStep *step) {
    *step = (JobStep){.kind = kind_of(json), .span = json->span};
    check_keys(json, step->kind);
    step->name = json_string(json_get(json, "name"));
    const Json *subject =
        step->kind == STEP_DISPATCH ? NULL : json_get(json, step_verbs[step->kind - STEP_COPY]);
    switch (step->kind) {
    case STEP_DISPATCH:
        step->name = step->name ? step->name : reader->default_name;
        step->dispatch = read_dispatch(reader, json);
        break;
    case STEP_COPY:
        step->source = read_name(subject);
        step->target = read_name(json_get(json, "to"));
        break;
    case STEP_WRITE:
        if (!check_at_most_one(json, source_keys))
            refuse(json->span, "a write step needs \"data\", \"file\", \"fill\" or \"random\"");
        step->target = read_name(subject);
        step->values = read_source(reader, json, JOB_FILE_INPUT);
        break;
    case STEP_SWAP:
        if (json_expect(subject, JSON_ARRAY)->count != 2)
            refuse(subject->span, "\"swap\" takes a list of two names");
        step->source = read_name(json_at(subject, 0));
        step->target = read_name(json_at(subject, 1));
        break;
    case STEP_REPEAT: read_loop(reader, json, step); break;
    case STEP_EXPECT:
        step->source = read_name(subject);
        step->expectation = read_expectation(reader, json);
        break;
    }
}

static JobSteps read_list_of_steps(Reader *reader, const Json *list) {
    if (json_expect(list, JSON_ARRAY)->count == 0)
        refuse(list->span, "this list of steps is empty");
    reader->step_count += list->count;
    if (reader->step_count > JOB_MAX_STEPS)
        refuse(list->span, "the job has more than the limit of %d steps", JOB_MAX_STEPS);
    JobSteps steps = {NEW_ARRAY(reader->arena, JobStep, list->count), list->count, list->count};
    for (size_t index = 0; index < list->count; index++)
        read_step(reader, json_at(list, index), &steps.items[index]);
    return steps;
}

void read_steps(Reader *reader, const Json *root) {
    if (json_get(root, "steps"))
        reader->job->steps = read_list_of_steps(reader, json_get(root, "steps"));
    else
        *APPEND(reader->arena, reader->job->steps) = (JobStep){.kind = STEP_DISPATCH,
                                                               .span = root->span,
                                                               .name = reader->default_name,
                                                               .dispatch = read_dispatch(reader, NULL)};
}
