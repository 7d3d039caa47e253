// `extends`: lays a job's JSON over that of the files that it names. Every value keeps its place in its own
// file.
#include "reader.h"

enum { MOST_NESTED_BASES = 64 };

typedef struct {
    Reader *reader;
    Map bases; // by identity: what a file comes to, or `&in_progress`
    int depth;
} Inheritance;

static const Json in_progress;

static bool keeps_all(const Json *member, const void *unused) {
    (void)member, (void)unused;
    return true;
}

// Under `bind` and `defines`, null is a value unless there is a key to remove.
static bool takes_null(const Json *object) {
    return same_string(object->key, "bind") || same_string(object->key, "defines");
}

// The base's keys keep their order, since that of resources is the order of the output.
static const Json *merge(Arena *arena, const Json *base, const Json *over) {
    if (!base || base->kind != JSON_OBJECT || over->kind != JSON_OBJECT)
        return over;
    Json merged = *over;
    merged.items = NEW_ARRAY(arena, Json, base->count + over->count);
    merged.count = 0;
    JSON_EACH (member, base) {
        const Json *own = json_get(over, member->key);
        if (!json_is(own, JSON_NULL))
            merged.items[merged.count++] = own ? *merge(arena, member, own) : *member;
    }
    JSON_EACH (member, over)
        if (!json_get(base, member->key) && (member->kind != JSON_NULL || takes_null(over)))
            merged.items[merged.count++] = *member;
    return json_filter(arena, &merged, keeps_all, NULL);
}

static bool is_inherited(const Json *member, const void *unused) {
    (void)unused;
    return !same_string(member->key, "extends") && !same_string(member->key, "abstract");
}

static const Json *with_bases(Inheritance *inheritance, const Json *root, const char *folder);

static const Json *base_named(Inheritance *inheritance, const Json *name, const char *folder) {
    Reader *reader = inheritance->reader;
    Arena *arena = reader->arena;
    const char *path = path_join(arena, folder, json_string(name));
    const char *base_folder = path_folder(arena, path);
    // A file that is linked from two folders is two bases, since its paths start in each.
    const char *identity = arena_printf(arena, "%s\n%s", path_identity(arena, path),
                                        path_identity(arena, path_join(arena, base_folder, ".")));
    const Json *base = map_find(&inheritance->bases, identity);
    if (base == &in_progress)
        refuse(name->span, "%s extends itself", path);
    if (base)
        return base;
    if (++inheritance->depth > MOST_NESTED_BASES)
        refuse(name->span, "\"extends\" is nested deeper than the limit of %d", MOST_NESTED_BASES);
    map_set(arena, &inheritance->bases, identity, &in_progress);
    *APPEND(arena, reader->job->files) = (JobFile){
        JOB_FILE_BASE,
        {arena_copy(arena, &(Template){.span = name->span, .text = name->text}, sizeof(Template)), folder}};
    const Json *root = json_parse(arena, source_text_read(arena, path, JOB_MAX_BYTES, name->span));
    if (root->kind != JSON_OBJECT)
        refuse(root->span, "a job is an object, not %s", json_kind_name(root->kind));
    *map_slot(arena, &reader->folders, (const void *)&root->span.source, sizeof(void *)) =
        arena_strdup(arena, base_folder);
    base = with_bases(inheritance, root, base_folder);
    map_set(arena, &inheritance->bases, identity, base);
    inheritance->depth--;
    return base;
}

static const Json *with_bases(Inheritance *inheritance, const Json *root, const char *folder) {
    Arena *arena = inheritance->reader->arena;
    const Json *names = json_get(root, "extends");
    const Json *merged = NULL;
    for (size_t index = 0; index < json_loose_count(names); index++)
        merged = merge(arena, merged, base_named(inheritance, json_loose_at(names, index), folder));
    return merge(arena, merged, json_filter(arena, root, is_inherited, NULL));
}

const Json *read_bases(Reader *reader, const Json *root) {
    return json_get(root, "extends") ? with_bases(&(Inheritance){.reader = reader}, root, reader->folder)
                                     : root;
}

const char *folder_of(const Reader *reader, const Json *json) {
    const char *folder = map_get(&reader->folders, (const void *)&json->span.source, sizeof(void *));
    return folder ? folder : reader->folder;
}
