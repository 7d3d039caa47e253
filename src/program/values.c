// The values of ids: constants, and the instructions that only rearrange scalars.
#include "decoder.h"

uint32_t word(const Decoder *decoder, uint32_t position) {
    require(decoder, position < word_count(decoder->instruction));
    return decoder->instruction[position];
}

const Value *id_value(const Decoder *decoder, uint32_t id) {
    require(decoder, id < decoder->spirv->code[3] && decoder->values[id].scalars);
    return &decoder->values[id];
}

const Value *operand(const Decoder *decoder, uint32_t position) {
    return id_value(decoder, word(decoder, position));
}

Register component(const Decoder *decoder, const Value *value, uint32_t index) {
    require(decoder, value->count == 1 || index < value->count);
    return value->scalars[value->count == 1 ? 0 : index];
}

Scalar type_of_value(Decoder *decoder, const Value *value) {
    return component_type(decoder, value->type);
}

uint64_t constant_of(const Decoder *decoder, uint32_t id) {
    uint64_t bits = 0;
    if (!is_constant(decoder, component(decoder, id_value(decoder, id), 0), &bits))
        lacks(decoder, "a size, scope or cluster, %%%u, that is undefined or no constant", (unsigned)id);
    return bits;
}

Value new_value(Decoder *decoder, uint32_t type) {
    uint64_t count = type_of(decoder, type, false)->scalars;
    count_work(decoder, count);
    return (Value){type, (uint32_t)count, NEW_ARRAY(decoder->scratch, Register, count), NULL};
}

Value *new_result(Decoder *decoder) {
    Value *result = &decoder->values[word(decoder, 2)];
    *result = new_value(decoder, word(decoder, 1));
    return result;
}

void set_result(Decoder *decoder, const Register *scalars, uint32_t count) {
    Value *result = new_result(decoder);
    require(decoder, count == result->count);
    memcpy(result->scalars, scalars, count * sizeof *scalars);
}

static bool is_wide_scalar(Decoder *decoder, const Value *value, uint32_t index) {
    return type_place(type_of(decoder, value->type, false), index).leaf.size == sizeof(uint64_t);
}

Value uninitialized_value(Decoder *decoder, uint32_t type) {
    Value value = new_value(decoder, type);
    Register by_width[2] = {0};
    for (uint32_t index = 0; index < value.count; index++) {
        bool is_wide = is_wide_scalar(decoder, &value, index);
        if (!by_width[is_wide]) {
            by_width[is_wide] = result_of(emit(decoder, OP_UNINITIALIZED, 1, NULL, 0), is_wide);
            scalar_info(decoder, by_width[is_wide])->may_be_uninitialized = true;
        }
        value.scalars[index] = by_width[is_wide];
    }
    return value;
}

// The constituents' scalars, one after another. A single one that is too short is repeated, as it is for a
// cooperative matrix and by the instructions that replicate.
static void concatenate(Decoder *decoder) {
    Value *result = new_result(decoder);
    uint32_t used = 0;
    for (uint32_t position = 3; position < word_count(decoder->instruction); position++) {
        const Value *part = operand(decoder, position);
        require(decoder, part->count <= result->count - used);
        memcpy(result->scalars + used, part->scalars, part->count * sizeof *part->scalars);
        used += part->count;
    }
    for (uint32_t period = used; word_count(decoder->instruction) == 4 && period && used < result->count;
         used++)
        result->scalars[used] = result->scalars[used - period];
    require(decoder, used == result->count);
}

static void set_scalar_constant(Decoder *decoder, uint64_t bits) {
    const uint32_t *id = spirv_decoration(decoder->spirv, word(decoder, 2), WHOLE, SpvDecorationSpecId);
    Scalar type = component_type(decoder, word(decoder, 1));
    EACH (given, decoder->kernel->constants)
        bits = id && given->id == *id ? given->bits : bits;
    bits &= low_bits(8 * scalar_size(type));
    bits = type == SCALAR_BOOL && bits ? LANE_TRUE : bits;
    set_result(decoder, OPERANDS(constant(decoder, scalar_size(type) == sizeof bits, bits)));
}

static void set_null(Decoder *decoder) {
    Value *result = new_result(decoder);
    for (uint32_t index = 0; index < result->count; index++)
        result->scalars[index] = constant(decoder, is_wide_scalar(decoder, result, index), 0);
}

bool decode_constant(Decoder *decoder) {
    Instruction in = decoder->instruction;
    switch ((uint32_t)opcode(in)) {
    case SpvOpConstantTrue:
    case SpvOpSpecConstantTrue: set_scalar_constant(decoder, 1); return true;
    case SpvOpConstantFalse:
    case SpvOpSpecConstantFalse: set_scalar_constant(decoder, 0); return true;
    case SpvOpConstant:
    case SpvOpSpecConstant:
        set_scalar_constant(decoder, in[3] | (word_count(in) > 4 ? (uint64_t)in[4] << 32 : 0));
        return true;
    case OP_CONSTANT_REPLICATE:
    case OP_SPEC_CONSTANT_REPLICATE:
    case OP_CONSTRUCT_REPLICATE:
    case SpvOpConstantComposite:
    case SpvOpSpecConstantComposite: concatenate(decoder); return true;
    case SpvOpConstantNull: set_null(decoder); return true;
    case SpvOpUndef: decoder->values[in[2]] = uninitialized_value(decoder, in[1]); return true;
    default: return false;
    }
}

// The first scalar of the part of a composite that the literals from `position` on select.
static uint32_t first_of_part(Decoder *decoder, const Value *composite, uint32_t position, uint32_t count) {
    const Type *type = type_of(decoder, composite->type, false);
    uint64_t first = 0;
    for (; position < word_count(decoder->instruction); position++) {
        require(decoder, word(decoder, position) < type->count);
        first += type_child_first(type, word(decoder, position));
        type = type_child(type, word(decoder, position));
    }
    require(decoder, type->scalars == count);
    return (uint32_t)first;
}

static void extract(Decoder *decoder) {
    const Value *composite = operand(decoder, 3);
    uint32_t count = (uint32_t)type_of(decoder, word(decoder, 1), false)->scalars;
    set_result(decoder, composite->scalars + first_of_part(decoder, composite, 4, count), count);
}

static void insert(Decoder *decoder) {
    const Value *part = operand(decoder, 3);
    const Value *composite = operand(decoder, 4);
    set_result(decoder, composite->scalars, composite->count);
    memcpy(operand(decoder, 2)->scalars + first_of_part(decoder, composite, 5, part->count), part->scalars,
           part->count * sizeof *part->scalars);
}

static void shuffle(Decoder *decoder) {
    const Value *first = operand(decoder, 3);
    const Value *second = operand(decoder, 4);
    Value *result = new_result(decoder);
    for (uint32_t index = 0; index < result->count; index++) {
        uint32_t chosen = word(decoder, 5 + index);
        if (chosen == UINT32_MAX)
            result->scalars[index] = uninitialized_value(decoder, result->type).scalars[0];
        else if (chosen < first->count)
            result->scalars[index] = first->scalars[chosen];
        else
            result->scalars[index] = component(decoder, second, chosen - first->count);
    }
}

static Register within_vector(Decoder *decoder, Register value, Register index, uint32_t count) {
    return undefined_if(decoder, value, negation(decoder, compute_with(decoder, ULESS, index, count)),
                        "the index %s, which is outside its vector", index,
                        register_is_wide(index) ? SCALAR_I64 : SCALAR_I32);
}

static void extract_dynamic(Decoder *decoder) {
    const Value *vector = operand(decoder, 3);
    Register index = widened(decoder, 4, 0, true);
    Register value = component(decoder, vector, 0);
    for (uint32_t at = 1; at < vector->count; at++)
        value = choose(decoder, compute_with(decoder, EQUAL, index, at), vector->scalars[at], value);
    set_result(decoder, OPERANDS(within_vector(decoder, value, index, vector->count)));
}

static void insert_dynamic(Decoder *decoder) {
    Register index = widened(decoder, 5, 0, true);
    Value *result = new_result(decoder);
    for (uint32_t at = 0; at < result->count; at++) {
        Register value =
            choose(decoder, compute_with(decoder, EQUAL, index, at),
                   component(decoder, operand(decoder, 4), 0), component(decoder, operand(decoder, 3), at));
        result->scalars[at] = within_vector(decoder, value, index, result->count);
    }
}

static void select_each(Decoder *decoder) {
    Value *result = new_result(decoder);
    for (uint32_t index = 0; index < result->count; index++)
        result->scalars[index] = choose(decoder, component(decoder, operand(decoder, 3), index),
                                        component(decoder, operand(decoder, 4), index),
                                        component(decoder, operand(decoder, 5), index));
}

static void copy_object(Decoder *decoder) {
    const Value *original = operand(decoder, 3);
    set_result(decoder, original->scalars, original->count);
    decoder->values[word(decoder, 2)].pointer = original->pointer;
}

bool decode_composite(Decoder *decoder) {
    switch (opcode(decoder->instruction)) {
    case SpvOpCompositeConstruct: concatenate(decoder); return true;
    case SpvOpCompositeExtract: extract(decoder); return true;
    case SpvOpCompositeInsert: insert(decoder); return true;
    case SpvOpVectorShuffle: shuffle(decoder); return true;
    case SpvOpVectorExtractDynamic: extract_dynamic(decoder); return true;
    case SpvOpVectorInsertDynamic: insert_dynamic(decoder); return true;
    case SpvOpSelect: select_each(decoder); return true;
    case SpvOpCopyObject:
    case SpvOpCopyLogical: copy_object(decoder); return true;
    default: return false;
    }
}
