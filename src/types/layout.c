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
