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

// name, operands, precedence, identifier, result. In the result, A, B and C are the operands, and X, Y and Z
// the same as doubles.
#define BINARY_OPERATORS(ROW)                                                                                \
    ROW("//", 2, 10, divide_down, divide_down(A, B, span))                                                   \
    ROW("<<", 2, 8, shift_left,                                                                              \
        multiply(number_integer(bits_of(A, span)), number_integer((Integer)1 << shift_count(B, span)),       \
                 span))                                                                                      \
    ROW(">>", 2, 8, shift_right, number_integer(bits_of(A, span) >> shift_count(B, span)))                   \
    ROW("<=", 2, 7, at_most, truth(at_most(A, B)))                                                           \
    ROW(">=", 2, 7, at_least, truth(at_most(B, A)))                                                          \
    ROW("==", 2, 6, equal, truth(number_compare(A, B) == 0))                                                 \
    ROW("!=", 2, 6, unequal, truth(number_compare(A, B) != 0))                                               \
    ROW("&&", 2, 2, both, truth(number_is_true(A) && number_is_true(B)))                                     \
    ROW("||", 2, 1, either, truth(number_is_true(A) || number_is_true(B)))                                   \
    ROW("*", 2, 10, multiply, multiply(A, B, span))                                                          \
    ROW("/", 2, 10, divide, divide(A, B, span))                                                              \
    ROW("%", 2, 10, remainder, remainder_of(A, B, span))                                                     \
    ROW("+", 2, 9, add, add(A, B, span))                                                                     \
    ROW("-", 2, 9, subtract, subtract(A, B, span))                                                           \
    ROW("<", 2, 7, below, truth(below(A, B)))                                                                \
    ROW(">", 2, 7, above, truth(below(B, A)))                                                                \
    ROW("&", 2, 5, bit_and, checked(bits_of(A, span) & bits_of(B, span), span))                              \
    ROW("^", 2, 4, bit_xor, checked(bits_of(A, span) ^ bits_of(B, span), span))                              \
    ROW("|", 2, 3, bit_or, checked(bits_of(A, span) | bits_of(B, span), span))

#define LIBM(ROW, name) ROW(#name, 1, 0, name, number_real(name(X)))
// clang-format off
#define LIBM_FUNCTIONS(ROW) \
    LIBM(ROW, sqrt) LIBM(ROW, exp) LIBM(ROW, exp2) LIBM(ROW, log) LIBM(ROW, log2) \
    LIBM(ROW, sin) LIBM(ROW, cos) LIBM(ROW, tan) LIBM(ROW, asin) LIBM(ROW, acos) LIBM(ROW, atan) \
    LIBM(ROW, sinh) LIBM(ROW, cosh) LIBM(ROW, tanh) LIBM(ROW, asinh) LIBM(ROW, acosh) LIBM(ROW, atanh)
// clang-format on

#define FUNCTIONS(ROW)                                                                                       \
    ROW("-", 1, 0, negate, negate(A))                                                                        \
    ROW("+", 1, 0, same, A)                                                                                  \
    ROW("!", 1, 0, logical_not, truth(!number_is_true(A)))                                                   \
    ROW("~", 1, 0, bit_not, checked(~bits_of(A, span), span))                                                \
    ROW("min", 2, 0, min, extreme(A, B, -1))                                                                 \
    ROW("max", 2, 0, max, extreme(A, B, 1))                                                                  \
    ROW("clamp", 3, 0, clamp, extreme(extreme(A, B, 1), C, -1))                                              \
    ROW("abs", 1, 0, abs, signbit(X) ? negate(A) : A)                                                        \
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
    ROW("float", 1, 0, to_float, number_real(X))                                                             \
    ROW("bitCount", 1, 0, bit_count,                                                                         \
        number_integer(                                                                                      \
            __builtin_popcountll((uint64_t)bits_of(A, span) & (A.high == -1 ? UINT32_MAX : UINT64_MAX))))    \
    ROW("fract", 1, 0, fract, number_real(X - floor(X)))                                                     \
    ROW("pow", 2, 0, pow, power(A, B, span))                                                                 \
    ROW("inversesqrt", 1, 0, inversesqrt, number_real(1 / sqrt(X)))                                          \
    ROW("atan", 2, 0, atan2, number_real(atan2(X, Y)))                                                       \
    ROW("radians", 1, 0, radians, number_real(X *(M_PI / 180)))                                              \
    ROW("degrees", 1, 0, degrees, number_real(X *(180 / M_PI)))                                              \
    ROW("step", 2, 0, step, number_real(Y < X ? 0 : 1))                                                      \
    ROW("smoothstep", 3, 0, smoothstep, number_real(smoothstep(X, Y, Z)))                                    \
    ROW("mix", 3, 0, mix, number_real(X *(1 - Z) + Y * Z))                                                   \
    ROW("fma", 3, 0, fma, number_real(fma(X, Y, Z)))                                                         \
    ROW("ldexp", 2, 0, ldexp, number_real(X *exp2(Y)))                                                       \
    ROW("isnan", 1, 0, is_nan, truth(isnan(X)))                                                              \
    ROW("isinf", 1, 0, is_inf, truth(isinf(X)))                                                              \
    LIBM_FUNCTIONS(ROW)

#define A a[lane]
#define B b[lane]
#define C c[lane]
#define X real_of(A)
#define Y real_of(B)
#define Z real_of(C)

#define DEFINE_APPLY(name, operands, precedence, identifier, result)                                         \
    static void apply_##identifier(Number *a, const Number *b, const Number *c, size_t count, Span span) {   \
        (void)b, (void)c, (void)span;                                                                        \
        for (size_t lane = 0; lane < count; lane++)                                                          \
            a[lane] = (result);                                                                              \
    }
#define TABLE_ROW(name, operands, precedence, identifier, result)                                            \
    {name, precedence, operands, apply_##identifier},

BINARY_OPERATORS(DEFINE_APPLY)
FUNCTIONS(DEFINE_APPLY)

const Operation binary_operators[] = {BINARY_OPERATORS(TABLE_ROW){0}};
const Operation functions[] = {FUNCTIONS(TABLE_ROW){0}};
