#include "fuzz.h"

// Every name has a value, and x[k] reads a few floats.
static bool look_up(void *arena, const Query *query, Answer *answer) {
    static const float x[] = {1, -2.5F, 0, 3e38F};
    *answer = (Answer){.value = number_integer((Integer)strlen(query->name)),
                       .type = type_builtin(arena, "vec4"),
                       .bytes = (const uint8_t *)x};
    return *query->name != 'z';
}

void fuzz(Arena *arena, Blob input) {
    const char *text = arena_copy(arena, input.data, input.size);
    const Json *json =
        json_string_of(arena, text, (Span){source_text_of(arena, "input", text, strlen(text)), 0});
    Scope scope = {.lookup = look_up, .context = arena};
    Number together[FORMULA_LANES + 3];
    const Formula *formula = formula_parse(
        arena, json_string_of(arena, interpolate(arena, json, &scope), NOWHERE), SCALAR_F16, &scope);
    formula_evaluate(formula, 0, COUNT_OF(together), together);
    // A lane's value does not depend on its neighbours.
    Number alone;
    formula_evaluate(formula, 2, 1, &alone);
    require(same_string(number_literal(alone).text, number_literal(together[2]).text));
}
