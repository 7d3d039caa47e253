// Operators and functions. Integers stay exact, and become doubles only when they meet one.
#include "tree.h"
#include "vkrun/scalar.h"

#define LARGEST ((Integer)1 << 126)

static _Noreturn void refuse_overflow(Span span) {
    refuse(span,
           "an integer here grows past 126 bits; reduce it with %% or &, or write one operand as a float");
}

ALWAYS_INLINE Number checked(Integer value, Span span) {
    if (value >= LARGEST || value <= -LARGEST)
        refuse_overflow(span);
    return number_integer(value);
}

ALWAYS_INLINE bool both_integers(Number a, Number b) {
    return !number_is_real(a) && !number_is_real(b);
}

ALWAYS_INLINE bool both_small(Number a, Number b) {
    return number_is_small_integer(a) && number_is_small_integer(b);
}

static Integer whole(Number number, Span span) {
    Integer value = 0;
    if (!number_whole(number, &value))
        refuse(span, "this takes whole numbers, not %s", number_text(number, SCALAR_F64).text);
    return value;
}

ALWAYS_INLINE Integer bits_of(Number number, Span span) {
    return number_is_real(number) ? whole(number, span) : integer_of(number);
}

ALWAYS_INLINE Number add(Number a, Number b, Span span) {
    return both_integers(a, b) ? checked(integer_of(a) + integer_of(b), span)
                               : number_real(real_of(a) + real_of(b));
}

ALWAYS_INLINE Number negate(Number a) {
    return number_is_real(a) ? number_real(-real_of(a)) : number_integer(-integer_of(a));
}

ALWAYS_INLINE Number subtract(Number a, Number b, Span span) {
    return both_integers(a, b) ? add(a, negate(b), span) : number_real(real_of(a) - real_of(b));
}

ALWAYS_INLINE Number multiply(Number a, Number b, Span span) {
    if (!both_integers(a, b))
        return number_real(real_of(a) * real_of(b));
    if (both_small(a, b))
        return checked((Integer)(int64_t)a.bits * (int64_t)b.bits, span);
    Integer product = 0;
    if (__builtin_mul_overflow(integer_of(a), integer_of(b), &product))
        refuse_overflow(span);
    return checked(product, span);
}

typedef struct {
    Integer quotient, remainder;
} Division;

// Rounds towards zero, as C does. Narrow divisions are several times faster than wide ones.
ALWAYS_INLINE Division divide_integers(Number a, Number b, Span span) {
    if (!b.bits && !b.high)
        refuse(span, "division by zero");
    if (!a.high && !b.high)
        return (Division){a.bits / b.bits, a.bits % b.bits};
    return (Division){integer_of(a) / integer_of(b), integer_of(a) % integer_of(b)};
}

ALWAYS_INLINE Number divide(Number a, Number b, Span span) {
    if (both_integers(a, b)) {
        Division division = divide_integers(a, b, span);
        if (division.remainder == 0)
            return number_integer(division.quotient);
    }
    return number_real(real_of(a) / real_of(b));
}

// The result of rounding is an integer wherever one holds it, so that it serves in ${...} and with % and &.
ALWAYS_INLINE Number rounded(Number a, double (*round_by)(double)) {
    if (!number_is_real(a))
        return a;
    double value = round_by(real_of(a));
    return fabs(value) < 0x1p63 ? number_integer((int64_t)value) : number_real(value);
}

ALWAYS_INLINE Number divide_down(Number a, Number b, Span span) {
    if (!both_integers(a, b))
        return rounded(number_real(real_of(a) / real_of(b)), floor);
    Division division = divide_integers(a, b, span);
    return number_integer(division.quotient -
                          (division.remainder != 0 && (division.remainder < 0) != (b.high < 0)));
}

ALWAYS_INLINE Number remainder_of(Number a, Number b, Span span) {
    return both_integers(a, b) ? number_integer(divide_integers(a, b, span).remainder)
                               : number_real(fmod(real_of(a), real_of(b)));
}

static unsigned shift_count(Number count, Span span) {
    Integer value = bits_of(count, span);
    if (value < 0 || value > 125)
        refuse(span, "cannot shift by %s bits", number_text(count, SCALAR_F64).text);
    return (unsigned)value;
}

static Number power(Number base, Number exponent, Span span) {
    double estimate = pow(real_of(base), real_of(exponent));
    if (!both_integers(base, exponent) || exponent.high || exponent.bits > 125 || fabs(estimate) > 0x1p125)
        return number_real(estimate);
    Number result = number_integer(1);
    for (uint64_t turn = 0; turn < exponent.bits; turn++)
        result = multiply(result, base, span);
    return result;
}

// A NaN comes through min and max, so that a formula cannot hide one.
static Number extreme(Number a, Number b, int direction) {
    int order = number_compare(a, b);
    if (order == NUMBERS_UNORDERED)
        return number_real(NAN);
    return order * direction >= 0 ? a : b;
}

static double smoothstep(double low, double high, double x) {
    double t = real_of(
        extreme(extreme(number_real((x - low) / (high - low)), number_real(0), 1), number_real(1), -1));
    return t * t * (3 - 2 * t);
}

static Number truth(bool value) {
    return number_integer(value);
}

static bool at_most(Number a, Number b) {
    return number_compare(a, b) <= 0;
}

static bool below(Number a, Number b) {
    return number_compare(a, b) < 0;
}

// GLSL's integers have 32 bits, and a negative one stands for its two's complement.
static uint32_t word_of(Number number, Span span) {
    Integer value = bits_of(number, span);
    if (value < INT32_MIN || value > UINT32_MAX)
        refuse(span, "%s does not fit in 32 bits", number_text(number, SCALAR_F64).text);
    return (uint32_t)value;
}

// A value that is too large for the type becomes infinite, as it does in a shader.
static uint32_t float_bits(Scalar scalar, Number number) {
    uint32_t bits = 0;
    if (!scalar_store(scalar, number, (uint8_t *)&bits))
        scalar_store(scalar, number_real(copysign(INFINITY, real_of(number))), (uint8_t *)&bits);
    return bits;
}

static Number lowest_bit(Integer value) {
    uint64_t low = (uint64_t)value;
    if (value == 0)
        return number_integer(-1);
    return number_integer(low ? __builtin_ctzll(low) : 64 + __builtin_ctzll((uint64_t)(value >> 64)));
}

// Of a negative number, the highest bit that is 0.
static Number highest_bit(Integer value) {
    value = value < 0 ? ~value : value;
    uint64_t high = (uint64_t)(value >> 64);
    if (value == 0)
        return number_integer(-1);
    return number_integer(high ? 127 - __builtin_clzll(high) : 63 - __builtin_clzll((uint64_t)value));
}

ALWAYS_INLINE double extreme_double(double x, double y, double direction) {
    if (isunordered(x, y))
        return NAN;
    return x * direction >= y * direction ? x : y;
}

// Below 2^52, the rounding of a quotient never reaches the next whole number.
ALWAYS_INLINE double small_quotient(double x, double y) {
    return (double)(int64_t)(x / y);
}

// In a result, A, B and C are the operands, and X, Y and Z the same as doubles. There are three kinds of row:
//   ROW(name, operands, precedence, identifier, result)
//   BOTH_ROW(name, operands, precedence, identifier, result, OnDoubles, result as a double)
//   REAL_ROW(name, operands, identifier, result as a double)
#define BINARY_OPERATORS                                                                                     \
    BOTH_ROW("//", 2, 10, divide_down, divide_down(A, B, span), QUOTIENT, small_quotient(X, Y))              \
    ROW("<<", 2, 8, shift_left,                                                                              \
        multiply(number_integer(bits_of(A, span)), number_integer((Integer)1 << shift_count(B, span)),       \
                 span))                                                                                      \
    ROW(">>", 2, 8, shift_right, number_integer(bits_of(A, span) >> shift_count(B, span)))                   \
    BOTH_ROW("<=", 2, 7, at_most, truth(at_most(A, B)), COMPARING, X <= Y)                                   \
    BOTH_ROW(">=", 2, 7, at_least, truth(at_most(B, A)), COMPARING, X >= Y)                                  \
    BOTH_ROW("==", 2, 6, equal, truth(number_compare(A, B) == 0), COMPARING, X == Y)                         \
    BOTH_ROW("!=", 2, 6, unequal, truth(number_compare(A, B) != 0), COMPARING, X != Y)                       \
    BOTH_ROW("&&", 2, 2, both, truth(number_is_true(A) && number_is_true(B)), COMPARING, X != 0 && Y != 0)   \
    BOTH_ROW("||", 2, 1, either, truth(number_is_true(A) || number_is_true(B)), COMPARING, X != 0 || Y != 0) \
    BOTH_ROW("*", 2, 10, multiply, multiply(A, B, span), ARITHMETIC, (X) * (Y))                              \
    BOTH_ROW("/", 2, 10, divide, divide(A, B, span), WITH_FLOAT, X / Y)                                      \
    BOTH_ROW("%", 2, 10, remainder, remainder_of(A, B, span), REMAINDER, X - small_quotient(X, Y) * Y)       \
    BOTH_ROW("+", 2, 9, add, add(A, B, span), ARITHMETIC, X + Y)                                             \
    BOTH_ROW("-", 2, 9, subtract, subtract(A, B, span), ARITHMETIC, X - Y)                                   \
    BOTH_ROW("<", 2, 7, below, truth(below(A, B)), COMPARING, X < Y)                                         \
    BOTH_ROW(">", 2, 7, above, truth(below(B, A)), COMPARING, X > Y)                                         \
    BOTH_ROW("&", 2, 5, bit_and, checked(bits_of(A, span) & bits_of(B, span), span), MASKING,                \
             (double)((int64_t)X & (int64_t)Y))                                                              \
    ROW("^", 2, 4, bit_xor, checked(bits_of(A, span) ^ bits_of(B, span), span))                              \
    ROW("|", 2, 3, bit_or, checked(bits_of(A, span) | bits_of(B, span), span))

#define LIBM(name) REAL_ROW(#name, 1, name, name(X))
// clang-format off
#define LIBM_FUNCTIONS \
    LIBM(sqrt) LIBM(exp) LIBM(exp2) LIBM(log) LIBM(log2) LIBM(erf) \
    LIBM(sin) LIBM(cos) LIBM(tan) LIBM(asin) LIBM(acos) LIBM(atan) \
    LIBM(sinh) LIBM(cosh) LIBM(tanh) LIBM(asinh) LIBM(acosh) LIBM(atanh)
// clang-format on

#define FUNCTIONS                                                                                            \
    BOTH_ROW("-", 1, 0, negate, negate(A), ARITHMETIC, -X)                                                   \
    ROW("+", 1, 0, same, A)                                                                                  \
    BOTH_ROW("!", 1, 0, logical_not, truth(!number_is_true(A)), COMPARING, X == 0)                           \
    ROW("~", 1, 0, bit_not, checked(~bits_of(A, span), span))                                                \
    BOTH_ROW("min", 2, 0, min, extreme(A, B, -1), PICKING, extreme_double(X, Y, -1))                         \
    BOTH_ROW("max", 2, 0, max, extreme(A, B, 1), PICKING, extreme_double(X, Y, 1))                           \
    BOTH_ROW("clamp", 3, 0, clamp, extreme(extreme(A, B, 1), C, -1), PICKING,                                \
             extreme_double(extreme_double(X, Y, 1), Z, -1))                                                 \
    BOTH_ROW("abs", 1, 0, abs, signbit(X) ? negate(A) : A, WITH_FLOAT, fabs(X))                              \
    ROW("sign", 1, 0, sign, isnan(X) ? A : number_integer((X > 0) - (X < 0)))                                \
    ROW("ceil_div", 2, 0, ceil_div, negate(divide_down(negate(A), B, span)))                                 \
    ROW("mod", 2, 0, mod, subtract(A, multiply(B, divide_down(A, B, span), span), span))                     \
    ROW("floor", 1, 0, floor, rounded(A, floor))                                                             \
    ROW("ceil", 1, 0, ceil, rounded(A, ceil))                                                                \
    ROW("round", 1, 0, round, rounded(A, round))                                                             \
    ROW("roundEven", 1, 0, round_even, rounded(A, rint))                                                     \
    ROW("trunc", 1, 0, trunc, rounded(A, trunc))                                                             \
    ROW("int", 1, 0, to_int, number_integer(whole(rounded(A, trunc), span)))                                 \
    ROW("uint", 1, 0, to_uint, number_integer((uint32_t)whole(rounded(A, trunc), span)))                     \
    ROW("bitCount", 1, 0, bit_count,                                                                         \
        number_integer(                                                                                      \
            __builtin_popcountll((uint64_t)bits_of(A, span) & (A.high == -1 ? UINT32_MAX : UINT64_MAX))))    \
    ROW("findLSB", 1, 0, lowest_bit, lowest_bit(bits_of(A, span)))                                           \
    ROW("findMSB", 1, 0, highest_bit, highest_bit(bits_of(A, span)))                                         \
    ROW("floatBitsToInt", 1, 0, float_to_int, number_integer((int32_t)float_bits(SCALAR_F32, A)))            \
    ROW("floatBitsToUint", 1, 0, float_to_uint, number_integer(float_bits(SCALAR_F32, A)))                   \
    ROW("intBitsToFloat", 1, 0, int_to_float, widen_float(word_of(A, span)))                                 \
    ROW("uintBitsToFloat", 1, 0, uint_to_float, widen_float(word_of(A, span)))                               \
    ROW("packHalf2x16", 2, 0, pack_halves,                                                                   \
        number_integer(float_bits(SCALAR_F16, A) | float_bits(SCALAR_F16, B) << 16))                         \
    BOTH_ROW("pow", 2, 0, pow, power(A, B, span), WITH_FLOAT, pow(X, Y))                                     \
    BOTH_ROW("isnan", 1, 0, is_nan, truth(isnan(X)), COMPARING, isnan(X) != 0)                               \
    BOTH_ROW("isinf", 1, 0, is_inf, truth(isinf(X)), COMPARING, isinf(X) != 0)                               \
    REAL_ROW("float", 1, to_float, X)                                                                        \
    REAL_ROW("fract", 1, fract, X - floor(X))                                                                \
    REAL_ROW("inversesqrt", 1, inversesqrt, 1 / sqrt(X))                                                     \
    REAL_ROW("atan", 2, atan2, atan2(X, Y))                                                                  \
    REAL_ROW("radians", 1, radians, (M_PI / 180) * X)                                                        \
    REAL_ROW("degrees", 1, degrees, (180 / M_PI) * X)                                                        \
    REAL_ROW("step", 2, step, Y < X ? 0 : 1)                                                                 \
    REAL_ROW("smoothstep", 3, smoothstep, smoothstep(X, Y, Z))                                               \
    REAL_ROW("mix", 3, mix, (1 - Z) * X + Y * Z)                                                             \
    REAL_ROW("fma", 3, fma, fma(X, Y, Z))                                                                    \
    REAL_ROW("ldexp", 2, ldexp, exp2(Y) * X)                                                                 \
    LIBM_FUNCTIONS

#define REAL_ROW(name, operands, identifier, result)                                                         \
    BOTH_ROW(name, operands, 0, identifier, number_real(result), ALWAYS, result)
#define A a[lane]
#define B b[lane]
#define C c[lane]
#define X as_double(A)
#define Y as_double(B)
#define Z as_double(C)

ALWAYS_INLINE double same_double(double value) {
    return value;
}
#define as_double(operand) _Generic(operand, Number : real_of, double : same_double)(operand)

#define ROW(name, operands, precedence, identifier, result)                                                  \
    static void apply_##identifier(Number *a, const Number *b, const Number *c, size_t count, Span span) {   \
        (void)b, (void)c, (void)span;                                                                        \
        for (size_t lane = 0; lane < count; lane++)                                                          \
            a[lane] = (result);                                                                              \
    }
#define BOTH_ROW(name, operands, precedence, identifier, result, when, double_result)                        \
    ROW(name, operands, precedence, identifier, result)                                                      \
    static void doubles_##identifier(double *restrict a, const double *b, const double *c, size_t count) {   \
        (void)b, (void)c;                                                                                    \
        for (size_t lane = 0; lane < count; lane++)                                                          \
            a[lane] = (double_result);                                                                       \
    }
BINARY_OPERATORS
FUNCTIONS
#undef ROW
#undef BOTH_ROW

#define ROW(name, operands, precedence, identifier, result)                                                  \
    {name, precedence, operands, apply_##identifier, NULL, DOUBLES_NEVER},
#define BOTH_ROW(name, operands, precedence, identifier, result, when, double_result)                        \
    {name, precedence, operands, apply_##identifier, doubles_##identifier, DOUBLES_##when},
const Operation binary_operators[] = {BINARY_OPERATORS{0}};
const Operation functions[] = {FUNCTIONS{0}};

const Reduction reductions[] = {
    {"sum", "+", 0}, {"product", "*", 1}, {"maximum", "max", -INFINITY}, {"minimum", "min", INFINITY}, {0}};

const Operation *operation_named(const Operation *table, const char *name, size_t operands) {
    for (const Operation *operation = table; operation->name; operation++)
        if (operation->operands == operands && same_string(operation->name, name))
            return operation;
    return NULL;
}
