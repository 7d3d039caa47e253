// The functions that corrected HLSL calls, with their overloads.
#include "hlsl.h"

// glslang has no vectors of the last.
static const char *const scalars[] = {"float", "int", "uint", "double", "bool", "uint64_t"};
enum { SCALARS_OF_VECTORS = COUNT_OF(scalars) - 1 };

static void add_overload(Text *out, const char *pattern, const char *scalar, const char *size) {
    char further[] = "yzw";
    further[size[0] ? size[0] - '1' : 0] = '\0';
    const char *components = further;
    for (const char *repeated = NULL; *pattern; pattern++) {
        if (*pattern == '`' && !repeated && !*components)
            pattern = strchr(pattern + 1, '`');
        else if (*pattern == '`' && !repeated)
            repeated = pattern;
        else if (*pattern == '`')
            pattern = *++components ? repeated : pattern;
        else if (*pattern == '$' || *pattern == '#')
            text_add(out, *pattern == '$' ? scalar : size);
        else
            text_char(out, *(repeated && *pattern == '?' ? components : pattern));
    }
}

static void add_sizes(Text *out, const char *pattern, size_t scalar) {
    static const char *const sizes[] = {"", "2", "3", "4"};
    size_t count = strchr(pattern, '#') && scalar < SCALARS_OF_VECTORS ? COUNT_OF(sizes) : 1;
    for (size_t size = 0; size < count; size++)
        add_overload(out, pattern, scalars[scalar], sizes[size]);
}

void add_overloads(Text *out, const char *pattern) {
    for (size_t scalar = 0; scalar < (strchr(pattern, '$') ? COUNT_OF(scalars) : 1); scalar++)
        add_sizes(out, pattern, scalar);
}

// spirv/hlsl.c finds the mark, and so learns what glslang does with the argument.
void add_argument_overloads(Text *out) {
    static const char plain[] = "$# vkrun_argument($# a) { return a; }";
    static const char marked[] = "$# vkrun_argument($# a) { return a * ($)" MARK(HLSL_ARGUMENT_MARK) "; }";
    for (size_t scalar = 0; scalar < COUNT_OF(scalars); scalar++) {
        add_sizes(out, word_index(WORDS("uint", "double"), scalars[scalar]) >= 0 ? marked : plain, scalar);
        for (int matrix = 0; scalar < SCALARS_OF_VECTORS && matrix < 16; matrix++)
            add_overload(out, same_string(scalars[scalar], "float") ? marked : plain, scalars[scalar],
                         (char[]){(char)('1' + matrix / 4), 'x', (char)('1' + matrix % 4), 0});
    }
}
