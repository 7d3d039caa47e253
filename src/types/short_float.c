// bfloat16 and the two floats of 8 bits.
#include "vkrun/scalar.h"

typedef struct {
    unsigned exponent, mantissa; // bits
    bool has_infinity;           // else the highest exponent holds numbers too, and only all ones is NaN
} Encoding;

enum { DOUBLE_BIAS = 1023 };

static Encoding encoding_of(Scalar scalar) {
    if (scalar == SCALAR_BF16)
        return (Encoding){8, 7, true};
    return scalar == SCALAR_E5M2 ? (Encoding){5, 2, true} : (Encoding){4, 3, false};
}

// The lowest bit pattern, without the sign, that is no finite number.
static uint64_t first_non_finite(Encoding encoding) {
    return low_bits(encoding.exponent) << encoding.mantissa |
           (encoding.has_infinity ? 0 : low_bits(encoding.mantissa));
}

// What to add to an exponent's field to get that of a double.
static uint64_t rebias(Encoding encoding) {
    return DOUBLE_BIAS - low_bits(encoding.exponent - 1);
}

static double smallest_step(Encoding encoding) {
    return real_of((Number){(rebias(encoding) + 1 - encoding.mantissa) << DOUBLE_MANTISSA, NUMBER_REAL});
}

Number short_float_value(Scalar scalar, uint64_t code) {
    Encoding encoding = encoding_of(scalar);
    unsigned width = encoding.exponent + encoding.mantissa;
    uint64_t magnitude = code & low_bits(width);
    uint64_t bits = magnitude << (DOUBLE_MANTISSA - encoding.mantissa);
    if (magnitude >= first_non_finite(encoding))
        bits |= DOUBLE_INFINITY;
    else if (magnitude >> encoding.mantissa)
        bits += rebias(encoding) << DOUBLE_MANTISSA;
    else
        bits = number_real((double)magnitude * smallest_step(encoding)).bits;
    return (Number){bits | code >> width << 63, NUMBER_REAL};
}

// An integer that no double holds gets the odd one of its two neighbours, so that it is rounded only once.
static double rounded_to_odd(Number value) {
    double real = real_of(value);
    int side = number_is_real(value) ? 0 : number_compare(value, number_real(real));
    return side && !(number_real(real).bits & 1) ? nextafter(real, side * (double)INFINITY) : real;
}

bool short_float_code(Scalar scalar, Number value, uint64_t *code) {
    Encoding encoding = encoding_of(scalar);
    unsigned dropped = DOUBLE_MANTISSA - encoding.mantissa;
    double real = rounded_to_odd(value);
    uint64_t magnitude = number_real(real).bits & ~DOUBLE_SIGN;
    uint64_t sign = (uint64_t)(signbit(real) != 0) << (encoding.exponent + encoding.mantissa);
    if (!isfinite(real)) {
        uint64_t payload = (magnitude >> dropped) & low_bits(encoding.mantissa);
        *code = sign | first_non_finite(encoding) |
                (payload || isinf(real) ? payload : (uint64_t)1 << (encoding.mantissa - 1));
        return encoding.has_infinity || isnan(real);
    }
    if (magnitude >> DOUBLE_MANTISSA <= rebias(encoding)) {
        *code = sign | (uint64_t)rint(fabs(real) / smallest_step(encoding));
        return true;
    }
    magnitude -= rebias(encoding) << DOUBLE_MANTISSA;
    magnitude = (magnitude + low_bits(dropped - 1) + ((magnitude >> dropped) & 1)) >> dropped;
    *code = sign | MIN(magnitude, first_non_finite(encoding));
    return magnitude < first_non_finite(encoding);
}
