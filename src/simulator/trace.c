// Following one invocation. Of a long loop only the first and last turns are kept, and those that matter.
#include "trace.h"

enum { FIRST_TURNS = 2, MOST_PINNED = 3, FIRST_RUNS = 2 };

typedef struct StepRuns {
    const DeviceCommand *command;
    uint64_t count;
} StepRuns;

Tracer *tracer_new(Arena *arena, const TraceRequest *request) {
    Tracer *tracer = NEW(arena, Tracer);
    *tracer = (Tracer){.arena = arena, .scratch = arena_new(arena), .request = request};
    return tracer;
}

// A title is `step 2.1`, and then the step's name in quotes if it has one.
static bool is_step(Arena *arena, const DeviceCommand *command, const char *wanted) {
    const char *numbered = arena_printf(arena, "step %s", wanted);
    const char *name = strchr(command->title, '(');
    return same_string(name, arena_printf(arena, "(\"%s\")", wanted)) ||
           (starts_with(command->title, numbered) && strchr(" ", command->title[strlen(numbered)]));
}

static uint64_t count_run(Tracer *tracer, const DeviceCommand *command) {
    StepRuns *runs = map_find(&tracer->runs, command->title);
    if (!runs) {
        runs = *APPEND(tracer->arena, tracer->steps) =
            arena_copy(tracer->arena, &(StepRuns){command, 0}, sizeof *runs);
        map_set(tracer->arena, &tracer->runs, command->title, runs);
    }
    return ++runs->count;
}

void trace_workgroup(Tracer *tracer, Machine *machine, const DeviceCommand *command, uint64_t dispatch) {
    const TraceRequest *request = tracer->request;
    const uint32_t *size = machine->program->local_size;
    uint32_t lane = 0;
    machine->tracer = NULL;
    sanitizer_watch(machine->sanitizer, MOST_LANES);
    for (size_t axis = 3; axis-- > 0;) {
        if (request->invocation[axis] / size[axis] != machine->workgroup[axis])
            return;
        lane = lane * size[axis] + (uint32_t)(request->invocation[axis] % size[axis]);
    }
    arena_reset(tracer->scratch);
    if (request->step && !is_step(tracer->scratch, command, request->step))
        return;
    uint64_t run = count_run(tracer, command);
    if (request->dispatch ? request->dispatch != dispatch : run > FIRST_RUNS)
        return;
    *request->was_found = true;
    machine->tracer = tracer;
    sanitizer_watch(machine->sanitizer, lane);
    tracer->machine = machine;
    tracer->lane = lane;
    tracer->depth = 0;
    tracer->line = NULL;
    tracer->loops.count = 0;
    tracer->start = request->text->size;
    show_step(tracer, command, run);
}

void trace_end(Tracer *tracer) {
    EACH (runs, tracer->steps)
        if (!tracer->request->dispatch && (*runs)->count > FIRST_RUNS)
            show_more_runs(tracer, (*runs)->command, (*runs)->count - FIRST_RUNS);
}

// Replaces the turn before the last with a note, or counts it in the note that is there.
static void fold(Tracer *tracer, TracedLoop *loop) {
    Text *text = tracer->request->text;
    Text *tail = text_new(tracer->scratch);
    size_t start = loop->folded ? loop->fold_start : loop->starts[0];
    uint64_t last = loop->turn - 1;
    show_fold(tracer, tail, tracer->machine->program->blocks.items[loop->header].loop, last - loop->folded++,
              last);
    size_t note_size = tail->size;
    text_append(tail, text->data + loop->starts[1], text->size - loop->starts[1]);
    text->size = loop->fold_start = start;
    text_append(text, tail->data, tail->size);
    loop->starts[1] = start + note_size;
}

static void next_turn(Tracer *tracer, TracedLoop *loop) {
    bool is_kept = loop->turn <= FIRST_TURNS + 1 || (loop->is_pinned[0] && loop->pinned++ < MOST_PINNED);
    arena_reset(tracer->scratch);
    if (is_kept)
        loop->folded = 0;
    else
        fold(tracer, loop);
    loop->turn++;
    loop->starts[0] = loop->starts[1];
    loop->starts[1] = tracer->request->text->size;
    loop->is_pinned[0] = loop->is_pinned[1];
    loop->is_pinned[1] = false;
    tracer->is_line_due = true;
}

void trace_block(Machine *machine, uint32_t index) {
    Tracer *tracer = machine->tracer;
    const Block *block = &machine->program->blocks.items[index];
    if (!is_active(machine, tracer->lane))
        return;
    while (tracer->loops.count && (index > tracer->loops.items[tracer->loops.count - 1].last_block ||
                                   index < tracer->loops.items[tracer->loops.count - 1].header))
        tracer->loops.count--;
    if (tracer->loops.count && tracer->loops.items[tracer->loops.count - 1].header == index)
        next_turn(tracer, &tracer->loops.items[tracer->loops.count - 1]);
    else if (block->loop_end)
        *APPEND(tracer->arena, tracer->loops) =
            (TracedLoop){index, block->loop_end, 1, .starts = {0, tracer->request->text->size}};
}

static void pin(Tracer *tracer) {
    EACH (loop, tracer->loops)
        loop->is_pinned[1] = true;
}

static bool writes_wanted_byte(const Machine *machine, const Op *op) {
    const TraceRequest *request = machine->tracer->request;
    if (!request->dispatch || (op->kind != OP_STORE && op->kind != OP_TEXEL_STORE && op->kind != OP_ATOMIC))
        return false;
    uint64_t region = lane_value(machine, op->operands[0], machine->tracer->lane);
    const Range *range = range_at(machine, region);
    uint64_t start = range->start + lane_value(machine, op->operands[1], machine->tracer->lane);
    return range->resource &&
           request->offset - start < (range->codec ? range->format->size : op->access.size);
}

// Uniforms and push constants, in the main.
static bool is_parameter(const Variable *variable) {
    return variable && variable->storage != STORAGE_IMAGE && variable->storage != STORAGE_SHARED &&
           !(variable->access_kinds & WRITING_KINDS) && !type_is_open(variable->type);
}

// Takes the last event back if the same one stands in this turn. An earlier turn may yet be folded.
static void drop_if_repeated(Tracer *tracer, size_t start) {
    Text *text = tracer->request->text;
    size_t from =
        tracer->loops.count ? tracer->loops.items[tracer->loops.count - 1].starts[1] : tracer->start;
    size_t event = start + strspn(text->data + start, " ");
    if (memmem(text->data + from, start - from, text->data + event, text->size - event))
        text->data[text->size = start] = '\0';
}

// A turn starts on the line where the last one ended, which is repeated only if something happens there.
static void show_due_line(Tracer *tracer) {
    if (tracer->is_line_due && tracer->line)
        show_line(tracer, tracer->line);
    tracer->is_line_due = false;
}

static void show_event(Tracer *tracer, const Op *op) {
    show_due_line(tracer);
    size_t start = tracer->request->text->size;
    show_values(tracer, op);
    if (op->print.kind == TRACE_READ && is_parameter(op->print.variable))
        drop_if_repeated(tracer, start);
}

void run_trace(Machine *machine, const Op *op) {
    Tracer *tracer = machine->tracer;
    if (!tracer || !is_active(machine, tracer->lane))
        return;
    arena_reset(tracer->scratch);
    if (op->print.kind != TRACE_LINE) {
        show_event(tracer, op);
    } else if (op->line != tracer->line) {
        tracer->line = op->line;
        tracer->is_line_due = true;
        show_due_line(tracer);
    }
    tracer->depth += op->print.kind == TRACE_CALL;
    tracer->depth -= op->print.kind == TRACE_RETURN && tracer->depth;
}

void trace_effects(Machine *machine, const Op *op) {
    Tracer *tracer = machine->tracer;
    const char *finding = sanitizer_news(machine->sanitizer);
    if (!is_active(machine, tracer->lane))
        return;
    bool is_wanted = writes_wanted_byte(machine, op);
    if (op->kind == OP_BARRIER || finding || is_wanted)
        show_due_line(tracer);
    if (op->kind == OP_BARRIER)
        show_barrier(tracer, op, active_lanes(machine).count);
    if (finding)
        show_finding(tracer, finding);
    if (is_wanted)
        show_wanted_write(tracer);
    if (finding || is_wanted)
        pin(tracer);
}
