// What the expression parser, its operations and its evaluator share.
#pragma once

#include "vkrun/expr.h"

enum { MOST_OPERANDS = 3 };

typedef struct {
    const char *name;
    int precedence; // of a binary operator, tightest highest; 0 for prefix operators and functions
    size_t operands;
    // Works on `count` lanes at once, and leaves the results in place of the first operand.
    void (*apply)(Number *a, const Number *b, const Number *c, size_t count, Span span);
} Operation;

// Both end with a null name. Among the binary operators, longer names come first.
extern const Operation binary_operators[], functions[];

typedef enum { NODE_CONSTANT, NODE_INDEX, NODE_OPERATION, NODE_CHOICE, NODE_SCALAR } NodeKind;

struct Formula {
    NodeKind kind;
    int depth;
    Span span;
    Number value; // of a constant
    const Operation *operation;
    const Formula *operands[MOST_OPERANDS]; // a choice has its condition, then both outcomes
    const char *name;                       // these three are the resource whose scalar is read
    const Type *type;
    const uint8_t *bytes;
};

static inline bool number_is_true(Number number) {
    return real_of(number) != 0;
}
