// What the names of resources and loop indices mean in an expression.
#include "planner.h"

#include <inttypes.h>

static const char *const properties[] = {"count", "bytes",  "address", "width", "height",
                                         "depth", "layers", "shape",   NULL};
enum { COUNT, BYTES, ADDRESS, WIDTH, HEIGHT, DEPTH, LAYERS, SHAPE };

static uint64_t count_of(Planner *planner, Entry *entry, Span span) {
    uint64_t count = 0;
    if (entry->sizing == DONE)
        return type_count(entry->resource.layout.type);
    if (stated_count(planner, entry, &count))
        return count;
    if (!planner->drafted || entry->typing == IN_PROGRESS)
        return assume_count(planner, entry, span);
    return type_count(entry_layout(planner, entry)->type);
}

// Before every use is known, sizes come from a sketch of the plan.
static Entry *sized_entry(Planner *planner, Entry *entry, Span span) {
    if (entry->sizing != DONE && (!planner->drafted || entry->typing == IN_PROGRESS)) {
        assume_count(planner, entry, span);
        return planner->sketch ? map_find(&planner->sketch->by_name, entry->name) : NULL;
    }
    entry_layout(planner, entry);
    return entry;
}

static uint64_t axis_of(const Entry *entry, const Query *query, int property) {
    const Resource *resource = &entry->resource;
    Extent extent = resource->image.extent;
    if (resource->layout.is_image && property != SHAPE)
        return (uint64_t[]){extent.width, extent.height, extent.depth, extent.layers}[property - WIDTH];
    Shape shape = property == SHAPE && entry->told_shape.rank ? entry->told_shape : resource->layout.shape;
    if (shape.rank == 0)
        shape = (Shape){1, {type_count(resource->layout.type)}};
    if (property != SHAPE) {
        size_t from_end = (size_t)(property - WIDTH);
        return from_end < shape.rank ? shape.dims[shape.rank - 1 - from_end] : 1;
    }
    if (query->axis >= shape.rank)
        refuse(query->span, "the shape of \"%s\" has %zu ax%cs, so there is no axis %" PRIu64, entry->name,
               shape.rank, shape.rank == 1 ? 'i' : 'e', query->axis);
    return shape.dims[query->axis];
}

static uint64_t property_of(Planner *planner, Entry *entry, const Query *query) {
    int property = word_index(properties, query->property);
    if (property < 0)
        refuse(query->span, "a resource has no property \"%s\"%s", query->property,
               suggestion_among(&(Suggestion){.word = query->property}, properties));
    if (query->has_axis != (property == SHAPE))
        refuse(query->span, "%s.%s takes %s", entry->name, query->property,
               query->has_axis ? "no axis" : "an axis, as in shape[0]");
    if (property == COUNT)
        return count_of(planner, entry, query->span);
    if (property == ADDRESS && entry->resource.layout.is_image)
        refuse(query->span, "\"%s\" is an image, and only buffers have addresses", entry->name);
    if (property == ADDRESS)
        return entry->resource.address;
    const Entry *sized = sized_entry(planner, entry, query->span);
    if (!sized)
        return assume_count(planner, entry, query->span);
    return property == BYTES ? sized->resource.layout.bytes : axis_of(sized, query, property);
}

static bool look_up_resource(void *context, const Query *query, Answer *answer) {
    Planner *planner = context;
    if (query->suggestion && query->ask != ASK_VALUE)
        EACH (entry, planner->entries)
            suggest(query->suggestion, (*entry)->name);
    Entry *entry = map_find(&planner->by_name, query->name);
    if (!entry || query->ask == ASK_TEXT)
        return false;
    if (entry->is_sampler)
        refuse(query->span, "\"%s\" is a sampler, which holds no values", entry->name);
    if (query->ask == ASK_VALUE)
        refuse(query->span,
               query->has_axis ? "the values of \"%s\" can be read only in \"fill\""
                               : "\"%s\" is a resource; its length is its .count",
               entry->name);
    if (query->ask == ASK_PROPERTY) {
        answer->value = number_integer(property_of(planner, entry, query));
        return true;
    }
    answer->type = entry_layout(planner, entry)->type;
    answer->bytes = entry_initial(planner, entry, query->span);
    return true;
}

Scope resource_scope(Planner *planner, const Scope *parameters) {
    return (Scope){.lookup = look_up_resource, .context = planner, .outer = parameters};
}

static bool refuse_written(void *context, const Query *query, Answer *answer) {
    (void)answer;
    const Entry *entry =
        query->ask == ASK_CONTENTS ? map_find(&((Planner *)context)->by_name, query->name) : NULL;
    if (entry && entry->resource.written)
        refuse(query->span,
               "a write step cannot read \"%s\", which a step may write: it would see the first values, not "
               "the present ones; use a copy step or a shader",
               entry->name);
    return false;
}

const Scope *write_step_scope(Planner *planner, const Scope *outer) {
    return arena_copy(planner->arena, &(Scope){.lookup = refuse_written, .context = planner, .outer = outer},
                      sizeof(Scope));
}

typedef struct {
    const char *name;
    const uint64_t *value;
} Index;

static bool look_up_index(void *context, const Query *query, Answer *answer) {
    const Index *index = context;
    if (query->suggestion && query->ask == ASK_VALUE)
        suggest(query->suggestion, index->name);
    if (query->ask != ASK_VALUE || query->has_axis || !same_string(query->name, index->name))
        return false;
    answer->value = number_integer(*index->value);
    return true;
}

const char *turn_of(Arena *arena, const Scope *scope) {
    const char *turn = "";
    for (; scope; scope = scope->outer) {
        const Index *index = scope->context;
        if (scope->lookup == look_up_index)
            turn = arena_printf(arena, "%s is %" PRIu64 "%s%s", index->name, *index->value,
                                *turn ? " and " : ": ", turn);
    }
    return *turn ? arena_printf(arena, "when %s", turn) : "";
}

const Scope *index_scope(Planner *planner, const Json *name, const uint64_t *value, const Scope *outer) {
    if (!name)
        return outer;
    const char *text = json_string(name);
    bool is_taken =
        same_string(text, "i") || map_find(&planner->by_name, text) || job_declares(planner->job, text);
    for (const Scope *scope = outer; scope; scope = scope->outer)
        is_taken |=
            scope->lookup == look_up_index && same_string(((const Index *)scope->context)->name, text);
    if (is_taken || !is_identifier(text))
        refuse(name->span, "\"%s\" cannot be this loop's index: %s", text,
               is_taken ? "the name already has a meaning" : "it is not an identifier");
    Index *index = arena_copy(planner->arena, &(Index){text, value}, sizeof(Index));
    return arena_copy(planner->arena, &(Scope){.lookup = look_up_index, .context = index, .outer = outer},
                      sizeof(Scope));
}
