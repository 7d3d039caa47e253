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

static const char *resolve_folder(Arena *arena, const char *path) {
    char resolved[PATH_MAX];
    const char *folder = path_folder(arena, path);
    if (realpath(*folder ? folder : ".", resolved))
        return path_join(arena, resolved, last_part(path));
    return strlen(folder) < strlen(path) && *folder
               ? path_join(arena, resolve_folder(arena, folder), last_part(path))
               : path;
}

// Links are followed by hand because realpath gives up on one whose target is still to be written.
const char *path_identity(Arena *arena, const char *path) {
    for (int links = 0; links < MOST_LINKS && !path_is_stdout(path); links++) {
        char target[PATH_MAX];
        ssize_t size = readlink(path, target, sizeof target);
        if (size <= 0)
            break;
        path = path_join(arena, path_folder(arena, path), arena_copy(arena, target, (size_t)size));
    }
    return path_is_stdout(path) ? "-" : resolve_folder(arena, path);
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
