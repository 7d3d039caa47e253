// A tree whose names are resolved and whose constants are folded, and the lanes that it is evaluated over.
// Threads may share terms and their caches; a binder, lanes and blocks belong to one.
#pragma once

#include "tree.h"

#include <stdatomic.h>

// `i` comes first, then the axes, then the variable of each reduction by its nesting.
enum { VARIABLE_I, FIRST_AXIS, FIRST_REDUCED = FIRST_AXIS + EXPR_MAX_AXES, VARIABLES = 32 };
// A bit for each.
typedef uint32_t Variables;

// What is known of a term's values. Doubles hold the first two kinds exactly, and are several times faster
// than Numbers.
typedef enum { DOMAIN_FLOAT, DOMAIN_SMALL_INTEGER, DOMAIN_ANY } Domain;
#define SMALL_INTEGER_LIMIT 0x1p52

typedef struct Term Term;

typedef struct {
    const Term *index;
    uint64_t length;
    double stride; // in the unit of the load
} Subscript;

// One scalar of a resource.
typedef struct {
    const Reference *reference;
    const Type *type;
    const uint8_t *bytes;
    LIST(Subscript) subscripts;
    bool counts_scalars; // x[k], whose leaf may differ with k; all others count bytes
    uint64_t start;
    Leaf leaf;
} Load;

// A reduction's result for one key. Threads share it without a lock: `version` is odd while one writes, and a
// reader that sees it change takes the entry for absent.
typedef struct {
    _Atomic uint64_t version, key, bits, high;
} CacheEntry;

// The results of a reduction that does not depend on all the variables around it, by those that it does.
typedef struct {
    uint64_t strides[VARIABLES]; // of the key
    CacheEntry *entries;
    uint64_t size;
} Cache;

typedef enum {
    TERM_CONSTANT,
    TERM_VARIABLE,
    TERM_OPERATION,
    TERM_CHOICE,
    TERM_LOAD,
    TERM_REDUCTION
} TermKind;

struct Term {
    TermKind kind;
    Domain domain;
    double low, high;    // of a small integer
    Variables variables; // that it depends on
    Variables scattered; // those that make a load in it jump through memory
    int depth;
    int variable; // that it is, or that it reduces
    uint64_t cost;
    Span span;
    Number value; // of a constant; what a reduction starts with
    const Operation *operation;
    const Term *operands[MOST_OPERANDS]; // as in a Node
    const Load *load;
    Cache *cache;
};

struct Formula {
    Term root;
    size_t axis_count;
    NamedAxis axes[EXPR_MAX_AXES]; // with strides in values of `i`
};

// The variables' values in up to FORMULA_LANES evaluations at once.
typedef struct {
    size_t count;
    const uint8_t *chosen; // the position of each lane's values; null if they are the first `count`
    Variables varying;     // each of the others has one value for all
    const double **values; // by variable
} Lanes;

static inline double lane_variable(const Lanes *lanes, int variable, size_t lane) {
    size_t position = lanes->chosen ? lanes->chosen[lane] : lane;
    return lanes->values[variable][lanes->varying >> variable & 1 ? position : 0];
}

// A value for each lane, in one of the two forms.
typedef union {
    double doubles[FORMULA_LANES];
    Number numbers[FORMULA_LANES];
} Block;
typedef enum { AS_DOUBLES, AS_NUMBERS } Form;

static inline Form form_of(const Term *term) {
    return term->domain == DOMAIN_ANY ? AS_NUMBERS : AS_DOUBLES;
}

// ---- Binding

typedef struct {
    Arena *arena; // null where no term can be left over
    const Scope *scope;
    Formula *formula; // null where `i`, axes and contents have no meaning
    IndexRange range;
    int unreached;  // inside an outcome that its condition rules out, where 1 / 0 is no mistake
    int reductions; // around the node in hand
    const char *names[VARIABLES];
    uint64_t lengths[VARIABLES];
} Binder;

// The value of an expression outside a formula.
Number fold(Arena *scratch, const Expr *expr, Scalar target, const Scope *scope);
Term bind_node(Binder *binder, const Node *node);
// Moves `operand` to the arena, and makes `term` depend on what it does.
const Term *adopt(Binder *binder, Term *term, const Term *operand);
Answer ask_or_refuse(const Binder *binder, Query query);
Term bind_load(Binder *binder, const Reference *reference);
Term bind_reduction(Binder *binder, const Node *node);

// ---- Evaluating

void evaluate_term(const Term *term, const Lanes *lanes, Form form, Block *values);
void evaluate_load(const Term *term, const Lanes *lanes, Form form, Block *values);
// In the term's own form.
void evaluate_reduction(const Term *term, const Lanes *lanes, Block *values);
// Those lanes whose positions are in `picked`, which it overwrites and refers to.
Lanes lanes_picked(const Lanes *lanes, uint8_t *picked, size_t count);
