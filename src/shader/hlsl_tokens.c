// HLSL's tokens, as far as its corrections need them.
#include "hlsl.h"

bool token_is(Token token, const char *word) {
    return token.length == strlen(word) && starts_with(token.start, word);
}

bool token_is_one_of(Token token, const char *words) {
    for (size_t length = 0; *words; words += length + (words[length] == ' ')) {
        length = strcspn(words, " ");
        if (length == token.length && memcmp(words, token.start, length) == 0)
            return true;
    }
    return false;
}

bool token_follows_type(const Token *token) {
    bool follows_template =
        token_is(token[-1], ">") && is_digit(*token[-2].start) && token_is(token[-3], ",");
    return follows_template ||
           (identifier_length(token[-1].start) && !token_is_one_of(token[-1], "return else do case"));
}

static size_t number_length(const char *at) {
    bool is_hexadecimal = at[0] == '0' && (at[1] | 0x20) == 'x';
    size_t length = 1;
    while (is_word_character(at[length]) || at[length] == '.' ||
           (!is_hexadecimal && (at[length - 1] | 0x20) == 'e' && (at[length] == '-' || at[length] == '+')))
        length++;
    return starts_with(at + length, "#INF") ? length + strlen("#INF") : length;
}

// A quote that is not closed in its line is a token by itself.
static size_t quoted_length(const char *at) {
    size_t length = 1;
    while (at[length] && at[length] != '\n' && at[length] != *at)
        length += at[length] == '\\' && at[length + 1] ? 2 : 1;
    return at[length] == *at ? length + 1 : 1;
}

static size_t operator_length(const char *at) {
    size_t length = strchr("<>:+-&|", *at) && at[1] == *at ? 2 : 1;
    return length + (strchr("<>=!+-*/%&|^", *at) && at[length] == '=');
}

static size_t token_length(const char *at) {
    if (is_digit(*at) || (*at == '.' && is_digit(at[1])))
        return number_length(at);
    if (*at == '"' || *at == '\'')
        return quoted_length(at);
    return identifier_length(at) ? identifier_length(at) : operator_length(at);
}

typedef LIST(Token) Tokens;

static void add_margin(Arena *arena, Tokens *tokens) {
    for (size_t added = 0; added < TOKEN_MARGIN; added++)
        *APPEND(arena, *tokens) = (Token){.start = ""};
}

static void pair_brackets(Arena *arena, Token *at) {
    LIST(Token *) open = {0};
    for (; at->length; at++) {
        if (token_is_one_of(*at, "( [ {")) {
            *APPEND(arena, open) = at;
        } else if (token_is_one_of(*at, ") ] }") && open.count) {
            at->partner = open.items[--open.count];
            at->partner->partner = at;
        }
    }
}

Token *hlsl_tokens(Arena *arena, const char *text) {
    Tokens tokens = {0};
    add_margin(arena, &tokens);
    for (const char *at = text; *at;) {
        size_t length = *at == '#' ? strcspn(at, "\n") : token_length(at);
        if (*at != '#' && !is_space(*at))
            *APPEND(arena, tokens) = (Token){.start = at, .length = length};
        at += length;
    }
    add_margin(arena, &tokens);
    pair_brackets(arena, tokens.items + TOKEN_MARGIN);
    return tokens.items + TOKEN_MARGIN;
}

Token *expression_end(Token *first) {
    Token *at = first;
    for (int conditions = 0; at->length && !token_is_one_of(*at, ", ; ) ] }"); at++) {
        conditions += token_is(*at, "?") - token_is(*at, ":");
        if (conditions < 0)
            break;
        at = at->partner ? at->partner : at;
    }
    return at - 1;
}

Token *variable_start(Token *last) {
    for (Token *at = last;; at -= 2) {
        while (token_is(*at, "]") && at->partner)
            at = at->partner - 1;
        if (token_is(*at, ")") && at->partner && !identifier_length(at->partner[-1].start))
            return at->partner;
        if (!identifier_length(at->start))
            return NULL;
        if (!token_is_one_of(at[-1], ". ::"))
            return at;
    }
}

void add_token(Text *out, const Token *token) {
    if (token->replacement)
        text_add(out, token->replacement);
    else
        text_append(out, token->start, token->length);
    text_add(out, token->suffix ? token->suffix : "");
}

const char *tokens_text(Arena *arena, const Token *first, const Token *last) {
    Text *text = text_new(arena);
    for (const Token *at = first; at <= last; at++) {
        add_token(text, at);
        text_char(text, ' ');
    }
    return text_string(text);
}

void add_suffix(Arena *arena, Token *token, const char *text) {
    token->suffix = arena_printf(arena, "%s%s", text, token->suffix ? token->suffix : "");
}

static size_t comment_length(const char *at) {
    if (!starts_with(at, "/*"))
        return starts_with(at, "//") ? strcspn(at, "\n") : 0;
    const char *end = strstr(at + 2, "*/");
    return end ? (size_t)(end + 2 - at) : strlen(at);
}

static bool is_garbled(Token token) {
    if (token.length == 1 || memchr(token.start, '\n', token.length))
        return false;
    if (*token.start == '\'')
        return token.length == (token.start[1] == '\\' ? 4 : 3);
    return memchr(token.start, *token.start == '"' ? '\\' : '#', token.length) != NULL;
}

SourceText hlsl_hide_literals(Arena *arena, SourceText source, Defines *macros) {
    Text *text = text_new(arena);
    bool is_path = false;
    for (const char *at = source.text; *at;) {
        size_t comment = comment_length(at);
        Token token = {.start = at, .length = comment ? comment : token_length(at)};
        if (!comment && !is_path && is_garbled(token)) {
            const char *name = arena_printf(arena, "vkrun_literal_%zu", macros->count);
            *APPEND(arena, *macros) = (Define){name, arena_copy(arena, token.start, token.length)};
            text_printf(text, " %s ", name);
        } else {
            text_append(text, token.start, token.length);
        }
        is_path = token_is(token, "include") || (is_path && is_space(*at));
        at += token.length;
    }
    source.text = text_string(text);
    source.size = text->size;
    return source;
}
