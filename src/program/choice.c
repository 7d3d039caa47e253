// Compilers turn `?:`, `&&` and `||` into a branch or into OpSelect as they see fit. A branch that only
// chooses values is therefore no use of an undefined condition: as with OpSelect, those values are undefined
// instead.
#include "decoder.h"

static Instruction following(Instruction in) {
    return in + word_count(in);
}

// glslang keeps the result of `?:` in a variable with no name. That tells only if the module has names.
static bool is_temporary(Decoder *decoder, uint32_t id) {
    const Spirv *spirv = decoder->spirv;
    Instruction in = spirv_definition(spirv, id);
    return in && opcode(in) == SpvOpVariable && in[3] == SpvStorageClassFunction &&
           !spirv_name(decoder->scratch, spirv, id, WHOLE) &&
           spirv_name(decoder->scratch, spirv, spirv->entry[2], WHOLE);
}

static bool is_pointer(const Decoder *decoder, uint32_t id) {
    Instruction in = spirv_definition(decoder->spirv, id);
    Instruction type =
        in && word_count(in) > 2 && in[2] == id ? spirv_definition(decoder->spirv, in[1]) : NULL;
    return type && opcode(type) == SpvOpTypePointer;
}

static bool goes_between(const Decoder *decoder, uint32_t label, Instruction first, Instruction last) {
    Instruction target = spirv_definition(decoder->spirv, label);
    return target > first && target <= last;
}

// Whether the instruction has no effect but its result, and does not leave the selection.
static bool only_computes(Decoder *decoder, Instruction in, Instruction merge) {
    SpvOp code = opcode(in);
    switch (code) {
    case SpvOpBranch: return goes_between(decoder, in[1], in, merge);
    case SpvOpBranchConditional:
        return goes_between(decoder, in[2], in, merge) && goes_between(decoder, in[3], in, merge);
    case SpvOpStore: return is_temporary(decoder, in[1]);
    case SpvOpExtInst:
        return is_from_set(decoder, in, "GLSL.std.450") && !is_pointer(decoder, in[word_count(in) - 1]);
    case SpvOpLabel:
    case SpvOpLine:
    case SpvOpNoLine:
    case SpvOpSelectionMerge:
    case SpvOpPhi:
    case SpvOpLoad:
    case SpvOpAccessChain:
    case SpvOpInBoundsAccessChain: return true;
    default: return code >= SpvOpVectorExtractDynamic && code <= SpvOpBitCount && code != SpvOpImageWrite;
    }
}

// The first instruction of a block, if it takes a value that depends on the way in.
static Instruction chosen_value(Decoder *decoder, Instruction label) {
    Instruction in = following(label);
    while (opcode(in) == SpvOpLine || opcode(in) == SpvOpNoLine)
        in = following(in);
    return opcode(in) == SpvOpPhi || (opcode(in) == SpvOpLoad && is_temporary(decoder, in[3])) ? in : NULL;
}

bool only_chooses(Decoder *decoder, const FunctionBlock *header) {
    if (!header->merge || opcode(header->merge) != SpvOpSelectionMerge ||
        opcode(header->terminator) != SpvOpBranchConditional)
        return false;
    Instruction merge = spirv_definition(decoder->spirv, header->merge[1]);
    Instruction in = header->terminator;
    while (in < merge && only_computes(decoder, in, merge))
        in = following(in);
    return in == merge && chosen_value(decoder, merge);
}

void follow_choice(Decoder *decoder, Instruction merge, Register condition) {
    Instruction in = decoder->instruction;
    if (opcode(in) != SpvOpPhi && in != chosen_value(decoder, merge))
        return;
    // This is 0, and as undefined as the condition.
    Register zero = compute2(decoder, XOR, condition, condition);
    Value *value = &decoder->values[in[2]];
    for (Register *scalar = value->scalars; scalar < value->scalars + value->count; scalar++)
        *scalar = compute2(decoder, XOR, *scalar, resize(decoder, zero, register_is_wide(*scalar), true));
}
