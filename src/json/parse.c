// cJSON judges the syntax and decodes strings. It knows no comments, places or exact digits, and needs some
// 90 bytes a number, so the text is scrubbed before, walked beside cJSON's tree after, and long arrays are
// kept from it until their items are wanted.
#include "vkrun/json.h"

#include <cJSON.h>
#include <string.h>

enum { LONG_ARRAY = 256, PLAIN_MEMBERS = 8 };

typedef struct JsonDocument {
    Arena *arena;
    const SourceText *source;
    char *text; // the source without comments and trailing commas, at the same offsets
} Document;

typedef struct {
    size_t open, close, count;
} Brackets;

// One value's stretch of the document.
typedef struct {
    Document *document;
    Arena *arena;
    size_t position;
    LIST(Brackets) long_arrays;
    size_t next_long_array;
} Parser;

static Span span_at(const Document *document, size_t offset) {
    return (Span){document->source, offset};
}

static size_t skip_space(const char *text, size_t position) {
    while (is_space(text[position]))
        position++;
    return position;
}

// A number or a literal runs up to the next white space or punctuation.
static size_t skip_token(const char *text, size_t position) {
    static const bool ends[UINT8_MAX + 1] = {
        ['\0'] = true, ['\t'] = true, ['\n'] = true, ['\r'] = true, [' '] = true, ['"'] = true,
        [','] = true,  [':'] = true,  ['['] = true,  [']'] = true,  ['{'] = true, ['}'] = true};
    while (!ends[(uint8_t)text[position]])
        position++;
    return position;
}

static size_t skip_string(const Document *document, size_t open) {
    const char *text = document->text;
    size_t position = open + 1;
    for (; text[position] != '"'; position++) {
        if (!text[position])
            refuse(span_at(document, open), "this string has no closing quote");
        if (text[position] == '\\' && starts_with(text + position, "\\u0000"))
            refuse(span_at(document, position), "a string cannot hold \\u0000");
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

static void scrub(Document *document) {
    char *text = document->text;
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
            if (++depth > JSON_MAX_DEPTH)
                refuse(span_at(document, position), "nested deeper than the limit of %d", JSON_MAX_DEPTH);
            position++;
        } else {
            depth -= depth > 0;
            blank_trailing_comma(text, position++);
        }
    }
    if (position < document->source->size)
        refuse(span_at(document, position), "this is not text; save it as UTF-8");
}

static size_t count_commas(const char *text, size_t size) {
    size_t count = 0;
    for (size_t index = 0; index < size; index++)
        count += text[index] == ',';
    return count;
}

// Finds the end and length of the array or object at `open`, and notes the outermost long arrays in it.
// One that is never closed ends with the text, and is left for cJSON to refuse.
static Brackets measure(const Document *document, size_t open, Parser *notes) {
    const char *text = document->text;
    size_t notes_before = notes ? notes->long_arrays.count : 0;
    size_t position = skip_space(text, open + 1);
    Brackets brackets = {.open = open, .count = text[position] != ']'};
    for (char c = text[position]; c && c != ']' && c != '}'; c = text[position]) {
        if (c == '"') {
            position = skip_string(document, position);
        } else if (c == '[' || c == '{') {
            position = measure(document, position, notes).close;
            position += text[position] != '\0';
        } else {
            size_t plain = strcspn(text + position, "\"[]{}");
            brackets.count += count_commas(text + position, plain);
            position += plain;
        }
    }
    brackets.close = position;
    if (notes && text[open] == '[' && text[position] == ']' && brackets.count >= LONG_ARRAY) {
        notes->long_arrays.count = notes_before;
        *APPEND(notes->arena, notes->long_arrays) = brackets;
    }
    return brackets;
}

static bool is_non_finite(const char *text) {
    return starts_with(text, "NaN") || starts_with(text, "Infinity") || starts_with(text, "-Infinity");
}

static inline bool starts_number(const char *text) {
    return is_digit(*text) || (*text == '-' && is_digit(text[1])) || is_non_finite(text);
}

// Numbers are read from their digits later, so cJSON sees each as 0. That also lets through the NaN and
// Infinity that Python writes, and numbers longer than cJSON takes.
static void copy_for_cjson(const Document *document, size_t position, size_t end, Text *out) {
    const char *text = document->text;
    while (position < end) {
        size_t next = text[position] == '"' ? skip_string(document, position)
                                            : MAX(skip_token(text, position), position + 1);
        text_append(out, text + position, next - position);
        if (starts_number(text + position)) {
            char *copy = out->data + out->size - (next - position);
            memset(copy, ' ', next - position);
            *copy = '0';
        }
        position = next;
    }
}

static _Noreturn void refuse_syntax(const Document *document, size_t position) {
    const char *text = document->text;
    // cJSON points one past the start of a key that is not a string.
    if (position && text[position - 1] != '"' && !is_space(text[position - 1]) &&
        !strchr("[]{},:", text[position - 1]) && text[position] && !strchr(",]}", text[position]))
        position--;
    position = skip_space(text, position);
    const char *cause = "check the commas, colons, brackets and quotes before this point";
    if (!text[position])
        cause = "the text ends too early";
    else if (text[position] == '\'' || (uint8_t)text[position] == 0xE2)
        cause = "strings take plain double quotes";
    else if (text[position] == '\\')
        cause = "a backslash is written \\\\, and paths take /";
    else if (identifier_length(text + position))
        cause = "keys, names and expressions take double quotes";
    refuse(span_at(document, position), "this is not valid JSON: %s", cause);
}

static void delete_tree(void *tree) {
    cJSON_Delete(tree);
}

static const cJSON *parse_with_cjson(Parser *parser, Arena *scratch, size_t end) {
    Text *text = text_new(scratch);
    size_t position = parser->position;
    EACH (array, parser->long_arrays) {
        copy_for_cjson(parser->document, position, array->open + 1, text);
        position = array->close;
    }
    copy_for_cjson(parser->document, position, end, text);
    const char *stop = NULL;
    cJSON *tree = cJSON_ParseWithOpts(text_string(text), &stop, true);
    if (tree) {
        arena_defer(scratch, delete_tree, tree);
        return tree;
    }
    position = parser->position + (size_t)(stop - text->data);
    EACH (array, parser->long_arrays)
        if (position > array->open)
            position += array->close - array->open - 1;
    refuse_syntax(parser->document, MIN(position, parser->document->source->size));
}

static Json unparsed_array(Document *document, Brackets brackets) {
    return (Json){.kind = JSON_ARRAY,
                  .count = brackets.count,
                  .span = span_at(document, brackets.open),
                  .document = document};
}

static Json token_at(const Document *document, JsonKind kind, size_t position) {
    return (Json){.kind = kind,
                  .count = skip_token(document->text, position) - position,
                  .text = document->text + position,
                  .span = span_at(document, position)};
}

// Passes white space and the one comma, colon or bracket after it. cJSON takes control characters for space.
static void pass_punctuation(Parser *parser) {
    const char *text = parser->document->text;
    parser->position += strcspn(text + parser->position, ",:[]{}") + 1;
    while (text[parser->position] && (uint8_t)text[parser->position] <= ' ')
        parser->position++;
}

static Json convert(Parser *parser, const cJSON *node);

static Json convert_container(Parser *parser, const cJSON *node) {
    Json json = {.kind = cJSON_IsArray(node) ? JSON_ARRAY : JSON_OBJECT,
                 .count = (size_t)cJSON_GetArraySize(node),
                 .span = span_at(parser->document, parser->position)};
    json.items = NEW_ARRAY(parser->arena, Json, json.count);
    Map keys = {0};
    Json *item = json.items;
    pass_punctuation(parser);
    for (const cJSON *child = node->child; child; child = child->next, item++) {
        Span key_span = span_at(parser->document, parser->position);
        if (child->string) {
            if (map_find(&keys, child->string))
                refuse(key_span, "the key \"%s\" is given twice", child->string);
            map_set(parser->arena, &keys, child->string, child);
            parser->position = skip_string(parser->document, parser->position);
            pass_punctuation(parser);
        }
        *item = convert(parser, child);
        item->key = child->string ? arena_strdup(parser->arena, child->string) : NULL;
        item->key_span = key_span;
        if (child->next)
            pass_punctuation(parser);
    }
    pass_punctuation(parser);
    return json;
}

static Json convert(Parser *parser, const cJSON *node) {
    Document *document = parser->document;
    size_t start = parser->position;
    if (parser->next_long_array < parser->long_arrays.count &&
        parser->long_arrays.items[parser->next_long_array].open == start) {
        Brackets brackets = parser->long_arrays.items[parser->next_long_array++];
        parser->position = brackets.close + 1;
        return unparsed_array(document, brackets);
    }
    if (cJSON_IsArray(node) || cJSON_IsObject(node))
        return convert_container(parser, node);
    if (cJSON_IsString(node)) {
        parser->position = skip_string(document, start);
        return (Json){.kind = JSON_STRING,
                      .count = strlen(node->valuestring),
                      .text = arena_strdup(parser->arena, node->valuestring),
                      .span = span_at(document, start)};
    }
    JsonKind literal = cJSON_IsBool(node) ? JSON_BOOL : JSON_NULL;
    Json json = token_at(document, cJSON_IsNumber(node) ? JSON_NUMBER : literal, start);
    parser->position += json.count;
    return json;
}

// Parses the value at `*position` and moves past it.
static Json parse_value(Document *document, Arena *arena, size_t *position) {
    Parser parser = {.document = document, .arena = arena, .position = *position};
    const char *text = document->text;
    char first = text[*position];
    if (first == '[' || first == '{')
        *position = MIN(measure(document, *position, &parser).close + 1, document->source->size);
    else
        *position = first == '"' ? skip_string(document, *position) : skip_token(text, *position);
    Arena *scratch = arena_new(arena);
    Json json = convert(&parser, parse_with_cjson(&parser, scratch, *position));
    arena_reset(scratch);
    return json;
}

const Json *json_parse(Arena *arena, const SourceText *source) {
    Document *document = NEW(arena, Document);
    *document = (Document){arena, source, arena_copy(arena, source->text, source->size)};
    scrub(document);
    size_t position = skip_space(document->text, 0);
    if (!document->text[position])
        refuse(span_at(document, position), "there is no JSON here: the text is empty");
    Json *json = NEW(arena, Json);
    *json = parse_value(document, arena, &position);
    position = skip_space(document->text, position);
    if (document->text[position])
        refuse(span_at(document, position), "there is more text after the end of the JSON value");
    return json;
}

// False for anything but a number, or a list, which is left unparsed.
static inline bool read_plain_value(Document *document, size_t *position, Json *value) {
    if (starts_number(document->text + *position)) {
        size_t start = *position;
        *position = skip_token(document->text, start);
        *value = (Json){.kind = JSON_NUMBER,
                        .count = *position - start,
                        .text = document->text + start,
                        .span = {document->source, start}};
        return true;
    }
    if (document->text[*position] != '[')
        return false;
    Brackets brackets = measure(document, *position, NULL);
    if (document->text[brackets.close] != ']')
        refuse_syntax(document, brackets.close);
    *value = unparsed_array(document, brackets);
    *position = brackets.close + 1;
    return true;
}

static bool read_plain_member(Document *document, Arena *arena, size_t *position, Json *object) {
    const char *text = document->text;
    size_t key = skip_space(text, *position + 1);
    size_t length = text[key] == '"' ? identifier_length(text + key + 1) : 0;
    if (!length || text[key + 1 + length] != '"' || text[key + 2 + length] != ':')
        return false;
    const char *name = arena_copy(arena, text + key + 1, length);
    Json *member = &object->items[object->count];
    *position = skip_space(text, key + 3 + length);
    if (json_get(object, name) || !read_plain_value(document, position, member))
        return false;
    member->key = name;
    member->key_span = span_at(document, key);
    object->count++;
    *position = skip_space(text, *position);
    return true;
}

// The elements of a long array of structs are read several times faster without cJSON, which still gets
// every object that is out of the ordinary, or wrong.
static bool read_plain_object(Document *document, Arena *arena, size_t *start, Json *object) {
    size_t position = *start;
    if (document->text[position] != '{')
        return false;
    *object = (Json){.kind = JSON_OBJECT,
                     .span = span_at(document, position),
                     .items = NEW_ARRAY(arena, Json, PLAIN_MEMBERS)};
    do
        if (object->count == PLAIN_MEMBERS || !read_plain_member(document, arena, &position, object))
            return false;
    while (document->text[position] == ',');
    *start = document->text[position] == '}' ? position + 1 : *start;
    return document->text[position] == '}';
}

// Parses the item of an unparsed array that follows the bracket or comma at `*position`.
static inline void next_item(const Json *array, Arena *arena, size_t index, size_t *position, Json *item) {
    Document *document = array->document;
    *position = skip_space(document->text, *position + 1);
    if (!read_plain_value(document, position, item) && !read_plain_object(document, arena, position, item))
        *item = parse_value(document, arena, position);
    *position = skip_space(document->text, *position);
    if (document->text[*position] != (index + 1 < array->count ? ',' : ']'))
        refuse_syntax(document, *position);
}

const Json *json_at(const Json *container, size_t index) {
    if (!container || container->kind < JSON_ARRAY || index >= container->count)
        return NULL;
    if (!container->items) {
        Arena *arena = container->document->arena;
        Json *items = NEW_ARRAY(arena, Json, container->count);
        size_t position = container->span.offset;
        for (size_t next = 0; next < container->count; next++)
            next_item(container, arena, next, &position, &items[next]);
        ((Json *)container)->items = items;
    }
    return &container->items[index];
}

Json json_peek(const Json *array) {
    if (array->count == 0)
        return (Json){.kind = JSON_NULL};
    if (array->items)
        return array->items[0];
    size_t position = array->span.offset;
    Json item;
    next_item(array, array->document->arena, 0, &position, &item);
    return item;
}

void json_stream(const Json *array, void (*visit)(void *, const Json *, size_t), void *context) {
    Arena *scratch = NULL;
    size_t position = array->span.offset;
    for (size_t index = 0; index < array->count; index++) {
        if (array->items) {
            visit(context, &array->items[index], index);
            continue;
        }
        const char *next = array->document->text + skip_space(array->document->text, position + 1);
        if (!scratch && *next != '[' && !starts_number(next))
            scratch = arena_new(array->document->arena);
        Json item;
        next_item(array, scratch, index, &position, &item);
        visit(context, &item, index);
        if (scratch)
            arena_reset(scratch);
    }
}

static void words_in(const char *text, size_t size, void (*visit)(void *, const char *, size_t),
                     void *context) {
    for (const char *end = text + size; text < end; text++) {
        size_t length = identifier_length(text);
        if (length)
            visit(context, text, length);
        while (is_word_character(*text))
            text++;
    }
}

void json_words(const Json *json, void (*visit)(void *, const char *, size_t), void *context) {
    if (json_is(json, JSON_STRING)) {
        words_in(json->text, json->count, visit, context);
    } else if (json_is(json, JSON_ARRAY) && !json->items) {
        const char *text = json->document->text + json->span.offset;
        size_t size = measure(json->document, json->span.offset, NULL).close - json->span.offset;
        if (memchr(text, '"', size))
            words_in(text, size, visit, context);
    } else {
        JSON_EACH (item, json)
            json_words(item, visit, context);
    }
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
