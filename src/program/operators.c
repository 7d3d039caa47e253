// The core instructions that work component by component, with the operands for which SPIR-V or Vulkan leaves
// their results undefined.
#include "decoder.h"

enum { SIGNED = 1, SWAPPED = 2, NEGATED = 4 };

// One component of an instruction, with its operands widened.
typedef struct {
    Decoder *decoder;
    Operator name;
    Register a, b;
    unsigned bits; // of the first operand's type
    uint32_t index;
} Operands;

typedef struct {
    SpvOp code;
    Operator name;
    unsigned flags;
    Register (*lower)(const Operands *); // null if the operator is all that it takes
} Lowering;

static Register plain(const Operands *in) {
    return compute2(in->decoder, in->name, in->a, in->b);
}

static Register from_zero(const Operands *in) {
    return compute2(in->decoder, ISUB, integer_like(in->decoder, in->a, 0), in->a);
}

static Register complement(const Operands *in) {
    return compute_with(in->decoder, XOR, in->a, UINT64_MAX);
}

static Register less_or_greater(const Operands *in) {
    return compute2(in->decoder, OR, compute2(in->decoder, FLESS, in->a, in->b),
                    compute2(in->decoder, FLESS, in->b, in->a));
}

static Register divide(const Operands *in) {
    Decoder *decoder = in->decoder;
    uint64_t divisor = 0;
    // Shaders mostly divide by powers of two, and no vector unit divides integers.
    if (is_constant(decoder, in->b, &divisor) && __builtin_popcountll(divisor) == 1 && in->name == UDIV)
        return compute_with(decoder, SHIFT_RIGHT, in->a, (uint64_t)__builtin_ctzll(divisor));
    if (is_constant(decoder, in->b, &divisor) && __builtin_popcountll(divisor) == 1 && in->name == UMOD)
        return compute_with(decoder, AND, in->a, divisor - 1);
    return undefined_if(decoder, plain(in), compute_with(decoder, EQUAL, in->b, 0), "a division by zero", 0,
                        SCALAR_U32);
}

static Scalar signed_type(Register value) {
    return register_is_wide(value) ? SCALAR_I64 : SCALAR_I32;
}

static Register divide_signed(const Operands *in) {
    Decoder *decoder = in->decoder;
    Register overflows = compute2(decoder, AND, compute_with(decoder, EQUAL, in->a, ~low_bits(in->bits - 1)),
                                  compute_with(decoder, EQUAL, in->b, UINT64_MAX));
    return undefined_if(decoder, divide(in), overflows, "dividing %s by -1, which overflows", in->a,
                        signed_type(in->a));
}

static Register signed_remainder(const Operands *in) {
    Decoder *decoder = in->decoder;
    if (decoder->options->has_signed_remainders)
        return divide_signed(in);
    Register least = compute2(decoder, SMIN, in->a, in->b);
    return undefined_if(decoder, divide(in), compute_with(decoder, SLESS, least, 0),
                        "a remainder with the negative operand %s", least, signed_type(least));
}

static Register float_remainder(const Operands *in) {
    Register by_zero = compute2(in->decoder, FEQUAL, in->b, float_like(in->decoder, in->b, 0));
    return undefined_if(in->decoder, plain(in), by_zero, "a remainder of a division by zero", 0, SCALAR_U32);
}

static Register shift(const Operands *in) {
    Decoder *decoder = in->decoder;
    Register amount = widened(decoder, 4, in->index, false);
    Register result =
        compute2(decoder, in->name, in->a, resize(decoder, amount, register_is_wide(in->a), false));
    return undefined_if(
        decoder, result, compute2(decoder, ULESS_EQUAL, integer_like(decoder, amount, in->bits), amount),
        arena_printf(decoder->arena, "shifting %u bits by %%s", in->bits), amount, signed_type(amount));
}

static Register reverse(const Operands *in) {
    unsigned spare = 32 - MIN(in->bits, 32U);
    return compute_with(in->decoder, SHIFT_RIGHT, compute1(in->decoder, BIT_REVERSE, in->a), spare);
}

// The offset and count of a bit field, at the width of the value.
typedef struct {
    Register offset, count, is_empty, mask, is_outside;
} BitField;

// A wider number stays too large when it is cut down.
static Register field_number(const Operands *in, uint32_t position) {
    Register number = widened(in->decoder, position, 0, false);
    number = register_is_wide(number) ? compute_with(in->decoder, UMIN, number, INT32_MAX) : number;
    return resize(in->decoder, number, register_is_wide(in->a), false);
}

static BitField bit_field(const Operands *in, uint32_t position) {
    Decoder *decoder = in->decoder;
    BitField field = {.offset = field_number(in, position), .count = field_number(in, position + 1)};
    Register largest = compute2(decoder, UMAX, compute2(decoder, UMAX, field.offset, field.count),
                                compute2(decoder, IADD, field.offset, field.count));
    field.is_outside = compute2(decoder, ULESS, integer_like(decoder, largest, in->bits), largest);
    field.is_empty = compute_with(decoder, EQUAL, field.count, 0);
    Register ones = compute2(decoder, SHIFT_RIGHT, integer_like(decoder, in->a, UINT64_MAX),
                             compute2(decoder, ISUB, integer_like(decoder, in->a, 0), field.count));
    field.mask = choose(decoder, field.is_empty, integer_like(decoder, in->a, 0), ones);
    return field;
}

static Register within_value(const Operands *in, const BitField *field, Register result) {
    return undefined_if(in->decoder, result, field->is_outside,
                        "a bit field from bit %s that ends outside its value", field->offset,
                        signed_type(field->offset));
}

static Register insert_field(const Operands *in) {
    Decoder *decoder = in->decoder;
    BitField field = bit_field(in, 5);
    Register mask = compute2(decoder, SHIFT_LEFT, field.mask, field.offset);
    Register kept = compute2(decoder, AND, in->a, compute_with(decoder, XOR, mask, UINT64_MAX));
    Register added = compute2(decoder, AND, compute2(decoder, SHIFT_LEFT, in->b, field.offset), mask);
    return within_value(in, &field, compute2(decoder, OR, kept, added));
}

static Register extract_field(const Operands *in) {
    Decoder *decoder = in->decoder;
    BitField field = bit_field(in, 4);
    Register bits = compute2(decoder, AND, compute2(decoder, SHIFT_RIGHT, in->a, field.offset), field.mask);
    if (in->name == SHIFT_RIGHT_SIGNED) {
        Register spare = compute2(decoder, ISUB, integer_like(decoder, bits, 0), field.count);
        bits = compute2(decoder, SHIFT_RIGHT_SIGNED, compute2(decoder, SHIFT_LEFT, bits, spare), spare);
    }
    return within_value(in, &field, bits);
}

// An unordered comparison is the negation of the opposite ordered one.
static const Lowering lowerings[] = {
    {SpvOpSNegate, ISUB, 0, from_zero},
    {SpvOpIAdd, IADD, 0, NULL},
    {SpvOpISub, ISUB, 0, NULL},
    {SpvOpIMul, IMUL, 0, NULL},
    {SpvOpUDiv, UDIV, 0, divide},
    {SpvOpUMod, UMOD, 0, divide},
    {SpvOpSDiv, SDIV, SIGNED, divide_signed},
    {SpvOpSRem, SREM, SIGNED, signed_remainder},
    {SpvOpSMod, SMOD, SIGNED, signed_remainder},
    {SpvOpFNegate, FNEGATE, 0, NULL},
    {SpvOpFAdd, FADD, 0, NULL},
    {SpvOpFSub, FSUB, 0, NULL},
    {SpvOpFMul, FMUL, 0, NULL},
    {SpvOpVectorTimesScalar, FMUL, 0, NULL},
    {SpvOpMatrixTimesScalar, FMUL, 0, NULL},
    {SpvOpFDiv, FDIV, 0, NULL},
    {SpvOpFRem, FREM, 0, float_remainder},
    {SpvOpFMod, FMOD, 0, float_remainder},
    {SpvOpShiftLeftLogical, SHIFT_LEFT, 0, shift},
    {SpvOpShiftRightLogical, SHIFT_RIGHT, 0, shift},
    {SpvOpShiftRightArithmetic, SHIFT_RIGHT_SIGNED, SIGNED, shift},
    {SpvOpBitwiseAnd, AND, 0, NULL},
    {SpvOpBitwiseOr, OR, 0, NULL},
    {SpvOpBitwiseXor, XOR, 0, NULL},
    {SpvOpNot, XOR, 0, complement},
    {SpvOpBitFieldInsert, OR, 0, insert_field},
    {SpvOpBitFieldUExtract, SHIFT_RIGHT, 0, extract_field},
    {SpvOpBitFieldSExtract, SHIFT_RIGHT_SIGNED, 0, extract_field},
    {SpvOpBitReverse, BIT_REVERSE, 0, reverse},
    {SpvOpBitCount, BIT_COUNT, 0, NULL},
    {SpvOpLogicalAnd, AND, 0, NULL},
    {SpvOpLogicalOr, OR, 0, NULL},
    {SpvOpLogicalNot, XOR, 0, complement},
    {SpvOpLogicalEqual, EQUAL, 0, NULL},
    {SpvOpLogicalNotEqual, NOT_EQUAL, 0, NULL},
    {SpvOpIEqual, EQUAL, 0, NULL},
    {SpvOpINotEqual, NOT_EQUAL, 0, NULL},
    {SpvOpULessThan, ULESS, 0, NULL},
    {SpvOpULessThanEqual, ULESS_EQUAL, 0, NULL},
    {SpvOpUGreaterThan, ULESS, SWAPPED, NULL},
    {SpvOpUGreaterThanEqual, ULESS_EQUAL, SWAPPED, NULL},
    {SpvOpSLessThan, SLESS, SIGNED, NULL},
    {SpvOpSLessThanEqual, SLESS_EQUAL, SIGNED, NULL},
    {SpvOpSGreaterThan, SLESS, SIGNED | SWAPPED, NULL},
    {SpvOpSGreaterThanEqual, SLESS_EQUAL, SIGNED | SWAPPED, NULL},
    {SpvOpFOrdEqual, FEQUAL, 0, NULL},
    {SpvOpFOrdNotEqual, FLESS, 0, less_or_greater},
    {SpvOpFOrdLessThan, FLESS, 0, NULL},
    {SpvOpFOrdLessThanEqual, FLESS_EQUAL, 0, NULL},
    {SpvOpFOrdGreaterThan, FLESS, SWAPPED, NULL},
    {SpvOpFOrdGreaterThanEqual, FLESS_EQUAL, SWAPPED, NULL},
    {SpvOpFUnordEqual, FLESS, NEGATED, less_or_greater},
    {SpvOpFUnordNotEqual, FNOT_EQUAL, 0, NULL},
    {SpvOpFUnordLessThan, FLESS_EQUAL, SWAPPED | NEGATED, NULL},
    {SpvOpFUnordLessThanEqual, FLESS, SWAPPED | NEGATED, NULL},
    {SpvOpFUnordGreaterThan, FLESS_EQUAL, NEGATED, NULL},
    {SpvOpFUnordGreaterThanEqual, FLESS, NEGATED, NULL},
    {SpvOpIsNan, IS_NAN, 0, NULL},
    {SpvOpIsInf, IS_INF, 0, NULL},
};

static Operands operands_of(Decoder *decoder, Operator name, unsigned flags, uint32_t index) {
    Register a = widened(decoder, 3, index, flags & SIGNED);
    Register b = word_count(decoder->instruction) > 4 ? widened(decoder, 4, index, flags & SIGNED) : 0;
    unsigned bits = 8 * scalar_size(type_of_value(decoder, operand(decoder, 3)));
    return (Operands){decoder, name, flags & SWAPPED ? b : a, flags & SWAPPED ? a : b, bits, index};
}

static void lower_each(Decoder *decoder, const Lowering *lowering) {
    Value *result = new_result(decoder);
    for (uint32_t index = 0; index < result->count; index++) {
        Operands in = operands_of(decoder, lowering->name, lowering->flags, index);
        Register value = lowering->lower ? lowering->lower(&in) : plain(&in);
        value = lowering->flags & NEGATED ? negation(decoder, value) : value;
        result->scalars[index] = narrow(decoder, value, type_of_value(decoder, result));
    }
}

// The carry, the borrow, or the upper half of a product.
static Register overflow_of(const Operands *in, Register low, bool is_signed) {
    Decoder *decoder = in->decoder;
    if (in->name == IMUL && in->bits < 32)
        return compute_with(decoder, SHIFT_RIGHT, plain(in), in->bits);
    if (in->name == IMUL)
        return compute2(decoder, is_signed ? SMUL_HIGH : UMUL_HIGH, in->a, in->b);
    Register happens =
        in->name == IADD ? compute2(decoder, ULESS, low, in->a) : compute2(decoder, ULESS, in->a, in->b);
    return compute_with(decoder, AND, happens, 1);
}

static void lower_extended(Decoder *decoder, Operator name, bool is_signed) {
    Value *result = new_result(decoder);
    Scalar type = type_of_value(decoder, result);
    for (uint32_t index = 0; index < result->count / 2; index++) {
        Operands in = operands_of(decoder, name, is_signed ? SIGNED : 0, index);
        Register low = result->scalars[index] = narrow(decoder, plain(&in), type);
        result->scalars[result->count / 2 + index] = narrow(decoder, overflow_of(&in, low, is_signed), type);
    }
}

static void lower_across(Decoder *decoder, Operator name) {
    const Value *vector = operand(decoder, 3);
    Register value = component(decoder, vector, 0);
    for (uint32_t index = 1; index < vector->count; index++)
        value = compute2(decoder, name, value, vector->scalars[index]);
    set_result(decoder, OPERANDS(value));
}

bool decode_arithmetic(Decoder *decoder) {
    SpvOp code = opcode(decoder->instruction);
    for (const Lowering *lowering = lowerings; lowering < lowerings + COUNT_OF(lowerings); lowering++)
        if (lowering->code == code) {
            lower_each(decoder, lowering);
            return true;
        }
    switch (code) {
    case SpvOpIAddCarry: lower_extended(decoder, IADD, false); return true;
    case SpvOpISubBorrow: lower_extended(decoder, ISUB, false); return true;
    case SpvOpUMulExtended: lower_extended(decoder, IMUL, false); return true;
    case SpvOpSMulExtended: lower_extended(decoder, IMUL, true); return true;
    case SpvOpAny: lower_across(decoder, OR); return true;
    case SpvOpAll: lower_across(decoder, AND); return true;
    default: return false;
    }
}
