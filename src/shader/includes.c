// Finding includes, and #pragma once, which glslang does not know.
//
// Only the preprocessor can tell a directive from a comment or a branch that is left out. So the pragma
// becomes the definition of a macro, and each later inclusion goes through a guard that tests it.
#include "hlsl.h"

#include <inttypes.h>

#define GUARD_NAME "<once>"

// A file as the compiler gets it.
typedef struct Prepared {
    SourceText text;
    const char *macro; // null unless it has the pragma
    const char *problem;
} Prepared;

static const char *skip_blanks(const char *at) {
    return at + strspn(at, " \t");
}

// Gives the end of "pragma once", if that is what follows the # at `hash`; else null.
static const char *end_of_pragma(const char *text, const char *hash) {
    const char *before = hash;
    while (before > text && (before[-1] == ' ' || before[-1] == '\t'))
        before--;
    const char *word = skip_blanks(hash + 1);
    if ((before > text && !strchr("\n\r/", before[-1])) || !starts_with(word, "pragma"))
        return NULL;
    const char *once = skip_blanks(word + strlen("pragma"));
    bool matches =
        is_space(once[-1]) && starts_with(once, "once") && !is_word_character(once[strlen("once")]);
    return matches ? once + strlen("once") : NULL;
}

static const char *macro_for(Includes *includes, const char *path) {
    Arena *arena = includes->translation->arena;
    const char *identity = path_identity(arena, path);
    if (!map_find(&includes->once, identity))
        map_set(arena, &includes->once, identity,
                arena_printf(arena, "VKRUN_ONCE_%zu", includes->once.count));
    return map_find(&includes->once, identity);
}

static Prepared prepare(Includes *includes, const SourceText *source) {
    Prepared prepared = {.text = *source};
    Text *changed = text_new(includes->translation->arena);
    const char *copied = source->text;
    for (const char *hash = strchr(copied, '#'); hash; hash = strchr(hash + 1, '#')) {
        const char *end = end_of_pragma(source->text, hash);
        if (!end)
            continue;
        prepared.macro = macro_for(includes, source->name);
        text_append(changed, copied, (size_t)(hash - copied));
        text_printf(changed, "#define %s", prepared.macro);
        copied = end;
    }
    if (prepared.macro) {
        text_add(changed, copied);
        prepared.text =
            (SourceText){.name = source->name, .text = text_string(changed), .size = changed->size};
    }
    if (includes->hidden_literals)
        prepared.text =
            hlsl_hide_literals(includes->translation->arena, prepared.text, includes->hidden_literals);
    return prepared;
}

// Gives whether the file was met before, in this run.
static bool meet(Includes *includes, const Prepared *prepared) {
    bool was_met = prepared->macro && map_find(&includes->seen, prepared->macro);
    if (prepared->macro)
        map_set(includes->translation->arena, &includes->seen, prepared->macro, includes);
    return was_met;
}

SourceText includes_begin(Includes *includes) {
    Prepared main = prepare(includes, includes->translation->glslang_source);
    includes->count = includes->bytes = 0;
    includes->seen = (Map){0};
    includes->unreadable = NULL;
    meet(includes, &main);
    return main.text;
}

// A file that is not there matters to the cache too: if it appears, it hides one in a later folder.
static const Prepared *try_folder(Includes *includes, const char *folder, const char *name) {
    Translation *translation = includes->translation;
    Arena *arena = translation->arena;
    const char *path = path_join(arena, folder, name);
    const ShaderFile *file = shader_file(translation->files, same_string(path, "-") ? "./-" : path);
    if (map_find(&includes->dependencies, file->path))
        return map_find(&includes->prepared, file->path);
    map_set(arena, &includes->dependencies, file->path, file);
    *APPEND(arena, translation->compiled.dependencies) =
        (FileDependency){file->path, !file->error, file->content};
    if (shader_file_is_absent(file))
        return NULL;
    Prepared *prepared = NEW(arena, Prepared);
    prepared->problem = shader_file_problem(arena, file, true);
    if (!prepared->problem)
        *prepared = prepare(includes, source_text_of(arena, file->path, file->bytes.data, file->bytes.size));
    map_set(arena, &includes->prepared, file->path, prepared);
    return prepared;
}

static const Prepared *search(Includes *includes, const char *name, bool is_quoted, const char *from) {
    const ShaderRequest *request = includes->translation->request;
    const char *own_folder =
        same_string(from, INLINE_NAME) ? request->folder : path_folder(includes->translation->arena, from);
    const Prepared *found = is_quoted ? try_folder(includes, own_folder, name) : NULL;
    for (size_t index = 0; !found && index < request->include_dirs.count; index++)
        found = try_folder(includes, request->include_dirs.items[index], name);
    return found || is_quoted ? found : try_folder(includes, own_folder, name);
}

static const SourceText *guard_of(Includes *includes, const Prepared *prepared) {
    Arena *arena = includes->translation->arena;
    const char *text = arena_printf(arena, "#ifndef %s\n#include \"again\"\n#endif\n", prepared->macro);
    includes->behind_guard = &prepared->text;
    return source_text_of(arena, GUARD_NAME, text, strlen(text));
}

static const SourceText *find(Includes *includes, const char *name, bool is_quoted, const char *from,
                              const char **problem) {
    if (same_string(from, GUARD_NAME))
        return includes->behind_guard;
    includes->count++;
    // When an include in quotes fails, glslang asks again as if it were in angle brackets.
    const Prepared *found =
        includes->unreadable ? includes->unreadable : search(includes, name, is_quoted, from);
    includes->unreadable = found && found->problem ? found : NULL;
    *problem = found ? found->problem : "not found beside the including file, nor in \"include_dirs\" or -I";
    if (*problem)
        return NULL;
    return meet(includes, found) ? guard_of(includes, found) : &found->text;
}

SourceText includes_find(void *context, const Include *include) {
    Includes *includes = context;
    Arena *arena = includes->translation->arena;
    const char *problem = NULL;
    const SourceText *text =
        find(includes, arena_strdup(arena, include->name), include->is_quoted, include->from, &problem);
    includes->bytes += text ? text->size : 0;
    if (include->depth > SHADER_MAX_INCLUDE_DEPTH || includes->count > SHADER_MAX_INCLUDES)
        problem = arena_printf(arena, "more than %d includes deep or %d in all; does a file include itself?",
                               SHADER_MAX_INCLUDE_DEPTH, SHADER_MAX_INCLUDES);
    else if (includes->bytes > SHADER_MAX_BYTES)
        problem = arena_printf(
            arena, "the includes add up to more than %" PRIu64 " MiB; a header with #pragma once counts once",
            SHADER_MAX_BYTES / MIB);
    if (problem)
        return (SourceText){.text = problem, .size = strlen(problem)};
    assert(text);
    return *text;
}
