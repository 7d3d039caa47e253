// [FORMAT:]PATH, and telling a file's format.
#include "internal.h"

#include <strings.h>

static const struct {
    const char *name; // serves as prefix and as extension
    FileFormat format;
} names[] = {
    {"raw", FORMAT_RAW},  {"npy", FORMAT_NPY},  {"json", FORMAT_JSON}, {"text", FORMAT_TEXT},
    {"csv", FORMAT_CSV},  {"tsv", FORMAT_TSV},  {"png", FORMAT_PNG},   {"hdr", FORMAT_HDR},
    {"jpg", FORMAT_JPEG}, {"bmp", FORMAT_BMP},  {"tga", FORMAT_TGA},   {"pnm", FORMAT_PNM},
    {"bin", FORMAT_RAW},  {"txt", FORMAT_TEXT}, {"jpeg", FORMAT_JPEG}, {"ppm", FORMAT_PNM},
    {"pgm", FORMAT_PNM},
};

static FileFormat format_called(const char *name, size_t length) {
    for (size_t index = 0; index < COUNT_OF(names); index++)
        if (strlen(names[index].name) == length && strncasecmp(names[index].name, name, length) == 0)
            return names[index].format;
    return FORMAT_UNKNOWN;
}

const char *format_name(FileFormat format) {
    return names[format - 1].name;
}

bool format_is_picture(FileFormat format) {
    return format >= FORMAT_PNG;
}

Location source_location(Arena *arena, const char *text, const char *folder, Span span) {
    size_t length = identifier_length(text);
    FileFormat format = text[length] == ':' ? format_called(text, length) : FORMAT_UNKNOWN;
    if (!format && length && same_string(text + length, ":-")) {
        Suggestion suggestion = {.word = arena_copy(arena, text, length)};
        for (size_t index = 0; index < COUNT_OF(names); index++)
            suggest(&suggestion, names[index].name);
        refuse(span, "there is no format \"%s\"%s", suggestion.word, suggestion_phrase(&suggestion));
    }
    const char *path = format ? text + length + 1 : text;
    if (!*path)
        refuse(span, "\"%s\" names no file; \"-\" is standard input or output", text);
    if (!format)
        format = format_called(path_extension(path), strlen(path_extension(path)));
    return (Location){format, same_string(path, "-") ? path : path_join(arena, folder, path), span};
}

Location destination_of(Location location) {
    if (!location.format && !*path_extension(location.path))
        location.format = FORMAT_JSON;
    if (!location.format || location.format > FORMAT_HDR)
        refuse(location.span,
               "cannot tell how to write %s: the formats are raw (.bin), npy, json, text (.txt), csv, tsv, "
               "png and hdr, by extension or as a prefix such as raw:",
               location.path);
    return location;
}

static bool begins(Blob start, const char *signature) {
    return start.size >= strlen(signature) && memcmp(start.data, signature, strlen(signature)) == 0;
}

FileFormat format_recognise(Blob start) {
    static const struct {
        const char *bytes;
        FileFormat format;
    } signatures[] = {{"\x93NUMPY", FORMAT_NPY},  {"\x89PNG", FORMAT_PNG}, {"\xFF\xD8\xFF", FORMAT_JPEG},
                      {"#?RADIANCE", FORMAT_HDR}, {"#?RGBE", FORMAT_HDR},  {"P5\n", FORMAT_PNM},
                      {"P6\n", FORMAT_PNM},       {"P5 ", FORMAT_PNM},     {"P6 ", FORMAT_PNM},
                      {"P2\n", FORMAT_PNM},       {"P3\n", FORMAT_PNM}};
    for (size_t index = 0; index < COUNT_OF(signatures); index++)
        if (begins(start, signatures[index].bytes))
            return signatures[index].format;
    // A header row may start with BM too, but holds no zero byte.
    if (begins(start, "BM") && memchr(start.data, 0, MIN(start.size, 18)))
        return FORMAT_BMP;
    size_t position = byte_order_mark_size(start.data, start.size);
    while (position < start.size && is_space((char)start.data[position]))
        position++;
    return position < start.size && (start.data[position] == '[' || start.data[position] == '{')
               ? FORMAT_JSON
               : FORMAT_TEXT;
}
