// What has to be done to a text before cJSON sees it, and finding a value's end in a growing one.
#include "internal.h"

#include <ctype.h>

static size_t count_hexadecimal(const char *text) {
    size_t length = 0;
    while (isxdigit((uint8_t)text[length]))
        length++;
    return length;
}

// Python writes NaN and Infinity, and people write bit patterns in hexadecimal.
size_t rare_number_length(const char *text) {
    size_t sign = *text == '-';
    if (starts_with(text, "NaN"))
        return strlen("NaN");
    if (starts_with(text + sign, "Infinity"))
        return sign + strlen("Infinity");
    size_t digits =
        text[sign] == '0' && (text[sign + 1] | 0x20) == 'x' ? count_hexadecimal(text + sign + 2) : 0;
    return digits ? sign + 2 + digits : 0;
}

// cJSON ends a string at \u0000, and takes an escape with a wrong digit for that one.
static void check_unicode_escape(const Document *document, size_t position) {
    const char *digits = document->text + position + 2;
    if (count_hexadecimal(digits) < 4)
        refuse(span_at(document, position), "this is not valid JSON: \\u takes four hexadecimal digits; a "
                                            "backslash is written \\\\, and paths take /");
    if (starts_with(digits, "0000"))
        refuse(span_at(document, position), "a string cannot hold \\u0000");
}

size_t skip_string(const Document *document, size_t open) {
    const char *text = document->text;
    size_t position = open + 1;
    for (; text[position] != '"'; position++) {
        if (!text[position])
            refuse(span_at(document, open), "this string has no closing quote");
        if (text[position] == '\\' && text[position + 1] == 'u')
            check_unicode_escape(document, position);
        position += text[position] == '\\' && text[position + 1];
    }
    return position + 1;
}

static size_t blank_comment(Document *document, size_t start) {
    char *text = document->text + start;
    const char *end = text + strcspn(text, "\r\n");
    if (text[1] == '*') {
        end = strstr(text + 2, "*/");
        if (!end)
            refuse(span_at(document, start), "this comment has no closing */");
        end += 2;
    }
    memset(text, ' ', (size_t)(end - text));
    return (size_t)(end - document->text);
}

static void blank_trailing_comma(char *text, size_t close) {
    size_t comma = close;
    while (comma && is_space(text[comma - 1]))
        comma--;
    if (!comma || text[--comma] != ',')
        return;
    size_t before = comma;
    while (before && is_space(text[before - 1]))
        before--;
    if (before && !strchr("[{,:", text[before - 1]))
        text[comma] = ' ';
}

static void note_brackets(Document *document, size_t open, size_t close) {
    if (close - open < LONG_ARRAY_SIZE || document->text[open] != '[' || document->text[close] != ']')
        return;
    LongArray *array = NEW(document->arena, LongArray);
    *array = (LongArray){.document = document, .open = open, .close = close};
    *map_slot(document->arena, &document->long_arrays, &open, sizeof open) = array;
}

static void scrub(Document *document) {
    char *text = document->text;
    size_t opened[JSON_MAX_DEPTH];
    size_t depth = 0;
    size_t position = 0;
    while (text[position += strcspn(text + position, "\"/[]{}")]) {
        char c = text[position];
        if (c == '"') {
            position = skip_string(document, position);
        } else if (c == '/') {
            bool is_comment = text[position + 1] == '/' || text[position + 1] == '*';
            position = is_comment ? blank_comment(document, position) : position + 1;
        } else if (c == '[' || c == '{') {
            if (depth == JSON_MAX_DEPTH)
                refuse(span_at(document, position), "nested deeper than the limit of %d", JSON_MAX_DEPTH);
            opened[depth++] = position++;
        } else {
            if (depth)
                note_brackets(document, opened[--depth], position);
            blank_trailing_comma(text, position++);
        }
    }
    if (position < document->source->size)
        refuse(span_at(document, position), "this is not text; save it as UTF-8");
}

Document *document_of(Arena *arena, const SourceText *source) {
    Document *document = NEW(arena, Document);
    *document = (Document){arena, source, arena_alloc(arena, source->size + sizeof(uint64_t)), {0}};
    if (source->size)
        memcpy(document->text, source->text, source->size);
    scrub(document);
    return document;
}

bool json_split(JsonSplitter *splitter, const char *text, size_t size) {
    while (splitter->position < size) {
        char c = text[splitter->position++];
        if (splitter->in_string) {
            splitter->position += c == '\\';
            splitter->in_string = c != '"';
        } else if (c == '"') {
            splitter->in_string = true;
        } else if (c == '[' || c == '{') {
            splitter->depth++;
        } else if ((c == ']' || c == '}') && splitter->depth-- <= 1) {
            return true;
        }
    }
    return false;
}
