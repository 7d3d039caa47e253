// Every source of values behind one face: measure it, then store it.
#include "internal.h"

#include <inttypes.h>

// A C struct that was saved whole has padding at its end, up to its widest alignment.
enum { TRAILING_PADDING = 16 };

static Blame blame_of(const Source *source, const Layout *layout) {
    return (Blame){source->label, layout->name, source->span};
}

static void open_npy(Arena *arena, Source *source, const Blame *blame) {
    size_t header = npy_header_size(source->blob, blame);
    if (!header || header > source->blob.size)
        refuse(source->span, "%s ends inside its npy header", source->label);
    source->stored = npy_layout(arena, blob_slice(source->blob, 0, header), &source->shape, blame);
    source->blob = blob_slice(source->blob, header, source->blob.size - header);
    if (source->blob.size != source->stored->size)
        refuse(source->span, "%s is %s: its header promises %" PRIu64 " bytes of values, and there are %zu",
               source->label, source->blob.size < source->stored->size ? "cut short" : "more than one array",
               source->stored->size, source->blob.size);
}

Source source_of_file(Arena *arena, Location location, Blob content, const char *resource) {
    Source source = {
        .span = location.span, .label = arena_strdup(arena, path_label(location.path)), .blob = content};
    Blame blame = {source.label, resource, source.span};
    if (content.size == 0)
        refuse(source.span, "%s is empty, so it has no values for \"%s\"", source.label, resource);
    source.format = location.format ? location.format : format_recognise(content);
    if (source.format == FORMAT_RAW) {
        source.kind = SOURCE_RAW;
    } else if (source.format == FORMAT_NPY) {
        source.kind = SOURCE_NPY;
        open_npy(arena, &source, &blame);
    } else if (source.format == FORMAT_JSON) {
        source.kind = SOURCE_DATA;
        source.json = json_parse(arena, source_text_of(arena, source.label, content.data, content.size));
    } else if (format_is_picture(source.format)) {
        source.kind = SOURCE_PICTURE;
        source.picture = picture_decode(arena, source.format, content, &blame);
        source.shape = (Shape){2, {source.picture.height, source.picture.width}};
        source.blob = (Blob){.data = source.picture.pixels,
                             .size = shape_product(&source.shape) * source.picture.channels *
                                     leaf_of(source.picture.scalar).size};
    } else {
        source.kind = SOURCE_TABLE;
    }
    return source;
}

// vkrun's own output is an object of resources: the one of this name is meant, or the only one.
static const Json *value_in_file(const Json *json, const Layout *layout) {
    const Type *type = layout->type;
    if (json->kind != JSON_OBJECT || data_unwrap(type, json) != json)
        return json;
    bool all_members = true;
    JSON_EACH (member, json)
        all_members &= same_string(member->key, "*") || type_member(type, member->key);
    const Json *chosen = json->count == 1 ? json_at(json, 0) : json_get(json, layout->name);
    // A member may be named like the resource, so it counts as the resource only if it holds what no member
    // could.
    if (all_members && chosen && type_member(type, chosen->key))
        all_members = chosen->kind != JSON_OBJECT || type_member(type, chosen->key)->role == ROLE_STRUCT;
    if (all_members || (type->role == ROLE_STRUCT && (!chosen || chosen->kind < JSON_ARRAY)))
        return json;
    if (chosen)
        return chosen;
    Suggestion suggestion = {.word = layout->name};
    JSON_EACH (member, json)
        suggest(&suggestion, member->key);
    refuse(json->span, "this holds several resources, and none is called \"%s\"%s", layout->name,
           suggestion_phrase(&suggestion));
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

static uint64_t measure_table(Arena *arena, Source *source, const Layout *layout, bool sized) {
    Text *bytes = text_new(arena);
    Blame blame = blame_of(source, layout);
    TableReader *reader = table_open(arena, source->format, layout, sized, bytes);
    table_read(reader, source_text_of(arena, source->label, source->blob.data, source->blob.size));
    if (table_scalars(reader) == 0)
        refuse(source->span,
               "%s has no numbers for \"%s\"; if it holds plain bytes, put raw: before its name",
               source->label, layout->name);
    uint64_t count = count_of_scalars(layout, table_scalars(reader), &blame);
    source->stored = type_tail(layout->type) ? type_with_count(arena, layout->type, count) : layout->type;
    source->blob = (Blob){.data = (const uint8_t *)bytes->data, .size = type_extent(source->stored)};
    source->shape = table_shape(reader);
    return count;
}

bool source_measure(Arena *arena, Source *source, const Layout *layout, bool sized, uint64_t *count) {
    Blame blame = blame_of(source, layout);
    switch (source->kind) {
    case SOURCE_DATA:
        source->json = source->label ? value_in_file(source->json, layout) : source->json;
        return data_measure(arena, source->json, layout, count, &source->shape);
    case SOURCE_RAW: *count = measure_raw(source, layout); return true;
    case SOURCE_TABLE: *count = measure_table(arena, source, layout, sized); return true;
    case SOURCE_NPY:
        source->stored = npy_match(arena, source->stored, layout, &blame);
        *count = count_of_scalars(layout, source->stored->scalars, &blame);
        return true;
    case SOURCE_PICTURE:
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
    if (source->kind != SOURCE_NPY)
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
    Shape told = source_element_shape(source, type_element(layout->type));
    Shape wanted = layout->shape;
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

const Blob *source_bytes(const Source *source, const Layout *layout) {
    bool unchanged = source->kind == SOURCE_RAW || source->kind == SOURCE_TABLE;
    // An npy file's padding may hold anything, and a buffer's must be zero.
    if (source->kind == SOURCE_NPY)
        unchanged = type_same_layout(source->stored, layout->type) && type_is_gapless(layout->type);
    if (source->kind == SOURCE_PICTURE)
        unchanged = picture_is_stored_as(&source->picture, layout->type);
    return unchanged && source->blob.size == layout->bytes ? &source->blob : NULL;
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
    if (source->kind == SOURCE_DATA)
        data_store(&receiver, source->json);
    else if (source->kind == SOURCE_FILL)
        fill_store(&receiver, source->json);
    else if (source->kind == SOURCE_RANDOM)
        random_store(&receiver, source->json);
    else if (source->kind == SOURCE_RAW || source->kind == SOURCE_TABLE || source_bytes(source, layout))
        blob_copy(blob_slice(source->blob, 0, MIN(source->blob.size, layout->bytes)), bytes);
    else if (source->kind == SOURCE_NPY)
        values_convert(layout->type, bytes, source->stored, source->blob.data, &blame);
    else if (source->kind == SOURCE_PICTURE)
        picture_store(&source->picture, layout->type, bytes, &blame);
    if (given && source->kind != SOURCE_DATA)
        source_mark_given(scratch, source, layout, given);
}
