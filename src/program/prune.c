// Removing assignments that nothing reads, and then the ops that only served them.
#include "decoder.h"

// The walks take time for each variable in each block. Past so many steps, all that is assigned is kept.
enum { MOST_STEPS = 1 << 25 };

typedef LIST(uint32_t) BlockList;

typedef struct {
    uint32_t block;
    Op *op;
} Assignment;

typedef struct {
    BlockList readers;
    LIST(Assignment) assignments;
} VariableFlow;

typedef struct {
    Decoder *decoder;
    BlockList *predecessors;
    VariableFlow **flows; // by the variable's number
    // By block, each for the variable whose number it holds:
    uint32_t *is_visited, *is_assigned;
    Op **assignment;
    BlockList pending;
    uint64_t steps;
} Liveness;

static VariableFlow *flow_of(Liveness *liveness, Register variable) {
    VariableFlow **flow = &liveness->flows[variable >> 1];
    return *flow ? *flow : (*flow = NEW(liveness->decoder->scratch, VariableFlow));
}

// Every assignment is taken for dead, which is shown by its having no result, until a reader is found.
static void index_op(Liveness *liveness, uint32_t block, Op *op) {
    Decoder *decoder = liveness->decoder;
    if (op->kind == OP_COPY && scalar_info(decoder, op->operands[0])->kind == VALUE_VARIABLE) {
        VariableFlow *flow = flow_of(liveness, op->operands[0]);
        *APPEND(decoder->scratch, flow->readers) = block;
    } else if (op->kind == OP_MOVE) {
        VariableFlow *flow = flow_of(liveness, op->results[0]);
        *APPEND(decoder->scratch, flow->assignments) = (Assignment){block, op};
        op->result_count = 0;
    } else if (op->kind == OP_BRANCH || op->kind == OP_SWITCH) {
        EACH (target, op->targets) {
            target->block = decoder->labels.items[target->block].block;
            if (target->block <= block && decoder->program->blocks.items[target->block].loop)
                decoder->program->blocks.items[target->block].loop_end = block;
            BlockList *predecessors = &liveness->predecessors[target->block];
            *APPEND(decoder->scratch, *predecessors) = block;
        }
    }
}

static void revive(Decoder *decoder, Op *move) {
    move->result_count = 1;
    scalar_info(decoder, move->results[0])->may_be_uninitialized |=
        scalar_info(decoder, move->operands[0])->may_be_uninitialized;
}

// Walks back from each block that reads the variable, as far as the blocks that assign it.
static void find_live_assignments(Liveness *liveness, uint32_t variable) {
    Decoder *decoder = liveness->decoder;
    const VariableFlow *flow = liveness->flows[variable];
    EACH (assignment, flow->assignments) {
        liveness->is_assigned[assignment->block] = variable;
        liveness->assignment[assignment->block] = assignment->op;
        if (liveness->steps > MOST_STEPS)
            revive(decoder, assignment->op);
    }
    if (liveness->steps > MOST_STEPS)
        return;
    EACH (reader, flow->readers)
        *APPEND(decoder->scratch, liveness->pending) = *reader;
    while (liveness->pending.count) {
        const BlockList *predecessors =
            &liveness->predecessors[liveness->pending.items[--liveness->pending.count]];
        liveness->steps += predecessors->count;
        EACH (block, *predecessors) {
            if (liveness->is_assigned[*block] == variable)
                revive(decoder, liveness->assignment[*block]);
            else if (liveness->is_visited[*block] != variable)
                *APPEND(decoder->scratch, liveness->pending) = *block;
            liveness->is_visited[*block] = variable;
        }
    }
}

static void find_dead_assignments(Decoder *decoder) {
    Arena *scratch = decoder->scratch;
    size_t blocks = decoder->program->blocks.count;
    Liveness liveness = {decoder,
                         NEW_ARRAY(scratch, BlockList, blocks),
                         NEW_ARRAY(scratch, VariableFlow *, decoder->scalars.count),
                         NEW_ARRAY(scratch, uint32_t, blocks),
                         NEW_ARRAY(scratch, uint32_t, blocks),
                         NEW_ARRAY(scratch, Op *, blocks),
                         .steps = 0};
    for (uint32_t block = 0; block < blocks; block++)
        EACH (op, decoder->program->blocks.items[block].ops)
            index_op(&liveness, block, op);
    for (uint32_t variable = 1; variable < decoder->scalars.count; variable++)
        if (liveness.flows[variable])
            find_live_assignments(&liveness, variable);
}

// A load stays even if its value is dropped, because it can be out of bounds or in a race. But for `v.xy`
// compilers load all of `v`, though the shader does not read the rest.
static bool is_needed(const Op *op, const bool *is_used) {
    if (op->kind == OP_MOVE)
        return op->result_count;
    bool is_needed = op->result_count == 0 || (op->kind == OP_LOAD && !op->access.is_swizzled_away) ||
                     op->kind == OP_ATOMIC || op->kind == OP_TEXEL_LOAD;
    for (uint32_t index = 0; index < op->result_count; index++)
        is_needed |= is_used[op->results[index] >> 1];
    return is_needed;
}

// Values are computed before they are used, so one pass from the end finds all that is needed.
void remove_dead_ops(Decoder *decoder) {
    find_dead_assignments(decoder);
    bool *is_used = NEW_ARRAY(decoder->scratch, bool, decoder->scalars.count);
    for (size_t index = decoder->program->blocks.count; index-- > 0;) {
        Block *block = &decoder->program->blocks.items[index];
        size_t first_kept = block->ops.count;
        for (size_t at = block->ops.count; at-- > 0;) {
            const Op *op = &block->ops.items[at];
            if (!is_needed(op, is_used))
                continue;
            for (uint32_t operand = 0; operand < op->operand_count; operand++)
                is_used[op->operands[operand] >> 1] = true;
            block->ops.items[--first_kept] = *op;
        }
        block->ops.items = first_kept ? block->ops.items + first_kept : block->ops.items;
        block->ops.count -= first_kept;
    }
}
