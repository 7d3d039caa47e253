// The checks `uninitialized` and `undefined`: following such values, byte by byte, until one is used.
#include "internal.h"
#include "vkrun/scalar.h"

#include <inttypes.h>

// Past this many in one workgroup, an op's later values share the origin of an earlier one.
enum { MOST_ORIGINS = 1 << 17, WORD = 4 };

Undefined undefined_from(Sanitizer *sanitizer, const Origin *origin, unsigned bytes) {
    bool are_many = sanitizer->origins.count >= MOST_ORIGINS;
    uintptr_t op = (uintptr_t)origin->op;
    size_t **spare =
        are_many ? (size_t **)map_slot(sanitizer->arena, &sanitizer->spare_origins, &op, sizeof op) : NULL;
    if (spare && !*spare)
        *spare = NEW(sanitizer->arena, size_t);
    size_t index = spare ? **spare : 0;
    if (index < MOST_ORIGINS || index >= sanitizer->origins.count ||
        sanitizer->origins.items[index].op != origin->op) {
        index = sanitizer->origins.count;
        *APPEND(sanitizer->arena, sanitizer->origins) = *origin;
    }
    if (spare)
        sanitizer->origins.items[ **spare = index] = *origin;
    return (Undefined)index << ORIGIN_SHIFT | bytes;
}

const Origin *origin_of(const Sanitizer *sanitizer, Undefined undefined) {
    static const Line nowhere = {.file = "", .instruction = ""};
    static const Op unknown = {.kind = OP_UNINITIALIZED, .line = &nowhere};
    static const Origin none = {.op = &unknown};
    size_t index = undefined >> ORIGIN_SHIFT;
    return index < sanitizer->origins.count && sanitizer->origins.items[index].op
               ? &sanitizer->origins.items[index]
               : &none;
}

bool is_out_of_bounds(const Sanitizer *sanitizer, Undefined undefined) {
    OpKind kind = origin_of(sanitizer, undefined)->op->kind;
    return kind == OP_INDEX || kind == OP_TEXEL_OFFSET || kind == OP_RESOLVE;
}

static Check check_of(const Origin *origin) {
    return origin->op->kind == OP_UNDEFINED_IF || origin->op->kind == OP_SHUFFLE ? CHECK_UNDEFINED
                                                                                 : CHECK_UNINITIALIZED;
}

const char *undefined_word(const Sanitizer *sanitizer, Undefined undefined) {
    return check_names[check_of(origin_of(sanitizer, undefined))];
}

static uint64_t bits_of(Undefined undefined) {
    static const uint32_t of_four[] = {0x00000000, 0x000000FF, 0x0000FF00, 0x0000FFFF, 0x00FF0000, 0x00FF00FF,
                                       0x00FFFF00, 0x00FFFFFF, 0xFF000000, 0xFF0000FF, 0xFF00FF00, 0xFF00FFFF,
                                       0xFFFF0000, 0xFFFF00FF, 0xFFFFFF00, 0xFFFFFFFF};
    return of_four[undefined & 0xF] | (uint64_t)of_four[undefined >> 4 & 0xF] << 32;
}

static unsigned bytes_of(uint64_t bits) {
    unsigned bytes = 0;
    for (unsigned byte = 0; byte < sizeof bits; byte++)
        bytes |= bits >> 8 * byte & UINT8_MAX ? 1U << byte : 0;
    return bytes;
}

static uint64_t undefined_bits(const Arithmetic *operation, const uint64_t values[3],
                               const Undefined operands[3]) {
    uint64_t a = bits_of(operands[0]);
    uint64_t b = bits_of(operands[1]);
    switch (operation->propagation) {
    case MOVES_BITS: return b ? UINT64_MAX : operation->on_one(a, values[1], 0);
    case STAYS: return a | b;
    case ZERO_DECIDES: return (a | b) & (a | values[0]) & (b | values[1]);
    case ONE_DECIDES: return (a | b) & (a | ~values[0]) & (b | ~values[1]);
    case ZERO_ABSORBS: return (a | values[0]) && (b | values[1]) ? UINT64_MAX : 0;
    case CHOSEN: return a | b | (values[0] ^ values[1]);
    default: return UINT64_MAX;
    }
}

Undefined undefined_result(const Arithmetic *operation, const uint64_t values[3],
                           const Undefined operands[3]) {
    if (operation->propagation == CHOSEN && !operands[2])
        return operands[values[2] ? 0 : 1];
    Undefined first = operands[0] ? operands[0] : operands[1];
    first = operands[2] && (!first || operation->propagation == CHOSEN) ? operands[2] : first;
    unsigned bytes = first ? UNDEFINED_BYTES : 0;
    if (first && operation->propagation != SPREADS)
        bytes = bytes_of(undefined_bits(operation, values, operands));
    bytes &= operation->has_wide_result ? 0xFF : 0xF;
    return bytes ? (first & ~(Undefined)UNDEFINED_BYTES) | bytes : 0;
}

// Of a value with more than eight bytes, which is a channel of no texel, only those are looked at.
Undefined undefined_in_memory(Sanitizer *sanitizer, const Memory *memory, uint64_t offset, unsigned size,
                              const Origin *origin) {
    Undefined first = 0;
    unsigned bytes = 0;
    for (unsigned byte = 0; byte < MIN(size, 8U); byte++) {
        Undefined word = memory->undefined[(offset + byte) / WORD];
        bool is_undefined = word >> (offset + byte) % WORD & 1;
        bytes |= (unsigned)is_undefined << byte;
        first = is_undefined && !first ? word : first;
    }
    if (first >> ORIGIN_SHIFT == NEVER_WRITTEN >> ORIGIN_SHIFT)
        return undefined_from(sanitizer, origin, bytes);
    return bytes ? (first & ~(Undefined)UNDEFINED_BYTES) | bytes : 0;
}

void set_undefined(Memory *memory, uint64_t offset, unsigned size, Undefined undefined) {
    for (unsigned byte = 0; byte < size; byte++) {
        Undefined *word = &memory->undefined[(offset + byte) / WORD];
        Undefined own = 1U << (offset + byte) % WORD;
        Undefined others = *word & UNDEFINED_BYTES & ~own;
        if (byte < 8 && undefined >> byte & 1)
            *word = (undefined & ~(Undefined)UNDEFINED_BYTES) | others | own;
        else
            *word = others ? *word & ~own : 0;
    }
}

bool has_unwritten(const Memory *memory, uint64_t offset, uint64_t size) {
    for (uint64_t byte = offset; memory->undefined && byte < offset + size; byte++) {
        Undefined word = memory->undefined[byte / WORD];
        if (word >> byte % WORD & 1)
            return true;
        byte |= word ? 0 : WORD - 1;
    }
    return false;
}

void make_uninitialized(Memory *memory, uint64_t offset, uint64_t size) {
    for (uint64_t word = offset / WORD; word < ceil_div(offset + size, WORD); word++)
        memory->undefined[word] = NEVER_WRITTEN;
}

bool was_read_at(const Sanitizer *sanitizer, Undefined undefined, const Accesses *accesses, uint32_t lane) {
    const Origin *origin = origin_of(sanitizer, undefined);
    return (origin->op->kind == OP_LOAD || origin->op->kind == OP_ATOMIC) &&
           origin->range->memory == accesses->range->memory &&
           origin->range->start + origin->details[0] == accesses->range->start + accesses->offsets[lane];
}

void allow_branches(Sanitizer *sanitizer, Undefined undefined) {
    if (origin_of(sanitizer, undefined)->range)
        sanitizer->origins.items[undefined >> ORIGIN_SHIFT].allows_branches = true;
}

// A shader that lacks small types writes a part of a word and puts the rest back, which stays unwritten.
Undefined store_in_resource(Sanitizer *sanitizer, const Op *op, const Accesses *accesses, uint32_t lane,
                            Undefined undefined) {
    if (~undefined & low_bits(MIN(accesses->size, 8U)) && was_read_at(sanitizer, undefined, accesses, lane))
        return (NEVER_WRITTEN & ~UNDEFINED_BYTES) | (undefined & UNDEFINED_BYTES);
    report_use(sanitizer, op, lane, undefined, USE_STORE, accesses->range, accesses->offsets[lane]);
    return 0;
}

static void describe_result(Text *text, const Origin *origin) {
    const Op *op = origin->op;
    text_add(text, "use of the undefined result of ");
    if (op->kind == OP_SHUFFLE) {
        text_printf(text, "reading lane %" PRId32 " of a subgroup, which is not active",
                    (int32_t)origin->details[0]);
        return;
    }
    const char *cause = op->undefined.cause;
    const char *slot = strstr(cause, "%s");
    text_append(text, cause, slot ? (size_t)(slot - cause) : strlen(cause));
    if (slot)
        text_printf(text, "%s%s",
                    number_text(scalar_load(op->undefined.shown, (const uint8_t *)origin->details),
                                op->undefined.shown)
                        .text,
                    slot + strlen("%s"));
}

static void describe_uninitialized(Sanitizer *sanitizer, Text *text, const Origin *origin) {
    const Op *op = origin->op;
    text_add(text, "use of uninitialized ");
    if (origin->range)
        text_add(text, range_path(sanitizer->scratch, origin->range, (uint32_t)origin->details[0], NULL));
    else if (op->kind == OP_COPY && op->local.variable)
        variable_path(text, &(Region){op->local.variable, 0}, op->local.offset, NULL);
    else
        text_add(text, "data");
}

void report_use(Sanitizer *sanitizer, const Op *op, uint32_t lane, Undefined undefined, UseKind use,
                const Range *range, uint32_t offset) {
    if (is_out_of_bounds(sanitizer, undefined)) {
        report_index(sanitizer, op, lane, undefined);
        return;
    }
    const Origin *origin = origin_of(sanitizer, undefined);
    if (use == USE_BRANCH && origin->allows_branches)
        return;
    Text *text = finding_begin(sanitizer, check_of(origin), op->line, origin->op->line, lane);
    if (!text)
        return;
    Arena *scratch = sanitizer->scratch;
    if (check_of(origin) == CHECK_UNDEFINED)
        describe_result(text, origin);
    else
        describe_uninitialized(sanitizer, text, origin);
    const char *action = use == USE_BRANCH ? "branched on" : "used in an address";
    finding_place(sanitizer,
                  use == USE_STORE
                      ? arena_printf(scratch, "stored in %s", range_path(scratch, range, offset, NULL))
                      : action,
                  lane);
    bool has_lane = origin->op->kind != OP_COPY && origin->op->kind != OP_UNINITIALIZED;
    text_printf(text, "  %s at %s%s%s%s\n", check_of(origin) == CHECK_UNDEFINED ? "computed" : "read",
                line_place(scratch, origin->op->line), has_lane ? " by " : "",
                has_lane ? invocation_name(scratch, sanitizer->now.program, origin->lane, NULL) : "",
                check_of(origin) == CHECK_UNDEFINED ? "" : ", before anything had written it");
}

void report_unreachable(Sanitizer *sanitizer, const Op *op, uint32_t lane) {
    Text *text = finding_begin(sanitizer, CHECK_UNDEFINED, op->line, NULL, lane);
    if (!text)
        return;
    text_add(text, "OpUnreachable is run, as at the end of a function that should have returned a value");
    finding_place(sanitizer, "reached", lane);
}

void report_unwritten(Sanitizer *sanitizer, Span span, const char *headline, const char *detail) {
    Failure place;
    failure_set(&place, STATUS_RUN, span, "%s", headline);
    Line **line = (Line **)map_slot(sanitizer->arena, &sanitizer->job_lines, &span, sizeof span);
    if (!*line)
        *line = arena_copy(
            sanitizer->arena,
            &(Line){.file = arena_strdup(sanitizer->arena, place.file), .line = (uint32_t)place.line},
            sizeof **line);
    Text *text = finding_begin(sanitizer, CHECK_UNINITIALIZED, *line, NULL, 0);
    if (!text)
        return;
    text_add(text, headline);
    finding_place(sanitizer, NULL, 0);
    text_printf(text, "  %s\n", detail);
}
