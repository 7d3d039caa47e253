// The simulator's arithmetic, on lanes of 32 or 64 bits. Narrower types are widened before they get here.
// The table is constant, so threads may share it.
#pragma once

#include "vkrun/base.h"

// Lanes are computed in multiples of this, so that a vectorised loop has no remainder.
enum { LANE_MULTIPLE = 8 };

// A boolean is a lane of all zeros or all ones, so the bitwise operations are the logical ones too.
#define LANE_TRUE UINT32_MAX

typedef enum {
    // Integers, and bits
    IADD,
    ISUB,
    IMUL,
    UMUL_HIGH,
    SMUL_HIGH,
    UDIV,
    SDIV,
    UMOD,
    SREM,
    SMOD,
    UMIN,
    UMAX,
    SMIN,
    SMAX,
    SABS,
    AND,
    OR,
    XOR,
    SELECT,
    SHIFT_LEFT,
    SHIFT_RIGHT,
    SHIFT_RIGHT_SIGNED,
    BIT_REVERSE,
    BIT_COUNT,
    FIND_LSB,
    FIND_MSB,
    EQUAL,
    NOT_EQUAL,
    ULESS,
    ULESS_EQUAL,
    SLESS,
    SLESS_EQUAL,
    // Floats
    FADD,
    FSUB,
    FMUL,
    FDIV,
    FREM,
    FMOD,
    FMA,
    FMIN,
    FMAX,
    FABS,
    FNEGATE,
    FSIGN,
    ROUND_EVEN,
    TRUNC,
    FLOOR,
    CEIL,
    SQRT,
    EXP,
    EXP2,
    LOG,
    LOG2,
    POW,
    SIN,
    COS,
    TAN,
    ASIN,
    ACOS,
    ATAN,
    ATAN2,
    SINH,
    COSH,
    TANH,
    ASINH,
    ACOSH,
    ATANH,
    LDEXP,
    FREXP_SIGNIFICAND,
    FREXP_EXPONENT,
    FEQUAL,
    FNOT_EQUAL,
    FLESS,
    FLESS_EQUAL,
    IS_NAN,
    IS_INF,
    // Conversions, which are looked up by the width of what they take
    U_TO_U32,
    U_TO_U64,
    S_TO_S64,
    U_TO_F32,
    U_TO_F64,
    S_TO_F32,
    S_TO_F64,
    F_TO_U64,
    F_TO_S32,
    F_TO_S64,
    F_TO_F32,
    F_TO_F64,
    F_TO_HALF,
    F_TO_BFLOAT,
    HALF_TO_F32,
    // For atomics, which have no step in which to widen
    HALF_ADD,
    HALF_MIN,
    HALF_MAX,
    OPERATORS,
} Operator;

// Which bits of a result are undefined if some bits of an operand are.
typedef enum {
    SPREADS,      // all of them
    MOVES_BITS,   // those that the same operation makes of the first operand's
    STAYS,        // those in the same place
    ZERO_DECIDES, // those in the same place, unless the other operand has a 0 there
    ONE_DECIDES,  // the same with a 1
    ZERO_ABSORBS, // all, unless the other operand is 0
    CHOSEN,       // those of the operand that the third one selects
} Propagation;

typedef struct {
    // `count` is a multiple of LANE_MULTIPLE, and the result overlaps no operand. No value traps.
    void (*on_lanes)(void *result, const void *a, const void *b, const void *c, size_t count);
    uint64_t (*on_one)(uint64_t a, uint64_t b, uint64_t c);
    bool has_wide_result;
    Propagation propagation;
} Arithmetic;

// The second index says whether the operands, which all have one width, have 64 bits.
extern const Arithmetic arithmetic[OPERATORS][2];
