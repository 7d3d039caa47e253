// Dot products of integers, which are computed in 64 bits whatever their width.
#include "decoder.h"

static uint32_t factors_at(Decoder *decoder, uint32_t position, bool is_signed,
                           Register factors[MOST_COMPONENTS]) {
    const Value *value = operand(decoder, position);
    Scalar type = type_of_value(decoder, value);
    bool is_packed = value->count == 1;
    require(decoder, is_packed ? scalar_size(type) == MOST_COMPONENTS : value->count <= MOST_COMPONENTS);
    uint32_t count = is_packed ? MOST_COMPONENTS : value->count;
    repack(decoder, value->scalars, value->count, scalar_size(type), factors,
           is_packed ? 1 : scalar_size(type));
    for (uint32_t index = 0; index < count; index++)
        factors[index] =
            resize(decoder, widen(decoder, factors[index], is_packed ? SCALAR_U8 : type, is_signed), true,
                   is_signed);
    return count;
}

static Register as_double(Decoder *decoder, Register value, bool is_signed) {
    return compute1(decoder, is_signed ? S_TO_F64 : U_TO_F64, value);
}

Register saturating_sum(Decoder *decoder, Register a, Register b, bool is_signed) {
    Register sum = compute2(decoder, IADD, a, b);
    if (!is_signed)
        return choose(decoder, compute2(decoder, ULESS, sum, a), integer_like(decoder, a, UINT64_MAX), sum);
    Register flipped = compute2(decoder, AND, compute2(decoder, XOR, sum, a), compute2(decoder, XOR, sum, b));
    Register limit = compute_with(decoder, XOR, compute_with(decoder, SHIFT_RIGHT_SIGNED, a, 63), INT64_MAX);
    return choose(decoder, compute_with(decoder, SLESS, flipped, 0), limit, sum);
}

// Only the last addition may overflow. `estimate` is the dot product as a double, which does not wrap.
static Register accumulate(Decoder *decoder, Register dot, Register estimate, unsigned bits, bool is_signed) {
    Operator shift_back = is_signed ? SHIFT_RIGHT_SIGNED : SHIFT_RIGHT;
    Register top = compute_with(decoder, SHIFT_LEFT, dot, 64 - bits);
    Register start = resize(decoder, widened(decoder, 5, 0, false), true, false);
    Register sum =
        saturating_sum(decoder, top, compute_with(decoder, SHIFT_LEFT, start, 64 - bits), is_signed);
    Register wrapped = as_double(decoder, compute_with(decoder, shift_back, top, 64 - bits), is_signed);
    Register error = compute1(decoder, FABS, compute2(decoder, FSUB, estimate, wrapped));
    return undefined_if(decoder, compute_with(decoder, shift_back, sum, 64 - bits),
                        compute2(decoder, FLESS, float_like(decoder, error, ldexp(0.5, (int)bits)), error),
                        "a saturating dot product that overflows before its last addition", 0, SCALAR_U32);
}

bool decode_dot_product(Decoder *decoder) {
    SpvOp code = opcode(decoder->instruction);
    if (code < SpvOpSDot || code > SpvOpSUDotAccSat)
        return false;
    bool is_signed[] = {code != SpvOpUDot && code != SpvOpUDotAccSat,
                        code == SpvOpSDot || code == SpvOpSDotAccSat};
    Register a[MOST_COMPONENTS] = {0};
    Register b[MOST_COMPONENTS] = {0};
    uint32_t count = factors_at(decoder, 3, is_signed[0], a);
    require(decoder, factors_at(decoder, 4, is_signed[1], b) == count);
    Register dot = constant(decoder, true, 0);
    for (uint32_t index = 0; index < count; index++) {
        dot = compute2(decoder, IADD, dot, compute2(decoder, IMUL, a[index], b[index]));
        a[index] = as_double(decoder, a[index], is_signed[0]);
        b[index] = as_double(decoder, b[index], is_signed[1]);
    }
    if (code >= SpvOpSDotAccSat)
        dot = accumulate(decoder, dot, dot_product(decoder, a, b, count),
                         8 * scalar_size(component_type(decoder, word(decoder, 1))), is_signed[0]);
    set_narrowed_result(decoder, &dot, 1);
    return true;
}
