// The items of long arrays, read one at a time from the text.
#include "internal.h"

// A value inside the last item. Its places count from the end of the number before it, or from the item's
// start.
typedef struct {
    Json *json;
    size_t offset, key_offset;
    const char *before; // for a number: the text since the last one, without the white space at its ends
    size_t before_size;
} Part;

typedef struct {
    LongArray *array;
    Arena *arena; // holds `last` and `parts`
    size_t position;
    Json number, last;
    bool last_has_strings;
    LIST(Part) parts; // empty if `last` cannot stand for another item
    Part ending;      // what follows its last number
} Reader;

LongArray *long_array_at(const Document *document, size_t open) {
    return map_get(&document->long_arrays, &open, sizeof open);
}

static size_t size_without_space(const char *text, size_t size) {
    while (size && is_space(text[size - 1]))
        size--;
    return size;
}

// False if the value holds a long array.
static bool list_parts(Reader *reader, Json *json, size_t *start) {
    const char *text = reader->array->document->text;
    Part part = {json, json->span.offset - *start, json->key_span.offset - *start, text + *start, 0};
    if (json->kind == JSON_NUMBER) {
        part.before_size = size_without_space(part.before, part.offset);
        *start = skip_space(text, json->span.offset + json->count);
    }
    *APPEND(reader->arena, reader->parts) = part;
    reader->last_has_strings |=
        json->kind == JSON_STRING || (json->long_array && json->long_array->has_strings);
    bool is_whole = !json->long_array;
    for (size_t index = 0; !json->long_array && json->kind >= JSON_ARRAY && index < json->count; index++)
        is_whole &= list_parts(reader, &json->items[index], start);
    return is_whole;
}

static void parse_item(Reader *reader) {
    size_t start = reader->position;
    arena_reset(reader->arena);
    reader->parts = (__typeof__(reader->parts)){0};
    reader->last_has_strings = false;
    reader->last = parse_value(reader->array->document, reader->arena, &reader->position);
    reader->last.key_span = reader->last.span;
    if (!list_parts(reader, &reader->last, &start))
        reader->parts.count = 0;
    reader->ending =
        (Part){.before = reader->array->document->text + start, .before_size = reader->position - start};
}

// The zero at the end of the text ends the comparison.
static inline bool follows(const char *text, const Part *part) {
    for (size_t index = 0; index < part->before_size; index++)
        if (text[index] != part->before[index])
            return false;
    return true;
}

// If the next item has the text of the last one but for its numbers, cJSON has judged it already. This turns
// the last item into it.
static bool repeat_item(Reader *reader) {
    const char *text = reader->array->document->text;
    size_t start = reader->position;
    EACH (part, reader->parts) {
        Json *json = part->json;
        json->span.offset = start + part->offset;
        json->key_span.offset = start + part->key_offset;
        if (json->kind != JSON_NUMBER)
            continue;
        if (!follows(text + start, part))
            return false;
        json->span.offset = skip_space(text, start + part->before_size);
        json->text = text + json->span.offset;
        json->count = number_length(json->text);
        if (json->count == 0)
            return false;
        start = skip_space(text, json->span.offset + json->count);
    }
    if (!reader->parts.count || !follows(text + start, &reader->ending))
        return false;
    reader->position = start + reader->ending.before_size;
    return true;
}

// Reads the item after the bracket or comma at the reader's position, and moves to the next comma or bracket.
static inline const Json *next_item(Reader *reader) {
    const char *text = reader->array->document->text;
    size_t start = skip_space(text, reader->position + 1);
    size_t length = text[start] == '[' || text[start] == '{' ? 0 : number_length(text + start);
    const Json *item = length ? &reader->number : &reader->last;
    reader->position = start + length;
    reader->number.span.offset = reader->number.key_span.offset = start;
    reader->number.text = text + start;
    reader->number.count = length;
    if (!length && !repeat_item(reader))
        parse_item(reader);
    reader->position = skip_space(text, reader->position);
    if (text[reader->position] != ',' && reader->position != reader->array->close)
        refuse_syntax(reader->array->document, reader->position);
    return item;
}

static Reader reader_of(LongArray *array, Arena *arena) {
    Span span = span_at(array->document, array->open);
    return (Reader){array, arena, array->open, .number = {JSON_NUMBER, .span = span, .key_span = span}};
}

// Counts the numbers that the items start with, and stops at the comma or bracket after the last.
static size_t pass_numbers(const char *text, size_t *position) {
    size_t count = 0;
    for (size_t at = *position; text[at] != ']'; *position = at, count++) {
        at = skip_space(text, at + 1);
        size_t length = number_length(text + at);
        at = skip_space(text, at + length);
        if (!length || (text[at] != ',' && text[at] != ']'))
            break;
    }
    return count;
}

static void check_items(Arena *scratch, void *context) {
    LongArray *array = context;
    Reader reader = reader_of(array, scratch);
    if (skip_space(array->document->text, array->open + 1) == array->close)
        return;
    array->count = pass_numbers(array->document->text, &reader.position);
    array->has_only_numbers = reader.position == array->close;
    for (; reader.position < array->close; array->count++) {
        next_item(&reader);
        array->has_strings |= reader.last_has_strings;
    }
}

Json long_array_value(LongArray *array) {
    if (!array->is_checked) {
        with_scratch(check_items, array);
        array->is_checked = true;
    }
    return (Json){.kind = JSON_ARRAY,
                  .count = array->count,
                  .span = span_at(array->document, array->open),
                  .long_array = array};
}

// Like next_item, for an item that lasts as long as the document.
static Json lasting_item(LongArray *array, size_t *position) {
    Document *document = array->document;
    *position = skip_space(document->text, *position + 1);
    Json item = {JSON_NUMBER, number_length(document->text + *position), document->text + *position,
                 .span = span_at(document, *position)};
    *position += item.count;
    item = item.count ? item : parse_value(document, document->arena, position);
    item.key_span = item.span;
    *position = skip_space(document->text, *position);
    return item;
}

const Json *json_at(const Json *container, size_t index) {
    if (!container || container->kind < JSON_ARRAY || index >= container->count)
        return NULL;
    if (!container->items) {
        Json *items = NEW_ARRAY(container->long_array->document->arena, Json, container->count);
        size_t position = container->long_array->open;
        for (size_t next = 0; next < container->count; next++)
            items[next] = lasting_item(container->long_array, &position);
        ((Json *)container)->items = items;
    }
    return &container->items[index];
}

Json json_peek(const Json *array) {
    if (array->count == 0)
        return (Json){.kind = JSON_NULL};
    if (array->items)
        return array->items[0];
    size_t position = array->long_array->open;
    return lasting_item(array->long_array, &position);
}

bool json_starts_with_list(const Json *array) {
    if (array->items || !array->count)
        return array->count && array->items->kind == JSON_ARRAY;
    const char *text = array->long_array->document->text;
    return text[skip_space(text, array->long_array->open + 1)] == '[';
}

const char *json_long_numbers(const Json *array, size_t *size) {
    const LongArray *numbers = array->long_array;
    *size = numbers && numbers->has_only_numbers ? numbers->close - numbers->open - 1 : 0;
    return *size ? numbers->document->text + numbers->open + 1 : NULL;
}

typedef struct {
    LongArray *array;
    void (*visit)(void *, const Json *, size_t);
    void *context;
} Visit;

static void visit_items(Arena *scratch, void *context) {
    Visit visit = *(Visit *)context;
    Reader reader = reader_of(visit.array, scratch);
    for (size_t index = 0; index < visit.array->count; index++)
        visit.visit(visit.context, next_item(&reader), index);
}

void json_stream(const Json *array, void (*visit)(void *, const Json *, size_t), void *context) {
    if (!array->items && array->count)
        with_scratch(visit_items, &(Visit){array->long_array, visit, context});
    else
        for (size_t index = 0; index < array->count; index++)
            visit(context, &array->items[index], index);
}

typedef struct {
    void (*visit)(void *, const Json *);
    void *context;
} StringVisit;

static void visit_strings(void *context, const Json *json, size_t index) {
    (void)index;
    const StringVisit *strings = context;
    if (json->kind == JSON_STRING)
        strings->visit(strings->context, json);
    else if (json->kind >= JSON_ARRAY && (!json->long_array || json->long_array->has_strings))
        json_stream(json, visit_strings, context);
}

void json_strings(const Json *json, void (*visit)(void *, const Json *), void *context) {
    if (json)
        visit_strings(&(StringVisit){visit, context}, json, 0);
}
