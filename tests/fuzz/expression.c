#include "fuzz.h"

enum { INDICES = FORMULA_LANES + 3, MOST_WORK = 10000 };

// Every name but those from z on has a value: r and c are axes, and x[k] or x[r, c] reads a few floats.
static bool look_up(const void *layout, const Query *query, Answer *answer) {
    static const float x[] = {1, -2.5F, 0, 3e38F};
    static const NamedAxis axes[] = {{"r", 33, 4, 0}, {"c", 1, 33, 0}};
    *answer = (Answer){
        .value = number_integer((Integer)strlen(query->name)), .layout = layout, .bytes = (const uint8_t *)x};
    for (size_t index = 0; layout && index < COUNT_OF(axes); index++)
        answer->axis = same_string(query->name, axes[index].name) ? &axes[index] : answer->axis;
    return *query->name != 'z' && query->ask != ASK_TEXT;
}

void fuzz(Arena *arena, Blob input) {
    const char *text = arena_copy(arena, input.data, input.size);
    const Json *json =
        json_string_of(arena, text, (Span){source_text_of(arena, "input", text, strlen(text)), 0});
    const Template *template = template_parse(arena, json);
    // A reduction in a template runs before its cost can be asked.
    EACH (piece, template->pieces)
        if (piece->value && piece->value->has_reduction)
            return;
    Layout layout = {.type = type_list(arena, ROLE_ARRAY, type_builtin(arena, "float"), 4, 4),
                     .shape = {2, {2, 2}}};
    json = json_string_of(arena, template_text(arena, template, &(Scope){.lookup = look_up}), NOWHERE);
    const Formula *formula = formula_bind(arena, json, SCALAR_F16, (IndexRange){INDICES, 1},
                                          &(Scope){.lookup = look_up, .context = &layout});
    if (formula_cost(formula) > MOST_WORK)
        return;
    Number together[INDICES];
    formula_evaluate(formula, 0, INDICES, together);
    // A lane's value does not depend on its neighbours.
    Number alone;
    formula_evaluate(formula, 2, 1, &alone);
    require(same_string(number_literal(alone).text, number_literal(together[2]).text));
}
