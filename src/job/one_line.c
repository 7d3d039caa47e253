// The job that `vkrun -e` stands for.
#include "reader.h"

static Json *add_member(Json *object, const char *key, JsonKind kind) {
    Json *member = &object->items[object->count++];
    *member = (Json){.kind = kind, .key = key};
    return member;
}

static Json *add_object(Arena *arena, Json *object, const char *key, size_t room) {
    Json *member = add_member(object, key, JSON_OBJECT);
    member->items = NEW_ARRAY(arena, Json, room);
    return member;
}

static void add_string(Json *object, const char *key, const char *text) {
    Json *member = add_member(object, key, JSON_STRING);
    member->text = text;
    member->count = strlen(text);
}

static void add_buffers(Json *buffers, const Settings *names) {
    EACH (name, *names)
        if (!json_get(buffers, name->name))
            add_member(buffers, name->name, JSON_OBJECT);
}

const Job *job_to_run(Arena *arena, const char *path, const Overrides *overrides) {
    if (!overrides->statements)
        return job_read(arena, path);
    // As a JSON string, the statements have the places that messages point to.
    Text *quoted = text_new(arena);
    text_json(quoted, overrides->statements);
    const Json *each = json_parse(arena, source_text_of(arena, "-e", quoted->data, quoted->size));
    Json *root = NEW(arena, Json);
    *root = (Json){.kind = JSON_OBJECT, .span = each->span, .items = NEW_ARRAY(arena, Json, 3)};
    root->items[root->count] = *each;
    root->items[root->count++].key = "each";
    Json *buffers =
        add_object(arena, root, "buffers", 1 + overrides->inputs.count + overrides->outputs.count);
    if (overrides->inputs.count == 0)
        add_string(add_object(arena, buffers, "x", 1), "file", "-");
    add_buffers(buffers, &overrides->inputs);
    add_buffers(buffers, &overrides->outputs);
    Json *parameters = add_object(arena, root, "params", overrides->parameters.count);
    EACH (setting, overrides->parameters)
        if (!json_get(parameters, setting->name))
            add_string(parameters, setting->name, setting_value(&overrides->parameters, setting->name));
    return job_of(arena, root, "");
}
