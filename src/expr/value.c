// The value of an expression that stands for one number, and the text of a template.
#include "formula.h"

#include <inttypes.h>

typedef struct {
    const Json *json; // or else
    const Expr *expr;
    Scalar target;
    const Scope *scope;
    Number value;
} Evaluation;

// Only a reduction, or text that has no tree yet, takes memory.
static void evaluate_in_scratch(Arena *scratch, void *context) {
    Evaluation *evaluation = context;
    Expr expr = evaluation->json ? expr_of_json(scratch, evaluation->json) : *evaluation->expr;
    evaluation->value = fold(scratch, &expr, evaluation->target, evaluation->scope);
}

static Number value_of(Evaluation evaluation) {
    with_scratch(evaluate_in_scratch, &evaluation);
    return evaluation.value;
}

Number expr_value(const Expr *expr, Scalar target, const Scope *scope) {
    return expr->has_reduction ? value_of((Evaluation){.expr = expr, .target = target, .scope = scope})
                               : fold(NULL, expr, target, scope);
}

Number evaluate(const Json *json, Scalar target, const Scope *scope) {
    if (json->kind == JSON_STRING && !json->expression)
        return value_of((Evaluation){.json = json, .target = target, .scope = scope});
    Expr expr = expr_of_json(NULL, json);
    return expr_value(&expr, target, scope);
}

double expr_real(const Expr *expr, const Scope *scope) {
    return real_of(expr_value(expr, SCALAR_F64, scope));
}

double evaluate_real(const Json *json, const Scope *scope) {
    return real_of(evaluate(json, SCALAR_F64, scope));
}

static uint64_t whole_within(Number value, const Expr *written, const char *what, uint64_t lowest,
                             uint64_t highest) {
    Integer whole = 0;
    if (!number_whole(value, &whole))
        refuse(written->span, "%s must be a whole number, not %s%s", what,
               number_text(value, SCALAR_F64).text,
               memchr(written->text, '/', written->length) ? "; // rounds down, and ceil_div(a, b) up" : "");
    if (whole < lowest || whole > highest)
        refuse(written->span, "%s must be at %s %" PRIu64 ", not %s", what, whole < lowest ? "least" : "most",
               whole < lowest ? lowest : highest, number_text(value, SCALAR_F64).text);
    return (uint64_t)whole;
}

uint64_t expr_whole(const Expr *expr, const char *what, uint64_t lowest, uint64_t highest,
                    const Scope *scope) {
    return whole_within(expr_value(expr, SCALAR_U64, scope), expr, what, lowest, highest);
}

uint64_t evaluate_whole(const Json *json, const char *what, uint64_t lowest, uint64_t highest,
                        const Scope *scope) {
    return whole_within(evaluate(json, SCALAR_U64, scope),
                        &(Expr){.span = json->span, .text = json->text, .length = json->count}, what, lowest,
                        highest);
}

NumberText number_literal(Number number) {
    NumberText result = number_text(number, SCALAR_F64);
    size_t digits = strspn(result.text, "-0123456789");
    if (number_is_real(number) && !result.text[digits])
        memcpy(result.text + digits, ".0", 3);
    return result;
}

// A parameter that is text stands alone between the braces.
static const char *text_named(const Expr *expr, const Scope *scope) {
    const Reference *reference = expr_as_reference(expr);
    Answer answer = {0};
    if (reference && reference->selectors.count == 0)
        scope_ask(scope, &(Query){.ask = ASK_TEXT, .name = reference->name}, &answer);
    return answer.text;
}

const char *template_text(Arena *arena, const Template *template, const Scope *scope) {
    if (template->pieces.count == 0)
        return template->text;
    Text *result = text_new(arena);
    EACH (piece, template->pieces) {
        text_add(result, piece->text);
        const char *text = piece->value ? text_named(piece->value, scope) : "";
        text_add(result, text ? text : number_literal(expr_value(piece->value, SCALAR_F64, scope)).text);
    }
    return text_string(result);
}
