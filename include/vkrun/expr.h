// Expressions: what a string means where a number may stand. One is parsed once, into a tree that nothing
// changes afterwards, and a scope gives its names their values. Threads may share trees and formulas; a scope
// is asked only on the thread that evaluates or binds.
#pragma once

#include "vkrun/json.h"
#include "vkrun/layout.h"

enum { EXPR_MAX_DEPTH = 256, EXPR_MAX_LENGTH = 4096, EXPR_MAX_AXES = 16 };

// ---- Trees

// A number, a boolean or an expression, as a job wrote it.
typedef struct Expr {
    Span span;
    const char *key; // under which it stands, or null
    JsonKind written_as;
    const char *text; // with no terminator
    size_t length;
    const struct Node *root; // null for digits alone, which are rounded once, to the type that receives them
    bool has_reduction;
} Expr;

// Refuses any other kind of value. Null gives null.
const Expr *expr_parse(Arena *arena, const Json *json);

// `.member` or `[index]`; a[r, c] has two.
typedef struct {
    const char *member;
    const Expr *index;
    Span span;
    bool follows_comma;
} Selector;

typedef struct {
    const char *name; // null where a path starts with a selector
    Span span;
    LIST(Selector) selectors;
} Reference;

// Like expr_parse, but a string may also be a path with no name, such as "[3].pos".
const Expr *expr_parse_path(Arena *arena, const Json *json);
// Null unless the whole expression is one name or path.
const Reference *expr_as_reference(const Expr *expr);
// The type that a path walks. Its first indices follow the shape if commas part them, or if nothing else
// could take them; else the first one counts elements.
const Type *path_type(Arena *arena, const Layout *layout, const Reference *path);
// The position of the struct's member, or the vector's component, that a selector names; refuses any other.
uint64_t selector_child(Arena *arena, const Selector *selector, const Type *type);

// A string with ${EXPRESSION} in it: each piece of text is followed by an expression, but for the last.
typedef struct {
    const char *text;
    const Expr *value;
} TemplatePiece;
typedef struct {
    Span span;
    const char *text; // as written
    LIST(TemplatePiece) pieces;
} Template;
// Null gives null.
const Template *template_parse(Arena *arena, const Json *string);

// ---- What a value depends on

typedef enum {
    PROPERTY_COUNT,
    PROPERTY_BYTES,
    PROPERTY_ADDRESS,
    PROPERTY_WIDTH,
    PROPERTY_HEIGHT,
    PROPERTY_DEPTH,
    PROPERTY_LAYERS,
    PROPERTY_SHAPE,
} ResourceProperty;
extern const char *const resource_property_names[];

typedef enum { ON_VALUE, ON_SIZE, ON_ADDRESS, ON_CONTENTS } DependencyKind;
typedef struct {
    DependencyKind kind;
    const char *name;
    Span span;
} Dependency;
// A name may be listed several times.
typedef LIST(Dependency) Dependencies;

// Each of these adds to `found`, and takes null.
void expr_dependencies(Arena *arena, const Expr *expr, Dependencies *found);
void template_dependencies(Arena *arena, const Template *template, Dependencies *found);
// Of the expressions among the values of `data`, `fill`, `random`, push constants or a JSON file.
void values_dependencies(Arena *arena, const Json *values, Dependencies *found);
// Such values, with the tree of each expression beside its text. Long lists stay text, to be read as they are
// stored.
const Json *values_parse(Arena *arena, const Json *values);
bool depends_on_value(const Dependencies *dependencies, const char *name);

// ---- Names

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

// Along it, the index goes up once in `stride` scalars, and starts again at `length`.
typedef struct {
    const char *name;
    uint64_t stride, length;
    uint64_t offset; // the scalars that come before the one where `i` is 0
} NamedAxis;

typedef struct {
    Number value;
    const NamedAxis *axis; // for ASK_VALUE, in place of a value
    const char *text;      // for ASK_TEXT
    const Layout *layout;  // for ASK_CONTENTS
    const uint8_t *bytes;
} Answer;

// One level of names. `lookup` gives false for a name that is not its own.
typedef struct Scope {
    bool (*lookup)(const void *context, const Query *query, Answer *answer);
    const void *context;
    const struct Scope *outer;
    const char *holds; // what its names are, if a message should say so
} Scope;
bool scope_ask(const Scope *scope, const Query *query, Answer *answer);

// ---- Values

// `target` is the type that will receive it.
Number expr_value(const Expr *expr, Scalar target, const Scope *scope);
double expr_real(const Expr *expr, const Scope *scope);
// The position of the child that a selector names, by member or by an index that is constant.
uint64_t selected_child(Arena *arena, const Selector *selector, const Type *type, const Scope *scope);
// Refuses anything but a whole number from `lowest` to `highest`, calling it `what`.
uint64_t expr_whole(const Expr *expr, const char *what, uint64_t lowest, uint64_t highest,
                    const Scope *scope);
// The same for one value among others in JSON.
Number evaluate(const Json *json, Scalar target, const Scope *scope);
double evaluate_real(const Json *json, const Scope *scope);
uint64_t evaluate_whole(const Json *json, const char *what, uint64_t lowest, uint64_t highest,
                        const Scope *scope);

const char *template_text(Arena *arena, const Template *template, const Scope *scope);
// As ${...} writes it: a float keeps its decimal point.
NumberText number_literal(Number number);

// ---- Formulas

// An expression in `i` and the axes, with all its other names resolved. It may read resources.
typedef struct Formula Formula;
typedef struct {
    uint64_t end;     // `i` is below it
    uint64_t scalars; // that each value of `i` stands for
} IndexRange;
enum { FORMULA_LANES = 128 };
const Formula *formula_bind(Arena *arena, const Json *json, Scalar target, IndexRange range,
                            const Scope *scope);
bool formula_is_constant(const Formula *formula);
// About how many operations one value takes.
uint64_t formula_cost(const Formula *formula);
// The values for i = first, first + 1 and so on.
void formula_evaluate(const Formula *formula, uint64_t first, size_t count, Number *values);
