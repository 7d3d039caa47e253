// The product of two cooperative matrices, whose components are dealt out over the lanes of a subgroup.
#include "machine.h"

typedef struct {
    union {
        uint64_t bits[MOST_COOPERATIVE_COMPONENTS];
        double reals[MOST_COOPERATIVE_COMPONENTS];
    };
    // One that is undefined in each row of the left factor, or in each column of the right one; else 0.
    Undefined undefined[MOST_COOPERATIVE_COMPONENTS];
} Factor;

// Lanes that are not there count as 0. The decoder has marked the result as undefined for that.
static void collect(const Machine *machine, const Register *held, Lanes lanes, uint32_t rows,
                    uint32_t columns, bool is_left, Factor *factor) {
    uint32_t size = machine->program->subgroup_size;
    assert(size);
    memset(factor->bits, 0, (size_t)rows * columns * sizeof *factor->bits);
    memset(factor->undefined, 0, (is_left ? rows : columns) * sizeof *factor->undefined);
    for (uint32_t index = 0; index < rows * columns / size; index++) {
        const uint64_t *values = values_of(machine, held[index]);
        const Undefined *undefined = undefined_of(machine, held[index]);
        EACH_LANE (lane, lanes) {
            uint32_t flat = index * size + (lane & (size - 1));
            factor->bits[flat] = values[lane];
            if (undefined[lane])
                factor->undefined[is_left ? flat / columns : flat % columns] = undefined[lane];
        }
    }
}

static uint64_t row_times_column(MatrixProduct shape, const Factor *left, const Factor *right, uint32_t row,
                                 uint32_t column) {
    double real = 0;
    uint64_t whole = 0;
    for (size_t at = 0; shape.is_float && at < shape.depth; at++)
        real += left->reals[(size_t)row * shape.depth + at] * right->reals[at * shape.columns + column];
    for (size_t at = 0; !shape.is_float && at < shape.depth; at++)
        whole += left->bits[(size_t)row * shape.depth + at] * right->bits[at * shape.columns + column];
    return shape.is_float ? number_real(real).bits : whole;
}

static void multiply_in_subgroup(Machine *machine, const Op *op, Lanes lanes) {
    MatrixProduct shape = op->product;
    uint32_t size = machine->program->subgroup_size;
    Factor left;
    Factor right;
    collect(machine, op->operands, lanes, shape.rows, shape.depth, true, &left);
    collect(machine, op->operands + shape.rows * shape.depth / size, lanes, shape.depth, shape.columns, false,
            &right);
    for (uint32_t index = 0; index < op->result_count; index++)
        EACH_LANE (lane, lanes) {
            uint32_t flat = index * size + (lane & (size - 1));
            uint32_t row = flat / shape.columns;
            uint32_t column = flat % shape.columns;
            Undefined undefined = left.undefined[row] ? left.undefined[row] : right.undefined[column];
            set_lane_value(machine, op->results[index], lane,
                           row_times_column(shape, &left, &right, row, column));
            if (undefined)
                set_lane_undefined(machine, op->results[index], lane, undefined | UNDEFINED_BYTES);
        }
}

void run_matrix_product(Machine *machine, const Op *op) {
    for_each_cluster(machine, op, machine->program->subgroup_size, multiply_in_subgroup);
}
