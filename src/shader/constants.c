// The values of constants, among them the expressions over specialisation constants that size arrays.
#include "internal.h"

#include <stdio.h>

enum { DEEPEST = 1000 };

void refuse_module(const Evaluator *evaluator, const char *format, ...) {
    char cause[MESSAGE_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    refuse(evaluator->constants ? evaluator->constants->span : NOWHERE, "in %s, %s", evaluator->module->name,
           cause);
}

static Leaf leaf_of_id(const Spirv *spirv, uint32_t id) {
    Scalar scalar = SCALAR_U32;
    return leaf_of(spirv_scalar(spirv, spirv->ids[id].type, &scalar) ? scalar : SCALAR_U32);
}

Number constant_default(const Spirv *spirv, uint32_t id) {
    Instruction in = spirv_definition(spirv, id);
    if (opcode(in) == SpvOpConstant || opcode(in) == SpvOpSpecConstant)
        return leaf_load(leaf_of_id(spirv, id), (const uint8_t *)(in + 3));
    return number_integer(opcode(in) == SpvOpConstantTrue || opcode(in) == SpvOpSpecConstantTrue);
}

static Number specialised_value(Evaluator *evaluator, uint32_t id) {
    const Spirv *spirv = evaluator->module->spirv;
    const uint32_t *spec_id = spirv_decoration(spirv, id, WHOLE, SpvDecorationSpecId);
    EACH (constant, evaluator->module->constants) {
        if (!spec_id || constant->id != *spec_id)
            continue;
        evaluator->specialised = true;
        Number value = constant->value;
        const Specialisation *set = evaluator->constants;
        if ((set && set->value_of(set->context, constant, &value)) || constant->must_be_set)
            return value;
    }
    return constant_default(spirv, id);
}

// SPIR-V's operations say how they read their operands, whatever type those have.
typedef struct {
    uint64_t u;
    int64_t s;
} Operand;

static Number constant_value(Evaluator *evaluator, uint32_t id);

static Operand operand(Evaluator *evaluator, uint32_t id) {
    uint64_t bits = constant_value(evaluator, id).bits;
    unsigned unused = 64 - 8U * leaf_of_id(evaluator->module->spirv, id).size;
    bits <<= unused;
    return (Operand){bits >> unused, (int64_t)bits >> unused};
}

static uint64_t divide(Evaluator *evaluator, SpvOp op, Operand a, Operand b) {
    if (b.u == 0)
        refuse_module(evaluator, "a size divides by a constant that is 0");
    Integer remainder = (Integer)a.s % b.s;
    switch (op) {
    case SpvOpUDiv: return a.u / b.u;
    case SpvOpUMod: return a.u % b.u;
    case SpvOpSDiv: return (uint64_t)((Integer)a.s / b.s);
    case SpvOpSRem: return (uint64_t)remainder;
    default: return (uint64_t)(remainder && (remainder < 0) != (b.s < 0) ? remainder + b.s : remainder);
    }
}

static uint64_t binary(Evaluator *evaluator, SpvOp op, Operand a, Operand b) {
    switch (op) {
    case SpvOpIAdd: return a.u + b.u;
    case SpvOpISub: return a.u - b.u;
    case SpvOpIMul: return a.u * b.u;
    case SpvOpUDiv:
    case SpvOpUMod:
    case SpvOpSDiv:
    case SpvOpSRem:
    case SpvOpSMod: return divide(evaluator, op, a, b);
    case SpvOpShiftLeftLogical: return a.u << (b.u & 63);
    case SpvOpShiftRightLogical: return a.u >> (b.u & 63);
    case SpvOpShiftRightArithmetic: return (uint64_t)(a.s >> (b.u & 63));
    case SpvOpBitwiseOr:
    case SpvOpLogicalOr: return a.u | b.u;
    case SpvOpBitwiseAnd:
    case SpvOpLogicalAnd: return a.u & b.u;
    case SpvOpBitwiseXor: return a.u ^ b.u;
    case SpvOpIEqual:
    case SpvOpLogicalEqual: return a.u == b.u;
    case SpvOpINotEqual:
    case SpvOpLogicalNotEqual: return a.u != b.u;
    case SpvOpULessThan: return a.u < b.u;
    case SpvOpSLessThan: return a.s < b.s;
    case SpvOpUGreaterThan: return a.u > b.u;
    case SpvOpSGreaterThan: return a.s > b.s;
    case SpvOpULessThanEqual: return a.u <= b.u;
    case SpvOpSLessThanEqual: return a.s <= b.s;
    case SpvOpUGreaterThanEqual: return a.u >= b.u;
    case SpvOpSGreaterThanEqual: return a.s >= b.s;
    default:
        refuse_module(evaluator, "a size is computed with SPIR-V operation %u, which vkrun cannot follow",
                      (unsigned)op);
    }
}

static uint64_t extract(Evaluator *evaluator, Instruction in) {
    uint32_t id = in[4];
    for (uint32_t word = 5; word < word_count(in); word++) {
        Instruction composite = spirv_definition(evaluator->module->spirv, id);
        if (!composite ||
            (opcode(composite) != SpvOpConstantComposite &&
             opcode(composite) != SpvOpSpecConstantComposite) ||
            in[word] >= word_count(composite) - 3)
            refuse_module(evaluator, "a size is computed with whole vectors, which vkrun cannot follow; "
                                     "compute with their components");
        id = composite[3 + in[word]];
    }
    return constant_value(evaluator, id).bits;
}

static uint64_t operate(Evaluator *evaluator, Instruction in) {
    SpvOp op = (SpvOp)in[3];
    if (op == SpvOpCompositeExtract)
        return extract(evaluator, in);
    Operand a = operand(evaluator, in[4]);
    switch (op) {
    case SpvOpSConvert: return (uint64_t)a.s;
    case SpvOpUConvert: return a.u;
    case SpvOpSNegate: return -a.u;
    case SpvOpNot: return ~a.u;
    case SpvOpLogicalNot: return !a.u;
    case SpvOpSelect: return constant_value(evaluator, in[a.u ? 5 : 6]).bits;
    default: return binary(evaluator, op, a, word_count(in) == 6 ? operand(evaluator, in[5]) : a);
    }
}

static Number constant_value(Evaluator *evaluator, uint32_t id) {
    const Spirv *spirv = evaluator->module->spirv;
    Instruction in = spirv_definition(spirv, id);
    // The validator does not check every operand of LocalSizeId, or of an operation on constants.
    if (!in || opcode(in) < SpvOpConstantTrue || opcode(in) > SpvOpSpecConstantOp)
        refuse_module(evaluator, "a size is computed from %%%u, which is not a constant", (unsigned)id);
    if (opcode(in) != SpvOpSpecConstantOp)
        return specialised_value(evaluator, id);
    const Number *known = map_get(&evaluator->known, &id, sizeof id);
    if (known)
        return *known;
    if (++evaluator->depth > DEEPEST)
        refuse_module(evaluator, "a constant expression is nested deeper than the limit of %d", DEEPEST);
    uint64_t bits = operate(evaluator, in);
    evaluator->depth--;
    Number value = leaf_load(leaf_of_id(spirv, id), (const uint8_t *)&bits);
    *map_slot(evaluator->arena, &evaluator->known, &id, sizeof id) =
        arena_copy(evaluator->arena, &value, sizeof value);
    return value;
}

// With the defaults, a length of 0 is only a stand-in for what a job will set.
uint64_t array_length(Evaluator *evaluator, uint32_t length_id) {
    Number length = constant_value(evaluator, length_id);
    if (integer_of(length) < 1 && evaluator->constants)
        refuse_module(evaluator, "with these constants an array would have %s elements",
                      number_text(length, SCALAR_I64).text);
    return integer_of(length) < 1 ? 1 : length.bits;
}

uint64_t module_array_length(Arena *arena, const Module *module, const Binding *binding,
                             const Specialisation *constants) {
    return array_length(&(Evaluator){.arena = arena, .module = module, .constants = constants},
                        binding->length_id);
}

void module_local_size(Arena *arena, const Module *module, const Specialisation *constants,
                       uint64_t size[3]) {
    Evaluator evaluator = {.arena = arena, .module = module, .constants = constants};
    const Spirv *spirv = module->spirv;
    for (size_t axis = 0; axis < 3; axis++) {
        size[axis] =
            spirv->axis_ids[axis] ? operand(&evaluator, spirv->axis_ids[axis]).u : spirv->axis_literals[axis];
        if (size[axis] == 0 && constants)
            refuse_module(&evaluator, "the workgroup size in %c would be 0", "xyz"[axis]);
    }
}
