// Parses expressions. All that does not depend on `i` is computed on the way, so a plain one needs no memory.
#include "tree.h"

#include <inttypes.h>
#include <math.h>

enum { LONGEST_NAME = 255 };

typedef struct {
    Arena *arena; // null where `i` and x[k] have no meaning
    const Scope *scope;
    const Json *json;
    const char *at;
    int nesting;
    int unreached; // inside an outcome that its condition rules out, where 1 / 0 is no mistake
} Parser;

typedef struct {
    char text[LONGEST_NAME + 1];
} Name;

static Span here(const Parser *parser) {
    return (Span){parser->json->span.source,
                  parser->json->span.offset + 1 + (size_t)(parser->at - parser->json->text)};
}

static char peek(Parser *parser) {
    while (is_space(*parser->at))
        parser->at++;
    return *parser->at;
}

static bool accept(Parser *parser, char character) {
    bool found = peek(parser) == character;
    parser->at += found;
    return found;
}

static _Noreturn void refuse_syntax(Parser *parser, const char *wanted) {
    if (!peek(parser))
        refuse(here(parser), "the expression \"%.80s\" ends where %s should follow", parser->json->text,
               wanted);
    refuse(here(parser), "expected %s before \"%.20s\" in the expression \"%.80s\"%s", wanted, parser->at,
           parser->json->text, *parser->at == '*' ? "; a power is pow(x, y)" : "");
}

static void require(Parser *parser, char character) {
    if (!accept(parser, character))
        refuse_syntax(parser, (char[]){'"', character, '"', '\0'});
}

static Formula constant(Number value) {
    return (Formula){.kind = NODE_CONSTANT, .value = value};
}

static _Noreturn void refuse_depth(const Parser *parser) {
    refuse(here(parser), "the expression is nested deeper than the limit of %d", EXPR_MAX_DEPTH);
}

// A name's value may be an expression over further names, each parsed from within the last.
static void check_stack(const Parser *parser) {
    static _Thread_local uintptr_t outermost;
    uintptr_t position = (uintptr_t)__builtin_frame_address(0);
    outermost = MAX(outermost, position);
    if (outermost - position > 4 * MIB)
        refuse(here(parser), "this follows from too long a chain of other values; put them in the order in "
                             "which they depend on each other");
}

static Formula with_operands(Parser *parser, Formula node, const Formula *operands, size_t count) {
    for (size_t index = 0; index < count; index++) {
        node.operands[index] = arena_copy(parser->arena, &operands[index], sizeof(Formula));
        node.depth = MAX(node.depth, operands[index].depth + 1);
    }
    if (node.depth > EXPR_MAX_DEPTH)
        refuse_depth(parser);
    return node;
}

static Formula operate(Parser *parser, const Operation *operation, const Formula *operands, Span span) {
    Number values[MOST_OPERANDS] = {0};
    for (size_t index = 0; index < operation->operands; index++) {
        if (operands[index].kind != NODE_CONSTANT)
            return with_operands(parser,
                                 (Formula){.kind = NODE_OPERATION, .span = span, .operation = operation},
                                 operands, operation->operands);
        values[index] = operands[index].value;
    }
    if (!parser->unreached)
        operation->apply(&values[0], &values[1], &values[2], 1, span);
    return constant(values[0]);
}

static Formula choose(Parser *parser, Formula condition, Formula if_true, Formula if_false) {
    if (condition.kind == NODE_CONSTANT)
        return number_is_true(condition.value) ? if_true : if_false;
    return with_operands(parser, (Formula){.kind = NODE_CHOICE}, (Formula[]){condition, if_true, if_false},
                         3);
}

static Formula parse_binary(Parser *parser, int loosest);

// Parses what only counts if `condition` is `needed`.
static Formula parse_outcome(Parser *parser, int loosest, const Formula *condition, bool needed) {
    int unreached = condition->kind == NODE_CONSTANT && number_is_true(condition->value) != needed;
    parser->unreached += unreached;
    Formula outcome = parse_binary(parser, loosest);
    parser->unreached -= unreached;
    return outcome;
}

static Formula parse_number(Parser *parser) {
    const char *start = parser->at;
    bool hexadecimal = start[0] == '0' && (start[1] | 0x20) == 'x';
    size_t size = 0;
    while (is_word_character(start[size]) || start[size] == '.' ||
           (!hexadecimal && (start[size] == '-' || start[size] == '+') && (start[size - 1] | 0x20) == 'e'))
        size++;
    // GLSL's suffixes are harmless in a formula that was copied from a shader.
    int last = start[size - 1] | 0x20;
    size_t digits = size - (last == 'u' || (last == 'f' && !hexadecimal));
    Number value;
    const char *problem = number_parse(start, digits, SCALAR_F64, &value);
    if (start[0] == '0' && is_digit(start[1]))
        problem = "has a leading zero, which C would take for octal";
    if (problem)
        refuse(here(parser), "%.*s %s", (int)MIN(size, 80), start, problem);
    parser->at += size;
    return constant(value);
}

static Name parse_name(Parser *parser) {
    Name name;
    peek(parser);
    size_t length = identifier_length(parser->at);
    if (length == 0 || length > LONGEST_NAME)
        refuse_syntax(parser, "a number or a name");
    memcpy(name.text, parser->at, length);
    name.text[length] = '\0';
    parser->at += length;
    return name;
}

static const Operation *find_function(const char *name, size_t operands) {
    for (const Operation *function = functions; function->name; function++)
        if (function->operands == operands && same_string(function->name, name))
            return function;
    return NULL;
}

static _Noreturn void refuse_call(const char *name, Span span) {
    Suggestion suggestion = {.word = name};
    for (const Operation *function = functions; function->name; function++) {
        if (same_string(function->name, name))
            refuse(span, "%s takes %zu argument%s", name, function->operands,
                   function->operands == 1 ? "" : "s");
        suggest(&suggestion, function->name);
    }
    refuse(span, "there is no function \"%s\"%s", name, suggestion_phrase(&suggestion));
}

static Formula parse_call(Parser *parser, const char *name, Span span) {
    Formula operands[MOST_OPERANDS];
    size_t count = 0;
    do {
        if (count == MOST_OPERANDS)
            refuse_call(name, span);
        operands[count++] = parse_binary(parser, 0);
    } while (accept(parser, ','));
    require(parser, ')');
    const Operation *function = find_function(name, count);
    if (!function)
        refuse_call(name, span);
    return operate(parser, function, operands, span);
}

static bool ask(const Scope *scope, const Query *query, Answer *answer) {
    for (; scope; scope = scope->outer)
        if (scope->lookup(scope->context, query, answer))
            return true;
    return false;
}

static Answer ask_or_refuse(const Parser *parser, Query query) {
    Answer answer = {0};
    if (ask(parser->scope, &query, &answer))
        return answer;
    if (query.ask == ASK_VALUE && same_string(query.name, "i"))
        refuse(query.span, "i has a value only in \"fill\"");
    Suggestion suggestion = {.word = query.name};
    query.suggestion = &suggestion;
    ask(parser->scope, &query, &answer);
    const char *wanted = query.ask == ASK_VALUE ? "parameter or loop index" : "resource";
    for (const Scope *scope = parser->scope; scope; scope = scope->outer)
        wanted = scope->holds ? scope->holds : wanted;
    refuse(query.span, "there is no %s \"%s\"%s", wanted, query.name, suggestion_phrase(&suggestion));
}

static Formula parse_scalar_of(Parser *parser, const char *name, Span span) {
    Answer answer = ask_or_refuse(parser, (Query){.ask = ASK_CONTENTS, .name = name, .span = span});
    Formula index = parse_binary(parser, 0);
    require(parser, ']');
    Formula node = {.kind = NODE_SCALAR,
                    .span = span,
                    .name = arena_strdup(parser->arena, name),
                    .type = answer.type,
                    .bytes = answer.bytes};
    return with_operands(parser, node, &index, 1);
}

static void parse_axis(Parser *parser, Query *query) {
    query->has_axis = accept(parser, '[');
    if (!query->has_axis)
        return;
    Formula axis = parse_binary(parser, 0);
    Integer value = 0;
    if (axis.kind != NODE_CONSTANT || !number_whole(axis.value, &value) || value < 0 || value > UINT32_MAX)
        refuse(here(parser), "an axis is a fixed whole number from 0");
    query->axis = (uint64_t)value;
    require(parser, ']');
}

static bool builtin_constant(const char *name, Number *value) {
    int index = word_index(WORDS("false", "true", "pi", "nan", "NaN", "inf", "Infinity"), name);
    static const double reals[] = {M_PI, NAN, NAN, INFINITY, INFINITY};
    if (index >= 0)
        *value = index < 2 ? number_integer(index) : number_real(reals[index - 2]);
    return index >= 0;
}

static Formula parse_reference(Parser *parser) {
    Span span = here(parser);
    Name name = parse_name(parser);
    Name property;
    Query query = {.ask = ASK_VALUE, .name = name.text, .span = span};
    if (accept(parser, '('))
        return parse_call(parser, name.text, span);
    if (parser->arena && accept(parser, '['))
        return parse_scalar_of(parser, name.text, span);
    if (accept(parser, '.')) {
        property = parse_name(parser);
        query.ask = ASK_PROPERTY;
        query.property = property.text;
    } else if (parser->arena && same_string(name.text, "i")) {
        return (Formula){.kind = NODE_INDEX};
    }
    parse_axis(parser, &query);
    Answer answer = {0};
    if (ask(parser->scope, &query, &answer) ||
        (query.ask == ASK_VALUE && !query.has_axis && builtin_constant(name.text, &answer.value)))
        return constant(answer.value);
    return constant(ask_or_refuse(parser, query).value);
}

static Formula parse_operand(Parser *parser) {
    char first = peek(parser);
    if (is_digit(first) || first == '.')
        return parse_number(parser);
    if (accept(parser, '(')) {
        Formula inner = parse_binary(parser, 0);
        require(parser, ')');
        return inner;
    }
    if (!first || !strchr("-+!~", first))
        return parse_reference(parser);
    Span span = here(parser);
    parser->at++;
    Formula operand = parse_binary(parser, INT32_MAX);
    return operate(parser, find_function((char[]){first, '\0'}, 1), &operand, span);
}

static const Operation *peek_operator(Parser *parser) {
    char first = peek(parser);
    for (const Operation *operation = binary_operators; first && operation->name; operation++)
        if (*operation->name == first && starts_with(parser->at, operation->name))
            return operation;
    return NULL;
}

static Formula parse_right_side(Parser *parser, const Operation *operation, Formula left) {
    Span span = here(parser);
    parser->at += strlen(operation->name);
    bool is_and = same_string(operation->name, "&&");
    if (!is_and && !same_string(operation->name, "||"))
        return operate(parser, operation, (Formula[]){left, parse_binary(parser, operation->precedence + 1)},
                       span);
    // The right side is evaluated only where the left leaves the result open.
    Formula right = parse_outcome(parser, operation->precedence + 1, &left, is_and);
    Formula open = operate(parser, operation, (Formula[]){constant(number_integer(is_and)), right}, span);
    Formula settled = constant(number_integer(!is_and));
    return choose(parser, left, is_and ? open : settled, is_and ? settled : open);
}

// Parses operators that bind at least as tightly as `loosest`; 0 includes ?:.
static Formula parse_binary(Parser *parser, int loosest) {
    if (++parser->nesting > EXPR_MAX_DEPTH)
        refuse_depth(parser);
    check_stack(parser);
    Formula left = parse_operand(parser);
    for (const Operation *next = peek_operator(parser); next && next->precedence >= loosest;
         next = peek_operator(parser))
        left = parse_right_side(parser, next, left);
    if (loosest == 0 && accept(parser, '?')) {
        Formula if_true = parse_outcome(parser, 0, &left, true);
        require(parser, ':');
        left = choose(parser, left, if_true, parse_outcome(parser, 0, &left, false));
    }
    parser->nesting--;
    return left;
}

static Number literal(const Json *json, Scalar target) {
    if (json->kind == JSON_BOOL)
        return number_integer(json_bool(json));
    if (json->kind != JSON_NUMBER)
        refuse(json->span, "expected a number or an expression, not %s", json_kind_name(json->kind));
    Number value;
    const char *problem = number_parse(json->text, json->count, target, &value);
    if (problem)
        refuse(json->span, "%.*s %s", (int)MIN(json->count, 80), json->text, problem);
    return value;
}

static Formula parse(Arena *arena, const Json *json, Scalar target, const Scope *scope) {
    Parser parser = {.arena = arena, .scope = scope, .json = json, .at = json->text};
    Formula formula = parse_binary(&parser, 0);
    if (peek(&parser))
        refuse_syntax(&parser, "an operator");
    // Digits alone are rounded once, straight to the type that receives them.
    Number exact;
    if (formula.kind == NODE_CONSTANT && (is_digit(*json->text) || *json->text == '-') &&
        !number_parse(json->text, json->count, target, &exact))
        formula.value = exact;
    return formula;
}

Number evaluate(const Json *json, Scalar target, const Scope *scope) {
    return json->kind == JSON_STRING ? parse(NULL, json, target, scope).value : literal(json, target);
}

const Formula *formula_parse(Arena *arena, const Json *json, Scalar target, const Scope *scope) {
    Formula formula =
        json->kind == JSON_STRING ? parse(arena, json, target, scope) : constant(literal(json, target));
    return arena_copy(arena, &formula, sizeof formula);
}

double evaluate_real(const Json *json, const Scope *scope) {
    return real_of(evaluate(json, SCALAR_F64, scope));
}

uint64_t evaluate_whole(const Json *json, const char *what, uint64_t lowest, uint64_t highest,
                        const Scope *scope) {
    Number value = evaluate(json, SCALAR_U64, scope);
    NumberText shown = number_text(value, SCALAR_F64);
    Integer whole = 0;
    if (!number_whole(value, &whole))
        refuse(json->span, "%s must be a whole number, not %s%s", what, shown.text,
               json->kind == JSON_STRING && strchr(json->text, '/')
                   ? "; // rounds down, and ceil_div(a, b) up"
                   : "");
    if (whole < lowest)
        refuse(json->span, "%s must be at least %" PRIu64 ", not %s", what, lowest, shown.text);
    if (whole > highest)
        refuse(json->span, "%s must be at most %" PRIu64 ", not %s", what, highest, shown.text);
    return (uint64_t)whole;
}

NumberText number_literal(Number number) {
    NumberText result = number_text(number, SCALAR_F64);
    size_t digits = strspn(result.text, "-0123456789");
    if (number_is_real(number) && !result.text[digits])
        memcpy(result.text + digits, ".0", 3);
    return result;
}

// A parameter that is text stands alone between the braces.
static const char *parse_text(Parser *parser) {
    Parser ahead = *parser;
    Answer answer = {0};
    peek(&ahead);
    if (!identifier_length(ahead.at))
        return NULL;
    Name name = parse_name(&ahead);
    if (peek(&ahead) != '}' || !ask(parser->scope, &(Query){.ask = ASK_TEXT, .name = name.text}, &answer) ||
        !answer.text)
        return NULL;
    *parser = ahead;
    return answer.text;
}

const char *interpolate(Arena *arena, const Json *string, const Scope *scope) {
    Parser parser = {.scope = scope, .json = string, .at = json_string(string)};
    if (!strstr(parser.at, "${"))
        return parser.at;
    Text *result = text_new(arena);
    for (const char *open = strstr(parser.at, "${"); open; open = strstr(parser.at, "${")) {
        text_append(result, parser.at, (size_t)(open - parser.at));
        parser.at = open + 2;
        const char *text = parse_text(&parser);
        if (text)
            text_add(result, text);
        else
            text_add(result, number_literal(parse_binary(&parser, 0).value).text);
        require(&parser, '}');
    }
    text_add(result, parser.at);
    return text_string(result);
}
