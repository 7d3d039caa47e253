// How a resource's values are arranged. Threads may share a layout, which nothing changes once it is planned.
#pragma once

#include "vkrun/texel.h"

typedef struct {
    const char *name;
    uint64_t address, bytes;
} AddressRange;
typedef LIST(AddressRange) AddressBook;
// Null for an address in no buffer.
const AddressRange *address_range(const AddressBook *addresses, uint64_t address);

typedef struct {
    const char *name;
    const Type *type;
    uint64_t bytes;
    Shape shape;   // of the elements, where they are more than a flat list
    bool is_image; // then `type` is a flat array of texels
    const AddressBook *addresses;
    uint64_t first_element; // where this is a window on a longer array, from which `i` goes on counting
    const Texture
        *texture; // of an image, whose level 0 the rest describes; else, of one whose levels are the members
} Layout;

// Whether its elements have more axes than those of a flat list.
static inline bool layout_is_shaped(const Layout *layout) {
    return layout->is_image || layout->shape.rank > 1;
}

// The type as JSON and reports show it: an image has its axes.
const Type *layout_shown_type(Arena *arena, const Layout *layout);
// Says how many elements so many scalars make, or refuses them.
uint64_t count_of_scalars(const Layout *layout, uint64_t scalars, const Blame *blame);
// The layout itself if its scalars can be stored one at a time; else, where channels share an exponent, one
// of doubles to convert from.
const Layout *layout_scalar_by_scalar(Arena *arena, const Layout *layout);
