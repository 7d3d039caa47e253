// The tests that one job makes: its cases, crossed with the combinations of its matrix.
#include "reader.h"

bool job_varies(const Job *job, const char *parameter) {
    return json_get(job->parameters->matrix, parameter) || map_find(&job->parameters->case_names, parameter);
}

size_t job_case_count(const Job *job, const Settings *pinned) {
    const Json *cases = job->parameters->cases;
    const Json *matrix = job->parameters->matrix;
    uint64_t count = cases ? cases->count : 1;
    JSON_EACH (axis, matrix)
        count = saturating_mul(count, setting_value(pinned, axis->key) ? 1 : axis->count);
    if (count > JOB_MAX_CASES)
        refuse(matrix ? matrix->span : job->span, "the job has more than the limit of %d combinations",
               JOB_MAX_CASES);
    return count;
}

static Setting setting_of(Arena *arena, const char *name, const Json *value, const Settings *pinned) {
    const char *text = setting_value(pinned, name);
    return (Setting){arena_strdup(arena, name), text ? text : arena_copy(arena, value->text, value->count)};
}

Settings job_case(Arena *arena, const Job *job, const Settings *pinned, size_t index) {
    Settings settings = {0};
    const Json *cases = job->parameters->cases;
    size_t period = job_case_count(job, pinned) / (cases ? cases->count : 1);
    const Json *values = json_at(cases, index / period);
    JSON_EACH (value, values)
        *APPEND(arena, settings) = setting_of(arena, value->key, value, pinned);
    JSON_EACH (axis, job->parameters->matrix) {
        size_t length = setting_value(pinned, axis->key) ? 1 : axis->count;
        period /= length;
        *APPEND(arena, settings) =
            setting_of(arena, axis->key, json_at(axis, index / period % length), pinned);
    }
    return settings;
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
