// The compiler's errors, pointed at the real file and line.
#include "hlsl.h"

#include <stdlib.h>

enum { MOST_SHOWN = 10 };

typedef struct {
    const char *file, *text;
    size_t line; // 0 if none is given
} Message;

// A line reads "FILE:LINE: error: TEXT" or "FILE: error: TEXT".
static bool parse_message(char *line, Message *message) {
    static const char separator[] = ": error: ";
    char *end = strstr(line, separator);
    if (!end || strstr(line, "compilation terminated"))
        return false;
    *end = '\0';
    *message = (Message){line, end + strlen(separator), 0};
    char *colon = strrchr(line, ':');
    if (colon && is_digit(colon[1])) {
        *colon = '\0';
        message->line = strtoul(colon + 1, NULL, 10);
    }
    message->text += starts_with(message->text, "'' : ") ? strlen("'' : ") : 0;
    message->text += strspn(message->text, " ");
    return true;
}

// glslang gives no column, but starts most messages with the token in quotes.
static Span at_token(Span line, const char *line_end, const Message *message) {
    const char *start = line.source->text + line.offset;
    const char *close = *message->text == '\'' ? strchr(message->text + 1, '\'') : NULL;
    size_t length = close ? (size_t)(close - message->text - 1) : 0;
    for (const char *at = start;
         length && (at = memmem(at, (size_t)(line_end - at), message->text + 1, length)); at++)
        if (at == start || !is_word_character(at[-1]) || !is_word_character(*at))
            return span_in(line.source, at);
    while (start < line_end && is_space(*start))
        start++;
    return span_in(line.source, start);
}

static Span span_in_file(const SourceText *source, const Message *message) {
    const char *start = source->text;
    const char *end = source->text + source->size;
    const char *newline = memchr(start, '\n', source->size);
    for (size_t line = 1; newline && line < message->line; line++) {
        start = newline + 1;
        newline = memchr(start, '\n', (size_t)(end - start));
    }
    return at_token(span_in(source, start), newline ? newline : end, message);
}

static Span span_in_job(Arena *arena, const Json *source, const Message *message) {
    SourceLines lines = inline_source_lines(arena, source);
    const SourceLine *line =
        message->line && message->line <= lines.count ? &lines.items[message->line - 1] : NULL;
    if (!line || !line->span.source)
        return source->span;
    return at_token(line->span, line->span.source->text + line->span.offset + line->size, message);
}

static Span span_of(const Translation *translation, const Message *message) {
    if (same_string(message->file, INLINE_NAME))
        return span_in_job(translation->arena, translation->request->source, message);
    if (same_string(message->file, translation->source->name))
        return span_in_file(translation->source, message);
    const ShaderFile *file = message->line ? shader_file(translation->files, message->file) : NULL;
    if (!file || file->error)
        return translation->request->span;
    return span_in_file(source_text_of(translation->arena, file->path, file->bytes.data, file->bytes.size),
                        message);
}

void refuse_compilation(const Translation *translation, const char *messages) {
    Arena *arena = translation->arena;
    const ShaderRequest *request = translation->request;
    Failure all;
    Failure one;
    size_t shown = 0;
    char *rest = NULL;
    for (char *line = strtok_r(arena_strdup(arena, messages), "\n", &rest); line && shown < MOST_SHOWN;
         line = strtok_r(NULL, "\n", &rest)) {
        Message message;
        if (!parse_message(line, &message))
            continue;
        message.text = hlsl_explain(arena, message.text);
        bool is_inline = same_string(message.file, INLINE_NAME) && message.line &&
                         json_loose_at(request->source, 0) && json_loose_at(request->source, 0)->span.source;
        failure_set(shown ? &one : &all, STATUS_INPUT, span_of(translation, &message), "%s%s", message.text,
                    is_inline ? arena_printf(arena, " (line %zu of the source)", message.line) : "");
        if (shown++)
            failure_note(&all, "%s", one.message);
    }
    if (!shown)
        refuse(request->span, "%s does not compile: %s", request_name(request), messages);
    // An extension that is only enabled draws a warning, and the errors come where it is used.
    static const char unsupported[] = "extension not supported: ";
    const char *extension = strstr(messages, unsupported);
    if (extension)
        failure_note(&all, "  the built-in compiler lacks %.*s%s",
                     (int)identifier_length(extension + strlen(unsupported)), extension + strlen(unsupported),
                     toolchain_advice);
    if (translation->advice)
        failure_note(&all, "  %s", translation->advice);
    fail_again(&all);
}
