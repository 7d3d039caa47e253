// Values as JSON gives them: `data`, push constants and JSON files.
#include "vkrun/data.h"

#include <inttypes.h>

// One part of the resource's type, where it lies.
typedef struct {
    const Receiver *receiver;
    const Type *root, *type;
    uint64_t base, first;
    const Json *rest; // the value of "*", for members that are not named
} Part;

static Part child_part(const Part *part, uint64_t index) {
    Part child = *part;
    child.type = type_child(part->type, index);
    child.base = type_child_base(part->type, part->base, index);
    child.first += type_child_first(part->type, index);
    return child;
}

static void store_scalar(void *context, const Json *json, size_t index) {
    const Part *part = context;
    const Receiver *receiver = part->receiver;
    if (receiver->given)
        receiver->given[part->first + index] = 1;
    if (!receiver->bytes)
        return;
    Place place = type_place(part->type, index);
    if (json->kind == JSON_NUMBER &&
        number_read_into(json->text, json->count, place.leaf, receiver->bytes + part->base + place.offset) ==
            json->count)
        return;
    Number value = evaluate(json, place.leaf.scalar, receiver->scope);
    bool boolean_for_float = json->kind == JSON_BOOL && scalar_is_float(place.leaf.scalar);
    if (boolean_for_float || !leaf_store(place.leaf, value, receiver->bytes + part->base + place.offset)) {
        const char *shown = json->kind == JSON_STRING
                                ? arena_strdup(receiver->scratch, number_text(value, SCALAR_F64).text)
                                : arena_copy(receiver->scratch, json->text, json->count);
        refuse_misfit(part->root, part->first + index, shown,
                      &(Blame){.name = receiver->layout->name, .span = json->span});
    }
}

// The quick way for numbers in bulk. If it gives false, the usual way finds what is out of the ordinary.
static bool store_plain_numbers(const Part *part, const Json *list) {
    size_t size = 0;
    const char *at = json_long_numbers(list, &size);
    if (!at || !part->receiver->bytes)
        return false;
    const char *end = at + size;
    for (size_t index = 0; index < list->count; index++) {
        while (*at == ',' || is_space(*at))
            at++;
        Place place = type_place(part->type, index);
        size_t length = number_read_into(at, (size_t)(end - at), place.leaf,
                                         part->receiver->bytes + part->base + place.offset);
        at += length;
        if (!length || (at < end && *at != ',' && !is_space(*at)))
            return false;
    }
    if (part->receiver->given)
        memset(part->receiver->given + part->first, 1, list->count);
    return true;
}

static void store(Part *part, const Json *json);

static void store_child(void *context, const Json *json, size_t index) {
    Part child = child_part(context, index);
    store(&child, json);
}

static void store_list(Part *part, const Json *json) {
    const Type *type = part->type;
    Arena *scratch = part->receiver->scratch;
    if (json->kind != JSON_ARRAY)
        refuse(json->span, "%s takes a list, not %s%s", type_text(scratch, type), json_kind_name(json->kind),
               type->role == ROLE_ARRAY && json->kind != JSON_OBJECT ? "; \"fill\" gives one value to all"
                                                                     : "");
    bool flat = !type->has_struct && !json_starts_with_list(json);
    uint64_t wanted = flat ? type->scalars : type->count;
    if (json->count != wanted)
        refuse(json->span, "this list has %zu value%s, but %s in %s takes %" PRIu64, json->count,
               json->count == 1 ? "" : "s", type_text(scratch, type),
               *part->receiver->layout->name ? part->receiver->layout->name : "the shader", wanted);
    if (!flat || !store_plain_numbers(part, json))
        json_stream(json, flat ? store_scalar : store_child, part);
}

const Type *data_member(Arena *arena, const Type *type, const Json *value) {
    const Type *member = type_member(type, value->key);
    if (member)
        return member;
    Suggestion suggestion = {.word = value->key};
    for (uint64_t index = 0; index < type->count; index++)
        suggest(&suggestion, type->members[index].name);
    refuse(value->key_span, "%s has no member \"%s\"%s", type_text(arena, type), value->key,
           suggestion_phrase(&suggestion));
}

static void store_rest(Part *part) {
    for (uint64_t index = 0; part->rest && index < part->type->scalars; index++)
        store_scalar(part, part->rest, index);
}

static void store_members(Part *part, const Json *object) {
    part->rest = json_get(object, "*") ? json_get(object, "*") : part->rest;
    JSON_EACH (value, object)
        if (!same_string(value->key, "*"))
            store_child(
                part, value,
                (size_t)(data_member(part->receiver->scratch, part->type, value) - part->type->members));
    for (uint64_t index = 0; part->rest && index < part->type->count; index++) {
        Part child = child_part(part, index);
        if (!json_get(object, child.type->name))
            store_rest(&child);
    }
}

static void store_struct(Part *part, const Json *json) {
    const Type *type = part->type;
    Arena *scratch = part->receiver->scratch;
    if (json->kind == JSON_OBJECT)
        store_members(part, json);
    else if (json->kind != JSON_ARRAY)
        refuse(json->span, "%s takes an object of members, or a list in their order, not %s",
               type_text(scratch, type), json_kind_name(json->kind));
    else if (json->count > type->count)
        refuse(json->span, "this list has %zu values, but %s has %" PRIu64 " members", json->count,
               type_text(scratch, type), type->count);
    else
        json_stream(json, store_child, part);
}

static void store(Part *part, const Json *json) {
    if (part->type->role == ROLE_SCALAR)
        store_scalar(part, json, 0);
    else if (part->type->role == ROLE_STRUCT)
        store_struct(part, json);
    else
        store_list(part, json);
}

const Json *data_unwrap(const Type *type, const Json *data) {
    const Json *named = type->name && !type_member(type, type->name) ? json_get(data, type->name) : NULL;
    if (named && data->count == 1U + (json_get(data, "*") != NULL))
        return named;
    return type->role == ROLE_SCALAR && data->kind == JSON_ARRAY && data->count == 1 ? json_at(data, 0)
                                                                                     : data;
}

// The lengths of the lists around the elements.
static Shape nesting(const Json *list, const Type *element) {
    Shape lists = {0};
    Shape inner = {0};
    for (Json item = *list; item.kind == JSON_ARRAY && lists.rank < MAX_RANK; item = json_peek(&item))
        lists.dims[lists.rank++] = item.count;
    type_dims(element, &inner);
    lists.rank = element->has_struct || lists.rank <= inner.rank ? 1 : lists.rank - inner.rank;
    return lists;
}

static bool takes_nesting(const Layout *layout) {
    return layout->type->role == ROLE_ARRAY && layout_is_shaped(layout);
}

void data_store(const Receiver *receiver, const Json *data) {
    const Type *type = receiver->layout->type;
    data = data_unwrap(type, data);
    if (takes_nesting(receiver->layout) && data->kind == JSON_ARRAY) {
        Shape shape = nesting(data, type->element);
        type = shape_product(&shape) == type->count ? type_shaped(receiver->scratch, type, &shape) : type;
    }
    Part part = {.receiver = receiver, .root = type, .type = type};
    if (type->role != ROLE_STRUCT && data->count == 1 && json_get(data, "*")) {
        part.rest = json_get(data, "*");
        store_rest(&part);
    } else {
        store(&part, data);
    }
}

bool data_measure(Arena *arena, const Json *data, const Layout *layout, uint64_t *count, Shape *shape) {
    const Type *type = layout->type;
    const Type *tail = type_tail(type);
    const Json *list = data_unwrap(type, data);
    if (tail && tail != type)
        list = list->kind == JSON_OBJECT ? json_get(list, tail->name) : json_at(list, type->count - 1);
    if (tail == type && list->kind != JSON_ARRAY && !json_get(list, "*"))
        store_list(&(Part){.receiver = &(Receiver){.scratch = arena, .layout = layout}, .type = type}, list);
    if (!tail || !json_is(list, JSON_ARRAY))
        return false;
    *count = list->count;
    if (!tail->has_struct && !json_starts_with_list(list)) {
        *count = count_of_scalars(&(Layout){.name = layout->name, .type = tail}, list->count,
                                  &(Blame){.origin = "this list", .span = list->span});
    } else if (takes_nesting(layout)) {
        *shape = nesting(list, tail->element);
        *count = shape_product(shape);
    }
    return true;
}

void find_references(const Type *type, const Json *value, void (*found)(void *, const Json *, const Type *),
                     void *context) {
    if (!value || !type->has_address)
        return;
    value = data_unwrap(type, value);
    if (type->role == ROLE_SCALAR) {
        if (value->kind == JSON_STRING && type->target)
            found(context, value, type->target);
    } else if (type->members) {
        for (uint64_t index = 0; index < type->count; index++) {
            const Type *member = &type->members[index];
            find_references(member,
                            value->kind == JSON_OBJECT ? json_get(value, member->name)
                                                       : json_loose_at(value, index),
                            found, context);
        }
    } else {
        for (size_t index = 0; index < json_loose_count(value); index++)
            find_references(type->element, json_loose_at(value, index), found, context);
    }
}
