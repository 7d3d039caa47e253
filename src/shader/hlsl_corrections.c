// Rewrites preprocessed HLSL, token by token, so that glslang computes what the documentation says.
#include "hlsl.h"

#include <stdlib.h>

// Neither glslang nor the optimiser that all HLSL goes through folds these, but drivers do.
#define ONE "(int)countbits(1u)"
#define ZERO "(int)countbits(0u)"

#define REFUSED "vkrun_refuses_"
#define ARGUMENTS "vkrun_argument(a), vkrun_argument(b)"

typedef enum { ALWAYS, WITH_DOUBLES, UNLESS_SUMMED } Condition;

// The first row that applies counts.
static const struct {
    const char *name, *parameters;
    const char *replacement; // or else
    const char *advice;
    Helper helper;
    Condition condition;
} intrinsics[] = {
    // glslang folds fmod of constants with the wrong sign.
    {"fmod", "(a, b)", .replacement = "fmod((a) * " ONE ", b)"},
    // For these two it gives instructions that do not take such operands.
    {"ldexp", "(a, b)", .replacement = "((a) * exp2(b))"},
    {"mad", "(a, b, c)", .replacement = "((a) * (b) + (c))"},
    // It multiplies by the exponent.
    {"lit", "(a, b, c)", .replacement = "float4(1, max(a, 0), min(a, b) < 0 ? 0 : pow(b, c), 1)"},
    // It gives these the type of their argument, and takes an unsigned one for sign as signed.
    {"sign", "(a)", "vkrun_sign(a)", .helper = HELPER_SIGN},
    {"countbits", "(a)", .replacement = "(countbits(a) | 0u)"},
    {"reversebits", "(a)", .replacement = "(reversebits(a) | 0u)"},
    // It folds these wrongly, and makes invalid code for a scalar.
    {"all", "(a)", "vkrun_all(a)", .helper = HELPER_ALL},
    {"any", "(a)", "vkrun_any(a)", .helper = HELPER_ANY},
    // It has these for fewer types than it should, and converts the others.
    {"dot", "(a, b)", "dot(" ARGUMENTS ")", NULL, HELPER_ARGUMENT, UNLESS_SUMMED},
    {"dot", "(a, b)", "vkrun_sum((a) * (b))", .helper = HELPER_SUM},
    {"mul", "(a, b)", "mul(" ARGUMENTS ")", .helper = HELPER_ARGUMENT},
    {"min", "(a, b)", "min(" ARGUMENTS ")", NULL, HELPER_ARGUMENT, WITH_DOUBLES},
    {"max", "(a, b)", "max(" ARGUMENTS ")", NULL, HELPER_ARGUMENT, WITH_DOUBLES},
    {"clamp", "(a, b, c)", "clamp(" ARGUMENTS ", vkrun_argument(c))", NULL, HELPER_ARGUMENT, WITH_DOUBLES},
    {"saturate", "(a)", "saturate(vkrun_argument(a))", NULL, HELPER_ARGUMENT, WITH_DOUBLES},
    // It drops these, or crashes.
    {"InterlockedCompareStore", "(a, b, c)", .advice = "; use InterlockedCompareExchange"},
    {"msad4", "(a, b, c)", .advice = ""},
    {"noise", "(a)", .advice = ""},
    {"abort", "()", .advice = ""},
};
enum { INTRINSICS = COUNT_OF(intrinsics) };

typedef struct {
    Arena *arena;
    bool sums_dot, has_doubles;
    Map own_functions;
    bool is_called[INTRINSICS];
    HlslCorrections corrections;
} Rewrite;

static void survey(Rewrite *rewrite, const Tokens *tokens) {
    int parentheses = 0;
    for (const Token *at = tokens->items + TOKEN_MARGIN; at->length; at++) {
        parentheses += token_is(*at, "(") - token_is(*at, ")");
        rewrite->has_doubles |= starts_with(at->start, "double") || token_is(*at, "asdouble");
        if (identifier_length(at->start) && token_is(at[1], "(") && token_follows_type(at))
            *map_slot(rewrite->arena, &rewrite->own_functions, at->start, at->length) = rewrite;
        if (!parentheses && token_is_one_of(*at, "ByteAddressBuffer RWByteAddressBuffer"))
            *APPEND(rewrite->arena, rewrite->corrections.byte_address_buffers) =
                arena_copy(rewrite->arena, at[1].start, at[1].length);
    }
}

static const char *corrected_call(Rewrite *rewrite, Token name, uint8_t contents) {
    if (map_get(&rewrite->own_functions, name.start, name.length))
        return NULL;
    for (size_t index = 0; index < INTRINSICS; index++) {
        Condition condition = intrinsics[index].condition;
        if (!token_is(name, intrinsics[index].name) || (condition == UNLESS_SUMMED && rewrite->sums_dot) ||
            (condition == WITH_DOUBLES && !(rewrite->has_doubles && contents)))
            continue;
        rewrite->is_called[index] = true;
        return arena_printf(rewrite->arena, "VKRUN_%s", intrinsics[index].name);
    }
    return NULL;
}

// glslang takes a number from 2^31 on as a negative one.
static bool needs_suffix(const Token *at) {
    char *end = NULL;
    uint64_t value = strtoull(at->start, &end, 0);
    bool is_negated = token_is(at[-1], "-") && !token_is_one_of(at[-2], ") ]") &&
                      (!is_word_character(*at[-2].start) || token_is_one_of(at[-2], "return case"));
    return end == at->start + at->length && value >= (uint64_t)INT32_MAX + 1 + is_negated &&
           value <= UINT32_MAX;
}

// The optimiser folds a remainder with the divisor's sign and a long shift to 0, once it knows the operands.
// glslang itself folds integers rightly, but not a remainder of floats, nor a product of matrices.
static const char *corrected_operator(Rewrite *rewrite, const Token *at, uint8_t contents) {
    bool has_short_count =
        is_digit(*at[1].start) && strtoull(at[1].start, NULL, 0) < 32 && !token_is_one_of(at[2], "+ - * / %");
    if ((token_is(*at, "%") && contents) || (token_is(*at, "*") && (contents & HOLDS_MATRIX)))
        return arena_printf(rewrite->arena, "* " ONE " %c", *at->start);
    if (token_is_one_of(*at, "%= <<= >>=") ||
        (token_is_one_of(*at, "<< >>") && (contents & HOLDS_VARIABLE) && !has_short_count))
        return arena_printf(rewrite->arena, "%.*s " ZERO " +", (int)at->length, at->start);
    return NULL;
}

// Null for a token that stays as it is.
static const char *corrected(Rewrite *rewrite, const Token *at, uint8_t contents) {
    if (identifier_length(at->start))
        return token_is(at[1], "(") ? corrected_call(rewrite, *at, contents) : NULL;
    if (is_digit(*at->start))
        return needs_suffix(at) ? arena_printf(rewrite->arena, "%.*su", (int)at->length, at->start) : NULL;
    return corrected_operator(rewrite, at, contents);
}

static const char *corrected_text(Rewrite *rewrite, const char *text) {
    Tokens tokens = hlsl_tokens(rewrite->arena, text);
    const uint8_t *contents = hlsl_expression_contents(rewrite->arena, &tokens);
    survey(rewrite, &tokens);
    Text *out = text_new(rewrite->arena);
    for (const Token *at = tokens.items + TOKEN_MARGIN; at->length; at++) {
        const char *replacement = corrected(rewrite, at, contents[at - tokens.items]);
        if (!replacement)
            continue;
        text_append(out, text, (size_t)(at->start - text));
        text_add(out, replacement);
        text = at->start + at->length;
    }
    text_add(out, text);
    return text_string(out);
}

static void add_definitions(Rewrite *rewrite, Text *out) {
    bool is_added[HELPERS] = {[HELPER_NONE] = true};
    for (size_t index = 0; index < INTRINSICS; index++) {
        if (!rewrite->is_called[index])
            continue;
        const char *name = intrinsics[index].name;
        const char *replacement = intrinsics[index].replacement;
        *APPEND(rewrite->arena, rewrite->corrections.macros) =
            (Define){arena_printf(rewrite->arena, "VKRUN_%s%s", name, intrinsics[index].parameters),
                     replacement ? replacement : arena_printf(rewrite->arena, REFUSED "%s", name)};
        if (!is_added[intrinsics[index].helper])
            hlsl_add_helper(out, intrinsics[index].helper);
        is_added[intrinsics[index].helper] = true;
    }
}

HlslCorrections hlsl_corrections(Arena *arena, const char *preprocessed, bool sums_dot) {
    // Where there are includes, shaderc starts with a #line by the rules of old GLSL, which is one too few.
    static const char start[] = "#extension GL_GOOGLE_include_directive : enable\n#line 0 ";
    Rewrite rewrite = {.arena = arena, .sums_dot = sums_dot};
    bool has_start = starts_with(preprocessed, start);
    const char *text = corrected_text(&rewrite, preprocessed + (has_start ? strlen(start) : 0));
    // Code on line 0 gets no line in the debug information.
    Text *out = text_new(arena);
    text_add(out, "#line 0\n");
    add_definitions(&rewrite, out);
    text_printf(out, "\n#line 1%c%s", has_start ? ' ' : '\n', text);
    rewrite.corrections.text = text_string(out);
    return rewrite.corrections;
}

const char *hlsl_explain(Arena *arena, const char *message) {
    const char *marker = strstr(message, REFUSED);
    for (size_t index = 0; marker && index < INTRINSICS; index++)
        if (intrinsics[index].advice && starts_with(marker + strlen(REFUSED), intrinsics[index].name))
            return arena_printf(arena, "'%s' : glslang's HLSL does not compute this intrinsic%s",
                                intrinsics[index].name, intrinsics[index].advice);
    return message;
}
