// The functions of GLSL.std.450 that work component by component, with the arguments for which their results
// are undefined.
#include "decoder.h"

#include <spirv/unified1/GLSL.std.450.h>

// One component of a call, with its arguments widened.
typedef struct {
    Decoder *decoder;
    const struct Function *function;
    Register x, y, z;
    uint32_t index;
} Evaluation;

typedef struct Function {
    enum GLSLstd450 number;
    Operator name;
    Register (*lower)(const Evaluation *); // null if the operator is all that it takes
    const char *cause;
    double lowest, highest; // of its domain
    bool is_open;           // those two are outside it
} Function;

static Register real(const Evaluation *call, double value) {
    return float_like(call->decoder, call->x, value);
}

static Register apply(const Evaluation *call, Operator name, Register a, Register b) {
    return compute2(call->decoder, name, a, b);
}

static Register plain(const Evaluation *call) {
    return compute3(call->decoder, call->function->name, call->x, call->y, call->z);
}

static Register unless(const Evaluation *call, Register result, Register condition, const char *cause,
                       Register shown) {
    return undefined_if(call->decoder, result, condition, cause, shown,
                        register_is_wide(shown) ? SCALAR_F64 : SCALAR_F32);
}

static Register within_domain(const Evaluation *call) {
    const Function *function = call->function;
    Operator less = function->is_open ? FLESS_EQUAL : FLESS;
    Register outside = apply(call, less, call->x, real(call, function->lowest));
    if (isfinite(function->highest))
        outside = apply(call, OR, outside, apply(call, less, real(call, function->highest), call->x));
    return unless(call, plain(call), outside, function->cause, call->x);
}

static Register inverse_sqrt(const Evaluation *call) {
    return apply(call, FDIV, real(call, 1), within_domain(call));
}

static Register power(const Evaluation *call) {
    Register of_zero = apply(call, AND, apply(call, FEQUAL, call->x, real(call, 0)),
                             apply(call, FLESS_EQUAL, call->y, real(call, 0)));
    return unless(call, within_domain(call), of_zero, "pow of 0 with the exponent %s", call->y);
}

static Register angle(const Evaluation *call) {
    Register is_origin = apply(call, AND, apply(call, FEQUAL, call->x, real(call, 0)),
                               apply(call, FEQUAL, call->y, real(call, 0)));
    return unless(call, plain(call), is_origin, "atan(0, 0)", 0);
}

static Register fract(const Evaluation *call) {
    return apply(call, FSUB, call->x, plain(call));
}

static Register radians(const Evaluation *call) {
    return apply(call, FMUL, call->x, real(call, M_PI / 180));
}

static Register degrees(const Evaluation *call) {
    return apply(call, FMUL, call->x, real(call, 180 / M_PI));
}

static Register integer_sign(const Evaluation *call) {
    return compute_with(call->decoder, SMAX, compute_with(call->decoder, SMIN, call->x, 1), UINT64_MAX);
}

static Register signed_msb(const Evaluation *call) {
    Register sign = compute_with(call->decoder, SHIFT_RIGHT_SIGNED, call->x, UINT64_MAX);
    return compute1(call->decoder, FIND_MSB, apply(call, XOR, call->x, sign));
}

static Register without_nan(const Evaluation *call, Register result) {
    Register any = apply(call, OR, apply(call, IS_NAN, call->x, 0), apply(call, IS_NAN, call->y, 0));
    any = call->z ? apply(call, OR, any, apply(call, IS_NAN, call->z, 0)) : any;
    return unless(call, result, any, call->function->cause, 0);
}

static Register extreme(const Evaluation *call) {
    return without_nan(call, plain(call));
}

// The function's operator is the one that takes the larger.
static Register clamp(const Evaluation *call) {
    Operator larger = call->function->name;
    Operator smaller = larger == UMAX ? UMIN : SMIN;
    Operator less = larger == UMAX ? ULESS : SLESS;
    Register result =
        apply(call, larger == FMAX ? FMIN : smaller, apply(call, larger, call->x, call->y), call->z);
    result = call->function->cause ? without_nan(call, result) : result;
    return unless(call, result, apply(call, larger == FMAX ? FLESS : less, call->z, call->y),
                  "clamp with a minimum above its maximum", 0);
}

static Register mix(const Evaluation *call) {
    return apply(call, FADD, apply(call, FMUL, call->x, apply(call, FSUB, real(call, 1), call->z)),
                 apply(call, FMUL, call->y, call->z));
}

static Register step(const Evaluation *call) {
    return choose(call->decoder, apply(call, FLESS, call->y, call->x), real(call, 0), real(call, 1));
}

static Register smooth_step(const Evaluation *call) {
    Register t = apply(call, FDIV, apply(call, FSUB, call->z, call->x), apply(call, FSUB, call->y, call->x));
    t = apply(call, FMIN, apply(call, FMAX, t, real(call, 0)), real(call, 1));
    Register result =
        apply(call, FMUL, apply(call, FMUL, t, t), apply(call, FSUB, real(call, 3), apply(call, FADD, t, t)));
    return unless(call, result, apply(call, FLESS_EQUAL, call->y, call->x),
                  "smoothstep from %s to an edge that is not above it", call->x);
}

static Register scale(const Evaluation *call) {
    Decoder *decoder = call->decoder;
    Scalar type = type_of_value(decoder, operand(decoder, 5));
    Register exponent = compute1(decoder, register_is_wide(call->x) ? S_TO_F64 : S_TO_F32,
                                 widened(decoder, 6, call->index, true));
    Register result = apply(call, LDEXP, call->x, exponent);
    Register rounded = widen(decoder, narrow(decoder, result, type), type, false);
    Register overflows = apply(call, XOR, apply(call, IS_INF, rounded, 0), apply(call, IS_INF, call->x, 0));
    Register is_too_large = apply(call, FLESS, real(call, type == SCALAR_F64 ? 1024 : 128), exponent);
    return unless(call, result, apply(call, OR, overflows, is_too_large),
                  "ldexp with the exponent %s, which overflows", exponent);
}

static const Function functions[] = {
    {GLSLstd450Round, .name = ROUND_EVEN},
    {GLSLstd450RoundEven, .name = ROUND_EVEN},
    {GLSLstd450Trunc, .name = TRUNC},
    {GLSLstd450FAbs, .name = FABS},
    {GLSLstd450SAbs, .name = SABS},
    {GLSLstd450FSign, .name = FSIGN},
    {GLSLstd450SSign, SMAX, .lower = integer_sign},
    {GLSLstd450Floor, .name = FLOOR},
    {GLSLstd450Ceil, .name = CEIL},
    {GLSLstd450Fract, FLOOR, .lower = fract},
    {GLSLstd450Radians, FMUL, .lower = radians},
    {GLSLstd450Degrees, FMUL, .lower = degrees},
    {GLSLstd450Sin, .name = SIN},
    {GLSLstd450Cos, .name = COS},
    {GLSLstd450Tan, .name = TAN},
    {GLSLstd450Asin, ASIN, within_domain, "asin(%s)", -1, 1, false},
    {GLSLstd450Acos, ACOS, within_domain, "acos(%s)", -1, 1, false},
    {GLSLstd450Atan, .name = ATAN},
    {GLSLstd450Sinh, .name = SINH},
    {GLSLstd450Cosh, .name = COSH},
    {GLSLstd450Tanh, .name = TANH},
    {GLSLstd450Asinh, .name = ASINH},
    {GLSLstd450Acosh, ACOSH, within_domain, "acosh(%s)", 1, INFINITY, false},
    {GLSLstd450Atanh, ATANH, within_domain, "atanh(%s)", -1, 1, true},
    {GLSLstd450Atan2, ATAN2, .lower = angle},
    {GLSLstd450Pow, POW, power, "pow of the negative %s", 0, INFINITY, false},
    {GLSLstd450Exp, .name = EXP},
    {GLSLstd450Log, LOG, within_domain, "log(%s)", 0, INFINITY, true},
    {GLSLstd450Exp2, .name = EXP2},
    {GLSLstd450Log2, LOG2, within_domain, "log2(%s)", 0, INFINITY, true},
    {GLSLstd450Sqrt, SQRT, within_domain, "sqrt(%s)", 0, INFINITY, false},
    {GLSLstd450InverseSqrt, SQRT, inverse_sqrt, "inversesqrt(%s)", 0, INFINITY, true},
    {GLSLstd450FMin, FMIN, extreme, .cause = "min of a NaN"},
    {GLSLstd450FMax, FMAX, extreme, .cause = "max of a NaN"},
    {GLSLstd450NMin, .name = FMIN},
    {GLSLstd450NMax, .name = FMAX},
    {GLSLstd450UMin, .name = UMIN},
    {GLSLstd450UMax, .name = UMAX},
    {GLSLstd450SMin, .name = SMIN},
    {GLSLstd450SMax, .name = SMAX},
    {GLSLstd450FClamp, FMAX, clamp, .cause = "clamp of a NaN"},
    {GLSLstd450NClamp, FMAX, .lower = clamp},
    {GLSLstd450UClamp, UMAX, .lower = clamp},
    {GLSLstd450SClamp, SMAX, .lower = clamp},
    {GLSLstd450FMix, FMUL, .lower = mix},
    {GLSLstd450Step, FLESS, .lower = step},
    {GLSLstd450SmoothStep, FMUL, .lower = smooth_step},
    {GLSLstd450Fma, .name = FMA},
    {GLSLstd450Ldexp, LDEXP, .lower = scale},
    {GLSLstd450FindILsb, .name = FIND_LSB},
    {GLSLstd450FindUMsb, .name = FIND_MSB},
    {GLSLstd450FindSMsb, SABS, .lower = signed_msb},
};

static Evaluation call_of(Decoder *decoder, const Function *function, uint32_t index) {
    bool is_signed = function && (function->name == SABS || function->name == SMIN || function->name == SMAX);
    Register arguments[3] = {0};
    for (uint32_t position = 5; position < MIN(word_count(decoder->instruction), function ? 8U : 6U);
         position++)
        arguments[position - 5] = widened(decoder, position, index, is_signed);
    return (Evaluation){decoder, function, arguments[0], arguments[1], arguments[2], index};
}

// The two parts that modf or frexp makes of one component.
static void split(const Evaluation *call, bool is_modf, Register parts[2]) {
    Register is_infinite = apply(call, IS_INF, call->x, 0);
    if (is_modf) {
        parts[1] = apply(call, TRUNC, call->x, 0);
        Register size = apply(call, FABS, apply(call, FSUB, call->x, parts[1]), 0);
        Register sign = apply(call, XOR, call->x, apply(call, FABS, call->x, 0));
        parts[0] = apply(call, OR, choose(call->decoder, is_infinite, real(call, 0), size), sign);
        return;
    }
    Register is_special = apply(call, OR, is_infinite, apply(call, IS_NAN, call->x, 0));
    parts[0] = unless(call, apply(call, FREXP_SIGNIFICAND, call->x, 0), is_special, "frexp(%s)", call->x);
    parts[1] = unless(call, apply(call, FREXP_EXPONENT, call->x, 0), is_special, "frexp(%s)", call->x);
}

// The second part is a member of the result, or is stored through a pointer.
static void split_each(Decoder *decoder, bool is_modf, bool gives_struct) {
    Value *result = new_result(decoder);
    uint32_t count = operand(decoder, 5)->count;
    Value second = gives_struct ? (Value){0, result->count - count, result->scalars + count, NULL}
                                : new_value(decoder, pointer_of(decoder, operand(decoder, 6)).type_id);
    require(decoder, count <= result->count && second.count == count);
    Scalar type = gives_struct ? type_place(type_of(decoder, result->type, false), count).leaf.scalar
                               : type_of_value(decoder, &second);
    for (uint32_t index = 0; index < count; index++) {
        Evaluation call = call_of(decoder, NULL, index);
        Register parts[2];
        split(&call, is_modf, parts);
        result->scalars[index] = narrow(decoder, parts[0], type_of_value(decoder, result));
        second.scalars[index] = narrow(decoder, parts[1], type);
    }
    if (!gives_struct)
        store_through(decoder, operand(decoder, 6), &second);
}

bool decode_glsl_function(Decoder *decoder, uint32_t number) {
    bool is_modf = number == GLSLstd450Modf || number == GLSLstd450ModfStruct;
    if (is_modf || number == GLSLstd450Frexp || number == GLSLstd450FrexpStruct) {
        split_each(decoder, is_modf, number == GLSLstd450ModfStruct || number == GLSLstd450FrexpStruct);
        return true;
    }
    const Function *function = functions;
    while (function < functions + COUNT_OF(functions) && function->number != number)
        function++;
    if (function == functions + COUNT_OF(functions))
        return false;
    Value *result = new_result(decoder);
    for (uint32_t index = 0; index < result->count; index++) {
        Evaluation call = call_of(decoder, function, index);
        result->scalars[index] = narrow(decoder, function->lower ? function->lower(&call) : plain(&call),
                                        type_of_value(decoder, result));
    }
    return true;
}
