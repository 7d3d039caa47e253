// Registers and masks, and the ops that touch nothing else.
#include "machine.h"
#include "vkrun/platform.h"

#define FOUR_BITS(first) 1U << (first), 2U << (first), 4U << (first), 8U << (first)
// With a table, loops between masks and lanes vectorise on processors that cannot shift by a vector.
static const uint32_t lane_bits[MASK_BITS] = {FOUR_BITS(0),  FOUR_BITS(4),  FOUR_BITS(8),  FOUR_BITS(12),
                                              FOUR_BITS(16), FOUR_BITS(20), FOUR_BITS(24), FOUR_BITS(28)};

VECTORISED void fill_register(const Machine *machine, Register value, uint64_t bits) {
    void *values = first_value(machine, value);
    size_t count = lane_count(machine);
    for (size_t lane = 0; register_is_wide(value) && lane < count; lane++)
        ((uint64_t *)values)[lane] = bits;
    for (size_t lane = 0; !register_is_wide(value) && lane < count; lane++)
        ((uint32_t *)values)[lane] = (uint32_t)bits;
}

void create_registers(Machine *machine) {
    const Program *program = machine->program;
    machine->words = (uint32_t)ceil_div(program->lanes, MASK_BITS);
    size_t capacity = machine->capacity = machine->words * MASK_BITS;
    // A vector that straddles two cache lines takes twice as long.
    uint32_t *values = NEW_ARRAY(machine->arena, uint32_t, (program->slots + 1) * capacity);
    machine->values = values + -(uintptr_t)values % 64 / sizeof *values;
    machine->undefined = NEW_ARRAY(machine->arena, Undefined, program->slots * capacity);
    machine->has_undefined = NEW_ARRAY(machine->arena, bool, program->slots);
    machine->local_ids = NEW_ARRAY(machine->arena, uint32_t, 4 * capacity);
    for (uint32_t lane = 0; lane < program->lanes; lane++) {
        machine->everyone.words[lane / MASK_BITS] |= lane_bits[lane % MASK_BITS];
        for (uint32_t axis = 0, rest = lane; axis < 3; rest /= program->local_size[axis++])
            machine->local_ids[axis * capacity + lane] = rest % program->local_size[axis];
        machine->local_ids[3 * capacity + lane] = lane;
    }
    activate(machine, &machine->everyone);
    EACH (constant, program->constants)
        fill_register(machine, constant->place, constant->bits);
}

static bool is_same_mask(const Machine *machine, const Mask *mask) {
    uint32_t word = 0;
    while (word < machine->words && mask->words[word] == machine->mask.words[word])
        word++;
    return word == machine->words;
}

VECTORISED void activate(Machine *machine, const Mask *mask) {
    uint32_t first = MASK_WORDS;
    uint32_t last = 0;
    uint32_t missing = 0;
    if (is_same_mask(machine, mask))
        return;
    for (uint32_t word = 0; word < machine->words; word++) {
        uint32_t bits = mask->words[word];
        uint32_t *active = machine->active + (size_t)word * MASK_BITS;
        first = bits ? MIN(first, word) : first;
        last = bits ? word : last;
        missing |= bits ^ machine->everyone.words[word];
        if (bits == machine->mask.words[word])
            continue;
        machine->mask.words[word] = bits;
        for (size_t lane = 0; lane < MASK_BITS; lane++)
            active[lane] = bits & lane_bits[lane] ? LANE_TRUE : 0;
    }
    machine->is_everyone = !missing;
    machine->has_list = machine->is_alone = first == last && !(mask->words[first] & (mask->words[first] - 1));
    machine->list[0] = (uint16_t)(first * MASK_BITS + (uint32_t)__builtin_ctz(mask->words[first]));
    machine->count = 1;
    machine->begin = (uint32_t)machine->list[0] / LANE_MULTIPLE * LANE_MULTIPLE;
    machine->end = (uint32_t)round_up((last + 1) * MASK_BITS - (uint32_t)__builtin_clz(mask->words[last]),
                                      LANE_MULTIPLE);
}

Lanes active_lanes(Machine *machine) {
    if (machine->has_list)
        return (Lanes){machine->list, machine->count};
    uint32_t count = 0;
    for (uint32_t word = machine->begin / MASK_BITS; word * MASK_BITS < machine->end; word++) {
        uint32_t bits = machine->mask.words[word];
        for (uint32_t lane = 0; bits == UINT32_MAX && lane < MASK_BITS; lane++)
            machine->list[count + lane] = (uint16_t)(word * MASK_BITS + lane);
        count += bits == UINT32_MAX ? MASK_BITS : 0;
        for (bits = bits == UINT32_MAX ? 0 : bits; bits; bits &= bits - 1)
            machine->list[count++] = (uint16_t)(word * MASK_BITS + (uint32_t)__builtin_ctz(bits));
    }
    machine->has_list = true;
    return (Lanes){machine->list, machine->count = count};
}

void for_each_cluster(Machine *machine, const Op *op, uint32_t size,
                      void perform(Machine *machine, const Op *op, Lanes lanes)) {
    Lanes lanes = active_lanes(machine);
    for (uint32_t first = 0, end = 0; first < lanes.count; first = end) {
        while (end < lanes.count && (uint32_t)(lanes.items[end] ^ lanes.items[first]) < size)
            end++;
        perform(machine, op, (Lanes){lanes.items + first, end - first});
    }
}

VECTORISED void mask_where(const Machine *machine, Register condition, Mask *mask) {
    for (uint32_t word = 0; word < machine->words; word++) {
        const uint32_t *values = (const uint32_t *)values_of(machine, condition) + (size_t)word * MASK_BITS;
        uint32_t bits = 0;
        if (machine->is_alone)
            bits = values[machine->list[0] % MASK_BITS] ? UINT32_MAX : 0;
        else if (machine->mask.words[word])
            for (size_t lane = 0; lane < MASK_BITS; lane++)
                bits |= values[lane] ? lane_bits[lane] : 0;
        mask->words[word] = bits & machine->mask.words[word];
    }
}

VECTORISED bool any_active(const Machine *machine, const uint32_t *values) {
    const uint32_t *active = machine->active + machine->begin;
    uint32_t any = 0;
    values += machine->begin;
    for (size_t lane = 0, count = lane_count(machine); lane < count; lane++)
        any |= values[lane] & active[lane];
    return any;
}

void set_lane_undefined(Machine *machine, Register value, uint32_t lane, Undefined undefined) {
    if (undefined && !has_undefined(machine, value)) {
        machine->has_undefined[value >> 1] = true;
        memset(undefined_of(machine, value), 0, machine->capacity * sizeof undefined);
    }
    if (has_undefined(machine, value))
        undefined_of(machine, value)[lane] = undefined;
}

void spread_undefined(Machine *machine, const Op *op, uint32_t operands) {
    for (uint32_t operand = operands; operand-- > 0;) {
        if (!is_undefined_anywhere(machine, op->operands[operand]))
            continue;
        Lanes lanes = active_lanes(machine);
        const Undefined *undefined = undefined_of(machine, op->operands[operand]);
        EACH_LANE (lane, lanes)
            for (uint32_t result = 0; undefined[lane] && result < op->result_count; result++)
                set_lane_undefined(machine, op->results[result], lane, undefined[lane] | UNDEFINED_BYTES);
    }
}

void check_used(Machine *machine, const Op *op, Register value, UseKind use) {
    if (!is_undefined_anywhere(machine, value))
        return;
    Lanes lanes = active_lanes(machine);
    EACH_LANE (lane, lanes)
        if (undefined_of(machine, value)[lane])
            report_use(machine->sanitizer, op, lane, undefined_of(machine, value)[lane], use, NULL, 0);
}

static void follow_undefined(Machine *machine, const Op *op) {
    const Register *in = op->operands;
    if (!is_undefined_anywhere(machine, in[0]) && !is_undefined_anywhere(machine, in[1]) &&
        !is_undefined_anywhere(machine, in[2]))
        return;
    const Undefined *all[] = {undefined_of(machine, in[0]), undefined_of(machine, in[1]),
                              undefined_of(machine, in[2])};
    Lanes lanes = active_lanes(machine);
    EACH_LANE (lane, lanes) {
        Undefined undefined[] = {all[0][lane], all[1][lane], all[2][lane]};
        if (!(undefined[0] | undefined[1] | undefined[2]))
            continue;
        uint64_t values[] = {lane_value(machine, in[0], lane), lane_value(machine, in[1], lane),
                             lane_value(machine, in[2], lane)};
        set_lane_undefined(machine, op->results[0], lane,
                           undefined_result(op->arithmetic, values, undefined));
    }
}

void run_arithmetic(Machine *machine, const Op *op) {
    const Register *in = op->operands;
    uint32_t lane = machine->list[0];
    if (machine->is_alone)
        set_lane_value(machine, op->results[0], lane,
                       op->arithmetic->on_one(lane_value(machine, in[0], lane),
                                              lane_value(machine, in[1], lane),
                                              lane_value(machine, in[2], lane)));
    else
        op->arithmetic->on_lanes(first_value(machine, op->results[0]), first_value(machine, in[0]),
                                 first_value(machine, in[1]), first_value(machine, in[2]),
                                 lane_count(machine));
    if (has_undefined(machine, in[0]) || has_undefined(machine, in[1]) || has_undefined(machine, in[2]))
        follow_undefined(machine, op);
}

static void copy_register(Machine *machine, Register to, Register from) {
    size_t size = lane_count(machine) * sizeof(uint32_t);
    memcpy(first_value(machine, to), first_value(machine, from), size << register_is_wide(to));
    machine->has_undefined[to >> 1] = is_undefined_anywhere(machine, from);
    if (has_undefined(machine, to))
        memcpy(undefined_of(machine, to) + machine->begin, undefined_of(machine, from) + machine->begin,
               size);
}

// A variable that nothing has written takes this read as its origin, which names it and has a line.
void run_copy(Machine *machine, const Op *op) {
    copy_register(machine, op->results[0], op->operands[0]);
    if (!has_undefined(machine, op->results[0]) || !op->local.variable)
        return;
    Undefined *undefined = undefined_of(machine, op->results[0]);
    Undefined own = undefined_from(machine->sanitizer, &(Origin){.op = op}, 0);
    Lanes lanes = active_lanes(machine);
    EACH_LANE (lane, lanes)
        if (undefined[lane] && origin_of(machine->sanitizer, undefined[lane])->op->kind == OP_UNINITIALIZED)
            undefined[lane] = own | (undefined[lane] & UNDEFINED_BYTES);
}

VECTORISED static void blend(const Machine *machine, void *restrict to, const void *restrict from,
                             bool is_wide) {
    const uint32_t *active = machine->active + machine->begin;
    size_t count = lane_count(machine);
    for (size_t lane = 0; !is_wide && lane < count; lane++)
        ((uint32_t *)to)[lane] ^= (((uint32_t *)to)[lane] ^ ((const uint32_t *)from)[lane]) & active[lane];
    for (size_t lane = 0; is_wide && lane < count; lane++)
        ((uint64_t *)to)[lane] ^=
            (((uint64_t *)to)[lane] ^ ((const uint64_t *)from)[lane]) & (uint64_t)(int32_t)active[lane];
}

void run_move(Machine *machine, const Op *op) {
    Register to = op->results[0];
    Register from = op->operands[0];
    if (machine->is_alone && !has_undefined(machine, to) && !has_undefined(machine, from)) {
        set_lane_value(machine, to, machine->list[0], lane_value(machine, from, machine->list[0]));
        return;
    }
    if (machine->is_everyone) {
        copy_register(machine, to, from);
        return;
    }
    blend(machine, first_value(machine, to), first_value(machine, from), register_is_wide(to));
    if (!has_undefined(machine, to) && is_undefined_anywhere(machine, from))
        set_lane_undefined(machine, to, active_lanes(machine).items[0], NEVER_WRITTEN);
    if (has_undefined(machine, to))
        blend(machine, undefined_of(machine, to) + machine->begin,
              undefined_of(machine, from) + machine->begin, false);
}

void run_built_in(Machine *machine, const Op *op) {
    uint32_t which = op->built_in;
    if (which >= BUILT_IN_WORKGROUP_ID && which < BUILT_IN_LOCAL_INDEX) {
        fill_register(machine, op->results[0],
                      which < BUILT_IN_WORKGROUPS ? machine->workgroup[which - BUILT_IN_WORKGROUP_ID]
                                                  : machine->groups[which - BUILT_IN_WORKGROUPS]);
        return;
    }
    const uint32_t *ids = machine->local_ids + (size_t)MIN(which, 3U) * machine->capacity;
    memcpy(first_value(machine, op->results[0]), ids + machine->begin, lane_count(machine) * sizeof *ids);
}

void run_uninitialized(Machine *machine, const Op *op) {
    Undefined undefined = undefined_from(machine->sanitizer, &(Origin){.op = op},
                                         register_is_wide(op->results[0]) ? 0xFF : 0xF);
    fill_register(machine, op->results[0], 0);
    machine->has_undefined[op->results[0] >> 1] = true;
    Undefined *lanes = undefined_of(machine, op->results[0]);
    for (size_t lane = machine->begin, end = machine->end; lane < end; lane++)
        lanes[lane] = undefined;
}

// Where the condition is undefined, so is the value, for an earlier reason.
void run_undefined_if(Machine *machine, const Op *op) {
    Register result = op->results[0];
    const uint32_t *holds = values_of(machine, op->operands[1]);
    copy_register(machine, result, op->operands[0]);
    if (!any_active(machine, holds))
        return;
    Lanes lanes = active_lanes(machine);
    EACH_LANE (lane, lanes) {
        if (!holds[lane] || undefined_of(machine, op->operands[1])[lane])
            continue;
        Origin origin = {.op = op, .lane = lane, .details = {lane_value(machine, op->operands[2], lane)}};
        set_lane_undefined(
            machine, result, lane,
            undefined_from(machine->sanitizer, &origin, register_is_wide(result) ? 0xFF : 0xF));
    }
}
