// The tests that one job makes: the combinations of its matrix.
#include "reader.h"

bool job_varies(const Job *job, const char *parameter) {
    return json_get(job->parameters->matrix, parameter) != NULL;
}

size_t job_case_count(const Job *job, const Settings *pinned) {
    uint64_t count = 1;
    JSON_EACH (axis, job->parameters->matrix)
        count = saturating_mul(count, setting_value(pinned, axis->key) ? 1 : axis->count);
    if (count > JOB_MAX_CASES)
        refuse(job->parameters->matrix->span, "the matrix has more than the limit of %d combinations",
               JOB_MAX_CASES);
    return count;
}

Settings job_case(Arena *arena, const Job *job, const Settings *pinned, size_t index) {
    Settings axes = {0};
    size_t period = job_case_count(job, pinned);
    JSON_EACH (axis, job->parameters->matrix) {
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
