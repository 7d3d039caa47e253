// The check `bounds`.
#include "internal.h"

#include <inttypes.h>

static const char *action_of(const Op *op) {
    if (op->kind == OP_ATOMIC)
        return "accessed atomically";
    return op->kind == OP_STORE || op->kind == OP_TEXEL_STORE ? "written" : "read";
}

static void describe_index(Text *text, const Origin *origin) {
    const Op *op = origin->op;
    text_printf(text, "%s[%" PRId32 "] is out of bounds", op->index.array, (int32_t)origin->details[0]);
    if (op->index.length)
        text_printf(text, ": the array has %" PRIu64 " element%s", op->index.length,
                    op->index.length == 1 ? "" : "s");
}

static void describe_texel(Text *text, const Origin *origin) {
    const Range *range = origin->range;
    ImageShape shape = origin->op->image.shape;
    variable_path(text, range->region, 0, NULL);
    write_coordinates(
        text, shape,
        (int32_t[]){(int32_t)origin->details[0], (int32_t)origin->details[1], (int32_t)origin->details[2]});
    if (origin->level)
        text_printf(text, " of mip level %" PRId32, (int32_t)origin->level);
    if (origin->level >= range_levels(range)) {
        text_printf(text, " is out of bounds: %" PRIu32 " level%s bound", range_levels(range),
                    range_levels(range) == 1 ? " is" : "s are");
        return;
    }
    Extent extent = range_extent(range, origin->level);
    text_add(text, " is out of bounds: the size is ");
    write_coordinates(
        text, shape,
        (int32_t[]){(int32_t)extent.width, (int32_t)extent.height, (int32_t)(extent.depth * extent.layers)});
}

static void describe_address(Text *text, const Origin *origin) {
    if (!origin->range)
        text_printf(text, "the address 0x%" PRIx64 " is in no buffer", origin->details[0]);
    else if ((int64_t)origin->details[1] < 0 || origin->details[1] >= origin->range->size)
        text_printf(text, "%s.address %c %" PRIu64 " is outside its %" PRIu32 " bytes",
                    origin->range->memory->name, (int64_t)origin->details[1] < 0 ? '-' : '+',
                    (int64_t)origin->details[1] < 0 ? -origin->details[1] : origin->details[1],
                    origin->range->size);
    else
        text_printf(text, "%s.address + %" PRIu64 " is not aligned to %" PRIu32 " bytes",
                    origin->range->memory->name, origin->details[1], origin->op->resolve.alignment);
}

// In HLSL the line may look as if it guarded the access.
static void place_access(Sanitizer *sanitizer, Text *text, const Op *op, uint32_t lane) {
    const char *source = op->line->text;
    finding_place(sanitizer, action_of(op), lane);
    if (source && op->kind != OP_STORE && op->kind != OP_TEXEL_STORE && runs_hlsl(sanitizer) &&
        (strchr(source, '?') || strstr(source, "&&") || strstr(source, "||")))
        text_add(
            text,
            "  HLSL before 2021 evaluates every operand of ?:, && and ||, so only an if guards an access\n");
}

void report_index(Sanitizer *sanitizer, const Op *op, uint32_t lane, Undefined pointer) {
    const Origin *origin = origin_of(sanitizer, pointer);
    Text *text = finding_begin(sanitizer, CHECK_BOUNDS, op->line, origin->op->line, lane);
    if (!text)
        return;
    if (origin->op->kind == OP_INDEX)
        describe_index(text, origin);
    else if (origin->op->kind == OP_TEXEL_OFFSET)
        describe_texel(text, origin);
    else
        describe_address(text, origin);
    place_access(sanitizer, text, op, lane);
    if (origin->op->line != op->line && op->line->line)
        text_printf(text, "  indexed at %s\n", line_place(sanitizer->scratch, origin->op->line));
}

void report_outside(Sanitizer *sanitizer, const Op *op, uint32_t lane, const Range *range, uint32_t offset) {
    Text *text = finding_begin(sanitizer, CHECK_BOUNDS, op->line, NULL, lane);
    if (!text)
        return;
    const Type *type = range->region ? range->region->variable->type : NULL;
    if (!range->memory)
        text_add(text, "an access through a null pointer or an empty descriptor");
    else
        text_printf(text, "%s is out of bounds: ", range_path(sanitizer->scratch, range, offset, NULL));
    if (range->memory && type && type->count && type_is_open(type) && range->size >= type_tail_start(type)) {
        uint64_t count = (range->size - type_tail_start(type)) / MAX(type_tail(type)->stride, 1);
        text_printf(text, "the array has %" PRIu64 " element%s", count, count == 1 ? "" : "s");
    } else if (range->memory) {
        text_printf(text, "there are %" PRIu32 " bytes", range->size);
    }
    place_access(sanitizer, text, op, lane);
}
