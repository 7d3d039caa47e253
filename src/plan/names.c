// What the names of resources and loop indices mean in an expression.
#include "planner.h"

#include <inttypes.h>

static ResourceProperty property_asked(const Resource *resource, const Query *query) {
    int property = word_index(resource_property_names, query->property);
    if (property < 0)
        refuse(query->span, "a resource has no property \"%s\"%s", query->property,
               suggestion_among(&(Suggestion){.word = query->property}, resource_property_names));
    if (query->has_axis != (property == PROPERTY_SHAPE))
        refuse(query->span, "%s.%s takes %s", query->name, query->property,
               query->has_axis ? "no axis" : "an axis, as in shape[0]");
    if (property == PROPERTY_ADDRESS && resource->layout.is_image)
        refuse(query->span, "\"%s\" is an image, and only buffers have addresses", query->name);
    return (ResourceProperty)property;
}

static uint64_t length_along(const Resource *resource, const Query *query, ResourceProperty property) {
    Extent extent = resource->image.extent;
    size_t from_end = property - PROPERTY_WIDTH;
    if (resource->layout.is_image && property != PROPERTY_SHAPE)
        return (uint64_t[]){extent.width, extent.height, extent.depth, extent.layers}[from_end];
    Shape shape = property == PROPERTY_SHAPE && resource->told_shape.rank ? resource->told_shape
                                                                          : resource->layout.shape;
    if (shape.rank == 0)
        shape = (Shape){1, {type_count(resource->layout.type)}};
    if (property != PROPERTY_SHAPE)
        return from_end < shape.rank ? shape.dims[shape.rank - 1 - from_end] : 1;
    if (query->axis >= shape.rank)
        refuse(query->span, "the shape of \"%s\" has %zu ax%cs, so there is no axis %" PRIu64, query->name,
               shape.rank, shape.rank == 1 ? 'i' : 'e', query->axis);
    return shape.dims[query->axis];
}

static uint64_t property_of(const Resource *resource, const Query *query, ResourceProperty property) {
    switch (property) {
    case PROPERTY_COUNT: return type_count(resource->layout.type);
    case PROPERTY_BYTES: return resource->layout.bytes;
    case PROPERTY_ADDRESS: return resource->address;
    default: return length_along(resource, query, property);
    }
}

static bool look_up_planned(const void *context, const Query *query, Answer *answer) {
    const Plan *plan = context;
    if (query->suggestion && query->ask != ASK_VALUE)
        EACH (resource, plan->resources)
            suggest(query->suggestion, (*resource)->is_placeholder ? NULL : (*resource)->layout.name);
    const Resource *resource = map_find(&plan->resources_by_name, query->name);
    if (!resource || query->ask == ASK_TEXT)
        return false;
    if (query->ask == ASK_VALUE)
        refuse(query->span,
               query->has_axis ? "the values of \"%s\" can be read only in \"fill\""
                               : "\"%s\" is a resource; its length is its .count",
               query->name);
    if (query->ask == ASK_PROPERTY)
        answer->value = number_integer(property_of(resource, query, property_asked(resource, query)));
    assert(query->ask != ASK_CONTENTS || resource->initial.data);
    answer->layout = &resource->layout;
    answer->bytes = resource->initial.data;
    return true;
}

Scope plan_scope(const Plan *plan, const Scope *parameters) {
    return (Scope){.lookup = look_up_planned, .context = plan, .outer = parameters};
}

static uint64_t settle_property(Planner *planner, Entry *entry, const Query *query) {
    ResourceProperty property = property_asked(entry->resource, query);
    uint64_t count = 0;
    if (entry->sizing == DONE || property == PROPERTY_ADDRESS)
        return property_of(entry->resource, query, property);
    if (property == PROPERTY_COUNT && stated_count(planner, entry, &count))
        return count;
    if (planner->has_all_steps && entry->typing != IN_PROGRESS) {
        entry_layout(planner, entry);
        return property_of(entry->resource, query, property);
    }
    // Before every use is known, sizes come from a trial plan.
    count = assume_count(planner, entry, query->span);
    const Entry *tried = planner->trial ? map_find(&planner->trial->by_name, entry->name) : NULL;
    return tried ? property_of(tried->resource, query, property) : count;
}

// Of a stated shape, only the first axis shrinks with a short record.
static bool changes_with_record(const Entry *entry, const Query *query) {
    ResourceProperty property = property_asked(entry->resource, query);
    size_t rank = MAX(entry->spec->shape.count, 1);
    bool is_first_axis =
        property == PROPERTY_SHAPE ? query->axis == 0 : property == PROPERTY_WIDTH + rank - 1;
    return entry->resource->follows_record &&
           (property == PROPERTY_COUNT || property == PROPERTY_BYTES || is_first_axis);
}

// The scope holds the planner by a handle, because asking for a size settles it.
static bool look_up_pending(const void *handle, const Query *query, Answer *answer) {
    Planner *planner = *(Planner *const *)handle;
    Entry *entry = query->ask == ASK_TEXT ? NULL : map_find(&planner->by_name, query->name);
    if (entry && entry->is_sampler)
        refuse(query->span, "\"%s\" is a sampler, which holds no values", entry->name);
    if (!entry || query->ask != ASK_PROPERTY)
        return look_up_planned(planner->plan, query, answer);
    uint64_t record_reads = planner->record_reads;
    answer->value = number_integer(settle_property(planner, entry, query));
    planner->record_reads = record_reads + changes_with_record(entry, query);
    return true;
}

Scope planner_scope(Planner *planner, const Scope *parameters) {
    return (Scope){.lookup = look_up_pending,
                   .context = arena_copy(planner->arena, (const void *)&planner, sizeof(void *)),
                   .outer = parameters};
}

static bool look_up_index(const void *context, const Query *query, Answer *answer) {
    for (const Turn *turn = context; turn; turn = turn->outer) {
        if (query->suggestion && query->ask == ASK_VALUE)
            suggest(query->suggestion, turn->index);
        if ((query->ask == ASK_VALUE || query->ask == ASK_TEXT) && !query->has_axis &&
            same_string(query->name, turn->index)) {
            answer->value = number_integer(turn->value);
            return true;
        }
    }
    return false;
}

Scope turn_scope(const Turn *turn, const Scope *outer) {
    return (Scope){.lookup = look_up_index, .context = turn, .outer = outer};
}

bool depends_on_index(const PendingStep *pending, const Dependencies *dependencies) {
    for (const Turn *turn = pending ? pending->turn : NULL; turn; turn = turn->outer)
        if (turn->is_rolled && depends_on_value(dependencies, turn->index))
            return true;
    return false;
}

const char *turn_text(Arena *arena, const Values *values, const Turn *turn) {
    const char *text = "";
    const Scope *scope = values->scope;
    while (scope && scope->lookup != look_up_index)
        scope = scope->outer;
    for (const Turn *planned = scope ? scope->context : NULL; planned; planned = planned->outer) {
        Answer answer = {.value = number_integer(planned->value)};
        look_up_index(turn, &(Query){.name = planned->index}, &answer);
        text = arena_printf(arena, "%s is %" PRIu64 "%s%s", planned->index, answer.value.bits,
                            *text ? " and " : ": ", text);
    }
    return *text ? arena_printf(arena, "when %s", text) : "";
}
