// The events of a trace, for people or as JSON. A JSON event starts with the comma that comes before it.
#include "trace.h"

#include <inttypes.h>

enum { MOST_ELEMENTS_SHOWN = 16, INDENT = 4 };

static bool is_json(const Tracer *tracer) {
    return tracer->request->as_json;
}

// An event that belongs to a line stands under it.
static void begin_event(const Tracer *tracer, Text *text, const char *kind, bool is_under_line) {
    if (is_json(tracer))
        text_printf(text, ",\n  {\"event\": \"%s\"", kind);
    else
        text_printf(text, "%*s", (int)(INDENT * (tracer->depth + is_under_line)), "");
}

static void add_member(Text *text, const char *key, const char *value) {
    text_printf(text, ", \"%s\": ", key);
    text_json(text, value);
}

static void end_event(const Tracer *tracer, Text *text) {
    text_char(text, is_json(tracer) ? '}' : '\n');
}

void show_step(Tracer *tracer, const DeviceCommand *command, uint64_t run) {
    Text *text = tracer->request->text;
    const uint64_t *at = tracer->request->invocation;
    begin_event(tracer, text, "step", false);
    if (is_json(tracer)) {
        add_member(text, "step", command->title);
        text_printf(text, ", \"run\": %" PRIu64, run);
    } else {
        text_printf(text, "%s%s: global invocation (%" PRIu64 ", %" PRIu64 ", %" PRIu64 "), which is %s",
                    command->title, run > 1 ? arena_printf(tracer->scratch, ", run %" PRIu64, run) : "",
                    at[0], at[1], at[2],
                    invocation_name(tracer->scratch, tracer->machine->program, tracer->lane,
                                    tracer->machine->workgroup));
    }
    end_event(tracer, text);
}

void show_more_runs(Tracer *tracer, const DeviceCommand *command, uint64_t runs) {
    Text *text = tracer->request->text;
    tracer->depth = 0;
    begin_event(tracer, text, "runs_folded", false);
    if (is_json(tracer)) {
        add_member(text, "step", command->title);
        text_printf(text, ", \"runs\": %" PRIu64, runs);
    } else {
        text_printf(text, "... %s ran %" PRIu64 " more time%s; --why picks the run that wrote a value",
                    command->title, runs, runs == 1 ? "" : "s");
    }
    end_event(tracer, text);
}

static void add_place(Text *text, const Line *line) {
    add_member(text, "file", line->file);
    text_printf(text, ", \"line\": %" PRIu32, line->line);
}

void show_line(Tracer *tracer, const Line *line) {
    Text *text = tracer->request->text;
    begin_event(tracer, text, "line", false);
    if (is_json(tracer)) {
        add_place(text, line);
        add_member(text, "source", line->text ? line->text : "");
    } else {
        text_printf(text, "%s:%" PRIu32 ": %s", line->file, line->line, line->text ? line->text : "");
    }
    end_event(tracer, text);
}

void show_fold(Tracer *tracer, Text *text, const Line *loop, uint64_t first, uint64_t last) {
    begin_event(tracer, text, "turns_folded", false);
    if (is_json(tracer)) {
        add_place(text, loop);
        text_printf(text, ", \"first\": %" PRIu64 ", \"last\": %" PRIu64, first, last);
    } else if (first == last) {
        text_printf(text, "... turn %" PRIu64 " of the loop at %s", first, line_place(tracer->scratch, loop));
    } else {
        text_printf(text, "... turns %" PRIu64 " to %" PRIu64 " of the loop at %s", first, last,
                    line_place(tracer->scratch, loop));
    }
    end_event(tracer, text);
}

void show_barrier(Tracer *tracer, const Op *op, uint32_t lanes) {
    Text *text = tracer->request->text;
    const char *scope = op->barrier.execution == SCOPE_WORKGROUP ? "workgroup" : "subgroup";
    uint32_t missing = op->barrier.execution == SCOPE_WORKGROUP ? tracer->machine->program->lanes - lanes : 0;
    begin_event(tracer, text, "barrier", true);
    if (is_json(tracer))
        text_printf(text, ", \"scope\": \"%s\", \"missing\": %" PRIu32, scope, missing);
    else
        text_printf(text,
                    missing ? "waits for its %s, of which %" PRIu32 " do not come [barrier]"
                            : "waits for its %s",
                    scope, missing);
    end_event(tracer, text);
}

void show_wanted_write(Tracer *tracer) {
    Text *text = tracer->request->text;
    begin_event(tracer, text, "why", true);
    text_add(text, is_json(tracer) ? "" : "--why: the scalar is written here");
    end_event(tracer, text);
}

// For people, without the place and the source, which stand above.
void show_finding(Tracer *tracer, const char *message) {
    Text *text = tracer->request->text;
    if (is_json(tracer)) {
        begin_event(tracer, text, "finding", true);
        add_member(text, "message", message);
        end_event(tracer, text);
        return;
    }
    for (const char *line = strstr(message, "error: "); *line; line += strcspn(line, "\n") + 1)
        if (!starts_with(line, "      ")) {
            begin_event(tracer, text, "finding", true);
            text_append(text, line, strcspn(line, "\n") + 1);
        }
}

static void add_scalar(const Tracer *tracer, Text *text, Scalar type, Register value) {
    const Machine *machine = tracer->machine;
    uint64_t bits = lane_value(machine, value, tracer->lane);
    Undefined undefined = undefined_of(machine, value)[tracer->lane];
    Number number = scalar_load(type, (const uint8_t *)&bits);
    const char *quote = is_json(tracer) ? "\"" : "";
    if (undefined & low_bits(scalar_size(type)))
        text_printf(text, "%s%s%s", quote, undefined_word(machine->sanitizer, undefined), quote);
    else if (type == SCALAR_BOOL)
        text_add(text, bits ? "true" : "false");
    else if (type == SCALAR_ADDRESS)
        text_printf(text, "%s0x%" PRIx64 "%s", quote, bits, quote);
    else
        text_printf(text, "%s%s%s", isfinite(real_of(number)) ? "" : quote, number_text(number, type).text,
                    isfinite(real_of(number)) ? "" : quote);
}

static void add_value(const Tracer *tracer, Text *text, const Type *type, const Register *scalars) {
    if (type->role == ROLE_SCALAR) {
        add_scalar(tracer, text, type->leaf.scalar, *scalars);
        return;
    }
    bool is_struct = type->role == ROLE_STRUCT;
    uint64_t shown =
        is_struct || is_json(tracer) ? type->count : MIN(type->count, (uint64_t)MOST_ELEMENTS_SHOWN);
    text_char(text, is_struct ? '{' : '[');
    for (uint64_t index = 0; index < shown; index++) {
        text_add(text, index ? ", " : "");
        if (is_struct)
            text_printf(text, is_json(tracer) ? "\"%s\": " : "%s: ", type->members[index].name);
        add_value(tracer, text, type_child(type, index), scalars + type_child_first(type, index));
    }
    if (shown < type->count)
        text_printf(text, ", and %" PRIu64 " more", type->count - shown);
    text_char(text, is_struct ? '}' : ']');
}

// A variable in registers has no range.
static const char *name_of_place(const Tracer *tracer, const Op *op) {
    const Machine *machine = tracer->machine;
    const Type *part = op->print.arguments.items->type;
    uint64_t region = lane_value(machine, op->operands[0], tracer->lane);
    uint32_t offset = (uint32_t)lane_value(machine, op->operands[1], tracer->lane);
    const Range *range = range_at(machine, region);
    if (op->print.variable && !op->print.variable->regions)
        return range_path(tracer->scratch, &(Range){.region = &(Region){op->print.variable, 0}}, offset,
                          part);
    if (!range->memory || undefined_of(machine, op->operands[1])[tracer->lane])
        return arena_printf(tracer->scratch, "%s (not there)", op->print.text);
    return range_path(tracer->scratch, range, offset, part);
}

static void show_call(Tracer *tracer, const Op *op) {
    Text *text = tracer->request->text;
    const Register *scalars = op->operands + 2;
    if (is_json(tracer))
        add_member(text, "name", op->print.text);
    text_add(text, is_json(tracer) ? ", \"arguments\": {"
                                   : arena_printf(tracer->scratch, "calls %s(", op->print.text));
    EACH (argument, op->print.arguments) {
        text_printf(text, is_json(tracer) ? "%s\"%s\": " : "%s%s = ",
                    argument == op->print.arguments.items ? "" : ", ", argument->name);
        add_value(tracer, text, argument->type, scalars);
        scalars += argument->type->scalars;
    }
    text_char(text, is_json(tracer) ? '}' : ')');
}

static void show_sample(Tracer *tracer, const Op *op) {
    Text *text = tracer->request->text;
    const Argument *at = op->print.arguments.items;
    begin_event(tracer, text, "sample", true);
    if (is_json(tracer))
        add_member(text, "name", op->print.text);
    text_add(text, is_json(tracer) ? ", \"at\": "
                                   : arena_printf(tracer->scratch, "samples %s at ", op->print.text));
    add_value(tracer, text, at->type, op->operands + 2);
    text_add(text, is_json(tracer) ? ", \"value\": " : ": ");
    add_value(tracer, text, at[1].type, op->operands + 2 + at->type->scalars);
    end_event(tracer, text);
}

void show_values(Tracer *tracer, const Op *op) {
    static const struct {
        const char *event, *before, *between;
    } forms[] = {[TRACE_ASSIGN] = {"assign", "", " = "},
                 [TRACE_READ] = {"read", "reads ", ": "},
                 [TRACE_ATOMIC] = {"atomic", "atomic on ", ", which held "},
                 [TRACE_CALL] = {"call", "", ""},
                 [TRACE_RETURN] = {"return", "returns", " "}};
    Text *text = tracer->request->text;
    TraceKind kind = op->print.kind;
    if (kind == TRACE_SAMPLE) {
        show_sample(tracer, op);
        return;
    }
    if (kind == TRACE_RETURN && !op->print.arguments.count && !is_json(tracer))
        return;
    const char *name = kind == TRACE_CALL || kind == TRACE_RETURN ? "" : name_of_place(tracer, op);
    begin_event(tracer, text, forms[kind].event, true);
    if (is_json(tracer) && *name)
        add_member(text, "name", name);
    if (kind == TRACE_CALL) {
        show_call(tracer, op);
    } else if (op->print.arguments.count) {
        text_add(text, is_json(tracer) ? ", \"value\": "
                                       : arena_printf(tracer->scratch, "%s%s%s", forms[kind].before, name,
                                                      forms[kind].between));
        add_value(tracer, text, op->print.arguments.items->type, op->operands + 2);
    }
    end_event(tracer, text);
}
