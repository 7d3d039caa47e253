#include "vkrun/failure.h"

#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { EXCERPT_REACH = 70 };

typedef struct Handler {
    jmp_buf exit;
    Failure *failure;
    struct Handler *outer;
} Handler;

static _Thread_local Handler *handler;

static void append_formatted(Failure *failure, const char *format, va_list arguments) {
    size_t used = strlen(failure->message);
    // The last bytes stay free for the newline that ends even a cut message.
    if (used + 2 < sizeof failure->message)
        vsnprintf(failure->message + used, sizeof failure->message - used - 1, format, arguments);
}

static void end_line(Failure *failure) {
    size_t used = strlen(failure->message);
    if (used == 0 || failure->message[used - 1] != '\n')
        memcpy(failure->message + used, "\n", 2);
}

void failure_note(Failure *failure, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append_formatted(failure, format, arguments);
    va_end(arguments);
    end_line(failure);
}

static bool continues_character(char byte) {
    return (byte & 0xC0) == 0x80;
}

static size_t count_characters(const char *from, const char *to) {
    size_t count = 0;
    for (; from < to; from++)
        count += !continues_character(*from);
    return count;
}

static const char *find_line(Span span, size_t *number) {
    const char *text = span.source->text;
    const char *start = text;
    *number = span.source->lines_before + 1;
    for (const char *c = text; c < text + span.offset; c++) {
        bool lone_return = *c == '\r' && (c + 1 == text + span.source->size || c[1] != '\n');
        if (*c == '\n' || lone_return) {
            ++*number;
            start = c + 1;
        }
    }
    return start;
}

// A generated job is one long line, so only the neighbourhood of the place is shown.
static void add_excerpt(Failure *failure, Span span, const char *line) {
    const char *place = span.source->text + span.offset;
    const char *end = span.source->text + MIN(span.source->size, span.offset + EXCERPT_REACH);
    const char *from = place - line > EXCERPT_REACH ? place - EXCERPT_REACH : line;
    while (from < place && continues_character(*from))
        from++;
    char shown[2 * EXCERPT_REACH + 1];
    size_t size = 0;
    for (const char *c = from; c < end && *c != '\n' && *c != '\r'; c++)
        shown[size++] = (char)((uint8_t)*c < ' ' ? ' ' : *c);
    shown[size] = '\0';
    for (size_t index = 0; index < size; index += MAX(utf8_length(shown + index), 1))
        if (utf8_length(shown + index) == 0)
            shown[index] = '?';
    failure_note(failure, "  %s\n  %*s^", shown, (int)count_characters(from, place), "");
}

static void set_formatted(Failure *failure, Status status, Span span, const char *format, va_list arguments) {
    const char *severity = status == STATUS_SKIP ? "skipped" : "error";
    const char *line = NULL;
    failure->status = status;
    failure->span = span;
    failure->line = 0;
    snprintf(failure->file, sizeof failure->file, "%s", span.source ? span.source->name : "");
    if (span.source) {
        span.offset = MIN(span.offset, span.source->size);
        line = find_line(span, &failure->line);
        snprintf(failure->message, sizeof failure->message, "%s:%zu:%zu: %s: ", failure->file, failure->line,
                 count_characters(line, span.source->text + span.offset) + 1, severity);
    } else {
        snprintf(failure->message, sizeof failure->message, "vkrun: %s: ", severity);
    }
    append_formatted(failure, format, arguments);
    end_line(failure);
    if (line)
        add_excerpt(failure, span, line);
}

void failure_set(Failure *failure, Status status, Span span, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    set_formatted(failure, status, span, format, arguments);
    va_end(arguments);
}

const char *failure_cause(Failure *failure) {
    failure->message[strlen(failure->message) - 1] = '\0';
    return strchr(failure->message + strlen("vkrun: "), ' ') + 1;
}

void fail_again(const Failure *failure) {
    if (!handler) {
        fputs(failure->message, stderr);
        _exit((int)failure->status);
    }
    if (handler->failure != failure)
        *handler->failure = *failure;
    longjmp(handler->exit, 1);
}

void fail(Status status, Span span, const char *format, ...) {
    Failure failure;
    va_list arguments;
    va_start(arguments, format);
    set_formatted(&failure, status, span, format, arguments);
    va_end(arguments);
    fail_again(&failure);
}

bool attempt(void (*body)(void *), void *context, Failure *failure) {
    Handler here = {.failure = failure, .outer = handler};
    handler = &here;
    if (setjmp(here.exit) != 0) {
        handler = here.outer;
        return false;
    }
    body(context);
    handler = here.outer;
    return true;
}

typedef struct {
    void (*body)(Arena *, void *);
    Arena *arena;
    void *context;
} ScratchCall;

static void call_with_scratch(void *argument) {
    const ScratchCall *call = argument;
    call->body(call->arena, call->context);
}

void with_scratch(void (*body)(Arena *, void *), void *context) {
    ScratchCall call = {body, arena_new(NULL), context};
    Failure failure;
    bool succeeded = attempt(call_with_scratch, &call, &failure);
    arena_free(call.arena);
    if (!succeeded)
        fail_again(&failure);
}
