// A shader's interface, for people and as JSON. Sizes are those with every constant at its default.
#include "vkrun/report.h"

#include <inttypes.h>

static const char *access_of(const Binding *binding) {
    if (!binding->may_write)
        return "readonly";
    return binding->may_read ? "readwrite" : "writeonly";
}

// The struct whose members are listed under this one: itself, or what it is an array of.
static const Type *inner_struct(const Type *type) {
    while (type->role == ROLE_ARRAY)
        type = type->element;
    return type->role == ROLE_STRUCT ? type : NULL;
}

static uint64_t padded_size(const Type *type) {
    while (type->role == ROLE_ARRAY && type->element->role == ROLE_ARRAY)
        type = type->element;
    return type->role == ROLE_ARRAY ? type->stride : type->size;
}

// The gap up to the next member, or to the end of a struct that takes `size` bytes.
static uint64_t padding_after(const Type *parent, const Type *member, uint64_t size) {
    uint64_t next = size;
    for (const Type *other = parent->members; other < parent->members + parent->count; other++)
        next = other->offset > member->offset ? MIN(next, other->offset) : next;
    return next - MIN(next, type_extent(member));
}

static bool is_row_major(const Type *matrix) {
    return matrix->stride == matrix->leaf.size;
}

static uint64_t stride_of(const Type *type) {
    if (type->role == ROLE_MATRIX)
        return is_row_major(type) ? type->element->stride : type->stride;
    return type->role == ROLE_ARRAY ? type->stride : 0;
}

static const char *descriptor_type_text(Arena *arena, const Module *module, const Binding *binding) {
    const TexelFormat *format = texel_format_of_spirv(binding->spirv_format);
    Text *text = text_new(arena);
    if (!descriptor_is_buffer(binding->kind) && binding->kind != DESCRIPTOR_SAMPLER)
        text_printf(text, "%s ", image_shape_name(binding->shape));
    text_add(text, descriptor_kind_name(binding->kind));
    if (format)
        text_printf(text, ", %s", format->qualifier);
    if (binding->is_array)
        text_printf(
            text, ", array of %s",
            binding->length_id
                ? number_text(number_integer(module_array_length(arena, module, binding, NULL)), SCALAR_U64)
                      .text
                : "any length");
    return text_string(text);
}

static void add_member_rows(Arena *arena, Text *text, const Type *parent, uint64_t size, int depth) {
    for (const Type *member = parent->members; member < parent->members + parent->count; member++) {
        text_printf(text, "  %8" PRIu64 " %8s %8.0" PRIu64 "  %*s%s %s", member->offset,
                    member->runtime ? "-" : number_text(number_integer(member->size), SCALAR_U64).text,
                    padding_after(parent, member, size), 2 * depth, "", type_text(arena, member),
                    member->name);
        if (stride_of(member))
            text_printf(text, " (%sstride %" PRIu64 ")",
                        member->role == ROLE_MATRIX && is_row_major(member) ? "row major, " : "",
                        stride_of(member));
        text_char(text, '\n');
        if (inner_struct(member))
            add_member_rows(arena, text, inner_struct(member), padded_size(member), depth + 1);
    }
}

static void add_block_rows(Arena *arena, Text *text, const Type *block) {
    if (!block)
        return;
    text_printf(text, "  %8s %8s %8s  %s\n", "offset", "size", "padding", "member");
    add_member_rows(arena, text, block, block->size, 0);
}

static const char *constant_default_text(Arena *arena, const Constant *constant) {
    if (constant->scalar == SCALAR_BOOL)
        return constant->value.bits ? "true" : "false";
    return arena_strdup(arena, number_text(constant->value, constant->scalar).text);
}

static void add_summary(Arena *arena, Text *text, const Module *module) {
    uint64_t size[3];
    module_local_size(arena, module, NULL, size);
    text_printf(text, "%s, entry point %s\nworkgroup: ", module->name, module->entry);
    for (size_t axis = 0; axis < 3; axis++) {
        text_printf(text, "%s%" PRIu64, axis ? " x " : "", size[axis]);
        if (module->axis_constants[axis])
            text_printf(text, " (constant %" PRIu32 ")", module->axis_constants[axis]->id);
    }
    text_printf(text,
                "\nshared memory: %" PRIu64 " bytes\nneeds: ", module_shared_bytes(arena, module, NULL));
    Strings needs = module_needs(arena, module);
    EACH (need, needs)
        text_printf(text, "%s%s", need == needs.items ? "" : ", ", *need);
    text_add(text, needs.count ? "\n" : "nothing beyond Vulkan 1.2\n");
}

void reflection_table(Arena *arena, Text *text, const Module *module) {
    add_summary(arena, text, module);
    EACH (binding, module->bindings) {
        text_printf(text, "\nset %" PRIu32 ", binding %" PRIu32 ": %s (%s, %s%s)\n", binding->set,
                    binding->binding, binding->label, descriptor_type_text(arena, module, binding),
                    access_of(binding), binding->used ? "" : ", unused");
        add_block_rows(arena, text, binding->block);
    }
    if (module->push) {
        text_printf(text, "\npush constants: %" PRIu64 " bytes\n", module->push->block->size);
        add_block_rows(arena, text, module->push->block);
    }
    EACH (constant, module->constants)
        text_printf(text, "%sconstant %" PRIu32 ": %s %s%s= %s\n",
                    constant == module->constants.items ? "\n" : "", constant->id,
                    scalar_name(constant->scalar), constant->name ? constant->name : "",
                    constant->name ? " " : "", constant_default_text(arena, constant));
}

static void add_name(Text *text, const char *key, const char *name) {
    text_printf(text, "\"%s\": ", key);
    if (name)
        text_json(text, name);
    else
        text_add(text, "null");
}

static void add_members(Arena *arena, Text *text, const Type *parent, uint64_t size) {
    text_add(text, ", \"members\": [");
    for (const Type *member = parent->members; member < parent->members + parent->count; member++) {
        text_printf(text,
                    "%s{\"name\": \"%s\", \"type\": \"%s\", \"offset\": %" PRIu64 ", \"size\": %" PRIu64
                    ", \"padding\": %" PRIu64,
                    member == parent->members ? "" : ", ", member->name, type_text(arena, member),
                    member->offset, member->size, padding_after(parent, member, size));
        if (stride_of(member))
            text_printf(text, ", \"stride\": %" PRIu64, stride_of(member));
        if (member->role == ROLE_MATRIX)
            text_printf(text, ", \"row_major\": %s", is_row_major(member) ? "true" : "false");
        if (inner_struct(member))
            add_members(arena, text, inner_struct(member), padded_size(member));
        text_char(text, '}');
    }
    text_char(text, ']');
}

static void add_binding(Arena *arena, Text *text, const Module *module, const Binding *binding) {
    const TexelFormat *format = texel_format_of_spirv(binding->spirv_format);
    text_printf(text,
                "{\"name\": \"%s\", \"set\": %" PRIu32 ", \"binding\": %" PRIu32
                ", \"kind\": \"%s\", \"access\": \"%s\", \"used\": %s",
                binding->label, binding->set, binding->binding, descriptor_kind_name(binding->kind),
                access_of(binding), binding->used ? "true" : "false");
    if (binding->is_array)
        text_printf(text, ", \"array_length\": %" PRIu64,
                    binding->length_id ? module_array_length(arena, module, binding, NULL) : 0);
    if (!descriptor_is_buffer(binding->kind) && binding->kind != DESCRIPTOR_SAMPLER)
        text_printf(text, ", \"dimensionality\": \"%s\"", image_shape_name(binding->shape));
    if (format)
        text_printf(text, ", \"format\": \"%s\"", format->qualifier);
    if (binding->block) {
        text_add(text, ", ");
        add_name(text, "block", binding->names[NAME_BLOCK]);
        add_members(arena, text, binding->block, binding->block->size);
    }
    text_char(text, '}');
}

static void add_constants(Arena *arena, Text *text, const Module *module) {
    text_add(text, ",\n \"spec_constants\": [");
    EACH (constant, module->constants) {
        const char *value = constant_default_text(arena, constant);
        const char *quote = strstr(value, "n") ? "\"" : ""; // nan and inf
        text_printf(text, "%s\n  {\"id\": %" PRIu32 ", ", constant == module->constants.items ? "" : ",",
                    constant->id);
        add_name(text, "name", constant->name);
        text_printf(text, ", \"type\": \"%s\", \"default\": %s%s%s}", scalar_name(constant->scalar), quote,
                    value, quote);
    }
    text_add(text, "]");
}

void reflection_json(Arena *arena, Text *text, const Module *module) {
    uint64_t size[3];
    module_local_size(arena, module, NULL, size);
    text_char(text, '{');
    add_name(text, "entry", module->entry);
    text_printf(text, ", \"local_size\": [%" PRIu64 ", %" PRIu64 ", %" PRIu64 "], \"local_size_ids\": [",
                size[0], size[1], size[2]);
    for (size_t axis = 0; axis < 3; axis++)
        text_printf(text, "%s%s", axis ? ", " : "",
                    module->axis_constants[axis]
                        ? number_text(number_integer(module->axis_constants[axis]->id), SCALAR_U32).text
                        : "null");
    text_printf(text, "], \"shared_bytes\": %" PRIu64 ",\n \"needs\": [",
                module_shared_bytes(arena, module, NULL));
    Strings needs = module_needs(arena, module);
    EACH (need, needs)
        text_printf(text, "%s\"%s\"", need == needs.items ? "" : ", ", *need);
    text_add(text, "],\n \"bindings\": [");
    EACH (binding, module->bindings) {
        text_add(text, binding == module->bindings.items ? "\n  " : ",\n  ");
        add_binding(arena, text, module, binding);
    }
    text_add(text, "],\n \"push_constants\": ");
    if (module->push) {
        text_printf(text, "{\"size\": %" PRIu64, module->push->block->size);
        add_members(arena, text, module->push->block, module->push->block->size);
    }
    text_add(text, module->push ? "}" : "null");
    add_constants(arena, text, module);
    text_add(text, "}\n");
}
