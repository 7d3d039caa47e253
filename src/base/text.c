#include "vkrun/text.h"
#include "vkrun/failure.h"
#include "vkrun/platform.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void text_release(Text *text) {
    free(text->data);
    *text = (Text){0};
}

static void free_text(void *text) {
    text_release(text);
}

Text *text_new(Arena *arena) {
    Text *text = NEW(arena, Text);
    arena_defer(arena, free_text, text);
    return text;
}

void text_grow(Text *text, size_t more) {
    size_t capacity = MAX(saturating_add(text->size, more), text->capacity * 2);
    char *data = capacity < platform_memory_bytes() ? realloc(text->data, capacity + 64) : NULL;
    if (!data)
        fail(STATUS_DEVICE, NOWHERE, "the data needs more host memory than this machine can give");
    text->data = data;
    text->capacity = capacity + 64;
}

void text_append(Text *text, const void *data, size_t size) {
    if (size)
        memcpy(text_reserve(text, size), data, size);
    text->size += size;
}

void text_add(Text *text, const char *string) {
    text_append(text, string, strlen(string));
}

void text_printf(Text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *room = text_reserve(text, size + 1);
    va_start(arguments, format);
    vsnprintf(room, size + 1, format, arguments);
    va_end(arguments);
    text->size += size;
}

void text_drop_front(Text *text, size_t size) {
    text->size -= size;
    if (size)
        memmove(text->data, text->data + size, text->size);
}

const char *text_string(Text *text) {
    *text_reserve(text, 1) = '\0';
    return text->data;
}

size_t utf8_length(const char *string) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)string;
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xC0 || bytes[0] >= 0xF8)
        return 0;
    size_t length = 2 + (size_t)(bytes[0] >= 0xE0) + (size_t)(bytes[0] >= 0xF0);
    uint32_t point = bytes[0] & (0x7FU >> length);
    for (size_t index = 1; index < length; index++) {
        if ((bytes[index] & 0xC0) != 0x80)
            return 0;
        point = point << 6 | (bytes[index] & 0x3FU);
    }
    bool surrogate = point >= 0xD800 && point <= 0xDFFF;
    return point >= smallest[length] && point <= 0x10FFFF && !surrogate ? length : 0;
}

// File names and excerpts may hold any bytes, and the result must still be valid JSON.
void text_json(Text *text, const char *string) {
    text_char(text, '"');
    while (*string) {
        size_t length = utf8_length(string);
        if (length == 0)
            text_add(text, "\\ufffd");
        else if (*string == '"' || *string == '\\')
            text_printf(text, "\\%c", *string);
        else if (*string == '\n')
            text_add(text, "\\n");
        else if ((uint8_t)*string < ' ')
            text_printf(text, "\\u%04x", (unsigned)*string);
        else
            text_append(text, string, length);
        string += MAX(length, 1);
    }
    text_char(text, '"');
}

void text_shell_word(Text *text, const char *word) {
    bool plain = *word != '\0';
    for (const char *c = word; *c; c++)
        plain = plain && (is_word_character(*c) || strchr("./=:,+-@%", *c));
    if (plain) {
        text_add(text, word);
        return;
    }
    text_char(text, '\'');
    for (; *word; word++)
        text_append(text, *word == '\'' ? "'\\''" : word, *word == '\'' ? 4 : 1);
    text_char(text, '\'');
}

size_t byte_order_mark_size(const void *data, size_t size) {
    return size >= 3 && memcmp(data, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
}

bool same_string(const char *a, const char *b) {
    return a && b && strcmp(a, b) == 0;
}

bool starts_with(const char *string, const char *prefix) {
    return strncmp(string, prefix, strlen(prefix)) == 0;
}

size_t identifier_length(const char *string) {
    size_t length = 0;
    while (!is_digit(*string) && is_word_character(string[length]))
        length++;
    return length;
}

bool is_identifier(const char *string) {
    return *string && !string[identifier_length(string)];
}

int word_index(const char *const *words, const char *word) {
    for (int index = 0; words[index]; index++)
        if (same_string(words[index], word))
            return index;
    return -1;
}

bool strings_contain(const Strings *strings, const char *string) {
    EACH (item, *strings)
        if (same_string(*item, string))
            return true;
    return false;
}

void strings_add_once(Arena *arena, Strings *strings, const char *string) {
    if (!strings_contain(strings, string))
        *APPEND(arena, *strings) = string;
}
