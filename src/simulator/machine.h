// What the files of the simulator share. It runs one workgroup at a time, and each op for all of its lanes.
#pragma once

#include "vkrun/sanitizer.h"
#include "vkrun/scalar.h"

enum { MASK_BITS = 32, MASK_WORDS = MOST_LANES / MASK_BITS };
// Offsets have 32 bits, and one past this is out of any range.
#define MOST_RANGE_BYTES ((uint64_t)INT32_MAX)
// A resource's address is its number, from 1, in the bits from here up.
enum { ADDRESS_SHIFT = 40 };

// A bit for each lane.
typedef struct {
    uint32_t words[MASK_WORDS];
} Mask;

typedef struct Counters Counters;
typedef struct Tracer Tracer;

// One program's registers and memory, and the state of the workgroup that runs.
typedef struct {
    Arena *arena;
    const Program *program;
    Sanitizer *sanitizer;
    Counters *counters; // these two are null unless asked for
    Tracer *tracer;

    uint32_t words, capacity; // of a mask, and lanes in a slot
    uint32_t *values;
    Undefined *undefined; // beside each value; it means something only where `has_undefined` is set
    bool *has_undefined;  // by slot
    uint32_t *local_ids;  // a slot for each axis, and one for the index

    // A range for each of the program's regions, and then one for each resource, which addresses reach.
    Range *ranges;
    uint32_t range_count;
    LIST(Memory *) shared;
    LIST(const Range *) zeroed;
    Memory *push;

    uint64_t groups[3];
    uint32_t workgroup[3];

    // The lanes that run the current block: all lie in [begin, end), which are multiples of LANE_MULTIPLE.
    Mask mask, everyone;
    uint32_t begin, end;
    bool is_everyone, has_list;
    // With one lane, which is then the first in the list, scalar code is several times as fast as vector
    // code.
    bool is_alone;
    uint32_t active[MOST_LANES]; // all ones or all zeros
    uint16_t list[MOST_LANES];
    uint32_t count;

    struct Scheduler *scheduler;
    uint32_t offsets[MOST_LANES]; // of the texels that are being sampled
    Text *printed;
} Machine;

static inline void *values_of(const Machine *machine, Register value) {
    return machine->values + (size_t)(value >> 1) * machine->capacity;
}

static inline uint64_t lane_value(const Machine *machine, Register value, uint32_t lane) {
    const void *values = values_of(machine, value);
    return register_is_wide(value) ? ((const uint64_t *)values)[lane] : ((const uint32_t *)values)[lane];
}

static inline void set_lane_value(const Machine *machine, Register value, uint32_t lane, uint64_t bits) {
    if (register_is_wide(value))
        ((uint64_t *)values_of(machine, value))[lane] = bits;
    else
        ((uint32_t *)values_of(machine, value))[lane] = (uint32_t)bits;
}

// How many lanes are computed, in a form that tells the compiler that vectorised loops have no remainder.
static inline size_t lane_count(const Machine *machine) {
    return (size_t)(machine->end - machine->begin) / LANE_MULTIPLE * LANE_MULTIPLE;
}

// The first of those lanes.
static inline void *first_value(const Machine *machine, Register value) {
    return (uint32_t *)values_of(machine, value) + (machine->begin << register_is_wide(value));
}

static inline bool has_undefined(const Machine *machine, Register value) {
    return machine->has_undefined[value >> 1];
}

// Those of register 0, which are all 0, stand in for those of a register that has none.
static inline Undefined *undefined_of(const Machine *machine, Register value) {
    return machine->undefined +
           (has_undefined(machine, value) ? (size_t)(value >> 1) * machine->capacity : 0);
}

static inline bool is_active(const Machine *machine, uint32_t lane) {
    return machine->active[lane];
}

#define EACH_LANE(lane, lanes)                                                                               \
    for (uint32_t lane##_at = 0, (lane) = 0;                                                                 \
         lane##_at < (lanes).count && ((lane) = (lanes).items[lane##_at], true); lane##_at++)

// ---- registers.c

void create_registers(Machine *machine);
void activate(Machine *machine, const Mask *mask);
Lanes active_lanes(Machine *machine);
// Calls `perform` with the active lanes of each cluster that has any. The size is a power of two.
void for_each_cluster(Machine *machine, const Op *op, uint32_t size,
                      void perform(Machine *machine, const Op *op, Lanes lanes));
// The active lanes in which the value is not 0.
void mask_where(const Machine *machine, Register condition, Mask *mask);
void fill_register(const Machine *machine, Register value, uint64_t bits);
// Whether any active lane's value is not 0.
bool any_active(const Machine *machine, const uint32_t *values);
static inline bool is_undefined_anywhere(const Machine *machine, Register value) {
    return has_undefined(machine, value) && any_active(machine, undefined_of(machine, value));
}
// Makes one lane of a register undefined. The results of an op are defined until it does this.
void set_lane_undefined(Machine *machine, Register value, uint32_t lane, Undefined undefined);
// Makes the op's results undefined in each active lane in which one of its first operands is.
void spread_undefined(Machine *machine, const Op *op, uint32_t operands);
// Reports each active lane in which the value is undefined.
void check_used(Machine *machine, const Op *op, Register value, UseKind use);

// ---- The ops, by the file that has them

typedef void RunOp(Machine *machine, const Op *op);
RunOp run_arithmetic, run_copy, run_move, run_built_in, run_uninitialized, run_undefined_if;
RunOp run_index, run_resolve, run_array_length, run_forget;
RunOp run_load, run_store, run_atomic;
RunOp run_scan, run_shuffle, run_matrix_product;
RunOp run_texel_offset, run_texel_load, run_texel_store, run_image_size;
RunOp run_sample;
RunOp run_printf;
RunOp run_trace;

// ---- pointers.c

static inline const Range *range_at(const Machine *machine, uint64_t region) {
    return &machine->ranges[region < machine->range_count ? region : 0];
}

// The range of the region in that lane. Null, after a finding, if nothing can be reached through it.
const Range *range_of_lane(Machine *machine, const Op *op, Register region, uint32_t lane);
// Calls `perform` for the lanes whose pointer, in the first two operands, is good, and reports the others. A
// size of 0 is that of a texel. Results are 0 where `perform` does not set them.
typedef void Perform(Machine *machine, const Op *op, Accesses *accesses);
void access_memory(Machine *machine, const Op *op, AccessKind kind, Perform *perform);

// ---- memory.c

// What is undefined of the bytes that a lane accesses.
Undefined undefined_at(Machine *machine, const Op *op, const Accesses *accesses, uint32_t lane);
// Marks the bytes that a lane has written. An undefined value in a resource is a finding instead.
void store_undefined(Machine *machine, const Op *op, const Accesses *accesses, uint32_t lane,
                     Undefined undefined);

// ---- schedule.c

void create_scheduler(Machine *machine);
// Sets when the dispatch must be done; 0 seconds is never.
void start_timer(Machine *machine, double seconds, const DeviceCommand *command);
void run_workgroup(Machine *machine);

// ---- bind.c

// The resources of a workload.
typedef struct {
    Arena *arena;
    const Workload *workload;
    Memory *memories;
    Memory **memory_of;        // by resource; swaps change it
    const TexelCodec **codecs; // by format, once one is needed
} Resources;

Machine *machine_new(Arena *arena, const Program *program, Sanitizer *sanitizer, const Resources *resources,
                     Span span);
void bind_ranges(Machine *machine, const Resources *resources, const DeviceCommand *command, Blob push);
// Before each workgroup.
void clear_shared(Machine *machine);

// ---- coverage.c and trace.c

Counters *counters_new(Arena *arena, const Program *program);
void count_block(Counters *counters, uint32_t block, const Mask *lanes);
void count_branch(Counters *counters, uint32_t block, size_t target, const Mask *taken);
void count_workgroup(Counters *counters);
void collect_coverage(Counters *counters, Arena *arena, Coverage *coverage);

Tracer *tracer_new(Arena *arena, const TraceRequest *request);
// Gives the machine the tracer if the workgroup that is about to run is traced, and else takes it away.
void trace_workgroup(Tracer *tracer, Machine *machine, const DeviceCommand *command, uint64_t dispatch);
void trace_block(Machine *machine, uint32_t index);
// After each op: tells of a barrier, and of findings in the traced lane.
void trace_effects(Machine *machine, const Op *op);
void trace_end(Tracer *tracer);

// ---- device.c

const DeviceInfo *simulated_device(Arena *arena, const DeviceInfo *profile, uint32_t subgroup_size);
