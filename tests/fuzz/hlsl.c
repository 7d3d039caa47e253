// The corrections see a shader before the compiler has judged it, so they must bear any text.
#include "../../src/shader/hlsl.h"
#include "fuzz.h"

static size_t count_lines(const char *text) {
    size_t count = 0;
    for (; *text; text++)
        count += *text == '\n';
    return count;
}

void fuzz(Arena *arena, Blob input) {
    const char *text = arena_copy(arena, input.data, input.size);
    Defines macros = {0};
    const char *hidden = hlsl_hide_literals(arena, (SourceText){.text = text}, &macros).text;
    require(count_lines(hidden) == count_lines(text));
    require(count_lines(hlsl_corrections(arena, hidden, input.size % 2).text) > count_lines(text));
}
