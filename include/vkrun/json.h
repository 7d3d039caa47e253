// JSON with comments and trailing commas, as a tree that keeps each value's place and exact digits.
// A text is judged whole when it is parsed. Threads may share a tree, but json_at and json_peek add to a long
// array and to the arena that it was parsed into, so only that arena's thread may call them on one.
#pragma once

#include "vkrun/failure.h"

enum { JSON_MAX_DEPTH = 256 };

typedef enum { JSON_NULL, JSON_BOOL, JSON_NUMBER, JSON_STRING, JSON_ARRAY, JSON_OBJECT } JsonKind;

typedef struct Json {
    JsonKind kind;
    size_t count;     // items of an array or object; bytes of `text`
    const char *text; // a string's content; a number's or literal's spelling, which has no terminator
    const char *key;  // in an object
    Span span, key_span;
    struct Json *items; // use json_at: long arrays are parsed on demand
    struct JsonLongArray *long_array;
    const struct JsonIndex *index; // of an object with many members
    const struct Expr *expression; // a string as a tree, for whoever parses it; json_parse leaves it null
} Json;

const Json *json_parse(Arena *arena, const SourceText *source);
const Json *json_string_of(Arena *arena, const char *text, Span span);

const Json *json_at(const Json *container, size_t index);
#define JSON_EACH(item, container)                                                                           \
    for (const Json *(item) = json_at(container, 0); (item); (item) = json_after(container, item))
const Json *json_after(const Json *container, const Json *item);
// The member of that name; null if there is none, or if `object` is null or not an object.
const Json *json_get(const Json *object, const char *key);
static inline bool json_is(const Json *json, JsonKind kind) {
    return json && json->kind == kind;
}
// A list's items, or a single value standing for a list of one.
size_t json_loose_count(const Json *json);
const Json *json_loose_at(const Json *json, size_t index);
const Json *json_filter(Arena *arena, const Json *object, bool (*keeps)(const Json *member, const void *),
                        const void *context);
// The members of `base`, with those of `over` added or in their place. Either may be null.
const Json *json_merge(Arena *arena, const Json *base, const Json *over);

// An array's first item, or null, without parsing the rest.
Json json_peek(const Json *array);
bool json_starts_with_list(const Json *array);
// What stands between the brackets of a long array that holds only numbers, without comments; else null.
const char *json_long_numbers(const Json *array, size_t *size);
// Visits an array's items in constant memory. An item lasts only for its call.
void json_stream(const Json *array, void (*visit)(void *, const Json *item, size_t index), void *context);
// Visits every string inside `json`, which may be null, but no key. One in a long array lasts only for its
// call.
void json_strings(const Json *json, void (*visit)(void *, const Json *string), void *context);
// Finds where the first array or object of a growing text ends. Start zeroed.
typedef struct {
    size_t position, depth;
    bool in_string;
} JsonSplitter;
bool json_split(JsonSplitter *splitter, const char *text, size_t size);
// Whether every JSON reader takes these digits.
bool json_is_plain_number(const char *text, size_t size);
void json_write(Text *text, const Json *json);

// These refuse a value of another kind, naming its key.
const Json *json_expect(const Json *json, JsonKind kind);
const char *json_string(const Json *json);
bool json_bool(const Json *json);
// The position of a string in a null-terminated list.
int json_choice(const Json *json, const char *const *choices);
const char *json_kind_name(JsonKind kind);
// Refuses members whose keys are in none of the lists; both levels end with null.
void json_check_keys(const Json *object, const char *owner, const char *const *const *key_lists);
#define KEY_LISTS(...) ((const char *const *const[]){__VA_ARGS__, NULL})
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
