// Scans and shuffles within subgroups.
#include "machine.h"

typedef struct {
    uint64_t bits;
    Undefined undefined;
} Partial;

static void set_partial(Machine *machine, const Op *op, uint32_t lane, Partial value) {
    set_lane_value(machine, op->results[0], lane, value.bits);
    if (value.undefined)
        set_lane_undefined(machine, op->results[0], lane, value.undefined);
}

static Partial combined(const Arithmetic *combine, Partial a, Partial b) {
    Undefined undefined = a.undefined | b.undefined
                              ? undefined_result(combine, (uint64_t[]){a.bits, b.bits, 0},
                                                 (Undefined[]){a.undefined, b.undefined, 0})
                              : 0;
    return (Partial){combine->on_one(a.bits, b.bits, 0), undefined};
}

static void scan_cluster(Machine *machine, const Op *op, Lanes lanes) {
    const Undefined *undefined = undefined_of(machine, op->operands[0]);
    Partial total = {lane_value(machine, op->operands[1], lanes.items[0]), 0};
    EACH_LANE (lane, lanes) {
        Partial own = {lane_value(machine, op->operands[0], lane), undefined[lane]};
        Partial before = total;
        total = lane == lanes.items[0] ? own : combined(op->scan.combine, total, own);
        if (op->scan.kind != SCAN_REDUCE)
            set_partial(machine, op, lane, op->scan.kind == SCAN_EXCLUSIVE ? before : total);
    }
    if (op->scan.kind == SCAN_REDUCE)
        EACH_LANE (lane, lanes)
            set_partial(machine, op, lane, total);
}

void run_scan(Machine *machine, const Op *op) {
    for_each_cluster(machine, op, op->scan.cluster, scan_cluster);
}

void run_shuffle(Machine *machine, const Op *op) {
    uint32_t size = machine->program->subgroup_size;
    const uint32_t *wanted = values_of(machine, op->operands[1]);
    Lanes lanes = active_lanes(machine);
    EACH_LANE (lane, lanes) {
        uint32_t source = (lane & -size) | (wanted[lane] & (size - 1));
        bool is_there = wanted[lane] < size && is_active(machine, source);
        Partial value = {lane_value(machine, op->operands[0], is_there ? source : lane),
                         undefined_of(machine, op->operands[1])[lane]};
        if (value.undefined)
            value.undefined |= UNDEFINED_BYTES;
        else if (is_there)
            value.undefined = undefined_of(machine, op->operands[0])[source];
        else
            value.undefined = undefined_from(machine->sanitizer,
                                             &(Origin){.op = op, .lane = lane, .details = {wanted[lane]}},
                                             register_is_wide(op->results[0]) ? 0xFF : 0xF);
        set_partial(machine, op, lane, value);
    }
}
