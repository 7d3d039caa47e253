// The order in which a function's blocks reconverge.
#include "decoder.h"

static bool ends_block(SpvOp code) {
    return (code >= SpvOpBranch && code <= SpvOpUnreachable) || code == SpvOpTerminateInvocation;
}

static Targets targets_of(Decoder *decoder, Instruction in) {
    Targets targets = {0};
    SpvOp code = opcode(in);
    if (code == SpvOpBranch || code == SpvOpBranchConditional || code == SpvOpSwitch)
        *APPEND(decoder->scratch, targets) = (Target){.block = in[code == SpvOpBranch ? 1 : 2]};
    if (code == SpvOpBranchConditional)
        *APPEND(decoder->scratch, targets) = (Target){.block = in[3]};
    if (code != SpvOpSwitch)
        return targets;
    unsigned size = scalar_size(component_type(decoder, decoder->spirv->ids[in[1]].type));
    uint32_t words = size == sizeof(uint64_t) ? 3 : 2;
    for (uint32_t at = 3; at + words <= word_count(in); at += words)
        *APPEND(decoder->scratch, targets) =
            (Target){(in[at] | (words == 3 ? (uint64_t)in[at + 1] << 32 : 0)) & low_bits(8 * size),
                     in[at + words - 1]};
    return targets;
}

// Gives the entry block.
static FunctionBlock *find_blocks(Decoder *decoder, Instruction function, Map *by_id) {
    FunctionBlock *entry = NULL;
    FunctionBlock *block = NULL;
    Instruction line = NULL;
    for (Instruction in = function; opcode(in) != SpvOpFunctionEnd; in += word_count(in)) {
        line = states_line(decoder, in) ? in : line;
        if (opcode(in) == SpvOpLabel) {
            block = arena_copy(decoder->scratch, &(FunctionBlock){.label = in, .line = line}, sizeof *block);
            *map_slot(decoder->scratch, by_id, &in[1], sizeof in[1]) = block;
            entry = entry ? entry : block;
        } else if (block && (opcode(in) == SpvOpLoopMerge || opcode(in) == SpvOpSelectionMerge)) {
            block->merge = in;
        } else if (block && ends_block(opcode(in))) {
            block->terminator = in;
            block->targets = targets_of(decoder, in);
        }
    }
    if (!entry)
        lacks(decoder, "a function with no body");
    return entry;
}

// The search visits the merge block first, then the continue target, then the targets from the last. What is
// visited first comes last. Gives 0 after them all.
static uint32_t successor(const FunctionBlock *block, uint32_t number, bool *is_branch) {
    uint32_t declared = block->merge ? 1U + (opcode(block->merge) == SpvOpLoopMerge) : 0;
    *is_branch = number >= declared;
    if (number < declared)
        return block->merge[1 + number];
    number -= declared;
    return number < block->targets.count ? block->targets.items[block->targets.count - 1 - number].block : 0;
}

static FunctionBlocks postorder(Decoder *decoder, FunctionBlock *entry, const Map *by_id) {
    typedef struct {
        FunctionBlock *block;
        uint32_t next;
    } Visit;
    FunctionBlocks order = {0};
    LIST(Visit) path = {0};
    *APPEND(decoder->scratch, path) = (Visit){entry, 0};
    while (path.count) {
        Visit *visit = &path.items[path.count - 1];
        bool is_branch = false;
        uint32_t id = successor(visit->block, visit->next++, &is_branch);
        if (!id) {
            *APPEND(decoder->scratch, order) = visit->block;
            path.count--;
            continue;
        }
        FunctionBlock *next = map_get(by_id, &id, sizeof id);
        require(decoder, next && next != entry);
        next->predecessors += is_branch;
        if (!next->is_visited)
            *APPEND(decoder->scratch, path) = (Visit){next, 0};
        next->is_visited = true;
    }
    return order;
}

const FunctionBlocks *structured_order(Decoder *decoder, Instruction function) {
    FunctionBlocks *order = map_get(&decoder->orders, &function[2], sizeof function[2]);
    if (order)
        return order;
    Map by_id = {0};
    FunctionBlock *entry = find_blocks(decoder, function, &by_id);
    FunctionBlocks reversed = postorder(decoder, entry, &by_id);
    order = NEW(decoder->scratch, FunctionBlocks);
    while (reversed.count)
        *APPEND(decoder->scratch, *order) = reversed.items[--reversed.count];
    *map_slot(decoder->scratch, &decoder->orders, &function[2], sizeof function[2]) = order;
    return order;
}
