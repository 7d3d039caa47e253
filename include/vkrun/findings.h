// What the simulator is asked for and what it finds, as plain data that threads may share.
#pragma once

#include "vkrun/text.h"

typedef enum { CHECK_RACE, CHECK_BARRIER, CHECK_BOUNDS, CHECK_UNINITIALIZED, CHECK_UNDEFINED } Check;
extern const char *const check_names[];

// Findings that the job accepts.
typedef struct {
    Check check;
    const char *file; // as the job spells it; null for anywhere
    uint32_t line;    // 0 for any
} Suppression;
typedef LIST(Suppression) Suppressions;

// Where the lines of a shader's inline source stand in its job.
typedef struct {
    const char *name, *file; // that the shader's debug information gives it, and of the job; null for a file
    uint32_t first;          // of the source as a whole
    LIST(uint32_t) lines;    // for each line of the source; 0 for one that vkrun has written around it
} InlineLines;

typedef struct {
    Check check;
    const char *file;
    size_t line;         // 0 in SPIR-V without lines
    const char *message; // whole, with its place and a final newline
} Finding;
typedef LIST(Finding) Findings;

// How many invocations ran a line, or took one of the ways on from a branch in it.
typedef struct {
    const char *file;
    uint32_t line;
    uint32_t branch; // counts from 1 within the line; 0 for the line itself
    uint32_t target;
    uint64_t count;
} CoverageCount;
typedef LIST(CoverageCount) Coverage;

// The last to write a scalar.
typedef struct {
    const char *text;  // "written at ... by invocation ..."
    uint64_t dispatch; // counts the job's dispatches from 1; 0 if it is no longer known
    uint64_t invocation[3];
} Writer;

// Which invocation to trace, and where the trace goes.
typedef struct {
    uint64_t invocation[3]; // global
    uint64_t dispatch;      // as a Writer has it; 0 for any
    const char *step;       // its name or number; null for any
    uint64_t offset; // with a dispatch: turns of a loop that write this byte of a resource are not folded
    bool as_json;    // then the text is a list's items, each after a comma
    Text *text;      // nothing is traced while it is null
    bool *was_found; // is set if a dispatch had the invocation
} TraceRequest;
