// Where the lines of an inline source stand in the job. It lies there as strings, in which a line ends with
// the two characters \n.
#include "internal.h"

static void split_string(Arena *arena, const Json *string, SourceLines *lines) {
    const SourceText *job = string->span.source;
    const char *start = job ? job->text + string->span.offset + 1 : NULL;
    // A line that vkrun has written, or taken from the command line, has no place.
    if (!job || start[-1] != '"') {
        for (const char *c = string->text; c; c = strchr(c, '\n'), c = c ? c + 1 : NULL)
            *APPEND(arena, *lines) = (SourceLine){string->span, 0};
        return;
    }
    for (const char *c = start;; c += *c == '\\' ? 2 : 1) {
        if (*c != '"' && !starts_with(c, "\\n"))
            continue;
        *APPEND(arena, *lines) = (SourceLine){span_in(job, start), (size_t)(c - start)};
        if (*c == '"')
            return;
        start = c + 2;
    }
}

SourceLines inline_source_lines(Arena *arena, const Json *source) {
    SourceLines lines = {0};
    for (size_t index = 0; index < json_loose_count(source); index++)
        split_string(arena, json_loose_at(source, index), &lines);
    return lines;
}

// Counts on from the last place if it can, as lines mostly follow each other.
static uint32_t line_number(Span span, Span *last, size_t *number) {
    if (span.source != last->source || span.offset < last->offset) {
        *last = (Span){span.source, 0};
        *number = span.source->lines_before + 1;
    }
    for (; last->offset < span.offset; last->offset++)
        *number += span.source->text[last->offset] == '\n';
    return (uint32_t)*number;
}

InlineLines inline_lines_of(Arena *arena, const Json *source) {
    Span last = NOWHERE;
    size_t number = 0;
    if (!source || !source->span.source)
        return (InlineLines){0};
    InlineLines result = {
        INLINE_NAME, source->span.source->name, line_number(source->span, &last, &number), {0}};
    SourceLines lines = inline_source_lines(arena, source);
    EACH (line, lines)
        *APPEND(arena, result.lines) =
            line->span.source == source->span.source ? line_number(line->span, &last, &number) : 0;
    return result;
}
