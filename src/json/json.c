// Looking into a parsed JSON tree.
#include "internal.h"

// Up to so many members, comparing their keys is quicker than hashing one.
enum { FEW_MEMBERS = 12 };

typedef struct JsonIndex {
    const Json *items; // that it was made for; a copy of the object may have got others since
    size_t count;
    Map members;
} JsonIndex;

const Json *json_string_of(Arena *arena, const char *text, Span span) {
    Json *json = NEW(arena, Json);
    *json = (Json){.kind = JSON_STRING, .count = strlen(text), .text = text, .span = span, .key_span = span};
    return json;
}

const Json *json_after(const Json *container, const Json *item) {
    assert(container);
    return json_at(container, (size_t)(item - container->items) + 1);
}

const Json *index_members(Arena *arena, Json *object) {
    JsonIndex *index = object->count > FEW_MEMBERS ? NEW(arena, JsonIndex) : NULL;
    object->index = NULL;
    for (const Json *member = object->items; member < object->items + object->count; member++) {
        if (index ? map_find(&index->members, member->key) != NULL : json_get(object, member->key) != member)
            return member;
        if (index)
            map_set(arena, &index->members, member->key, member);
    }
    if (index)
        *index = (JsonIndex){object->items, object->count, index->members};
    object->index = index;
    return NULL;
}

const Json *json_get(const Json *object, const char *key) {
    if (!json_is(object, JSON_OBJECT) || !key)
        return NULL;
    if (object->index && object->index->items == object->items && object->index->count == object->count)
        return map_find(&object->index->members, key);
    for (size_t index = 0; index < object->count; index++)
        if (*object->items[index].key == *key && strcmp(object->items[index].key, key) == 0)
            return &object->items[index];
    return NULL;
}

size_t json_loose_count(const Json *json) {
    return json_is(json, JSON_ARRAY) ? json->count : json != NULL;
}

const Json *json_loose_at(const Json *json, size_t index) {
    if (json_is(json, JSON_ARRAY))
        return json_at(json, index);
    return index == 0 ? json : NULL;
}

const Json *json_filter(Arena *arena, const Json *object, bool (*keeps)(const Json *, const void *),
                        const void *context) {
    Json *kept = arena_copy(arena, object, sizeof *object);
    kept->items = NEW_ARRAY(arena, Json, object->count);
    kept->count = 0;
    JSON_EACH (member, object)
        if (keeps(member, context))
            kept->items[kept->count++] = *member;
    if (kept->kind == JSON_OBJECT)
        index_members(arena, kept);
    return kept;
}

const Json *json_merge(Arena *arena, const Json *base, const Json *over) {
    if (!base || !over)
        return base ? base : over;
    Json *merged = arena_copy(arena, over, sizeof *over);
    merged->items = NEW_ARRAY(arena, Json, base->count + over->count);
    merged->count = 0;
    JSON_EACH (member, base)
        if (!json_get(over, member->key))
            merged->items[merged->count++] = *member;
    JSON_EACH (member, over)
        merged->items[merged->count++] = *member;
    index_members(arena, merged);
    return merged;
}

static bool skip_some_digits(const char **at, const char *end) {
    const char *start = *at;
    while (*at < end && is_digit(**at))
        ++*at;
    return *at > start;
}

static bool skip_one_of(const char **at, const char *end, const char *characters) {
    bool found = *at < end && strchr(characters, **at);
    *at += found;
    return found;
}

bool json_is_plain_number(const char *text, size_t size) {
    const char *end = text + size;
    skip_one_of(&text, end, "-");
    if ((!skip_one_of(&text, end, "0") && !skip_some_digits(&text, end)) ||
        (skip_one_of(&text, end, ".") && !skip_some_digits(&text, end)))
        return false;
    if (!skip_one_of(&text, end, "eE"))
        return text == end;
    skip_one_of(&text, end, "+-");
    return skip_some_digits(&text, end) && text == end;
}

void json_write(Text *text, const Json *json) {
    if (json->kind == JSON_STRING) {
        text_json(text, json->text);
    } else if (json->kind < JSON_ARRAY) {
        const char *quote =
            json->kind == JSON_NUMBER && !json_is_plain_number(json->text, json->count) ? "\"" : "";
        text_printf(text, "%s%.*s%s", quote, (int)json->count, json->text, quote);
    } else {
        text_char(text, json->kind == JSON_ARRAY ? '[' : '{');
        JSON_EACH (item, json) {
            text_add(text, item == json->items ? "" : ", ");
            if (item->key) {
                text_json(text, item->key);
                text_add(text, ": ");
            }
            json_write(text, item);
        }
        text_char(text, json->kind == JSON_ARRAY ? ']' : '}');
    }
}

const char *json_kind_name(JsonKind kind) {
    static const char *const names[] = {"null",     "true or false", "a number",
                                        "a string", "a list",        "an object"};
    return names[kind];
}

const Json *json_expect(const Json *json, JsonKind kind) {
    if (json && json->kind != kind && json->key)
        refuse(json->span, "\"%s\" takes %s, not %s", json->key, json_kind_name(kind),
               json_kind_name(json->kind));
    if (json && json->kind != kind)
        refuse(json->span, "expected %s, not %s", json_kind_name(kind), json_kind_name(json->kind));
    return json;
}

const char *json_string(const Json *json) {
    return json ? json_expect(json, JSON_STRING)->text : NULL;
}

bool json_bool(const Json *json) {
    return json && *json_expect(json, JSON_BOOL)->text == 't';
}

int json_choice(const Json *json, const char *const *choices) {
    int index = word_index(choices, json_string(json));
    if (index < 0)
        refuse(json->span, "\"%s\" is not a choice here%s", json->text,
               suggestion_among(&(Suggestion){.word = json->text}, choices));
    return index;
}

void json_check_keys(const Json *object, const char *owner, const char *const *const *key_lists) {
    if (object && object->kind != JSON_OBJECT)
        refuse(object->span, "%s is an object, not %s", owner, json_kind_name(object->kind));
    JSON_EACH (member, object) {
        bool known = false;
        for (const char *const *const *keys = key_lists; *keys && !known; keys++)
            known = word_index(*keys, member->key) >= 0;
        if (known)
            continue;
        Suggestion suggestion = {.word = member->key};
        for (const char *const *const *keys = key_lists; *keys; keys++)
            for (const char *const *key = *keys; *key; key++)
                suggest(&suggestion, *key);
        refuse(member->key_span, "%s has no key \"%s\"%s", owner, member->key,
               suggestion_phrase(&suggestion));
    }
}
