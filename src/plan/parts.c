// Mip levels and layers of an image, as resources of their own and as descriptors.
#include "planner.h"

#include <inttypes.h>

static Resource *part_of(Arena *arena, const Resource *image) {
    Resource *part = NEW(arena, Resource);
    *part = (Resource){.index = image->index,
                       .span = image->span,
                       .layout = image->layout,
                       .format = image->format,
                       .is_part = true};
    return part;
}

Resource *image_part(Planner *planner, const Resource *image, uint32_t level, uint32_t layer) {
    Arena *arena = planner->arena;
    Resource *part = part_of(arena, image);
    Layout *layout = &part->layout;
    Texture texture = texture_part(image->layout.texture, level, layer, &part->part_offset);
    part->part_offset += image->image.level_offsets[level];
    layout->texture = arena_copy(arena, &texture, sizeof texture);
    layout->shape = texture_shape(&texture);
    layout->type = type_with_count(arena, layout->type, shape_product(&layout->shape));
    layout->bytes = layout->type->size;
    layout->name = arena_printf(arena, "%s@%" PRIu32, layout->name, level);
    if (layer != ALL_LAYERS)
        layout->name = arena_printf(arena, "%s[%" PRIu32 "]", layout->name, layer);
    return part;
}

Resource *image_levels(Planner *planner, const Resource *image) {
    Arena *arena = planner->arena;
    Type *levels = NEW_ARRAY(arena, Type, image->image.mips);
    for (uint32_t level = 0; level < image->image.mips; level++) {
        const Resource *part = image_part(planner, image, level, ALL_LAYERS);
        levels[level] = *layout_shown_type(arena, &part->layout);
        levels[level].name = arena_printf(arena, "mip%" PRIu32, level);
        levels[level].offset = part->part_offset;
        levels[level].runtime = false;
    }
    Resource *all = part_of(arena, image);
    all->layout = (Layout){.name = image->layout.name,
                           .type = type_compound(arena, ROLE_STRUCT, levels, image->image.mips),
                           .bytes = resource_total_bytes(image),
                           .texture = image->layout.texture};
    return all;
}

static bool spreads(const Choice *choice) {
    return choice->bound->each_mip && choice->entry && choice->entry->resource->layout.is_image;
}

// Where one image fills an array of a fixed length, elements beyond its levels get the last.
static uint64_t descriptors_for(PendingStep *pending, const Link *link, const Choice *choice) {
    const Binding *binding = link->primary;
    if (!spreads(choice))
        return 1;
    if (!binding->is_array)
        refuse(choice->span, "\"%s\" in %s is no array, so it cannot take each mip level", binding->label,
               pending->module->name);
    if (!binding->length_id || link->choices.count > 1)
        return choice->entry->resource->image.mips;
    Specialisation constants = pending_constants(pending);
    uint64_t length = module_array_length(pending->planner->arena, pending->module, binding, &constants);
    if (length > 2 * (uint64_t)MAX_MIP_LEVELS)
        refuse(choice->span,
               "\"%s\" in %s has %" PRIu64
               " elements, far more than an image has levels; add null for the rest in a list",
               binding->label, pending->module->name, length);
    return length;
}

void spread_mip_levels(PendingStep *pending) {
    EACH (link, pending->links) {
        bool any = false;
        EACH (choice, link->choices)
            any |= spreads(choice);
        if (!any || !link->used)
            continue;
        __typeof__(link->choices) spread = {0};
        EACH (choice, link->choices)
            for (uint64_t index = 0, count = descriptors_for(pending, link, choice); index < count; index++) {
                Choice *one = APPEND(pending->planner->arena, spread);
                *one = *choice;
                one->level =
                    spreads(choice) ? (uint32_t)MIN(index, choice->entry->resource->image.mips - 1) : 0;
            }
        link->choices = spread;
    }
}
