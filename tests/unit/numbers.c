#include "unit.h"
#include "vkrun/expr.h"

#include <math.h>

static uint64_t stored_bits(const char *text, Scalar scalar) {
    Number number;
    uint64_t bits = 0;
    return !number_parse(text, strlen(text), scalar, &number) &&
                   leaf_store(leaf_of(scalar), number, (uint8_t *)&bits)
               ? bits
               : 0xBAD;
}

TEST(digits_are_rounded_once) {
    // Each lies just beside a midpoint, on which rounding to a double first would land.
    CHECK(stored_bits("1.00000005960464477539062500001", SCALAR_F32) == 0x3F800001);
    CHECK(stored_bits("1.000000059604644775390625", SCALAR_F32) == 0x3F800000);
    CHECK(stored_bits("1.00048828125000000000001", SCALAR_F16) == 0x3C01);
    CHECK(stored_bits("1.00146484374999999999999", SCALAR_F16) == 0x3C01);
    CHECK(stored_bits("1152921573326323713", SCALAR_F32) == 0x5D800001);
}

TEST(the_ends_of_each_range) {
    static const struct {
        const char *text;
        Scalar scalar;
        uint64_t bits;
    } rows[] = {{"65519", SCALAR_F16, 0x7BFF},
                {"65520", SCALAR_F16, 0xBAD},
                {"3e-8", SCALAR_F16, 1},
                {"2.9e-8", SCALAR_F16, 0},
                {"-128", SCALAR_I8, 0x80},
                {"-129", SCALAR_I8, 0xBAD},
                {"256", SCALAR_U8, 0xBAD},
                {"2", SCALAR_BOOL, 0xBAD},
                {"18446744073709551615", SCALAR_U64, UINT64_MAX},
                {"18446744073709551616", SCALAR_U64, 0xBAD},
                {"9007199254740993.0", SCALAR_I64, 9007199254740993},
                {"9007199254740993.5", SCALAR_I64, 0xBAD},
                {"1e999", SCALAR_F64, 0xBAD},
                {"1e-999", SCALAR_F64, 0},
                {"-0", SCALAR_F32, 0x80000000},
                {"-0", SCALAR_U32, 0},
                {"--1", SCALAR_I32, 0xBAD},
                {"1e", SCALAR_F32, 0xBAD},
                {"0x", SCALAR_U32, 0xBAD},
                {"", SCALAR_U32, 0xBAD}};
    for (size_t row = 0; row < COUNT_OF(rows); row++)
        CHECK_ROW(stored_bits(rows[row].text, rows[row].scalar) == rows[row].bits, rows[row].text);
}

TEST(every_half_float_has_the_value_that_ieee_gives_it) {
    for (uint32_t code = 0; code < 0x7C00; code++) {
        double expected =
            code < 0x400 ? ldexp(code, -24) : ldexp(0x400 + code % 0x400, (int)(code / 0x400) - 25);
        CHECK(real_of(leaf_load(leaf_of(SCALAR_F16), (const uint8_t *)&code)) == expected);
    }
}

TEST(a_signalling_nan_keeps_its_bits) {
    uint32_t bits = 0xFF800123;
    uint32_t again = 0;
    leaf_store(leaf_of(SCALAR_F32), leaf_load(leaf_of(SCALAR_F32), (const uint8_t *)&bits),
               (uint8_t *)&again);
    CHECK(again == bits);
}

typedef struct {
    const Json *expression;
    NumberText result;
} Evaluation;

static void evaluate_expression(void *context) {
    Evaluation *evaluation = context;
    evaluation->result = number_literal(evaluate(evaluation->expression, SCALAR_F64, NULL));
}

// Each with its value, or null if it is to be refused.
static const char *const expressions[][2] = {
    {"1 + 2 * 3 - 4", "3"},
    {"2 - 3 - 4", "-5"},
    {"7 / 2", "3.5"},
    {"8 / 2", "4"},
    {"-7 // 2", "-4"},
    {"-7 % 3", "-1"},
    {"mod(-7, 3)", "2"},
    {"1 << 2 + 1", "8"},
    {"6 & 3 == 3", "0"},
    {"1 | 2 ^ 3 & 4", "3"},
    {"1 < 2 == 1", "1"},
    {"0 || 2 && 3", "1"},
    {"!0 + ~0", "0"},
    {"0 ? 1 : 0 ? 2 : 3", "3"},
    {"0 && 1 / 0", "0"},
    {"1 ? 5 : 1 / 0", "5"},
    {"0xFFFFFFFFFFFFFFFF - 1", "18446744073709551614"},
    {"(1 << 63) * 5 >> 64", "2"},
    {"9007199254740993 > 9007199254740992.0", "1"},
    {"ceil_div(9, 4)", "3"},
    {"ceil_div(-9, 4)", "-2"},
    {"pow(3, 39)", "4052555153018976267"},
    {"pow(2, -1)", "0.5"},
    {"2 * 1.0", "2.0"},
    {"1.5f + 1u", "2.5"},
    {"1e2 + .5", "100.5"},
    {"floor(2.5)", "2"},
    {"roundEven(2.5)", "2"},
    {"max(nan, 1)", "nan"},
    {"clamp(5, 0, 3)", "3"},
    {"mix(2, 4, 0.25)", "2.5"},
    {"atan(1, 1) * 4 == pi", "1"},
    {"uint(-1)", "4294967295"},
    {"1.0 / 0", "inf"},
    {"abs(-inf)", "inf"},
    {"sum(k, 5, k * k)", "30"},
    {"sum(k, 4, sum(j, k, j + 1)) + product(k, 20, k + 1)", "2432902008176640010"},
    {"maximum(k, 7, k * (5 - k)) - minimum(k, 3, 0.5 - k)", "7.5"},
    {"sum(k, 0, 1 / k) + product(k, 0, 0)", "1"},
    {"maximum(k, 0, k)", "-inf"},
    {"findLSB(40) * 100 + findMSB(40) * 10 + findMSB(-1) + findLSB(0)", "348"},
    {"findMSB(-9)", "3"},
    {"floatBitsToInt(-2.0)", "-1073741824"},
    {"floatBitsToUint(1e39) == 0x7F800000", "1"},
    {"intBitsToFloat(-1073741824) + uintBitsToFloat(0x3F000000)", "-1.5"},
    {"packHalf2x16(1, -2) == 0xC0003C00", "1"},
    {"sum(k, -1, k)", NULL},
    {"sum(k, 1.5, k)", NULL},
    {"sum(k, 2, sum(k, 2, k))", NULL},
    {"sum(i, 2, i)", NULL},
    {"sum(k, 2, k) + k", NULL},
    {"sum(2, 3)", NULL},
    {"uintBitsToFloat(1 << 32)", NULL},
    {"1 / 0", NULL},
    {"1 % 0", NULL},
    {"1.5 & 1", NULL},
    {"1 << 200", NULL},
    {"(1 << 100) * (1 << 100)", NULL},
    {"1 +", NULL},
    {"(1", NULL},
    {"1 2", NULL},
    {"min(1)", NULL},
    {"010", NULL},
    {"", NULL},
};

TEST(expressions) {
    for (size_t row = 0; row < COUNT_OF(expressions); row++) {
        Evaluation evaluation = {json_string_of(arena, expressions[row][0], NOWHERE), {""}};
        Failure failure;
        bool evaluated = attempt(evaluate_expression, &evaluation, &failure);
        CHECK_ROW(expressions[row][1] ? same_string(evaluation.result.text, expressions[row][1]) : !evaluated,
                  expressions[row][0]);
    }
}

TEST(each_lane_of_a_formula_takes_its_own_branch) {
    enum { COUNT = 1000 };
    Number values[COUNT];
    formula_evaluate(
        formula_bind(arena, json_string_of(arena, "i % 3 && 600 // (i % 3) > 300 ? -i : i * i", NOWHERE),
                     SCALAR_F64, (IndexRange){5 + COUNT, 1}, NULL),
        5, COUNT, values);
    for (int64_t i = 5; i < 5 + COUNT; i++)
        CHECK(integer_of(values[i - 5]) == (i % 3 == 1 ? -i : i * i));
}
