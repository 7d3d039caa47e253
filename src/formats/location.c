// The table of file formats, and telling a file's format by its name or its first bytes.
#include "internal.h"

#include <stdio.h>
#include <strings.h>

// Where several formats recognise a file, the first counts.
static const FileFormat *const formats[] = {
    &format_raw,  &format_npy, &format_npz, &format_safetensors, &format_gguf, &format_json,
    &format_text, &format_csv, &format_tsv, &format_png,         &format_hdr,  &format_jpeg,
    &format_bmp,  &format_tga, &format_pnm, &format_exr,         &format_ktx2, &format_dds,
};

static const FileFormat *format_called(const char *name, size_t length) {
    for (size_t index = 0; index < COUNT_OF(formats); index++)
        for (const char *const *known = formats[index]->names; *known; known++)
            if (strlen(*known) == length && strncasecmp(*known, name, length) == 0)
                return formats[index];
    return NULL;
}

const char *format_name(const FileFormat *format) {
    return format->names[0];
}

bool format_holds_levels(const FileFormat *format) {
    return format->kind == SOURCE_TEXTURE;
}

bool format_holds_several(const FileFormat *format) {
    return format->holds_several;
}

// Both a path and a tensor's name may hold a #. The path ends at the first one that follows the extension of
// a file of tensors, or "-"; else, with such a format as its prefix, at the last.
static const char *tensor_mark(const char *path, const FileFormat *prefix) {
    for (const char *mark = strchr(path, '#'); mark; mark = strchr(mark + 1, '#')) {
        const char *dot = memrchr(path, '.', (size_t)(mark - path));
        const FileFormat *named = dot ? format_called(dot + 1, (size_t)(mark - dot - 1)) : NULL;
        if ((!prefix || prefix->holds_several) &&
            ((named && named->holds_several) || starts_with(path, "-#")))
            return mark;
    }
    return prefix && prefix->holds_several ? strrchr(path, '#') : NULL;
}

Location source_location(Arena *arena, const char *text, const char *folder, Span span) {
    size_t length = identifier_length(text);
    const FileFormat *format = text[length] == ':' ? format_called(text, length) : NULL;
    if (!format && length && same_string(text + length, ":-")) {
        Suggestion suggestion = {.word = arena_copy(arena, text, length)};
        for (size_t index = 0; index < COUNT_OF(formats); index++)
            suggest(&suggestion, format_name(formats[index]));
        refuse(span, "there is no format \"%s\"%s", suggestion.word, suggestion_phrase(&suggestion));
    }
    const char *path = format ? text + length + 1 : text;
    const char *mark = tensor_mark(path, format);
    path = mark ? arena_copy(arena, path, (size_t)(mark - path)) : path;
    if (mark && !mark[1])
        refuse(span, "\"%s\" names no tensor after its #", text);
    if (!*path)
        refuse(span, "\"%s\" names no file; \"-\" is standard input or output", text);
    if (!format)
        format = format_called(path_extension(path), strlen(path_extension(path)));
    return (Location){format, same_string(path, "-") ? path : path_join(arena, folder, path), span,
                      mark ? mark + 1 : NULL};
}

static _Noreturn void refuse_destination(Location location) {
    char listed[200] = "";
    for (size_t index = 0, used = 0; index < COUNT_OF(formats); index++)
        if (formats[index]->write)
            used +=
                (size_t)snprintf(listed + used, sizeof listed - used, "%s, ", format_name(formats[index]));
    refuse(location.span,
           "cannot tell how to write %s: the formats are %sby extension or as a prefix such as raw:",
           location.path, listed);
}

Location destination_of(Location location) {
    if (!location.format && !*path_extension(location.path) && !location.tensor)
        location.format = &format_json;
    if (!location.format || !location.format->write)
        refuse_destination(location);
    return location;
}

bool blob_starts_with(Blob blob, const char *signature) {
    return blob.size >= strlen(signature) && memcmp(blob.data, signature, strlen(signature)) == 0;
}

const FileFormat *format_recognise(Blob start) {
    for (size_t index = 0; index < COUNT_OF(formats); index++)
        if (formats[index]->recognises && formats[index]->recognises(start))
            return formats[index];
    return &format_text;
}
