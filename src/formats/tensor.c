// What the formats of tensors share.
#include "internal.h"

#include <inttypes.h>

static size_t position_of(const Strings *names, const char *name) {
    size_t position = 0;
    while (position < names->count && !same_string(names->items[position], name))
        position++;
    return position;
}

size_t tensor_choose(Arena *arena, Source *source, const Strings *names, const Blame *blame) {
    const char *wanted = source->tensor ? source->tensor : blame->name;
    size_t position = !source->tensor && names->count == 1 ? 0 : position_of(names, wanted);
    if (position < names->count) {
        source->label = arena_printf(arena, "%s#%s", source->label, names->items[position]);
        return position;
    }
    if (names->count == 0)
        refuse(source->span, "%s holds no tensors", source->label);
    Suggestion suggestion = {.word = wanted};
    EACH (name, *names)
        suggest(&suggestion, *name);
    const char *phrase = suggestion_phrase(&suggestion);
    if (source->tensor && *phrase)
        refuse(source->span, "%s has no tensor \"%s\"%s", source->label, wanted, phrase);
    refuse(source->span, "%s has %zu tensors, and none is called \"%s\"; name one, as in %s#%.200s%s",
           source->label, names->count, wanted, source->label,
           suggestion.best ? suggestion.best : *names->items, suggestion.best ? "" : phrase);
}

const char *tensor_name(const Tensor *tensor) {
    return tensor->destination.tensor ? tensor->destination.tensor : tensor->layout->name;
}

const Type *tensor_type(Arena *arena, const Type *item, const Shape *shape, bool columns_first,
                        const Blame *blame) {
    uint64_t strides[MAX_RANK];
    uint64_t size = item->size;
    for (size_t turn = 0; turn < shape->rank; turn++) {
        size_t axis = columns_first ? turn : shape->rank - 1 - turn;
        strides[axis] = size;
        size = saturating_mul(size, shape->dims[axis]);
    }
    if (size == 0 || size > MAX_BYTES)
        refuse(blame->span, "%s holds an array of shape %s, which is %s", blame->origin,
               shape_text(arena, shape), size ? "too large" : "empty");
    for (size_t axis = shape->rank; axis-- > 0;) {
        Type *array = type_list(arena, ROLE_ARRAY, item, shape->dims[axis], strides[axis]);
        array->size = axis ? array->size : size;
        item = array;
    }
    return item;
}

void tensor_place(Source *source, uint64_t offset, uint64_t size) {
    if (saturating_add(offset, size) > source->blob.size)
        refuse(source->span, "%s is cut short: it should end at byte %" PRIu64 ", and the file has %zu",
               source->label, saturating_add(offset, size), source->blob.size);
    source->blob = blob_slice(source->blob, offset, size);
}

const Type *packed_type(Arena *arena, const Layout *layout) {
    return type_packed(arena, type_shaped(arena, layout->type, &layout->shape));
}

Blob packed_values(Arena *arena, const Layout *layout, const uint8_t *bytes) {
    const Type *packed = type_packed(arena, layout->type);
    if (type_same_layout(packed, layout->type))
        return (Blob){.data = bytes, .size = packed->size};
    uint8_t *values = arena_alloc(arena, packed->size);
    values_convert(packed, values, layout->type, bytes, &(Blame){.name = layout->name});
    return (Blob){.data = values, .size = packed->size};
}

void write_only_tensor(const Output *output) {
    Tensor tensor = {{.format = output->format}, output->layout, output->bytes};
    output->format->write_tensors(output->scratch, output->sink, &tensor, 1, (Blob){0});
}
