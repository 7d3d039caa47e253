// A source of values, of any kind, is first measured and then stored.
#include "internal.h"

#include <inttypes.h>

// A C struct that was saved whole has padding at its end, up to its widest alignment.
enum { TRAILING_PADDING = 16 };

static Blame blame_of(const Source *source, const Layout *layout) {
    return (Blame){source->label, layout->name, source->span};
}

Source source_of_file(Arena *arena, Location location, Blob content, const char *resource) {
    Source source = {.span = location.span,
                     .label = arena_strdup(arena, path_label(location.path)),
                     .tensor = location.tensor,
                     .blob = content};
    Blame blame = {source.label, resource, source.span};
    if (content.size == 0)
        refuse(source.span, "%s is empty, so it has no values for \"%s\"", source.label, resource);
    source.format = location.format ? location.format : format_recognise(content);
    if (source.format != &format_raw)
        refuse_other_format(source.format, content, &blame);
    if (source.tensor && !source.format->holds_several)
        refuse(source.span, "%s is %s, which has no tensors to choose from", source.label,
               format_name(source.format));
    source.kind = source.format->kind;
    if (source.format->open)
        source.format->open(arena, &source, &blame);
    return source;
}

static uint64_t measure_raw(const Source *source, const Layout *layout) {
    const Type *type = layout->type;
    uint64_t size = source->blob.size;
    if (!type_is_open(type)) {
        uint64_t extent = type_extent(type);
        bool padded =
            type->role == ROLE_STRUCT && size > extent && size <= round_up(extent, TRAILING_PADDING);
        if (size != extent && size != layout->bytes && !padded)
            refuse(source->span, "%s has %" PRIu64 " bytes, but \"%s\" takes %" PRIu64, source->label, size,
                   layout->name, MAX(extent, layout->bytes));
        return type_count(type);
    }
    const Type *tail = type_tail(type);
    uint64_t start = type_tail_start(type);
    if (size < start || (size - start) % tail->stride)
        refuse(source->span,
               "%s has %" PRIu64
               " bytes, which is not a whole number of elements of \"%s\": each takes %" PRIu64
               " with its padding%s",
               source->label, size, layout->name, tail->stride,
               start ? ", after the members before the array" : "");
    return (size - start) / tail->stride;
}

// The last axis is counted in the receiver's elements.
static uint64_t measure_blocks(Source *source, const Layout *layout) {
    if (type_has_only_floats(layout->type))
        refuse(source->span,
               "%s holds blocks of %s, which arrive as they are stored, but \"%s\" holds only floats; give "
               "it an integer \"type\"",
               source->label, source->blocks, layout->name);
    uint64_t count = measure_raw(source, layout);
    if (source->shape.rank) {
        source->shape.dims[source->shape.rank - 1] = 1;
        uint64_t rows = shape_product(&source->shape);
        source->shape.dims[source->shape.rank - 1] = count / rows;
        source->shape.rank = count % rows ? 0 : source->shape.rank;
    }
    return count;
}

static uint64_t measure_table(Arena *arena, Source *source, const Layout *layout, bool sized) {
    layout = layout_scalar_by_scalar(arena, layout);
    Text *bytes = text_new(arena);
    Blame blame = blame_of(source, layout);
    TableReader *reader = table_open(arena, source->format, layout, sized, bytes);
    table_read(reader, source_text_of(arena, source->label, source->blob.data, source->blob.size), true);
    if (table_scalars(reader) == 0)
        refuse(source->span, "%s has no numbers for \"%s\"%s", source->label, layout->name,
               source->format == &format_text  ? "; if it holds plain bytes, put raw: before its name"
               : source->format == &format_tsv ? " in columns between tabs"
                                               : "");
    uint64_t count = count_of_scalars(layout, table_scalars(reader), &blame);
    source->stored = type_tail(layout->type) ? type_with_count(arena, layout->type, count) : layout->type;
    source->blob = (Blob){.data = (const uint8_t *)bytes->data, .size = type_extent(source->stored)};
    source->shape = table_shape(reader);
    return count;
}

bool source_measure(Arena *arena, Source *source, const Layout *layout, bool sized, uint64_t *count) {
    Blame blame = blame_of(source, layout);
    texture_check_receiver(source, layout);
    if (layout_has_levels(layout)) {
        texture_check_levels(source, layout);
        return false;
    }
    if (source->kind == SOURCE_TEXTURE && source->blocks && !layout->texture)
        source->kind = SOURCE_RAW;
    switch (source->kind) {
    case SOURCE_DATA:
        source->json = source->label ? json_value_for(source->json, layout) : source->json;
        return data_measure(arena, source->json, layout, count, &source->shape);
    case SOURCE_RAW:
        *count = source->blocks ? measure_blocks(source, layout) : measure_raw(source, layout);
        return true;
    case SOURCE_TABLE: *count = measure_table(arena, source, layout, sized); return true;
    case SOURCE_TENSOR:
        source->stored = npy_match(arena, source->stored, layout, &blame);
        *count = count_of_scalars(layout, source->stored->scalars, &blame);
        return true;
    case SOURCE_PICTURE:
    case SOURCE_TEXTURE:
        if (!type_holds_pixels(layout->type))
            refuse(
                source->span,
                "the picture %s needs an array of scalars or vectors, but \"%s\" is %s; give it a \"type\"",
                source->label, layout->name, type_text(arena, layout->type));
        *count = shape_product(&source->shape);
        return true;
    default: return false;
    }
}

Shape source_element_shape(const Source *source, const Type *element) {
    Shape shape = source->shape;
    Shape inner = {0};
    if (source->kind != SOURCE_TENSOR)
        return shape;
    uint64_t each = source->stored->has_struct ? 1 : element->scalars;
    if (source->stored->has_struct)
        type_dims(element, &inner);
    each *= shape_product(&inner);
    uint64_t dropped = 1;
    while (dropped < each && shape.rank)
        dropped *= shape.dims[--shape.rank];
    return dropped == each ? shape : (Shape){0};
}

static uint64_t long_axes(const Shape *shape) {
    uint64_t count = 0;
    for (size_t axis = 0; axis < shape->rank; axis++)
        count += shape->dims[axis] > 1;
    return count;
}

void source_check_shape(Arena *arena, const Source *source, const Layout *layout) {
    if (layout_has_levels(layout))
        return;
    Shape told = source_element_shape(source, type_element(layout->type));
    Shape wanted = layout->shape;
    if (source->kind == SOURCE_TEXTURE && layout->texture && !layout->first_element &&
        shape_product(&told) == shape_product(&wanted) &&
        (source->texture.extent.width != layout->texture->extent.width ||
         source->texture.extent.height != layout->texture->extent.height))
        refuse(source->span, "%s is %" PRIu64 " by %" PRIu64 " texels, but \"%s\" is %" PRIu64 " by %" PRIu64,
               source->label, source->texture.extent.width, source->texture.extent.height, layout->name,
               layout->texture->extent.width, layout->texture->extent.height);
    bool flat_page = source->kind == SOURCE_PICTURE || source->kind == SOURCE_TABLE;
    if (wanted.rank < 2 || (long_axes(&told) < 2 && source->kind != SOURCE_PICTURE))
        return;
    // Pictures and tables have two axes, and stack the others.
    if (flat_page)
        wanted =
            (Shape){2, {shape_product(&wanted) / wanted.dims[wanted.rank - 1], wanted.dims[wanted.rank - 1]}};
    if (flat_page ? told.dims[1] != wanted.dims[1] : !shape_same(&told, &wanted))
        refuse(source->span, "%s has the shape %s, rows first, but \"%s\" has %s",
               source->label ? source->label : "the data", shape_text(arena, &told), layout->name,
               shape_text(arena, &wanted));
}

static const Blob *unchanged_bytes(const Source *source, const Layout *layout) {
    bool unchanged =
        source->kind == SOURCE_RAW || (source->kind == SOURCE_TABLE && !layout->type->leaf.shared_exponent);
    // An npy file's padding may hold anything, and a buffer's must be zero.
    if (source->kind == SOURCE_TENSOR)
        unchanged = type_same_layout(source->stored, layout->type) && type_is_gapless(layout->type);
    if (source->kind == SOURCE_TEXTURE)
        unchanged = type_same_layout(source->stored, layout->type);
    if (source->kind == SOURCE_PICTURE)
        unchanged = picture_is_stored_as(&source->picture, layout->type);
    return unchanged && source->blob.size == layout->bytes ? &source->blob : NULL;
}

// Depths have to pass through source_store, which checks them.
const Blob *source_bytes(const Source *source, const Layout *layout) {
    return layout_has_levels(layout) || layout_has_float_depth(layout) ? NULL
                                                                       : unchanged_bytes(source, layout);
}

bool source_may_omit(const Source *source, const Type *type) {
    return type->has_struct && source->json && source->json->kind >= JSON_ARRAY;
}

void source_mark_given(Arena *scratch, const Source *source, const Layout *layout, uint8_t *given) {
    if (source->kind == SOURCE_DATA) {
        data_store(&(Receiver){.scratch = scratch, .layout = layout, .given = given}, source->json);
        return;
    }
    Pattern pattern = pattern_of(scratch, layout->type);
    const Json **slots = source->kind == SOURCE_FILL
                             ? pattern_spread(scratch, &pattern, source->json, NULL, NULL)
                             : random_settings(scratch, &pattern, source->json, NULL);
    for (uint64_t index = 0; index < layout->type->scalars; index++)
        given[index] = slots[pattern_slot(&pattern, index)] != NULL;
}

void source_store(Arena *scratch, const Source *source, const Layout *layout, const Scope *scope,
                  uint8_t *bytes, uint8_t *given) {
    Receiver receiver = {scratch, layout, scope, bytes, given};
    Blame blame = blame_of(source, layout);
    const Layout *wide = layout_scalar_by_scalar(scratch, layout);
    if (wide != layout &&
        (source->kind == SOURCE_DATA || source->kind == SOURCE_FILL || source->kind == SOURCE_TABLE)) {
        uint8_t *doubles = arena_alloc(scratch, wide->bytes);
        source_store(scratch, source, wide, scope, doubles, given);
        values_convert(layout->type, bytes, wide->type, doubles, &blame);
        return;
    }
    if (layout_has_levels(layout))
        texture_store_levels(scratch, source, layout, bytes);
    else if (source->kind == SOURCE_DATA)
        data_store(&receiver, source->json);
    else if (source->kind == SOURCE_FILL)
        fill_store(&receiver, source->json);
    else if (source->kind == SOURCE_RANDOM)
        random_store(&receiver, source->json);
    else if (source->kind == SOURCE_RAW || source->kind == SOURCE_TABLE || unchanged_bytes(source, layout))
        blob_copy(blob_slice(source->blob, 0, MIN(source->blob.size, layout->bytes)), bytes);
    else if (source->kind == SOURCE_TENSOR)
        values_convert(layout->type, bytes, source->stored, source->blob.data, &blame);
    else if (source->kind == SOURCE_TEXTURE)
        texels_store(source->stored, source->blob.data, layout->type, bytes, &blame);
    else if (source->kind == SOURCE_PICTURE)
        picture_store(&source->picture, layout->type, bytes, &blame);
    if (layout_has_float_depth(layout))
        check_depths(layout, bytes, &blame);
    if (given && source->kind != SOURCE_DATA)
        source_mark_given(scratch, source, layout, given);
}
