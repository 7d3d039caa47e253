// glslang's HLSL differs from Microsoft's documentation in places. What it still shows in its SPIR-V is
// corrected there, in spirv/hlsl.c. The rest is corrected or refused in the preprocessed text, by these
// files.
#pragma once

#include "internal.h"

// ---- Tokens

typedef struct {
    const char *start;
    size_t length; // 0 beyond the text
} Token;

// So many empty tokens lie at each end of a list, to spare checks of the bounds.
enum { TOKEN_MARGIN = 3 };
typedef LIST(Token) Tokens;
// Of preprocessed text, whose directives are left out.
Tokens hlsl_tokens(Arena *arena, const char *text);
bool token_is(Token token, const char *word);
// The words are parted by single spaces.
bool token_is_one_of(Token token, const char *words);
// Whether the token names what is being declared, as far as the one before it tells.
bool token_follows_type(const Token *token);

// glslang's preprocessor garbles characters, escapes in strings and 1.#INF. This puts the name of a macro in
// the place of each, and adds the macro that brings it back.
SourceText hlsl_hide_literals(Arena *arena, SourceText source, Defines *macros);

// ---- Constant expressions

// What an expression holds. With none of these it is made of constant integers.
enum { HOLDS_FLOAT = 1, HOLDS_MATRIX = 2, HOLDS_VARIABLE = 4 };
// For each token, what the expression holds that it is directly part of.
const uint8_t *hlsl_expression_contents(Arena *arena, const Tokens *tokens);

// ---- Corrections

typedef struct {
    const char *text;
    Defines macros;
    Strings byte_address_buffers;
} HlslCorrections;
// glslang's dot is kept unless `sums_dot`, as it is right for floats and signed integers.
HlslCorrections hlsl_corrections(Arena *arena, const char *preprocessed, bool sums_dot);

// The reason behind a compiler's message about one of those macros, or else the message.
const char *hlsl_explain(Arena *arena, const char *message);

typedef enum {
    HELPER_NONE,
    HELPER_ARGUMENT,
    HELPER_SIGN,
    HELPER_SUM,
    HELPER_ALL,
    HELPER_ANY,
    HELPERS
} Helper;
// Adds the overloads of a function that the corrections call, on one line.
void hlsl_add_helper(Text *out, Helper helper);
