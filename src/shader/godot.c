// Godot keeps the stages of a shader in one file, each after a line such as #[compute], and puts a variant's
// macros where a line says VERSION_DEFINES. A job's defines need no such place.
#include "internal.h"

static bool line_is(const char *line, const char *words) {
    line += strspn(line, " \t");
    if (!starts_with(line, words))
        return false;
    line += strlen(words);
    line += strspn(line, " \t\r");
    return *line == '\n' || !*line || starts_with(line, "//");
}

static bool starts_section(const char *line) {
    return starts_with(line + strspn(line, " \t"), "#[");
}

static char *next_line(const char *line) {
    return (char *)line + strcspn(line, "\n") + (line[strcspn(line, "\n")] != '\0');
}

static bool has_sections(const char *text) {
    for (; *text && !starts_with(text + strspn(text, " \t"), "#version"); text = next_line(text))
        if (starts_section(text))
            return true;
    return false;
}

const SourceText *without_godot_sections(Arena *arena, const SourceText *source) {
    if (!has_sections(source->text))
        return source;
    char *text = arena_copy(arena, source->text, source->size);
    bool in_compute = false;
    bool has_compute = false;
    for (char *line = text; *line; line = next_line(line)) {
        bool is_header = starts_section(line);
        in_compute = is_header ? line_is(line, "#[compute]") : in_compute;
        has_compute |= in_compute;
        if (is_header || !in_compute || line_is(line, "#VERSION_DEFINES") || line_is(line, "VERSION_DEFINES"))
            memset(line, ' ', strcspn(line, "\r\n"));
    }
    if (!has_compute)
        refuse((Span){source, 0}, "this shader for Godot has no section #[compute]");
    return source_text_of(arena, source->name, text, source->size);
}
