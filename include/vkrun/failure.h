// Failures. `fail` leaves for the nearest `attempt` of its own thread; arenas do the cleaning up.
// Allocating may fail too. So a function that C++ calls runs its body under `attempt`, and so does code that
// allocates while it holds a lock.
#pragma once

#include "vkrun/text.h"

typedef enum {
    STATUS_OK = 0,
    STATUS_MISMATCH = 1,
    STATUS_INPUT = 2,
    STATUS_DEVICE = 3,
    STATUS_RUN = 4,
    STATUS_SKIP = 77,
} Status;

typedef struct {
    const char *name, *text;
    size_t size;
    size_t lines_before; // where the text is a later piece of a stream
} SourceText;

typedef struct {
    const SourceText *source; // null for what came from the command line
    size_t offset;
} Span;
#define NOWHERE ((Span){NULL, 0})

static inline Span span_in(const SourceText *source, const char *place) {
    return (Span){source, (size_t)(place - source->text)};
}

enum { MESSAGE_SIZE = 8192, FILE_NAME_SIZE = 1024 };

typedef struct {
    Status status;
    Span span;   // as it was given, so its source may no longer exist
    size_t line; // 0 where the failure has no place
    char file[FILE_NAME_SIZE];
    char message[MESSAGE_SIZE]; // whole, with place, excerpt and final newline
} Failure;

PRINTF_LIKE(4) void failure_set(Failure *failure, Status status, Span span, const char *format, ...);
PRINTF_LIKE(2) void failure_note(Failure *failure, const char *format, ...);
// The message without its start and its final newline, for a failure whose span has no source.
const char *failure_cause(Failure *failure);
_Noreturn void fail_again(const Failure *failure);
_Noreturn PRINTF_LIKE(3) void fail(Status status, Span span, const char *format, ...);
#define refuse(span, ...) fail(STATUS_INPUT, span, __VA_ARGS__)
// Runs `body`; false, with `failure` filled in, if it failed.
bool attempt(void (*body)(void *), void *context, Failure *failure);
// Runs `body` with an arena of its own, which is freed whether or not it fails.
void with_scratch(void (*body)(Arena *scratch, void *), void *context);

// Collects candidates for a misspelt word.
typedef struct {
    const char *word, *best;
    size_t distance, offered;
    char listed[200], phrase[300];
} Suggestion;
void suggest(Suggestion *suggestion, const char *candidate);
// The end of a sentence: `; did you mean "x"?`, else the few candidates that there are, else nothing.
const char *suggestion_phrase(Suggestion *suggestion);
const char *suggestion_among(Suggestion *suggestion, const char *const *words);
