// Text: a growing run of bytes, which belongs to one thread at a time.
#pragma once

#include "vkrun/arena.h"

typedef struct {
    char *data;
    size_t size, capacity;
} Text;

Text *text_new(Arena *arena);
// Empties it, and gives its memory back.
void text_release(Text *text);
void text_grow(Text *text, size_t more);
// Room for `more` bytes at the end; the caller adds what it used to `size`.
static inline char *text_reserve(Text *text, size_t more) {
    if (text->capacity - text->size <= more)
        text_grow(text, more);
    return text->data + text->size;
}
static inline void text_char(Text *text, char character) {
    *text_reserve(text, 1) = character;
    text->size++;
}
void text_append(Text *text, const void *data, size_t size);
void text_add(Text *text, const char *string);
PRINTF_LIKE(2) void text_printf(Text *text, const char *format, ...);
void text_drop_front(Text *text, size_t size);
const char *text_string(Text *text);
// Appends a quoted JSON string.
void text_json(Text *text, const char *string);
// Appends a word as a POSIX shell would need it typed.
void text_shell_word(Text *text, const char *word);
// The length of the well-formed UTF-8 character at `string`, or 0 if there is none.
size_t utf8_length(const char *string);
size_t byte_order_mark_size(const void *data, size_t size);
bool same_string(const char *a, const char *b);
bool starts_with(const char *string, const char *prefix);
static inline bool is_digit(char c) {
    return c >= '0' && c <= '9';
}
static inline bool is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}
static inline bool is_word_character(char c) {
    return is_digit(c) || c == '_' || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}
// The length of the identifier that `string` starts with, or 0.
size_t identifier_length(const char *string);
bool is_identifier(const char *string);
// The position of `word` in a null-terminated list, or -1.
int word_index(const char *const *words, const char *word);
