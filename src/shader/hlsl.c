// glslang's HLSL differs from Microsoft's documentation in places. What it still shows in its SPIR-V is
// corrected there, in spirv/hlsl.c. The rest is corrected or refused here, with macros.
#include "internal.h"

#define REFUSED "vkrun_refuses_"

static const struct {
    const char *name, *parameters;
    const char *replacement; // or else
    const char *advice;
} intrinsics[] = {
    // glslang folds fmod of constants with the wrong sign. It does not fold this factor, which is 1.
    {"fmod", "(x, y)", "fmod((x) * f16tof32(0x3c00), y)", NULL},
    // For these two it gives instructions that do not take such operands.
    {"ldexp", "(x, e)", "((x) * exp2(e))", NULL},
    {"mad", "(m, a, b)", "((m) * (a) + (b))", NULL},
    // It multiplies by the exponent.
    {"lit", "(l, h, m)", "float4(1, max(l, 0), min(l, h) < 0 ? 0 : pow(h, m), 1)", NULL},
    // It drops these, or crashes.
    {"InterlockedCompareStore", "(d, c, v)", NULL, "; use InterlockedCompareExchange"},
    {"msad4", "(r, s, a)", NULL, ""},
    {"noise", "(x)", NULL, ""},
    {"abort", "()", NULL, ""},
};

typedef struct {
    const char *start;
    size_t length; // 0 at the end of the text
} Token;
typedef LIST(Token) Tokens;

static bool token_is(Token token, const char *word) {
    return token.length == strlen(word) && starts_with(token.start, word);
}

static bool is_number(Token token) {
    return is_digit(*token.start) || (*token.start == '.' && token.length > 1);
}

static size_t token_length(const char *at) {
    bool is_numeric = is_digit(*at) || (*at == '.' && is_digit(at[1]));
    size_t length = 0;
    while (is_word_character(at[length]) || (is_numeric && at[length] == '.'))
        length++;
    if (*at == '"')
        length = 1 + strcspn(at + 1, "\"\n") + (at[1 + strcspn(at + 1, "\"\n")] == '"');
    return MAX(length, 1);
}

// Preprocessed text has no comments. So many empty tokens lie at each end, to spare checks of the bounds.
enum { MARGIN = 3 };

static Tokens tokens_of(Arena *arena, const char *text) {
    Tokens tokens = {0};
    while (tokens.count < MARGIN)
        *APPEND(arena, tokens) = (Token){"", 0};
    for (const char *at = text; *at;) {
        size_t length = *at == '#' ? strcspn(at, "\n") : token_length(at);
        if (*at != '#' && !is_space(*at))
            *APPEND(arena, tokens) = (Token){at, length};
        at += length;
    }
    for (size_t added = 0; added < MARGIN; added++)
        *APPEND(arena, tokens) = (Token){"", 0};
    return tokens;
}

// Whether the shader calls the intrinsic, and has no function of its own by that name.
static bool calls(const Tokens *tokens, const char *name) {
    bool is_called = false;
    for (const Token *at = tokens->items + MARGIN; at->length; at++) {
        if (!token_is(*at, name) || !token_is(at[1], "("))
            continue;
        bool follows_type = identifier_length(at[-1].start) && !token_is(at[-1], "return") &&
                            !token_is(at[-1], "else") && !token_is(at[-1], "do");
        if (follows_type)
            return false;
        is_called = true;
    }
    return is_called;
}

// 'f' for a constant float, 'i' for another constant, else 0.
static char constant_kind(const Map *constants, Token token) {
    if (is_number(token))
        return memchr(token.start, '.', token.length) ? 'f' : 'i';
    const char *type = map_get(constants, token.start, token.length);
    if (!type)
        return 0;
    return starts_with(type, "float") || starts_with(type, "half") || starts_with(type, "double") ? 'f' : 'i';
}

// glslang folds a % b of constant floats to a, and leaves no trace of the operator.
static void check_remainder(const Translation *translation, const Map *constants, const Token *at) {
    const Token *before = token_is(at[-2], "-") ? &at[-3] : &at[-2];
    const Token *right = token_is(at[1], "-") ? &at[2] : &at[1];
    char kinds[] = {constant_kind(constants, at[-1]), constant_kind(constants, *right), 0};
    bool stands_alone = before->length != 1 || !strchr("*/%.", *before->start);
    if (stands_alone && strlen(kinds) == 2 && strchr(kinds, 'f'))
        refuse(translation->request->span,
               "glslang's HLSL gets %.*s wrong in %s, as both sides are constant; use fmod",
               (int)(right->start + right->length - at[-1].start), at[-1].start, translation->source->name);
}

HlslCorrections hlsl_corrections(const Translation *translation, const char *preprocessed) {
    Arena *arena = translation->arena;
    Tokens tokens = tokens_of(arena, preprocessed);
    HlslCorrections corrections = {0};
    for (size_t index = 0; index < COUNT_OF(intrinsics); index++) {
        const char *name = intrinsics[index].name;
        const char *replacement = intrinsics[index].replacement;
        if (calls(&tokens, name))
            *APPEND(arena, corrections.macros) =
                (Define){arena_printf(arena, "%s%s", name, intrinsics[index].parameters),
                         replacement ? replacement : arena_printf(arena, REFUSED "%s", name)};
    }
    Map constants = {0}; // from their names to their types
    int parentheses = 0;
    for (const Token *at = tokens.items + MARGIN; at->length; at++) {
        parentheses += token_is(*at, "(") - token_is(*at, ")");
        if (token_is(*at, "static") && token_is(at[1], "const"))
            *map_slot(arena, &constants, at[3].start, at[3].length) = (void *)at[2].start;
        else if (token_is(*at, "%"))
            check_remainder(translation, &constants, at);
        else if (!parentheses && (token_is(*at, "ByteAddressBuffer") || token_is(*at, "RWByteAddressBuffer")))
            *APPEND(arena, corrections.byte_address_buffers) = arena_copy(arena, at[1].start, at[1].length);
    }
    return corrections;
}

const char *hlsl_explain(Arena *arena, const char *message) {
    const char *marker = strstr(message, REFUSED);
    for (size_t index = 0; marker && index < COUNT_OF(intrinsics); index++)
        if (intrinsics[index].advice && starts_with(marker + strlen(REFUSED), intrinsics[index].name))
            return arena_printf(arena, "'%s' : glslang's HLSL does not compute this intrinsic%s",
                                intrinsics[index].name, intrinsics[index].advice);
    return message;
}
