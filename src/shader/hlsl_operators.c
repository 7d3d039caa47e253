// Corrections of HLSL's operators and numbers.
#include "hlsl.h"

#include <stdlib.h>

static bool is_negated(const Token *at) {
    return token_is(at[-1], "-") && !token_is_one_of(at[-2], ") ]") &&
           (!is_word_character(*at[-2].start) || token_is_one_of(at[-2], "return case"));
}

// glslang takes a number from 2^31 on as a negative one.
void correct_number(Rewrite *rewrite, Token *number) {
    char *end = NULL;
    uint64_t value = strtoull(number->start, &end, 0);
    if (end == number->start + number->length && value > (uint64_t)INT32_MAX + is_negated(number) &&
        value <= UINT32_MAX)
        add_suffix(rewrite->arena, number, "u");
}

// The right side goes first where the order does not matter, since it may change the variable.
static void write_out_assignment(Arena *arena, const char *variable, Token *at, Token *last) {
    bool commutes = token_is_one_of(*at, "+= *=");
    at->replacement =
        commutes ? "= ("
                 : arena_printf(arena, "= %s%s%c (", variable, *at->start == '%' ? "* " ONE : "", *at->start);
    add_suffix(arena, last, commutes ? arena_printf(arena, ") %c %s", *at->start, variable) : ")");
}

// glslang converts the right side of `k *= 0.5` to the type of k before it multiplies. Where k cannot be
// named twice, the right side is marked, so that this can at least be refused.
static void correct_assignment(Rewrite *rewrite, Token *at) {
    Token *first = variable_start(at - 1);
    Token *last = expression_end(at + 1);
    if (first && first->type == HOLDS_FLOAT && !token_is(*at, "%="))
        return;
    if (first && !may_have_effect(rewrite, first, at - 1)) {
        write_out_assignment(rewrite->arena, tokens_text(rewrite->arena, first, at - 1), at, last);
        return;
    }
    add_suffix(rewrite->arena, at, " (");
    add_suffix(rewrite->arena, last, ") * (int)" MARK(HLSL_ASSIGNED_MARK));
}

static bool ends_matrix_cast(const Token *at) {
    return token_is(*at, ")") && at->partner == at - 2 &&
           built_in_type(at[-1]) == (HOLDS_FLOAT | HOLDS_MATRIX);
}

// glslang fills a matrix with junk when it casts an integer to one.
static void correct_matrix_cast(Rewrite *rewrite, Token *closing) {
    Token *first = closing + 1 + token_is(closing[1], "-");
    Token *last = first->partner ? first->partner : first;
    if ((first->type != 0 && !token_is(*first, "(")) || last < first ||
        token_is_one_of(last[1], ". [ ( ++ --") || is_word_character(*last[1].start))
        return;
    add_suffix(rewrite->arena, closing, "(1.0 * ");
    add_suffix(rewrite->arena, last, ")");
}

static bool has_short_count(const Token *at) {
    return is_digit(*at[1].start) && strtoull(at[1].start, NULL, 0) < 32 &&
           !token_is_one_of(at[2], "+ - * / %");
}

// The optimiser folds a remainder with the divisor's sign and a long shift to 0, once it knows the operands.
// glslang itself folds integers rightly, but not a remainder of floats, nor a product of matrices.
void correct_operator(Rewrite *rewrite, Token *at) {
    uint8_t contents = *at->contents;
    if (ends_matrix_cast(at))
        correct_matrix_cast(rewrite, at);
    else if (token_is_one_of(*at, "+= -= *= /= %="))
        correct_assignment(rewrite, at);
    else if ((token_is(*at, "%") && contents) || (token_is(*at, "*") && (contents & HOLDS_MATRIX)))
        at->replacement = arena_printf(rewrite->arena, "* " ONE " %c", *at->start);
    else if (token_is_one_of(*at, "<<= >>=") ||
             (token_is_one_of(*at, "<< >>") && (contents & HOLDS_VARIABLE) && !has_short_count(at)))
        add_suffix(rewrite->arena, at, " " ZERO " +");
}
