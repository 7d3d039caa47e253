// Corrections of HLSL's intrinsics and methods.
#include "hlsl.h"

#define REFUSED "vkrun_refuses_"
#define ARGUMENTS "vkrun_argument(a), vkrun_argument(b)"
#define HELD "static uint4 vkrun_held;"
#define STORE(n, part)                                                                                       \
    {                                                                                                        \
        "Store" n, "(a, b)", "Store" n "(vkrun_hold" n "(a, b), vkrun_held." part ")",                       \
            "uint vkrun_hold" n "(uint a, uint" n " b) { vkrun_held." part " = b; return a; }",              \
            .condition = AS_METHOD                                                                           \
    }

typedef enum { ALWAYS, AS_METHOD, WITH_DOUBLES, UNLESS_SUMMED } Condition;

typedef struct {
    const char *name, *parameters;
    const char *replacement; // null for a call of the helper
    const char *helper;      // a pattern for add_overloads
    Condition condition;
    const char *advice; // for one that is refused
} Intrinsic;

// The first row that applies counts.
static const Intrinsic intrinsics[] = {
    // glslang folds fmod of constants with the wrong sign.
    {"fmod", "(a, b)", .replacement = "fmod((a) * " ONE ", b)"},
    // For these two it gives instructions that do not take such operands.
    {"ldexp", "(a, b)", .replacement = "((a) * exp2(b))"},
    {"mad", "(a, b, c)", .replacement = "((a) * (b) + (c))"},
    // It multiplies by the exponent.
    {"lit", .helper = "float4 vkrun_lit(float a, float b, float c) "
                      "{ return float4(1, max(a, 0), min(a, b) < 0 ? 0 : pow(b, c), 1); }"},
    // It gives these the type of their argument, and takes an unsigned one for sign as signed.
    {"sign", .helper = "int# vkrun_sign($# a) { return (int#)(a > 0) - (int#)(a < 0); }"},
    {"countbits", "(a)", .replacement = "(countbits(a) | 0u)"},
    {"reversebits", "(a)", .replacement = "(reversebits(a) | 0u)"},
    // It folds these wrongly, and makes invalid code for a scalar.
    {"all", .helper = "bool vkrun_all($# a) { return (bool)a.x` && (bool)a.?`; }"},
    {"any", .helper = "bool vkrun_any($# a) { return (bool)a.x` || (bool)a.?`; }"},
    // It evaluates an argument of these more than once.
    {"dst", .helper = "float4 vkrun_dst(float4 a, float4 b) { return dst(a, b); }"},
    {"sincos", .helper = "void vkrun_sincos(float# a, out float# b, out float# c) { sincos(a, b, c); }"},
    {"f16tof32", .helper = "float# vkrun_f16tof32(uint# a) { return f16tof32(a); }"},
    {"f32tof16", .helper = "uint# vkrun_f32tof16(float# a) { return f32tof16(a); }"},
    STORE("2", "xy"),
    STORE("3", "xyz"),
    STORE("4", "xyzw"),
    // It has these for fewer types than it should, and converts the others.
    {"dot", "(a, b)", "dot(" ARGUMENTS ")", .condition = UNLESS_SUMMED},
    {"dot", "(a, b)", "vkrun_sum((a) * (b))", .helper = "$ vkrun_sum($# a) { return a.x` + a.?`; }"},
    {"mul", "(a, b)", .replacement = "mul(" ARGUMENTS ")"},
    {"min", "(a, b)", "min(" ARGUMENTS ")", .condition = WITH_DOUBLES},
    {"max", "(a, b)", "max(" ARGUMENTS ")", .condition = WITH_DOUBLES},
    {"clamp", "(a, b, c)", "clamp(" ARGUMENTS ", vkrun_argument(c))", .condition = WITH_DOUBLES},
    {"saturate", "(a)", "saturate(vkrun_argument(a))", .condition = WITH_DOUBLES},
    // It drops these, or crashes.
    {"InterlockedCompareStore", "(a, b, c)", .advice = "; use InterlockedCompareExchange"},
    {"msad4", "(a, b, c)", .advice = ""},
    {"noise", "(a)", .advice = ""},
    {"abort", "()", .advice = ""},
};

static bool is_first_use(Rewrite *rewrite, const char *name) {
    bool is_first = !map_find(&rewrite->defined, name);
    map_set(rewrite->arena, &rewrite->defined, name, rewrite);
    return is_first;
}

static void define(Rewrite *rewrite, const Intrinsic *intrinsic, const char *name) {
    Arena *arena = rewrite->arena;
    const char *replacement =
        intrinsic->advice ? arena_printf(arena, REFUSED "%s", intrinsic->name) : intrinsic->replacement;
    if (replacement)
        *APPEND(arena, rewrite->macros) =
            (Define){arena_printf(arena, "%s%s", name, intrinsic->parameters), replacement};
    if (replacement && strstr(replacement, "vkrun_argument") && is_first_use(rewrite, "vkrun_argument"))
        add_argument_overloads(rewrite->helpers);
    if (intrinsic->condition == AS_METHOD && is_first_use(rewrite, HELD))
        text_add(rewrite->helpers, HELD);
    if (intrinsic->helper)
        add_overloads(rewrite->helpers, intrinsic->helper);
}

static bool applies(const Rewrite *rewrite, const Intrinsic *intrinsic, const Token *name) {
    switch (intrinsic->condition) {
    case AS_METHOD: return token_is(name[-1], ".");
    case WITH_DOUBLES: return rewrite->has_doubles && *name->contents;
    case UNLESS_SUMMED: return !rewrite->sums_dot;
    default: return true;
    }
}

// How many integers an expression has, if a call, constructor or variable among its operands tells; else 0.
static int place_size(const Rewrite *rewrite, const Token *first, const Token *last) {
    for (const Token *at = first; at <= last; at = (at->partner ? at->partner : at) + 1) {
        const Token *function = map_get(&rewrite->own_functions, at->start, at->length);
        const Token *declared = function ? function : at->declaration;
        Token type = declared ? declared[-1] : *at;
        const Token *end = token_is(at[1], "(") && at[1].partner ? at[1].partner : at;
        if (token_is_one_of(type, "int2 int3 int4 uint2 uint3 uint4") && !token_is(at[-1], ".") &&
            !token_is_one_of(end[1], ". ["))
            return type.start[type.length - 1] - '0';
    }
    return 0;
}

// glslang evaluates a texel's place once for its coordinates and once for its level. So that is done first.
static void correct_load(Rewrite *rewrite, Token *name) {
    Arena *arena = rewrite->arena;
    Token *texture = variable_start(name - 2);
    Token *end = expression_end(name + 2);
    int size = place_size(rewrite, name + 2, end);
    if (!texture || !size || !may_have_effect(rewrite, name + 2, end))
        return;
    if (is_first_use(rewrite, HELD))
        text_add(rewrite->helpers, HELD);
    const char *held = arena_printf(arena, "vkrun_held.%.*s", size, "xyzw");
    add_suffix(arena, name[1].partner, ")");
    add_suffix(arena, end,
               arena_printf(arena, ", %s((int%d)%s", tokens_text(arena, texture, name), size, held));
    for (Token *at = texture; at <= name; at++)
        at->replacement = at->suffix = "";
    name[1].suffix = arena_printf(arena, "%s = ", held);
}

// Of a ByteAddressBuffer, these take unsigned values, and glslang does not convert others.
static void correct_atomic(Rewrite *rewrite, Token *name) {
    Token *comma = expression_end(name + 2) + 1;
    for (int values = 1 + token_is(*name, "InterlockedCompareExchange"); values && token_is(*comma, ",");
         values--) {
        add_suffix(rewrite->arena, comma, "(uint)(");
        comma = expression_end(comma + 1) + 1;
        add_suffix(rewrite->arena, comma - 1, ")");
    }
}

static void correct_method(Rewrite *rewrite, Token *name) {
    if (token_is(*name, "Load"))
        correct_load(rewrite, name);
    else if (token_is_one_of(*name, "InterlockedAdd InterlockedAnd InterlockedOr InterlockedXor "
                                    "InterlockedExchange InterlockedCompareExchange"))
        correct_atomic(rewrite, name);
}

void correct_call(Rewrite *rewrite, Token *name) {
    if (!name[1].partner || map_get(&rewrite->own_functions, name->start, name->length))
        return;
    if (token_is(name[-1], "."))
        correct_method(rewrite, name);
    for (const Intrinsic *row = intrinsics; row < intrinsics + COUNT_OF(intrinsics); row++) {
        if (!token_is(*name, row->name) || !applies(rewrite, row, name))
            continue;
        name->replacement = arena_printf(rewrite->arena, "vkrun_%s", row->name);
        if (is_first_use(rewrite, name->replacement))
            define(rewrite, row, name->replacement);
        return;
    }
}

const char *hlsl_explain(Arena *arena, const char *message) {
    const char *marker = strstr(message, REFUSED);
    for (const Intrinsic *row = intrinsics; marker && row < intrinsics + COUNT_OF(intrinsics); row++)
        if (row->advice && starts_with(marker + strlen(REFUSED), row->name))
            return arena_printf(arena, "'%s' : glslang's HLSL does not compute this intrinsic%s", row->name,
                                row->advice);
    return message;
}
