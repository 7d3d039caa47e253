// Conversions between types, and between a narrow type and the register that computes with it.
#include "decoder.h"

enum { HALF_SIGN = 0x8000, HALF_SMALLEST_NORMAL = 0x400 };

Register widen(Decoder *decoder, Register value, Scalar type, bool is_signed) {
    unsigned spare = 32 - 8 * MIN(scalar_size(type), 4U);
    if (type == SCALAR_F16)
        return compute1(decoder, HALF_TO_F32, value);
    if (type == SCALAR_BF16)
        return compute_with(decoder, SHIFT_LEFT, value, spare);
    if (!is_signed)
        return value;
    return compute_with(decoder, SHIFT_RIGHT_SIGNED, compute_with(decoder, SHIFT_LEFT, value, spare), spare);
}

Register resize(Decoder *decoder, Register value, bool is_wide, bool is_signed) {
    if (register_is_wide(value) == is_wide)
        return value;
    Operator extend = is_signed ? S_TO_S64 : U_TO_U64;
    return compute1(decoder, is_wide ? extend : U_TO_U32, value);
}

Register narrow(Decoder *decoder, Register value, Scalar type) {
    bool is_wide = scalar_size(type) == sizeof(uint64_t);
    if (type == SCALAR_F16)
        return compute1(decoder, F_TO_HALF, value);
    if (type == SCALAR_BF16)
        return compute1(decoder, F_TO_BFLOAT, value);
    if (scalar_is_float(type))
        return register_is_wide(value) == is_wide ? value
                                                  : compute1(decoder, is_wide ? F_TO_F64 : F_TO_F32, value);
    return compute_with(decoder, AND, resize(decoder, value, is_wide, false),
                        low_bits(8 * scalar_size(type)));
}

Register widened(Decoder *decoder, uint32_t position, uint32_t index, bool is_signed) {
    const Value *value = operand(decoder, position);
    return widen(decoder, component(decoder, value, index), type_of_value(decoder, value), is_signed);
}

uint32_t widened_all(Decoder *decoder, uint32_t position, Register scalars[MOST_MATRIX_SCALARS]) {
    uint32_t count = operand(decoder, position)->count;
    require(decoder, count >= 1 && count <= MOST_MATRIX_SCALARS);
    for (uint32_t index = 0; index < MOST_MATRIX_SCALARS; index++)
        scalars[index] = index < count ? widened(decoder, position, index, false) : 0;
    return count;
}

void set_narrowed_result(Decoder *decoder, const Register *scalars, uint32_t count) {
    Value *result = new_result(decoder);
    require(decoder, count == result->count);
    for (uint32_t index = 0; index < count; index++)
        result->scalars[index] = narrow(decoder, scalars[index], type_of_value(decoder, result));
}

Register float_to_integer(Decoder *decoder, Register value, Scalar type, bool is_signed) {
    unsigned bits = 8 * scalar_size(type);
    double end = ldexp(1, (int)bits - is_signed);
    Register whole = compute1(decoder, TRUNC, value);
    Register fits = compute2(
        decoder, AND, compute2(decoder, FLESS_EQUAL, float_like(decoder, value, is_signed ? -end : 0), whole),
        compute2(decoder, FLESS, whole, float_like(decoder, value, end)));
    Operator widest = is_signed || bits < 64 ? F_TO_S64 : F_TO_U64;
    Register result = narrow(decoder, compute1(decoder, end <= 0x1p31 ? F_TO_S32 : widest, whole), type);
    const char *cause = arena_printf(decoder->arena, "converting %%s to %s integer of %u bits",
                                     is_signed ? "a signed" : "an unsigned", bits);
    return undefined_if(decoder, result, negation(decoder, fits), cause, value,
                        register_is_wide(value) ? SCALAR_F64 : SCALAR_F32);
}

// Rounds to nearest, and then takes one step in magnitude where that went the wrong way.
static Register round_directed(Decoder *decoder, Register value, Scalar type, SpvFPRoundingMode mode) {
    Register nearest = narrow(decoder, value, type);
    Register back = narrow(decoder, widen(decoder, nearest, type, false),
                           register_is_wide(value) ? SCALAR_F64 : SCALAR_F32);
    Register negative = compute2(decoder, FLESS, value, float_like(decoder, value, 0));
    Register away = mode == SpvFPRoundingModeRTN ? negative : negation(decoder, negative);
    away = mode == SpvFPRoundingModeRTZ ? constant(decoder, false, 0) : away;
    Register exact = compute1(decoder, FABS, value);
    Register rounded = compute1(decoder, FABS, back);
    Register too_small = compute2(decoder, AND, away, compute2(decoder, FLESS, rounded, exact));
    Register too_large =
        compute2(decoder, AND, negation(decoder, away), compute2(decoder, FLESS, exact, rounded));
    return choose(decoder, too_small, compute_with(decoder, IADD, nearest, 1),
                  choose(decoder, too_large, compute_with(decoder, ISUB, nearest, 1), nearest));
}

static Register convert_float(Decoder *decoder, Register value, Scalar type) {
    SpvFPRoundingMode mode =
        spirv_decoration_value(decoder->spirv, word(decoder, 2), WHOLE, SpvDecorationFPRoundingMode);
    return mode == SpvFPRoundingModeRTE ? narrow(decoder, value, type)
                                        : round_directed(decoder, value, type, mode);
}

static Register quantize(Decoder *decoder, Register value) {
    Register half = narrow(decoder, value, SCALAR_F16);
    Register is_tiny =
        compute_with(decoder, ULESS, compute_with(decoder, AND, half, HALF_SIGN - 1), HALF_SMALLEST_NORMAL);
    return widen(decoder, choose(decoder, is_tiny, compute_with(decoder, AND, half, HALF_SIGN), half),
                 SCALAR_F16, false);
}

// A half goes through a double, which holds every integer in its range, so that it is rounded only once.
static Register integer_to_float(Decoder *decoder, Register value, Scalar type, bool is_signed) {
    Operator from_signed = type == SCALAR_F32 ? S_TO_F32 : S_TO_F64;
    Operator from_unsigned = type == SCALAR_F32 ? U_TO_F32 : U_TO_F64;
    return narrow(decoder, compute1(decoder, is_signed ? from_signed : from_unsigned, value), type);
}

static Register convert(Decoder *decoder, uint32_t index, Scalar type) {
    SpvOp code = opcode(decoder->instruction);
    bool is_signed = code == SpvOpConvertSToF || code == SpvOpSConvert;
    Register value = widened(decoder, 3, index, is_signed);
    switch (code) {
    case SpvOpConvertFToU:
    case SpvOpConvertFToS: return float_to_integer(decoder, value, type, code == SpvOpConvertFToS);
    case SpvOpConvertSToF:
    case SpvOpConvertUToF: return integer_to_float(decoder, value, type, is_signed);
    case SpvOpFConvert: return convert_float(decoder, value, type);
    case SpvOpQuantizeToF16: return quantize(decoder, value);
    default:
        return narrow(decoder, resize(decoder, value, scalar_size(type) == sizeof(uint64_t), is_signed),
                      type);
    }
}

void repack(Decoder *decoder, const Register *from, uint32_t count, unsigned from_size, Register *to,
            unsigned to_size) {
    bool is_wide = to_size == sizeof(uint64_t);
    for (uint32_t index = 0; index < count * from_size / to_size; index++) {
        uint32_t start = index * to_size;
        to[index] = constant(decoder, is_wide, 0);
        for (uint32_t byte = start; byte < start + to_size; byte += from_size) {
            Register piece =
                compute_with(decoder, SHIFT_RIGHT, from[byte / from_size], UINT64_C(8) * (byte % from_size));
            piece = resize(decoder, piece, is_wide, false);
            // The spare bytes of an undefined piece are zero, but count as undefined until they are masked.
            piece = compute_with(decoder, AND, piece, low_bits(8 * MIN(to_size, from_size)));
            to[index] = compute2(decoder, OR, to[index],
                                 compute_with(decoder, SHIFT_LEFT, piece, UINT64_C(8) * (byte - start)));
        }
    }
}

static void bitcast(Decoder *decoder) {
    const Value *value = operand(decoder, 3);
    Value *result = new_result(decoder);
    unsigned from_size = scalar_size(type_of_value(decoder, value));
    unsigned to_size = scalar_size(type_of_value(decoder, result));
    require(decoder, value->count * from_size == result->count * to_size);
    repack(decoder, value->scalars, value->count, from_size, result->scalars, to_size);
}

bool decode_conversion(Decoder *decoder) {
    SpvOp code = opcode(decoder->instruction);
    if (code == SpvOpBitcast) {
        bitcast(decoder);
        return true;
    }
    if ((code < SpvOpConvertFToU || code > SpvOpConvertPtrToU) && code != SpvOpConvertUToPtr)
        return false;
    Value *result = new_result(decoder);
    for (uint32_t index = 0; index < result->count; index++)
        result->scalars[index] = convert(decoder, index, type_of_value(decoder, result));
    return true;
}
