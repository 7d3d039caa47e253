// What the two halves of the tracer share: trace.c decides what is shown, and trace_text.c how.
#pragma once

#include "machine.h"

// A loop that the traced invocation is in.
typedef struct {
    uint32_t header, last_block;
    uint64_t turn;           // from 1
    size_t starts[2];        // in the text: of the turn before this one, and of this one
    bool is_pinned[2];       // whether each holds something that must be shown
    size_t fold_start;       // of the note on the turns that were folded last, which ends at starts[0]
    uint64_t folded, pinned; // turns: in that note, and that were kept for what they hold
} TracedLoop;

struct Tracer {
    Arena *arena, *scratch; // the second is for one event
    const TraceRequest *request;
    const Machine *machine;
    uint32_t lane;
    unsigned depth;   // of calls
    const Line *line; // that is being run
    bool is_line_due; // to be shown before the next event
    size_t start;     // of this run, in the text
    LIST(TracedLoop) loops;
    Map runs; // of each step
    LIST(struct StepRuns *) steps;
};

void show_step(Tracer *tracer, const DeviceCommand *command, uint64_t run);
void show_more_runs(Tracer *tracer, const DeviceCommand *command, uint64_t runs);
void show_line(Tracer *tracer, const Line *line);
void show_values(Tracer *tracer, const Op *op);
void show_barrier(Tracer *tracer, const Op *op, uint32_t lanes);
void show_wanted_write(Tracer *tracer);
void show_finding(Tracer *tracer, const char *message);
void show_fold(Tracer *tracer, Text *text, const Line *loop, uint64_t first, uint64_t last);
