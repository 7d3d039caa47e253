// An expectation: which part of a resource is compared, with what, and by which rule.
#include "planner.h"
#include "vkrun/platform.h"

#include <inttypes.h>
#include <math.h>

typedef struct {
    Planner *planner;
    Expectation *expectation;
    const JobExpectation *spec;
    const PendingStep *pending;
    bool is_stretch;       // the part is the rest of an array, and may be cut shorter
    uint64_t count;        // by the key, or 0
    const Resource *whole; // of which the expectation's resource may be a part
    uint32_t level, layer;
} Builder;

static double amount(const Expr *expr, const Scope *scope) {
    double value = expr ? expr_real(expr, scope) : 0;
    if (expr && !(value >= 0 && isfinite(value)))
        refuse(expr->span, "\"%s\" must be a finite number, 0 or more", expr->key);
    return value;
}

static Number bound(const Expr *expr, const Scope *scope) {
    Number value = expr ? expr_value(expr, SCALAR_F64, scope) : number_integer(0);
    if (expr && isnan(real_of(value)))
        refuse(expr->span, "a bound cannot be NaN");
    return value;
}

static Rule rule_of(const JobExpectation *spec, const Scope *scope) {
    Rule rule = {.atol = amount(spec->atol, scope),
                 .rtol = amount(spec->rtol, scope),
                 .ulp = spec->ulp ? expr_whole(spec->ulp, "\"ulp\"", 0, UINT64_MAX, scope) : 0,
                 .allow = spec->allow ? expr_whole(spec->allow, "\"allow\"", 0, UINT64_MAX, scope) : 0,
                 .has_tolerance = spec->atol || spec->rtol || spec->ulp,
                 .bits = spec->bits,
                 .has_min = spec->min != NULL,
                 .has_max = spec->max != NULL,
                 .has_rmse = spec->rmse != NULL,
                 .has_nmse = spec->nmse != NULL,
                 .has_psnr = spec->psnr != NULL,
                 .min = bound(spec->min, scope),
                 .max = bound(spec->max, scope),
                 .rmse = amount(spec->rmse, scope),
                 .nmse = amount(spec->nmse, scope),
                 .psnr = amount(spec->psnr, scope)};
    if (spec->min && spec->max && number_compare(rule.min, rule.max) > 0)
        refuse(spec->min->span, "\"min\" is above \"max\"");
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

// A path may start with a member, or with the resource's name, as reports write it. False if `at` is a
// number.
static bool path_in(Arena *arena, const Expr *at, const Layout *layout, Reference *path) {
    const Reference *reference = expr_as_reference(at);
    if (!reference)
        return false;
    const Type *type = layout->type;
    const Selector *first = reference->selectors.items;
    const Type *member = reference->name ? type_member(type, reference->name) : NULL;
    bool is_own_name = same_string(reference->name, layout->name);
    bool is_fixed_struct = type->role == ROLE_STRUCT && !type_tail(type);
    bool names_member = first && first->member && type_member(type, first->member);
    bool starts_with_member = member || (reference->name && is_fixed_struct && !is_own_name);
    // A member may be named like its resource.
    if (member && is_own_name && names_member)
        starts_with_member = member->role == ROLE_STRUCT && type_member(member, first->member);
    if (starts_with_member)
        *APPEND(arena, path->selectors) = (Selector){reference->name, NULL, reference->span, false};
    EACH (selector, reference->selectors)
        *APPEND(arena, path->selectors) = *selector;
    return starts_with_member || !reference->name ||
           (is_own_name && (is_fixed_struct || names_member || (first && first->index)));
}

static void follow_path(Builder *builder, const Reference *path) {
    Layout *layout = &builder->expectation->values.layout;
    const Layout *whole = &builder->expectation->resource->layout;
    Arena *arena = builder->planner->arena;
    layout->type = whole->is_image ? layout_shown_type(arena, whole) : path_type(arena, whole, path);
    EACH (selector, path->selectors) {
        uint64_t child = selected_child(arena, selector, layout->type, builder->expectation->values.scope);
        bool is_last = selector == path->selectors.items + path->selectors.count - 1;
        if (is_last && builder->count && selector->index && layout->type->role == ROLE_ARRAY) {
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
    const Expr *at = builder->spec->at;
    const Expr *count = builder->spec->count;
    if (!at && !count)
        return;
    builder->count = count ? expr_whole(count, "the count", 1, UINT64_MAX, expectation->values.scope) : 0;
    Reference path = {0};
    bool is_path = path_in(builder->planner->arena, at, layout, &path);
    *layout = (Layout){.name = layout->name, .type = layout->type, .addresses = layout->addresses};
    expectation->partial = true;
    if (is_path) {
        follow_path(builder, &path);
    } else if (type_tail(layout->type) && type_count(layout->type)) {
        uint64_t start = at ? expr_whole(at, "the first element", 0, type_count(layout->type) - 1,
                                         expectation->values.scope)
                            : 0;
        if (layout->type->role == ROLE_STRUCT)
            enter(builder, layout->type->count - 1);
        start_stretch(builder, start);
    }
    if (!builder->is_stretch && (count || !is_path))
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

// With no keys for a part, a file that can hold mip levels is compared with all of them.
static void select_image_part(Builder *builder) {
    const JobExpectation *spec = builder->spec;
    Expectation *expectation = builder->expectation;
    const Resource *image = builder->whole;
    const Scope *scope = expectation->values.scope;
    const Expr *key = spec->mip ? spec->mip : spec->layer;
    if (key && !image->layout.is_image)
        refuse(key->span, "\"%s\" is no image, so it has no \"%s\"", image->layout.name, key->key);
    if (spec->mip)
        builder->level = (uint32_t)expr_whole(spec->mip, "the mip level", 0, image->image.mips - 1, scope);
    if (spec->layer)
        builder->layer =
            (uint32_t)expr_whole(spec->layer, "the layer", 0, image->image.extent.layers - 1, scope);
    const FileFormat *format = expectation->golden.format;
    if (key)
        expectation->resource = image_part(builder->planner, image, builder->level, builder->layer);
    else if (image->all_levels && format && format_holds_levels(format) && !spec->at && !spec->count)
        expectation->resource = image->all_levels;
    expectation->values.layout = expectation->resource->layout;
}

// A file, or another image, of the whole image's size gives the same part of itself. Any other is the part.
static bool same_part(const Builder *builder, const Texture *other, uint32_t *level, uint32_t *layer) {
    if (!builder->spec->mip && !builder->spec->layer)
        return false;
    Extent extent = builder->whole->image.extent;
    bool has_level = other->extent.width == extent.width && other->extent.height == extent.height &&
                     other->extent.depth == extent.depth && builder->level < other->mips;
    *level = has_level ? builder->level : 0;
    *layer = other->extent.layers == extent.layers ? builder->layer : ALL_LAYERS;
    return (has_level && other->mips > 1) || (*layer != ALL_LAYERS && extent.layers > 1);
}

static void read_values(void *context) {
    Builder *builder = context;
    Planner *planner = builder->planner;
    Values *values = &builder->expectation->values;
    const JobSource *spec = &builder->spec->source;
    const Json *single = spec->kind == SOURCE_DATA ? spec->values : NULL;
    Dependencies dependencies;
    values->source =
        open_source(planner, spec, values->scope, values->layout.name, FILE_GOLDEN, &dependencies);
    uint32_t level = 0;
    uint32_t layer = 0;
    if (values->source.kind == SOURCE_TEXTURE &&
        same_part(builder, &values->source.texture, &level, &layer)) {
        values->source = source_part(planner->arena, &values->source, level, layer);
        builder->expectation->partial = true;
    }
    values->varies = depends_on_index(builder->pending, &dependencies);
    add_formula_inputs(planner, &values->source, &dependencies);
    // One value may stand for the list of one element.
    if (single && builder->is_stretch && single->kind != JSON_ARRAY)
        values->source.json = arena_copy(planner->arena,
                                         &(Json){.kind = JSON_ARRAY,
                                                 .count = 1,
                                                 .span = single->span,
                                                 .items = arena_copy(planner->arena, single, sizeof *single)},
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
        values_bytes(builder->planner->arena, &builder->expectation->values, NULL, &given);
}

static void settle_equals(Builder *builder, Name name) {
    Expectation *expectation = builder->expectation;
    const Layout *own = &expectation->resource->layout;
    expectation->equals = resource_named(builder->planner, name)->resource;
    if (expectation->equals == builder->whole)
        refuse(name.span, "\"%s\" always equals itself, so this compares nothing", own->name);
    uint32_t level = 0;
    uint32_t layer = 0;
    if (expectation->equals->layout.is_image &&
        same_part(builder, expectation->equals->layout.texture, &level, &layer))
        expectation->equals = image_part(builder->planner, expectation->equals, level, layer);
    const Type *other = expectation->equals->layout.type;
    const Type *part = expectation->values.layout.type;
    if (other->scalars == own->type->scalars || other->scalars == part->scalars)
        return;
    if (!builder->is_stretch || builder->count || other->scalars % part->element->scalars)
        refuse(name.span,
               "\"%s\" has %" PRIu64 " values and \"%s\" has %" PRIu64 "; they must have equally many",
               own->name, part->scalars, name.text, other->scalars);
    set_length(builder, other->scalars / part->element->scalars, name.span);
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
    if (!has_reference && (rule->has_tolerance || rule->bits || rule_bounds_the_whole(rule)))
        refuse(expectation->span,
               "a tolerance needs values to compare with, and does not widen \"min\" or \"max\"");
    expectation_check_count(expectation, NULL);
}

// The axes are those of the whole resource, or of the whole mip level that is compared.
static void name_axes(const Builder *builder, const Entry *entry) {
    Expectation *expectation = builder->expectation;
    Values *values = &expectation->values;
    Entry named = *entry;
    if (builder->level)
        named.resource = image_part(builder->planner, entry->resource, builder->level, ALL_LAYERS);
    uint64_t offset =
        expectation->first - values->layout.first_element * type_element(values->layout.type)->scalars;
    offset += builder->layer == ALL_LAYERS ? 0 : builder->layer * expectation->resource->layout.type->scalars;
    values->scope = scope_with_axes(builder->planner, &named, &values->source, offset, values->scope);
}

Expectation *plan_expectation(Planner *planner, Entry *entry, const JobExpectation *spec,
                              const PendingStep *pending) {
    Expectation *expectation = NEW(planner->arena, Expectation);
    const Scope *scope = pending ? pending->step->scope : &planner->plan->names;
    Builder builder = {.planner = planner,
                       .expectation = expectation,
                       .spec = spec,
                       .pending = pending,
                       .whole = entry->resource,
                       .layer = ALL_LAYERS};
    *expectation = (Expectation){.resource = entry->resource,
                                 .span = spec->span,
                                 .rule = rule_of(spec, scope),
                                 .values = {.layout = entry->resource->layout, .scope = scope}};
    if (spec->source.file.template)
        expectation->golden = path_location(planner->arena, spec->source.file, scope);
    select_image_part(&builder);
    select_part(&builder);
    if (spec->count)
        set_length(&builder, builder.count, spec->count->span);
    Failure failure;
    if (spec->equals.text)
        settle_equals(&builder, spec->equals);
    else if (!planner->request->updating || !expectation->golden.path || expectation->partial)
        read_values(&builder);
    else if (!attempt(try_values, &builder, &failure))
        expectation->unusable = arena_copy(planner->arena, &failure, sizeof failure);
    expectation->has_values = expectation->golden.path || expectation->values.source.kind != SOURCE_ZERO;
    if (expectation->partial)
        expectation->values.layout.bytes = type_extent(expectation->values.layout.type);
    name_axes(&builder, entry);
    check_compares_something(&builder);
    entry->resource->expectation = entry->resource->expectation ? entry->resource->expectation : expectation;
    return expectation;
}
