// Settling each step once all sizes are known, and the steps that move data: copy, swap and write.
#include "planner.h"

#include <inttypes.h>

static void settle_copy(PendingStep *pending) {
    assert(pending->first && pending->second);
    Arena *arena = pending->planner->arena;
    const Layout *from = &pending->first->resource->layout;
    const Layout *to = &pending->second->resource->layout;
    if (from->bytes != to->bytes)
        refuse(pending->step->span,
               "\"%s\" has %" PRIu64 " bytes and \"%s\" has %" PRIu64 "; both must have the same size",
               from->name, from->bytes, to->name, to->bytes);
    bool reinterprets = pending->step->kind == STEP_COPY &&
                        (pending->first->spec->type.text || pending->second->spec->type.text);
    if (!reinterprets && !type_same_layout(from->type, to->type))
        refuse(pending->step->span, "\"%s\" is %s and \"%s\" is %s, and they are laid out differently%s",
               from->name, type_text(arena, from->type), to->name, type_text(arena, to->type),
               pending->step->kind == STEP_COPY ? "; to copy the bytes all the same, give one a \"type\""
                                                : "");
}

static void settle_swap(PendingStep *pending) {
    assert(pending->first && pending->second);
    const Resource *a = pending->first->resource;
    const Resource *b = pending->second->resource;
    settle_copy(pending);
    if (a->addressed || b->addressed)
        refuse(pending->step->span, "\"%s\" cannot be swapped, because its address is taken",
               (a->addressed ? a : b)->layout.name);
    bool same_images = a->format == b->format && a->image.mips == b->image.mips &&
                       a->image.shape.dim == b->image.shape.dim &&
                       memcmp(&a->image.extent, &b->image.extent, sizeof(Extent)) == 0;
    if (a->layout.is_image != b->layout.is_image || (a->layout.is_image && !same_images))
        refuse(
            pending->step->span,
            "\"%s\" and \"%s\" must be two buffers, or two images of one format, size and number of levels",
            a->layout.name, b->layout.name);
}

static void settle_write(PendingStep *pending) {
    assert(pending->second);
    Planner *planner = pending->planner;
    Values *values = &pending->step->values;
    values->layout = pending->second->resource->layout;
    values->scope = scope_with_axes(planner, pending->second, &values->source, 0, pending->step->scope);
    EACH (dependency, pending->spec->values.dependencies) {
        const Entry *read =
            dependency->kind == ON_CONTENTS ? map_find(&planner->by_name, dependency->name) : NULL;
        if (read && read->resource->written && values->source.kind == SOURCE_FILL)
            refuse(
                dependency->span,
                "a write step cannot read \"%s\", which a step may write: it would see the first values, not "
                "the present ones; use a copy step or a shader",
                read->name);
    }
    add_formula_inputs(planner, &values->source, &pending->spec->values.dependencies);
    uint64_t count = 0;
    if (source_measure(planner->arena, &values->source, &values->layout, true, &count) &&
        count != type_count(values->layout.type))
        refuse(values->source.span, "this gives %" PRIu64 " elements, but \"%s\" has %" PRIu64, count,
               values->layout.name, type_count(values->layout.type));
    source_check_shape(planner->arena, &values->source, &values->layout);
    check_levels_given(pending->second->resource, &values->source);
}

static void settle_loop(PendingStep *pending) {
    Step *step = pending->step;
    Dependencies dependencies = {0};
    expr_dependencies(pending->planner->arena, step->turns, &dependencies);
    step->varies = depends_on_index(pending, &dependencies);
    if (!step->varies)
        expr_whole(step->turns, "the number of turns", 0, INT64_MAX, step->scope);
}

static void settle_step(PendingStep *pending) {
    Step *step = pending->step;
    step->source = pending->first ? pending->first->resource : NULL;
    step->target = pending->second ? pending->second->resource : NULL;
    switch (step->kind) {
    case STEP_DISPATCH:
        spread_mip_levels(pending);
        step->dispatch.kernel = settle_kernel(pending);
        settle_descriptors(pending);
        settle_launch(pending);
        break;
    case STEP_COPY: settle_copy(pending); break;
    case STEP_SWAP: settle_swap(pending); break;
    case STEP_WRITE: settle_write(pending); break;
    case STEP_EXPECT:
        if (pending->planner->request->overrides->no_expect)
            break;
        step->expectation =
            plan_expectation(pending->planner, pending->first, pending->spec->expectation, pending);
        step->varies = step->expectation->values.varies;
        break;
    case STEP_REPEAT: settle_loop(pending); break;
    }
}

// Whatever memory a name holds after swaps must serve all of that name's uses.
static bool share_image_uses(const PendingStep *swap) {
    Resource *first = swap->first->resource;
    Resource *second = swap->second->resource;
    ImageLayout *a = &first->image;
    ImageLayout *b = &second->image;
    bool changed = a->is_storage != b->is_storage || a->is_sampled != b->is_sampled ||
                   a->is_cube != b->is_cube || first->written_levels != second->written_levels;
    a->is_storage = b->is_storage = a->is_storage || b->is_storage;
    a->is_sampled = b->is_sampled = a->is_sampled || b->is_sampled;
    a->is_cube = b->is_cube = a->is_cube || b->is_cube;
    first->written_levels = second->written_levels |= first->written_levels;
    return changed;
}

void settle_steps(Planner *planner) {
    EACH (pending, planner->steps)
        settle_step(*pending);
    for (bool changed = true; changed;) {
        changed = false;
        EACH (pending, planner->steps)
            changed |= (*pending)->step->kind == STEP_SWAP && share_image_uses(*pending);
    }
}
