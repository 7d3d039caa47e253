// cJSON judges the syntax and decodes strings. It knows no comments, places or exact digits, and needs some
// 90 bytes a number. So the text is scrubbed before, and walked beside cJSON's tree after; and a long array
// goes to it item by item, without the items that are numbers or differ from the last one only in their
// numbers.
#pragma once

#include "vkrun/json.h"

#include <string.h>

// Arrays of at least so many bytes are checked once, and their items are parsed whenever they are wanted.
enum { LONG_ARRAY_SIZE = 4096 };

typedef struct {
    Arena *arena;
    const SourceText *source;
    char *text;      // the source without comments and trailing commas, at the same offsets
    Map long_arrays; // by `open`
} Document;

typedef struct JsonLongArray {
    Document *document;
    size_t open, close;
    bool is_checked; // from then on, the rest is known
    size_t count;
    bool has_strings, has_only_numbers;
} LongArray;

static inline Span span_at(const Document *document, size_t offset) {
    return (Span){document->source, offset};
}

static inline size_t skip_space(const char *text, size_t position) {
    while (is_space(text[position]))
        position++;
    return position;
}

size_t rare_number_length(const char *text);

// Counts eight digits at once, so the document's text is followed by as many zero bytes.
static inline const char *skip_digits(const char *text) {
    for (;; text += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, text, sizeof word);
        word ^= 0x3030303030303030U;
        uint64_t others = (word | (word + 0x7676767676767676U)) & 0x8080808080808080U;
        if (others)
            return text + __builtin_ctzll(others) / 8;
    }
}

// The length of the number that a document's text starts with, or 0. Anything may follow it.
static inline size_t number_length(const char *text) {
    const char *digits = text + (*text == '-');
    const char *at = skip_digits(digits);
    if (at == digits || (*at | 0x20) == 'x')
        return rare_number_length(text);
    if (*at == '.')
        at = skip_digits(at + 1);
    if ((*at | 0x20) == 'e') {
        digits = at + 1 + (at[1] == '-' || at[1] == '+');
        at = is_digit(*digits) ? skip_digits(digits) : at;
    }
    return (size_t)(at - text);
}

// Blanks comments and trailing commas, and finds the long arrays.
Document *document_of(Arena *arena, const SourceText *source);
// Gives the position after the closing quote.
size_t skip_string(const Document *document, size_t open);
_Noreturn void refuse_syntax(const Document *document, size_t position);
// Has cJSON parse the value at `*position`, and moves past it.
Json parse_value(Document *document, Arena *arena, size_t *position);
// Null if no long array opens there.
LongArray *long_array_at(const Document *document, size_t open);
// Checks the array's items, the first time that it is asked for.
Json long_array_value(LongArray *array);
// Makes json_get quick on an object with many members. Gives a member whose key an earlier one has, or null.
const Json *index_members(Arena *arena, Json *object);
