// JSON files: what `data` takes, or what vkrun prints.
#include "internal.h"

#include <inttypes.h>

typedef struct {
    const Type *type;
    const uint8_t *bytes; // where the type's own offset counts from
    const AddressBook *addresses;
    bool shorten;
} Value;

static Value child_value(const Value *value, uint64_t index) {
    Value child = *value;
    child.type = type_child(value->type, index);
    child.bytes += type_child_base(value->type, 0, index);
    return child;
}

static void print_json(Text *text, const Value *value);

static void print_lead_in(Text *text, const Type *type, uint64_t index) {
    if (index) {
        text_char(text, ',');
        text_char(text, ' ');
    }
    if (type->role == ROLE_STRUCT) {
        text_char(text, '"');
        text_add(text, type->members[index].name);
        text_add(text, "\": ");
    }
}

static void print_children(const void *context, Text *text, uint64_t first, uint64_t count) {
    const Value *value = context;
    for (uint64_t index = first; index < first + count; index++) {
        Value child = child_value(value, index);
        print_lead_in(text, value->type, index);
        print_json(text, &child);
    }
}

static void print_json(Text *text, const Value *value) {
    const Type *type = value->type;
    if (type->role == ROLE_SCALAR) {
        print_scalar(text, type->leaf, leaf_load(type->leaf, value->bytes + type->offset), value->addresses,
                     true);
        return;
    }
    text_char(text, type->role == ROLE_STRUCT ? '{' : '[');
    if (value->shorten && type->role == ROLE_ARRAY && type->count > LONG_ARRAY) {
        print_children(value, text, 0, SHOWN_FIRST);
        text_printf(text, ", ... %" PRIu64 " more ...", type->count - SHOWN_FIRST - SHOWN_LAST);
        print_children(value, text, type->count - SHOWN_LAST, SHOWN_LAST);
    } else {
        print_children(value, text, 0, type->count);
    }
    text_char(text, type->role == ROLE_STRUCT ? '}' : ']');
}

// Descends to the arrays whose elements are small, so that no value is ever held whole as text.
static void write_value(Arena *arena, Sink *sink, Text *text, const Value *value) {
    const Type *type = value->type;
    assert(type);
    if (type->scalars <= PIECE_SCALARS || value->shorten) {
        print_json(text, value);
        return;
    }
    text_char(text, type->role == ROLE_STRUCT ? '{' : '[');
    bool in_pieces = type->element && type->element->scalars <= PIECE_SCALARS;
    if (in_pieces) {
        sink_write(sink, text->data, text->size);
        text->size = 0;
        Arena *scratch = arena_new(arena);
        print_in_pieces(scratch, sink, type->count, type->element->scalars, print_children, value);
        arena_reset(scratch);
    }
    for (uint64_t index = 0; !in_pieces && index < type->count; index++) {
        Value child = child_value(value, index);
        print_lead_in(text, type, index);
        write_value(arena, sink, text, &child);
    }
    text_char(text, type->role == ROLE_STRUCT ? '}' : ']');
}

void output_json_value(Arena *scratch, Sink *sink, const Layout *layout, const uint8_t *bytes) {
    Text *text = text_new(scratch);
    write_value(
        scratch, sink, text,
        &(Value){layout_shown_type(scratch, layout), bytes, layout->addresses, sink_is_terminal(sink)});
    sink_write(sink, text->data, text->size);
}

// vkrun's own output is an object of resources: the one of this name is meant, or the only one.
const Json *json_value_for(const Json *json, const Layout *layout) {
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

static void write_json(const Output *output) {
    output_json_value(output->scratch, output->sink, output->layout, output->bytes);
    sink_add(output->sink, "\n");
}

static bool is_json(Blob start) {
    size_t position = byte_order_mark_size(start.data, start.size);
    while (position < start.size && is_space((char)start.data[position]))
        position++;
    return position < start.size && (start.data[position] == '[' || start.data[position] == '{');
}

static void open_json(Arena *arena, Source *source, const Blame *blame) {
    source->json =
        json_parse(arena, source_text_of(arena, blame->origin, source->blob.data, source->blob.size));
}

const FileFormat format_json = {
    .names = {"json"},
    .kind = SOURCE_DATA,
    .is_text = true,
    .recognises = is_json,
    .open = open_json,
    .write = write_json,
};
