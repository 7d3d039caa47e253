// Parameters, and the combinations of a matrix.
#include "vkrun/job.h"

typedef struct Parameter {
    const char *name;
    const Json *value;
    const Scope *scope;
    enum { UNTRIED, IN_PROGRESS, IS_NUMBER, IS_TEXT } state;
    Number number;
    Failure *why_not_number;
    struct Parameter *declared; // what the job says, where a setting has replaced that
} Parameter;

typedef struct {
    Arena *arena;
    Map by_name;
    Strings names;
} Parameters;

const char *setting_value(const Settings *settings, const char *name) {
    const char *value = NULL;
    EACH (setting, *settings)
        value = same_string(setting->name, name) ? setting->value : value;
    return value;
}

static void evaluate_parameter(void *context) {
    Parameter *parameter = context;
    parameter->number = evaluate(parameter->value, SCALAR_F64, parameter->scope);
}

// A string is an expression if it has a value, and text if not.
static void settle(Arena *arena, Parameter *parameter) {
    if (parameter->state == IN_PROGRESS)
        refuse(parameter->value->span, "the parameter \"%s\" depends on itself", parameter->name);
    if (parameter->state != UNTRIED)
        return;
    parameter->state = IN_PROGRESS;
    Failure failure;
    bool is_number = attempt(evaluate_parameter, parameter, &failure);
    parameter->state = is_number ? IS_NUMBER : IS_TEXT;
    if (!is_number && parameter->value->kind != JSON_STRING)
        fail_again(&failure);
    if (!is_number) {
        failure_note(&failure, "  in the value of the parameter \"%s\"", parameter->name);
        parameter->why_not_number = arena_copy(arena, &failure, sizeof failure);
    }
}

// What replaces text is text too, even if it reads as arithmetic, as the date 2027-1-4 does.
static bool is_text(Arena *arena, Parameter *parameter) {
    if (parameter->declared)
        settle(arena, parameter->declared);
    return parameter->state == IS_TEXT || (parameter->declared && parameter->declared->state == IS_TEXT);
}

static bool look_up(void *context, const Query *query, Answer *answer) {
    Parameters *parameters = context;
    if (query->suggestion && query->ask == ASK_VALUE)
        EACH (name, parameters->names)
            suggest(query->suggestion, *name);
    Parameter *parameter = map_find(&parameters->by_name, query->name);
    if (!parameter)
        return false;
    if (query->ask == ASK_PROPERTY || query->ask == ASK_CONTENTS || query->has_axis)
        refuse(query->span, "\"%s\" is a parameter, not a resource", query->name);
    settle(parameters->arena, parameter);
    if (parameter->state == IS_TEXT && query->ask == ASK_VALUE)
        fail_again(parameter->why_not_number);
    answer->value = parameter->number;
    answer->text =
        query->ask == ASK_TEXT && is_text(parameters->arena, parameter) ? parameter->value->text : NULL;
    return true;
}

static void declare(Parameters *parameters, const Scope *scope, const char *name, const Json *value) {
    Parameter *earlier = map_find(&parameters->by_name, name);
    if (!earlier)
        *APPEND(parameters->arena, parameters->names) = name;
    Parameter *parameter = NEW(parameters->arena, Parameter);
    *parameter = (Parameter){.name = name, .value = value, .scope = scope};
    if (earlier && !value->span.source)
        parameter->declared = earlier->declared ? earlier->declared : earlier;
    map_set(parameters->arena, &parameters->by_name, name, parameter);
}

bool job_declares(const Job *job, const char *parameter) {
    return json_get(job->params, parameter) || json_get(job->matrix, parameter);
}

const Scope *job_parameters(Arena *arena, const Job *job, const Settings *settings) {
    Parameters *parameters = NEW(arena, Parameters);
    parameters->arena = arena;
    Scope *scope = NEW(arena, Scope);
    *scope = (Scope){.lookup = look_up, .context = parameters};
    JSON_EACH (axis, job->matrix)
        declare(parameters, scope, axis->key, json_at(axis, 0));
    JSON_EACH (value, job->params)
        declare(parameters, scope, value->key, value);
    EACH (setting, *settings) {
        if (!map_find(&parameters->by_name, setting->name)) {
            Suggestion suggestion = {.word = setting->name};
            look_up(parameters, &(Query){.name = setting->name, .suggestion = &suggestion}, &(Answer){0});
            refuse(NOWHERE, "%s declares no parameter \"%s\"%s", job->name, setting->name,
                   suggestion_phrase(&suggestion));
        }
        declare(parameters, scope, setting->name, json_string_of(arena, setting->value, NOWHERE));
    }
    return scope;
}

size_t job_case_count(const Job *job, const Settings *pinned) {
    uint64_t count = 1;
    JSON_EACH (axis, job->matrix)
        count = saturating_mul(count, setting_value(pinned, axis->key) ? 1 : axis->count);
    if (count > JOB_MAX_CASES)
        refuse(job->matrix->span, "the matrix has more than the limit of %d combinations", JOB_MAX_CASES);
    return count;
}

Settings job_case(Arena *arena, const Job *job, const Settings *pinned, size_t index) {
    Settings axes = {0};
    size_t period = job_case_count(job, pinned);
    JSON_EACH (axis, job->matrix) {
        const char *value = setting_value(pinned, axis->key);
        if (!value) {
            period /= axis->count;
            const Json *chosen = json_at(axis, index / period % axis->count);
            value = arena_copy(arena, chosen->text, chosen->count);
        }
        *APPEND(arena, axes) = (Setting){arena_strdup(arena, axis->key), value};
    }
    return axes;
}

const char *job_case_name(Arena *arena, const char *path, const Settings *axes) {
    const char *name = path;
    EACH (axis, *axes)
        name =
            arena_printf(arena, "%s%c%s=%s", name, axis == axes->items ? '[' : ',', axis->name, axis->value);
    return axes->count ? arena_printf(arena, "%s]", name) : name;
}

Overrides overrides_for_case(Arena *arena, const Overrides *overrides, const Settings *axes) {
    Overrides result = *overrides;
    result.parameters = (Settings){0};
    EACH (setting, overrides->parameters)
        *APPEND(arena, result.parameters) = *setting;
    EACH (axis, *axes)
        *APPEND(arena, result.parameters) = *axis;
    return result;
}
