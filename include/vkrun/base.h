// The macros and the arithmetic on sizes that every folder uses.
#pragma once

#include <assert.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof(__typeof__(*(array))))
// Each argument is evaluated once. The counter keeps the names of nested uses apart.
#define MIN(a, b) PICK(a, <, b, __COUNTER__)
#define MAX(a, b) PICK(a, >, b, __COUNTER__)
#define PICK(a, order, b, counter) PICK_AS(a, order, b, counter)
#define PICK_AS(a, order, b, counter)                                                                        \
    __extension__({                                                                                          \
        __typeof__(1 ? (a) : (b)) left##counter = (a), right##counter = (b);                                 \
        left##counter order right##counter ? left##counter : right##counter;                                 \
    })
#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))
#define KIB ((uint64_t)1 << 10)
#define MIB ((uint64_t)1 << 20)

static inline uint64_t ceil_div(uint64_t value, uint64_t divisor) {
    assert(divisor);
    return value / divisor + (value % divisor != 0);
}

static inline uint64_t round_up(uint64_t value, uint64_t multiple) {
    return ceil_div(value, multiple) * multiple;
}

// Sizes stick at the largest value instead of wrapping, so one check against a limit catches overflow too.
static inline uint64_t saturating_mul(uint64_t a, uint64_t b) {
    uint64_t product = 0;
    return __builtin_mul_overflow(a, b, &product) ? UINT64_MAX : product;
}

static inline uint64_t saturating_add(uint64_t a, uint64_t b) {
    return a + b < a ? UINT64_MAX : a + b;
}
