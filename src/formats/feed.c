// Every source of values behind one face: measure it, then store it.
#include "internal.h"

#include <inttypes.h>

// A C struct that was saved whole has padding at its end, up to its widest alignment.
enum { TRAILING_PADDING = 16 };

static Blame blame_of(const Feed *feed, const Form *form) {
    return (Blame){feed->label, form->name, feed->span};
}

static void open_npy(Arena *arena, Feed *feed, const Blame *blame) {
    size_t header = npy_header_size(feed->blob, blame);
    if (!header || header > feed->blob.size)
        refuse(feed->span, "%s ends inside its npy header", feed->label);
    feed->layout = npy_layout(arena, blob_slice(feed->blob, 0, header), &feed->shape, blame);
    feed->blob = blob_slice(feed->blob, header, feed->blob.size - header);
    if (feed->blob.size != feed->layout->size)
        refuse(feed->span, "%s is %s: its header promises %" PRIu64 " bytes of values, and there are %zu",
               feed->label, feed->blob.size < feed->layout->size ? "cut short" : "more than one array",
               feed->layout->size, feed->blob.size);
}

Feed feed_of_file(Arena *arena, Location location, Blob content, const char *resource) {
    Feed feed = {
        .span = location.span, .label = arena_strdup(arena, path_label(location.path)), .blob = content};
    Blame blame = {feed.label, resource, feed.span};
    if (content.size == 0)
        refuse(feed.span, "%s is empty, so it has no values for \"%s\"", feed.label, resource);
    feed.format = location.format ? location.format : format_recognise(content);
    if (feed.format == FORMAT_RAW) {
        feed.kind = FEED_RAW;
    } else if (feed.format == FORMAT_NPY) {
        feed.kind = FEED_NPY;
        open_npy(arena, &feed, &blame);
    } else if (feed.format == FORMAT_JSON) {
        feed.kind = FEED_DATA;
        feed.json = json_parse(arena, source_of(arena, feed.label, content.data, content.size));
    } else if (format_is_picture(feed.format)) {
        feed.kind = FEED_PICTURE;
        feed.picture = picture_decode(arena, feed.format, content, &blame);
        feed.shape = (Shape){2, {feed.picture.height, feed.picture.width}};
        feed.blob = (Blob){.data = feed.picture.pixels,
                           .size = shape_product(&feed.shape) * feed.picture.channels *
                                   leaf_of(feed.picture.scalar).size};
    } else {
        feed.kind = FEED_TABLE;
    }
    return feed;
}

// vkrun's own output is an object of resources: the one of this name is meant, or the only one.
static const Json *value_in_file(const Json *json, const Form *form) {
    const Type *type = form->type;
    if (json->kind != JSON_OBJECT || data_unwrap(type, json) != json)
        return json;
    bool all_members = true;
    JSON_EACH (member, json)
        all_members &= same_string(member->key, "*") || type_member(type, member->key);
    const Json *chosen = json->count == 1 ? json_at(json, 0) : json_get(json, form->name);
    // A member may be named like the resource, so it counts as the resource only if it holds what no member
    // could.
    if (all_members && chosen && type_member(type, chosen->key))
        all_members = chosen->kind != JSON_OBJECT || type_member(type, chosen->key)->role == ROLE_STRUCT;
    if (all_members || (type->role == ROLE_STRUCT && (!chosen || chosen->kind < JSON_ARRAY)))
        return json;
    if (chosen)
        return chosen;
    Suggestion suggestion = {.word = form->name};
    JSON_EACH (member, json)
        suggest(&suggestion, member->key);
    refuse(json->span, "this holds several resources, and none is called \"%s\"%s", form->name,
           suggestion_phrase(&suggestion));
}

uint64_t count_of_scalars(const Form *form, uint64_t scalars, const Blame *blame) {
    const Type *tail = type_tail(form->type);
    uint64_t each = type_element(form->type)->scalars;
    uint64_t leading = tail && tail != form->type ? tail->first : 0;
    if (!tail && scalars != each)
        refuse(blame->span, "%s has %" PRIu64 " numbers, but \"%s\" takes %" PRIu64, blame->origin, scalars,
               form->name, each);
    if (scalars < leading || (scalars - leading) % each)
        refuse(blame->span,
               "%s has %" PRIu64
               " numbers, which is not a whole number of elements of \"%s\": each takes %" PRIu64 "%s",
               blame->origin, scalars, form->name, each,
               leading ? ", after the members before the array" : "");
    return (scalars - leading) / each;
}

static uint64_t measure_raw(const Feed *feed, const Form *form) {
    const Type *type = form->type;
    uint64_t size = feed->blob.size;
    if (!type_is_open(type)) {
        uint64_t extent = type_extent(type);
        bool padded =
            type->role == ROLE_STRUCT && size > extent && size <= round_up(extent, TRAILING_PADDING);
        if (size != extent && size != form->bytes && !padded)
            refuse(feed->span, "%s has %" PRIu64 " bytes, but \"%s\" takes %" PRIu64, feed->label, size,
                   form->name, MAX(extent, form->bytes));
        return type_count(type);
    }
    const Type *tail = type_tail(type);
    uint64_t start = type_tail_start(type);
    if (size < start || (size - start) % tail->stride)
        refuse(
            feed->span,
            "%s has %" PRIu64 " bytes, which is not a whole number of elements of \"%s\": each takes %" PRIu64
            " with its padding%s",
            feed->label, size, form->name, tail->stride, start ? ", after the members before the array" : "");
    return (size - start) / tail->stride;
}

static uint64_t measure_table(Arena *arena, Feed *feed, const Form *form, bool sized) {
    Text *bytes = text_new(arena);
    Blame blame = blame_of(feed, form);
    TableReader *reader = table_open(arena, feed->format, form, sized, bytes);
    table_read(reader, source_of(arena, feed->label, feed->blob.data, feed->blob.size));
    if (table_scalars(reader) == 0)
        refuse(feed->span, "%s has no numbers for \"%s\"; if it holds plain bytes, put raw: before its name",
               feed->label, form->name);
    uint64_t count = count_of_scalars(form, table_scalars(reader), &blame);
    feed->layout = type_tail(form->type) ? type_with_count(arena, form->type, count) : form->type;
    feed->blob = (Blob){.data = (const uint8_t *)bytes->data, .size = type_extent(feed->layout)};
    feed->shape = table_shape(reader);
    return count;
}

bool feed_measure(Arena *arena, Feed *feed, const Form *form, bool sized, uint64_t *count) {
    Blame blame = blame_of(feed, form);
    switch (feed->kind) {
    case FEED_DATA:
        feed->json = feed->label ? value_in_file(feed->json, form) : feed->json;
        return data_measure(arena, feed->json, form, count, &feed->shape);
    case FEED_RAW: *count = measure_raw(feed, form); return true;
    case FEED_TABLE: *count = measure_table(arena, feed, form, sized); return true;
    case FEED_NPY:
        feed->layout = npy_match(arena, feed->layout, form, &blame);
        *count = count_of_scalars(form, feed->layout->scalars, &blame);
        return true;
    case FEED_PICTURE:
        if (!type_holds_pixels(form->type))
            refuse(
                feed->span,
                "the picture %s needs an array of scalars or vectors, but \"%s\" is %s; give it a \"type\"",
                feed->label, form->name, type_text(arena, form->type));
        *count = shape_product(&feed->shape);
        return true;
    default: return false;
    }
}

Shape feed_element_shape(const Feed *feed, const Type *element) {
    Shape shape = feed->shape;
    Shape inner = {0};
    if (feed->kind != FEED_NPY)
        return shape;
    uint64_t each = feed->layout->has_struct ? 1 : element->scalars;
    if (feed->layout->has_struct)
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

void feed_check_shape(Arena *arena, const Feed *feed, const Form *form) {
    Shape told = feed_element_shape(feed, type_element(form->type));
    Shape wanted = form->shape;
    bool flat_page = feed->kind == FEED_PICTURE || feed->kind == FEED_TABLE;
    if (wanted.rank < 2 || (long_axes(&told) < 2 && feed->kind != FEED_PICTURE))
        return;
    // Pictures and tables have two axes, and stack the others.
    if (flat_page)
        wanted =
            (Shape){2, {shape_product(&wanted) / wanted.dims[wanted.rank - 1], wanted.dims[wanted.rank - 1]}};
    if (flat_page ? told.dims[1] != wanted.dims[1] : !shape_same(&told, &wanted))
        refuse(feed->span, "%s has the shape %s, rows first, but \"%s\" has %s",
               feed->label ? feed->label : "the data", shape_text(arena, &told), form->name,
               shape_text(arena, &wanted));
}

const Blob *feed_bytes(const Feed *feed, const Form *form) {
    bool unchanged = feed->kind == FEED_RAW || feed->kind == FEED_TABLE;
    // An npy file's padding may hold anything, and a buffer's must be zero.
    if (feed->kind == FEED_NPY)
        unchanged = type_same_layout(feed->layout, form->type) && type_is_gapless(form->type);
    if (feed->kind == FEED_PICTURE)
        unchanged = picture_is_stored_as(&feed->picture, form->type);
    return unchanged && feed->blob.size == form->bytes ? &feed->blob : NULL;
}

bool feed_may_omit(const Feed *feed, const Type *type) {
    return type->has_struct && feed->json && feed->json->kind >= JSON_ARRAY;
}

void feed_mark_given(Arena *scratch, const Feed *feed, const Form *form, uint8_t *given) {
    if (feed->kind == FEED_DATA) {
        data_store(&(Receiver){.scratch = scratch, .form = form, .given = given}, feed->json);
        return;
    }
    Pattern pattern = pattern_of(scratch, form->type);
    const Json **slots = feed->kind == FEED_FILL ? pattern_spread(scratch, &pattern, feed->json, NULL, NULL)
                                                 : random_settings(scratch, &pattern, feed->json, NULL);
    for (uint64_t index = 0; index < form->type->scalars; index++)
        given[index] = slots[pattern_slot(&pattern, index)] != NULL;
}

void feed_store(Arena *scratch, const Feed *feed, const Form *form, const Scope *scope, uint8_t *bytes,
                uint8_t *given) {
    Receiver receiver = {scratch, form, scope, bytes, given};
    Blame blame = blame_of(feed, form);
    if (feed->kind == FEED_DATA)
        data_store(&receiver, feed->json);
    else if (feed->kind == FEED_FILL)
        fill_store(&receiver, feed->json);
    else if (feed->kind == FEED_RANDOM)
        random_store(&receiver, feed->json);
    else if (feed->kind == FEED_RAW || feed->kind == FEED_TABLE || feed_bytes(feed, form))
        blob_copy(blob_slice(feed->blob, 0, MIN(feed->blob.size, form->bytes)), bytes);
    else if (feed->kind == FEED_NPY)
        values_convert(form->type, bytes, feed->layout, feed->blob.data, &blame);
    else if (feed->kind == FEED_PICTURE)
        picture_store(&feed->picture, form->type, bytes, &blame);
    if (given && feed->kind != FEED_DATA)
        feed_mark_given(scratch, feed, form, given);
}
