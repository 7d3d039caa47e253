// Loading and storing plain scalars, inline so that a loop over one kind compiles to a tight one.
// They keep no state, so any thread may call them.
#pragma once

#include "vkrun/type.h"

#include <math.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum { HALF_MANTISSA = 10, DOUBLE_MANTISSA = 52, FLOAT_MANTISSA = 23 };
#define DOUBLE_SIGN ((uint64_t)1 << 63)
#define DOUBLE_INFINITY ((uint64_t)0x7FF << DOUBLE_MANTISSA)

ALWAYS_INLINE uint64_t low_bits(unsigned count) {
    return count < 64 ? ((uint64_t)1 << count) - 1 : UINT64_MAX;
}

ALWAYS_INLINE unsigned scalar_size(Scalar scalar) {
    static const uint8_t sizes[] = {1, 2, 4, 8, 1, 2, 4, 8, 4, 8, 2, 4, 8, sizeof(long double), 2, 1, 1};
    return sizes[scalar];
}

// Half floats and the channels of B10G11R11 have five bits of exponent, and differ only in their mantissa.
// These two leave the sign to the caller; a magnitude is the bit pattern of a positive double.
ALWAYS_INLINE uint64_t small_float_magnitude(uint64_t code, unsigned mantissa) {
    uint64_t exponent = code >> mantissa;
    if (exponent == 0)
        return number_real((double)code / (double)((uint64_t)1 << (14 + mantissa))).bits;
    uint64_t widened = code << (DOUBLE_MANTISSA - mantissa);
    return exponent == 31 ? widened | DOUBLE_INFINITY : widened + ((uint64_t)(1023 - 15) << DOUBLE_MANTISSA);
}

// Rounds to nearest, ties to even. False if a finite value is too large.
ALWAYS_INLINE bool small_float_code(uint64_t magnitude, unsigned mantissa, uint64_t *code) {
    unsigned dropped = DOUBLE_MANTISSA - mantissa;
    uint64_t infinity = (uint64_t)31 << mantissa;
    if (magnitude >= DOUBLE_INFINITY) {
        uint64_t payload = (magnitude >> dropped) & low_bits(mantissa);
        *code =
            infinity | (payload || magnitude == DOUBLE_INFINITY ? payload : (uint64_t)1 << (mantissa - 1));
        return true;
    }
    if (magnitude < number_real(0x1p-14).bits) {
        *code = (uint64_t)rint(real_of((Number){magnitude, NUMBER_REAL}) *
                               (double)((uint64_t)1 << (14 + mantissa)));
        return true;
    }
    magnitude -= (uint64_t)(1023 - 15) << DOUBLE_MANTISSA;
    *code = (magnitude + low_bits(dropped - 1) + ((magnitude >> dropped) & 1)) >> dropped;
    return *code < infinity;
}

// The bit patterns of SCALAR_BF16, SCALAR_E4M3 and SCALAR_E5M2. Rounding is to nearest, ties to even; false
// if the value is too large.
Number short_float_value(Scalar scalar, uint64_t code);
bool short_float_code(Scalar scalar, Number value, uint64_t *code);

// The processor's conversions would quieten a signalling NaN, and floats do get used to carry bits.
ALWAYS_INLINE Number widen_float(uint32_t bits) {
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    if (!isnan(value))
        return number_real(value);
    uint64_t payload = (bits & low_bits(FLOAT_MANTISSA)) << (DOUBLE_MANTISSA - FLOAT_MANTISSA);
    return (Number){(uint64_t)(bits >> 31) << 63 | DOUBLE_INFINITY | payload, NUMBER_REAL};
}

ALWAYS_INLINE bool narrow_to_float(Number number, uint64_t *code) {
    float value = 0;
    if (number_is_real(number))
        value = (float)real_of(number);
    else
        value = number_is_small_integer(number) ? (float)(int64_t)number.bits : (float)integer_of(number);
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    *code = bits;
    if (isfinite(value))
        return true;
    uint64_t payload = (number.bits >> (DOUBLE_MANTISSA - FLOAT_MANTISSA)) & low_bits(FLOAT_MANTISSA);
    if (isnan(value) && payload)
        *code = (bits & ~low_bits(FLOAT_MANTISSA)) | payload;
    return !isfinite(real_of(number));
}

ALWAYS_INLINE Number integer_of_code(uint64_t code, unsigned bits, bool is_signed) {
    if (is_signed)
        return number_integer((int64_t)(code << (64 - bits)) >> (64 - bits));
    return (Number){code, 0};
}

ALWAYS_INLINE bool code_of_integer(Number number, unsigned bits, bool is_signed, uint64_t *code) {
    Integer whole = integer_of(number);
    if (number_is_real(number) && !number_whole(number, &whole))
        return false;
    *code = (uint64_t)whole & low_bits(bits);
    return integer_of(integer_of_code(*code, bits, is_signed)) == whole;
}

// A code is the stored bit pattern. Like the devices that it serves, this assumes little-endian memory.
ALWAYS_INLINE Number scalar_load(Scalar scalar, const uint8_t *place) {
    uint64_t code = 0;
    memcpy(&code, place, scalar_size(scalar));
    switch (scalar) {
    case SCALAR_F16:
        return (Number){small_float_magnitude(code & 0x7FFF, HALF_MANTISSA) | code >> 15 << 63, NUMBER_REAL};
    case SCALAR_F32: return widen_float((uint32_t)code);
    case SCALAR_F64: return (Number){code, NUMBER_REAL};
    case SCALAR_BF16: return widen_float((uint32_t)code << 16);
    case SCALAR_E4M3:
    case SCALAR_E5M2: return short_float_value(scalar, code);
    default: return integer_of_code(code, 8 * scalar_size(scalar), scalar_is_signed(scalar));
    }
}

ALWAYS_INLINE bool scalar_store(Scalar scalar, Number number, uint8_t *place) {
    uint64_t code = 0;
    bool fits = true;
    if (scalar == SCALAR_F16) {
        uint64_t bits = number_real(real_of(number)).bits;
        fits = small_float_code(bits & ~DOUBLE_SIGN, HALF_MANTISSA, &code);
        code |= bits >> 63 << 15;
    } else if (scalar == SCALAR_F32) {
        fits = narrow_to_float(number, &code);
    } else if (scalar == SCALAR_F64) {
        code = number_real(real_of(number)).bits;
    } else if (scalar_is_float(scalar)) {
        fits = short_float_code(scalar, number, &code);
    } else {
        fits = code_of_integer(number, scalar == SCALAR_BOOL ? 1 : 8 * scalar_size(scalar),
                               scalar_is_signed(scalar), &code);
    }
    memcpy(place, &code, scalar_size(scalar));
    return fits;
}

ALWAYS_INLINE bool leaf_is_plain(Leaf leaf) {
    return !leaf.bits && !leaf.swapped && leaf.scalar != SCALAR_LONG_DOUBLE;
}

// Expands to a switch that runs ACTION(scalar) with a constant, for every plain scalar.
#define WITH_CONSTANT_SCALAR(scalar, ACTION)                                                                 \
    switch (scalar) {                                                                                        \
    case SCALAR_I8: ACTION(SCALAR_I8); break;                                                                \
    case SCALAR_I16: ACTION(SCALAR_I16); break;                                                              \
    case SCALAR_I32: ACTION(SCALAR_I32); break;                                                              \
    case SCALAR_I64: ACTION(SCALAR_I64); break;                                                              \
    case SCALAR_U8: ACTION(SCALAR_U8); break;                                                                \
    case SCALAR_U16: ACTION(SCALAR_U16); break;                                                              \
    case SCALAR_U32: ACTION(SCALAR_U32); break;                                                              \
    case SCALAR_BOOL: ACTION(SCALAR_BOOL); break;                                                            \
    case SCALAR_F16: ACTION(SCALAR_F16); break;                                                              \
    case SCALAR_F32: ACTION(SCALAR_F32); break;                                                              \
    case SCALAR_F64: ACTION(SCALAR_F64); break;                                                              \
    case SCALAR_BF16: ACTION(SCALAR_BF16); break;                                                            \
    case SCALAR_E4M3: ACTION(SCALAR_E4M3); break;                                                            \
    case SCALAR_E5M2: ACTION(SCALAR_E5M2); break;                                                            \
    default: ACTION(SCALAR_U64); break;                                                                      \
    }
