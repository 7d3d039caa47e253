#include "vkrun/layout.h"

#include <inttypes.h>

const AddressRange *address_range(const AddressBook *addresses, uint64_t address) {
    const AddressRange *found = NULL;
    // One past the end is an address too, but belongs to a neighbour that starts there.
    EACH (range, *addresses)
        if (address - range->address < range->bytes || (!found && address - range->address == range->bytes))
            found = range;
    return found;
}

const Type *layout_shown_type(Arena *arena, const Layout *layout) {
    return layout->is_image ? type_shaped(arena, layout->type, &layout->shape) : layout->type;
}

static const Type *as_doubles(Arena *arena, const Type *type) {
    if (type->role == ROLE_SCALAR)
        return type_scalar(arena, leaf_of(SCALAR_F64));
    const Type *element = as_doubles(arena, type_child(type, 0));
    Type *list = type_list(arena, type->role, element, type->count, element->size);
    list->runtime = type->runtime;
    return list;
}

const Layout *layout_scalar_by_scalar(Arena *arena, const Layout *layout) {
    if (!layout->type->leaf.shared_exponent)
        return layout;
    Layout *wide = arena_copy(arena, layout, sizeof *layout);
    wide->type = as_doubles(arena, layout->type);
    wide->bytes = wide->type->size;
    return wide;
}

uint64_t count_of_scalars(const Layout *layout, uint64_t scalars, const Blame *blame) {
    const Type *tail = type_tail(layout->type);
    uint64_t each = type_element(layout->type)->scalars;
    uint64_t leading = tail && tail != layout->type ? tail->first : 0;
    if (!tail && scalars != each)
        refuse(blame->span, "%s has %" PRIu64 " numbers, but \"%s\" takes %" PRIu64, blame->origin, scalars,
               layout->name, each);
    if (scalars < leading || (scalars - leading) % each)
        refuse(blame->span,
               "%s has %" PRIu64
               " numbers, which is not a whole number of elements of \"%s\": each takes %" PRIu64 "%s",
               blame->origin, scalars, layout->name, each,
               leading ? ", after the members before the array" : "");
    return (scalars - leading) / each;
}
