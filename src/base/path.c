#include "vkrun/file.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

const char *path_folder(Arena *arena, const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? arena_copy(arena, path, MAX((size_t)(slash - path), 1)) : "";
}

const char *path_join(Arena *arena, const char *folder, const char *path) {
    if (!*folder || *path == '/')
        return path;
    return arena_printf(arena, "%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", path);
}

static const char *last_part(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_extension(const char *path) {
    const char *dot = strrchr(last_part(path), '.');
    return dot ? dot + 1 : "";
}

// Goes part by part, because realpath gives up on a folder or a link's target that is still to be made.
static const char *resolve(Arena *arena, const char *path, int *links_left) {
    char found[PATH_MAX];
    if (!*path)
        return getcwd(found, sizeof found) ? arena_strdup(arena, found) : ".";
    if (same_string(path, "/") || strlen(path) >= PATH_MAX || (*path == '/' && path_is_stdout(path)))
        return path;
    const char *folder = resolve(arena, path_folder(arena, path), links_left);
    const char *name = last_part(path);
    if (!*name || same_string(name, "."))
        return folder;
    if (same_string(name, ".."))
        return path_folder(arena, folder);
    path = path_join(arena, folder, name);
    ssize_t size = *links_left && !path_is_stdout(path) ? readlink(path, found, sizeof found) : 0;
    if (size <= 0)
        return path;
    --*links_left;
    return resolve(arena, path_join(arena, folder, arena_copy(arena, found, (size_t)size)), links_left);
}

const char *path_identity(Arena *arena, const char *path) {
    int links_left = MOST_LINKS;
    if (!path_is_stdout(path))
        path = resolve(arena, path, &links_left);
    return path_is_stdout(path) ? "-" : path;
}

bool path_is_stdin(const char *path) {
    return word_index((const char *const[]){"-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0", NULL}, path) >=
           0;
}

bool path_is_stdout(const char *path) {
    return word_index((const char *const[]){"-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1", NULL},
                      path) >= 0;
}

const char *path_label(const char *path) {
    return path_is_stdin(path) ? "<stdin>" : path;
}
