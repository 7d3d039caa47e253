// The tree that the parser builds, and the operations in it. Nothing changes either, so threads may share
// them.
#pragma once

#include "vkrun/expr.h"

enum { MOST_OPERANDS = 3 };

// When an operation on doubles gives just what it gives on exact numbers.
typedef enum {
    DOUBLES_NEVER,
    DOUBLES_ALWAYS,     // its result is a float whatever it takes
    DOUBLES_WITH_FLOAT, // if any operand is a float
    DOUBLES_ARITHMETIC, // that, or if operands and result are small integers
    DOUBLES_PICKING,    // if the operands are all floats, or all small integers
    DOUBLES_COMPARING,  // unless an operand may be a large integer
    DOUBLES_QUOTIENT,   // for a small integer from 0 and one from 1
    DOUBLES_REMAINDER,  // likewise
    DOUBLES_MASKING,    // for small integers from 0
} OnDoubles;

typedef struct {
    const char *name;
    int precedence; // of a binary operator, tightest highest; 0 for prefix operators and functions
    size_t operands;
    // Both work on `count` lanes at once, and leave the results in place of the first operand.
    void (*apply)(Number *a, const Number *b, const Number *c, size_t count, Span span);
    void (*apply_to_doubles)(double *restrict a, const double *b, const double *c, size_t count);
    OnDoubles on_doubles;
} Operation;

// Both end with a null name. Among the binary operators, longer names come first.
extern const Operation binary_operators[], functions[];
// Null if there is none.
const Operation *operation_named(const Operation *table, const char *name, size_t operands);

typedef struct {
    const char *name, *operation;
    double start; // the result of no turns
} Reduction;
extern const Reduction reductions[];

typedef enum { NODE_NUMBER, NODE_REFERENCE, NODE_OPERATION, NODE_CHOICE, NODE_REDUCTION } NodeKind;

typedef struct Node {
    NodeKind kind;
    int depth;
    Span span;
    // A choice has its condition and both outcomes; a reduction has its count and its body.
    const struct Node *operands[MOST_OPERANDS];
    union {
        Number value;
        const Operation *operation;
        const Reference *reference;
        struct {
            const Reduction *reduction;
            const Reference *variable;
        };
    };
} Node;

// The property that NAME.property asks for, or -1.
int reference_property(const Reference *reference);
// A number or boolean as it is, else the tree that the string has, or a new one.
Expr expr_of_json(Arena *arena, const Json *json);

static inline bool number_is_true(Number number) {
    return real_of(number) != 0;
}
