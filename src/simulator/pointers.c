// Pointers: computing them, and letting through only those that lie within their range. This is what keeps a
// shader from the simulator's own memory.
#include "machine.h"
#include "vkrun/platform.h"

// Gives true if an active lane's index is not below the length.
ALWAYS_INLINE bool add_scaled(const Machine *machine, const Op *op, uint32_t length, size_t first,
                              size_t count) {
    uint32_t *restrict results = (uint32_t *)values_of(machine, op->results[0]) + first;
    const uint32_t *bases = (const uint32_t *)values_of(machine, op->operands[0]) + first;
    const uint32_t *indices = (const uint32_t *)values_of(machine, op->operands[1]) + first;
    const uint32_t *active = machine->active + first;
    uint32_t stride = (uint32_t)op->index.stride;
    uint32_t outside = 0;
    for (size_t lane = 0; lane < count; lane++) {
        results[lane] = bases[lane] + indices[lane] * stride;
        outside |= -(uint32_t)(indices[lane] >= length) & active[lane];
    }
    return outside;
}

VECTORISED static bool add_scaled_to_all(const Machine *machine, const Op *op, uint32_t length) {
    return add_scaled(machine, op, length, machine->begin, lane_count(machine));
}

// An index into a runtime array is out of bounds here if it would leave every range, and is else left to its
// own.
void run_index(Machine *machine, const Op *op) {
    uint32_t length = op->index.length
                          ? (uint32_t)op->index.length
                          : (uint32_t)MOST_RANGE_BYTES / (uint32_t)MAX(MIN(op->index.stride, UINT32_MAX), 1);
    if (machine->is_alone ? add_scaled(machine, op, length, machine->list[0], 1)
                          : add_scaled_to_all(machine, op, length)) {
        Lanes lanes = active_lanes(machine);
        EACH_LANE (lane, lanes) {
            Origin origin = {.op = op, .lane = lane, .details = {lane_value(machine, op->operands[1], lane)}};
            if (origin.details[0] >= length)
                set_lane_undefined(machine, op->results[0], lane,
                                   undefined_from(machine->sanitizer, &origin, UNDEFINED_BYTES));
        }
    }
    if (has_undefined(machine, op->operands[0]) || has_undefined(machine, op->operands[1]))
        spread_undefined(machine, op, 2);
}

// An address that is a little before a buffer is taken as meant for it, so that the finding can say so.
void run_resolve(Machine *machine, const Op *op) {
    uint32_t first = (uint32_t)machine->program->regions.count;
    Lanes lanes = active_lanes(machine);
    EACH_LANE (lane, lanes) {
        uint64_t address = lane_value(machine, op->operands[0], lane);
        uint64_t number = (address + ((uint64_t)1 << (ADDRESS_SHIFT - 1))) >> ADDRESS_SHIFT;
        uint64_t offset = address - (number << ADDRESS_SHIFT);
        const Range *range =
            number && number <= machine->range_count - first ? &machine->ranges[first + number - 1] : NULL;
        range = range && range->memory ? range : NULL;
        set_lane_value(machine, op->results[0], lane, range ? (uint64_t)(range - machine->ranges) : 0);
        set_lane_value(machine, op->results[1], lane, offset);
        if (!range || offset >= range->size || address & (op->resolve.alignment - 1))
            set_lane_undefined(machine, op->results[1], lane,
                               undefined_from(machine->sanitizer,
                                              &(Origin){op, range, lane, .details = {address, offset}},
                                              UNDEFINED_BYTES));
    }
    spread_undefined(machine, op, 1);
}

// False if the pointer is not to be followed.
static bool check_pointer(Machine *machine, const Op *op, Register part, uint32_t lane) {
    Undefined undefined = undefined_of(machine, part)[lane];
    if (!undefined)
        return true;
    report_use(machine->sanitizer, op, lane, undefined, USE_ADDRESS, NULL, 0);
    const Op *origin = origin_of(machine->sanitizer, undefined)->op;
    return origin->kind == OP_INDEX && origin->index.is_followed;
}

const Range *range_of_lane(Machine *machine, const Op *op, Register region, uint32_t lane) {
    const Range *range = range_at(machine, lane_value(machine, region, lane));
    if (!check_pointer(machine, op, region, lane))
        return NULL;
    if (!range->memory && !range->descriptor)
        report_outside(machine->sanitizer, op, lane, range, 0);
    return range->memory || range->descriptor ? range : NULL;
}

void run_array_length(Machine *machine, const Op *op) {
    Lanes lanes = active_lanes(machine);
    uint64_t last = UINT64_MAX;
    uint64_t length = 0;
    EACH_LANE (lane, lanes) {
        uint64_t region = lane_value(machine, op->operands[0], lane);
        if (region != last) {
            uint64_t size = range_at(machine, last = region)->size;
            length = (size - MIN(size, op->array.start)) / op->array.stride;
        }
        set_lane_value(machine, op->results[0], lane, length);
    }
    spread_undefined(machine, op, 1);
}

void run_forget(Machine *machine, const Op *op) {
    Memory *memory = machine->ranges[op->local.variable->first_region].memory;
    Lanes lanes = active_lanes(machine);
    EACH_LANE (lane, lanes)
        make_uninitialized(memory, (uint64_t)lane * memory->lane_stride, memory->lane_stride);
}

// A shader that is valid never mixes these up, but the validator does not look at every operand.
static uint32_t access_size(const Op *op, const Range *range) {
    bool is_write = op->kind != OP_LOAD && op->kind != OP_TEXEL_LOAD &&
                    (op->kind != OP_ATOMIC || op->access.atomic != ATOMIC_LOAD);
    if (!range->memory || (is_write && !range->memory->access_kinds && !range->memory->lane_stride))
        return UINT32_MAX;
    if (op->access.size)
        return op->access.size;
    return range->codec ? range->format->size : UINT32_MAX;
}

VECTORISED static bool all_fit(const Machine *machine, const Op *op, uint32_t region, uint32_t last_offset) {
    const uint32_t *regions = first_value(machine, op->operands[0]);
    const uint32_t *offsets = first_value(machine, op->operands[1]);
    const uint32_t *active = machine->active + machine->begin;
    uint32_t bad = 0;
    for (size_t lane = 0, count = lane_count(machine); lane < count; lane++)
        bad |= ((regions[lane] ^ region) | (offsets[lane] > last_offset)) & active[lane];
    return !bad;
}

static bool are_all_good(const Machine *machine, const Op *op, const Accesses *accesses) {
    uint32_t last_offset = accesses->range->size - accesses->size;
    if (accesses->size > accesses->range->size || is_undefined_anywhere(machine, op->operands[0]) ||
        is_undefined_anywhere(machine, op->operands[1]))
        return false;
    return machine->is_alone
               ? accesses->offsets[machine->list[0]] <= last_offset
               : all_fit(machine, op, (uint32_t)(accesses->range - machine->ranges), last_offset);
}

// Null, after a finding, if the lane's pointer is not good.
static const Range *checked_range(Machine *machine, const Op *op, uint32_t lane) {
    const Range *range = check_pointer(machine, op, op->operands[1], lane)
                             ? range_of_lane(machine, op, op->operands[0], lane)
                             : NULL;
    uint64_t offset = lane_value(machine, op->operands[1], lane);
    if (!range || offset + access_size(op, range) <= range->size)
        return range;
    report_outside(machine->sanitizer, op, lane, range, (uint32_t)offset);
    return NULL;
}

// Neighbouring lanes with one range go together.
static void access_each(Machine *machine, const Op *op, Accesses *accesses, Perform *perform) {
    Lanes lanes = accesses->lanes;
    for (uint32_t result = 0; result < op->result_count; result++)
        fill_register(machine, op->results[result], 0);
    accesses->range = NULL;
    for (uint32_t at = 0; at <= lanes.count; at++) {
        const Range *range = at < lanes.count ? checked_range(machine, op, lanes.items[at]) : NULL;
        if (range != accesses->range && accesses->range)
            perform(machine, op, accesses);
        if (range != accesses->range && range)
            *accesses = (Accesses){range,
                                   accesses->site,
                                   accesses->kind,
                                   access_size(op, range),
                                   {lanes.items + at, 0},
                                   accesses->offsets,
                                   NULL};
        accesses->range = range;
        accesses->lanes.count++;
    }
}

void access_memory(Machine *machine, const Op *op, AccessKind kind, Perform *perform) {
    Lanes lanes = active_lanes(machine);
    uint32_t region = (uint32_t)lane_value(machine, op->operands[0], lanes.items[0]);
    const Range *range = range_at(machine, region);
    Accesses accesses = {
        range, op->access.site, kind, access_size(op, range), lanes, values_of(machine, op->operands[1]),
        NULL};
    if (are_all_good(machine, op, &accesses))
        perform(machine, op, &accesses);
    else
        access_each(machine, op, &accesses, perform);
}
