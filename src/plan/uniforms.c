// Every member of a uniform block that a shader reads must get a value.
#include "planner.h"

// Gives a mark for each scalar that a source gives, without evaluating it; null if it gives all.
static const uint8_t *marks_of(Arena *arena, const Source *source, const Layout *layout) {
    if (source->kind != SOURCE_ZERO && !source_may_omit(source, layout->type))
        return NULL;
    uint8_t *marks = arena_alloc(arena, layout->type->scalars);
    if (source->kind != SOURCE_ZERO)
        source_mark_given(arena, source, layout, marks);
    return marks;
}

static void check_uniform_source(Planner *planner, const Entry *entry, const Use *use, const Source *source) {
    const Layout *layout = &entry->resource->layout;
    const Type *block = pending_block_type(use->pending, use->binding);
    // Values that were given for another layout cannot be told apart by member.
    if (source->kind != SOURCE_ZERO && !type_same_layout(block, layout->type))
        return;
    const uint8_t *marks =
        marks_of(planner->arena, source,
                 &(Layout){.name = layout->name, .type = source->kind == SOURCE_ZERO ? block : layout->type});
    if (marks)
        check_reads_given(
            planner->arena, use->binding, block, marks,
            arena_printf(planner->arena, "the uniform block \"%s\"", entry->name), use->pending->module->name,
            source->kind == SOURCE_ZERO || !source->span.source ? entry->resource->span : source->span);
}

static void check_uniform_sources(Planner *planner, const Entry *entry, const Source *source) {
    const Binding *last = NULL;
    EACH (use, entry->uses) {
        if (use->binding->kind == DESCRIPTOR_UNIFORM_BUFFER && use->binding != last)
            check_uniform_source(planner, entry, use, source);
        last = use->binding;
    }
}

void check_uniform_values(Planner *planner) {
    EACH (item, planner->entries) {
        const Resource *resource = (*item)->resource;
        bool is_filled_later = resource->written || resource->streamed || resource->is_placeholder;
        if (!(*item)->is_sampler && (resource->source.kind != SOURCE_ZERO || !is_filled_later))
            check_uniform_sources(planner, *item, &resource->source);
    }
    EACH (pending, planner->steps)
        if ((*pending)->step->kind == STEP_WRITE)
            check_uniform_sources(planner, (*pending)->second, &(*pending)->step->values.source);
}
