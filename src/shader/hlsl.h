// glslang's HLSL differs from Microsoft's documentation in places. What it still shows in its SPIR-V is
// corrected there, in spirv/hlsl.c. The rest is corrected or refused in the preprocessed text, by these
// files.
#pragma once

#include "internal.h"

// ---- Tokens

// What an expression holds. With none of these it is made of constant integers.
enum { HOLDS_FLOAT = 1, HOLDS_MATRIX = 2, HOLDS_VARIABLE = 4, NO_TYPE = -1 };

typedef struct Token {
    const char *start;
    size_t length;                    // 0 beyond the text
    struct Token *partner;            // of a bracket; null if it has none
    const uint8_t *contents;          // of the expression that it is directly part of
    int type;                         // what a declared name or a number holds, or NO_TYPE
    const struct Token *declaration;  // of a variable, or null
    const char *replacement, *suffix; // null where it stays as it is
} Token;

// So many empty tokens lie at each end of a list, to spare checks of the bounds.
enum { TOKEN_MARGIN = 3 };
// The first token of preprocessed text, whose directives are left out.
Token *hlsl_tokens(Arena *arena, const char *text);
bool token_is(Token token, const char *word);
// The words are parted by single spaces.
bool token_is_one_of(Token token, const char *words);
#define ASSIGNMENTS "= += -= *= /= %= &= |= ^= <<= >>="
// Whether the token names what is being declared, as far as the one before it tells.
bool token_follows_type(const Token *token);
// The last token of the expression that starts here and ends before a comma or the like.
Token *expression_end(Token *first);
// The first token of what ends here, if that is a name with members and indices; else null.
Token *variable_start(Token *last);
// The token as it is to be compiled.
void add_token(Text *out, const Token *token);
// The same for several, on one line.
const char *tokens_text(Arena *arena, const Token *first, const Token *last);
// Puts the text between the token and what has been put after it so far.
void add_suffix(Arena *arena, Token *token, const char *text);

// glslang's preprocessor garbles characters, escapes in strings and 1.#INF. This puts the name of a macro in
// the place of each, and adds the macro that brings it back.
SourceText hlsl_hide_literals(Arena *arena, SourceText source, Defines *macros);

// What a value of the type with this name holds, or NO_TYPE.
int built_in_type(Token token);
// Sets `contents`, `type` and `declaration` of each token.
void hlsl_find_constants(Arena *arena, Token *tokens);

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

// Neither glslang nor the optimiser that all HLSL goes through folds these, but drivers do.
#define ONE "(int)countbits(1u)"
#define ZERO "(int)countbits(0u)"
#define QUOTED(number) #number
#define MARK(number) "countbits(" QUOTED(number) "u)"

typedef struct {
    Arena *arena;
    bool sums_dot, has_doubles;
    Map own_functions; // to the token that declares each
    Map defined;       // the macros and helpers that have been added
    Text *helpers;     // on one line
    Defines macros;
} Rewrite;

// Whether any of these tokens assigns, or calls a function of the shader's own.
bool may_have_effect(const Rewrite *rewrite, const Token *first, const Token *last);
void correct_call(Rewrite *rewrite, Token *name);
void correct_number(Rewrite *rewrite, Token *number);
void correct_operator(Rewrite *rewrite, Token *at);

// Adds a function for each type and size that the pattern allows, as HLSL has no templates here. In it, $ is
// the type and # the size, and what stands in `` is repeated for each component but the first, which ? names.
void add_overloads(Text *out, const char *pattern);
// Adds vkrun_argument, which gives its argument back.
void add_argument_overloads(Text *out);
