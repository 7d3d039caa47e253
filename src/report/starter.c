// The job that `vkrun init` prints. Its values are chosen to be harmless: a step of 1 ends a loop, a length
// covers the buffers, and every reference points at something.
#include "vkrun/report.h"

#include <inttypes.h>
#include <strings.h>

enum { SIDE = 8, LEAST_COUNT = SIDE * SIDE, LIST_LENGTH = 2, MOST_NAMES = 256 };

// The input whose size the other resources follow, so that -i can replace it with one of any size.
typedef struct {
    const Binding *binding; // or null
    const char *name;
} Leader;

typedef struct {
    Arena *arena;
    const Module *module;
    Text *buffers, *images, *samplers, *bind;
    Strings names;
    LIST(const Type *) followed; // the targets of the references on the way to the value in hand
    Leader buffer, image;
    size_t axes;
} Starter;

static const char *new_name(Starter *starter, const char *wanted) {
    const char *name = is_identifier(wanted) ? wanted : "resource";
    for (int number = 2; strings_contain(&starter->names, name); number++)
        name = arena_printf(starter->arena, "%s%d", is_identifier(wanted) ? wanted : "resource", number);
    return *APPEND(starter->arena, starter->names) = name;
}

static const char *size_of(const Starter *starter, Leader leader, const char *property,
                           const char *parameter) {
    return leader.binding ? arena_printf(starter->arena, "\"%s.%s\"", leader.name, property)
                          : arena_printf(starter->arena, "\"%s\"", parameter);
}

static const char *length(const Starter *starter) {
    return size_of(starter, starter->buffer, "count", "n");
}

static const char *plane(const Starter *starter) {
    return arena_printf(starter->arena, "[%s, %s]", size_of(starter, starter->image, "width", "side"),
                        size_of(starter, starter->image, "height", "side"));
}

static const char *plain_value(const Starter *starter, const Type *member) {
    const char *name = member->name;
    if (scalar_is_float(member->leaf.scalar))
        return "1.0";
    if (member->leaf.size >= 4 && (strcasestr(name, "width") || strcasestr(name, "height")))
        return size_of(starter, starter->image, strcasestr(name, "width") ? "width" : "height", "side");
    bool is_length = strcasecmp(name, "n") == 0 || strcasestr(name, "count") || strcasestr(name, "len") ||
                     strcasestr(name, "size") || strncasecmp(name, "num", 3) == 0;
    return is_length && member->leaf.size >= 4 ? length(starter) : "1";
}

static void add_reference(Starter *starter, Text *text, const Type *reference, const char *wanted);

// In a `fill`, one value serves a whole array, and only the references are given.
static void add_value(Starter *starter, Text *text, const Type *type, const char *name, bool is_fill);

static void add_members(Starter *starter, Text *text, const Type *type, bool is_fill) {
    const char *separator = "";
    bool has_rest = false;
    text_char(text, '{');
    for (const Type *member = type->members; member < type->members + type->count; member++) {
        bool is_left_out = !member->has_address && (is_fill || member->role == ROLE_ARRAY);
        has_rest |= is_left_out && !is_fill;
        if (is_left_out)
            continue;
        text_printf(text, "%s\"%s\": ", separator, member->name);
        add_value(starter, text, member, member->name, is_fill);
        separator = ", ";
    }
    text_printf(text, "%s%s}", has_rest ? separator : "", has_rest ? "\"*\": 1" : "");
}

static void add_value(Starter *starter, Text *text, const Type *type, const char *name, bool is_fill) {
    if (type->role == ROLE_STRUCT) {
        add_members(starter, text, type, is_fill);
    } else if (type->role == ROLE_SCALAR && type->target) {
        add_reference(starter, text, type, name);
    } else if (type->role == ROLE_SCALAR) {
        text_add(text, plain_value(starter, &(Type){.leaf = type->leaf, .name = name}));
    } else if (is_fill) {
        add_value(starter, text, type->element, name, true);
    } else {
        for (uint64_t index = 0; index < type->count; index++) {
            text_add(text, index ? ", " : "[");
            add_value(starter, text, type_child(type, index),
                      type->role == ROLE_VECTOR && strcasestr(name, "size") ? (index ? "height" : "width")
                                                                            : name,
                      false);
        }
        text_char(text, ']');
    }
}

static void add_references(Starter *starter, Text *keys, const Type *block, const char *name) {
    const Type *type = type_unwrap(block);
    text_add(keys, ", \"fill\": ");
    add_value(starter, keys, type, type->name ? type->name : name, true);
}

// A list ends with a null after a few nodes.
static void add_reference(Starter *starter, Text *text, const Type *reference, const char *wanted) {
    const Type *target = reference->target;
    size_t visits = 0;
    EACH (earlier, starter->followed)
        visits += *earlier == target;
    if (visits == LIST_LENGTH || (starter->followed.count && starter->names.count > MOST_NAMES)) {
        text_char(text, '0');
        return;
    }
    const char *name = new_name(starter, wanted);
    text_printf(text, "\"%s.address\"", name);
    Text *keys = text_new(starter->arena);
    if (!type_tail(target) || type_is_open(target))
        text_printf(keys, ", \"count\": %s", length(starter));
    *APPEND(starter->arena, starter->followed) = target;
    if (target->has_address)
        add_references(starter, keys, target, name);
    starter->followed.count--;
    text_printf(starter->buffers, "    \"%s\": {%s}, // reached by its address\n", name,
                text_string(keys) + (keys->size ? 2 : 0));
}

static const char *format_key(Arena *arena, const Binding *binding) {
    if (binding->spirv_format)
        return "";
    return arena_printf(arena, ", \"format\": \"%s\"",
                        binding->texel_kind == 'f'
                            ? "rgba8"
                            : arena_printf(arena, "rgba32%si", binding->texel_kind == 'u' ? "u" : ""));
}

static void add_buffer(Starter *starter, const Binding *binding, const char *name, bool has_rivals) {
    Text *keys = text_new(starter->arena);
    const Type *block = binding->block;
    if (!block || type_is_open(block))
        text_printf(keys, ", \"count\": %s%s", binding == starter->buffer.binding ? "\"n\"" : length(starter),
                    block ? "" : format_key(starter->arena, binding));
    if (binding->kind == DESCRIPTOR_UNIFORM_BUFFER) {
        assert(block);
        text_add(keys, ", \"data\": ");
        add_members(starter, keys, block, false);
    } else if (block && block->has_address) {
        add_references(starter, keys, block, name);
    } else if (block && binding->may_read && type_has_only_floats(block)) {
        text_add(keys, ", \"fill\": \"i % 100\"");
    }
    text_printf(starter->buffers, "    \"%s\": {%s}, // %s%s\n", name,
                text_string(keys) + (keys->size ? 2 : 0),
                block ? type_text(starter->arena, type_unwrap(block)) : descriptor_kind_name(binding->kind),
                has_rivals ? ", and other views" : "");
}

static void add_image(Starter *starter, const Binding *binding, const char *name) {
    static const char *const sizes[] = {"[\"n\"]", "[\"side\", \"side\"]", "[\"side\", \"side\", \"side\"]",
                                        "[\"side\", \"side\"]"};
    text_printf(starter->images, "    \"%s\": {\"size\": %s%s}, // %s %s\n", name,
                binding->shape.dim == DIM_2D && binding != starter->image.binding ? plane(starter)
                                                                                  : sizes[binding->shape.dim],
                format_key(starter->arena, binding), image_shape_name(binding->shape),
                descriptor_kind_name(binding->kind));
    if (binding->may_write && binding->shape.dim != DIM_1D)
        starter->axes = MAX(starter->axes, binding->shape.dim == DIM_3D ? 3U : 2U);
}

static void add_binding(Starter *starter, const Binding *binding, bool has_rivals) {
    const Leader *leader = descriptor_is_buffer(binding->kind) ? &starter->buffer : &starter->image;
    const char *name = binding == leader->binding ? leader->name : new_name(starter, binding->label);
    if (binding->kind == DESCRIPTOR_SAMPLER)
        text_printf(starter->samplers, "    \"%s\": {\"filter\": \"nearest\"},\n", name);
    else if (descriptor_is_buffer(binding->kind))
        add_buffer(starter, binding, name, has_rivals);
    else
        add_image(starter, binding, name);
    if (same_string(name, binding->label) && !binding->is_array)
        return;
    const char *key =
        has_rivals && binding->names[NAME_BLOCK]
            ? binding->names[NAME_BLOCK]
            : arena_printf(starter->arena, "%" PRIu32 ".%" PRIu32, binding->set, binding->binding);
    uint64_t count =
        binding->length_id ? module_array_length(starter->arena, starter->module, binding, NULL) : 1;
    text_printf(starter->bind, "    \"%s\": %s", key, binding->is_array ? "[" : "");
    for (uint64_t index = 0; index < count; index++)
        text_printf(starter->bind, "%s\"%s\"", index ? ", " : "", name);
    text_add(starter->bind, binding->is_array ? "],\n" : ",\n");
}

static bool takes_resource(const Binding *binding, const Binding *last_that_did) {
    return binding->used && !(last_that_did && binding_shares_slot(binding, last_that_did));
}

static bool is_open_buffer(const Binding *binding) {
    return binding->kind == DESCRIPTOR_STORAGE_BUFFER && type_is_open(binding->block) &&
           !binding->specialised;
}

static bool is_plane(const Binding *binding) {
    return !descriptor_is_buffer(binding->kind) && binding->kind != DESCRIPTOR_SAMPLER &&
           binding->shape.dim == DIM_2D;
}

// The first that is only read, else the first that is read.
static Leader choose_leader(Starter *starter, bool (*suits)(const Binding *)) {
    const Binding *best = NULL;
    const Binding *last = NULL;
    EACH (binding, starter->module->bindings) {
        if (!takes_resource(binding, last))
            continue;
        last = binding;
        if (binding->may_read && suits(binding) && (!best || (best->may_write && !binding->may_write)))
            best = binding;
    }
    return (Leader){best, best ? new_name(starter, best->label) : NULL};
}

static void add_bindings(Starter *starter) {
    starter->buffer = choose_leader(starter, is_open_buffer);
    starter->image = choose_leader(starter, is_plane);
    const Binding *last = NULL;
    EACH (binding, starter->module->bindings) {
        if (!takes_resource(binding, last))
            continue;
        bool has_next = binding + 1 < starter->module->bindings.items + starter->module->bindings.count;
        add_binding(starter, binding, has_next && binding_shares_slot(binding, binding + 1));
        last = binding;
    }
}

static void add_group(Text *text, const char *comment, const char *key, Text *members) {
    if (members->size)
        text_printf(text, "%s  \"%s\": {\n%s  },\n", comment, key, text_string(members));
}

void starter_add_options(Text *text, const ShaderRequest *request) {
    if (request->vulkan_minor != DEFAULT_VULKAN_MINOR)
        text_printf(text, ",\n  \"target\": \"vulkan1.%" PRIu32 "\"", request->vulkan_minor);
    EACH (define, request->defines) {
        text_add(text, define == request->defines.items ? ",\n  \"defines\": {" : ", ");
        text_json(text, define->name);
        text_add(text, ": ");
        text_json(text, define->value);
    }
    text_add(text, request->defines.count ? "}" : "");
    EACH (folder, request->include_dirs) {
        text_add(text, folder == request->include_dirs.items ? ",\n  \"include_dirs\": [" : ", ");
        text_json(text, *folder);
    }
    text_add(text, request->include_dirs.count ? "],\n" : ",\n");
}

static void add_compile_keys(Text *text, const Module *module, const ShaderRequest *request) {
    text_add(text, "  \"shader\": ");
    text_json(text, request->path);
    if (request->entry) {
        text_add(text, ",\n  \"entry\": ");
        text_json(text, module->entry);
    }
    starter_add_options(text, request);
}

// As one comment, since a key cannot be given twice.
static void add_constants(Arena *arena, Text *text, const Module *module) {
    Text *values = text_new(arena);
    EACH (constant, module->constants)
        if (constant->name)
            text_printf(values, "%s\"%s\": %s", values->size ? ", " : "", constant->name,
                        number_text(constant->value, constant->scalar).text);
    if (values->size)
        text_printf(text, "  // \"spec_constants\": {%s},\n", text_string(values));
}

void starter_job(Arena *arena, Text *text, const Module *module, const ShaderRequest *request) {
    uint64_t size[3];
    module_local_size(arena, module, NULL, size);
    Starter starter = {.arena = arena,
                       .module = module,
                       .buffers = text_new(arena),
                       .images = text_new(arena),
                       .samplers = text_new(arena),
                       .bind = text_new(arena),
                       .axes = size[1] > 1 ? 2 : 1};
    new_name(&starter, "n");
    new_name(&starter, "side");
    add_bindings(&starter);
    Text *push = text_new(arena);
    if (module->push)
        add_members(&starter, push, module->push->block, false);
    text_add(text, "// Paths start in this file's folder. vkrun-job(5) explains every key.\n{\n");
    add_compile_keys(text, module, request);
    text_printf(text,
                "  // Change these with -s NAME=VALUE.\n  \"params\": {\"n\": %" PRIu64 ", \"side\": %d},\n",
                MAX(LEAST_COUNT, size[0] * size[1] * size[2]), SIDE);
    add_group(text,
              "  // Values come from \"data\", \"file\", \"fill\" or \"random\". Add \"expect\" to make this "
              "a test;\n  // with \"shape\" and \"axes\", its \"fill\" can be a reference such as \"sum(k, "
              "n, a[row, k] * x[k])\".\n",
              "buffers", starter.buffers);
    add_group(text, "", "images", starter.images);
    add_group(text, "", "samplers", starter.samplers);
    add_group(text, "", "bind", starter.bind);
    if (module->follows_addresses)
        text_add(
            text,
            "  // An integer that the shader takes for an address must be given one: \"NAME.address\".\n");
    if (push->size)
        text_printf(text, "  \"push_constants\": %s,\n", text_string(push));
    add_constants(arena, text, module);
    if (module->axis_constants[0] && size[0] == 1)
        text_add(text, "  \"local_size\": [\"side\"],\n");
    text_printf(text, "  \"dispatch\": {\"threads\": %s}\n}\n",
                (const char *[]){length(&starter), plane(&starter),
                                 "[\"side\", \"side\", \"side\"]"}[starter.axes - 1]);
}
