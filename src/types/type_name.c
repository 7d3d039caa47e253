// Types by their GLSL and NumPy names, both ways.
#include "vkrun/type.h"

#include <inttypes.h>

typedef struct {
    Scalar scalar;
    const char *sized_name;
    const char *prefix, *sized_prefix; // before "vec" and "mat"
} Spelling;

static const Spelling spellings[] = {
    {SCALAR_F32, "float32", "", "f32"},
    {SCALAR_F64, "float64", "d", "f64"},
    {SCALAR_F16, "float16", "f16", "f16"},
    {SCALAR_I32, "int32", "i", "i32"},
    {SCALAR_U32, "uint32", "u", "u32"},
    {SCALAR_I8, "int8", "i8", "i8"},
    {SCALAR_U8, "uint8", "u8", "u8"},
    {SCALAR_I16, "int16", "i16", "i16"},
    {SCALAR_U16, "uint16", "u16", "u16"},
    {SCALAR_I64, "int64", "i64", "i64"},
    {SCALAR_U64, "uint64", "u64", "u64"},
    {SCALAR_BOOL, "bool", "b", "b"},
    {SCALAR_BF16, "bfloat16", "bf16", "bf16"},
    {SCALAR_E4M3, "floate4m3", "fe4m3", "fe4m3"},
    {SCALAR_E5M2, "floate5m2", "fe5m2", "fe5m2"},
};

static uint64_t side(char digit) {
    return digit >= '2' && digit <= '4' ? (uint64_t)(digit - '0') : 0;
}

// `rest` is what follows the prefix: vec3, mat4 or mat2x3.
static const Type *vector_or_matrix(Arena *arena, Scalar scalar, const char *rest) {
    bool is_matrix = starts_with(rest, "mat") && scalar_is_float(scalar);
    if ((!is_matrix && !starts_with(rest, "vec")) || !side(rest[3]))
        return NULL;
    uint64_t rows = side(rest[3]);
    if (rest[4])
        rows = is_matrix && rest[4] == 'x' && side(rest[5]) && !rest[6] ? side(rest[5]) : 0;
    if (!rows)
        return NULL;
    const Type *component = type_scalar(arena, leaf_of(scalar));
    const Type *vector = type_list(arena, ROLE_VECTOR, component, rows, component->size);
    return is_matrix ? type_list(arena, ROLE_MATRIX, vector, side(rest[3]), vector->size) : vector;
}

const Type *type_builtin(Arena *arena, const char *name) {
    for (const Spelling *spelling = spellings; spelling < spellings + COUNT_OF(spellings); spelling++) {
        const char *suffix =
            starts_with(name, spelling->sized_name) ? name + strlen(spelling->sized_name) : NULL;
        if (same_string(name, scalar_name(spelling->scalar)) || same_string(suffix, "") ||
            same_string(suffix, "_t"))
            return type_scalar(arena, leaf_of(spelling->scalar));
        const char *prefix =
            starts_with(name, spelling->sized_prefix) ? spelling->sized_prefix : spelling->prefix;
        const Type *type = starts_with(name, prefix)
                               ? vector_or_matrix(arena, spelling->scalar, name + strlen(prefix))
                               : NULL;
        if (type)
            return type;
    }
    return NULL;
}

void type_builtin_suggest(Suggestion *suggestion) {
    for (size_t index = 0; index < COUNT_OF(spellings); index++) {
        suggest(suggestion, spellings[index].sized_name);
        suggest(suggestion, scalar_name(spellings[index].scalar));
    }
    suggest(suggestion, "vec4");
}

static const char *prefix_of(Scalar scalar) {
    for (size_t index = 0; index < COUNT_OF(spellings); index++)
        if (spellings[index].scalar == scalar)
            return spellings[index].prefix;
    return "";
}

static void add_name(Text *text, const Type *type) {
    const char *prefix = prefix_of(type->leaf.scalar);
    if (type->role == ROLE_STRUCT)
        text_add(text, type->type_name ? type->type_name : "struct");
    else if (type->role == ROLE_SCALAR)
        text_add(text, type->target && type->target->type_name ? type->target->type_name
                                                               : scalar_name(type->leaf.scalar));
    else if (type->role == ROLE_VECTOR)
        text_printf(text, "%svec%" PRIu64, prefix, type->count);
    else if (type->count == type->element->count)
        text_printf(text, "%smat%" PRIu64, prefix, type->count);
    else
        text_printf(text, "%smat%" PRIu64 "x%" PRIu64, prefix, type->count, type->element->count);
}

const char *type_text(Arena *arena, const Type *type) {
    Text *text = text_new(arena);
    const Type *inner = type;
    while (inner->role == ROLE_ARRAY)
        inner = inner->element;
    add_name(text, inner);
    for (; type != inner; type = type->element)
        text_printf(text, "[%.0" PRIu64 "]", type->count);
    return text_string(text);
}
