// Rewrites preprocessed HLSL, token by token, so that glslang computes what the documentation says.
#include "hlsl.h"

bool may_have_effect(const Rewrite *rewrite, const Token *first, const Token *last) {
    for (const Token *at = first; at <= last; at++)
        if (token_is_one_of(*at, "++ -- IncrementCounter DecrementCounter Consume " ASSIGNMENTS) ||
            map_get(&rewrite->own_functions, at->start, at->length))
            return true;
    return false;
}

static void add_declared_names(Arena *arena, Strings *names, Token *at) {
    do {
        *APPEND(arena, *names) = arena_copy(arena, at[1].start, at[1].length);
        for (at++; at->length && !token_is_one_of(*at, ", ; { ) ] }");)
            at = (at->partner ? at->partner : at) + 1;
    } while (token_is(*at, ","));
}

// In SPIR-V they look like structured buffers of uint.
static Strings byte_address_buffers(Arena *arena, Token *tokens) {
    Strings types = {0};
    Strings names = {0};
    for (Token *at = tokens; at->length; at = (token_is(*at, "(") && at->partner ? at->partner : at) + 1) {
        bool is_type = token_is_one_of(*at, "ByteAddressBuffer RWByteAddressBuffer");
        EACH (type, types)
            is_type |= token_is(*at, *type);
        if (is_type)
            add_declared_names(arena, token_is(at[-1], "typedef") ? &types : &names, at);
    }
    return names;
}

static void survey(Rewrite *rewrite, Token *tokens) {
    for (Token *at = tokens; at->length; at++) {
        rewrite->has_doubles |= starts_with(at->start, "double") || token_is(*at, "asdouble");
        if (identifier_length(at->start) && token_is(at[1], "(") && token_follows_type(at))
            *map_slot(rewrite->arena, &rewrite->own_functions, at->start, at->length) = at;
    }
}

static void correct_token(Rewrite *rewrite, Token *at) {
    if (identifier_length(at->start) && token_is(at[1], "("))
        correct_call(rewrite, at);
    else if (is_digit(*at->start))
        correct_number(rewrite, at);
    else
        correct_operator(rewrite, at);
}

static void add_corrected(Text *out, const char *text, const Token *tokens) {
    for (const Token *at = tokens; at->length; at++) {
        text_append(out, text, (size_t)(at->start - text));
        add_token(out, at);
        text = at->start + at->length;
    }
    text_add(out, text);
}

HlslCorrections hlsl_corrections(Arena *arena, const char *preprocessed, bool sums_dot) {
    // Where there are includes, shaderc starts with a #line by the rules of old GLSL, which is one too few.
    static const char start[] = "#extension GL_GOOGLE_include_directive : enable\n#line 0 ";
    bool has_start = starts_with(preprocessed, start);
    const char *text = preprocessed + (has_start ? strlen(start) : 0);
    Token *tokens = hlsl_tokens(arena, text);
    Rewrite rewrite = {.arena = arena, .sums_dot = sums_dot, .helpers = text_new(arena)};
    hlsl_find_constants(arena, tokens);
    survey(&rewrite, tokens);
    for (Token *at = tokens; at->length; at++)
        correct_token(&rewrite, at);
    // Code on line 0 gets no line in the debug information.
    Text *out = text_new(arena);
    text_printf(out, "#line 0\n%s\n#line 1%c", text_string(rewrite.helpers), has_start ? ' ' : '\n');
    add_corrected(out, text, tokens);
    return (HlslCorrections){text_string(out), rewrite.macros, byte_address_buffers(arena, tokens)};
}
