// Loads, stores and atomics.
#include "machine.h"

// Expands to a switch that runs ACTION(size) with a constant, so that each copy compiles to one instruction.
#define WITH_CONSTANT_SIZE(size, ACTION)                                                                     \
    switch (size) {                                                                                          \
    case 1: ACTION(1); break;                                                                                \
    case 2: ACTION(2); break;                                                                                \
    case 4: ACTION(4); break;                                                                                \
    default: ACTION(8); break;                                                                               \
    }

// From the start of the memory.
static inline uint64_t place_of(const Accesses *accesses, uint32_t lane) {
    return accesses->range->start + (uint64_t)lane * accesses->range->memory->lane_stride +
           accesses->offsets[lane];
}

ALWAYS_INLINE void gather(const Accesses *accesses, void *restrict values, size_t size) {
    const uint8_t *bytes = accesses->range->memory->bytes + accesses->range->start;
    size_t stride = accesses->range->memory->lane_stride;
    const uint32_t *offsets = accesses->offsets;
    Lanes lanes = accesses->lanes;
    EACH_LANE (lane, lanes) {
        uint64_t value = 0;
        memcpy(&value, bytes + lane * stride + offsets[lane], size);
        if (size == sizeof value)
            ((uint64_t *)values)[lane] = value;
        else
            ((uint32_t *)values)[lane] = (uint32_t)value;
    }
}

ALWAYS_INLINE void scatter(const Accesses *accesses, const void *values, bool *restrict is_unchanged,
                           size_t size) {
    uint8_t *bytes = accesses->range->memory->bytes + accesses->range->start;
    size_t stride = accesses->range->memory->lane_stride;
    const uint32_t *offsets = accesses->offsets;
    Lanes lanes = accesses->lanes;
    EACH_LANE (lane, lanes) {
        uint64_t value =
            size == sizeof value ? ((const uint64_t *)values)[lane] : ((const uint32_t *)values)[lane];
        uint8_t *place = bytes + lane * stride + offsets[lane];
        is_unchanged[lane] = memcmp(place, &value, size) == 0;
        memcpy(place, &value, size);
    }
}

static bool any_undefined(const Accesses *accesses) {
    const Undefined *words = accesses->range->memory->undefined;
    Lanes lanes = accesses->lanes;
    Undefined any = 0;
    for (uint32_t byte = 0; words && byte < accesses->size; byte += sizeof *words)
        EACH_LANE (lane, lanes)
            any |= words[(place_of(accesses, lane) + byte) / sizeof *words];
    return any;
}

Undefined undefined_at(Machine *machine, const Op *op, const Accesses *accesses, uint32_t lane) {
    const Memory *memory = accesses->range->memory;
    Origin origin = {op, accesses->range, lane, .details = {accesses->offsets[lane]}};
    return memory->undefined ? undefined_in_memory(machine->sanitizer, memory, place_of(accesses, lane),
                                                   accesses->size, &origin)
                             : 0;
}

static void load(Machine *machine, const Op *op, Accesses *accesses) {
    void *values = values_of(machine, op->results[0]);
#define GATHER(size) gather(accesses, values, size)
    WITH_CONSTANT_SIZE(accesses->size, GATHER)
    if (any_undefined(accesses))
        EACH_LANE (lane, accesses->lanes)
            set_lane_undefined(machine, op->results[0], lane, undefined_at(machine, op, accesses, lane));
    if (accesses->range->memory->access_kinds)
        check_races(machine->sanitizer, accesses);
}

// Constants are read at every turn, and by all lanes alike.
static bool load_uniform(Machine *machine, const Op *op) {
    uint64_t region = lane_value(machine, op->operands[0], 0);
    uint64_t offset = lane_value(machine, op->operands[1], 0);
    const Range *range = range_at(machine, region);
    if (!range->memory || range->memory->access_kinds || range->memory->undefined ||
        offset + op->access.size > range->size)
        return false;
    uint64_t value = 0;
    memcpy(&value, range->memory->bytes + range->start + offset, op->access.size);
    fill_register(machine, op->results[0], value);
    return true;
}

void run_load(Machine *machine, const Op *op) {
    if (!op->access.is_uniform || !load_uniform(machine, op))
        access_memory(machine, op, ACCESS_READ, load);
}

void store_undefined(Machine *machine, const Op *op, const Accesses *accesses, uint32_t lane,
                     Undefined undefined) {
    Memory *memory = accesses->range->memory;
    undefined = undefined & low_bits(MIN(accesses->size, 8U)) ? undefined : 0;
    if (undefined && memory->is_resource)
        undefined = store_in_resource(machine->sanitizer, op, accesses, lane, undefined);
    if (memory->undefined)
        set_undefined(memory, place_of(accesses, lane), accesses->size, undefined);
}

static void store(Machine *machine, const Op *op, Accesses *accesses) {
    const Memory *memory = accesses->range->memory;
    const void *values = values_of(machine, op->operands[2]);
    bool is_unchanged[MOST_LANES];
#define SCATTER(size) scatter(accesses, values, is_unchanged, size)
    WITH_CONSTANT_SIZE(accesses->size, SCATTER)
    if (has_undefined(machine, op->operands[2]) || (memory->undefined && accesses->size != sizeof(Undefined)))
        EACH_LANE (lane, accesses->lanes)
            store_undefined(machine, op, accesses, lane, undefined_of(machine, op->operands[2])[lane]);
    else if (memory->undefined)
        EACH_LANE (lane, accesses->lanes)
            memory->undefined[place_of(accesses, lane) / sizeof(Undefined)] = 0;
    accesses->is_unchanged = is_unchanged;
    if (memory->access_kinds)
        check_races(machine->sanitizer, accesses);
    accesses->is_unchanged = NULL;
}

void run_store(Machine *machine, const Op *op) {
    access_memory(machine, op, ACCESS_WRITE, store);
}

// A comparison decides what is stored as a branch would, unless it only asks whether the memory has changed
// since it was read. Gives false if it would store the very value that it compares with.
static bool follow_comparison(Machine *machine, const Op *op, const Accesses *access, uint32_t lane,
                              Undefined there) {
    Undefined expected = undefined_of(machine, op->operands[3])[lane];
    bool only_reads =
        !expected && !undefined_of(machine, op->operands[2])[lane] &&
        lane_value(machine, op->operands[2], lane) == lane_value(machine, op->operands[3], lane);
    if (was_read_at(machine->sanitizer, expected, access, lane)) {
        allow_branches(machine->sanitizer, expected);
        allow_branches(machine->sanitizer, there);
    } else if (!only_reads && (there | expected)) {
        report_use(machine->sanitizer, op, lane, there ? there : expected, USE_BRANCH, NULL, 0);
    }
    return !only_reads;
}

static void follow_atomic(Machine *machine, const Op *op, const Accesses *access, uint32_t lane,
                          uint64_t old) {
    AtomicKind kind = op->access.atomic;
    Undefined there = kind == ATOMIC_STORE ? 0 : undefined_at(machine, op, access, lane);
    Undefined given = undefined_of(machine, op->operands[2])[lane];
    set_lane_undefined(machine, op->results[0], lane, there);
    if (kind == ATOMIC_COMPARE && !follow_comparison(machine, op, access, lane, there))
        return;
    if (kind == ATOMIC_COMBINE && (there | given))
        given = undefined_result(op->access.combine,
                                 (uint64_t[]){old, lane_value(machine, op->operands[2], lane), 0},
                                 (Undefined[]){there, given, 0});
    if (access->kind == ACCESS_ATOMIC_WRITE && (there | given | (kind == ATOMIC_STORE)))
        store_undefined(machine, op, access, lane, given);
}

// A comparison that fails only reads.
static void atomic_of_lane(Machine *machine, const Op *op, Accesses *access, uint32_t lane) {
    AtomicKind kind = op->access.atomic;
    uint8_t *place = access->range->memory->bytes + place_of(access, lane);
    uint64_t old = 0;
    uint64_t value = lane_value(machine, op->operands[2], lane);
#define READ(size) memcpy(&old, place, size)
    WITH_CONSTANT_SIZE(access->size, READ)
    set_lane_value(machine, op->results[0], lane, old);
    bool writes =
        kind != ATOMIC_LOAD && (kind != ATOMIC_COMPARE || old == lane_value(machine, op->operands[3], lane));
    access->kind = writes ? ACCESS_ATOMIC_WRITE : ACCESS_ATOMIC_READ;
    value = kind == ATOMIC_COMBINE ? op->access.combine->on_one(old, value, 0) : value;
#define WRITE(size) memcpy(place, &value, size)
    if (writes)
        WITH_CONSTANT_SIZE(access->size, WRITE)
    follow_atomic(machine, op, access, lane, old);
}

static void atomic(Machine *machine, const Op *op, Accesses *accesses) {
    bool is_watched = accesses->range->memory->access_kinds;
    bool is_separate = op->access.atomic == ATOMIC_COMPARE || atomics_order(machine->sanitizer);
    Accesses one = *accesses;
    one.lanes.count = 1;
    for (; one.lanes.items < accesses->lanes.items + accesses->lanes.count; one.lanes.items++) {
        atomic_of_lane(machine, op, &one, *one.lanes.items);
        if (is_separate && is_watched) {
            check_races(machine->sanitizer, &one);
            order_atomic(machine->sanitizer, &one, op->access.atomic == ATOMIC_STORE);
        }
    }
    if (!is_separate && is_watched)
        check_races(machine->sanitizer, accesses);
}

void run_atomic(Machine *machine, const Op *op) {
    access_memory(machine, op, op->access.atomic == ATOMIC_LOAD ? ACCESS_ATOMIC_READ : ACCESS_ATOMIC_WRITE,
                  atomic);
}
