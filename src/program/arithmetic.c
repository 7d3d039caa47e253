// Each operation is written once, as an expression in a, b and c, and compiled for both widths.
#include "vkrun/arithmetic.h"
#include "vkrun/platform.h"
#include "vkrun/scalar.h"

#include <tgmath.h>

#define BITS ((unsigned)(8 * sizeof a))
#define SIGNED(x) _Generic(x, uint32_t : (int32_t)(x), default : (int64_t)(x))
#define TRUTH(condition) ((condition) ? LANE_TRUE : 0U)
// A divisor that cannot trap. The decoder has marked the results that this changes as undefined.
#define SAFE(divisor) ((divisor) ? (divisor) : 1)
#define SIGNED_REMAINDER (SIGNED(b) == -1 ? 0 : SIGNED(a) % SAFE(SIGNED(b)))
#define WITHIN(low, high) (a >= (low) && a < (high) ? a : 0)

static uint64_t reversed(uint64_t bits) {
    bits = (bits & 0x5555555555555555) << 1 | (bits >> 1 & 0x5555555555555555);
    bits = (bits & 0x3333333333333333) << 2 | (bits >> 2 & 0x3333333333333333);
    return __builtin_bswap64((bits & 0x0F0F0F0F0F0F0F0F) << 4 | (bits >> 4 & 0x0F0F0F0F0F0F0F0F));
}

// Gives the remainder the sign of the divisor.
static int64_t modulo(int64_t remainder, int64_t divisor) {
    return remainder && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

static double real_modulo(double a, double b) {
    double remainder = fmod(a, b);
    return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

static double significand_of(double value) {
    return frexp(value, &(int){0});
}

static int exponent_of(double value) {
    int exponent = 0;
    frexp(value, &exponent);
    return isfinite(value) ? exponent : 0;
}

static inline double from_half(uint64_t code) {
    return real_of(scalar_load(SCALAR_F16, (const uint8_t *)&code));
}

static inline uint32_t to_half(double value) {
    uint16_t code = 0;
    bool fits = scalar_store(SCALAR_F16, number_real(value), (uint8_t *)&code);
    return fits ? code : (value < 0 ? 0xFC00U : 0x7C00U);
}

// The code of a value that is too large is that of an infinity.
static inline uint32_t to_bfloat(double value) {
    uint64_t code = 0;
    short_float_code(SCALAR_BF16, number_real(value), &code);
    return (uint32_t)code;
}

// Name, kind of operands, type of result, propagation, expression. `Same` is the type of the operands.
// clang-format off
#define OPERATIONS(X) \
    X(IADD, U, Same, SPREADS, a + b) \
    X(ISUB, U, Same, SPREADS, a - b) \
    X(IMUL, U, Same, ZERO_ABSORBS, a * b) \
    X(UMUL_HIGH, U, Same, ZERO_ABSORBS, (__extension__(unsigned __int128)a * b) >> BITS) \
    X(SMUL_HIGH, U, Same, ZERO_ABSORBS, ((Integer)SIGNED(a) * SIGNED(b)) >> BITS) \
    X(UDIV, U, Same, SPREADS, a / SAFE(b)) \
    X(SDIV, U, Same, SPREADS, SIGNED(b) == -1 ? -a : (Same)(SIGNED(a) / SAFE(SIGNED(b)))) \
    X(UMOD, U, Same, SPREADS, a % SAFE(b)) \
    X(SREM, U, Same, SPREADS, SIGNED_REMAINDER) \
    X(SMOD, U, Same, SPREADS, modulo(SIGNED_REMAINDER, SIGNED(b))) \
    X(UMIN, U, Same, SPREADS, a < b ? a : b) \
    X(UMAX, U, Same, SPREADS, a > b ? a : b) \
    X(SMIN, U, Same, SPREADS, SIGNED(a) < SIGNED(b) ? a : b) \
    X(SMAX, U, Same, SPREADS, SIGNED(a) > SIGNED(b) ? a : b) \
    X(SABS, U, Same, SPREADS, SIGNED(a) < 0 ? -a : a) \
    X(AND, U, Same, ZERO_DECIDES, a & b) \
    X(OR, U, Same, ONE_DECIDES, a | b) \
    X(XOR, U, Same, STAYS, a ^ b) \
    X(SELECT, U, Same, CHOSEN, (a & c) | (b & ~c)) \
    X(SHIFT_LEFT, U, Same, MOVES_BITS, a << (b & (BITS - 1))) \
    X(SHIFT_RIGHT, U, Same, MOVES_BITS, a >> (b & (BITS - 1))) \
    X(SHIFT_RIGHT_SIGNED, U, Same, MOVES_BITS, SIGNED(a) >> (b & (BITS - 1))) \
    X(BIT_REVERSE, U, Same, MOVES_BITS, reversed(a) >> (64 - BITS)) \
    X(BIT_COUNT, U, uint32_t, SPREADS, __builtin_popcountll(a)) \
    X(FIND_LSB, U, uint32_t, SPREADS, a ? __builtin_ctzll(a) : -1) \
    X(FIND_MSB, U, uint32_t, SPREADS, a ? 63 - __builtin_clzll(a) : -1) \
    X(EQUAL, U, uint32_t, SPREADS, TRUTH(a == b)) \
    X(NOT_EQUAL, U, uint32_t, SPREADS, TRUTH(a != b)) \
    X(ULESS, U, uint32_t, SPREADS, TRUTH(a < b)) \
    X(ULESS_EQUAL, U, uint32_t, SPREADS, TRUTH(a <= b)) \
    X(SLESS, U, uint32_t, SPREADS, TRUTH(SIGNED(a) < SIGNED(b))) \
    X(SLESS_EQUAL, U, uint32_t, SPREADS, TRUTH(SIGNED(a) <= SIGNED(b))) \
    X(FADD, F, Same, SPREADS, a + b) \
    X(FSUB, F, Same, SPREADS, a - b) \
    X(FMUL, F, Same, SPREADS, a * b) \
    X(FDIV, F, Same, SPREADS, a / b) \
    X(FREM, F, Same, SPREADS, fmod(a, b)) \
    X(FMOD, F, Same, SPREADS, real_modulo(a, b)) \
    X(FMA, F, Same, SPREADS, fma(a, b, c)) \
    X(FMIN, F, Same, SPREADS, ((b < a) | (a != a)) ? b : a) \
    X(FMAX, F, Same, SPREADS, ((a < b) | (a != a)) ? b : a) \
    X(FABS, F, Same, SPREADS, fabs(a)) \
    X(FNEGATE, F, Same, SPREADS, -a) \
    X(FSIGN, F, Same, SPREADS, (a > 0) - (a < 0)) \
    X(ROUND_EVEN, F, Same, SPREADS, rint(a)) \
    X(TRUNC, F, Same, SPREADS, trunc(a)) \
    X(FLOOR, F, Same, SPREADS, floor(a)) \
    X(CEIL, F, Same, SPREADS, ceil(a)) \
    X(SQRT, F, Same, SPREADS, sqrt(a)) \
    X(EXP, F, Same, SPREADS, exp(a)) \
    X(EXP2, F, Same, SPREADS, exp2(a)) \
    X(LOG, F, Same, SPREADS, log(a)) \
    X(LOG2, F, Same, SPREADS, log2(a)) \
    X(POW, F, Same, SPREADS, pow(a, b)) \
    X(SIN, F, Same, SPREADS, sin(a)) \
    X(COS, F, Same, SPREADS, cos(a)) \
    X(TAN, F, Same, SPREADS, tan(a)) \
    X(ASIN, F, Same, SPREADS, asin(a)) \
    X(ACOS, F, Same, SPREADS, acos(a)) \
    X(ATAN, F, Same, SPREADS, atan(a)) \
    X(ATAN2, F, Same, SPREADS, atan2(a, b)) \
    X(SINH, F, Same, SPREADS, sinh(a)) \
    X(COSH, F, Same, SPREADS, cosh(a)) \
    X(TANH, F, Same, SPREADS, tanh(a)) \
    X(ASINH, F, Same, SPREADS, asinh(a)) \
    X(ACOSH, F, Same, SPREADS, acosh(a)) \
    X(ATANH, F, Same, SPREADS, atanh(a)) \
    X(LDEXP, F, Same, SPREADS, ldexp(a, (int)fmin(fmax(b, -4096), 4096))) \
    X(FREXP_SIGNIFICAND, F, Same, SPREADS, significand_of(a)) \
    X(FREXP_EXPONENT, F, uint32_t, SPREADS, exponent_of(a)) \
    X(FEQUAL, F, uint32_t, SPREADS, TRUTH(a == b)) \
    X(FNOT_EQUAL, F, uint32_t, SPREADS, TRUTH(a != b)) \
    X(FLESS, F, uint32_t, SPREADS, TRUTH(a < b)) \
    X(FLESS_EQUAL, F, uint32_t, SPREADS, TRUTH(a <= b)) \
    X(IS_NAN, F, uint32_t, SPREADS, TRUTH(a != a)) \
    X(IS_INF, F, uint32_t, SPREADS, TRUTH(fabs(a) == INFINITY)) \
    X(U_TO_U32, U, uint32_t, MOVES_BITS, a) \
    X(U_TO_U64, U, uint64_t, MOVES_BITS, a) \
    X(S_TO_S64, U, uint64_t, MOVES_BITS, SIGNED(a)) \
    X(U_TO_F32, U, float, SPREADS, a) \
    X(U_TO_F64, U, double, SPREADS, a) \
    X(S_TO_F32, U, float, SPREADS, SIGNED(a)) \
    X(S_TO_F64, U, double, SPREADS, SIGNED(a)) \
    X(F_TO_U64, F, uint64_t, SPREADS, WITHIN(0, 0x1p64F)) \
    X(F_TO_S32, F, uint32_t, SPREADS, (int32_t)WITHIN(-0x1p31F, 0x1p31F)) \
    X(F_TO_S64, F, uint64_t, SPREADS, (int64_t)WITHIN(-0x1p63F, 0x1p63F)) \
    X(F_TO_F32, F, float, SPREADS, a) \
    X(F_TO_F64, F, double, SPREADS, a) \
    X(F_TO_HALF, F, uint32_t, SPREADS, to_half(a)) \
    X(F_TO_BFLOAT, F, uint32_t, SPREADS, to_bfloat(a)) \
    X(HALF_TO_F32, U, float, SPREADS, from_half(a)) \
    X(HALF_ADD, U, uint32_t, SPREADS, to_half(from_half(a) + from_half(b))) \
    X(HALF_MIN, U, uint32_t, SPREADS, to_half(fmin(from_half(a), from_half(b)))) \
    X(HALF_MAX, U, uint32_t, SPREADS, to_half(fmax(from_half(a), from_half(b))))
// clang-format on

typedef uint32_t U32;
typedef uint64_t U64;
typedef float F32;
typedef double F64;

// NOLINTBEGIN(bugprone-macro-parentheses, misc-redundant-expression, bugprone-narrowing-conversions)
#define DEFINE_FOR(name, Operand, Result, expression)                                                        \
    VECTORISED static void name##_on_lanes(void *restrict result, const void *restrict as,                   \
                                           const void *restrict bs, const void *restrict cs, size_t count) { \
        typedef Operand Same;                                                                                \
        for (size_t lane = 0; lane < count / LANE_MULTIPLE * LANE_MULTIPLE; lane++) {                        \
            __attribute__((unused)) Same a = ((const Same *)as)[lane], b = ((const Same *)bs)[lane],         \
                                         c = ((const Same *)cs)[lane];                                       \
            ((Result *)result)[lane] = (Result)(expression);                                                 \
        }                                                                                                    \
    }                                                                                                        \
    static uint64_t name##_on_one(uint64_t a_bits, uint64_t b_bits, uint64_t c_bits) {                       \
        typedef Operand Same;                                                                                \
        Same a, b, c;                                                                                        \
        memcpy(&a, &a_bits, sizeof a);                                                                       \
        memcpy(&b, &b_bits, sizeof b);                                                                       \
        memcpy(&c, &c_bits, sizeof c);                                                                       \
        Result result = (Result)(expression);                                                                \
        uint64_t bits = 0;                                                                                   \
        memcpy(&bits, &result, sizeof result);                                                               \
        return bits;                                                                                         \
    }
#define DEFINE(name, kind, Result, propagation, expression)                                                  \
    DEFINE_FOR(name##_32, kind##32, Result, expression) DEFINE_FOR(name##_64, kind##64, Result, expression)
OPERATIONS(DEFINE)
// NOLINTEND(bugprone-macro-parentheses, misc-redundant-expression, bugprone-narrowing-conversions)

#define IS_WIDE_Same(bits) ((bits) == 64)
#define IS_WIDE_uint32_t(bits) false
#define IS_WIDE_float(bits) false
#define IS_WIDE_uint64_t(bits) true
#define IS_WIDE_double(bits) true
#define ROW(name, kind, Result, propagation, expression)                                                     \
    [name] = {{name##_32_on_lanes, name##_32_on_one, IS_WIDE_##Result(32), propagation},                     \
              {name##_64_on_lanes, name##_64_on_one, IS_WIDE_##Result(64), propagation}},
const Arithmetic arithmetic[OPERATORS][2] = {OPERATIONS(ROW)};
