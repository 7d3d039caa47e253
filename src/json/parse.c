// One value through cJSON.
#include "internal.h"

#include <cJSON.h>
#include <pthread.h>

typedef struct {
    Document *document;
    Arena *arena;
    size_t position;
    LIST(LongArray *) long_arrays; // that cJSON sees as empty
    size_t next_long_array;
} Parser;

// A number or a literal runs up to the next white space or punctuation.
static const char token_ends[] = " \t\n\v\f\r\",:[]{}";

static size_t skip_token(const char *text, size_t position) {
    return position + strcspn(text + position, token_ends);
}

static bool is_control(char c) {
    return c && (uint8_t)c < ' ' && !is_space(c);
}

static bool starts_like_number(const char *text) {
    return is_digit(text[*text == '-' || *text == '+' || *text == '.']);
}

// Numbers are read from their digits later, so cJSON sees each as 0. It would take the good start of a bad
// number, and control characters for white space, so it gets a character that it refuses in their place.
static size_t copy_token(const char *text, size_t position, Text *out) {
    size_t length = skip_token(text, position) - position;
    char *copy = memcpy(text_reserve(out, length), text + position, length);
    out->size += length;
    if (number_length(text + position) == length) {
        memset(copy, ' ', length);
        *copy = '0';
        return position + length;
    }
    for (size_t index = 0; index < length; index++)
        if (is_control(copy[index]) || (index == 0 && (*copy == '-' || is_digit(*copy))))
            copy[index] = '?';
    return position + length;
}

// Copies the value at the parser's position, and gives its end. One that is never closed ends with the text.
static size_t copy_for_cjson(Parser *parser, Arena *scratch, Text *out) {
    const char *text = parser->document->text;
    size_t position = parser->position;
    int depth = 0;
    do {
        char c = text[position];
        if (c == '"') {
            size_t end = skip_string(parser->document, position);
            text_append(out, text + position, end - position);
            position = end;
        } else if (is_space(c) || strchr(",:[]{}", c)) {
            LongArray *array = c == '[' ? long_array_at(parser->document, position) : NULL;
            if (array)
                *APPEND(scratch, parser->long_arrays) = array;
            depth += (c == '[' || c == '{') - (c == ']' || c == '}');
            text_char(out, c);
            position = array ? array->close : position + 1;
        } else {
            position = copy_token(text, position, out);
        }
    } while (depth > 0 && text[position]);
    return position;
}

void refuse_syntax(const Document *document, size_t position) {
    const char *text = document->text;
    // cJSON may point into a word, as it does for a key that is not a string.
    if (!strchr(",]}", text[position]) && !is_space(text[position]))
        while (position && !strchr(token_ends, text[position - 1]))
            position--;
    position = skip_space(text, position);
    size_t length = skip_token(text, position) - position;
    if (starts_like_number(text + position) && number_length(text + position) != length)
        refuse(span_at(document, position), "this is not valid JSON: %.*s is not a number%s",
               (int)MIN(length, 80), text + position,
               is_digit(text[position]) || text[position] == '-' ? "" : "; start it with a digit");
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

// cJSON's hooks are the whole process's, and its trees last only as long as one thread's scratch arena. If
// memory runs out, the failure leaves through cJSON, which then holds nothing else.
static _Thread_local Arena *tree_arena;

static void *allocate_node(size_t size) {
    return arena_alloc(tree_arena, size);
}

static void leave_node(void *node) {
    (void)node;
}

static void set_hooks(void) {
    cJSON_InitHooks(&(cJSON_Hooks){allocate_node, leave_node});
}

static const cJSON *parse_with_cjson(const Parser *parser, Arena *scratch, Text *copy) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_hooks);
    tree_arena = scratch;
    const char *stop = NULL;
    cJSON *tree = cJSON_ParseWithOpts(text_string(copy), &stop, true);
    size_t position = parser->position + (size_t)(stop - copy->data);
    // cJSON passes over a byte-order mark, which only the start of a file may have.
    if (byte_order_mark_size(copy->data, copy->size))
        refuse_syntax(parser->document, parser->position);
    if (tree)
        return tree;
    EACH (array, parser->long_arrays)
        if (position > (*array)->open)
            position += (*array)->close - (*array)->open - 1;
    refuse_syntax(parser->document, MIN(position, parser->document->source->size));
}

// Passes one comma, colon or bracket, and the white space around it.
static void pass_punctuation(Parser *parser) {
    const char *text = parser->document->text;
    parser->position = skip_space(text, skip_space(text, parser->position) + 1);
}

static Json convert(Parser *parser, const cJSON *node);

static Json convert_container(Parser *parser, const cJSON *node) {
    Json json = {.kind = cJSON_IsArray(node) ? JSON_ARRAY : JSON_OBJECT,
                 .count = (size_t)cJSON_GetArraySize(node),
                 .span = span_at(parser->document, parser->position)};
    json.items = NEW_ARRAY(parser->arena, Json, json.count);
    Json *item = json.items;
    pass_punctuation(parser);
    for (const cJSON *child = node->child; child; child = child->next, item++) {
        Span key_span = span_at(parser->document, parser->position);
        if (child->string) {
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
    const Json *repeated = json.kind == JSON_OBJECT ? index_members(parser->arena, &json) : NULL;
    if (repeated)
        refuse(repeated->key_span, "the key \"%s\" is given twice", repeated->key);
    return json;
}

static Json convert(Parser *parser, const cJSON *node) {
    Document *document = parser->document;
    size_t start = parser->position;
    if (parser->next_long_array < parser->long_arrays.count &&
        parser->long_arrays.items[parser->next_long_array]->open == start) {
        LongArray *array = parser->long_arrays.items[parser->next_long_array++];
        parser->position = array->close + 1;
        return long_array_value(array);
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
    parser->position = skip_token(document->text, start);
    return (Json){.kind = cJSON_IsNumber(node) ? JSON_NUMBER : literal,
                  .count = parser->position - start,
                  .text = document->text + start,
                  .span = span_at(document, start)};
}

typedef struct {
    Parser parser;
    size_t end;
    Json value;
} Parse;

static void parse_in(Arena *scratch, void *context) {
    Parse *parse = context;
    Text *copy = text_new(scratch);
    parse->end = copy_for_cjson(&parse->parser, scratch, copy);
    parse->value = convert(&parse->parser, parse_with_cjson(&parse->parser, scratch, copy));
}

Json parse_value(Document *document, Arena *arena, size_t *position) {
    Parse parse = {.parser = {.document = document, .arena = arena, .position = *position}};
    with_scratch(parse_in, &parse);
    *position = parse.end;
    return parse.value;
}

const Json *json_parse(Arena *arena, const SourceText *source) {
    Document *document = document_of(arena, source);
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
