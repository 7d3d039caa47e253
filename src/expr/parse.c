// From text to trees.
#include "tree.h"

enum { LONGEST_NAME = 255 };

typedef struct {
    Arena *arena;
    const Json *json;
    const char *at;
    int nesting;
    bool has_reduction;
} Parser;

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

static _Noreturn void refuse_depth(const Parser *parser) {
    refuse(here(parser), "the expression is nested deeper than the limit of %d", EXPR_MAX_DEPTH);
}

static const Node *add_node(Parser *parser, Node node) {
    for (size_t index = 0; index < MOST_OPERANDS && node.operands[index]; index++)
        node.depth = MAX(node.depth, node.operands[index]->depth + 1);
    if (node.depth > EXPR_MAX_LENGTH)
        refuse(here(parser), "the expression has more than the limit of %d operators in a row",
               EXPR_MAX_LENGTH);
    return arena_copy(parser->arena, &node, sizeof node);
}

static const Node *number_node(Parser *parser, Number value) {
    return add_node(parser, (Node){.kind = NODE_NUMBER, .value = value});
}

static const Node *operation_node(Parser *parser, const Operation *operation, Span span, const Node *a,
                                  const Node *b) {
    return add_node(parser,
                    (Node){.kind = NODE_OPERATION, .span = span, .operation = operation, .operands = {a, b}});
}

static const Node *choice_node(Parser *parser, const Node *condition, const Node *if_true,
                               const Node *if_false) {
    return add_node(parser, (Node){.kind = NODE_CHOICE, .operands = {condition, if_true, if_false}});
}

static const Node *parse_binary(Parser *parser, int loosest);

// An expression within a longer text: an index, or what stands between ${ and }.
static const Expr *parse_inner(Parser *parser) {
    peek(parser);
    Expr *expr = NEW(parser->arena, Expr);
    *expr = (Expr){.span = here(parser), .written_as = JSON_STRING, .text = parser->at};
    expr->root = parse_binary(parser, 0);
    expr->length = (size_t)(parser->at - expr->text);
    expr->has_reduction = parser->has_reduction;
    return expr;
}

static const Node *parse_number(Parser *parser) {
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
    return number_node(parser, value);
}

static const char *parse_name(Parser *parser) {
    peek(parser);
    size_t length = identifier_length(parser->at);
    if (length == 0 || length > LONGEST_NAME)
        refuse_syntax(parser, "a number or a name");
    parser->at += length;
    return arena_copy(parser->arena, parser->at - length, length);
}

static _Noreturn void refuse_call(const char *name, Span span) {
    Suggestion suggestion = {.word = name};
    for (const Operation *function = functions; function->name; function++) {
        if (same_string(function->name, name))
            refuse(span, "%s takes %zu argument%s", name, function->operands,
                   function->operands == 1 ? "" : "s");
        suggest(&suggestion, function->name);
    }
    for (const Reduction *reduction = reductions; reduction->name; reduction++)
        suggest(&suggestion, reduction->name);
    refuse(span, "there is no function \"%s\"%s", name, suggestion_phrase(&suggestion));
}

static const Node *parse_reduction(Parser *parser, const Reduction *reduction, Span span) {
    Reference *variable = NEW(parser->arena, Reference);
    peek(parser);
    variable->span = here(parser);
    variable->name = identifier_length(parser->at) ? parse_name(parser) : NULL;
    Node node = {.kind = NODE_REDUCTION, .span = span, .reduction = reduction, .variable = variable};
    for (size_t index = 0; index < 2; index++) {
        if (!variable->name || !accept(parser, ','))
            refuse(span, "%s takes a new name, a count and an expression, as in %s(k, n, x[k])",
                   reduction->name, reduction->name);
        node.operands[index] = parse_binary(parser, 0);
    }
    require(parser, ')');
    parser->has_reduction = true;
    return add_node(parser, node);
}

static const Node *parse_call(Parser *parser, const char *name, Span span) {
    for (const Reduction *reduction = reductions; reduction->name; reduction++)
        if (same_string(reduction->name, name))
            return parse_reduction(parser, reduction, span);
    Node node = {.kind = NODE_OPERATION, .span = span};
    size_t count = 0;
    do {
        if (count == MOST_OPERANDS)
            refuse_call(name, span);
        node.operands[count++] = parse_binary(parser, 0);
    } while (accept(parser, ','));
    require(parser, ')');
    node.operation = operation_named(functions, name, count);
    if (!node.operation)
        refuse_call(name, span);
    return add_node(parser, node);
}

static const Node *parse_selectors(Parser *parser, const char *name, Span span) {
    Reference *reference = NEW(parser->arena, Reference);
    *reference = (Reference){.name = name, .span = span};
    Node node = {.kind = NODE_REFERENCE, .span = span, .reference = reference};
    for (;;) {
        if (accept(parser, '.')) {
            Span at = here(parser);
            *APPEND(parser->arena, reference->selectors) = (Selector){parse_name(parser), NULL, at, false};
            continue;
        }
        if (!accept(parser, '['))
            return add_node(parser, node);
        bool follows_comma = false;
        do {
            const Expr *index = parse_inner(parser);
            node.depth = MAX(node.depth, index->root->depth + 1);
            *APPEND(parser->arena, reference->selectors) =
                (Selector){NULL, index, index->span, follows_comma};
            follows_comma = true;
        } while (accept(parser, ','));
        require(parser, ']');
    }
}

static const Node *parse_operand(Parser *parser) {
    char first = peek(parser);
    Span span = here(parser);
    if (is_digit(first) || first == '.')
        return parse_number(parser);
    if (accept(parser, '(')) {
        const Node *inner = parse_binary(parser, 0);
        require(parser, ')');
        return inner;
    }
    if (first && strchr("-+!~", first)) {
        parser->at++;
        return operation_node(parser, operation_named(functions, (char[]){first, '\0'}, 1), span,
                              parse_binary(parser, INT32_MAX), NULL);
    }
    const char *name = parse_name(parser);
    return accept(parser, '(') ? parse_call(parser, name, span) : parse_selectors(parser, name, span);
}

static const Operation *peek_operator(Parser *parser) {
    char first = peek(parser);
    for (const Operation *operation = binary_operators; first && operation->name; operation++)
        if (*operation->name == first && starts_with(parser->at, operation->name))
            return operation;
    return NULL;
}

static const Node *parse_right_side(Parser *parser, const Operation *operation, const Node *left) {
    Span span = here(parser);
    parser->at += strlen(operation->name);
    const Node *right = parse_binary(parser, operation->precedence + 1);
    bool is_and = same_string(operation->name, "&&");
    if (!is_and && !same_string(operation->name, "||"))
        return operation_node(parser, operation, span, left, right);
    // As a choice, so that the right side is evaluated only where the left leaves the result open.
    const Node *open =
        operation_node(parser, operation, span, number_node(parser, number_integer(is_and)), right);
    const Node *settled = number_node(parser, number_integer(!is_and));
    return choice_node(parser, left, is_and ? open : settled, is_and ? settled : open);
}

// Parses operators that bind at least as tightly as `loosest`; 0 includes ?:.
static const Node *parse_binary(Parser *parser, int loosest) {
    if (++parser->nesting > EXPR_MAX_DEPTH)
        refuse_depth(parser);
    const Node *left = parse_operand(parser);
    for (const Operation *next = peek_operator(parser); next && next->precedence >= loosest;
         next = peek_operator(parser))
        left = parse_right_side(parser, next, left);
    if (loosest == 0 && accept(parser, '?')) {
        const Node *if_true = parse_binary(parser, 0);
        require(parser, ':');
        left = choice_node(parser, left, if_true, parse_binary(parser, 0));
    }
    parser->nesting--;
    return left;
}

static Expr parse(Arena *arena, const Json *json, bool may_be_path) {
    Expr expr = {json->span, json->key, json->kind, json->text, json->count, NULL, false};
    if (json->kind == JSON_BOOL || json->kind == JSON_NUMBER)
        return expr;
    if (json->kind != JSON_STRING)
        refuse(json->span, "expected a number or an expression, not %s", json_kind_name(json->kind));
    Parser parser = {.arena = arena, .json = json, .at = json->text};
    expr.root = may_be_path && peek(&parser) == '[' ? parse_selectors(&parser, NULL, here(&parser))
                                                    : parse_binary(&parser, 0);
    if (peek(&parser))
        refuse_syntax(&parser, "an operator");
    expr.has_reduction = parser.has_reduction;
    Number unused;
    if ((is_digit(*json->text) || *json->text == '-') &&
        !number_parse(json->text, json->count, SCALAR_F64, &unused))
        expr.root = NULL;
    return expr;
}

Expr expr_of_json(Arena *arena, const Json *json) {
    return json->kind == JSON_STRING && json->expression ? *json->expression : parse(arena, json, false);
}

static const Expr *keep(Arena *arena, Expr expr) {
    return arena_copy(arena, &expr, sizeof expr);
}

const Expr *expr_parse(Arena *arena, const Json *json) {
    return json ? keep(arena, parse(arena, json, false)) : NULL;
}

const Expr *expr_parse_path(Arena *arena, const Json *json) {
    return json ? keep(arena, parse(arena, json, true)) : NULL;
}

const Reference *expr_as_reference(const Expr *expr) {
    return expr && expr->root && expr->root->kind == NODE_REFERENCE ? expr->root->reference : NULL;
}

const Template *template_parse(Arena *arena, const Json *string) {
    if (!string)
        return NULL;
    Parser parser = {.arena = arena, .json = string, .at = json_string(string)};
    Template *template = NEW(arena, Template);
    *template = (Template){.span = string->span, .text = parser.at};
    for (const char *open = strstr(parser.at, "${"); open; open = strstr(parser.at, "${")) {
        const char *text = arena_copy(arena, parser.at, (size_t)(open - parser.at));
        parser.at = open + 2;
        *APPEND(arena, template->pieces) = (TemplatePiece){text, parse_inner(&parser)};
        require(&parser, '}');
    }
    if (template->pieces.count)
        *APPEND(arena, template->pieces) = (TemplatePiece){parser.at, NULL};
    return template;
}

static bool keeps_all(const Json *member, const void *unused) {
    (void)member, (void)unused;
    return true;
}

const Json *values_parse(Arena *arena, const Json *values) {
    if (json_is(values, JSON_STRING)) {
        Json *parsed = arena_copy(arena, values, sizeof *values);
        parsed->expression = expr_parse(arena, values);
        return parsed;
    }
    const Json *result = values;
    for (size_t index = 0; values && values->items && index < values->count; index++) {
        const Json *item = values_parse(arena, &values->items[index]);
        if (item == &values->items[index])
            continue;
        result = result == values ? json_filter(arena, values, keeps_all, NULL) : result;
        result->items[index] = *item;
    }
    return result;
}
