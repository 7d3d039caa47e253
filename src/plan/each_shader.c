// The GLSL around the statements of an `each`. Every resource is a global variable that main loads before the
// statements and, if they assign to it, stores after them.
#include "planner.h"

#include <inttypes.h>
#include <math.h>

// The most invocations that every device allows.
enum { WORKGROUP_SIZE = 128 };

// How a resource's element becomes a variable. In `load` and `store`, @ is the block or the image,
// and $ the variable.
typedef struct {
    Entry *entry;
    const char *name, *type; // of the variable
    const char *stored;      // the type of the array's elements, or of the image
    const char *qualifier;   // the block's layout, or the image's format
    const char *load, *store;
    bool is_converted, is_assigned;
} Variable;

typedef struct {
    PendingStep *pending;
    Arena *arena;
    LIST(Variable) variables;
    LIST(Json) lines;
    const Strings *pushed;
    Text *legend; // what each name is, for a message
} Generator;

static void add_generated(Generator *generator, const char *line) {
    *APPEND(generator->arena, generator->lines) = *json_string_of(generator->arena, line, NOWHERE);
}
#define add_line(generator, ...) add_generated(generator, arena_printf((generator)->arena, __VA_ARGS__))

static void convert(Variable *variable, const char *type, const char *stored, const char *load,
                    const char *store) {
    *variable = (Variable){variable->entry, variable->name, type, stored, variable->qualifier, load,
                           store,           true,           false};
}

static void describe_image(Arena *arena, Variable *variable) {
    static const char *const places[] = {
        "int(i)", "ivec2(i % imageSize(@).x, i / imageSize(@).x)",
        "ivec3(i, i / imageSize(@).x, i / imageSize(@).x / imageSize(@).y) % imageSize(@)"};
    const Resource *image = variable->entry->resource;
    if (!image->format->qualifier)
        refuse(image->span, "GLSL has no name for the format %s, so \"each\" cannot take \"%s\"",
               image->format->name, variable->entry->name);
    ImageShape shape = image->image.shape.dim == DIM_CUBE ? (ImageShape){DIM_2D, true} : image->image.shape;
    const char *place = places[shape.dim + shape.arrayed];
    char kind = texel_format_kind(image->format);
    const char *prefix = kind == 'f' ? "" : arena_printf(arena, "%c", kind);
    int channels = image->format->channels;
    const char *scalar = kind == 'f' ? "float" : arena_printf(arena, "%sint", kind == 'u' ? "u" : "");
    variable->qualifier = image->format->qualifier;
    convert(variable, channels == 1 ? scalar : arena_printf(arena, "%svec%d", prefix, channels),
            arena_printf(arena, "%simage%s", prefix, image_shape_name(shape)),
            arena_printf(arena, "$ = imageLoad(@, %s).%.*s;", place, channels, "xyzw"),
            arena_printf(arena, "imageStore(@, %s, %svec4($%s));", place, prefix,
                         WORDS("", ", 0, 0", ", 0", "")[channels - 1]));
}

static void describe_buffer(Arena *arena, const Type *type, Variable *variable) {
    const Entry *entry = variable->entry;
    const Type *element = type_element(type);
    Leaf leaf = type->leaf;
    bool is_pixel = leaf.normalized && element->dense && element->scalars == 4;
    bool is_plain =
        !leaf.normalized && !leaf.bits && element->role != ROLE_ARRAY &&
        (element->role == ROLE_STRUCT ||
         (leaf.scalar <= SCALAR_F64 && leaf.scalar != SCALAR_BOOL && leaf.scalar != SCALAR_ADDRESS));
    if (type->role != ROLE_ARRAY)
        refuse(entry->resource->span, "\"each\" takes arrays, and \"%s\" is %s", entry->name,
               type_text(arena, type));
    if (is_pixel && leaf.scalar == SCALAR_U8)
        convert(variable, "vec4", "uint", "$ = unpackUnorm4x8(@.$[vkrun_at]);",
                "@.$[vkrun_at] = packUnorm4x8($);");
    else if (is_pixel && leaf.scalar == SCALAR_U16)
        convert(variable, "vec4", "uvec2",
                "$ = vec4(unpackUnorm2x16(@.$[vkrun_at].x), unpackUnorm2x16(@.$[vkrun_at].y));",
                "@.$[vkrun_at] = uvec2(packUnorm2x16($.xy), packUnorm2x16($.zw));");
    else if (entry->picture && leaf.scalar == SCALAR_F16)
        convert(variable, "vec4", "uvec2",
                "$ = vec4(unpackHalf2x16(@.$[vkrun_at].x), unpackHalf2x16(@.$[vkrun_at].y));",
                "@.$[vkrun_at] = uvec2(packHalf2x16($.xy), packHalf2x16($.zw));");
    else if (leaf.scalar == SCALAR_BF16 &&
             element->role == ROLE_SCALAR) // rounded to the nearest, ties to even
        convert(variable, "float", "uint16_t", "$ = uintBitsToFloat(uint(@.$[vkrun_at]) << 16);",
                "@.$[vkrun_at] = uint16_t(isnan($) ? 0x7FC0u : floatBitsToUint($) + 0x7FFFu + "
                "(floatBitsToUint($) >> 16 & 1u) >> 16);");
    else if (is_plain)
        variable->type = variable->stored = type_text(arena, element);
    else
        refuse(entry->resource->span,
               "\"each\" has no variable for %s, which \"%s\" holds; give it another \"type\"",
               type_text(arena, element), entry->name);
    const Type *vector = element->role == ROLE_MATRIX ? element->element : element;
    if (type->dense && vector->role == ROLE_VECTOR && vector->count == 3)
        variable->qualifier = "scalar";
}

// Such a resource, as "out", gets its name from a macro.
static bool is_keyword(const char *name) {
    return word_index(WORDS("in", "out", "input", "output", "buffer", "shared", "sample", "filter", "half",
                            "flat", "smooth", "patch", "active", "common", "partition", "resource"),
                      name) >= 0;
}

static Variable variable_of(Planner *planner, Entry *entry) {
    Arena *arena = planner->arena;
    const char *named = entry->spec->type.text;
    Variable variable = {.entry = entry,
                         .name = is_keyword(entry->name) ? arena_printf(arena, "vkrun_%s", entry->name)
                                                         : entry->name,
                         .type = named,
                         .stored = named,
                         .qualifier = "std430",
                         .load = "$ = @.$[vkrun_at];",
                         .store = "@.$[vkrun_at] = $;"};
    // A struct's layout is known only from a shader, which may be this one.
    const Entry *typed =
        named || entry->spec->source.kind != SOURCE_ZERO || entry->uses.count || !entry->model ? entry
                                                                                               : entry->model;
    if (entry->resource->layout.is_image) {
        entry_layout(planner, entry);
        describe_image(arena, &variable);
    } else if (typed->spec->type.text && !type_builtin(arena, typed->spec->type.text) &&
               (typed == entry || entry_source(planner, entry)->kind == SOURCE_ZERO)) {
        variable.type = variable.stored = typed->spec->type.text;
    } else {
        describe_buffer(arena, entry_type(planner, entry), &variable);
    }
    return variable;
}

static void add_access(Generator *generator, const Variable *variable, const char *pattern) {
    Text *line = text_new(generator->arena);
    for (; *pattern; pattern++)
        if (*pattern == '@')
            text_printf(line, "vkrun_%td", variable - generator->variables.items);
        else if (*pattern == '$')
            text_add(line, variable->name);
        else
            text_char(line, *pattern);
    add_line(generator, "%s", text_string(line));
}

static const char *declare(Generator *generator, const char *type, const char *name) {
    text_printf(generator->legend, "%s%s %s", generator->legend->size ? ", " : "", type, name);
    return type;
}

// A float is a double only where no variable has fewer bits, since GLSL converts only upwards.
static void add_constant(Generator *generator, const char *name, Number value) {
    bool has_double = false;
    bool has_float = false;
    EACH (variable, generator->variables) {
        const Type *type = type_builtin(generator->arena, variable->type);
        has_double |= type && type->leaf.scalar == SCALAR_F64;
        has_float |= type && scalar_is_float(type->leaf.scalar) && type->leaf.scalar != SCALAR_F64;
    }
    Integer whole = integer_of(value);
    const char *type = has_double && !has_float ? "double" : "float";
    const char *text =
        arena_printf(generator->arena, "%sLF", number_literal(number_real(real_of(value))).text);
    if (!isfinite(real_of(value)))
        text = isnan(real_of(value))
                   ? "0.0 / 0.0"
                   : arena_printf(generator->arena, "%d.0 / 0.0", real_of(value) > 0 ? 1 : -1);
    if (!number_is_real(value) && whole >= INT64_MIN && whole <= UINT64_MAX) {
        bool is_wide = whole < INT32_MIN || whole > UINT32_MAX;
        type = WORDS("int", "uint", "int64_t",
                     "uint64_t")[is_wide ? 2 + (whole > INT64_MAX) : whole > INT32_MAX];
        text = arena_printf(generator->arena, "0x%" PRIX64 "%s", is_wide ? value.bits : (uint32_t)value.bits,
                            is_wide ? "ul" : "u");
    }
    add_line(generator, "const %s %s = %s(%s);", declare(generator, type, name), name, type, text);
}

static void add_declarations(Generator *generator) {
    const PendingStep *pending = generator->pending;
    const Scope *parameters = pending->planner->scope.outer;
    add_line(generator, "layout(local_size_x = %d) in;", WORKGROUP_SIZE);
    add_line(generator, "layout(push_constant) uniform vkrun_Part { uint vkrun_first, vkrun_count;");
    EACH (index, *generator->pushed)
        add_line(generator, "%s %s;", declare(generator, "int", *index), *index);
    add_line(generator, "};");
    EACH (variable, generator->variables) {
        ptrdiff_t binding = variable - generator->variables.items;
        const char *access = variable->is_assigned ? "" : "readonly ";
        if (variable->entry->resource->layout.is_image)
            add_line(generator, "layout(binding = %td, %s) %suniform %s vkrun_%td;", binding,
                     variable->qualifier, access, variable->stored, binding);
        else
            add_line(generator, "layout(binding = %td, %s) %sbuffer vkrun_Block%td { %s %s[]; } vkrun_%td;",
                     binding, variable->qualifier, access, binding, variable->stored, variable->name,
                     binding);
        add_line(generator, "%s %s;", declare(generator, variable->type, variable->entry->name),
                 variable->name);
    }
    add_line(generator, "%s i;", declare(generator, "uint", "i"));
    EACH (word, pending->words) {
        Answer answer = {0};
        if (scope_ask(parameters, &(Query){.ask = ASK_TEXT, .name = *word}, &answer) && !answer.text)
            add_constant(generator, *word, answer.value);
        else if (answer.text)
            text_printf(generator->legend, ", but not %s, whose value is no number", *word);
    }
}

static void add_main(Generator *generator) {
    add_line(generator, "void main() {");
    add_line(generator, "uint vkrun_at = gl_GlobalInvocationID.x;");
    add_line(generator, "if (vkrun_at >= vkrun_count) return;");
    add_line(generator, "i = vkrun_first + vkrun_at;");
    EACH (variable, generator->variables)
        add_access(generator, variable, variable->load);
    add_line(generator, "vkrun_each();");
    EACH (variable, generator->variables)
        if (variable->is_assigned)
            add_access(generator, variable, variable->store);
    add_line(generator, "}");
}

// The user's lines keep their places, for the compiler's messages.
static const Json *generate(Generator *generator, const JobDispatch *spec) {
    Arena *arena = generator->arena;
    generator->lines = (__typeof__(generator->lines)){0};
    generator->legend->size = 0;
    add_line(generator, "#version 460");
    for (const char *const *name =
             WORDS("shader_explicit_arithmetic_types", "scalar_block_layout", "debug_printf");
         *name; name++)
        add_line(generator, "#extension GL_EXT_%s : enable", *name);
    for (size_t index = 0; index < json_loose_count(spec->include); index++) {
        const Json *path = json_loose_at(spec->include, index);
        const char *text = template_text(arena, template_parse(arena, path), generator->pending->scope);
        *APPEND(arena, generator->lines) =
            *json_string_of(arena, arena_printf(arena, "#include \"%s\"", text), path->span);
    }
    add_declarations(generator);
    EACH (variable, generator->variables)
        if (variable->name != variable->entry->name)
            add_line(generator, "#define %s %s", variable->entry->name, variable->name);
    add_line(generator, "void vkrun_each() {");
    for (size_t index = 0; index < json_loose_count(spec->each); index++)
        *APPEND(arena, generator->lines) = *json_loose_at(spec->each, index);
    add_line(generator, ";}");
    add_main(generator);
    Json source = {.kind = JSON_ARRAY,
                   .count = generator->lines.count,
                   .span = spec->each->span,
                   .items = generator->lines.items};
    return arena_copy(arena, &source, sizeof source);
}

static void load(void *pending) {
    load_module(pending);
}

static void compile(Generator *generator, JobDispatch *dispatch) {
    PendingStep *pending = generator->pending;
    Failure failure;
    dispatch->source = generate(generator, dispatch);
    if (attempt(load, pending, &failure))
        return;
    failure_note(&failure, "  the statements have %s", text_string(generator->legend));
    fail_again(&failure);
}

// Another shader may have given the buffer its type, with other padding.
static void check_layout(const Generator *generator, const Variable *variable) {
    Arena *arena = generator->arena;
    PendingStep *pending = generator->pending;
    const Type *own = entry_type(pending->planner, variable->entry);
    EACH (binding, pending->module->bindings) {
        if (variable->is_converted || binding->set ||
            binding->binding != variable - generator->variables.items)
            continue;
        const Type *block = type_unwrap(pending_block_type(pending, binding));
        if (own->role != ROLE_ARRAY ||
            !type_same_layout(type_with_count(arena, own, 2), type_with_count(arena, block, 2)))
            refuse(variable->entry->resource->span,
                   "\"%s\" is %s, which is not laid out as std430 lays out an array of %s, so \"each\" "
                   "cannot take it",
                   variable->entry->name, type_text(arena, own), variable->type);
    }
}

// Only the compiler knows what the statements assign, as through an `out` parameter. So they are compiled
// once to find out, and again with the stores.
JobDispatch compile_each(PendingStep *pending, Strings *pushed) {
    Planner *planner = pending->planner;
    Arena *arena = planner->arena;
    Generator generator = {.pending = pending, .arena = arena, .pushed = pushed, .legend = text_new(arena)};
    EACH (entry, pending->variables) {
        Variable variable = variable_of(planner, *entry);
        *APPEND(arena, generator.variables) = variable;
    }
    for (const Turn *turn = pending->turn; turn; turn = turn->outer)
        if (strings_contain(&pending->words, turn->index))
            *APPEND(arena, *pushed) = turn->index;
    JobStep *spec = arena_copy(arena, pending->spec, sizeof *spec);
    JobDispatch *dispatch = arena_copy(arena, spec->dispatch, sizeof *dispatch);
    dispatch->entry = dispatch->language = NULL;
    dispatch->compiler = (Paths){0};
    dispatch->local_size = (JobLocalSize){.is_inherited = true};
    spec->dispatch = dispatch;
    pending->spec = spec;
    compile(&generator, dispatch);
    bool has_effect = pending->module->prints;
    EACH (variable, generator.variables) {
        variable->is_assigned = module_assignments(arena, pending->module, variable->name) > 1;
        has_effect |= variable->is_assigned;
    }
    if (!has_effect)
        refuse(dispatch->each->span, "these statements assign to no resource; write \"%s = ...\"",
               generator.variables.items->entry->name);
    compile(&generator, dispatch);
    EACH (variable, generator.variables)
        check_layout(&generator, variable);
    return *dispatch;
}
