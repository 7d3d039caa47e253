// An expectation: which part of a resource is compared, with what, and by which rule.
#include "planner.h"
#include "vkrun/platform.h"

#include <inttypes.h>
#include <math.h>

typedef struct {
    Planner *planner;
    Expectation *expectation;
    const Json *keys; // null for the short form
    const Json *shorthand;
    bool is_stretch; // the part is the rest of an array, and may be cut shorter
    uint64_t count;  // by the key, or 0
} Builder;

static double amount(const Json *json, const Scope *scope) {
    double value = json ? evaluate_real(json, scope) : 0;
    if (json && !(value >= 0 && isfinite(value)))
        refuse(json->span, "\"%s\" must be a finite number, 0 or more", json->key);
    return value;
}

static Number bound(const Json *json, const Scope *scope) {
    Number value = json ? evaluate(json, SCALAR_F64, scope) : number_integer(0);
    if (json && isnan(real_of(value)))
        refuse(json->span, "a bound cannot be NaN");
    return value;
}

static Rule rule_of(const Json *keys, const Scope *scope) {
    const Json *ulp = json_get(keys, "ulp");
    const Json *allow = json_get(keys, "allow");
    Rule rule = {.atol = amount(json_get(keys, "atol"), scope),
                 .rtol = amount(json_get(keys, "rtol"), scope),
                 .ulp = ulp ? evaluate_whole(ulp, "\"ulp\"", 0, UINT64_MAX, scope) : 0,
                 .allow = allow ? evaluate_whole(allow, "\"allow\"", 0, UINT64_MAX, scope) : 0,
                 .has_tolerance = json_get(keys, "atol") || json_get(keys, "rtol") || ulp,
                 .bits = json_bool(json_get(keys, "bits")),
                 .has_min = json_get(keys, "min") != NULL,
                 .has_max = json_get(keys, "max") != NULL,
                 .has_rmse = json_get(keys, "rmse") != NULL,
                 .has_psnr = json_get(keys, "psnr") != NULL,
                 .min = bound(json_get(keys, "min"), scope),
                 .max = bound(json_get(keys, "max"), scope),
                 .rmse = amount(json_get(keys, "rmse"), scope),
                 .psnr = amount(json_get(keys, "psnr"), scope)};
    if (rule.bits && (rule.has_tolerance || rule.has_rmse || rule.has_psnr))
        refuse(json_get(keys, "bits")->key_span, "\"bits\" compares exactly, so it takes no tolerance");
    if (rule.has_min && rule.has_max && number_compare(rule.min, rule.max) > 0)
        refuse(json_get(keys, "min")->span, "\"min\" is above \"max\"");
    return rule;
}

// Narrows the part to one child of what it is.
static void enter(Builder *builder, uint64_t child) {
    Expectation *expectation = builder->expectation;
    const Type *type = expectation->values.layout.type;
    Type *part = arena_copy(builder->planner->arena, type_child(type, child), sizeof(Type));
    expectation->offset = type_child_base(type, expectation->offset, child) + part->offset;
    expectation->first += type_child_first(type, child);
    part->offset = 0;
    part->name = NULL;
    expectation->values.layout.type = part;
}

// Narrows the part, which is an array, to its elements from `start` on.
static void start_stretch(Builder *builder, uint64_t start) {
    Expectation *expectation = builder->expectation;
    const Type *array = expectation->values.layout.type;
    Type *rest =
        type_list(builder->planner->arena, ROLE_ARRAY, array->element, array->count - start, array->stride);
    rest->runtime = true;
    expectation->offset = type_child_base(array, expectation->offset, start);
    expectation->first += type_child_first(array, start);
    expectation->values.layout.type = rest;
    expectation->values.layout.first_element = start;
    builder->is_stretch = true;
}

static uint64_t child_named(Builder *builder, const Json *at, const char **path) {
    Arena *arena = builder->planner->arena;
    const Type *type = builder->expectation->values.layout.type;
    *path += **path == '.';
    size_t length = 0;
    while (is_word_character((*path)[length]))
        length++;
    const char *name = arena_copy(arena, *path, length);
    int component =
        type->role == ROLE_VECTOR ? word_index(WORDS("x", "y", "z", "w", "r", "g", "b", "a"), name) : -1;
    *path += length;
    if (component >= 0 && (uint64_t)component % 4 < type->count)
        return (uint64_t)component % 4;
    Suggestion suggestion = {.word = name};
    for (uint64_t index = 0; type->role == ROLE_STRUCT && index < type->count; index++) {
        if (same_string(type->members[index].name, name))
            return index;
        suggest(&suggestion, type->members[index].name);
    }
    refuse(at->span, "in the path \"%s\", %s has no member \"%s\"%s", at->text, type_text(arena, type), name,
           suggestion_phrase(&suggestion));
}

static uint64_t child_indexed(Builder *builder, const Json *at, const char **path) {
    Arena *arena = builder->planner->arena;
    const Type *type = builder->expectation->values.layout.type;
    const char *close = strchr(*path, ']');
    if (!close || type->role == ROLE_SCALAR || type->role == ROLE_STRUCT || !type->count)
        refuse(at->span, "in the path \"%s\", %s", at->text,
               close ? arena_printf(arena, "%s takes no index", type_text(arena, type)) : "a ] is missing");
    const Json *index =
        json_string_of(arena, arena_copy(arena, *path + 1, (size_t)(close - *path - 1)), at->span);
    *path = close + 1;
    return evaluate_whole(index, "this index", 0, type->count - 1, builder->expectation->values.scope);
}

// A path may start with the resource's name, as reports write it. Gives null if `at` is a number.
static const char *path_in(const Json *at, const Layout *layout) {
    if (at->kind != JSON_STRING)
        return NULL;
    size_t length = identifier_length(at->text);
    const char *after = at->text + length;
    bool is_own_name = length == strlen(layout->name) && starts_with(at->text, layout->name);
    for (uint64_t index = 0; layout->type->role == ROLE_STRUCT && index < layout->type->count; index++) {
        const char *member = layout->type->members[index].name;
        if (length == strlen(member) && starts_with(at->text, member))
            return at->text;
        if (is_own_name && *after == '.' && identifier_length(after + 1) == strlen(member) &&
            starts_with(after + 1, member))
            return after;
    }
    if (layout->type->role == ROLE_STRUCT && !type_tail(layout->type) && length)
        return is_own_name ? after : at->text;
    return *after == '[' && (is_own_name || length == 0) ? after : NULL;
}

static void follow_path(Builder *builder, const Json *at, const char *path) {
    Layout *layout = &builder->expectation->values.layout;
    layout->type = layout_shown_type(builder->planner->arena, &builder->expectation->resource->layout);
    while (*path) {
        bool is_index = *path == '[';
        uint64_t child = is_index ? child_indexed(builder, at, &path) : child_named(builder, at, &path);
        if (!*path && builder->count && is_index && layout->type->role == ROLE_ARRAY) {
            start_stretch(builder, child);
            return;
        }
        enter(builder, child);
    }
    if (layout->type->role == ROLE_ARRAY)
        start_stretch(builder, 0);
}

static void select_part(Builder *builder) {
    Expectation *expectation = builder->expectation;
    Layout *layout = &expectation->values.layout;
    const Json *at = json_get(builder->keys, "at");
    const Json *count = json_get(builder->keys, "count");
    if (!at && !count)
        return;
    builder->count = count ? evaluate_whole(count, "the count", 1, UINT64_MAX, expectation->values.scope) : 0;
    const char *path = at ? path_in(at, layout) : NULL;
    *layout = (Layout){.name = layout->name, .type = layout->type, .addresses = layout->addresses};
    expectation->partial = true;
    if (path) {
        follow_path(builder, at, path);
    } else if (type_tail(layout->type) && type_count(layout->type)) {
        uint64_t start = at ? evaluate_whole(at, "the first element", 0, type_count(layout->type) - 1,
                                             expectation->values.scope)
                            : 0;
        if (layout->type->role == ROLE_STRUCT)
            enter(builder, layout->type->count - 1);
        start_stretch(builder, start);
    }
    if (!builder->is_stretch && (count || !path))
        refuse((count ? count : at)->span, "there is no array here to count in: this is %s",
               type_text(builder->planner->arena, layout->type));
}

static void set_length(Builder *builder, uint64_t length, Span span) {
    Layout *layout = &builder->expectation->values.layout;
    uint64_t available = type_count(layout->type);
    if (builder->is_stretch ? length > available : length != available)
        refuse(span, "this expects %" PRIu64 " element%s, but \"%s\" has %" PRIu64 "%s", length,
               length == 1 ? "" : "s", layout->name, available,
               builder->is_stretch ? " from there on" : "; \"at\" or \"count\" compares a part");
    if (builder->is_stretch)
        layout->type = type_with_count(builder->planner->arena, layout->type, length);
}

static void read_values(void *context) {
    Builder *builder = context;
    Planner *planner = builder->planner;
    Values *values = &builder->expectation->values;
    const Json *single = builder->shorthand ? builder->shorthand : json_get(builder->keys, "data");
    values->source = single ? (Source){.kind = SOURCE_DATA, .span = single->span, .json = single}
                            : source_of_keys(planner, builder->keys, values->scope, values->layout.name);
    // One value may stand for the list of one element.
    if (single && builder->is_stretch && single->kind != JSON_ARRAY)
        values->source.json =
            arena_copy(planner->arena,
                       &(Json){.kind = JSON_ARRAY, .count = 1, .span = single->span, .items = (Json *)single},
                       sizeof(Json));
    uint64_t length = 0;
    if (source_measure(planner->arena, &values->source, &values->layout, true, &length)) {
        builder->is_stretch &= !builder->count;
        set_length(builder, length, values->source.span);
    }
    source_check_shape(planner->arena, &values->source, &values->layout);
}

// With the file to be written anew, it must be tried whole now: a wrong value in it is no reason to stop.
static void try_values(void *context) {
    Builder *builder = context;
    read_values(builder);
    const uint8_t *given = NULL;
    if (!builder->expectation->values.layout.type->has_address)
        values_bytes(builder->planner->arena, &builder->expectation->values, &given);
}

static void settle_equals(Builder *builder, const Json *name) {
    Expectation *expectation = builder->expectation;
    const Layout *own = &expectation->resource->layout;
    expectation->equals = &resource_named(builder->planner, name)->resource;
    if (expectation->equals == expectation->resource)
        refuse(name->span, "\"%s\" always equals itself, so this compares nothing", own->name);
    const Type *other = expectation->equals->layout.type;
    const Type *part = expectation->values.layout.type;
    if (other->scalars == own->type->scalars || other->scalars == part->scalars)
        return;
    if (!builder->is_stretch || builder->count || other->scalars % part->element->scalars)
        refuse(name->span,
               "\"%s\" has %" PRIu64 " values and \"%s\" has %" PRIu64 "; they must have equally many",
               own->name, part->scalars, name->text, other->scalars);
    set_length(builder, other->scalars / part->element->scalars, name->span);
}

void expectation_check_count(const Expectation *expectation, const uint8_t *given) {
    uint64_t scalars = expectation->values.layout.type->scalars;
    uint64_t compared = given ? 0 : scalars;
    for (uint64_t index = 0; given && index < scalars; index++)
        compared += given[index];
    if (expectation->rule.allow >= compared)
        refuse(expectation->span,
               "this expectation compares nothing: it has %" PRIu64 " values, and allows %" PRIu64 " to fail",
               compared, expectation->rule.allow);
}

static void check_compares_something(const Builder *builder) {
    const Expectation *expectation = builder->expectation;
    const Rule *rule = &expectation->rule;
    bool has_reference = expectation->has_values || expectation->equals;
    if (!has_reference && !rule->has_min && !rule->has_max)
        refuse(expectation->span, "this expectation compares nothing; give it \"data\", \"file\", \"fill\", "
                                  "\"equals\", \"min\" or \"max\"");
    if (!has_reference && (rule->has_tolerance || rule->bits || rule->has_rmse || rule->has_psnr))
        refuse(expectation->span,
               "a tolerance needs values to compare with, and does not widen \"min\" or \"max\"");
    expectation_check_count(expectation, NULL);
}

Expectation *plan_expectation(Planner *planner, Entry *entry, const Json *keys, const Scope *scope) {
    Expectation *expectation = NEW(planner->arena, Expectation);
    bool is_long = keys->kind == JSON_OBJECT;
    Builder builder = {planner, expectation, is_long ? keys : NULL, is_long ? NULL : keys, false, 0};
    *expectation = (Expectation){.resource = &entry->resource,
                                 .span = keys->key ? keys->key_span : keys->span,
                                 .rule = rule_of(builder.keys, scope),
                                 .values = {.layout = entry->resource.layout, .scope = scope}};
    select_part(&builder);
    if (builder.count)
        set_length(&builder, builder.count, json_get(keys, "count")->span);
    if (json_get(keys, "file"))
        expectation->golden = location_of(planner, json_get(keys, "file"), scope);
    Failure failure;
    if (json_get(keys, "equals"))
        settle_equals(&builder, json_get(keys, "equals"));
    else if (!planner->request->updating || !expectation->golden.path || expectation->partial)
        read_values(&builder);
    else if (!attempt(try_values, &builder, &failure))
        expectation->unusable = arena_copy(planner->arena, &failure, sizeof failure);
    expectation->has_values = expectation->golden.path || expectation->values.source.kind != SOURCE_ZERO;
    if (expectation->partial)
        expectation->values.layout.bytes = type_extent(expectation->values.layout.type);
    check_compares_something(&builder);
    entry->resource.expectation = entry->resource.expectation ? entry->resource.expectation : expectation;
    return expectation;
}

void expectation_reload(const Plan *plan, Expectation *expectation) {
    Planner *planner = plan->planner;
    Values *values = &expectation->values;
    Blob content = file_read(planner->arena, expectation->golden.path, platform_memory_bytes(),
                             expectation->golden.span);
    uint64_t length = 0;
    values->source = source_of_file(planner->arena, expectation->golden, content, values->layout.name);
    source_measure(planner->arena, &values->source, &values->layout, true, &length);
    values->bytes = values->given = NULL;
    expectation->unusable = NULL;
}
