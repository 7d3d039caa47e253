// Expressions: what a string means where a number may stand.
#pragma once

#include "vkrun/json.h"
#include "vkrun/type.h"

enum { EXPR_MAX_DEPTH = 256 };

typedef enum { ASK_VALUE, ASK_PROPERTY, ASK_CONTENTS, ASK_TEXT } Ask;

typedef struct {
    Ask ask;
    const char *name;
    const char *property; // of NAME.property
    bool has_axis;        // NAME[axis] on a limit, or NAME.shape[axis]
    uint64_t axis;
    Span span;
    Suggestion *suggestion; // if set, a scope only offers its names
} Query;

typedef struct {
    Number value;
    const char *text; // for ASK_TEXT
    const Type *type; // for ASK_CONTENTS
    const uint8_t *bytes;
} Answer;

// One level of names. `lookup` gives false for a name that is not its own.
typedef struct Scope {
    bool (*lookup)(void *context, const Query *query, Answer *answer);
    void *context;
    const struct Scope *outer;
    const char *holds; // what its names are, if a message should say so
} Scope;

// The value of a number, a boolean or an expression. `target` is the type that will receive it.
Number evaluate(const Json *json, Scalar target, const Scope *scope);
double evaluate_real(const Json *json, const Scope *scope);
// Refuses anything but a whole number from `lowest` to `highest`, calling it `what`.
uint64_t evaluate_whole(const Json *json, const char *what, uint64_t lowest, uint64_t highest,
                        const Scope *scope);
// The string with each ${EXPRESSION} replaced.
const char *interpolate(Arena *arena, const Json *string, const Scope *scope);
// As ${...} writes it: a float keeps its decimal point.
NumberText number_literal(Number number);

// A formula in `i`, which may read other resources.
typedef struct Formula Formula;
enum { FORMULA_LANES = 128 };
const Formula *formula_parse(Arena *arena, const Json *json, Scalar target, const Scope *scope);
bool formula_is_constant(const Formula *formula);
// The values for i = first, first + 1 and so on. Safe on several threads.
void formula_evaluate(const Formula *formula, uint64_t first, size_t count, Number *values);
