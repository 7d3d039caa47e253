// Running a workgroup: always the earliest block at which lanes wait, for all of those lanes.
#include "machine.h"
#include "vkrun/timing.h"

#include <inttypes.h>

enum { TURNS_BEFORE_GIVING_WAY = 256, OPS_BETWEEN_LOOKS_AT_THE_CLOCK = 1 << 14 };
#define NO_BLOCK UINT32_MAX
// After the timeout, the dispatch goes on for this long, to see which loop is the one that does not end.
#define GRACE_NS 50000000U

typedef struct Scheduler {
    uint32_t *waiting; // a mask for each block
    uint64_t *pending; // a bit for each block with lanes waiting
    uint32_t earliest; // no block before it has any
    uint32_t block;    // that runs
    uint32_t turns;

    // A subgroup that spins on an atomic gives way to the others, which then have to wait for it at a
    // barrier.
    bool has_drifted;
    Mask yielded, at_barrier;

    const DeviceCommand *command;
    double timeout;
    uint64_t deadline_ns; // 0 for none
    int64_t ops_left;
    bool is_late;
    uint32_t outermost_loop; // that has turned since then
} Scheduler;

void create_scheduler(Machine *machine) {
    size_t blocks = machine->program->blocks.count;
    machine->scheduler = NEW(machine->arena, Scheduler);
    machine->scheduler->waiting = NEW_ARRAY(machine->arena, uint32_t, blocks * machine->words);
    machine->scheduler->pending = NEW_ARRAY(machine->arena, uint64_t, ceil_div(blocks, 64));
}

void start_timer(Machine *machine, double seconds, const DeviceCommand *command) {
    Scheduler *scheduler = machine->scheduler;
    scheduler->command = command;
    scheduler->timeout = seconds;
    scheduler->deadline_ns = seconds > 0 && seconds < 1e9 ? clock_ns() + (uint64_t)(seconds * 1e9) : 0;
    scheduler->is_late = false;
}

static _Noreturn void time_out(const Machine *machine) {
    const Scheduler *scheduler = machine->scheduler;
    const Program *program = machine->program;
    const Line *loop =
        scheduler->outermost_loop == NO_BLOCK ? NULL : program->blocks.items[scheduler->outermost_loop].loop;
    const char *where = loop ? arena_printf(machine->arena, "; it was in the loop at %s%s%s",
                                            line_place(machine->arena, loop), loop->text ? "\n      " : "",
                                            loop->text ? loop->text : "")
                             : "";
    fail(STATUS_RUN, scheduler->command->span,
         "%s did not finish on the simulator within the timeout of %g s%s", scheduler->command->title,
         scheduler->timeout, where);
}

static void look_at_clock(Machine *machine) {
    Scheduler *scheduler = machine->scheduler;
    scheduler->ops_left = OPS_BETWEEN_LOOKS_AT_THE_CLOCK;
    if (!scheduler->deadline_ns || clock_ns() < scheduler->deadline_ns)
        return;
    if (scheduler->is_late)
        time_out(machine);
    scheduler->is_late = true;
    scheduler->outermost_loop = NO_BLOCK;
    scheduler->deadline_ns = clock_ns() + GRACE_NS;
}

// Adds to `held` the whole of each subgroup that has an active lane.
static void hold_subgroups(Machine *machine, Mask *held) {
    uint32_t size = machine->program->subgroup_size;
    Lanes lanes = active_lanes(machine);
    EACH_LANE (lane, lanes)
        for (uint32_t first = lane & -size; first <= (lane | (size - 1));
             first += MIN(size, (uint32_t)MASK_BITS))
            held->words[first / MASK_BITS] |= (uint32_t)low_bits(size) << first % MASK_BITS;
    machine->scheduler->has_drifted = true;
}

static void go_to(Machine *machine, uint32_t block, const Mask *lanes) {
    Scheduler *scheduler = machine->scheduler;
    uint32_t *waiting = scheduler->waiting + (size_t)block * machine->words;
    uint32_t any = 0;
    for (uint32_t word = 0; word < machine->words; word++) {
        waiting[word] |= lanes->words[word];
        any |= lanes->words[word];
    }
    if (!any)
        return;
    scheduler->pending[block / 64] |= (uint64_t)1 << block % 64;
    scheduler->earliest = MIN(scheduler->earliest, block);
    if (block > scheduler->block)
        return;
    scheduler->outermost_loop = MIN(scheduler->outermost_loop, block);
    if (machine->program->has_atomics && !machine->is_everyone &&
        ++scheduler->turns % TURNS_BEFORE_GIVING_WAY == 0)
        hold_subgroups(machine, &scheduler->yielded);
}

static void take_target(Machine *machine, const Op *op, size_t target, const Mask *lanes) {
    if (machine->counters && op->operand_count)
        count_branch(machine->counters, machine->scheduler->block, target, lanes);
    go_to(machine, op->targets.items[target].block, lanes);
}

static void run_branch(Machine *machine, const Op *op) {
    if (!op->operand_count) {
        take_target(machine, op, 0, &machine->mask);
        return;
    }
    Mask lanes;
    if (!op->only_chooses)
        check_used(machine, op, op->operands[0], USE_BRANCH);
    mask_where(machine, op->operands[0], &lanes);
    take_target(machine, op, 0, &lanes);
    for (uint32_t word = 0; word < machine->words; word++)
        lanes.words[word] ^= machine->mask.words[word];
    take_target(machine, op, 1, &lanes);
}

static void run_switch(Machine *machine, const Op *op) {
    check_used(machine, op, op->operands[0], USE_BRANCH);
    Mask left = machine->mask;
    Lanes lanes = active_lanes(machine);
    for (uint32_t at = 0; at < lanes.count; at++) {
        if (!(left.words[lanes.items[at] / MASK_BITS] >> lanes.items[at] % MASK_BITS & 1))
            continue;
        uint64_t selector = lane_value(machine, op->operands[0], lanes.items[at]);
        size_t target = op->targets.count - 1;
        while (target && op->targets.items[target].literal != selector)
            target--;
        // The default takes its lanes one by one, as they may all differ.
        Mask taken = {{0}};
        for (const uint16_t *lane = lanes.items + at; lane < lanes.items + (target ? lanes.count : at + 1);
             lane++)
            taken.words[*lane / MASK_BITS] |=
                (uint32_t)(lane_value(machine, op->operands[0], *lane) == selector) << *lane % MASK_BITS;
        for (uint32_t word = 0; word < machine->words; word++)
            left.words[word] &= ~taken.words[word];
        take_target(machine, op, target, &taken);
    }
}

static void run_unreachable(Machine *machine, const Op *op) {
    Lanes lanes = active_lanes(machine);
    EACH_LANE (lane, lanes)
        report_unreachable(machine->sanitizer, op, lane);
}

static void run_fence(Machine *machine, const Op *op) {
    order_fence(machine->sanitizer, op->barrier.semantics, active_lanes(machine));
}

static void run_barrier(Machine *machine, const Op *op) {
    order_barrier(machine->sanitizer, op, active_lanes(machine));
}

// It is the one op whose time grows with a size in the shader, so the clock is looked at sooner.
static void run_long_forget(Machine *machine, const Op *op) {
    run_forget(machine, op);
    machine->scheduler->ops_left -= (int64_t)(op->local.variable->type->size / sizeof(Undefined));
}

static RunOp *const runners[OP_KINDS] = {
    [OP_ARITHMETIC] = run_arithmetic,
    [OP_COPY] = run_copy,
    [OP_MOVE] = run_move,
    [OP_BUILT_IN] = run_built_in,
    [OP_UNINITIALIZED] = run_uninitialized,
    [OP_UNDEFINED_IF] = run_undefined_if,
    [OP_INDEX] = run_index,
    [OP_RESOLVE] = run_resolve,
    [OP_ARRAY_LENGTH] = run_array_length,
    [OP_LOAD] = run_load,
    [OP_STORE] = run_store,
    [OP_ATOMIC] = run_atomic,
    [OP_FORGET] = run_long_forget,
    [OP_FENCE] = run_fence,
    [OP_BARRIER] = run_barrier,
    [OP_SCAN] = run_scan,
    [OP_SHUFFLE] = run_shuffle,
    [OP_MATRIX_PRODUCT] = run_matrix_product,
    [OP_TEXEL_OFFSET] = run_texel_offset,
    [OP_TEXEL_LOAD] = run_texel_load,
    [OP_TEXEL_STORE] = run_texel_store,
    [OP_IMAGE_SIZE] = run_image_size,
    [OP_SAMPLE] = run_sample,
    [OP_PRINTF] = run_printf,
    [OP_BRANCH] = run_branch,
    [OP_SWITCH] = run_switch,
    [OP_UNREACHABLE] = run_unreachable,
    [OP_TRACE] = run_trace,
};

static void run_block(Machine *machine, uint32_t index) {
    const Block *block = &machine->program->blocks.items[index];
    machine->scheduler->block = index;
    if (machine->counters)
        count_block(machine->counters, index, &machine->mask);
    if (machine->tracer)
        trace_block(machine, index);
    for (const Op *op = block->ops.items; op < block->ops.items + block->ops.count; op++) {
        for (uint32_t result = 0; op->kind != OP_MOVE && result < op->result_count; result++)
            machine->has_undefined[op->results[result] >> 1] = false;
        runners[op->kind](machine, op);
        if (machine->tracer)
            trace_effects(machine, op);
    }
    if ((machine->scheduler->ops_left -= (int64_t)block->ops.count + 1) < 0)
        look_at_clock(machine);
}

// Activates the lanes that wait at the block and are not held. False if there are none.
static bool take_lanes(Machine *machine, uint32_t block) {
    Scheduler *scheduler = machine->scheduler;
    uint32_t *waiting = scheduler->waiting + (size_t)block * machine->words;
    Mask lanes;
    uint32_t any = 0;
    uint32_t left = 0;
    for (uint32_t word = 0; word < machine->words; word++) {
        any |= lanes.words[word] =
            waiting[word] & ~(scheduler->yielded.words[word] | scheduler->at_barrier.words[word]);
        left |= waiting[word] ^= lanes.words[word];
    }
    if (!left)
        scheduler->pending[block / 64] &= ~((uint64_t)1 << block % 64);
    if (any)
        activate(machine, &lanes);
    return any;
}

static uint32_t next_block(Machine *machine) {
    Scheduler *scheduler = machine->scheduler;
    size_t words = ceil_div(machine->program->blocks.count, 64);
    for (size_t word = scheduler->has_drifted ? 0 : scheduler->earliest / 64; word < words; word++)
        for (uint64_t bits = scheduler->pending[word]; bits; bits &= bits - 1) {
            uint32_t block = (uint32_t)(64 * word) + (uint32_t)__builtin_ctzll(bits);
            if (take_lanes(machine, block))
                return scheduler->earliest = block;
        }
    return NO_BLOCK;
}

// Those that gave way go on first. Once all wait at barriers, they are together again.
static void release_held(Machine *machine) {
    Scheduler *scheduler = machine->scheduler;
    static const Mask none;
    bool were_yielding = memcmp(&scheduler->yielded, &none, sizeof none) != 0;
    *(were_yielding ? &scheduler->yielded : &scheduler->at_barrier) = none;
    scheduler->has_drifted = were_yielding;
    scheduler->earliest = 0;
}

void run_workgroup(Machine *machine) {
    Scheduler *scheduler = machine->scheduler;
    // Loops that end with their workgroups are not what takes too long.
    scheduler->outermost_loop = NO_BLOCK;
    scheduler->turns = 0;
    activate(machine, &machine->everyone);
    run_block(machine, 0);
    for (uint32_t block = next_block(machine); block != NO_BLOCK || scheduler->has_drifted;
         block = next_block(machine)) {
        if (block == NO_BLOCK) {
            release_held(machine);
        } else if (scheduler->has_drifted && !machine->is_everyone &&
                   machine->program->blocks.items[block].is_barrier) {
            scheduler->block = 0;
            go_to(machine, block, &machine->mask);
            hold_subgroups(machine, &scheduler->at_barrier);
        } else {
            run_block(machine, block);
        }
    }
}
