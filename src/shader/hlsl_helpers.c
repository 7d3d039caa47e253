// The functions that corrected HLSL calls. HLSL has no templates here, so each has an overload for each type.
#include "hlsl.h"

typedef struct {
    const char *scalar;
    const char *size; // empty for a scalar
    int components;
} ValueType;

// spirv/hlsl.c finds this factor, which is 1, and so learns what glslang does with the argument.
static void add_argument(Text *out, const char *scalar, const char *size, bool is_marked) {
    text_printf(out, "%s%s vkrun_argument(%s%s x) { return x", scalar, size, scalar, size);
    if (is_marked)
        text_printf(out, " * (%s)countbits(%uu)", scalar, HLSL_ARGUMENT_MARK);
    text_add(out, "; }");
}

static void add_reduction(Text *out, ValueType type, const char *name, const char *result,
                          const char *between) {
    text_printf(out, "%s vkrun_%s(%s%s x) { return (%s)x.x", result, name, type.scalar, type.size, result);
    for (int component = 1; component < type.components; component++)
        text_printf(out, " %s (%s)x.%c", between, result, "xyzw"[component]);
    text_add(out, "; }");
}

static void add_overload(Text *out, Helper helper, ValueType type) {
    const char *size = type.size;
    bool is_bool = same_string(type.scalar, "bool");
    switch (helper) {
    case HELPER_ARGUMENT:
        add_argument(out, type.scalar, size,
                     same_string(type.scalar, "uint") || same_string(type.scalar, "double"));
        break;
    case HELPER_SIGN:
        text_printf(out, "int%s vkrun_sign(%s%s x) { return (int%s)(x > 0) - (int%s)(x < 0); }", size,
                    type.scalar, size, size, size);
        break;
    case HELPER_SUM: add_reduction(out, type, "sum", is_bool ? "int" : type.scalar, "+"); break;
    case HELPER_ALL: add_reduction(out, type, "all", "bool", "&&"); break;
    default: add_reduction(out, type, "any", "bool", "||"); break;
    }
}

void hlsl_add_helper(Text *out, Helper helper) {
    static const char *const scalars[] = {"float", "int", "uint", "double", "bool"};
    static const char *const sizes[] = {"", "2", "3", "4"};
    // glslang has no vectors of these.
    add_overload(out, helper, (ValueType){"uint64_t", "", 1});
    for (size_t scalar = 0; scalar < COUNT_OF(scalars); scalar++) {
        for (int size = 0; size < 4; size++)
            add_overload(out, helper, (ValueType){scalars[scalar], sizes[size], size + 1});
        for (int matrix = 0; helper == HELPER_ARGUMENT && matrix < 16; matrix++)
            add_argument(out, scalars[scalar],
                         (char[]){(char)('1' + matrix / 4), 'x', (char)('1' + matrix % 4), 0},
                         same_string(scalars[scalar], "float"));
    }
}
