// Resolves a tree's names in a scope, and computes on the way all that depends on no variable.
#include "formula.h"

#include <math.h>

static Term constant(Number value) {
    double real = real_of(value);
    Domain whole = fabs(real) < SMALL_INTEGER_LIMIT ? DOMAIN_SMALL_INTEGER : DOMAIN_ANY;
    return (Term){.kind = TERM_CONSTANT,
                  .domain = number_is_real(value) ? DOMAIN_FLOAT : whole,
                  .low = real,
                  .high = real,
                  .value = value};
}

static Term variable_term(const Binder *binder, int variable) {
    return (Term){.kind = TERM_VARIABLE,
                  .domain = DOMAIN_SMALL_INTEGER,
                  .high = (double)(MAX(binder->lengths[variable], 1) - 1),
                  .variables = 1U << variable,
                  .variable = variable};
}

const Term *adopt(Binder *binder, Term *term, const Term *operand) {
    term->variables |= operand->variables;
    term->scattered |= operand->scattered;
    term->cost = saturating_add(term->cost, saturating_add(operand->cost, 1));
    term->depth = MAX(term->depth, operand->depth + 1);
    if (term->depth > EXPR_MAX_DEPTH)
        refuse(term->span, "the expression is nested deeper than the limit of %d", EXPR_MAX_DEPTH);
    return arena_copy(binder->arena, operand, sizeof *operand);
}

// The operations that take this way are monotonic in each operand, so their extremes lie at the corners.
static Domain bound_by_corners(Term *term) {
    size_t operands = term->operation->operands;
    size_t corners = (size_t)1 << operands;
    double values[MOST_OPERANDS][1 << MOST_OPERANDS] = {0};
    for (size_t operand = 0; operand < operands; operand++)
        for (size_t corner = 0; corner < corners; corner++)
            values[operand][corner] =
                corner >> operand & 1 ? term->operands[operand]->high : term->operands[operand]->low;
    term->operation->apply_to_doubles(values[0], values[1], values[2], corners);
    term->low = term->high = values[0][0];
    for (size_t corner = 1; corner < corners; corner++) {
        term->low = MIN(term->low, values[0][corner]);
        term->high = MAX(term->high, values[0][corner]);
    }
    return MAX(-term->low, term->high) < SMALL_INTEGER_LIMIT ? DOMAIN_SMALL_INTEGER : DOMAIN_ANY;
}

static Domain domain_of_operation(Term *term) {
    size_t operands = term->operation->operands;
    size_t counts[DOMAIN_ANY + 1] = {0};
    for (size_t index = 0; index < operands; index++)
        counts[term->operands[index]->domain]++;
    bool all_small = counts[DOMAIN_SMALL_INTEGER] == operands;
    bool divides_plainly =
        all_small && operands == 2 && term->operands[0]->low >= 0 && term->operands[1]->low >= 1;
    switch (term->operation->on_doubles) {
    case DOUBLES_ALWAYS: return DOMAIN_FLOAT;
    case DOUBLES_WITH_FLOAT: return counts[DOMAIN_FLOAT] ? DOMAIN_FLOAT : DOMAIN_ANY;
    case DOUBLES_ARITHMETIC:
        if (all_small)
            return bound_by_corners(term);
        return counts[DOMAIN_FLOAT] ? DOMAIN_FLOAT : DOMAIN_ANY;
    case DOUBLES_PICKING:
        if (all_small)
            return bound_by_corners(term);
        return counts[DOMAIN_FLOAT] == operands ? DOMAIN_FLOAT : DOMAIN_ANY;
    case DOUBLES_COMPARING: term->high = 1; return counts[DOMAIN_ANY] ? DOMAIN_ANY : DOMAIN_SMALL_INTEGER;
    case DOUBLES_QUOTIENT: return divides_plainly ? bound_by_corners(term) : DOMAIN_ANY;
    case DOUBLES_REMAINDER:
        term->high = divides_plainly ? term->operands[1]->high - 1 : 0;
        return divides_plainly ? DOMAIN_SMALL_INTEGER : DOMAIN_ANY;
    case DOUBLES_MASKING:
        term->high = term->operands[0]->high;
        return all_small && operands == 2 && term->operands[0]->low >= 0 && term->operands[1]->low >= 0
                   ? DOMAIN_SMALL_INTEGER
                   : DOMAIN_ANY;
    default: return DOMAIN_ANY;
    }
}

static Term bind_operation(Binder *binder, const Node *node) {
    const Operation *operation = node->operation;
    Term operands[MOST_OPERANDS];
    Number values[MOST_OPERANDS] = {0};
    bool is_constant = true;
    for (size_t index = 0; index < operation->operands; index++) {
        operands[index] = bind_node(binder, node->operands[index]);
        values[index] = operands[index].value;
        is_constant &= operands[index].kind == TERM_CONSTANT;
    }
    if (is_constant && !binder->unreached)
        operation->apply(&values[0], &values[1], &values[2], 1, node->span);
    if (is_constant)
        return constant(values[0]);
    Term term = {.kind = TERM_OPERATION, .span = node->span, .operation = operation};
    for (size_t index = 0; index < operation->operands; index++)
        term.operands[index] = adopt(binder, &term, &operands[index]);
    term.domain = domain_of_operation(&term);
    return term;
}

// An outcome that is ruled out is bound too, so that a misspelt name in it does not hide.
static Term bind_choice(Binder *binder, const Node *node) {
    Term operands[MOST_OPERANDS] = {bind_node(binder, node->operands[0])};
    bool is_settled = operands[0].kind == TERM_CONSTANT;
    size_t taken = number_is_true(operands[0].value) ? 1 : 2;
    for (size_t outcome = 1; outcome <= 2; outcome++) {
        binder->unreached += is_settled && outcome != taken;
        operands[outcome] = bind_node(binder, node->operands[outcome]);
        binder->unreached -= is_settled && outcome != taken;
    }
    if (is_settled)
        return operands[taken];
    Term term = {.kind = TERM_CHOICE,
                 .domain = operands[1].domain == operands[2].domain ? operands[1].domain : DOMAIN_ANY,
                 .low = MIN(operands[1].low, operands[2].low),
                 .high = MAX(operands[1].high, operands[2].high),
                 .span = node->operands[0]->span};
    for (size_t index = 0; index < MOST_OPERANDS; index++)
        term.operands[index] = adopt(binder, &term, &operands[index]);
    return term;
}

bool scope_ask(const Scope *scope, const Query *query, Answer *answer) {
    for (; scope; scope = scope->outer)
        if (scope->lookup(scope->context, query, answer))
            return true;
    return false;
}

static bool builtin_constant(const Query *query, Number *value) {
    static const double reals[] = {M_PI, NAN, NAN, INFINITY, INFINITY};
    int index = query->ask == ASK_VALUE && !query->has_axis
                    ? word_index(WORDS("false", "true", "pi", "nan", "NaN", "inf", "Infinity"), query->name)
                    : -1;
    if (index >= 0)
        *value = index < 2 ? number_integer(index) : number_real(reals[index - 2]);
    return index >= 0;
}

static __attribute__((noinline)) _Noreturn void refuse_unknown(const Binder *binder, Query query) {
    if (query.ask == ASK_VALUE && same_string(query.name, "i"))
        refuse(query.span, "i has a value only in \"fill\"");
    Suggestion suggestion = {.word = query.name};
    query.suggestion = &suggestion;
    scope_ask(binder->scope, &query, &(Answer){0});
    const char *wanted = query.ask == ASK_VALUE ? "parameter or loop index" : "resource";
    for (const Scope *scope = binder->scope; scope; scope = scope->outer)
        wanted = scope->holds ? scope->holds : wanted;
    refuse(query.span, "there is no %s \"%s\"%s", wanted, query.name, suggestion_phrase(&suggestion));
}

Answer ask_or_refuse(const Binder *binder, Query query) {
    Answer answer = {0};
    if (!scope_ask(binder->scope, &query, &answer) && !builtin_constant(&query, &answer.value))
        refuse_unknown(binder, query);
    return answer;
}

static Term bind_axis(Binder *binder, const NamedAxis *axis, Span span) {
    Formula *formula = binder->formula;
    if (axis->stride % binder->range.scalars || axis->offset % binder->range.scalars)
        refuse(span,
               "\"%s\" counts within an element, so it has no meaning where \"fill\" goes member by member",
               axis->name);
    size_t position = 0;
    while (position < formula->axis_count && formula->axes[position].name != axis->name)
        position++;
    formula->axes[position] = (NamedAxis){axis->name, axis->stride / binder->range.scalars, axis->length,
                                          axis->offset / binder->range.scalars};
    formula->axis_count = MAX(formula->axis_count, position + 1);
    binder->lengths[FIRST_AXIS + position] = axis->length;
    return variable_term(binder, FIRST_AXIS + (int)position);
}

// NAME, NAME.property, and either with one fixed index.
static Query query_of(Binder *binder, const Reference *reference) {
    Query query = {.ask = ASK_VALUE, .name = reference->name, .span = reference->span};
    EACH (selector, reference->selectors) {
        if (selector->member && selector == reference->selectors.items) {
            query.ask = ASK_PROPERTY;
            query.property = selector->member;
            continue;
        }
        if (selector->member || query.has_axis) {
            ask_or_refuse(binder, query);
            refuse(selector->span, "this is one number already, and has no parts");
        }
        Term axis = bind_node(binder, selector->index->root);
        Integer value = 0;
        if (axis.kind != TERM_CONSTANT || !number_whole(axis.value, &value) || value < 0 ||
            value > UINT32_MAX)
            refuse(selector->span, "an axis is a fixed whole number from 0");
        query.has_axis = true;
        query.axis = (uint64_t)value;
    }
    return query;
}

static Term bind_reference(Binder *binder, const Reference *reference) {
    if (!reference->name)
        refuse(reference->span, "expected a number or a name, not a path");
    if (reference->selectors.count == 0) {
        for (int variable = FIRST_REDUCED; variable < FIRST_REDUCED + binder->reductions; variable++)
            if (same_string(binder->names[variable], reference->name))
                return variable_term(binder, variable);
        if (binder->formula && same_string(reference->name, "i"))
            return variable_term(binder, VARIABLE_I);
    } else if (binder->formula && reference_property(reference) < 0) {
        return bind_load(binder, reference);
    }
    Answer answer = ask_or_refuse(binder, query_of(binder, reference));
    assert(binder->formula || !answer.axis);
    return answer.axis ? bind_axis(binder, answer.axis, reference->span) : constant(answer.value);
}

// Outside a formula, a reduction that depends on no other is computed at once.
static Term fold_reduction(Binder *binder, Term term) {
    if (binder->formula || term.variables)
        return term;
    Block *block = NEW(binder->arena, Block);
    if (!binder->unreached)
        evaluate_term(&term, &(Lanes){.count = 1, .values = (const double *[VARIABLES]){0}}, AS_NUMBERS,
                      block);
    return constant(block->numbers[0]);
}

Term bind_node(Binder *binder, const Node *node) {
    switch (node->kind) {
    case NODE_REFERENCE: return bind_reference(binder, node->reference);
    case NODE_OPERATION: return bind_operation(binder, node);
    case NODE_CHOICE: return bind_choice(binder, node);
    case NODE_REDUCTION: return fold_reduction(binder, bind_reduction(binder, node));
    default: return constant(node->value);
    }
}

static Number literal(const Expr *expr, Scalar target) {
    if (expr->written_as == JSON_BOOL)
        return number_integer(*expr->text == 't');
    Number value;
    const char *problem = number_parse(expr->text, expr->length, target, &value);
    // Whoever stores a string's value says that it does not fit.
    if (problem && expr->written_as == JSON_STRING)
        problem = number_parse(expr->text, expr->length, SCALAR_F64, &value);
    if (problem)
        refuse(expr->span, "%.*s %s", (int)MIN(expr->length, 80), expr->text, problem);
    return value;
}

Number fold(Arena *scratch, const Expr *expr, Scalar target, const Scope *scope) {
    return expr->root ? bind_node(&(Binder){.arena = scratch, .scope = scope}, expr->root).value
                      : literal(expr, target);
}

const Formula *formula_bind(Arena *arena, const Json *json, Scalar target, IndexRange range,
                            const Scope *scope) {
    Formula *formula = NEW(arena, Formula);
    Binder binder = {
        .arena = arena, .scope = scope, .formula = formula, .range = range, .lengths = {range.end}};
    Expr expr = expr_of_json(arena, json);
    formula->root = expr.root ? bind_node(&binder, expr.root) : constant(literal(&expr, target));
    return formula;
}
