// The kinds of value that keys take: names, expressions, paths and sources.
#include "reader.h"

const char *const source_keys[] = {"data", "file", "fill", "random", NULL};

bool check_at_most_one(const Json *object, const char *const *keys) {
    const Json *first = NULL;
    JSON_EACH (member, object) {
        if (word_index(keys, member->key) < 0)
            continue;
        if (first)
            refuse(member->key_span, "\"%s\" and \"%s\" exclude each other; give one of them", first->key,
                   member->key);
        first = member;
    }
    return first != NULL;
}

void claim_name(Reader *reader, const Json *member, const char *what) {
    if (!is_identifier(member->key))
        refuse(member->key_span,
               "\"%s\" cannot name %s: a name is letters, digits and _, and does not start with a digit",
               member->key, what);
    const char *earlier = map_find(&reader->names, member->key);
    if (earlier && !same_string(earlier, what))
        refuse(member->key_span, "\"%s\" is already the name of %s", member->key, earlier);
    map_set(reader->arena, &reader->names, member->key, what);
}

Name read_name(const Json *json) {
    return json ? (Name){json_string(json), json->span} : (Name){0};
}

static void note_dependencies(Reader *reader, const Dependencies *dependencies, Need need) {
    EACH (dependency, *dependencies) {
        if (dependency->kind != ON_VALUE)
            *APPEND(reader->arena, reader->job->mentions) = *dependency;
        if (dependency->kind != ON_VALUE || need != FIXED)
            continue;
        if (reader->reads_defaults)
            map_set(reader->arena, &reader->fixing_names, dependency->name, reader);
        for (const OpenLoop *loop = reader->loops; loop; loop = loop->outer)
            loop->step->is_unrolled |= same_string(loop->step->index.text, dependency->name);
    }
}

const Expr *note_expr(Reader *reader, const Expr *expr, Need need) {
    reader->found.count = 0;
    expr_dependencies(reader->arena, expr, &reader->found);
    note_dependencies(reader, &reader->found, need);
    return expr;
}

const Expr *read_expr(Reader *reader, const Json *json, Need need) {
    return json ? note_expr(reader, expr_parse(reader->arena, json), need) : NULL;
}

ExprList read_list(Reader *reader, const Json *json, Need need) {
    if (!json)
        return (ExprList){0};
    ExprList list = {NEW_ARRAY(reader->arena, const Expr *, json_loose_count(json)), json_loose_count(json),
                     json->span};
    for (size_t index = 0; index < list.count; index++)
        list.items[index] = read_expr(reader, json_loose_at(json, index), need);
    return list;
}

const Template *read_template(Reader *reader, const Json *json) {
    const Template *template = template_parse(reader->arena, json);
    reader->found.count = 0;
    template_dependencies(reader->arena, template, &reader->found);
    note_dependencies(reader, &reader->found, FIXED);
    return template;
}

Path read_path(Reader *reader, const Json *json) {
    return json ? (Path){read_template(reader, json), folder_of(reader, json)} : (Path){0};
}

Path read_file(Reader *reader, const Json *json, JobFileRole role) {
    Path path = read_path(reader, json);
    if (json)
        *APPEND(reader->arena, reader->job->files) = (JobFile){role, path};
    return path;
}

const char *path_text(Arena *arena, Path path, const Scope *scope) {
    return path_join(arena, path.folder, template_text(arena, path.template, scope));
}

Location path_location(Arena *arena, Path path, const Scope *scope) {
    return source_location(arena, template_text(arena, path.template, scope), path.folder,
                           path.template->span);
}

const Json *read_values(Reader *reader, const Json *json, Dependencies *dependencies) {
    const Json *values = values_parse(reader->arena, json);
    values_dependencies(reader->arena, values, dependencies);
    note_dependencies(reader, dependencies, EACH_TURN);
    return values;
}

JobSource read_source(Reader *reader, const Json *keys, JobFileRole role) {
    static const struct {
        const char *key;
        SourceKind kind;
    } kinds[] = {{"data", SOURCE_DATA}, {"fill", SOURCE_FILL}, {"random", SOURCE_RANDOM}};
    check_at_most_one(keys, source_keys);
    json_expect(json_get(keys, "random"), JSON_OBJECT);
    JobSource source = {.kind = SOURCE_ZERO, .file = read_file(reader, json_get(keys, "file"), role)};
    for (size_t index = 0; index < COUNT_OF(kinds); index++) {
        const Json *values = json_get(keys, kinds[index].key);
        if (values) {
            source.kind = kinds[index].kind;
            source.values = read_values(reader, values, &source.dependencies);
        }
    }
    return source;
}
