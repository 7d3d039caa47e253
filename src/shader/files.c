// Each shader and include is read once for a job.
#include "internal.h"

#include <errno.h>
#include <inttypes.h>

const ShaderFile *shader_file(ShaderFiles *files, const char *path) {
    ShaderFile *file = map_find(&files->by_path, path);
    if (file)
        return file;
    file = NEW(files->arena, ShaderFile);
    file->path = arena_strdup(files->arena, path);
    Blob read = {0};
    file->error = file_try_read(files->arena, path, SHADER_MAX_BYTES, &read) ? 0 : errno;
    if (file->error == ETIME)
        fail(STATUS_RUN, NOWHERE, "cannot read %s: nothing came from it within the timeout",
             path_label(path));
    // A large file is mapped, and the mapping would show a later edit.
    file->bytes = (Blob){.data = arena_copy(files->arena, read.data, read.size), .size = read.size};
    file->content = hash_bytes(file->bytes.data, file->bytes.size);
    map_set(files->arena, &files->by_path, file->path, file);
    return file;
}

bool shader_file_is_absent(const ShaderFile *file) {
    return file->error == ENOENT || file->error == ENOTDIR || file->error == EISDIR;
}

const char *shader_file_problem(Arena *arena, const ShaderFile *file, bool must_be_text) {
    const char *label = path_label(file->path);
    if (file->error == EFBIG)
        return arena_printf(arena, "%s is larger than the limit of %" PRIu64 " MiB", label,
                            SHADER_MAX_BYTES / MIB);
    if (file->error)
        return arena_printf(arena, "cannot read %s: %s", label, strerror(file->error));
    if (must_be_text && memchr(file->bytes.data, 0, file->bytes.size))
        return arena_printf(arena, "%s is not text; save it as UTF-8", label);
    return NULL;
}
