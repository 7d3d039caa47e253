// Giving each value a register. An op computes all lanes, active or not, so its result goes to a register
// that is free again by the end of the block. A value that a later block needs is then moved, in the active
// lanes only, to a register of its own.
#include "decoder.h"

#define MOST_REGISTER_BYTES (256 * MIB)

typedef struct {
    Register here;        // in the block that computes it
    Register own;         // of a constant or a variable, or where later blocks find it
    uint32_t uses;        // that are still to come in its block
    uint32_t assigned_in; // of a variable: 1 more than the last block seen to assign it
    bool is_needed_later, is_moved, is_borrowed;
} Allocation;

typedef struct {
    Decoder *decoder;
    Allocation *values;
    LIST(Register) free[2]; // by width
    uint32_t block;
    LIST(Op) ops;
} Allocator;

static Register new_slot(Allocator *allocator, bool is_wide) {
    Program *program = allocator->decoder->program;
    Register slot = program->slots << 1 | is_wide;
    program->slots += 1U + is_wide;
    if ((uint64_t)program->slots * program->lanes * sizeof(uint32_t) > MOST_REGISTER_BYTES)
        lacks(allocator->decoder, "more than %u MiB of variables in a workgroup",
              (unsigned)(MOST_REGISTER_BYTES / MIB));
    return slot;
}

static bool is_computed_here(const Allocator *allocator, Register value) {
    const ScalarInfo *info = scalar_info(allocator->decoder, value);
    return info->kind == VALUE_COMPUTED && info->block == allocator->block;
}

static Register own_register(Allocator *allocator, Register value) {
    Decoder *decoder = allocator->decoder;
    Allocation *allocation = &allocator->values[value >> 1];
    uint64_t bits = 0;
    if (allocation->own || !value)
        return allocation->own;
    allocation->own = new_slot(allocator, register_is_wide(value));
    if (is_constant(decoder, value, &bits))
        *APPEND(decoder->arena, decoder->program->constants) = (ConstantRegister){allocation->own, bits};
    return allocation->own;
}

static void count_uses(Allocator *allocator) {
    const Program *program = allocator->decoder->program;
    for (allocator->block = 0; allocator->block < program->blocks.count; allocator->block++)
        EACH (op, program->blocks.items[allocator->block].ops)
            for (const Register *value = op->operands; value < op->operands + op->operand_count; value++) {
                Allocation *allocation = &allocator->values[*value >> 1];
                bool is_here = is_computed_here(allocator, *value);
                allocation->uses += is_here;
                allocation->is_needed_later |= !is_here;
                allocation->is_moved |= is_here && op->kind == OP_MOVE;
            }
}

static void release_if_done(Allocator *allocator, Register value) {
    const Allocation *allocation = &allocator->values[value >> 1];
    bool is_wide = register_is_wide(value);
    if (!allocation->uses && !allocation->is_borrowed)
        *APPEND(allocator->decoder->scratch, allocator->free[is_wide]) = allocation->here;
}

static Register take_free(Allocator *allocator, Register value) {
    bool is_wide = register_is_wide(value);
    __typeof__(*allocator->free) *free = &allocator->free[is_wide];
    return allocator->values[value >> 1].here =
               free->count ? free->items[--free->count] : new_slot(allocator, is_wide);
}

static Op *add_op(Allocator *allocator, const Op *model) {
    Decoder *decoder = allocator->decoder;
    Op *op = APPEND(decoder->scratch, allocator->ops);
    *op = *model;
    op->results = NEW_ARRAY(decoder->arena, Register, op->result_count + op->operand_count);
    op->operands = op->results + op->result_count;
    return op;
}

static void finish_result(Allocator *allocator, Register value) {
    if (allocator->values[value >> 1].is_needed_later) {
        Op *move = add_op(allocator, &(Op){.kind = OP_MOVE, .result_count = 1, .operand_count = 1});
        move->results[0] = own_register(allocator, value);
        move->operands[0] = allocator->values[value >> 1].here;
    }
    release_if_done(allocator, value);
}

// A copy can use its variable's register, unless one of the moves at the end of the block could overwrite
// that before another reads it.
static bool borrows_register(Allocator *allocator, const Op *op) {
    const ScalarInfo *variable =
        op->kind == OP_COPY ? scalar_info(allocator->decoder, op->operands[0]) : NULL;
    if (!variable || variable->kind != VALUE_VARIABLE || variable->may_be_uninitialized)
        return false;
    Allocation *copy = &allocator->values[op->results[0] >> 1];
    copy->is_borrowed =
        !copy->is_moved || allocator->values[op->operands[0] >> 1].assigned_in != allocator->block + 1;
    copy->here = own_register(allocator, op->operands[0]);
    return copy->is_borrowed;
}

static void allocate_op(Allocator *allocator, const Op *model) {
    if (borrows_register(allocator, model)) {
        finish_result(allocator, model->results[0]);
        return;
    }
    Op *op = add_op(allocator, model);
    for (uint32_t index = 0; index < op->result_count; index++)
        op->results[index] =
            (op->kind == OP_MOVE ? own_register : take_free)(allocator, model->results[index]);
    for (uint32_t index = 0; index < op->operand_count; index++) {
        Register value = model->operands[index];
        bool is_here = is_computed_here(allocator, value);
        op->operands[index] = is_here ? allocator->values[value >> 1].here : own_register(allocator, value);
        allocator->values[value >> 1].uses -= is_here;
        if (is_here)
            release_if_done(allocator, value);
    }
    for (uint32_t index = 0; model->kind != OP_MOVE && index < model->result_count; index++)
        finish_result(allocator, model->results[index]);
}

void allocate_registers(Decoder *decoder) {
    Program *program = decoder->program;
    Allocator allocator = {.decoder = decoder,
                           .values = NEW_ARRAY(decoder->scratch, Allocation, decoder->scalars.count)};
    new_slot(&allocator, true);
    count_uses(&allocator);
    for (allocator.block = 0; allocator.block < program->blocks.count; allocator.block++) {
        Block *block = &program->blocks.items[allocator.block];
        EACH (op, block->ops)
            if (op->kind == OP_MOVE)
                allocator.values[op->results[0] >> 1].assigned_in = allocator.block + 1;
        allocator.ops.count = 0;
        EACH (op, block->ops)
            allocate_op(&allocator, op);
        block->ops.items = arena_copy(decoder->arena, allocator.ops.items, allocator.ops.count * sizeof(Op));
        block->ops.count = block->ops.capacity = allocator.ops.count;
    }
}
